/* Lays B out in panels. */
#include "kernels/gemm/vectors.h"
#include "kernels/movement/transpose.h"

/* Walks the packed rows in the order of the source's depth. */
typedef struct {
    size_t k, tap, taps, tap_rows;
} RowWalk;

INLINE size_t next_row(RowWalk *walk) {
    size_t row = walk->k + walk->tap * walk->tap_rows;
    if (++walk->tap == walk->taps) walk->tap = 0, walk->k++;
    return row;
}

INLINE Floats scale_at(const GemmPacking *packing, size_t column, size_t count) {
    return packing->scale ? load_up_to(packing->scale + column, count) : splat(1);
}

/* Row by row across all the panels, so that the source is read in order. */
static void copy_rows(GemmPacking packing, RowWalk walk, float *packed) {
    size_t whole = packing.columns / PANEL_COLUMNS * PANEL_COLUMNS, last_width = panel_width(packing.columns, whole);
    for (size_t k = 0; k < packing.depth; k++) {
        const float *from = packing.source + k * packing.depth_stride;
        size_t row = next_row(&walk);
        for (size_t column = 0; column < whole; column += PANEL_COLUMNS) {
            float *to = packed + column * packing.depth + row * PANEL_COLUMNS;
            EACH (v, PANEL_VECTORS)
                store(to + v * LANES, load(from + column + v * LANES) * scale_at(&packing, column + v * LANES, LANES));
        }
        float *to = packed + whole * packing.depth + row * last_width;
        for (size_t column = whole; column < packing.columns; column += LANES, to += LANES) {
            size_t lanes = MIN(packing.columns - column, LANES);
            store(to, load_up_to(from + column, lanes) * scale_at(&packing, column, lanes));
        }
    }
}

static void transpose_strip(const GemmPacking *packing, size_t column, size_t columns, RowWalk walk, size_t width,
                            float *strip) {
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
            if (i < left) store(strip + next_row(&walk) * width, turned[i] * scale);
    }
}

static void gather_strip(const GemmPacking *packing, size_t column, size_t columns, RowWalk walk, size_t width,
                         float *strip) {
    Floats scale = scale_at(packing, column, columns);
    for (size_t k = 0; k < packing->depth; k++) {
        const float *from = packing->source + k * packing->depth_stride + column * packing->column_stride;
        Floats row = {0};
        for (size_t i = 0; i < columns; i++) row[i] = from[i * packing->column_stride];
        store(strip + next_row(&walk) * width, row * scale);
    }
}

void gemm_pack(const GemmPacking *packing, float *packed) {
    size_t taps = MAX(packing->taps, 1);
    RowWalk walk = {.taps = taps, .tap_rows = packing->depth / taps};
    if (packing->column_stride == 1) {
        copy_rows(*packing, walk, packed);
        return;
    }
    for (size_t column = 0; column < packing->columns; column += LANES) {
        size_t panel = column / PANEL_COLUMNS * PANEL_COLUMNS, columns = MIN(packing->columns - column, LANES);
        (packing->depth_stride == 1 ? transpose_strip : gather_strip)(packing, column, columns, walk,
                                                                      panel_width(packing->columns, panel),
                                                                      packed + panel * packing->depth + column - panel);
    }
}
