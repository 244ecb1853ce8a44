/* Turns convolutions in any layout, of one to three spatial axes, into the internal operators. */
#pragma once

#include "kernels/conv/conv.h"
#include "ops/support.h"

/* The order of a filter's axes: output channels, input channels of one group, and the taps along each spatial axis. */
typedef enum { FILTER_OUT_IN_TAPS, FILTER_OUT_TAPS_IN, FILTER_TAPS_IN_OUT } FilterLayout;

/* A forward convolution as its user describes it. A transposed one is described by the one that it reverses. */
typedef struct {
    int axes;
    bool is_channels_last;
    FilterLayout filter_layout;
    int64_t groups;
    int64_t strides[CONV_AXES], dilations[CONV_AXES], pads_before[CONV_AXES], pads_after[CONV_AXES];
} ConvSettings;

/* A shape by the roles of its axes. For a filter, `count` is the output channels. */
typedef struct {
    int64_t count, channels, sizes[CONV_AXES];
} Extent;

GEStatus image_extent(const GEContext *context, const ConvSettings *settings, const char *name, const GEShape *shape,
                      Extent *out_extent);
GEStatus filter_extent(const GEContext *context, const ConvSettings *settings, const GEShape *shape,
                       Extent *out_extent);

/* Checks the length and range of an attribute's values, and copies them. */
GEStatus read_settings_list(const GEContext *context, const char *name, size_t count, int64_t lowest,
                            int64_t *out_values);

/* The inputs that the taps of an axis span. */
static inline int64_t filter_reach(const ConvSettings *settings, const Extent *filter, int axis) {
    return (filter->sizes[axis] - 1) * settings->dilations[axis] + 1;
}

/* The size of a transposed convolution's result along an axis, before any padding is taken off or added. */
GEStatus transposed_size(const GEContext *context, const ConvSettings *settings, const Extent *x, const Extent *filter,
                         int axis, int64_t *out_size);

/* Fails unless convolving `x` gives the extent `y`. */
GEStatus require_forward_extent(const GEContext *context, const ConvSettings *settings, const Extent *x,
                                const Extent *filter, const Extent *y);

/* Results have the dtype of x, and `bias` may be NULL. */
GEStatus lower_convolution(GEContext *context, const ConvSettings *settings, GEValue *x, GEValue *filter,
                           GEValue *bias);
GEStatus lower_transposed(GEContext *context, const ConvSettings *settings, GEValue *x, GEValue *filter, GEValue *bias,
                          const int64_t *y_sizes);

/* The result is float32 or double, and always has its taps first and its output channels last. */
GEStatus lower_filter_gradient(GEContext *context, const ConvSettings *settings, GEValue *x, GEValue *y_gradient,
                               const Extent *filter, GEValue **out_gradient);

GEValue *add_filter_relayout(GEContext *context, GEValue *filter, FilterLayout from, FilterLayout to);
