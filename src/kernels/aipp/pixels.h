/* The vector loops of AIPP: a run of source pixels becomes normalised floats. */
#pragma once

#include "kernels/dispatch.h"

typedef struct {
    size_t pixel_bytes; /* 1, 3 or 4 */
    size_t channels;    /* of the result: 1, 3 or 4 */
    size_t order[4];    /* the source channel that each channel starts as */
    bool converts;      /* channel = clamp((matrix * channels + bias) >> 8) */
    int32_t matrix[3][3], bias[3];
    float offset[4], scale[4]; /* result = (channel - offset) * scale */
    size_t plane_stride;       /* floats from one channel to the next; 1 interleaves them */
} PixelRecipe;

typedef struct {
    /* `chroma` is NULL, or holds a pair of bytes for every two pixels. */
    void (*convert)(const PixelRecipe *recipe, const uint8_t *pixels, const uint8_t *chroma, float *out, size_t count);
} PixelKernels;

DECLARE_KERNELS(PixelKernels, pixel_kernels)
