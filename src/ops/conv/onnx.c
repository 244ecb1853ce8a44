/* ONNX's convolutions, of one to three spatial axes. */
#include "ops/conv/lowering.h"

#include <string.h>

typedef struct {
    ConvSettings settings;
    AutoPad auto_pad;
    Extent x, filter;
} OnnxConv;

/* A list that is omitted or empty leaves the values as they are. */
static GEStatus read_optional(const GEContext *context, const char *name, int count, int64_t lowest, int64_t *values) {
    return attr_integers(context, name).count ? read_settings_list(context, name, (size_t)count, lowest, values)
                                              : GE_SUCCESS;
}

static GEStatus read_conv(const GEContext *context, OnnxConv *out_conv) {
    const GEShape *x = input(context, 0)->shape, *filter = input(context, 1)->shape;
    int axes = x->rank - 2;
    REQUIRE(context, axes >= 1 && axes <= CONV_AXES, "the input must have 1 to 3 spatial axes, but is %s",
            SHAPE_TEXT(x));
    AutoPad auto_pad;
    TRY(attr_auto_pad(context, &auto_pad));
    *out_conv = (OnnxConv){{axes, false, FILTER_OUT_IN_TAPS, GEContextGetInt(context, "group"), {1, 1, 1}, {1, 1, 1}},
                           auto_pad};
    ConvSettings *settings = &out_conv->settings;
    TRY(image_extent(context, settings, "the input", x, &out_conv->x));
    TRY(filter_extent(context, settings, filter, &out_conv->filter));
    TRY(read_optional(context, "strides", axes, 1, settings->strides));
    TRY(read_optional(context, "dilations", axes, 1, settings->dilations));

    int64_t pads[2 * CONV_AXES] = {0}, taps[CONV_AXES];
    memcpy(taps, out_conv->filter.sizes, sizeof taps);
    TRY(read_optional(context, "kernel_shape", axes, 1, taps));
    REQUIRE(context, !memcmp(taps, out_conv->filter.sizes, sizeof taps),
            "kernel_shape must be the last dims of the filter %s", SHAPE_TEXT(filter));
    if (auto_pad == PAD_AS_GIVEN) TRY(read_optional(context, "pads", 2 * axes, 0, pads));
    for (int i = 0; i < axes; i++) settings->pads_before[i] = pads[i], settings->pads_after[i] = pads[axes + i];
    return GE_SUCCESS;
}

static void share_padding(OnnxConv *conv, int axis, int64_t total) {
    int64_t before = padding_before(conv->auto_pad, total);
    conv->settings.pads_before[axis] = before;
    conv->settings.pads_after[axis] = total - before;
}

static GEStatus expand_conv(GEContext *context) {
    OnnxConv conv;
    TRY(read_conv(context, &conv));
    for (int i = 0; i < conv.settings.axes && is_same_padding(conv.auto_pad); i++) {
        int64_t size = conv.x.sizes[i], stride = conv.settings.strides[i], outputs = (size + stride - 1) / stride;
        share_padding(&conv, i, MAX((outputs - 1) * stride + filter_reach(&conv.settings, &conv.filter, i) - size, 0));
    }
    return lower_convolution(context, &conv.settings, input(context, 0), input(context, 1), input(context, 2));
}

static GEStatus expand_conv_transpose(GEContext *context) {
    OnnxConv conv;
    TRY(read_conv(context, &conv));
    ConvSettings *settings = &conv.settings;
    int64_t extra[CONV_AXES] = {0}, wanted[CONV_AXES + 2] = {0}, sizes[CONV_AXES];
    TRY(read_optional(context, "output_padding", settings->axes, 0, extra));

    /* Some exporters give the batch and the channels too. */
    size_t given = attr_integers(context, "output_shape").count;
    int skipped = given == (size_t)settings->axes + 2 ? 2 : 0;
    TRY(read_optional(context, "output_shape", skipped + settings->axes, 0, wanted));
    for (int i = 0; i < settings->axes; i++) {
        int64_t full;
        TRY(transposed_size(context, settings, &conv.x, &conv.filter, i, &full));
        full += extra[i];
        if (given || is_same_padding(conv.auto_pad)) {
            sizes[i] = given ? wanted[skipped + i] : conv.x.sizes[i] * settings->strides[i];
            share_padding(&conv, i, MAX(full - sizes[i], 0));
        } else {
            sizes[i] = full - settings->pads_before[i] - settings->pads_after[i];
        }
    }
    return lower_transposed(context, settings, input(context, 0), input(context, 1), input(context, 2), sizes);
}

#define SHARED_ATTRS                                                                                                   \
    "auto_pad: String = \"NOTSET\", dilations: ListInt?, group: Int = 1, kernel_shape: ListInt?, pads: ListInt?, "     \
    "strides: ListInt?"

const GEOpDef conv_onnx_ops[] = {
    GE_OP_DEF("OnnxConv", .summary = "ONNX's Conv, with one to three spatial axes.", .inputs = "x, w, b?",
              .outputs = "y", .attrs = SHARED_ATTRS, .dtypes = GE_DTYPES_FLOAT, .expand = expand_conv),
    GE_OP_DEF("OnnxConvTranspose", .summary = "ONNX's ConvTranspose, with one to three spatial axes.",
              .inputs = "x, w, b?", .outputs = "y",
              .attrs = SHARED_ATTRS ", output_padding: ListInt?, output_shape: ListInt?", .dtypes = GE_DTYPES_FLOAT,
              .expand = expand_conv_transpose),
    {0},
};
