#include "kernels/matmul/float.h"

#include "kernels/gemm/vectors.h"

/* Enough independent sums to hide the latency of a multiply-add. */
enum { CHAINS = 8 };

INLINE void finish_vector(const Gemm *gemm, size_t row, size_t column, size_t count, Floats sum) {
    const GemmFinish *finish = &gemm->finish;
    float *c = gemm->c + row * gemm->c_stride + column;
    if (gemm->accumulate) sum += load_up_to(c, count);
    if (finish->bias) sum += load_up_to(finish->bias + column, count);
    if (finish->residual) sum += load_up_to(finish->residual + row * finish->residual_stride + column, count);
    if (finish->clamp.kind != CLAMP_NONE) sum = clamped(sum, clamp_vectors(finish->clamp));
    store_up_to(c, sum, count);
}

/* ---- One row times a matrix ---- */

/* Deals the depth out to several sums in turn. Only the first `b_lanes` of B's last vector may be read. */
INLINE void row_times_panel(const Gemm *gemm, const float *b, size_t b_stride, size_t b_lanes, size_t column,
                            size_t vectors) {
    size_t ways = CHAINS / vectors, a_step = gemm->a_depth_stride, left = gemm->depth;
    const float *a = gemm->a;
    Floats sums[CHAINS] = {0};
    for (; left >= ways; left -= ways) {
        EACH (way, ways) {
            EACH (v, vectors) {
                Floats weights = load_up_to(b + v * LANES, v + 1 < vectors ? LANES : b_lanes);
                sums[way * vectors + v] = multiply_add(splat(*a), weights, sums[way * vectors + v]);
            }
            a += a_step, b += b_stride;
        }
    }
    for (; left; left--, a += a_step, b += b_stride)
        EACH (v, vectors)
            sums[v] = multiply_add(splat(*a), load_up_to(b + v * LANES, v + 1 < vectors ? LANES : b_lanes), sums[v]);

    EACH (round, 3) {
        size_t half = ways >> (round + 1);
        EACH (i, half * vectors) sums[i] += sums[i + half * vectors];
    }
    EACH (v, vectors)
        finish_vector(gemm, 0, column + v * LANES,
                      v + 1 < vectors ? LANES : MIN(gemm->columns - column - v * LANES, LANES), sums[v]);
}

INLINE void row_times_matrix(const Gemm *gemm, bool is_packed) {
    size_t packed_depth = gemm->packed_depth ? gemm->packed_depth : gemm->depth;
    for (size_t column = 0; column < gemm->columns; column += PANEL_COLUMNS) {
        size_t columns = MIN(gemm->columns - column, PANEL_COLUMNS);
        EACH (full, PANEL_VECTORS) {
            size_t vectors = full + 1, stride = is_packed ? vectors * LANES : gemm->b_stride;
            if (vectors != divide_up(columns, LANES)) continue;
            const float *b = gemm->b + (is_packed ? column * packed_depth + gemm->first_depth * stride : column);
            row_times_panel(gemm, b, stride, is_packed ? LANES : columns - full * LANES, column, vectors);
        }
    }
}

/* ---- Dot products ---- */

/* Lane i of the result is the sum of the lanes of sums[i]. */
INLINE Floats sums_of_lanes(Floats sums[LANES]) {
    UNROLL
    for (int32_t half = LANES / 2; half; half /= 2) {
        Ints is_upper = (lane_numbers() & half) != 0;
        EACH (i, (size_t)half) {
            Floats kept = blend(is_upper, sums[i + half], sums[i]), moved = blend(is_upper, sums[i], sums[i + half]);
            sums[i] = kept + pick_lanes(moved, lane_numbers() ^ half);
        }
    }
    return sums[0];
}

enum { DOTS_AT_ONCE = 4 };

/* Past the last of `count` columns, that one is read again. */
INLINE void add_dots(Floats *sums, const float *a, size_t depth, const float *b, size_t b_stride, size_t count) {
    const float *columns[DOTS_AT_ONCE];
    EACH (i, DOTS_AT_ONCE) columns[i] = b + MIN(i, count - 1) * b_stride;
    size_t k = 0;
    for (; k + LANES <= depth; k += LANES)
        EACH (i, DOTS_AT_ONCE) sums[i] = multiply_add(load(a + k), load(columns[i] + k), sums[i]);
    if (k == depth) return;
    EACH (i, DOTS_AT_ONCE)
        sums[i] = multiply_add(load_first(a + k, depth - k), load_first(columns[i] + k, depth - k), sums[i]);
}

static void multiply_by_columns(const Gemm *gemm, const float *b, size_t b_stride) {
    for (size_t column = 0; column < gemm->columns; column += LANES) {
        size_t count = MIN(gemm->columns - column, LANES);
        for (size_t row = 0; row < gemm->rows; row++) {
            Floats sums[LANES];
            EACH (i, LANES) sums[i] = splat(0);
            EACH (group, LANES / DOTS_AT_ONCE) {
                size_t first = group * DOTS_AT_ONCE;
                if (first < count)
                    add_dots(sums + first, gemm->a + row * gemm->a_row_stride, gemm->depth,
                             b + (column + first) * b_stride, b_stride, count - first);
            }
            finish_vector(gemm, row, column, count, sums_of_lanes(sums));
        }
    }
}

/* ---- Choosing among them ---- */

/* The tile reads whole vectors, so the columns after the last whole one are packed. */
static size_t columns_in_place(const Gemm *gemm, const RightSide *b) {
    if (b->reading == B_REPACKED) return 0;
    return b->reading == B_BY_ROWS && !b->is_one_row ? gemm->columns / LANES * LANES : gemm->columns;
}

static void prepare(const Gemm *gemm, const RightSide *b) {
    size_t first = columns_in_place(gemm, b);
    if (first == gemm->columns) return;
    gemm_pack(&(GemmPacking){(const float *)b->matrix.data + first * b->matrix.column_stride, gemm->depth,
                             gemm->columns - first, b->matrix.row_stride, b->matrix.column_stride},
              b->scratch);
}

static void multiply_by_rows(const Gemm *gemm, const RightSide *b) {
    Gemm part = *gemm;
    size_t first = part.columns = columns_in_place(gemm, b);
    gemm_multiply(&part);
    if (first == gemm->columns) return;
    part.columns = gemm->columns - first;
    part.b = b->scratch;
    part.b_stride = 0;
    part.c += first;
    if (part.finish.bias) part.finish.bias += first;
    if (part.finish.residual) part.finish.residual += first;
    gemm_multiply(&part);
}

static void multiply(Gemm *gemm, const RightSide *b) {
    gemm->b = b->reading == B_REPACKED ? b->scratch : b->matrix.data;
    gemm->b_stride = b->reading == B_BY_ROWS ? b->matrix.row_stride : 0;
    if (b->reading == B_BY_COLUMNS)
        multiply_by_columns(gemm, gemm->b, b->matrix.column_stride);
    else if (b->reading == B_BY_ROWS)
        b->is_one_row ? row_times_matrix(gemm, false) : multiply_by_rows(gemm, b);
    else
        b->is_one_row ? row_times_matrix(gemm, true) : gemm_multiply(gemm);
}

const FloatProductKernels KERNEL_TABLE(float_product_kernels) = {prepare, multiply};
