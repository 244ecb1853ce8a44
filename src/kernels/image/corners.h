/* Sampling between pixels whose channels lie side by side. */
#pragma once

#include "kernels/dispatch.h"

/* The four pixels around a point. */
typedef struct {
    const float *pixels[4];
    float weights[4];
} Corners;

typedef struct {
    /* Adds the weighted pixels to `y`, or keeps the largest of them and `y`. */
    void (*add)(float *y, const Corners *corners, size_t channels);
    void (*keep_largest)(float *y, const Corners *corners, size_t channels);
} CornerKernels;

DECLARE_KERNELS(CornerKernels, corner_kernels)
