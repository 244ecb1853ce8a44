/* What this group's expansions are made of. Each takes NULL, and gives NULL after a failure. */
#pragma once

#include "ops/elementwise/element.h"
#include "ops/movement/arguments.h"
#include "ops/reduce/reduction.h"

/* Gives NULL from a function that adds values, and fails the hook, unless the condition holds. */
#define REQUIRE_OR_NULL(context, condition, ...)                                                                       \
    do {                                                                                                               \
        if (UNLIKELY(!(condition))) return ir_record((context)->ir, GEContextFail(context, __VA_ARGS__)), NULL;        \
    } while (0)

#define BYTE_DTYPES (GE_DTYPE(GE_DT_INT8) | GE_DTYPE(GE_DT_UINT8))

#define RESHAPE(context, x, ...) add_reshape(context, x, &GE_SHAPE(__VA_ARGS__))
#define PERMUTE(context, x, ...) add_permute(context, x, (const int64_t[]){__VA_ARGS__})

/* A negative axis counts from the end. */
static inline int64_t dim_of(const GEValue *value, int axis) {
    return value->shape->dims[axis < 0 ? axis + value->shape->rank : axis];
}

/* The operands of a product, where a vector has become one row of `a` or one column of `b`. */
typedef struct {
    GEValue *a, *b;
    bool is_row, is_column;
} Factors;

Factors as_matrices(GEContext *context, GEValue *a, GEValue *b);
GEValue *add_without_vector_axes(GEContext *context, GEValue *product, Factors factors);

/* NumPy's matmul, in the dtype that the engine computes in: float32 for half types, int32 for narrow integers. */
GEValue *add_matmul(GEContext *context, GEValue *a, GEValue *b);
GEValue *add_plain_matmul(GEContext *context, GEValue *a, GEValue *b); /* term by term: exact for whole numbers */

/* x less its zero point, which may be NULL, in float32. */
GEValue *add_centred(GEContext *context, GEValue *x, GEValue *zero);

/* The int32 product of two tensors of 8-bit values, each less its zero point. That may be NULL, else it broadcasts to
 * its operand and is the same along the depth. */
GEValue *add_byte_matmul(GEContext *context, GEValue *a, GEValue *a_zero, GEValue *b, GEValue *b_zero);

GEValue *add_transposed(GEContext *context, GEValue *x); /* the last two axes; a vector stays as it is */
GEValue *add_leading_axes(GEContext *context, GEValue *x, int rank);
GEValue *add_scaled(GEContext *context, GEValue *x, double factor);

/* From [batch, length, heads * size] to [batch, length, heads, size]. */
GEValue *add_split_heads(GEContext *context, GEValue *x, int64_t heads);

bool broadcasts_to(const GEValue *value, const GEShape *shape);

/* An omitted input passes. */
GEStatus require_shape(const GEContext *context, size_t position, const GEShape *shape);
