/* What the tests of the reducing and image operators share. */
#pragma once

#include "harness.h"

#include <math.h>

#define PICK(array) ((array)[random_integer(0, COUNT_OF(array) - 1)])

static const GEDataType float_dtypes[] = {GE_DT_FLOAT,  GE_DT_FLOAT,   GE_DT_FLOAT,
                                          GE_DT_DOUBLE, GE_DT_FLOAT16, GE_DT_BF16};
static const GEDataType number_dtypes[] = {GE_DT_FLOAT, GE_DT_FLOAT,  GE_DT_FLOAT,  GE_DT_DOUBLE, GE_DT_FLOAT16,
                                           GE_DT_BF16,  GE_DT_INT8,   GE_DT_INT16,  GE_DT_INT32,  GE_DT_INT64,
                                           GE_DT_UINT8, GE_DT_UINT16, GE_DT_UINT32, GE_DT_UINT64};

static inline bool is_float(GEDataType dtype) { return GE_DTYPES_FLOAT >> dtype & 1; }
static inline bool chance(int one_in) { return random_integer(1, one_in) == 1; }

/* Lengths lie around the vector widths, and the shape has at most `most` elements. */
GEShape random_shape(int rank, int64_t most);

CaseInput fed(GEDataType dtype, GEShape shape);
CaseInput const_list(GEDataType dtype, const Real *values, size_t count);

int64_t int_attr(const Case *test, const char *name, int64_t otherwise);
Real real_attr(const Case *test, const char *name, Real otherwise);

/* The shape with 1, or nothing, in place of each axis in the mask. */
GEShape collapsed(GEShape shape, uint32_t axes, bool keeps_dims);

/* The element of the collapsed shape that element `flat` belongs to. */
size_t group_of(const GEShape *shape, uint32_t axes, size_t flat);

/* NaN wins. */
static inline Real larger(Real a, Real b) { return a > b || a != a ? a : b; }
static inline Real smaller(Real a, Real b) { return a < b || a != a ? a : b; }

GEOperator *add_int_list(GEGraph *graph, const int64_t *values, size_t count);

/* A Case.build: the operator gets its first input as a transposition, as it does after a convolution. */
void build_after_transpose(const Case *test, GEGraph *graph, GEOperator *const *inputs);
