/* Softmax and normalisation of dense float32 rows. The result may take the place of the input. */
#pragma once

#include "kernels/dispatch.h"

typedef struct {
    const float *gamma, *beta; /* one for each column, or NULL; no beta without gamma */
    float epsilon;
    bool is_centered; /* else the mean counts as zero, as in RMSNorm */
} Normalization;

typedef struct {
    void (*softmax)(const float *x, float *y, size_t rows, size_t width);
    void (*log_softmax)(const float *x, float *y, size_t rows, size_t width);
    void (*normalize)(const Normalization *how, const float *x, float *y, float *means, float *variances, size_t rows,
                      size_t width);
} RowKernels;

DECLARE_KERNELS(RowKernels, row_kernels)
