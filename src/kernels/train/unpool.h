/* The gradient of max pooling on channels-last float32 images. */
#pragma once

#include "kernels/dispatch.h"

/* One row of windows. x and dx start at the first row of the image that the windows cover. */
typedef struct {
    const float *x, *maxima, *dy;
    float *dx;
    size_t rows, width, channels;
    size_t count, size, stride, before; /* of the windows along the row */
    bool accumulates;                   /* else each element of dx lies in exactly one window, and is overwritten */
} UnpoolRow;

typedef struct {
    /* Gives each window's gradient to its first maximum, or its first NaN. */
    void (*unpool)(const UnpoolRow *row);
} UnpoolKernels;

DECLARE_KERNELS(UnpoolKernels, unpool_kernels)
