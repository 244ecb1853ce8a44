/* Moving along one axis of an image: weighted sums of neighbours, and picking. Sizes are in words. */
#pragma once

#include "kernels/reduce/fold.h"

/* Output i is the sum over t of input first[i] + t times weights[t][i], in which a weight of zero leaves its input
 * out. Without weights it is a copy of input first[i]. `first` never changes direction. */
typedef struct {
    GEDataType dtype; /* float32 or double if there are weights */
    size_t outputs, taps;
    const int32_t *first;
    const Word *weights;
} Taps;

/* Rows of pixels. Those that are read need a vector of readable memory after the last one. */
typedef struct {
    size_t count, pitch; /* of the rows that are read; those that are written are dense */
    size_t channels;
} PixelRows;

typedef struct {
    /* One output, where the inputs are dense lines of `width` words. */
    void (*across_lines)(const Taps *taps, size_t output, const Word *x, Word *y, size_t width);

    /* All outputs of each row, where the inputs are its pixels. */
    void (*along_rows)(const Taps *taps, const PixelRows *rows, const Word *x, Word *y);

    /* Every `step`-th pixel, where `step` pixels take less than a vector. */
    void (*subsample)(const PixelRows *rows, size_t outputs, size_t step, const Word *x, Word *y);
} ResampleKernels;

DECLARE_KERNELS(ResampleKernels, resample_kernels)
