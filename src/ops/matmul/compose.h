/* Matrix products and heads of attention, for expansions. Each takes NULL, and gives NULL after a failure. */
#pragma once

#include "ops/elementwise/element.h"
#include "ops/movement/layout.h"
#include "ops/reduce/reduction.h"

#define BYTE_DTYPES (GE_DTYPE(GE_DT_INT8) | GE_DTYPE(GE_DT_UINT8))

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

/* From [batch, length, heads * size] to [batch, length, heads, size]. */
GEValue *add_split_heads(GEContext *context, GEValue *x, int64_t heads);
