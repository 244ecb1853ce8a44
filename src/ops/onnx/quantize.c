/* ONNX's linear quantisation. Quantised weights fold back into floats, so these save no time or memory. */
#include "ops/onnx/formula.h"

#define BYTE_DTYPES (GE_DTYPE(GE_DT_INT8) | GE_DTYPE(GE_DT_UINT8))
#define QUANTIZED_DTYPES (BYTE_DTYPES | GE_DTYPE(GE_DT_INT16) | GE_DTYPE(GE_DT_UINT16))

/* Shapes the scale or zero point at `position` so that it broadcasts to `shape`. An omitted one gives NULL. */
static GEStatus spread(GEContext *context, size_t position, const GEShape *shape, int64_t wanted_axis, int64_t block,
                       GEValue **out_value) {
    GEValue *value = *out_value = input(context, position);
    if (!value) return GE_SUCCESS;
    if (value->elements == 1) {
        *out_value = add_reshape(context, value, &(GEShape){0});
        return GE_SUCCESS;
    }
    int axis;
    TRY(resolve_axis(context, wanted_axis, shape->rank, &axis));
    REQUIRE(context, block >= 0, "block_size must not be negative, got %lld", (long long)block);
    GEShape wanted = block ? *shape : GE_SHAPE(shape->dims[axis]);
    if (block) wanted.dims[axis] = (int64_t)divide_up((size_t)shape->dims[axis], (size_t)block);
    REQUIRE(context, GEShapeEqual(value->shape, &wanted), "input %zu must be a scalar or %s, got %s", position,
            SHAPE_TEXT(&wanted), SHAPE_TEXT(value->shape));
    if (block) {
        GEValue *blocks = with_scalar(context, "RealDiv", add_iota(context, shape->dims[axis]), (double)block);
        *out_value =
            GE_APPLY(context, "GatherV2", value, add_cast(context, blocks, GE_DT_INT64), add_integer(context, axis));
    } else {
        *out_value = add_along_axis(context, value, axis, shape->rank);
    }
    return GE_SUCCESS;
}

static GEValue *centred(GEContext *context, GEValue *x, GEValue *zero_point, GEDataType dtype) {
    x = add_cast(context, x, dtype);
    return zero_point ? GE_APPLY(context, "Sub", x, add_cast(context, zero_point, dtype)) : x;
}

/* Rounds to even, adds the zero point and saturates. */
static GEValue *quantized(GEContext *context, GEValue *steps, GEValue *zero_point, GEDataType dtype) {
    double range = (double)(1 << 8 * dtype_size(dtype)), low = dtype_in(dtype, GE_DTYPES_SIGNED) ? -range / 2 : 0;
    GEValue *y = GE_APPLY(context, "Rint", add_cast(context, steps, GE_DT_FLOAT));
    if (zero_point) y = GE_APPLY(context, "Add", y, add_cast(context, zero_point, GE_DT_FLOAT));
    return add_cast(context, with_scalar(context, "Minimum", with_scalar(context, "Maximum", y, low), low + range - 1),
                    dtype);
}

static GEStatus spread_parameters(GEContext *context, GEValue **out_scale, GEValue **out_zero_point) {
    const GEShape *shape = input(context, 0)->shape;
    int64_t axis = GEContextGetInt(context, "axis"), block = GEContextGetInt(context, "block_size");
    TRY(spread(context, 1, shape, axis, block, out_scale));
    return spread(context, 2, shape, axis, block, out_zero_point);
}

/* Leaves `*dtype` as it is when the attribute is 0. */
static GEStatus override_dtype(GEContext *context, const char *name, GEDataType *dtype) {
    return GEContextGetInt(context, name) ? attr_onnx_dtype(context, name, dtype) : GE_SUCCESS;
}

static GEStatus expand_quantize(GEContext *context) {
    GEValue *scale, *zero_point;
    TRY(spread_parameters(context, &scale, &zero_point));
    GEDataType dtype = input(context, 2) ? input(context, 2)->dtype : GE_DT_UINT8, precision = input(context, 1)->dtype;
    TRY(override_dtype(context, "output_dtype", &dtype));
    TRY(override_dtype(context, "precision", &precision));
    REQUIRE(context, dtype_in(dtype, QUANTIZED_DTYPES), "the result must be an integer of 8 or 16 bits, not %s",
            GEDataTypeName(dtype));
    if (!dtype_in(precision, GE_DTYPES_FLOAT)) precision = GE_DT_DOUBLE;
    GEValue *steps = GE_APPLY(context, "RealDiv", add_cast(context, input(context, 0), precision),
                              add_cast(context, scale, precision));
    return GEContextSetOutput(context, 0, quantized(context, steps, zero_point, dtype));
}

static GEStatus expand_dequantize(GEContext *context) {
    GEValue *scale, *zero_point;
    TRY(spread_parameters(context, &scale, &zero_point));
    GEDataType dtype = input(context, 1)->dtype;
    TRY(override_dtype(context, "output_dtype", &dtype));
    GEValue *steps = centred(context, input(context, 0), zero_point, GE_DT_FLOAT);
    return set_output_as(context, 0, GE_APPLY(context, "Mul", steps, widened(context, scale)), dtype);
}

static GEStatus expand_dynamic_quantize(GEContext *context) {
    GEValue *x = input(context, 0);
    GEValue *low = with_scalar(context, "Minimum", reduce_whole(context, "ReduceMin", x), 0);
    GEValue *high = with_scalar(context, "Maximum", reduce_whole(context, "ReduceMax", x), 0);
    GEValue *scale = with_scalar(context, "RealDiv", GE_APPLY(context, "Sub", high, low), UINT8_MAX);
    scale =
        GE_APPLY(context, "SelectV2", with_scalar(context, "Equal", scale, 0), add_scalar_like(context, x, 1), scale);
    GEValue *zero_point =
        quantized(context, GE_APPLY(context, "RealDiv", GE_APPLY(context, "Neg", low), scale), NULL, GE_DT_UINT8);
    TRY(GEContextSetOutput(context, 0,
                           quantized(context, GE_APPLY(context, "RealDiv", x, scale), zero_point, GE_DT_UINT8)));
    TRY(GEContextSetOutput(context, 1, scale));
    return GEContextSetOutput(context, 2, zero_point);
}

/* Convolves the inputs less their zero points, with this node's attributes. The result holds whole numbers. */
static GEStatus convolve_centred(GEContext *context, size_t filter, size_t x_zero, size_t filter_zero, GEDataType dtype,
                                 GEValue **out_sums) {
    GEValue *x = input(context, 0), *w = input(context, filter), *x_point, *w_point;
    TRY(require_dtype(context, filter, BYTE_DTYPES));
    TRY(spread(context, x_zero, x->shape, 1, 0, &x_point));
    TRY(spread(context, filter_zero, w->shape, 0, 0, &w_point));
    const Node *node = context->node;
    GEAttr *attrs = ARENA_NEW(&context->ir->arena, GEAttr, node->attr_count + 1);
    if (!attrs) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < node->attr_count; i++) attrs[i] = node->attrs[i];
    GEValue *sums =
        GEContextAddOp(context, "OnnxConv",
                       GE_VALUES(centred(context, x, x_point, dtype), centred(context, w, w_point, dtype)), attrs);
    *out_sums = GE_APPLY(context, "Rint", sums);
    return context->ir->status;
}

static GEStatus expand_conv_integer(GEContext *context) {
    enum { X, W, X_ZERO, W_ZERO };
    GEValue *sums;
    TRY(convolve_centred(context, W, X_ZERO, W_ZERO, GE_DT_DOUBLE, &sums)); /* float32 is not exact above 2^24 */
    return set_output_as(context, 0, add_cast(context, sums, GE_DT_INT64), GE_DT_INT32);
}

static GEStatus expand_qlinear_conv(GEContext *context) {
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };
    GEValue *sums, *by_channel[BIAS + 1];
    TRY(require_dtype(context, Y_ZERO, BYTE_DTYPES));
    TRY(convolve_centred(context, W, X_ZERO, W_ZERO, GE_DT_FLOAT, &sums));
    static const size_t positions[] = {X_SCALE, W_SCALE, Y_SCALE, Y_ZERO, BIAS};
    for (size_t i = 0; i < COUNT_OF(positions); i++)
        TRY(spread(context, positions[i], sums->shape, 1, 0, &by_channel[positions[i]]));
    if (by_channel[BIAS]) sums = GE_APPLY(context, "Add", sums, add_cast(context, by_channel[BIAS], GE_DT_FLOAT));
    GEValue *scale = GE_APPLY(context, "RealDiv", GE_APPLY(context, "Mul", by_channel[X_SCALE], by_channel[W_SCALE]),
                              by_channel[Y_SCALE]);
    GEValue *y =
        quantized(context, GE_APPLY(context, "Mul", sums, scale), by_channel[Y_ZERO], input(context, Y_ZERO)->dtype);
    return GEContextSetOutput(context, 0, y);
}

#define LINEAR_ATTRS "axis: Int = 1, block_size: Int = 0, output_dtype: Int = 0"
#define CONV_ATTRS                                                                                                     \
    "auto_pad: String = \"NOTSET\", dilations: ListInt?, group: Int = 1, kernel_shape: ListInt?, pads: ListInt?, "     \
    "strides: ListInt?"

const GEOpDef onnx_quantize_ops[] = {
    GE_OP_DEF("OnnxQuantizeLinear", .summary = "round(x / scale) + zero_point, saturated; by tensor, axis or block",
              .inputs = "x, scale, zero_point?", .outputs = "y",
              .attrs = LINEAR_ATTRS ", precision: Int = 0, saturate: Int = 1",
              .dtypes = GE_DTYPES_FLOAT | GE_DTYPE(GE_DT_INT32), .expand = expand_quantize),
    GE_OP_DEF("OnnxDequantizeLinear", .summary = "(x - zero_point) * scale; by tensor, axis or block",
              .inputs = "x, scale, zero_point?", .outputs = "y", .attrs = LINEAR_ATTRS,
              .dtypes = QUANTIZED_DTYPES | GE_DTYPE(GE_DT_INT32), .expand = expand_dequantize),
    GE_OP_DEF("OnnxDynamicQuantizeLinear", .summary = "Quantises x to uint8 over its own range", .inputs = "x",
              .outputs = "y, scale, zero_point", .dtypes = GE_DTYPE(GE_DT_FLOAT), .expand = expand_dynamic_quantize),
    GE_OP_DEF("OnnxConvInteger", .summary = "Convolves 8-bit integers less their zero points, giving int32",
              .inputs = "x, w, x_zero_point?, w_zero_point?", .outputs = "y", .attrs = CONV_ATTRS,
              .dtypes = BYTE_DTYPES, .expand = expand_conv_integer),
    GE_OP_DEF("OnnxQLinearConv", .summary = "Convolves quantised tensors, and quantises the result",
              .inputs = "x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point, bias?",
              .outputs = "y", .attrs = CONV_ATTRS, .dtypes = BYTE_DTYPES, .expand = expand_qlinear_conv),
    {0},
};
