/* What expansions are made of. Like GEContextAddOp, these take NULL and give NULL after a failure. */
#pragma once

#include "ir/ir.h"

/* Fails unless an expansion may compute with the value. */
GEStatus check_operand(const GEContext *context, const GEValue *value);

static inline bool is_float(const GEValue *value) { return value && dtype_in(value->dtype, GE_DTYPES_FLOAT); }

/* ---- Constants ---- */

GEValue *add_integers(GEContext *context, const int64_t *values, size_t count); /* an int64 vector */
GEValue *add_integer(GEContext *context, int64_t value);                        /* an int64 scalar */
#define ADD_INTEGERS(context, ...)                                                                                     \
    add_integers(context, (const int64_t[]){__VA_ARGS__}, GE_COUNT_OF(int64_t, __VA_ARGS__))

/* A scalar with the dtype of `like`. */
GEValue *add_scalar_like(GEContext *context, const GEValue *like, double value);

GEValue *add_zeros(GEContext *context, GEDataType dtype, const GEShape *shape);

/* 0, 1, ... up to `count`. */
GEValue *add_counting(GEContext *context, GEDataType dtype, int64_t count);

/* The int64 indices 0, step, 2 * step, ... along one axis of `shape`, with dims of 1 after it. */
GEValue *add_axis_indices(GEContext *context, const GEShape *shape, int axis, int64_t step);

/* ---- Other shapes for the same elements, which copy nothing ---- */

GEValue *add_reshape(GEContext *context, GEValue *x, const GEShape *shape);
#define RESHAPE(context, x, ...) add_reshape(context, x, &GE_SHAPE(__VA_ARGS__))

/* The elements from `offset` on. */
GEValue *add_view(GEContext *context, GEValue *x, const GEShape *shape, size_t offset);

GEValue *add_flat(GEContext *context, GEValue *x);
GEValue *add_leading_axes(GEContext *context, GEValue *x, int rank);
GEValue *add_without_axes(GEContext *context, GEValue *x, uint32_t axes);

/* So that x broadcasts against a tensor of `rank` with its first axis at `axis`. */
GEValue *add_along_axis(GEContext *context, GEValue *x, int axis, int rank);

/* ---- Elementwise ---- */

GEValue *add_broadcast(GEContext *context, GEValue *x, const GEShape *shape);

/* x in the dtype that the engine computes it in. */
GEValue *add_widened(GEContext *context, GEValue *x);

/* The same for floats; integers become doubles. */
GEValue *add_as_real(GEContext *context, GEValue *x);

/* x * factor; integers become doubles, unless the factor is 1. */
GEValue *add_scaled(GEContext *context, GEValue *x, double factor);

/* ---- Outputs ---- */

/* In the dtype of input 0. */
GEStatus set_output_in_input_dtype(GEContext *context, size_t output, GEValue *value);

/* An output whose axes mean what those of an input do, so that it has that input's format. */
GEStatus set_output_like(GEContext *context, size_t output, GEValue *value, size_t like_input);

/* Output 0, whose axes have a new meaning, so that it is ND. */
GEStatus set_reshaped_output(GEContext *context, GEValue *value);

/* The first of those two if the value has the rank of input 0, else the second. */
GEStatus set_output_by_rank(GEContext *context, GEValue *value);

GEStatus infer_int64(GEContext *context); /* an InferDataType hook */
