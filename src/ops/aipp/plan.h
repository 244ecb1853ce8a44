/* What Aipp decides, and hands to its kernel's operator _AippRows as the bytes of the attribute `plan`. */
#pragma once

#include "kernels/aipp/pixels.h"
#include "ops/aipp/config.h"
#include "ops/support.h"

typedef struct {
    AippConfig config; /* with every size filled in */
    PixelRecipe recipe;
    GEShape shape; /* of the result */
    bool is_planar;
    size_t images, image_bytes, size[2]; /* the result's height and width */
    Split rows;                          /* these two are set by tiling */
    const PixelKernels *kernels;
} AippPlan;
