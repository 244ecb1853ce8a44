/* What the convolution kernels of one level call in each other. */
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/gemm/vectors.h"

#define conv_add KERNEL_TABLE(conv_add)
#define conv_add_filter_gradient KERNEL_TABLE(conv_add_filter_gradient)
#define conv_convolve KERNEL_TABLE(conv_convolve)
#define conv_convolve_plane KERNEL_TABLE(conv_convolve_plane)
#define conv_multiply_dots KERNEL_TABLE(conv_multiply_dots)
#define conv_multiply_pixels KERNEL_TABLE(conv_multiply_pixels)
#define conv_slide_depthwise KERNEL_TABLE(conv_slide_depthwise)

void conv_convolve(const ConvCall *call, const ConvBlock *block);
void conv_convolve_plane(const ConvCall *call, const PlaneBand *band);
void conv_add_filter_gradient(const FilterGradientCall *call, const ConvBlock *block);
void conv_add(float *sums, const float *terms, size_t count);

/* These take a Gemm that has all its lists of offsets. */
void conv_multiply_dots(const Gemm *gemm, const float *columns_of_b);
void conv_multiply_pixels(const Conv *conv, const Gemm *gemm);

/* Returns the first of the block's columns that it leaves to the tile. */
size_t conv_slide_depthwise(const ConvCall *call, const ConvBlock *block);

/* The channels of x and of y at which a block starts. */
static inline size_t block_input(const Conv *conv, const ConvBlock *block) {
    return conv->lane_group ? block->first_column : block->product * (size_t)conv->inputs;
}

static inline size_t block_output(const Conv *conv, const ConvBlock *block) {
    return block->product * (size_t)conv->outputs + block->first_column;
}

/* Bit i, below `count`, tells whether position first + i lies inside an axis. */
static inline uint32_t inside_mask(int64_t first, int64_t size, int64_t count) {
    int64_t low = MIN(MAX(-first, 0), count), high = MIN(MAX(size - first, 0), count);
    return ((1u << high) - 1) & ~((1u << low) - 1);
}
