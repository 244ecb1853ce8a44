/* Convolutions in double, as matrix products of a copy of the input under each tap. */
#include "ops/conv/internal.h"
#include "ops/matmul/compose.h"

static GEShape image_shape(const Conv *conv) {
    const ConvAxis *axes = conv->axes;
    return GE_SHAPE(conv->batch, axes[0].input, axes[1].input, axes[2].input, (int64_t)conv_x_channels(conv));
}

/* Puts stride - 1 zeros after each input of a transposed convolution, which leaves it a stride of 1. */
static GEValue *add_gaps(GEContext *context, Conv *conv, GEValue *x) {
    ConvAxis *axes = conv->axes;
    x = RESHAPE(context, x, conv->batch, axes[0].input, 1, axes[1].input, 1, axes[2].input, 1,
                (int64_t)conv_x_channels(conv));
    Padding gaps = {0};
    for (int i = 0; i < CONV_AXES; i++) {
        gaps.after[2 + 2 * i] = axes[i].stride - 1;
        axes[i].input *= axes[i].stride;
        axes[i].stride = 1;
    }
    return add_pad(context, x, &gaps);
}

/* [group][pixel][tap and input channel] */
static GEValue *add_patches(GEContext *context, const Conv *conv, GEValue *x) {
    const ConvAxis *axes = conv->axes;
    Padding padding = {0};
    for (int i = 0; i < CONV_AXES; i++) {
        int64_t end = (axes[i].output - 1) * axes[i].stride + conv_reach(&axes[i]) - axes[i].pad;
        padding.before[1 + i] = MAX(axes[i].pad, 0);
        padding.after[1 + i] = MAX(end - axes[i].input, 0);
    }
    GEShape image = image_shape(conv);
    x = add_pad(context, add_reshape(context, x, &image), &padding);
    if (!x) return NULL;

    enum { OUTPUTS = 2, TAPS = OUTPUTS + CONV_AXES, CHANNEL = TAPS + CONV_AXES };
    int64_t dense[GE_MAX_RANK], offset = 0;
    dense_strides(x->shape, dense);
    GEShape shape = {CHANNEL + 1, {conv->groups, conv->batch, [CHANNEL] = conv->inputs}};
    int64_t strides[] = {conv->inputs, dense[0], [CHANNEL] = 1};
    for (int i = 0; i < CONV_AXES; i++) {
        shape.dims[OUTPUTS + i] = axes[i].output;
        shape.dims[TAPS + i] = axes[i].kernel;
        strides[OUTPUTS + i] = axes[i].output > 1 ? axes[i].stride * dense[1 + i] : 0;
        strides[TAPS + i] = axes[i].kernel > 1 ? axes[i].dilation * dense[1 + i] : 0;
        offset += MAX(-axes[i].pad, 0) * dense[1 + i];
    }
    x = add_strided(context, x, &shape, strides, offset);
    return x ? RESHAPE(context, x, conv->groups, (int64_t)conv_pixels(conv), (int64_t)conv_depth(conv)) : NULL;
}

/* From [row][group][output channel] to [group][row][output channel]. */
static GEValue *add_groups_first(GEContext *context, const Conv *conv, GEValue *x, size_t rows) {
    return PERMUTE(context, RESHAPE(context, x, (int64_t)rows, conv->groups, conv->outputs), 1, 0, 2);
}

GEValue *add_double_conv(GEContext *context, Conv conv, GEValue *x, GEValue *filter) {
    if (conv.is_transposed) {
        x = add_gaps(context, &conv, x);
        conv = conv_run_forward(conv);
    }
    GEValue *patches = add_patches(context, &conv, x);
    return PERMUTE(context, add_matmul(context, patches, add_groups_first(context, &conv, filter, conv_depth(&conv))),
                   1, 0, 2);
}

GEValue *add_double_filter_gradient(GEContext *context, Conv conv, GEValue *x, GEValue *y_gradient) {
    GEValue *patches = add_transposed(context, add_patches(context, &conv, x));
    return PERMUTE(context,
                   add_matmul(context, patches, add_groups_first(context, &conv, y_gradient, conv_pixels(&conv))), 1, 0,
                   2);
}
