#include "kernels/matmul/bytes.h"

#include "kernels/gemm/vectors.h"

#ifdef SIMD_AVX512
enum { VECTORS = BYTE_PANEL_COLUMNS / LANES };

INLINE void multiply_rows(const BytePanel *panel, size_t first, size_t rows) {
    Ints sums[BYTE_TILE_ROWS][VECTORS];
    const uint8_t *a = panel->a + first * panel->depth;
    EACH (r, rows)
        EACH (v, VECTORS) sums[r][v] = (Ints){0};
    for (size_t k = 0; k < panel->depth; k += 4) {
        Ints b[VECTORS];
        EACH (v, VECTORS) b[v] = (Ints)load(panel->b + k * BYTE_PANEL_COLUMNS + v * VECTOR_BYTES);
        EACH (r, rows) {
            int32_t quad;
            memcpy(&quad, a + r * panel->depth + k, sizeof quad);
            EACH (v, VECTORS) sums[r][v] = add_byte_products(sums[r][v], quad + (Ints){0}, b[v]);
        }
    }
    EACH (r, rows)
        EACH (v, VECTORS)
            if (v * LANES < panel->columns)
                store_first(panel->c + (first + r) * panel->c_stride + v * LANES, (Floats)sums[r][v],
                            MIN(panel->columns - v * LANES, LANES));
}

static void multiply(const BytePanel *panel) {
    size_t row = 0;
    for (; row + BYTE_TILE_ROWS <= panel->rows; row += BYTE_TILE_ROWS) multiply_rows(panel, row, BYTE_TILE_ROWS);
    for (; row + 2 <= panel->rows; row += 2) multiply_rows(panel, row, 2);
    if (row < panel->rows) multiply_rows(panel, row, 1);
}

const ByteKernels KERNEL_TABLE(byte_kernels) = {multiply};
#else
const ByteKernels KERNEL_TABLE(byte_kernels) = {NULL};
#endif
