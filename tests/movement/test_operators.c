/* Each operator's own conventions and refusals. */
#include "support.h"

#include <string.h>

#define BOX FED(GE_DT_FLOAT, 2, 3, 4)
#define SIX GIVEN(F32(2, 3), 1, 2, 3, 4, 5, 6)
#define HUGE_DIM 0x1p62L

static void shapes(void **state) {
    CHECK_CASES(
        {"Shape", {BOX}, EXPECT(RESULT(I32(3), 2, 3, 4))},
        {"Size", {BOX}, GE_ATTRS(GE_INT("dtype", GE_DT_INT64)), EXPECT(RESULT(GE_DESC(GE_DT_INT64), 24))},
        {"Rank", {BOX}, EXPECT(RESULT(GE_DESC(GE_DT_INT32), 3))},
        {"OnnxShape", {BOX}, GE_ATTRS(GE_INT("start", -2), GE_INT("end", 9)), EXPECT(RESULT(I64(2), 3, 4))},
        {"Shape", {FED(GE_DT_FLOAT, 0, INT64_C(1) << 31)}, .error = "does not fit int32"},
        {"Shape", {BOX}, GE_ATTRS(GE_INT("dtype", GE_DT_FLOAT)), .error = "int32 or int64"},
        {"BroadcastGradientArgs", {INDICES(2, 1, 4), INDICES(3, 1)}, EXPECT(RESULT(I64(1), 1), RESULT(I64(2), 0, 2))},
        {"BroadcastGradientArgs", {INDICES(2), INDICES(3)}, .error = "do not broadcast"});
}

static void reshapes(void **state) {
    CaseInput ones = FED(GE_DT_FLOAT, 1, 3, 1);
    CHECK_CASES(
        {"Reshape", {BOX, INDICES(0, -1)}, RESHAPED(2, 12)}, {"Reshape", {BOX, GIVEN(I32(2), 6, 4)}, RESHAPED(6, 4)},
        {"Reshape", {BOX, INDICES(1, -1)}, GE_ATTRS(GE_INT("axis", 1), GE_INT("num_axes", 1)), RESHAPED(2, 1, 3, 4)},
        {"OnnxReshape", {FED(GE_DT_FLOAT, 0, 3), INDICES(3, 0)}, GE_ATTRS(GE_INT("allowzero", 1)), RESHAPED(3, 0)},
        {"Flatten", {BOX}, GE_ATTRS(GE_INT("axis", 3)), RESHAPED(24, 1)},
        {"Flatten", {BOX}, GE_ATTRS(GE_INT("axis", -1)), RESHAPED(6, 4)}, {"Squeeze", {ones}, RESHAPED(3)},
        {"SqueezeV3", {ones, INDICES(-1)}, RESHAPED(1, 3)},
        {"Unsqueeze", {BOX}, GE_ATTRS(GE_INTS("axes", -1, 1)), RESHAPED(2, 1, 3, 4, 1)},
        {"UnsqueezeV3", {BOX, INDICES(0)}, RESHAPED(1, 2, 3, 4)}, {"ExpandDims", {BOX, AXIS(-2)}, RESHAPED(2, 3, 1, 4)},
        {"Reshape", {BOX, INDICES(5, -1)}, .error = "cannot reshape [2,3,4]"},
        {"Reshape", {BOX, INDICES(-1, -1)}, .error = "at most one -1"},
        {"Reshape", {BOX, INDICES(-2, -12)}, .error = "negative"},
        {"Reshape", {BOX, INDICES(HUGE_DIM, 4, -1)}, .error = "too large"},
        {"Reshape", {BOX, INDICES(2, 3, 4, 0)}, .error = "no dim to copy"},
        {"SqueezeV3", {ones, INDICES(1)}, .error = "a dim of 1"},
        {"UnsqueezeV3", {BOX, INDICES(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)}, .error = "rank 16"},
        {"Transpose", {BOX, INDICES(0, 1, 1)}, .error = "twice"},
        {"Transpose", {BOX, INDICES(0, 1)}, .error = "3 axes"});
}

#define REAL(value) CONST_SCALAR(GE_DT_FLOAT, value)
#define LONG(value) CONST_SCALAR(GE_DT_INT64, value)

static void generators(void **state) {
    CHECK_CASES(
        {"Fill", {INDICES(1, 2), GIVEN(I32(1), 7)}, EXPECT(RESULT(I32(1, 2), 7, 7))},
        {"ZerosLike", {FED(GE_DT_INT32, 2)}, EXPECT(RESULT(I32(2), 0, 0))},
        {"OnesLike", {FED(GE_DT_FLOAT, 2)}, EXPECT(RESULT(F32(2), 1, 1))},
        {"Range", {AXIS(7), AXIS(1), AXIS(-3)}, EXPECT(RESULT(I32(2), 7, 4))},
        {"Range", {AXIS(7), AXIS(1), AXIS(-3)}, GE_ATTRS(GE_BOOL("is_closed", true)), EXPECT(RESULT(I32(3), 7, 4, 1))},
        {"Range", {AXIS(7), AXIS(1), AXIS(1)}, EXPECT(RESULT(I32(0), 0))},
        {"Range", {REAL(1), REAL(2.25), REAL(0.5)}, EXPECT(RESULT(F32(3), 1, 1.5, 2))},
        {"Range",
         {LONG(INT64_MIN), LONG(INT64_MAX), LONG(INT64_MAX)},
         EXPECT(RESULT(I64(3), INT64_MIN, -1, INT64_MAX - 1))},
        {"BroadcastTo", {GIVEN(F32(2), 1, 2), INDICES(2, 2)}, EXPECT(RESULT(F32(2, 2), 1, 2, 1, 2))},
        {"Expand", {GIVEN(F32(2, 1), 1, 2), INDICES(2)}, EXPECT(RESULT(F32(2, 2), 1, 1, 2, 2))},
        {"Tile", {GIVEN(F32(2), 1, 2), INDICES(1, 2)}, EXPECT(RESULT(F32(1, 4), 1, 2, 1, 2))},
        {"Tile", {SIX, INDICES(0, 2)}, EXPECT(RESULT(F32(0, 6), 0))},
        {"OneHot",
         {GIVEN(I64(3), 1, -1, 0x1p32L), AXIS(2), REAL(5), REAL(3)},
         GE_ATTRS(GE_INT("axis", 0)),
         EXPECT(RESULT(F32(2, 3), 3, 3, 3, 5, 3, 3))},
        {"OnnxOneHot", {GIVEN(F32(2), -1, 0), REAL(2), GIVEN(I32(2), 3, 5)}, EXPECT(RESULT(I32(2, 2), 3, 5, 5, 3))},
        {"Trilu", {SIX}, EXPECT(RESULT(F32(2, 3), 1, 0, 0, 4, 5, 0))},
        {"OnnxTrilu", {SIX, GIVEN(I64(1), 1)}, EXPECT(RESULT(F32(2, 3), 0, 2, 3, 0, 0, 6))},
        {"OnnxEyeLike",
         {SIX},
         GE_ATTRS(GE_INT("k", 1), GE_INT("dtype", 6)),
         EXPECT(RESULT(I32(2, 3), 0, 1, 0, 0, 0, 1))},
        {"Fill", {INDICES(-2), REAL(1)}, .error = "negative"},
        {"Range", {AXIS(0), AXIS(1), AXIS(0)}, .error = "other than 0"},
        {"Range", {REAL(0), REAL(1e30), REAL(1)}, .error = "no end"},
        {"BroadcastTo", {SIX, INDICES(3)}, .error = "cannot broadcast"},
        {"Tile", {SIX, INDICES(1, HUGE_DIM)}, .error = "too large"});
}

static void joins_and_cuts(void **state) {
    CaseInput a = GIVEN(F32(2), 1, 2), b = GIVEN(F32(2), 3, 4);
    CHECK_CASES(
        {"ConcatV2", {a, FED(GE_DT_FLOAT, 0), b, AXIS(-1)}, EXPECT(RESULT(F32(4), 1, 2, 3, 4))},
        {"OnnxConcat", {INDICES(1), INDICES(2, 3)}, GE_ATTRS(GE_INT("axis", 0)), EXPECT(RESULT(I64(3), 1, 2, 3))},
        {"Pack", {a, b}, GE_ATTRS(GE_INT("axis", -1)), EXPECT(RESULT(F32(2, 2), 1, 3, 2, 4))},
        {"Unpack", {SIX}, GE_ATTRS(GE_INT("num", 2)), 2, EXPECT(RESULT(F32(3), 1, 2, 3), RESULT(F32(3), 4, 5, 6))},
        {"Split",
         {AXIS(0), SIX},
         GE_ATTRS(GE_INT("num_split", 2)),
         2,
         EXPECT(RESULT(F32(1, 3), 1, 2, 3), RESULT(F32(1, 3), 4, 5, 6))},
        {"SplitV",
         {SIX, INDICES(-1, 2), AXIS(1)},
         GE_ATTRS(GE_INT("num_split", 2)),
         2,
         EXPECT(RESULT(F32(2, 1), 1, 4), RESULT(F32(2, 2), 2, 3, 5, 6))},
        {"ConcatV2", {SIX, a, AXIS(0)}, .error = "does not fit"},
        {"ConcatV2", {a, INDICES(1), AXIS(0)}, .error = "dtype"},
        {"Split", {AXIS(1), SIX}, GE_ATTRS(GE_INT("num_split", 2)), 2, .error = "equal parts"},
        {"SplitV", {SIX, INDICES(2, 2), AXIS(1)}, GE_ATTRS(GE_INT("num_split", 2)), 2, .error = "add up to 3"},
        {"Unpack", {SIX}, GE_ATTRS(GE_INT("num", 3)), 3, .error = "a dim of 3"});
}

static void stacked_reference(const Case *test, const Array *inputs, Array *y) {
    size_t count = 1;
    while (inputs[count].values) count++;
    *y = array_new(inputs->dtype, GE_SHAPE((int64_t)inputs->count, (int64_t)count));
    for (size_t i = 0; i < y->count; i++) y->values[i] = inputs[i % count].values[i / count];
}

static void stacks_on_the_last_axis(void **state) {
    for (int round = 0; round < 16; round++) {
        Case test = {"Pack", .attrs = GE_ATTRS(GE_INT("axis", 1)), .reference = stacked_reference};
        for (int i = 0; i < 2 + round / 4; i++) test.inputs[i] = random_input(dtype_for(round), GE_SHAPE(10007));
        check_case(&test);
    }
}

static void negated_join_reference(const Case *test, const Array *inputs, Array *y) {
    int64_t left = inputs[0].shape.dims[1], index[GE_MAX_RANK];
    *y = array_new(inputs->dtype, GE_SHAPE(inputs->shape.dims[0], left + inputs[1].shape.dims[1]));
    EACH (flat, index, y)
        y->values[flat] =
            -*element_at(&inputs[index[1] >= left], (int64_t[]){index[0], index[1] - (index[1] < left ? 0 : left)});
}

static void elementwise_work_follows_a_join(void **state) {
    check_case(&(Case){"ConcatV2",
                       {FED(GE_DT_FLOAT, 701, 37), FED(GE_DT_FLOAT, 701, 50), AXIS(1)},
                       .reference = negated_join_reference,
                       .build = build_negated,
                       .max_steps = 1});
}

/* The bias is the case's first input. BiasAdd finds the channels by the format, and takes the last axis of ND. */
static void build_biased(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *op = GEGraphAddNode(graph, test->type, NULL, inputs + 1, inputs[3] ? 3 : 2, test->attrs);
    assert_ok(
        GEGraphAddOutput(graph, GEGraphAddNode(graph, "BiasAdd", NULL, GE_OPERATORS(op, inputs[0]), NULL), 0, NULL));
}

static void formats_follow_the_axes(void **state) {
    CaseInput x = GIVEN(F32(1, 2, 1, 1), 1, 2), tall = GIVEN(F32(1, 2, 2, 2), 1, 2, 3, 4, 5, 6, 7, 8);
    CaseInput bias = GIVEN(F32(2), 10, 20);
    x.desc.format = tall.desc.format = GE_FORMAT_NCHW;
    CHECK_CASES(
        {"Pad",
         {bias, x, INDICES(0, 0, 0, 0, 0, 0, 0, 1)},
         .build = build_biased,
         EXPECT(RESULT(F32(1, 2, 1, 2), 11, 10, 22, 20))},
        {"Resize",
         {bias, x, OMITTED, CONST_LIST(GE_DT_FLOAT, 1, 1, 1, 2)},
         .build = build_biased,
         EXPECT(RESULT(F32(1, 2, 1, 2), 11, 11, 22, 22))},
        {"BroadcastTo",
         {bias, x, INDICES(1, 2, 1, 2)},
         .build = build_biased,
         EXPECT(RESULT(F32(1, 2, 1, 2), 11, 11, 22, 22))},
        {"GatherV2",
         {bias, x, INDICES(0, 0), AXIS(3)},
         .build = build_biased,
         EXPECT(RESULT(F32(1, 2, 1, 2), 11, 11, 22, 22))},
        {"ReduceMax",
         {bias, tall, INDICES(2)},
         GE_ATTRS(GE_BOOL("keep_dims", true)),
         .build = build_biased,
         EXPECT(RESULT(F32(1, 2, 1, 2), 13, 14, 27, 28))},
        {"Transpose", {bias, x, INDICES(0, 2, 3, 1)}, .build = build_biased, EXPECT(RESULT(F32(1, 1, 1, 2), 11, 22))});
}

static void slices(void **state) {
    CHECK_CASES(
        {"Slice", {SIX, INDICES(1, 1), INDICES(1, -1)}, EXPECT(RESULT(F32(1, 2), 5, 6))},
        {"StridedSlice",
         {SIX, INDICES(0, 0, -1), INDICES(0, 0, 0), INDICES(1, 1, 1)},
         GE_ATTRS(GE_INT("ellipsis_mask", 1), GE_INT("new_axis_mask", 2), GE_INT("shrink_axis_mask", 4)),
         EXPECT(RESULT(F32(2, 1), 3, 6))},
        {"StridedSlice",
         {SIX, INDICES(1, 0, 0), INDICES(0, 0, 0), INDICES(1, 1, -2)},
         GE_ATTRS(GE_INT("shrink_axis_mask", 1), GE_INT("new_axis_mask", 2), GE_INT("begin_mask", 4),
                  GE_INT("end_mask", 4)),
         EXPECT(RESULT(F32(1, 2), 6, 4))},
        {"OnnxSlice",
         {SIX, INDICES(INT64_MAX), INDICES(INT64_MIN), INDICES(-1), INDICES(INT64_MIN)},
         EXPECT(RESULT(F32(2, 1), 3, 6))},
        {"OnnxSlice", {SIX}, GE_ATTRS(GE_INTS("starts", 5), GE_INTS("ends", 9)), EXPECT(RESULT(F32(0, 3), 0))},
        {"StridedSliceGrad",
         {INDICES(2, 5), INDICES(1, 4), INDICES(2, 0), INDICES(1, -3), GIVEN(F32(1, 2), 7, 8)},
         EXPECT(RESULT(F32(2, 5), 0, 0, 0, 0, 0, 0, 8, 0, 0, 7))},
        {"Slice", {SIX, INDICES(0, 2), INDICES(1, 2)}, .error = "do not fit axis 1"},
        {"StridedSlice", {SIX, INDICES(0), INDICES(1), INDICES(0)}, .error = "other than 0"},
        {"StridedSlice",
         {SIX, INDICES(2), INDICES(3), INDICES(1)},
         GE_ATTRS(GE_INT("shrink_axis_mask", 1)),
         .error = "out of range"},
        {"StridedSlice", {SIX, INDICES(0, 0, 0), INDICES(1, 1, 1), INDICES(1, 1, 1)}, .error = "at most 2 axes"},
        {"StridedSliceGrad",
         {INDICES(4), INDICES(0), INDICES(3), INDICES(1), FED(GE_DT_FLOAT, 2)},
         .error = "dy of shape [3]"});
}

static void pads(void **state) {
    CHECK_CASES({"Pad", {SIX, INDICES(0, 0, 1, 0)}, EXPECT(RESULT(F32(2, 4), 0, 1, 2, 3, 0, 4, 5, 6))},
                {"PadV3",
                 {SIX, INDICES(0, -1, 1, 0), GIVEN(F32(1), 9)},
                 GE_ATTRS(GE_BOOL("paddings_contiguous", false)),
                 EXPECT(RESULT(F32(3, 2), 2, 3, 5, 6, 9, 9))},
                {"OnnxPad",
                 {FED(GE_DT_FLOAT, 0)},
                 GE_ATTRS(GE_INTS("pads", 1, 1), GE_FLOAT("value", 4)),
                 EXPECT(RESULT(F32(2), 4, 4))},
                {"OnnxCenterCropPad", {SIX, INDICES(3, 2)}, EXPECT(RESULT(F32(3, 2), 1, 2, 4, 5, 0, 0))},
                {"Pad", {SIX, INDICES(1, 1)}, .error = "4 paddings"},
                {"Pad", {SIX, INDICES(-2, -1, 0, 0)}, .error = "cannot pad"},
                {"Pad", {SIX, INDICES(HUGE_DIM, HUGE_DIM, 0, 0)}, .error = "cannot pad"},
                {"PadV3", {FED(GE_DT_FLOAT, 0), INDICES(1, 1)}, GE_ATTRS(GE_STRING("mode", "edge")), .error = "empty"});
}

/* The flat position of channel c at (y, x) of image n. */
static size_t pixel(const GEShape *nchw, bool is_nhwc, int64_t n, int64_t c, int64_t y, int64_t x) {
    const int64_t *dims = nchw->dims;
    return (size_t)(is_nhwc ? ((n * dims[2] + y) * dims[3] + x) * dims[1] + c
                            : ((n * dims[1] + c) * dims[2] + y) * dims[3] + x);
}

static GEShape in_format(GEShape nchw, bool is_nhwc) {
    return is_nhwc ? GE_SHAPE(nchw.dims[0], nchw.dims[2], nchw.dims[3], nchw.dims[1]) : nchw;
}

static const GEShape deep = {4, {2, 27, 4, 5}}, wide = {4, {2, 3, 12, 15}};

static void blocks_reference(const Case *test, const Array *x, Array *y) {
    const GEAttr *mode = case_attr(test, "mode");
    bool is_nhwc = !strcmp(case_attr(test, "data_format")->string, "NHWC"),
         is_crd = mode && !strcmp(mode->string, "CRD");
    *y = array_new(x->dtype, in_format(mode ? wide : deep, is_nhwc));
    for (size_t flat = 0; flat < y->count; flat++) {
        int64_t at[GE_MAX_RANK];
        unravel(&wide, flat, at);
        int64_t within = at[2] % 3 * 3 + at[3] % 3, channel = is_crd ? at[1] * 9 + within : within * 3 + at[1];
        size_t in_space = pixel(&wide, is_nhwc, at[0], at[1], at[2], at[3]);
        size_t in_depth = pixel(&deep, is_nhwc, at[0], channel, at[2] / 3, at[3] / 3);
        y->values[mode ? in_space : in_depth] = x->values[mode ? in_depth : in_space];
    }
}

/* The NCHW operator between two transposes, which together are the NHWC operator. */
static void build_channels_first(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *x = GEGraphAddNode(graph, "OnnxTranspose", NULL, inputs, 1, GE_ATTRS(GE_INTS("perm", 0, 3, 1, 2)));
    x = GEGraphAddNode(graph, test->type, NULL, &x, 1, test->attrs);
    GEOperatorSetAttrString(x, "data_format", "NCHW");
    x = GEGraphAddNode(graph, "OnnxTranspose", NULL, &x, 1, GE_ATTRS(GE_INTS("perm", 0, 2, 3, 1)));
    assert_ok(GEGraphAddOutput(graph, x, 0, NULL));
}

static void blocks_of_pixels(void **state) {
    for (int round = 0; round < 6; round++) {
        bool is_nhwc = round % 2 || round >= 4;
        GEAttr size = GE_INT("block_size", 3), format = GE_STRING("data_format", is_nhwc ? "NHWC" : "NCHW");
        CHECK_CASES({"DepthToSpace",
                     {random_input(dtype_for(round), in_format(deep, is_nhwc))},
                     GE_ATTRS(size, format, GE_STRING("mode", round % 5 < 2 ? "DCR" : "CRD")),
                     .reference = blocks_reference,
                     .build = round < 4 ? NULL : build_channels_first,
                     .max_steps = 1},
                    {"SpaceToDepth",
                     {random_input(dtype_for(round), in_format(wide, is_nhwc))},
                     GE_ATTRS(size, format),
                     .reference = blocks_reference,
                     .build = round < 4 ? NULL : build_channels_first,
                     .max_steps = 1});
    }
    CHECK_CASES(
        {"DepthToSpace", {FED(GE_DT_FLOAT, 1, 2, 2, 6)}, GE_ATTRS(GE_INT("block_size", 2)), .error = "whole number"},
        {"SpaceToDepth", {FED(GE_DT_FLOAT, 1, 2, 2, 6)}, GE_ATTRS(GE_INT("block_size", 0)), .error = "positive"});
}

/* The plain tensor is NCHW [17, 18, 2, 3]; the blocked one has zeros where it has no element. */
static const GEShape plain = {4, {17, 18, 2, 3}}, nc1hwc0 = {5, {17, 2, 2, 3, 16}}, fractal_z = {4, {12, 2, 16, 16}},
                     fractal_nz = {6, {17, 18, 1, 1, 16, 16}};

static void blocked_reference(const Case *test, const Array *x, Array *y) {
    *y = array_new(x->dtype, *(const GEShape *)test->user);
    int64_t index[GE_MAX_RANK];
    EACH (flat, index, x) {
        int64_t n = index[0], c = index[1], h = index[2], w = index[3];
        *element_at(y, test->user == &nc1hwc0     ? (int64_t[]){n, c / 16, h, w, c % 16}
                       : test->user == &fractal_z ? (int64_t[]){c / 16 * 6 + h * 3 + w, n / 16, n % 16, c % 16}
                                                  : (int64_t[]){n, c, 0, 0, h, w}) = x->values[flat];
    }
}

/* Both blocked inputs below are [1, 2, 1, 16, 16], and both results [1, ..., 16, 32]. */
static void unblocked_reference(const Case *test, const Array *x, Array *y) {
    *y = transposed(x, REALS(0, 2, 3, 1, 4));
    y->shape = *(const GEShape *)test->user;
}

#define FORMATS(from, to) GE_ATTRS(GE_STRING("src_format", from), GE_STRING("dst_format", to))

static void formats(void **state) {
    CaseInput x = random_input(GE_DT_FLOAT, plain), blocked = FED(GE_DT_FLOAT, 1, 2, 1, 16, 16);
    CHECK_CASES({"TransData",
                 {GIVEN(F32(1, 2, 1, 2), 1, 2, 3, 4)},
                 FORMATS("NCHW", "HWCN"),
                 EXPECT(RESULT(F32(1, 2, 2, 1), 1, 3, 2, 4))},
                {"TransData", {x}, FORMATS("NCHW", "NC1HWC0"), .reference = blocked_reference, .user = &nc1hwc0},
                {"TransData", {x}, FORMATS("NCHW", "FRACTAL_Z"), .reference = blocked_reference, .user = &fractal_z},
                {"TransData", {x}, FORMATS("ND", "FRACTAL_NZ"), .reference = blocked_reference, .user = &fractal_nz},
                {"TransData",
                 {blocked},
                 FORMATS("NC1HWC0", "NHWC"),
                 .reference = unblocked_reference,
                 .user = &GE_SHAPE(1, 1, 16, 32)},
                {"TransData",
                 {blocked},
                 FORMATS("FRACTAL_NZ", "ND"),
                 .reference = unblocked_reference,
                 .user = &GE_SHAPE(1, 16, 32)},
                {"TransData", {x}, FORMATS("NCHW", "NDHWC"), .error = "cannot convert"},
                {"TransData", {BOX}, FORMATS("NCHW", "NHWC"), .error = "4 axes"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes),
        cmocka_unit_test(reshapes),
        cmocka_unit_test(generators),
        cmocka_unit_test(joins_and_cuts),
        cmocka_unit_test(stacks_on_the_last_axis),
        cmocka_unit_test(elementwise_work_follows_a_join),
        cmocka_unit_test(formats_follow_the_axes),
        cmocka_unit_test(slices),
        cmocka_unit_test(pads),
        cmocka_unit_test(blocks_of_pixels),
        cmocka_unit_test(formats),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
