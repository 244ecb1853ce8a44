/* GE's two-dimensional convolutions and their gradients. */
#include "ops/conv/lowering.h"
#include "ops/elementwise/element.h"

#include <inttypes.h>
#include <string.h>

/* The bits of an operator's variant. */
enum {
    DEPTHWISE = 1,       /* its filter has every channel, and a multiplier in place of the output channels */
    SIZE_IS_INPUT = 2,   /* the shape of the result is an input, not an attribute */
    INPUT_GRADIENT = 4,  /* its inputs are the size, the filter and the image */
    FILTER_GRADIENT = 8, /* the image, the size and out_backprop */
};

typedef struct {
    GEFormat image, filter;
} Formats;

/* ---- Layout ---- */

static size_t image_port(const GEContext *context) {
    int variant = variant_of(context);
    if (variant & FILTER_GRADIENT) return 0;
    return (variant & SIZE_IS_INPUT ? 1 : 0) + (variant & INPUT_GRADIENT ? 1 : 0);
}

static size_t filter_port(const GEContext *context) {
    return variant_of(context) & INPUT_GRADIENT ? image_port(context) - 1 : image_port(context) + 1;
}

static GEFormat format_name(GEFormat format) { return format & 0xFF; }

static GEStatus resolve_formats(const GEContext *context, Formats *out_formats) {
    GEFormat image = format_name(GEContextGetInputFormat(context, image_port(context)));
    GEFormat filter =
        format_name(variant_of(context) & FILTER_GRADIENT ? GEContextGetOutputFormat(context, 0)
                                                          : GEContextGetInputFormat(context, filter_port(context)));
    if (image == GE_FORMAT_ND) {
        int is_nchw = filter == GE_FORMAT_NCHW;
        if (GEContextIsAttrSet(context, "data_format"))
            TRY(attr_choice(context, "data_format", CHOICES("NHWC", "NCHW"), &is_nchw));
        image = is_nchw ? GE_FORMAT_NCHW : GE_FORMAT_NHWC;
    }
    if (filter == GE_FORMAT_ND) filter = image == GE_FORMAT_NCHW ? GE_FORMAT_NCHW : GE_FORMAT_HWCN;
    REQUIRE(context, image == GE_FORMAT_NCHW || image == GE_FORMAT_NHWC,
            "the input's format must be NCHW, NHWC or ND, but is %s", GEFormatName(image));
    REQUIRE(context, filter == GE_FORMAT_NCHW || filter == GE_FORMAT_NHWC || filter == GE_FORMAT_HWCN,
            "the filter's format must be NCHW, NHWC, HWCN or ND, but is %s", GEFormatName(filter));
    *out_formats = (Formats){image, filter};
    return GE_SUCCESS;
}

static GEStatus infer_type_and_format(GEContext *context) {
    Formats formats;
    TRY(resolve_formats(context, &formats));
    TRY(require_dtype(context, image_port(context), GE_DTYPES_FLOAT));
    int variant = variant_of(context);
    bool widens = variant == FILTER_GRADIENT || variant == (FILTER_GRADIENT | SIZE_IS_INPUT | DEPTHWISE);
    GEDataType dtype = GEContextGetInputDataType(context, image_port(context));
    TRY(GEContextSetOutputDataType(context, 0, widens ? compute_dtype(dtype) : dtype));
    return GEContextSetOutputFormat(context, 0, variant & FILTER_GRADIENT ? formats.filter : formats.image);
}

/* ---- Attributes ---- */

/* Reads a list of four in the order of the image's axes, which must be `neutral` at the batch and the channels. */
static GEStatus read_spatial(const GEContext *context, const ConvSettings *settings, const char *name, int64_t neutral,
                             int64_t *out_values) {
    GEShape list = {4};
    Extent extent;
    TRY(read_settings_list(context, name, 4, neutral, list.dims));
    TRY(image_extent(context, settings, name, &list, &extent));
    REQUIRE(context, extent.count == neutral && extent.channels == neutral,
            "%s must be %" PRId64 " at N and C of %s, but is %s", name, neutral,
            settings->is_channels_last ? "NHWC" : "NCHW", SHAPE_TEXT(&list));
    out_values[0] = extent.sizes[0], out_values[1] = extent.sizes[1];
    return GE_SUCCESS;
}

static GEStatus read_settings(const GEContext *context, ConvSettings *out_settings) {
    Formats formats;
    TRY(resolve_formats(context, &formats));
    ConvSettings settings = {2, formats.image == GE_FORMAT_NHWC, FILTER_TAPS_IN_OUT};
    if (formats.filter != GE_FORMAT_HWCN)
        settings.filter_layout = formats.filter == GE_FORMAT_NCHW ? FILTER_OUT_IN_TAPS : FILTER_OUT_TAPS_IN;
    settings.groups = variant_of(context) & DEPTHWISE ? 1 : GEContextGetInt(context, "groups");
    TRY(read_spatial(context, &settings, "strides", 1, settings.strides));
    TRY(read_spatial(context, &settings, "dilations", 1, settings.dilations));
    int64_t pads[4];
    TRY(read_settings_list(context, "pads", 4, 0, pads));
    for (size_t i = 0; i < 2; i++) settings.pads_before[i] = pads[2 * i], settings.pads_after[i] = pads[2 * i + 1];
    *out_settings = settings;
    return GE_SUCCESS;
}

static GEStatus read_size(GEContext *context, const char *name, size_t port, GEShape *out_shape) {
    Integers size = attr_integers(context, name);
    if (variant_of(context) & SIZE_IS_INPUT) TRY(read_integers(context, port, &size));
    REQUIRE(context, size.count == 4, "%s must have 4 entries, but has %zu", name, size.count);
    *out_shape = GE_SHAPE(size.items[0], size.items[1], size.items[2], size.items[3]);
    return GE_SUCCESS;
}

static GEStatus refuse_quantisation(const GEContext *context, size_t offset_w_port) {
    REQUIRE(context, !input(context, offset_w_port) && !GEContextGetInt(context, "offset_x"),
            "offset_w and offset_x serve int8 convolutions, which are not supported");
    return GE_SUCCESS;
}

/* ---- Depthwise filters ---- */

/* Makes the filter that of a convolution with a group for each of `channels`. It may be that already. */
static GEStatus regroup_extent(const GEContext *context, int64_t channels, ConvSettings *settings, Extent *filter) {
    REQUIRE(context, filter->channels == channels || filter->channels == 1,
            "the filter must have the input's %" PRId64 " channels, but has %" PRId64, channels, filter->channels);
    REQUIRE(context, channels <= INT32_MAX && filter->count <= INT32_MAX,
            "the channels and their multiplier must be at most %d", INT32_MAX);
    settings->groups = MAX(channels, 1);
    filter->count *= filter->channels;
    filter->channels = MIN(channels, 1);
    return GE_SUCCESS;
}

static GEStatus regroup_filter(GEContext *context, int64_t channels, ConvSettings *settings, GEValue **filter) {
    Extent extent;
    TRY(filter_extent(context, settings, (*filter)->shape, &extent));
    TRY(regroup_extent(context, channels, settings, &extent));
    GEValue *taps_first = add_filter_relayout(context, *filter, settings->filter_layout, FILTER_TAPS_IN_OUT);
    *filter =
        add_reshape(context, taps_first, &GE_SHAPE(extent.sizes[0], extent.sizes[1], extent.channels, extent.count));
    settings->filter_layout = FILTER_TAPS_IN_OUT;
    return context->ir->status;
}

/* ---- Expansions ---- */

static GEStatus expand_forward(GEContext *context) {
    ConvSettings settings;
    Extent image;
    GEValue *x = input(context, 0), *filter = input(context, 1);
    TRY(read_settings(context, &settings));
    TRY(refuse_quantisation(context, 3));
    TRY(image_extent(context, &settings, "the input", x->shape, &image));
    if (variant_of(context) & DEPTHWISE) TRY(regroup_filter(context, image.channels, &settings, &filter));
    return lower_convolution(context, &settings, x, filter, input(context, 2));
}

/* The result that Conv2DTranspose's attributes imply. */
static GEStatus implied_extent(const GEContext *context, const ConvSettings *settings, const Extent *x,
                               const Extent *filter, Extent *out_y) {
    int64_t extra[2];
    TRY(read_spatial(context, settings, "output_padding", 0, extra));
    *out_y = (Extent){x->count, MIN(filter->channels, INT32_MAX) * settings->groups};
    for (int i = 0; i < 2; i++) {
        TRY(transposed_size(context, settings, x, filter, i, &out_y->sizes[i]));
        out_y->sizes[i] += extra[i] - settings->pads_before[i] - settings->pads_after[i];
    }
    return GE_SUCCESS;
}

static GEStatus expand_transposed(GEContext *context) {
    ConvSettings settings;
    GEShape size;
    Extent image, weights, result;
    GEValue *x = input(context, image_port(context)), *filter = input(context, filter_port(context)), *bias = NULL;
    TRY(read_settings(context, &settings));
    TRY(read_size(context, "input_size", 0, &size));
    TRY(image_extent(context, &settings, "input_size", &size, &result));
    TRY(image_extent(context, &settings, "the input", x->shape, &image));
    if (variant_of(context) & DEPTHWISE) TRY(regroup_filter(context, result.channels, &settings, &filter));
    TRY(filter_extent(context, &settings, filter->shape, &weights));
    if (!(variant_of(context) & INPUT_GRADIENT)) {
        Extent implied;
        TRY(refuse_quantisation(context, 4));
        TRY(implied_extent(context, &settings, &image, &weights, &implied));
        bias = input(context, 3);
        if (GEShapeEqual(&size, &GE_SHAPE(0, 0, 0, 0)) || !memcmp(&implied, &result, sizeof result))
            return lower_transposed(context, &settings, x, filter, bias, implied.sizes);
    }
    TRY(require_forward_extent(context, &settings, &result, &weights, &image));
    return lower_transposed(context, &settings, x, filter, bias, result.sizes);
}

static GEStatus expand_filter_gradient(GEContext *context) {
    ConvSettings settings;
    GEShape size;
    Extent image, filter;
    GEValue *x = input(context, 0), *gradient;
    TRY(read_settings(context, &settings));
    TRY(read_size(context, "filter_size", 1, &size));
    TRY(filter_extent(context, &settings, &size, &filter));
    TRY(image_extent(context, &settings, "the input", x->shape, &image));
    GEShape taps_first = GE_SHAPE(filter.sizes[0], filter.sizes[1], filter.channels, filter.count);
    if (variant_of(context) & DEPTHWISE) TRY(regroup_extent(context, image.channels, &settings, &filter));
    TRY(lower_filter_gradient(context, &settings, x, input(context, variant_of(context) & SIZE_IS_INPUT ? 2 : 1),
                              &filter, &gradient));
    gradient = add_filter_relayout(context, add_reshape(context, gradient, &taps_first), FILTER_TAPS_IN_OUT,
                                   settings.filter_layout);
    return GEContextSetOutput(context, 0, add_cast(context, gradient, GEContextGetOutputDataType(context, 0)));
}

#define DILATIONS "dilations: ListInt = [1, 1, 1, 1], "
#define DATA_FORMAT "data_format: String = \"NHWC\""
#define GROUPED_ATTRS "strides: ListInt, pads: ListInt, " DILATIONS "groups: Int = 1, " DATA_FORMAT
#define DEPTHWISE_ATTRS "strides: ListInt, " DILATIONS "pads: ListInt, " DATA_FORMAT
#define CONV_2D(name, hook, ...)                                                                                       \
    GE_OP_DEF(name, .dtypes = GE_DTYPES_FLOAT, .infer_data_type = infer_type_and_format, .expand = hook, __VA_ARGS__)

const GEOpDef conv_2d_ops[] = {
    CONV_2D("Conv2D", expand_forward,
            .summary = "Convolves images with a filter; the formats of x and filter give the layout.",
            .inputs = "x, filter, bias?, offset_w?", .outputs = "y", .attrs = GROUPED_ATTRS ", offset_x: Int = 0"),
    CONV_2D("DepthwiseConv2D", expand_forward,
            .summary = "Convolves each channel on its own; an HWCN filter is [height, width, channels, multiplier].",
            .inputs = "x, filter, bias?, offset_w?", .outputs = "y", .attrs = DEPTHWISE_ATTRS ", offset_x: Int = 0",
            .variant = DEPTHWISE),
    CONV_2D(
        "Conv2DTranspose", expand_transposed,
        .summary =
            "Reverses a Conv2D into the shape input_size, or the one that output_padding implies if that is all zeros.",
        .inputs = "input_size, x, filter, bias?, offset_w?", .outputs = "y", .value_inputs = "input_size",
        .attrs = GROUPED_ATTRS ", output_padding: ListInt = [0, 0, 0, 0], offset_x: Int = 0", .variant = SIZE_IS_INPUT),
    CONV_2D("Conv2DBackpropInput", expand_transposed, .summary = "The gradient of Conv2D with respect to its input.",
            .inputs = "input_size, filter, out_backprop", .outputs = "y", .value_inputs = "input_size",
            .attrs = GROUPED_ATTRS, .variant = INPUT_GRADIENT | SIZE_IS_INPUT),
    CONV_2D("Conv2DBackpropInputD", expand_transposed,
            .summary = "Conv2DBackpropInput with input_size as an attribute.", .inputs = "filter, out_backprop",
            .outputs = "y", .attrs = "input_size: ListInt, " GROUPED_ATTRS, .variant = INPUT_GRADIENT),
    CONV_2D("DepthwiseConv2DBackpropInput", expand_transposed,
            .summary = "The gradient of DepthwiseConv2D with respect to its input.",
            .inputs = "input_size, filter, out_backprop", .outputs = "input_grad", .value_inputs = "input_size",
            .attrs = DEPTHWISE_ATTRS, .variant = INPUT_GRADIENT | SIZE_IS_INPUT | DEPTHWISE),
    CONV_2D("Conv2DBackpropFilter", expand_filter_gradient,
            .summary = "The gradient of Conv2D with respect to its filter; the format of y gives its layout.",
            .inputs = "x, filter_size, out_backprop", .outputs = "y", .value_inputs = "filter_size",
            .attrs = GROUPED_ATTRS, .variant = FILTER_GRADIENT | SIZE_IS_INPUT),
    CONV_2D("Conv2DBackpropFilterD", expand_filter_gradient,
            .summary = "Conv2DBackpropFilter with filter_size as an attribute; half types give float32.",
            .inputs = "x, out_backprop", .outputs = "y", .attrs = "filter_size: ListInt, " GROUPED_ATTRS,
            .variant = FILTER_GRADIENT),
    CONV_2D("DepthwiseConv2DBackpropFilter", expand_filter_gradient,
            .summary = "The gradient of DepthwiseConv2D with respect to its filter; half types give float32.",
            .inputs = "input, filter_size, out_backprop", .outputs = "filter_grad", .value_inputs = "filter_size",
            .attrs = DEPTHWISE_ATTRS, .variant = FILTER_GRADIENT | SIZE_IS_INPUT | DEPTHWISE),
    {0},
};
