#include "kernels/matmul/bytes.h"

#include "kernels/gemm/vectors.h"

#if defined(SIMD_AVX512) || defined(SIMD_AVX2)
enum { WORD = sizeof(uint32_t), TILE_ROWS = VECTOR_REGISTERS == 32 ? 6 : 4 };

INLINE Bits add_products(Bits sums, Bits a, Bits b, bool are_bytes) {
#ifdef SIMD_AVX512
    if (are_bytes) return (Bits)add_byte_products((Ints)sums, (Ints)a, (Ints)b);
#endif
    return add_int16_products(sums, a, b);
}

INLINE void multiply_rows(const BytePanel *panel, size_t first, size_t rows, bool are_bytes) {
    Bits sums[TILE_ROWS][PANEL_VECTORS];
    size_t depth = panel->depth;
    const char *a = panel->a + first * depth * WORD, *b = panel->b;
    EACH (r, rows)
        EACH (v, PANEL_VECTORS) sums[r][v] = (Bits){0};
    for (size_t k = 0; k < depth; k++) {
        Bits weights[PANEL_VECTORS];
        EACH (v, PANEL_VECTORS) weights[v] = (Bits)load(b + (k * PANEL_VECTORS + v) * VECTOR_BYTES);
        EACH (r, rows) {
            uint32_t word;
            memcpy(&word, a + (r * depth + k) * WORD, WORD);
            EACH (v, PANEL_VECTORS) sums[r][v] = add_products(sums[r][v], word + (Bits){0}, weights[v], are_bytes);
        }
    }
    int32_t *c = panel->c + first * panel->c_stride;
    size_t columns = panel->columns, c_stride = panel->c_stride;
    EACH (v, PANEL_VECTORS) {
        if (v * LANES >= columns) break;
        EACH (r, rows)
            store_up_to((float *)c + r * c_stride + v * LANES, (Floats)sums[r][v], MIN(columns - v * LANES, LANES));
    }
}

INLINE void multiply(const BytePanel *panel, bool are_bytes) {
    size_t row = 0;
    for (; row + TILE_ROWS <= panel->rows; row += TILE_ROWS) multiply_rows(panel, row, TILE_ROWS, are_bytes);
    for (; row + 2 <= panel->rows; row += 2) multiply_rows(panel, row, 2, are_bytes);
    if (row < panel->rows) multiply_rows(panel, row, 1, are_bytes);
}

static void multiply_int16(const BytePanel *panel) { multiply(panel, false); }
#endif

#if defined(SIMD_AVX512)
static void multiply_bytes(const BytePanel *panel) { multiply(panel, true); }
const ByteKernels KERNEL_TABLE(byte_kernels) = {multiply_bytes, multiply_int16};
#elif defined(SIMD_AVX2)
const ByteKernels KERNEL_TABLE(byte_kernels) = {NULL, multiply_int16};
#else
const ByteKernels KERNEL_TABLE(byte_kernels) = {0};
#endif
