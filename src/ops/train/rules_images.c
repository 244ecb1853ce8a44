/* Gradient rules of convolutions, pooling and resizing. */
#include "ops/conv/lowering.h"
#include "ops/image/plane.h"
#include "ops/train/gradient.h"

/* An entry of a list attribute that may be omitted. */
static int64_t attr_entry(const GEContext *context, const char *name, int index, int64_t otherwise) {
    Integers list = attr_integers(context, name);
    return list.count ? list.items[index] : otherwise;
}

/* ---- GE's convolutions ---- */

/* The formats that a convolution's node was given. Its relatives, given the same, come to the same layouts. */
typedef struct {
    GEFormat image, filter;
} Formats;

static GEStatus set_bias_gradient(GEContext *context, size_t position, GEFormat image_format) {
    GEValue *dy = GEContextGetOutputGradient(context, 0);
    GEFormat formats[] = {image_format, FORMAT_UNSET};
    return set_reshaped_gradient(context, position, add_relative(context, &(Relative){"BiasAddGrad", {dy}, formats}));
}

/* `type` is a filter gradient, and x and dy are the two ends of a forward convolution. */
static GEStatus set_filter_gradient(GEContext *context, size_t position, const char *type, Formats formats, GEValue *x,
                                    GEValue *dy) {
    if (!GEContextNeedsInputGradient(context, position)) return GE_SUCCESS;
    Relative gradient = {type,
                         {x, add_shape_of(context, input(context, position)), dy},
                         (GEFormat[]){formats.image, GE_FORMAT_ND, formats.image, formats.filter}};
    return GEContextSetInputGradient(context, position, add_relative(context, &gradient));
}

static GEStatus differentiate_convolution(GEContext *context, const char *of_input, const char *of_filter) {
    Formats formats = {GEContextGetInputFormat(context, 0), GEContextGetInputFormat(context, 1)};
    GEValue *x = input(context, 0), *dy = GEContextGetOutputGradient(context, 0);
    TRY(set_bias_gradient(context, 2, GEContextGetOutputFormat(context, 0)));
    TRY(set_filter_gradient(context, 1, of_filter, formats, x, dy));
    if (!GEContextNeedsInputGradient(context, 0)) return GE_SUCCESS;
    Relative gradient = {of_input,
                         {add_shape_of(context, x), input(context, 1), dy},
                         (GEFormat[]){GE_FORMAT_ND, formats.filter, formats.image, FORMAT_UNSET}};
    return GEContextSetInputGradient(context, 0, add_relative(context, &gradient));
}

static GEStatus conv_gradient(GEContext *context) {
    return differentiate_convolution(context, "Conv2DBackpropInput", "Conv2DBackpropFilter");
}

static GEStatus depthwise_gradient(GEContext *context) {
    return differentiate_convolution(context, "DepthwiseConv2DBackpropInput", "DepthwiseConv2DBackpropFilter");
}

static GEStatus conv_transpose_gradient(GEContext *context) {
    enum { X = 1, FILTER, BIAS };
    Formats formats = {GEContextGetInputFormat(context, X), GEContextGetInputFormat(context, FILTER)};
    GEValue *dy = GEContextGetOutputGradient(context, 0);
    TRY(set_bias_gradient(context, BIAS, GEContextGetOutputFormat(context, 0)));
    TRY(set_filter_gradient(context, FILTER, "Conv2DBackpropFilter", formats, dy, input(context, X)));
    Relative forward = {"Conv2D",
                        {dy, input(context, FILTER)},
                        (GEFormat[]){formats.image, formats.filter, GE_FORMAT_ND, GE_FORMAT_ND, FORMAT_UNSET}};
    return GEContextSetInputGradient(context, X, add_relative(context, &forward));
}

/* ---- ONNX's convolutions ---- */

/* The padding before a spatial axis of one of ONNX's convolutions or pools, where windows overhang by `overhang`. */
static int64_t onnx_pad_before(const GEContext *context, AutoPad padding, int axis, int64_t overhang) {
    if (is_same_padding(padding) || attr_integers(context, "output_shape").count)
        return padding_before(padding, MAX(overhang + attr_entry(context, "output_padding", axis, 0), 0));
    return padding == PAD_AS_GIVEN ? attr_entry(context, "pads", axis, 0) : 0;
}

/* A forward convolution with the node's filter, and with its padding spelt out. */
typedef struct {
    ConvSettings settings;
    Extent filter;
    int64_t unread[CONV_AXES]; /* inputs past the last window */
} OnnxConv;

static GEStatus describe_onnx_conv(const GEContext *context, const GEShape *from, const GEShape *to,
                                   OnnxConv *out_conv) {
    *out_conv = (OnnxConv){
        {.axes = from->rank - 2, .filter_layout = FILTER_OUT_IN_TAPS, .groups = GEContextGetInt(context, "group")}};
    ConvSettings *settings = &out_conv->settings;
    TRY(filter_extent(context, settings, input(context, 1)->shape, &out_conv->filter));
    AutoPad padding;
    TRY(attr_auto_pad(context, &padding));
    for (int i = 0; i < settings->axes; i++) {
        settings->strides[i] = attr_entry(context, "strides", i, 1);
        settings->dilations[i] = attr_entry(context, "dilations", i, 1);
        int64_t overhang = (to->dims[2 + i] - 1) * settings->strides[i] + filter_reach(settings, &out_conv->filter, i) -
                           from->dims[2 + i];
        settings->pads_before[i] = onnx_pad_before(context, padding, i, overhang);
        settings->pads_after[i] = MAX(overhang - settings->pads_before[i], 0);
        out_conv->unread[i] = MAX(settings->pads_before[i] - overhang, 0);
    }
    return GE_SUCCESS;
}

/* `x` and `y` are the two ends of `conv`, and one of them is the gradient of the node's result. */
static GEStatus differentiate_onnx_conv(GEContext *context, const OnnxConv *conv, GEValue *x, GEValue *y,
                                        bool is_transposed) {
    const ConvSettings *settings = &conv->settings;
    int axes = settings->axes;
    GEValue *filter = input(context, 1), *dfilter;
    TRY(set_bias_gradient(context, 2, GE_FORMAT_NCHW));
    TRY(lower_filter_gradient(context, settings, x, y, &conv->filter, &dfilter));
    TRY(GEContextSetInputGradient(context, 1,
                                  add_filter_relayout(context, dfilter, FILTER_TAPS_IN_OUT, FILTER_OUT_IN_TAPS)));

    int64_t pads[2 * CONV_AXES];
    for (int i = 0; i < axes; i++) pads[i] = settings->pads_before[i], pads[axes + i] = settings->pads_after[i];
    const GEAttr *attrs =
        GE_ATTRS(GE_INT("group", settings->groups), GE_INT_LIST("strides", settings->strides, axes),
                 GE_INT_LIST("dilations", settings->dilations, axes), GE_INT_LIST("pads", pads, 2 * axes),
                 is_transposed ? (GEAttr){0} : GE_INT_LIST("output_padding", conv->unread, axes));
    GEValue *dx = is_transposed ? GEContextAddOp(context, "OnnxConv", GE_VALUES(x, filter), attrs)
                                : GEContextAddOp(context, "OnnxConvTranspose", GE_VALUES(y, filter), attrs);
    return GEContextSetInputGradient(context, 0, dx);
}

static GEStatus onnx_conv_gradient(GEContext *context) {
    GEValue *x = input(context, 0), *dy = GEContextGetOutputGradient(context, 0);
    OnnxConv conv;
    TRY_ADDED(context);
    TRY(describe_onnx_conv(context, x->shape, dy->shape, &conv));
    return differentiate_onnx_conv(context, &conv, x, dy, false);
}

static GEStatus onnx_conv_transpose_gradient(GEContext *context) {
    GEValue *x = input(context, 0), *dy = GEContextGetOutputGradient(context, 0);
    OnnxConv conv;
    TRY_ADDED(context);
    TRY(describe_onnx_conv(context, dy->shape, x->shape, &conv));

    /* A long output_padding would make room for windows that x does not have. */
    Selection reached = select_all(dy->shape);
    for (int i = 0; i < conv.settings.axes; i++)
        if (conv.unread[i] >= conv.settings.strides[i]) reached.shape.dims[2 + i] -= conv.unread[i];
    dy = add_slice(context, dy, &reached);
    TRY_ADDED(context);
    return differentiate_onnx_conv(context, &conv, dy, x, true);
}

/* ---- Pooling ---- */

/* Input 0 of the relative decides the layout, as that of the node did. */
static GEStatus set_pooling_gradient(GEContext *context, Relative relative) {
    relative.formats = (GEFormat[]){GEContextGetInputFormat(context, 0), GE_FORMAT_ND, GE_FORMAT_ND, GE_FORMAT_ND};
    return GEContextSetInputGradient(context, 0, add_relative(context, &relative));
}

static GEStatus max_pool_gradient(GEContext *context) {
    const char *type = GEContextGetAttr(context, "padding_mode") ? "MaxPoolV3Grad" : "MaxPoolGrad";
    return set_pooling_gradient(
        context,
        (Relative){type, {input(context, 0), GEContextGetOutput(context, 0), GEContextGetOutputGradient(context, 0)}});
}

static GEStatus avg_pool_gradient(GEContext *context) {
    const char *type = GEContextGetAttr(context, "padding_mode") ? "AvgPoolV2Grad" : "AvgPoolGrad";
    return set_pooling_gradient(
        context, (Relative){type, {add_shape_of(context, input(context, 0)), GEContextGetOutputGradient(context, 0)}});
}

/* Output 1 holds the place in all of x that each maximum came from. */
static GEStatus onnx_max_pool_gradient(GEContext *context) {
    REQUIRE(context, !GEContextGetInt(context, "storage_order"), "only storage_order 0 has a gradient");
    GEValue *count = add_integer(context, (int64_t)input(context, 0)->elements);
    return set_reshaped_gradient(
        context, 0,
        GE_APPLY(context, "UnsortedSegmentSum", add_incoming(context), GEContextGetOutput(context, 1), count));
}

/* A mean over a box is a mean along each axis in turn. */
static GEStatus onnx_average_pool_gradient(GEContext *context) {
    const GEShape *shape = input(context, 0)->shape;
    int spatial = shape->rank - 2;
    AutoPad padding;
    TRY(attr_auto_pad(context, &padding));
    GEValue *dx = add_incoming(context);
    for (int i = 0; dx && i < spatial; i++) {
        REQUIRE(context, attr_entry(context, "dilations", i, 1) == 1, "it has no gradient with dilations");
        int64_t size = attr_entry(context, "kernel_shape", i, 1), stride = attr_entry(context, "strides", i, 1);
        int64_t length = shape->dims[2 + i], overhang = (dim_of(dx, 2 + i) - 1) * stride + size - length;
        int64_t before = onnx_pad_before(context, padding, i, overhang), needed = MAX(overhang - before, 0);
        int64_t after = padding == PAD_AS_GIVEN ? MIN(attr_entry(context, "pads", spatial + i, 0), needed) : needed;

        GEShape next = *dx->shape;
        next.dims[2 + i] = length;
        int64_t outer = (int64_t)shape_product(&next, 0, 2 + i),
                inner = (int64_t)shape_product(&next, 3 + i, next.rank);
        const GEAttr *attrs = GE_ATTRS(GE_INTS("ksize", 1, 1, size, 1), GE_INTS("strides", 1, 1, stride, 1),
                                       GE_INTS("pads", before, after, 0, 0), GE_BOOL("ceil_mode", after < needed),
                                       GE_BOOL("exclusive", !GEContextGetInt(context, "count_include_pad")));
        dx = RESHAPE(context, dx, 1, outer, dim_of(dx, 2 + i), inner);
        dx = GEContextAddOp(context, "AvgPoolV2Grad", GE_VALUES(ADD_INTEGERS(context, 1, outer, length, inner), dx),
                            attrs);
        dx = add_reshape(context, dx, &next);
    }
    return GEContextSetInputGradient(context, 0, dx);
}

/* ---- Resizing. Along each axis it multiplies by a matrix, which is what it makes of the identity. ---- */

static GEValue *add_identity_matrix(GEContext *context, GEDataType dtype, int64_t size) {
    GEValue *numbers = add_counting(context, GE_DT_INT64, size);
    return add_cast(context, GE_APPLY(context, "Equal", RESHAPE(context, numbers, size, 1), numbers), dtype);
}

/* Takes dy back along one axis. `resized_identity` has a row of weights for each of that axis's inputs. */
static GEValue *add_unresized(GEContext *context, GEValue *dy, int axis, GEValue *resized_identity) {
    GEShape shape = *dy->shape;
    shape.dims[axis] = dim_of(input(context, 0), axis);
    GEValue *weights = RESHAPE(context, resized_identity, shape.dims[axis], dim_of(dy, axis));
    int64_t outer = (int64_t)shape_product(&shape, 0, axis),
            inner = (int64_t)shape_product(&shape, axis + 1, shape.rank);
    GEValue *dx = axis == shape.rank - 1
                      ? add_matmul(context, dy, add_transposed(context, weights))
                      : add_matmul(context, weights, RESHAPE(context, dy, outer, dim_of(dy, axis), inner));
    return add_reshape(context, dx, &shape);
}

static GEStatus bilinear_gradient(GEContext *context) {
    const GEShape *shape = input(context, 0)->shape;
    int height_axis;
    TRY(find_height_axis(context, shape, "NHWC", &height_axis));
    GEValue *dx = add_incoming(context);
    for (int axis = height_axis; dx && axis <= height_axis + 1; axis++) {
        int64_t from = shape->dims[axis];
        GEValue *rows = RESHAPE(context, add_identity_matrix(context, dx->dtype, from), from, from, 1, 1);
        const GEAttr *attrs = GE_ATTRS(*GEContextGetAttr(context, "align_corners"),
                                       *GEContextGetAttr(context, "half_pixel_centers"), GE_TYPE("dtype", dx->dtype));
        GEValue *size = ADD_INTEGERS(context, dim_of(dx, axis), 1);
        dx =
            add_unresized(context, dx, axis, GEContextAddOp(context, "ResizeBilinearV2", GE_VALUES(rows, size), attrs));
    }
    return GEContextSetInputGradient(context, 0, dx);
}

/* Runs the node on a batch of the identity's rows, and along one axis only. Input `position` has scales or sizes. */
static GEValue *add_resized_identity(GEContext *context, const GEValue *dy, int axis, size_t position) {
    enum { MOST_INPUTS = 4 };
    GEValue *inputs[MOST_INPUTS] = {0}, *given = input(context, position);
    int64_t from = dim_of(input(context, 0), axis);
    GEShape shape = {dy->shape->rank, {from}};
    for (int i = 1; i < shape.rank; i++) shape.dims[i] = i == axis ? from : 1;
    inputs[0] = add_reshape(context, add_identity_matrix(context, dy->dtype, from), &shape);
    GEValue *unchanged =
        is_float(given) ? add_scalar_like(context, given, 1) : add_integers(context, shape.dims, (size_t)shape.rank);
    GEValue *is_axis =
        GE_APPLY(context, "Equal", add_counting(context, GE_DT_INT64, shape.rank), add_integer(context, axis));
    inputs[position] = GE_APPLY(context, "SelectV2", is_axis, given, unchanged);
    GEValue **results = add_with_inputs(context, inputs);
    return results ? *results : NULL;
}

static GEStatus resize_gradient(GEContext *context) {
    const GEShape *shape = input(context, 0)->shape;
    size_t position = context->node->input_count - 1;
    while (position && !(input(context, position) && input(context, position)->elements)) position--;
    const char *policy = GEContextGetStr(context, "keep_aspect_ratio_policy");
    REQUIRE(context,
            position && !attr_integers(context, "axes").count && (!*policy || !strcmp(policy, "stretch")) &&
                strcmp(GEContextGetStr(context, "coordinate_transformation_mode"), "tf_crop_and_resize") != 0,
            "it has no gradient with cropping, or with the attributes axes, scales or keep_aspect_ratio_policy");
    const GETensor *given = GEContextGetInputTensor(context, position);
    TRY_ADDED(context);
    GEValue *dx = add_incoming(context);
    for (int axis = 0; dx && axis < shape->rank; axis++) {
        GEDataType dtype = given->desc.dtype;
        double unchanged = dtype_in(dtype, GE_DTYPES_FLOAT) ? 1 : (double)shape->dims[axis];
        if (element_get_real(dtype, given->data, (size_t)axis) == unchanged) continue;
        REQUIRE(context, axis, "it has no gradient if it resizes the first axis");
        dx = add_unresized(context, dx, axis, add_resized_identity(context, dx, axis, position));
    }
    return GEContextSetInputGradient(context, 0, dx);
}

const GradientRule image_gradient_rules[] = {
    {"Conv2D", conv_gradient},
    {"DepthwiseConv2D", depthwise_gradient},
    {"Conv2DTranspose", conv_transpose_gradient},
    {"OnnxConv", onnx_conv_gradient},
    {"OnnxConvTranspose", onnx_conv_transpose_gradient},
    {"MaxPool MaxPoolV3", max_pool_gradient},
    {"AvgPool AvgPoolV2", avg_pool_gradient},
    {"OnnxMaxPool", onnx_max_pool_gradient},
    {"OnnxAveragePool", onnx_average_pool_gradient},
    {"ResizeBilinearV2", bilinear_gradient},
    {"Resize OnnxResize OnnxUpsample", resize_gradient},
    {0},
};
