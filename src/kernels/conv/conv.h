/* Convolutions over float32 tensors. The channels come last, except in a PlaneBand. */
#pragma once

#include "kernels/matmul/paired.h"

enum { CONV_AXES = 3, CONV_HEIGHT = 1, CONV_WIDTH = 2 };

/* Tap k joins output o to input o * stride - pad + k * dilation. In a transposed convolution the two change places. */
typedef struct {
    int64_t input, output, kernel, stride, dilation, pad;
} ConvAxis;

/* The inputs that the taps span. */
static inline int64_t conv_reach(const ConvAxis *axis) { return (axis->kernel - 1) * axis->dilation + 1; }

/* How the products are multiplied. */
typedef enum {
    CONV_BY_TILE,
    CONV_BY_PAIRS,  /* Winograd's inner product: see PairedKernels */
    CONV_BY_DOTS,   /* with the lanes along the depth */
    CONV_BY_PIXELS, /* with several pixels in a vector */
} ConvMethod;
enum { CONV_MAX_DOTS = 4 }; /* output channels of a group */

/* It holds integers only, so that it can travel as an attribute. Fewer spatial axes take the last places. */
typedef struct {
    int64_t batch, groups;
    int64_t inputs, outputs; /* channels of one group */
    int64_t is_transposed;
    int64_t lane_group; /* if set, the groups are this narrow, and lie side by side in one product (see Gemm) */
    int64_t method;     /* a ConvMethod */
    ConvAxis axes[CONV_AXES];
} Conv;

#define CONV_PRODUCT(conv, field) ((size_t)((conv)->axes[0].field * (conv)->axes[1].field * (conv)->axes[2].field))

static inline size_t conv_taps(const Conv *conv) { return CONV_PRODUCT(conv, kernel); }
static inline size_t conv_pixels(const Conv *conv) { return (size_t)conv->batch * CONV_PRODUCT(conv, output); }
static inline size_t conv_x_channels(const Conv *conv) { return (size_t)(conv->groups * conv->inputs); }
static inline size_t conv_y_channels(const Conv *conv) { return (size_t)(conv->groups * conv->outputs); }

/* How many steps from `from` it takes to reach `to`. */
static inline int64_t steps_to(int64_t from, int64_t to, int64_t step) {
    if (to <= from) return 0;
    return step <= 1 ? to - from : (to - from + step - 1) / step;
}

/* At a stride of 1, a transposed convolution is this forward one, with the taps in reverse. Pads may be negative. */
static inline Conv conv_run_forward(Conv conv) {
    for (ConvAxis *axis = conv.axes; axis < conv.axes + CONV_AXES; axis++) axis->pad = conv_reach(axis) - 1 - axis->pad;
    conv.is_transposed = false;
    return conv;
}

/* It runs forward, over no more than a height and a width. */
static inline bool conv_is_planar(const Conv *conv) {
    const ConvAxis *deep = &conv->axes[0];
    return !conv->is_transposed && deep->input == 1 && deep->output == 1 && deep->kernel == 1 && !deep->pad;
}

/* Each output pixel reads the input pixel in its place, and no other. */
static inline bool conv_is_pointwise(const Conv *conv) {
    for (const ConvAxis *axis = conv->axes; axis < conv->axes + CONV_AXES; axis++)
        if (axis->kernel != 1 || axis->stride != 1 || axis->pad || axis->input != axis->output) return false;
    return true;
}

/* A convolution is a few matrix products side by side. The packed filter has the B of each in turn, as [tap][input]. */
static inline size_t conv_products(const Conv *conv) { return conv->lane_group ? 1 : (size_t)conv->groups; }
static inline size_t conv_depth(const Conv *conv) { return conv_taps(conv) * (size_t)conv->inputs; }
static inline size_t conv_columns(const Conv *conv) {
    return conv->lane_group ? conv_y_channels(conv) : (size_t)conv->outputs;
}

/* How many neighbouring pixels have both their outputs and their inputs under one tap within a vector. */
static inline size_t conv_pixels_in_vector(const Conv *conv, size_t lanes) {
    size_t inputs = (size_t)conv->inputs;
    if (conv->groups > 1 || conv->is_transposed || inputs > lanes) return 0;
    return MIN(lanes / (size_t)conv->outputs, (lanes / inputs - 1) / (size_t)conv->axes[CONV_WIDTH].stride + 1);
}

/* The depth that lies contiguous in x: neighbouring taps read on from one another. */
static inline size_t conv_stretch(const Conv *conv) {
    const ConvAxis *width = &conv->axes[CONV_WIDTH];
    return (size_t)(conv->inputs *
                    (conv->groups == 1 && width->dilation == 1 && !conv->is_transposed ? width->kernel : 1));
}

/* A paired product takes each stretch in even parts. This is where part `index` starts in the whole depth. */
static inline size_t paired_parts(size_t depth, size_t stretch) {
    return depth / stretch * divide_up(stretch, PAIRED_MAX_DEPTH);
}
static inline size_t paired_part_start(size_t stretch, size_t index) {
    return index * stretch / paired_parts(stretch, stretch);
}

typedef struct {
    const Conv *conv;
    const float *x, *filter; /* packed */
    const float *measures;   /* of the filter, for CONV_BY_PAIRS: [product][part of the depth][column] */
    const float *bias, *residual;
    Clamp clamp;
    float *y;
    void *scratch;
} ConvCall;

/* Output pixels, counted across the batch, by columns of one product. The columns start at a panel. */
typedef struct {
    size_t first_pixel, end_pixel;
    size_t product, first_column, end_column;
} ConvBlock;

/* Room for the offsets of a block's pixels, and for those of its taps or of its rows of a filter gradient. */
static inline size_t conv_offset_bytes(size_t pixels, size_t taps) {
    return round_up(2 * (pixels + taps) * sizeof(size_t), CACHE_LINE);
}

/* What `convolve` needs for a block of so many pixels. */
static inline size_t conv_scratch_bytes(const Conv *conv, size_t pixels) {
    size_t bytes = conv_offset_bytes(pixels, conv_taps(conv));
    if (conv->method == CONV_BY_PAIRS) bytes += PAIRED_SCRATCH_BYTES;
    if (conv->method == CONV_BY_DOTS) bytes += conv_depth(conv) * conv_columns(conv) * sizeof(float);
    return round_up(bytes, CACHE_LINE);
}

/* Adds the share of a block's pixels to rows of a filter gradient, which is laid out [tap][input][output channel]. */
typedef struct {
    const Conv *conv;
    const float *x, *y_gradient;
    float *filter_gradient;
    size_t first_row, end_row;
    void *scratch; /* the offsets, the block of y_gradient, packed, and what pairing needs */
} FilterGradientCall;

/* A paired filter gradient transposes so many channels of x at a time. */
enum { TRANSPOSED_ROWS = 80 };

/* `columns` is a whole number of vectors. */
static inline size_t gradient_scratch_bytes(const Conv *conv, size_t pixels, size_t rows, size_t columns) {
    size_t bytes = conv_offset_bytes(pixels, conv_taps(conv) + rows) + pixels * columns * sizeof(float);
    if (conv->method != CONV_BY_PAIRS) return bytes;
    return bytes + PAIRED_SCRATCH_BYTES + (TRANSPOSED_ROWS * odd_lines_of_floats(pixels) + columns) * sizeof(float);
}

/* Output lines of one channel of one image, where the channels come first. The convolution passes suits_planes, and its
 * weights are finite. */
typedef struct {
    size_t plane, first_line, lines;
} PlaneBand;

enum { PLANE_TILE_LINES = 7 };

/* The scratch holds the input under a band, with its padding. */
static inline size_t padded_line_floats(const Conv *conv) {
    const ConvAxis *width = &conv->axes[CONV_WIDTH];
    return round_up((size_t)width->output, LINE_FLOATS) + (size_t)conv_reach(width) - 1;
}
static inline size_t padded_lines(const Conv *conv, size_t output_lines) {
    return round_up(output_lines, PLANE_TILE_LINES) + (size_t)conv->axes[CONV_HEIGHT].kernel - 1;
}

typedef struct {
    void (*convolve)(const ConvCall *call, const ConvBlock *block);
    void (*convolve_plane)(const ConvCall *call, const PlaneBand *band);
    void (*add_filter_gradient)(const FilterGradientCall *call, const ConvBlock *block);
    void (*add)(float *sums, const float *terms, size_t count);
} ConvKernels;

DECLARE_KERNELS(ConvKernels, conv_kernels)
