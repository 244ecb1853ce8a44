/* Sampling images between their pixels. */
#pragma once

#include "ops/onnx/formula.h"

enum { MAX_AXES = 3 };
typedef enum { NEAREST, LINEAR, CUBIC } Interpolation;
typedef enum { OUTSIDE_ZERO, OUTSIDE_BORDER, OUTSIDE_REFLECTION } Outside;

typedef struct {
    Interpolation interpolation;
    Outside outside;
    bool align_corners;
} Sampler;

/* Fails unless the shape is [N, C] and 1 to MAX_AXES more. */
GEStatus check_sampled_images(GEContext *context, const GEShape *shape);

/* Samples x, [N, C, ...], at one position in pixels, [N, points, 1], for each axis. The result is [N, points, C]. */
GEValue *add_samples(GEContext *context, const Sampler *sampler, GEValue *x, GEValue *const *positions);
