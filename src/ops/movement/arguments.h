/* Shapes, axes and permutations as operators read and build them. */
#pragma once

#include "ops/movement/layout.h"

#define FIRST_INPUT_SHAPE(context) (input(context, 0)->shape)

/* Sets an output whose axes mean what those of an input do, so that it has that input's format. */
GEStatus set_output_like(GEContext *context, size_t output, GEValue *value, size_t like_input);

/* Sets output 0, whose axes have a new meaning, so that it is ND. */
GEStatus set_reshaped_output(GEContext *context, GEValue *value);

/* The first of those two if the value has the rank of input 0, else the second. */
GEStatus set_output_by_rank(GEContext *context, GEValue *value);

GEStatus infer_int64(GEContext *context); /* an InferDataType hook */

/* A list that is a value input in newer opsets and an attribute in older ones. */
GEStatus read_list(GEContext *context, size_t position, const char *attr, Integers *out_list);

/* A value input that holds a shape, or an axis. */
GEStatus read_shape(GEContext *context, size_t position, GEShape *out_shape);
GEStatus read_axis(GEContext *context, size_t position, int rank, int *out_axis);
GEStatus attr_axis(const GEContext *context, const char *name, int rank, int *out_axis);

/* `count` distinct axes in the order given; the first `count` if `axes` is empty. */
GEStatus resolve_axis_list(const GEContext *context, Integers axes, size_t count, int rank, int *out_axes);

/* Appends `count` dims, unless the rank would pass the limit. */
GEStatus append_dims(const GEContext *context, GEShape *shape, const int64_t *dims, int count);
GEStatus insert_dim(const GEContext *context, GEShape *shape, int axis, int64_t dim);
GEShape without_axes(const GEShape *shape, uint32_t mask);

/* Fails if a dim is negative or the size overflows. */
GEStatus require_valid_shape(const GEContext *context, const GEShape *shape);
GEStatus require_one_element(const GEContext *context, const GEValue *value, const char *name);

/* The strides of a dense, row-major tensor. */
void dense_strides(const GEShape *shape, int64_t *out_strides);

/* The strides with which a permutation of a dense tensor of `shape` reads it. */
void permuted_strides(const GEShape *shape, const int64_t *perm, int64_t *out_strides);

GEShape permuted_shape(const GEShape *shape, const int64_t *perm);
void invert_permutation(const int64_t *perm, int rank, int64_t *out_inverse);

/* The int64 indices 0, step, 2 * step, ... along one axis of `shape`, with dims of 1 after it. */
GEValue *add_axis_indices(GEContext *context, const GEShape *shape, int axis, int64_t step);

GEValue *add_zeros(GEContext *context, GEDataType dtype, const GEShape *shape);
