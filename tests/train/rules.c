/* Every gradient rule, and through them GE's gradient operators, against finite differences. */
#include "differences.h"

#define MASK(...) ((CaseInput){GE_DESC(GE_DT_BOOL, __VA_ARGS__), .high = 1})
#define AS(layout, ...) ((CaseInput){{GE_SHAPE(__VA_ARGS__), GE_FORMAT_##layout, GE_DT_FLOAT}})

static void check_each(const char *const *types, Case test) {
    for (; (test.type = *types); types++) check_gradients(&test, false);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void unary(void **state) {
    check_each(NAMES("Identity", "Neg", "Abs", "Square", "Exp", "Expm1", "Erf", "Sin", "Cos", "Atan", "Sinh", "Cosh",
                     "Tanh", "Asinh", "Relu", "Relu6", "Sigmoid", "Gelu", "GeluV2", "Softplus", "Softsign",
                     "HardSigmoid", "HardSwish", "Swish", "Selu", "Elu", "L2Loss", "Floor", "Sign", "OnnxSelu",
                     "OnnxCelu", "OnnxMish", "OnnxDropout"),
               (Case){.inputs = {WITHIN(-7, 7, 4, 6)}});
    check_each(NAMES("Reciprocal", "Inv", "Log", "Log1p", "Sqrt", "Rsqrt", "Acosh"),
               (Case){.inputs = {WITHIN(1.1, 3, 7)}});
    check_each(NAMES("Asin", "Acos", "Atanh", "Tan"), (Case){.inputs = {WITHIN(-0.9, 0.9, 7)}});
    check_each(NAMES("Adds", "Muls"), (Case){.inputs = {X()}, .attrs = GE_ATTRS(GE_FLOAT("value", 1.5f))});
    check_each(NAMES("Exp", "Log"),
               (Case){.inputs = {POSITIVE(5)},
                      .attrs = GE_ATTRS(GE_FLOAT("base", 3), GE_FLOAT("scale", 0.5f), GE_FLOAT("shift", 2))});
    CHECK_GRADIENTS(
        {"LeakyRelu", {X(9)}, GE_ATTRS(GE_FLOAT("negative_slope", 0.25f))},
        {"Swish", {X(9)}, GE_ATTRS(GE_FLOAT("scale", 1.7f))},
        {"GeluV2", {X(9)}, GE_ATTRS(GE_STRING("approximate", "tanh"))},
        {"Elu", {X(9)}, GE_ATTRS(GE_FLOAT("alpha", 0.5f), GE_FLOAT("scale", 2), GE_FLOAT("input_scale", 3))},
        {"Cast", {F(5)}, GE_ATTRS(GE_INT("dst_type", GE_DT_DOUBLE))},
        {"Cast", {X(5)}, GE_ATTRS(GE_INT("dst_type", GE_DT_INT32))}, {"OnnxCast", {F(5)}, GE_ATTRS(GE_INT("to", 11))},
        {"OnnxCelu", {X(9)}, GE_ATTRS(GE_FLOAT("alpha", 2))}, {"OnnxCastLike", {F(5), X(2)}},
        {"OnnxDropout", {X(9), OMITTED, CONST_SCALAR(GE_DT_BOOL, 1)}, .error = "no gradient in training mode"},
        {"Relu", {X(0, 3)}});
}

static void broadcasting(void **state) {
    const char *const *types =
        NAMES("Add", "AddV2", "Sub", "Mul", "RealDiv", "Div", "Maximum", "Minimum", "SquaredDifference", "Pow", "Mod",
              "FloorMod", "MulNoNan", "DivNoNan", "Xdivy", "Xlogy", "Xlog1py", "OnnxPow", "OnnxSum", "OnnxMax",
              "OnnxMin", "OnnxMean", "SigmoidCrossEntropyWithLogits", "SmoothL1Loss");
    check_each(types, (Case){.inputs = {POSITIVE(2, 3), POSITIVE(2, 3)}});
    check_each(types, (Case){.inputs = {POSITIVE(2, 1, 3), POSITIVE(4, 1)}});
    check_each(types, (Case){.inputs = {WITHIN(0.5, 2), POSITIVE(5)}});
    check_each(NAMES("Select", "SelectV2"), (Case){.inputs = {MASK(3), X(3, 3), X(3, 1)}});
    check_each(NAMES("ClipByValue", "OnnxClip"), (Case){.inputs = {X(20), WITHIN(-1, -0.5), WITHIN(0.5, 1)}});
    for (int64_t mode = 0; mode < 3; mode++)
        CHECK_GRADIENTS({"Eltwise",
                         {X(6), X(6), X(6)},
                         GE_ATTRS(GE_INT("N", 3), GE_INT("mode", mode), GE_FLOATS("coeff", 1, -2, 3))});
    CHECK_GRADIENTS(
        {"OnnxClip", {X(9), OMITTED, WITHIN(0, 1)}}, {"Mul", {F(2, 3), X(3)}}, {"Mul", {X(0, 3), X(3)}},
        {"Pow", {X(6), CONST_SCALAR(GE_DT_INT32, 3)}}, {"Axpy", {X(2, 3), X(3)}, GE_ATTRS(GE_FLOAT("alpha", 3))},
        {"FusedMulAdd", {X(2, 3), X(3), X(2, 1)}}, {"FusedMulAddAdd", {X(2, 3), X(3), X(2, 1), X()}},
        {"AddN", {X(3), X(3), X(3)}, GE_ATTRS(GE_INT("N", 3))}, {"MaskedFill", {X(3, 4), MASK(4), X()}},
        {"BiasAdd", {X(2, 3, 4), X(4)}}, {"BiasAdd", {X(2, 3, 4), X(3)}, GE_ATTRS(GE_STRING("data_format", "NCHW"))},
        {"BiasAdd", {AS(NCHW, 2, 3, 2, 2), F(3)}}, {"PRelu", {X(2, 3, 4), X(3)}}, {"PRelu", {X(2, 3), X(1)}},
        {"OnnxPRelu", {X(2, 3, 4), X(3, 1)}}, {"OnnxPRelu", {X(2, 3, 3), X(3)}, GE_ATTRS(GE_INT("_opset", 6))},
        {"OnnxPRelu", {X(2, 3, 3), X(3)}, GE_ATTRS(GE_INT("_opset", 9))},
        {"SmoothL1Loss", {X(12), X(12)}, GE_ATTRS(GE_FLOAT("sigma", 0.5f))},
        {"SmoothL1Loss", {X(12), X(12)}, GE_ATTRS(GE_FLOAT("sigma", 0))},
        {"SoftmaxCrossEntropyWithLogits", {X(3, 5), POSITIVE(3, 5)}},
        {"SparseSoftmaxCrossEntropyWithLogits", {X(4, 5), INDICES(0, 4, 4)}});
}

static void reductions(void **state) {
    const char *const *types = NAMES("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd");
    check_each(types, (Case){.inputs = {X(3, 3, 3), INTS(-1, 0)}});
    check_each(types, (Case){.inputs = {X(3, 1, 3), INTS(1, 2)}, .attrs = GE_ATTRS(GE_BOOL("keep_dims", true))});
    check_each(types, (Case){.inputs = {X(2, 3), WEIGHT(GE_DT_INT32, 0)}});
    check_each(types, (Case){.inputs = {X(2, 3), WEIGHT(GE_DT_INT32, 0)},
                             .attrs = GE_ATTRS(GE_BOOL("noop_with_empty_axes", false))});
    check_each(NAMES("OnnxReduceSum", "OnnxReduceMean", "OnnxReduceMax", "OnnxReduceMin", "OnnxReduceProd",
                     "OnnxReduceL1", "OnnxReduceL2", "OnnxReduceSumSquare", "OnnxReduceLogSumExp"),
               (Case){.inputs = {X(3, 3)}, .attrs = GE_ATTRS(GE_INTS("axes", 0), GE_INT("keepdims", 0))});
    check_each(NAMES("GlobalAveragePool", "OnnxGlobalAveragePool", "OnnxGlobalMaxPool", "SoftmaxV2", "LogSoftmaxV2",
                     "OnnxSoftmax", "OnnxLogSoftmax"),
               (Case){.inputs = {X(2, 2, 2, 3)}});
    check_each(NAMES("SoftmaxV2", "LogSoftmaxV2"),
               (Case){.inputs = {X(2, 3, 4)}, .attrs = GE_ATTRS(GE_INTS("axes", 0, 2))});
    CHECK_GRADIENTS({"ReduceProd", {{GE_DESC(GE_DT_DOUBLE, 2, 3), .values = REALS(2, 0, 3, 0, 5, 0)}, INTS(1)}},
                    {"SoftmaxV2", {F(3, 20)}}, {"Cumsum", {X(3, 4), INT(1)}, GE_ATTRS(GE_BOOL("exclusive", true))},
                    {"OnnxCumSum", {X(3, 4), INT(0)}, GE_ATTRS(GE_INT("reverse", 1))},
                    {"TopKV2", {X(3, 6), CONST_SCALAR(GE_DT_INT32, 2)}});
}

static void normalisations(void **state) {
    const GEAttr *last_axis =
        GE_ATTRS(GE_INT("begin_norm_axis", -1), GE_INT("begin_params_axis", -1), GE_FLOAT("epsilon", 0.25f));
    check_each(NAMES("LayerNorm", "LayerNormV3"), (Case){.inputs = {X(2, 3, 4), X(4), X(4)}, .attrs = last_axis});
    check_each(NAMES("RmsNorm", "OnnxRMSNormalization", "OnnxLayerNormalization"), (Case){.inputs = {X(3, 4), X(4)}});
    check_each(NAMES("InstanceNorm", "OnnxInstanceNormalization"), (Case){.inputs = {X(2, 3, 4), X(3), X(3)}});
    check_each(NAMES("GroupNorm", "OnnxGroupNormalization"),
               (Case){.inputs = {X(2, 4, 3), X(4), X(4)}, .attrs = GE_ATTRS(GE_INT("num_groups", 2))});
    CHECK_GRADIENTS(
        {"LayerNorm", {F(3, 20), F(20), F(20)}, last_axis}, {"LayerNorm", {X(2, 3), X(2, 3), X(2, 3)}},
        {"AddRmsNorm", {X(3, 4), X(3, 4), X(4)}}, {"RmsNorm", {X(2, 3, 4), X(3, 4)}},
        {"GroupNorm", {X(2, 3, 4), X(4), X(4)}, GE_ATTRS(GE_INT("num_groups", 2), GE_STRING("data_format", "NHWC"))},
        {"BatchNorm", {X(2, 2, 2, 3), X(3), X(3)}}, {"BatchNorm", {X(5, 3), X(3), X(3), X(3), POSITIVE(3)}},
        {"OnnxBatchNormalization", {F(2, 3, 2, 2), F(3), F(3), F(3), {GE_DESC(GE_DT_FLOAT, 3), .low = 0.5, .high = 2}}},
        {"OnnxBatchNormalization", {X(4, 3, 2), X(3), X(3), X(3), POSITIVE(3)}, GE_ATTRS(GE_INT("training_mode", 1))},
        {"BatchNorm", {AS(NCHW, 3, 2, 2, 3), F(2), F(2)}},
        {"BatchNorm",
         {X(2, 3, 2, 2), X(3), X(3), X(3), POSITIVE(3)},
         GE_ATTRS(GE_BOOL("is_training", false), GE_STRING("data_format", "NCHW"))});
}

static void movement(void **state) {
    check_each(NAMES("Reshape", "OnnxReshape"), (Case){.inputs = {X(2, 6), INTS(3, -1)}});
    check_each(
        NAMES("Flatten", "OnnxFlatten", "Squeeze", "SqueezeV3", "OnnxSqueeze", "OnnxTranspose", "Trilu", "OnnxTrilu"),
        (Case){.inputs = {X(1, 3, 4)}});
    check_each(NAMES("UnsqueezeV3", "OnnxUnsqueeze", "ExpandDims"), (Case){.inputs = {X(2, 3), INTS(1)}});
    check_each(NAMES("BroadcastTo", "Expand", "OnnxExpand", "Tile", "OnnxTile"),
               (Case){.inputs = {X(3, 1), INTS(3, 2)}});
    check_each(NAMES("Pack", "OnnxConcat"), (Case){.inputs = {X(2, 3)}, .attrs = GE_ATTRS(GE_INT("axis", -1))});
    check_each(NAMES("GatherElements", "OnnxGatherElements", "GatherNd", "OnnxGatherND", "OnnxGather"),
               (Case){.inputs = {X(3, 3), INDICES(0, 2, 5, 2)}});
    check_each(NAMES("DepthToSpace", "SpaceToDepth"),
               (Case){.inputs = {X(1, 2, 2, 4)}, .attrs = GE_ATTRS(GE_INT("block_size", 2))});
    check_each(NAMES("OnnxDepthToSpace", "OnnxSpaceToDepth"),
               (Case){.inputs = {X(1, 4, 2, 2)}, .attrs = GE_ATTRS(GE_INT("blocksize", 2))});
    check_each(NAMES("StridedSliceV2", "OnnxSlice"), (Case){.inputs = {X(3, 6), INTS(5), INTS(0), INTS(1), INTS(-2)}});
    CaseInput paddings = {GE_DESC(GE_DT_INT32, 2, 2), .is_const = true, .values = REALS(1, 2, 0, 1)};
    CaseInput columns = {GE_DESC(GE_DT_INT32, 2, 2), .values = REALS(2, 0, 1, 2)};
    for (const char *const *how = NAMES("none", "add"); *how; how++)
        check_each(NAMES("ScatterElements", "OnnxScatterElements"),
                   (Case){.inputs = {X(2, 3), columns, X(2, 2)},
                          .attrs = GE_ATTRS(GE_INT("axis", 1), GE_STRING("reduction", *how))});
    CHECK_GRADIENTS(
        {"Unsqueeze", {X(3)}, GE_ATTRS(GE_INTS("axes", 0))}, {"Transpose", {X(2, 3, 4), INTS(1, -1, 0)}},
        {"Fill", {INTS(2, 3), X()}}, {"Slice", {X(4, 5), INTS(1, 2), INTS(2, -1)}},
        {"StridedSlice", {X(4, 5), INTS(1, 4), INTS(2, 0), INTS(1, -2)}, GE_ATTRS(GE_INT("shrink_axis_mask", 1))},
        {"Pad", {X(3, 3), paddings}}, {"PadV3", {X(3, 3), INTS(1, 2, 0, 1), X()}},
        {"PadV3", {X(3, 3), INTS(1, 2, 0, 1)}, GE_ATTRS(GE_STRING("mode", "reflect"))},
        {"OnnxPad", {X(2, 3)}, GE_ATTRS(GE_INTS("pads", 1, 0, 0, 2), GE_FLOAT("value", 3))},
        {"ConcatV2", {X(2, 1), X(2, 3), X(2, 0), INT(-1)}, GE_ATTRS(GE_INT("N", 3))},
        {"ConcatD", {X(1, 2), X(3, 2)}, GE_ATTRS(GE_INT("N", 2), GE_INT("concat_dim", 0))},
        {"Pack", {X(2, 3), X(2, 3)}, GE_ATTRS(GE_INT("N", 2), GE_INT("axis", 1))},
        {"Split", {INT(1), X(2, 6)}, GE_ATTRS(GE_INT("num_split", 3)), 3},
        {"SplitV", {X(6, 2), INTS(1, -1, 2), INT(0)}, GE_ATTRS(GE_INT("num_split", 3)), 3},
        {"Unpack", {X(2, 3)}, GE_ATTRS(GE_INT("num", 3), GE_INT("axis", 1)), 3}, {"OnnxSplit", {X(6, 2)}, NULL, 3},
        {"GatherV2", {X(2, 4, 3), INDICES(-4, 3, 2, 3), INT(1)}, GE_ATTRS(GE_BOOL("negative_index_support", true))},
        {"GatherV2", {X(2, 4), INDICES(0, 3, 2, 3), INT(1)}, GE_ATTRS(GE_INT("batch_dims", 1))},
        {"UnsortedSegmentSum", {X(5, 2), INDICES(0, 2, 5), INT(3)}}, {"TensorScatterUpdate", {X(3, 3), columns, X(2)}},
        {"OneHot", {INDICES(0, 2, 4), INT(3), X(), X()}},
        {"TransData", {X(1, 2, 3, 2)}, GE_ATTRS(GE_STRING("src_format", "NCHW"), GE_STRING("dst_format", "NHWC"))},
        {"ResizeNearestNeighborV2", {AS(NCHW, 1, 2, 3, 2), INTS(5, 4)}},
        {"ScatterElements",
         {X(2, 3), columns, X(2, 2)},
         GE_ATTRS(GE_INT("axis", 1), GE_STRING("reduction", "mul")),
         .error = "only reductions none and add"});
}

static void products(void **state) {
    for (int flags = 0; flags < 4; flags++) {
        bool a = flags & 1, b = flags & 2;
        CaseInput left = a ? X(3, 2) : X(2, 3), right = b ? X(4, 3) : X(3, 4);
        const GEAttr *adjoints = GE_ATTRS(GE_BOOL("adj_x1", a), GE_BOOL("adj_x2", b));
        check_each(NAMES("MatMul", "MatMulV2"),
                   (Case){.inputs = {left, right, X(4)},
                          .attrs = GE_ATTRS(GE_BOOL("transpose_x1", a), GE_BOOL("transpose_x2", b))});
        CHECK_GRADIENTS(
            {"BatchMatMul", {a ? F(5, 3, 2) : F(5, 2, 3), b ? F(4, 3) : F(3, 4)}, adjoints},
            {"BatchMatMulV2", {a ? X(2, 1, 3, 2) : X(2, 1, 2, 3), b ? X(3, 4, 3) : X(3, 3, 4), X(4)}, adjoints},
            {"OnnxGemm",
             {left, right, X(2, 1)},
             GE_ATTRS(GE_INT("transA", a), GE_INT("transB", b), GE_FLOAT("alpha", 2), GE_FLOAT("beta", 3))});
    }
    CHECK_GRADIENTS({"OnnxMatMul", {X(3), X(3)}}, {"OnnxMatMul", {X(3), X(2, 3, 4)}},
                    {"OnnxMatMul", {X(2, 4, 3), X(3)}}, {"MatMul", {F(19, 33), F(33, 18)}},
                    {"MatMul", {F(0, 3), F(3, 2)}});
}

#define EINSUM(equation_text, ...)                                                                                     \
    { "OnnxEinsum", {__VA_ARGS__}, GE_ATTRS(GE_STRING("equation", equation_text)) }

static void einsum(void **state) {
    CHECK_GRADIENTS(
        {"Einsum", {F(2, 3, 4), F(2, 5, 4)}, GE_ATTRS(GE_STRING("equation", "bqd,bkd->bqk"), GE_INT("N", 2))},
        EINSUM("kj, ji", X(2, 3), X(3, 4)), EINSUM("ij->i", X(2, 3)), EINSUM("i,j,k->kj", X(2), X(3), X(4)),
        EINSUM("...ij,jk", X(2, 2, 2, 3), X(3, 2)), EINSUM("...i,...i->...", X(2, 1, 3), X(4, 3)),
        {"OnnxEinsum", {X(3, 3)}, GE_ATTRS(GE_STRING("equation", "ii")), .error = "OnnxEinsum"});
}

static void attention(void **state) {
    const GEAttr *merged = GE_ATTRS(GE_INT("q_num_heads", 4), GE_INT("kv_num_heads", 2), GE_FLOAT("scale", 0.75f));
    CaseInput visible = {GE_DESC(GE_DT_BOOL, 2, 3), .values = REALS(1, 0, 1, 0, 1, 1)};
    CHECK_GRADIENTS({"OnnxAttention", {F(2, 2, 3, 4), F(2, 2, 5, 4), F(2, 2, 5, 3)}},
                    {"OnnxAttention", {X(1, 4, 3, 4), X(1, 2, 3, 4), X(1, 2, 3, 2)}, GE_ATTRS(GE_INT("is_causal", 1))},
                    {"OnnxAttention", {X(2, 3, 8), X(2, 5, 4), X(2, 5, 6), X(3, 5)}, merged},
                    {"OnnxAttention", {X(1, 2, 8), X(1, 3, 4), X(1, 3, 6), visible}, merged},
                    {"OnnxAttention",
                     {X(1, 1, 2, 2), X(1, 1, 2, 2), X(1, 1, 2, 2)},
                     GE_ATTRS(GE_FLOAT("softcap", 2)),
                     .error = "no gradient with past_key or softcap"});
}

#define SCALES(...) CONST_LIST(GE_DT_FLOAT, __VA_ARGS__)
#define TRANSFORM(name) GE_STRING("coordinate_transformation_mode", name)

static void resizing(void **state) {
    for (const char *const *mode = NAMES("nearest", "linear", "cubic"); *mode; mode++)
        CHECK_GRADIENTS(
            {"OnnxResize", {X(2, 2, 3, 4), OMITTED, SCALES(1, 1, 2, 1.2)}, GE_ATTRS(GE_STRING("mode", *mode))},
            {"OnnxResize",
             {X(1, 2, 9), OMITTED, OMITTED, INTS(1, 3, 4)},
             GE_ATTRS(GE_STRING("mode", *mode), GE_INT("antialias", 1))},
            {"Resize",
             {F(2, 3, 4, 2), OMITTED, WEIGHT(GE_DT_FLOAT, 0), INTS(2, 5, 7, 2)},
             GE_ATTRS(GE_STRING("mode", *mode), TRANSFORM("align_corners"))});
    CHECK_GRADIENTS(
        {"OnnxUpsample", {X(1, 2, 3, 2), SCALES(1, 1, 2, 3)}},
        {"OnnxResize", {X(1, 2, 3, 2), SCALES(1, 1, 2, 3)}, GE_ATTRS(GE_INT("_opset", 10))},
        {"OnnxUpsample", {X(2, 3), SCALES(2)}, GE_ATTRS(GE_FLOATS("scales", 1, 2)), .error = "not both"},
        {"OnnxResize", {X(2, 3), SCALES(1, 2), SCALES(2)}, GE_ATTRS(GE_INT("_opset", 10)), .error = "takes two inputs"},
        {"OnnxResize", {X(2, 3), OMITTED, SCALES(2, 1)}, .error = "the first axis"},
        {"OnnxResize", {X(2, 3), OMITTED, SCALES(2)}, GE_ATTRS(GE_INTS("axes", 1)), .error = "attributes axes"},
        {"OnnxResize",
         {X(2, 3), SCALES(0, 0, 1, 0.5), SCALES(1, 2)},
         GE_ATTRS(TRANSFORM("tf_crop_and_resize")),
         .error = "cropping"});
    CHECK_LINEAR_GRADIENTS(
        {"ResizeBilinearV2", {F(2, 3, 4, 2), INTS(5, 3)}},
        {"ResizeBilinearV2", {F(1, 3, 4, 2), INTS(7, 6)}, GE_ATTRS(GE_BOOL("align_corners", true))},
        {"ResizeBilinearV2", {AS(NCHW, 2, 2, 3, 4), INTS(6, 9)}, GE_ATTRS(GE_BOOL("half_pixel_centers", true))});
}

#define PLAIN GE_INTS("strides", 1, 1, 1, 1), GE_INTS("pads", 1, 1, 1, 1)
#define UNEVEN_NHWC GE_INTS("strides", 1, 2, 3, 1), GE_INTS("pads", 0, 1, 2, 1), GE_INTS("dilations", 1, 2, 1, 1)
#define UNEVEN_NCHW GE_INTS("strides", 1, 1, 2, 3), GE_INTS("pads", 0, 1, 2, 1), GE_INTS("dilations", 1, 1, 2, 1)

/* The format is on the convolution's own port, not on the tensor. */
static void build_labelled_conv(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *conv = GEGraphAddNode(graph, "Conv2D", NULL, inputs, 3, test->attrs);
    GEOperatorUpdateInputDesc(conv, "x", &(GETensorDesc){{GE_UNKNOWN_RANK}, GE_FORMAT_NCHW, GE_DT_FLOAT});
    set_result(graph, conv);
}

static void convolutions(void **state) {
    CHECK_LINEAR_GRADIENTS(
        {"Conv2D", {F(2, 5, 5, 3), F(3, 3, 3, 4), F(4)}, GE_ATTRS(PLAIN)},
        {"Conv2D", {F(2, 8, 8, 16), F(3, 3, 16, 16)}, GE_ATTRS(PLAIN)},
        {"Conv2D", {F(2, 7, 8, 4), F(2, 3, 2, 6), F(6)}, GE_ATTRS(UNEVEN_NHWC, GE_INT("groups", 2))},
        {"Conv2D", {F(2, 3, 7, 8), F(4, 3, 2, 3), F(4)}, GE_ATTRS(UNEVEN_NCHW, GE_STRING("data_format", "NCHW"))},
        {"Conv2D", {F(2, 3, 7, 8), AS(NCHW, 4, 3, 2, 3), F(4)}, GE_ATTRS(UNEVEN_NCHW)},
        {"Conv2D", {AS(NCHW, 2, 3, 7, 8), AS(HWCN, 2, 3, 3, 4), F(4)}, GE_ATTRS(UNEVEN_NCHW)},
        {"Conv2D", {AS(NHWC, 2, 7, 8, 3), AS(NCHW, 4, 3, 2, 3), F(4)}, GE_ATTRS(UNEVEN_NHWC)},
        {"Conv2D", {AS(NHWC, 2, 7, 8, 3), AS(NHWC, 4, 2, 3, 3), F(4)}, GE_ATTRS(UNEVEN_NHWC)},
        {"Conv2D", {F(2, 3, 3, 3), F(3, 3, 3, 3), F(3)}, GE_ATTRS(PLAIN), .build = build_labelled_conv},
        {"DepthwiseConv2D", {F(2, 7, 8, 3), F(2, 3, 3, 2), F(6)}, GE_ATTRS(UNEVEN_NHWC)},
        {"DepthwiseConv2D", {AS(NCHW, 2, 5, 4, 4), AS(HWCN, 3, 3, 5, 1)}, GE_ATTRS(PLAIN)},
        {"Conv2DTranspose", {INTS(2, 7, 8, 3), F(2, 3, 3, 4), F(2, 3, 3, 4), F(3)}, GE_ATTRS(UNEVEN_NHWC)},
        {"Conv2DTranspose", {INTS(2, 3, 7, 8), AS(NCHW, 2, 4, 3, 3), F(4, 3, 2, 3), F(3)}, GE_ATTRS(UNEVEN_NCHW)});
}

static void onnx_convolutions(void **state) {
    for (const char *const *padding = NAMES("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"); *padding; padding++) {
        const GEAttr *uneven = GE_ATTRS(GE_STRING("auto_pad", *padding), GE_INTS("strides", 2, 3), GE_INT("group", 2),
                                        GE_INTS("pads", 0, 2, 1, 1), GE_INTS("dilations", 2, 1));
        CHECK_LINEAR_GRADIENTS({"OnnxConv", {F(2, 4, 8, 9), F(6, 2, 2, 4), F(6)}, uneven},
                               {"OnnxConvTranspose", {F(2, 6, 3, 4), F(6, 2, 2, 4), F(4)}, uneven});
    }
    CHECK_LINEAR_GRADIENTS(
        {"OnnxConv", {F(2, 16, 8, 8), F(16, 16, 3, 3)}, GE_ATTRS(GE_INTS("pads", 1, 1, 1, 1))},
        {"OnnxConv", {F(1, 8, 5, 5), F(8, 1, 3, 3)}, GE_ATTRS(GE_INT("group", 8))},
        {"OnnxConv", {F(2, 3, 9), F(4, 3, 1), F(4)}, GE_ATTRS(GE_INTS("strides", 3))},
        {"OnnxConv", {F(1, 2, 3, 4, 5), F(3, 2, 2, 2, 3), F(3)}, GE_ATTRS(GE_INTS("strides", 1, 2, 1))},
        {"OnnxConv", {F(0, 2, 4), F(3, 2, 2), F(3)}},
        {"OnnxConvTranspose", {F(2, 3, 4), F(3, 2, 3)}, GE_ATTRS(GE_INTS("strides", 2), GE_INTS("output_padding", 1))},
        {"OnnxConvTranspose", {F(2, 3, 4), F(3, 2, 3)}, GE_ATTRS(GE_INTS("strides", 2), GE_INTS("output_shape", 6))},
        {"OnnxConvTranspose",
         {F(2, 3, 1), F(3, 2, 2), F(2)},
         GE_ATTRS(GE_INTS("dilations", 3), GE_INTS("output_padding", 2))});
}

static void onnx_pooling(void **state) {
    const char *const *paddings = NAMES("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER");
    for (int round = 0; round < 60; round++) {
        int axes = 1 + round % 3;
        CaseInput x = X(2, 2);
        int64_t sizes[3], strides[3], pads[6];
        for (int i = 0; i < axes; i++) {
            sizes[i] = random_integer(1, 4), strides[i] = random_integer(1, 3);
            pads[i] = random_integer(0, sizes[i] - 1), pads[axes + i] = random_integer(0, sizes[i] - 1);
            x.desc.shape.dims[x.desc.shape.rank++] = random_integer(4, 7);
        }
        GEAttr attrs[] = {GE_INT("count_include_pad", random_integer(0, 1)),
                          GE_INT_LIST("kernel_shape", sizes, axes),
                          GE_INT_LIST("strides", strides, axes),
                          GE_INT_LIST("pads", pads, 2 * axes),
                          GE_STRING("auto_pad", paddings[round % 5]),
                          GE_INT("ceil_mode", round % 2),
                          {0}};
        CHECK_GRADIENTS({"OnnxAveragePool", {x}, attrs}, {"OnnxMaxPool", {x}, attrs + 1});
    }
    const GEAttr *dilated = GE_ATTRS(GE_INTS("kernel_shape", 2), GE_INTS("dilations", 2));
    CHECK_GRADIENTS({"OnnxMaxPool", {F(2, 3, 7)}, dilated},
                    {"OnnxMaxPool", {X(2, 3, 0)}, GE_ATTRS(dilated[0], GE_INTS("pads", 1, 1))},
                    {"OnnxAveragePool", {X(1, 1, 7)}, dilated, .error = "dilations"});
}

static void pooling(void **state) {
    for (const char *const *padding = NAMES("SAME", "VALID"); *padding; padding++) {
        const GEAttr *last =
            GE_ATTRS(GE_INTS("ksize", 1, 3, 2, 1), GE_INTS("strides", 1, 2, 2, 1), GE_STRING("padding", *padding));
        const GEAttr *first = GE_ATTRS(GE_INTS("ksize", 1, 1, 2, 2), GE_INTS("strides", 1, 1, 2, 2),
                                       GE_STRING("padding", *padding), GE_STRING("data_format", "NCHW"));
        check_each(NAMES("MaxPool", "AvgPool"), (Case){.inputs = {X(2, 6, 5, 3)}, .attrs = last});
        check_each(NAMES("MaxPool", "AvgPool"), (Case){.inputs = {X(2, 3, 5, 4)}, .attrs = first});
    }
    const GEAttr *padded = GE_ATTRS(GE_INTS("ksize", 1, 1, 3, 3), GE_INTS("strides", 1, 1, 2, 2),
                                    GE_INTS("pads", 1, 0, 1, 1), GE_BOOL("ceil_mode", true));
    const GEAttr *global =
        GE_ATTRS(GE_INTS("ksize", 1, 1, 1, 1), GE_INTS("strides", 1, 1, 1, 1), GE_BOOL("global_pooling", true));
    check_each(NAMES("MaxPoolV3", "AvgPoolV2"), (Case){.inputs = {X(2, 2, 5, 6)}, .attrs = padded});
    check_each(NAMES("MaxPoolV3", "AvgPoolV2"), (Case){.inputs = {X(2, 2, 3, 2)}, .attrs = global});
    for (int64_t divisor = 0; divisor <= 5; divisor += 5)
        CHECK_GRADIENTS({"AvgPoolV2",
                         {X(1, 2, 5, 6)},
                         GE_ATTRS(padded[0], padded[1], padded[2], padded[3], GE_BOOL("exclusive", false),
                                  GE_INT("divisor_override", divisor))});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unary),          cmocka_unit_test(broadcasting), cmocka_unit_test(reductions),
        cmocka_unit_test(normalisations), cmocka_unit_test(movement),     cmocka_unit_test(products),
        cmocka_unit_test(convolutions),   cmocka_unit_test(pooling),      cmocka_unit_test(einsum),
        cmocka_unit_test(resizing),       cmocka_unit_test(attention),    cmocka_unit_test(onnx_convolutions),
        cmocka_unit_test(onnx_pooling),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
