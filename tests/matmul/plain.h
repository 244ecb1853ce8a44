/* The plain formulas that this suite's references share. Each gives a new array. */
#pragma once

#include "harness.h"

Array plain_matmul(const Array *a, const Array *b, bool transpose_a, bool transpose_b); /* NumPy's, not rounded */
Array plain_permute(const Array *x, const int64_t *perm);
Array plain_reshape(const Array *x, GEShape shape);
GEShape plain_broadcast(const GEShape *a, const GEShape *b);
void plain_softmax(Real *row, size_t count); /* in place */

int64_t int_attr(const Case *test, const char *name, int64_t otherwise);
Real real_attr(const Case *test, const char *name, Real otherwise);

#define AT(array, ...) (array)->values[ravel(&(array)->shape, (const int64_t[]){__VA_ARGS__})]
#define F32 GE_DT_FLOAT
