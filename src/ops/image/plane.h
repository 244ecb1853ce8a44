/* Pooling and resizing are separable, and work on two neighbouring axes at a time, wherever those lie: a vertical pass
 * over whole rows into a scratch, then a horizontal one. So neither layout of an image needs a transpose. */
#pragma once

#include "ops/reduce/reduction.h"

/* A tensor as [count, height, width, channels], with the channels counted in words. */
typedef struct {
    size_t count, height, width, channels;
} Images;

/* `axis` is the horizontal one. The vertical one comes before it, and has a length of 1 if there is none. */
Images images_at(const GEValue *value, int axis);

/* Takes the axes of one plane out of `axes`, and returns the horizontal one. */
int take_plane(const GEShape *shape, uint32_t *axes);

/* The output rows, in batches whose scratch rows stay in the first-level cache. */
typedef struct {
    Images x, y;
    size_t pitch, batch;
    Split rows;
} PlanePlan;

/* For input 0 and output 0. A scratch row has `pitch` words, and `buffers` batches of them are needed. */
PlanePlan plan_plane(GEContext *context, size_t pitch, size_t buffers, size_t vertical_taps, size_t horizontal_taps);

/* Infers the output from the new lengths of the plane at the attribute `axis`. */
void set_plane_shape(GEContext *context, int64_t height, int64_t width);

/* The axis of the height, which the width follows, of a rank-4 image: see find_channel_axis. */
GEStatus find_height_axis(GEContext *context, const GEShape *shape, const char *usual_format, int *out_axis);
