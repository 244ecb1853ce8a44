/* Shapes, axes and permutations. A set of axes has a bit for each. */
#pragma once

#include "ir/ir.h"

#define SHAPE_TEXT(shape) (GEShapeToString(shape).text)

typedef struct {
    const int64_t *items;
    size_t count;
} Integers;

/* A negative axis counts from the end. */
static inline int64_t dim_of(const GEValue *value, int axis) {
    return value->shape->dims[axis < 0 ? axis + value->shape->rank : axis];
}

/* The product of dims [from, to). */
size_t shape_product(const GEShape *shape, int from, int to);

/* Fails if a dim is negative or the size overflows. */
GEStatus require_valid_shape(const GEContext *context, const GEShape *shape);

/* Appends `count` dims, unless the rank would pass the limit. */
GEStatus append_dims(const GEContext *context, GEShape *shape, const int64_t *dims, int count);
GEStatus insert_dim(const GEContext *context, GEShape *shape, int axis, int64_t dim);
GEShape without_axes(const GEShape *shape, uint32_t mask);

bool broadcasts_to(const GEValue *value, const GEShape *shape);

/* ---- Axes ---- */

static inline uint32_t axis_bit(int axis) { return UINT32_C(1) << axis; }
static inline uint32_t axes_between(int first, int end) { return first < end ? axis_bit(end) - axis_bit(first) : 0; }

/* Counts a negative axis from the end, and checks the range. */
GEStatus resolve_axis(const GEContext *context, int64_t axis, int rank, int *out_axis);

/* The same for a list, as a set. A repeated axis is an error. */
GEStatus resolve_axes(const GEContext *context, const int64_t *axes, size_t count, int rank, uint32_t *out_mask);

/* `count` distinct axes in the order given; the first `count` if `axes` is empty. */
GEStatus resolve_axis_list(const GEContext *context, Integers axes, size_t count, int rank, int *out_axes);

/* ---- Strides and permutations ---- */

/* The strides of a dense, row-major tensor. */
void dense_strides(const GEShape *shape, int64_t *out_strides);

/* The strides with which a permutation of a dense tensor of `shape` reads it. */
void permuted_strides(const GEShape *shape, const int64_t *perm, int64_t *out_strides);

GEShape permuted_shape(const GEShape *shape, const int64_t *perm);
void invert_permutation(const int64_t *perm, int rank, int64_t *out_inverse);
