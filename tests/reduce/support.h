/* What the tests of the reducing and image operators share, beyond what those of movement have. */
#pragma once

#include "../movement/support.h"

#include <math.h>

static const GEDataType float_dtypes[] = {GE_DT_FLOAT,  GE_DT_FLOAT,   GE_DT_FLOAT,
                                          GE_DT_DOUBLE, GE_DT_FLOAT16, GE_DT_BF16};
static const GEDataType number_dtypes[] = {GE_DT_FLOAT, GE_DT_FLOAT,  GE_DT_FLOAT,  GE_DT_DOUBLE, GE_DT_FLOAT16,
                                           GE_DT_BF16,  GE_DT_INT8,   GE_DT_INT16,  GE_DT_INT32,  GE_DT_INT64,
                                           GE_DT_UINT8, GE_DT_UINT16, GE_DT_UINT32, GE_DT_UINT64};

static inline bool is_float(GEDataType dtype) { return GE_DTYPES_FLOAT >> dtype & 1; }

/* Lengths lie around the vector widths, and the shape has at most `most` elements. */
GEShape shape_around_vectors(int rank, int64_t most);

/* The shape with 1, or nothing, in place of each axis in the mask. */
GEShape collapsed(GEShape shape, uint32_t axes, bool keeps_dims);

/* The element of the collapsed shape that element `flat` belongs to. */
size_t group_of(const GEShape *shape, uint32_t axes, size_t flat);

/* NaN wins. */
static inline Real larger(Real a, Real b) { return a > b || a != a ? a : b; }
static inline Real smaller(Real a, Real b) { return a < b || a != a ? a : b; }

/* A Case.build: the operator gets its first input as a transposition, as it does after a convolution. */
void build_after_transpose(const Case *test, GEGraph *graph, GEOperator *const *inputs);
