/* ONNX's linear quantisation. Quantised weights fold back into floats, so these save no time or memory. */
#include "ops/onnx/formula.h"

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
        GEValue *blocks =
            with_scalar(context, "RealDiv", add_counting(context, GE_DT_DOUBLE, shape->dims[axis]), (double)block);
        *out_value =
            GE_APPLY(context, "GatherV2", value, add_cast(context, blocks, GE_DT_INT64), add_integer(context, axis));
    } else {
        *out_value = add_along_axis(context, value, axis, shape->rank);
    }
    return GE_SUCCESS;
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
    GEValue *steps = add_centred(context, input(context, 0), zero_point);
    return set_output_as(context, 0, GE_APPLY(context, "Mul", steps, add_widened(context, scale)), dtype);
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

/* A float32 convolution in `groups`, with this node's other attributes. The result holds whole numbers. */
static GEValue *convolve(GEContext *context, GEValue *x, GEValue *filter, int64_t groups) {
    const Node *node = context->node;
    GEAttr *attrs = ARENA_NEW(&context->ir->arena, GEAttr, node->attr_count + 2), *next = attrs;
    if (!attrs) return ir_record(context->ir, GE_MEMALLOC_FAILED), NULL;
    for (size_t i = 0; i < node->attr_count; i++)
        if (strcmp(node->attrs[i].name, "group") != 0) *next++ = node->attrs[i];
    *next = GE_INT("group", groups);
    return GE_APPLY(context, "Rint", GEContextAddOp(context, "OnnxConv", GE_VALUES(x, filter), attrs));
}

static GEStatus centre_operand(GEContext *context, size_t position, size_t zero_position, int axis,
                               GEValue **out_value) {
    GEValue *zero_point;
    TRY(require_dtype(context, position, BYTE_DTYPES));
    TRY(spread(context, zero_position, input(context, position)->shape, axis, 0, &zero_point));
    *out_value = add_centred(context, input(context, position), zero_point);
    return context->ir->status;
}

/* What each tap of the filter sees of each channel: [N, C * taps, ...]. Filters of a single 1 pick that out exactly. */
static GEValue *add_patches(GEContext *context, GEValue *x, const GEShape *filter) {
    int64_t channels = dim_of(x, 1), taps = (int64_t)shape_product(filter, 2, filter->rank);
    GEValue *numbers = add_counting(context, GE_DT_DOUBLE, taps);
    GEValue *ones =
        add_cast(context, GE_APPLY(context, "Equal", numbers, add_along_axis(context, numbers, 0, 2)), GE_DT_FLOAT);
    ones = add_broadcast(context, ones, &GE_SHAPE(channels, taps, taps));
    if (!ones) return NULL;
    GEShape pickers = *filter;
    pickers.dims[0] = channels * taps;
    pickers.dims[1] = 1;
    return convolve(context, x, add_reshape(context, ones, &pickers), channels);
}

/* Sums in float32 are not exact above 2^24, so this goes through the exact matrix product. */
static GEStatus expand_conv_integer(GEContext *context) {
    enum { X, W, X_ZERO, W_ZERO };
    GEValue *x, *w;
    TRY(centre_operand(context, X, X_ZERO, 1, &x));
    TRY(centre_operand(context, W, W_ZERO, 0, &w));
    int64_t groups = GEContextGetInt(context, "group");
    GEValue *rounded = convolve(context, x, w, groups); /* checks the arguments, and gives the shape */
    TRY_ADDED(context);
    if (!rounded->elements || !w->elements) return set_output_as(context, 0, rounded, GE_DT_INT32);
    const GEShape *shape = rounded->shape;
    int64_t depth = (int64_t)shape_product(w->shape, 1, shape->rank),
            places = (int64_t)shape_product(shape, 2, shape->rank);
    GEValue *patches = RESHAPE(context, add_patches(context, x, w->shape), shape->dims[0], groups, depth, places);
    GEValue *sums =
        add_byte_matmul(context, RESHAPE(context, w, groups, shape->dims[1] / groups, depth), NULL, patches, NULL);
    return GEContextSetOutput(context, 0, add_reshape(context, sums, shape));
}

static GEStatus expand_qlinear_conv(GEContext *context) {
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };
    GEValue *x, *w, *by_channel[BIAS + 1];
    TRY(require_dtype(context, Y_ZERO, BYTE_DTYPES));
    TRY(centre_operand(context, X, X_ZERO, 1, &x));
    TRY(centre_operand(context, W, W_ZERO, 0, &w));
    GEValue *sums = convolve(context, x, w, GEContextGetInt(context, "group"));
    TRY_ADDED(context);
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
    GE_OP_DEF("OnnxQuantizeLinear",
              .summary = "ONNX QuantizeLinear: round(x / scale) + zero_point, saturated; by tensor, axis or block.",
              .inputs = "x, scale, zero_point?", .outputs = "y",
              .attrs = LINEAR_ATTRS ", precision: Int = 0, saturate: Int = 1",
              .dtypes = GE_DTYPES_FLOAT | GE_DTYPE(GE_DT_INT32), .expand = expand_quantize),
    GE_OP_DEF("OnnxDequantizeLinear",
              .summary = "ONNX DequantizeLinear: (x - zero_point) * scale; by tensor, axis or block.",
              .inputs = "x, scale, zero_point?", .outputs = "y", .attrs = LINEAR_ATTRS,
              .dtypes = QUANTIZED_DTYPES | GE_DTYPE(GE_DT_INT32), .expand = expand_dequantize),
    GE_OP_DEF("OnnxDynamicQuantizeLinear",
              .summary = "ONNX DynamicQuantizeLinear: quantises x to uint8 over its own range.", .inputs = "x",
              .outputs = "y, scale, zero_point", .dtypes = GE_DTYPE(GE_DT_FLOAT), .expand = expand_dynamic_quantize),
    GE_OP_DEF("OnnxConvInteger",
              .summary = "ONNX ConvInteger: convolves 8-bit integers less their zero points, giving int32.",
              .inputs = "x, w, x_zero_point?, w_zero_point?", .outputs = "y", .attrs = CONV_ATTRS,
              .dtypes = BYTE_DTYPES, .expand = expand_conv_integer),
    GE_OP_DEF("OnnxQLinearConv", .summary = "ONNX QLinearConv: convolves quantised tensors, and quantises the result.",
              .inputs = "x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point, bias?",
              .outputs = "y", .attrs = CONV_ATTRS, .dtypes = BYTE_DTYPES, .expand = expand_qlinear_conv),
    {0},
};
