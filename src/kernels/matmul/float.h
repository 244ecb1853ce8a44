/* float32 products for any B and any number of rows, on top of the GEMM tile. */
#pragma once

#include "kernels/gemm/gemm.h"

/* Strides count elements. */
typedef struct {
    const void *data;
    size_t row_stride, column_stride;
} Matrix;

/* How a product reads B. */
typedef enum {
    B_PACKED,    /* it was packed ahead */
    B_REPACKED,  /* it is packed into the scratch first */
    B_BY_ROWS,   /* in place, for few rows of A; its rows are contiguous */
    B_BY_COLUMNS /* in place, as dot products; its columns and the rows of A are contiguous */
} Reading;

/* The rounding depends on the choice, so the sizes must be those of the whole product, not of a block. */
static inline Reading choose_reading(size_t rows, size_t depth, const Matrix *a, const Matrix *b) {
    enum { MAX_ROWS_BY_ROWS = 12, MAX_ROWS_BY_COLUMNS = 16, DEPTH_FOR_EACH_ROW = 16 };
    if (b->column_stride == 1 && rows <= MAX_ROWS_BY_ROWS) return B_BY_ROWS;

    /* A dot product ends in a sum across its lanes, which costs more than packing unless it is long. */
    bool has_few_rows = rows <= MIN(2 + depth / DEPTH_FOR_EACH_ROW, MAX_ROWS_BY_COLUMNS);
    return has_few_rows && b->row_stride == 1 && a->column_stride == 1 ? B_BY_COLUMNS : B_REPACKED;
}

typedef struct {
    Reading reading;
    bool is_one_row; /* of the whole product */
    Matrix matrix;
    float *scratch;
    bool skips_zeros; /* of one contiguous row, times packed and finite weights; the scratch has a float for each */
} RightSide;

typedef struct {
    /* Packs B if the reading needs it, for the depth and the columns of `gemm`. */
    void (*prepare)(const Gemm *gemm, const RightSide *b);

    /* As the GEMM's own, with B from `b`. */
    void (*multiply)(Gemm *gemm, const RightSide *b);
} FloatProductKernels;

DECLARE_KERNELS(FloatProductKernels, float_product_kernels)

static inline size_t right_side_scratch(const GemmKernels *kernels, Reading reading, size_t depth, size_t columns) {
    return reading == B_REPACKED ? round_up(gemm_packed_floats(kernels, depth, columns), LINE_FLOATS) : 0;
}
