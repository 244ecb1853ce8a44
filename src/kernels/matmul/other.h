/* Products and determinants in the dtypes that the GEMM tile does not serve. */
#pragma once

#include "kernels/matmul/float.h"

/* The scratch holds this much of B: a few vectors' width, to this depth. */
enum { OTHER_DEPTH_BLOCK = 512, OTHER_SCRATCH_BYTES = OTHER_DEPTH_BLOCK * 256 };

typedef struct {
    size_t rows, columns, depth;
    Matrix a, b;
    void *c;
    size_t c_stride;
    void *scratch;
    bool is_one_row; /* the whole product is, and that row and one axis of B are contiguous */
} OtherProduct;

/* Integers wrap, so each width serves both signs. */
typedef struct {
    void (*multiply_doubles)(const OtherProduct *product);
    void (*multiply_32_bits)(const OtherProduct *product);
    void (*multiply_64_bits)(const OtherProduct *product);
    double (*determinant)(double *matrix, size_t size); /* overwrites the matrix */
} OtherProductKernels;

DECLARE_KERNELS(OtherProductKernels, other_product_kernels)
