/* The ways in which expansions move elements. Each gives a view where nothing has to move. */
#pragma once

#include "ops/support.h"

/* Axis i of the result is axis perm[i] of x. A permutation of a permutation becomes one, or none.
 *
 * This is also how layouts carry: an operator that prefers channels last permutes its input there and its result back,
 * and those that can work in any order of axes move the permutation past themselves, until two cancel. */
GEValue *add_permute(GEContext *context, GEValue *x, const int64_t *perm);

#define PERMUTE(context, x, ...) add_permute(context, x, (const int64_t[]){__VA_ARGS__})

/* Permutes between two orders of the same letters, one for each axis, such as "NCHW" and "NHWC". */
GEValue *add_reordered(GEContext *context, GEValue *x, const char *from, const char *to);

/* If `value` is a permutation of another, returns that one and stores the permutation. Else NULL. */
GEValue *permutation_source(const GEValue *value, int64_t *out_perm);

/* Element (i, j, ...) of the result is element offset + i * strides[0] + j * strides[1] + ... of x. Strides may be
 * zero or negative. */
GEValue *add_strided(GEContext *context, GEValue *x, const GEShape *shape, const int64_t *strides, int64_t offset);

/* Like add_reshape, but a permutation of x moves past it if it can. */
GEValue *add_regrouped(GEContext *context, GEValue *x, const GEShape *shape);

/* Along each axis, shape.dims[axis] elements from starts[axis] on, steps[axis] apart. */
typedef struct {
    GEShape shape;
    int64_t starts[GE_MAX_RANK], steps[GE_MAX_RANK];
} Selection;

Selection select_all(const GEShape *shape);

/* The selection must lie inside x. These three, and add_pad, move a permutation of their input past themselves. */
GEValue *add_slice(GEContext *context, GEValue *x, const Selection *selection);
GEValue *add_axis_slice(GEContext *context, GEValue *x, int axis, int64_t start, int64_t count);
GEValue *add_concat(GEContext *context, GEValue *const *parts, size_t count, int axis);

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_SYMMETRIC, PAD_EDGE, PAD_WRAP } PadMode;

typedef struct {
    int64_t before[GE_MAX_RANK], after[GE_MAX_RANK]; /* a negative number crops */
    PadMode mode;
    GEValue *value; /* one element for PAD_CONSTANT; NULL is zero */
} Padding;

GEValue *add_pad(GEContext *context, GEValue *x, const Padding *padding);

/* The int64 vector start, start + step, ... */
GEValue *add_sequence(GEContext *context, int64_t start, int64_t step, int64_t count);
