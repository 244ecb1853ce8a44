/* Lays B out in panels. */
#include "kernels/gemm/vectors.h"
#include "kernels/movement/transpose.h"

/* Walks the packed rows in the order of the source's depth. */
typedef struct {
    size_t at, tap, taps, tap_stride, width;
} RowWalk;

INLINE size_t next_row(RowWalk *walk) {
    size_t row = walk->at + walk->tap * walk->tap_stride;
    if (++walk->tap == walk->taps) walk->tap = 0, walk->at += walk->width;
    return row;
}

INLINE Floats scale_at(const GemmPacking *packing, size_t column, size_t count) {
    return packing->scale ? load_up_to(packing->scale + column, count) : splat(1);
}

static void copy_panel(const GemmPacking *packing, size_t column, size_t columns, RowWalk walk, float *panel) {
    for (size_t k = 0; k < packing->depth; k++) {
        const float *from = packing->source + k * packing->depth_stride + column;
        float *to = panel + next_row(&walk);
        for (size_t j = 0; j < columns; j += LANES) {
            size_t lanes = MIN(columns - j, LANES);
            store(to + j, load_up_to(from + j, lanes) * scale_at(packing, column + j, lanes));
        }
    }
}

static void transpose_strip(const GemmPacking *packing, size_t column, size_t columns, RowWalk walk, float *strip) {
    Floats scale = scale_at(packing, column, columns);
    size_t stride = packing->column_stride;
    for (size_t k = 0; k < packing->depth; k += LANES) {
        const float *from = packing->source + column * stride + k;
        size_t left = MIN(packing->depth - k, LANES);
        Floats square[LANES], turned[LANES];
        UNROLL
        for (size_t i = 0; i < LANES; i++) square[i] = i < columns ? load_up_to(from + i * stride, left) : splat(0);
        transpose_square((char *)turned, VECTOR_BYTES, (const char *)square, VECTOR_BYTES, sizeof(float));
        UNROLL
        for (size_t i = 0; i < LANES; i++)
            if (i < left) store(strip + next_row(&walk), turned[i] * scale);
    }
}

static void gather_strip(const GemmPacking *packing, size_t column, size_t columns, RowWalk walk, float *strip) {
    Floats scale = scale_at(packing, column, columns);
    for (size_t k = 0; k < packing->depth; k++) {
        const float *from = packing->source + k * packing->depth_stride + column * packing->column_stride;
        Floats row = {0};
        for (size_t i = 0; i < columns; i++) row[i] = from[i * packing->column_stride];
        store(strip + next_row(&walk), row * scale);
    }
}

void gemm_pack(const GemmPacking *packing, float *packed) {
    size_t taps = MAX(packing->taps, 1);
    for (size_t column = 0; column < packing->columns; column += PANEL_COLUMNS) {
        size_t columns = MIN(packing->columns - column, PANEL_COLUMNS), width = round_up(columns, LANES);
        RowWalk walk = {.taps = taps, .tap_stride = packing->depth / taps * width, .width = width};
        float *panel = packed + column * packing->depth;
        if (packing->column_stride == 1) {
            copy_panel(packing, column, columns, walk, panel);
            continue;
        }
        for (size_t j = 0; j < columns; j += LANES)
            (packing->depth_stride == 1 ? transpose_strip : gather_strip)(packing, column + j, MIN(columns - j, LANES),
                                                                          walk, panel + j);
    }
}
