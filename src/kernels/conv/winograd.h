/* Winograd's 3x3 and 5x5 convolutions, which compute a square of outputs with fewer multiplies.
 *
 * They read the ordinary packed filter and transform a cache-sized part at a time, so they take no memory of their own
 * and no more bandwidth than the plain formula. */
#pragma once

#include "kernels/conv/conv.h"

/* Columns are transformed, multiplied and, after a NaN or an infinity, redone in strips of this many. */
enum { WINOGRAD_STRIP = 64 };

/* A batch is a multiple of this, so that it fills whole tiles. */
enum { WINOGRAD_BATCH_STEP = 8 };

/* Larger transforms lose too much precision. */
enum { WINOGRAD_MAX_REACH = 6 };

typedef struct {
    size_t side;  /* of a square of outputs: 2, or for 3x3 also 4 */
    size_t batch; /* squares that are transformed together */
    size_t depth; /* input channels whose filter is transformed together */
} WinogradPlan;

/* The inputs under one side of a square. */
static inline size_t winograd_reach(const Conv *conv, size_t side) {
    return side + (size_t)conv->axes[CONV_WIDTH].kernel - 1;
}
static inline size_t winograd_points(const Conv *conv, size_t side) {
    return winograd_reach(conv, side) * winograd_reach(conv, side);
}

/* Whether the transformed filter of so many columns serves all batches. */
static inline bool winograd_filter_stays(const Conv *conv, const WinogradPlan *plan, size_t columns) {
    return (size_t)conv->inputs <= plan->depth && columns <= WINOGRAD_STRIP;
}

static inline size_t winograd_squares_along(const Conv *conv, size_t side, int axis) {
    return MAX(divide_up((size_t)conv->axes[axis].output, side), 1);
}

static inline size_t winograd_squares(const Conv *conv, size_t side) {
    return (size_t)conv->batch * winograd_squares_along(conv, side, CONV_HEIGHT) *
           winograd_squares_along(conv, side, CONV_WIDTH);
}

/* Squares are counted along the lines of each image. Those at the edges are cut short. */
typedef struct {
    size_t image, top, left, height, width;
    size_t first_pixel;
} Square;

static inline Square winograd_square_at(const Conv *conv, size_t side, size_t image, size_t top, size_t left) {
    size_t height = (size_t)conv->axes[CONV_HEIGHT].output, width = (size_t)conv->axes[CONV_WIDTH].output;
    if (left >= width) left = 0, top += side;
    if (top >= height) top = 0, image++;
    return (Square){
        image, top, left, MIN(side, height - top), MIN(side, width - left), (image * height + top) * width + left};
}

static inline Square winograd_square(const Conv *conv, size_t side, size_t index) {
    size_t across = winograd_squares_along(conv, side, CONV_WIDTH),
           down = winograd_squares_along(conv, side, CONV_HEIGHT);
    return winograd_square_at(conv, side, index / across / down, index / across % down * side, index % across * side);
}

/* The scratch holds offsets for the plain formula, then the transformed input as [square][point][channel], the filter
 * as a packed matrix for each point, and the output like the input. Sizes count floats. */
typedef struct {
    size_t input_row, output_row; /* the channels of one point */
    size_t input, output;         /* of one square */
    size_t filter;                /* of one point */
    size_t offset_bytes, bytes;
} WinogradScratch;

static inline WinogradScratch winograd_scratch(const Conv *conv, const WinogradPlan *plan) {
    size_t points = winograd_points(conv, plan->side);
    WinogradScratch scratch = {round_up((size_t)conv->inputs, LINE_FLOATS),
                               MIN(round_up((size_t)conv->outputs, LINE_FLOATS), WINOGRAD_STRIP)};
    scratch.input = odd_lines_of_floats(points * scratch.input_row);
    scratch.filter = odd_lines_of_floats(plan->depth * scratch.output_row);
    scratch.output = odd_lines_of_floats(points * scratch.output_row);
    scratch.offset_bytes = conv_offset_bytes(plan->side, conv_taps(conv));
    size_t floats = plan->batch * (scratch.input + scratch.output) + points * scratch.filter;
    scratch.bytes = scratch.offset_bytes + floats * sizeof(float);
    return scratch;
}

typedef struct {
    /* The block counts squares in place of pixels, and its columns start at a strip. */
    void (*convolve)(const ConvCall *call, const WinogradPlan *plan, const ConvBlock *block);
} WinogradKernels;

DECLARE_KERNELS(WinogradKernels, winograd_kernels)
