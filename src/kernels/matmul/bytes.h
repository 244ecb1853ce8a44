/* The int32 product of unsigned and signed bytes, for CPUs that multiply four pairs of them in each lane (VNNI). */
#pragma once

#include "kernels/dispatch.h"

enum { BYTE_TILE_ROWS = 6, BYTE_PANEL_COLUMNS = 64 };

/* One panel of columns. B is [depth / 4][BYTE_PANEL_COLUMNS][4], and the depth a multiple of four. */
typedef struct {
    size_t rows, columns, depth, c_stride;
    const uint8_t *a;
    const int8_t *b;
    int32_t *c;
} BytePanel;

typedef struct {
    void (*multiply)(const BytePanel *panel);
} ByteKernels;
DECLARE_KERNELS(ByteKernels, byte_kernels)

static inline bool has_byte_products(GEIsa isa) {
#ifdef __x86_64__
    return byte_kernels(isa)->multiply && __builtin_cpu_supports("avx512vnni");
#else
    return false;
#endif
}
