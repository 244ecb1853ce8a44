/* Cuts a convolution's output into regions, within each of which the same taps fall inside the input. A region is
 * then one matrix product that reads the input in place: padding is neither copied nor multiplied. */
#pragma once

#include "kernels/conv/conv.h"

/* Evenly spaced outputs along one axis that have the same taps. */
typedef struct {
    int64_t output, output_step, count;
    int64_t input, input_step; /* under the first tap */
    int64_t tap, tap_step, taps, tap_input_step;
} Span;

typedef struct {
    const Conv *conv;
    const ConvBlock *block;
    size_t y_stride; /* from one output pixel to the next */
    Span spans[CONV_AXES];
    size_t pixels;     /* of the region, within the block */
    size_t *x_offsets; /* of each pixel's first tap */
    size_t *y_offsets;
} Region;

/* The region keeps its two lists at the start of the scratch. */
static inline Region region_in(const Conv *conv, const ConvBlock *block, size_t y_stride, size_t *scratch) {
    size_t pixels = block->end_pixel - block->first_pixel;
    return (Region){conv, block, y_stride, .x_offsets = scratch + pixels, .y_offsets = scratch};
}

/* What follows them. */
static inline size_t *spare_offsets(const Region *region) {
    return region->x_offsets + (region->block->end_pixel - region->block->first_pixel);
}

/* Fills the region for each part of its block in turn, and calls `visit`. The offsets need room for the block. */
void for_each_region(Region *region, void (*visit)(const Region *region, const void *argument), const void *argument);

/* Lists the region's taps: how far each lies from the first in x, and its first row in the filter. A run of `run` taps
 * along the width is listed once. Returns their number. */
size_t list_taps(const Region *region, size_t run, size_t *out_offsets, size_t *out_depths);
