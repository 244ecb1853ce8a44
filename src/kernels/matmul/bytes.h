/* int32 products of narrow integers, for CPUs that multiply several of them in each lane. */
#pragma once

#include "kernels/dispatch.h"

enum { BYTE_ROW_STEP = 12 }; /* a multiple of the tile at every level */

/* One panel of columns, as wide as the GEMM's. The depth counts words of four bytes, each of which holds neighbours
 * along it. A is [row][word], and B is [word][column]. */
typedef struct {
    size_t rows, columns, depth, c_stride;
    const char *a, *b;
    int32_t *c;
} BytePanel;

/* Either is NULL at a level without its instruction. */
typedef struct {
    void (*multiply_bytes)(const BytePanel *panel); /* unsigned by signed; only if has_byte_products */
    void (*multiply_int16)(const BytePanel *panel);
} ByteKernels;

DECLARE_KERNELS(ByteKernels, byte_kernels)

static inline bool has_byte_products(GEIsa isa) {
#ifdef __x86_64__
    return byte_kernels(isa)->multiply_bytes && __builtin_cpu_supports("avx512vnni");
#else
    return false;
#endif
}
