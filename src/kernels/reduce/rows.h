/* Softmax and normalisation of dense float32 rows. */
#pragma once

#include "kernels/dispatch.h"

enum { MOST_ROWS = 256 };

typedef struct {
    const float *x;
    float *y; /* may be x */
    size_t count, width;

    /* Where as many further rows will come from and go to. Softmax fetches them while it computes its exponentials. */
    const float *next_x, *next_y;
} Rows;

typedef struct {
    const float *gamma, *beta; /* one for each column, or NULL; no beta without gamma */
    float epsilon;
    bool is_centered; /* else the mean counts as zero, as in RMSNorm */
} Normalization;

/* Each takes up to MOST_ROWS rows. */
typedef struct {
    void (*softmax)(const Rows *rows);
    void (*log_softmax)(const Rows *rows);
    void (*normalize)(const Rows *rows, const Normalization *how, float *out_means, float *out_variances);
} RowKernels;

DECLARE_KERNELS(RowKernels, row_kernels)
