/* What the movement tests share. Their references move one element at a time. */
#pragma once

#include "harness.h"

#include <stdlib.h>

#define F32(...) GE_DESC(GE_DT_FLOAT, __VA_ARGS__)
#define I32(...) GE_DESC(GE_DT_INT32, __VA_ARGS__)
#define I64(...) GE_DESC(GE_DT_INT64, __VA_ARGS__)
#define INDICES(...) CONST_LIST(GE_DT_INT64, __VA_ARGS__)
#define AXIS(value) CONST_SCALAR(GE_DT_INT32, value)

/* A Data node with given values: GIVEN(GE_DESC(GE_DT_INT32, 2), 7, 8). */
#define GIVEN(description, ...) ((CaseInput){.desc = (description), .values = REALS(__VA_ARGS__)})

/* The outputs of a case, written out: EXPECT(RESULT(GE_DESC(GE_DT_INT32, 2), 7, 8)). */
#define RESULT(description, ...) GIVEN(description, __VA_ARGS__)
#define EXPECT(...) .reference = expect_given, .user = ((const CaseInput[]){__VA_ARGS__, {{{0}}}})
void expect_given(const Case *test, const Array *inputs, Array *outputs);

/* The elements of input 0 under the shape in `user`. */
#define RESHAPED(...) .reference = expect_reshaped, .user = &GE_SHAPE(__VA_ARGS__)
void expect_reshaped(const Case *test, const Array *inputs, Array *outputs);

/* The case's operator, and then Neg. */
void build_negated(const Case *test, GEGraph *graph, GEOperator *const *inputs);

#define PICK(array) ((array)[random_integer(0, COUNT_OF(array) - 1)])

static inline bool chance(int one_in) { return random_integer(1, one_in) == 1; }

/* One for each element size, by turns. */
GEDataType dtype_for(int round);

/* Mostly short dims, and some that pass a vector or a tile. */
GEShape random_shape(int least_rank, int most_rank, int64_t most_elements);

void random_permutation(int count, Real *out_perm);

CaseInput random_input(GEDataType dtype, GEShape shape);
CaseInput random_indices(GEDataType dtype, GEShape shape, int64_t low, int64_t high);
CaseInput fed(GEDataType dtype, GEShape shape);
CaseInput const_list(GEDataType dtype, const Real *values, size_t count);

int64_t int_attr(const Case *test, const char *name, int64_t otherwise);
Real real_attr(const Case *test, const char *name, Real otherwise);

GEOperator *add_int_list(GEGraph *graph, const int64_t *values, size_t count);

/* The value at one index for each axis. */
Real *element_at(const Array *array, const int64_t *index);

/* Runs the statement that follows with `index` at each element `flat` of the array. */
#define EACH(flat, index, array)                                                                                       \
    for (size_t flat = 0; flat < (array)->count && (unravel(&(array)->shape, flat, index), true); flat++)

Array transposed(const Array *x, const Real *perm);
