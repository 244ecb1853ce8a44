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

/* The places in the depth that a row visits: all of them, or those in a list. */
typedef struct {
    const uint32_t *list;
    size_t count;
} Places;

/* One panel's worth of B. Only the first `last_lanes` of its last vector may be read. */
typedef struct {
    const float *b;
    size_t stride, vectors, last_lanes;
} Strip;

INLINE void add_row_step(Floats *sums, const Gemm *gemm, Strip strip, size_t k) {
    Floats x = splat(gemm->a[k * gemm->a_depth_stride]);
    const float *b = strip.b + k * strip.stride;
    EACH (v, strip.vectors)
        sums[v] = multiply_add(x, load_up_to(b + v * LANES, v + 1 < strip.vectors ? LANES : strip.last_lanes), sums[v]);
}

/* Deals the depth out to several sums in turn. */
INLINE void row_times_strip(const Gemm *gemm, Places places, Strip strip, size_t column) {
    size_t vectors = strip.vectors, ways = CHAINS / vectors, i = 0;
    Floats sums[CHAINS] = {0};
    for (; i + ways <= places.count; i += ways)
        EACH (way, ways) add_row_step(sums + way * vectors, gemm, strip, places.list ? places.list[i + way] : i + way);
    for (; i < places.count; i++) add_row_step(sums, gemm, strip, places.list ? places.list[i] : i);

    EACH (round, 3) {
        size_t half = ways >> (round + 1);
        EACH (j, half * vectors) sums[j] += sums[j + half * vectors];
    }
    EACH (v, vectors)
        finish_vector(gemm, 0, column + v * LANES,
                      v + 1 < vectors ? LANES : MIN(gemm->columns - column - v * LANES, LANES), sums[v]);
}

INLINE void row_times_matrix(const Gemm *gemm, Places places, bool is_packed) {
    size_t packed_depth = gemm->packed_depth ? gemm->packed_depth : gemm->depth;
    for (size_t column = 0; column < gemm->columns; column += PANEL_COLUMNS) {
        size_t columns = MIN(gemm->columns - column, PANEL_COLUMNS);
        EACH (full, PANEL_VECTORS) {
            size_t vectors = full + 1, stride = is_packed ? vectors * LANES : gemm->b_stride;
            if (vectors != divide_up(columns, LANES)) continue;
            const float *b = gemm->b + (is_packed ? column * packed_depth + gemm->first_depth * stride : column);
            row_times_strip(gemm, places, (Strip){b, stride, vectors, is_packed ? LANES : columns - full * LANES},
                            column);
        }
    }
}

static void row_times_plain(const Gemm *gemm) { row_times_matrix(gemm, (Places){NULL, gemm->depth}, false); }
static void row_times_packed(const Gemm *gemm) { row_times_matrix(gemm, (Places){NULL, gemm->depth}, true); }

/* A single row waits for its weights, and those of its zeros need not be read. */
__attribute__((nonnull)) static void sparse_row_times_packed(const Gemm *gemm, uint32_t *list) {
    size_t count = 0;
    const float *a = gemm->a;
    for (size_t k = 0, depth = gemm->depth; k < depth; k++) {
        list[count] = (uint32_t)k;
        count += float_bits(a[k]) != 0;
    }
    row_times_matrix(gemm, (Places){list, count}, true);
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

enum { DOT_COLUMNS = 4, DOT_ROWS = LANES / DOT_COLUMNS };

/* The pointers to `wanted` rows. Past the last of `count`, that one is read again. */
INLINE void find_rows(const float **out_rows, size_t wanted, const float *first, size_t stride, size_t count) {
    EACH (i, wanted) out_rows[i] = first + MIN(i, count - 1) * stride;
}

INLINE void add_dot_step(Floats *sums, const float *const *a, size_t rows, const float *const *b, size_t k,
                         size_t count) {
    Floats columns[DOT_COLUMNS];
    EACH (j, DOT_COLUMNS) columns[j] = load_up_to(b[j] + k, count);
    EACH (r, rows) {
        Floats x = load_up_to(a[r] + k, count);
        EACH (j, DOT_COLUMNS) sums[r * DOT_COLUMNS + j] = multiply_add(x, columns[j], sums[r * DOT_COLUMNS + j]);
    }
}

INLINE void add_dots(Floats *sums, const Gemm *gemm, size_t b_stride, size_t row, size_t rows, size_t column) {
    const float *a[DOT_ROWS], *b[DOT_COLUMNS];
    find_rows(a, rows, gemm->a + row * gemm->a_row_stride, gemm->a_row_stride, gemm->rows - row);
    find_rows(b, DOT_COLUMNS, gemm->b + column * b_stride, b_stride, gemm->columns - column);
    size_t k = 0, depth = gemm->depth;
    for (; k + LANES <= depth; k += LANES) add_dot_step(sums, a, rows, b, k, LANES);
    if (k < depth) add_dot_step(sums, a, rows, b, k, depth - k);
}

static void row_times_columns(const Gemm *gemm, size_t b_stride) {
    for (size_t column = 0; column < gemm->columns; column += LANES) {
        size_t count = MIN(gemm->columns - column, LANES);
        Floats sums[LANES];
        EACH (i, LANES) sums[i] = splat(0);
        EACH (group, LANES / DOT_COLUMNS)
            if (group * DOT_COLUMNS < count)
                add_dots(sums + group * DOT_COLUMNS, gemm, b_stride, 0, 1, column + group * DOT_COLUMNS);
        finish_vector(gemm, 0, column, count, sums_of_lanes(sums));
    }
}

static void multiply_by_columns(const Gemm *gemm, size_t b_stride) {
    for (size_t column = 0; column < gemm->columns; column += LANES) {
        size_t count = MIN(gemm->columns - column, LANES);
        for (size_t row = 0; row < gemm->rows; row += DOT_ROWS) {
            float results[DOT_ROWS][LANES] = {{0}};
            for (size_t j = 0; j < count; j += DOT_COLUMNS) {
                Floats sums[LANES];
                EACH (i, LANES) sums[i] = splat(0);
                add_dots(sums, gemm, b_stride, row, DOT_ROWS, column + j);
                Floats dots = sums_of_lanes(sums);
                EACH (r, DOT_ROWS)
                    memcpy(&results[r][j], (float *)&dots + r * DOT_COLUMNS, DOT_COLUMNS * sizeof(float));
            }
            for (size_t r = 0; r < MIN(gemm->rows - row, DOT_ROWS); r++)
                finish_vector(gemm, row + r, column, count, load(results[r]));
        }
    }
}

/* ---- A few rows times a matrix in place ---- */

/* The tile reads whole vectors, so the columns after the last whole one are done here. */
static void multiply_ragged_edge(const Gemm *gemm, size_t column) {
    enum { ROWS = 4 };
    size_t count = gemm->columns - column;
    for (size_t row = 0; row < gemm->rows; row += ROWS) {
        const float *a[ROWS], *b = gemm->b + column;
        Floats sums[ROWS] = {0};
        find_rows(a, ROWS, gemm->a + row * gemm->a_row_stride, gemm->a_row_stride, gemm->rows - row);
        for (size_t k = 0; k < gemm->depth; k++) {
            Floats weights = load_first(b + k * gemm->b_stride, count);
            EACH (r, ROWS) sums[r] = multiply_add(splat(a[r][k * gemm->a_depth_stride]), weights, sums[r]);
        }
        EACH (r, ROWS)
            if (row + r < gemm->rows) finish_vector(gemm, row + r, column, count, sums[r]);
    }
}

static void multiply_by_rows(Gemm *gemm) {
    size_t columns = gemm->columns, whole = columns / LANES * LANES;
    gemm->columns = whole;
    if (whole) gemm_multiply(gemm);
    gemm->columns = columns;
    if (whole < columns) multiply_ragged_edge(gemm, whole);
}

/* ---- Choosing among them ---- */

static void prepare(const Gemm *gemm, const RightSide *b) {
    if (b->reading != B_REPACKED) return;
    gemm_pack(&(GemmPacking){b->matrix.data, gemm->depth, gemm->columns, b->matrix.row_stride, b->matrix.column_stride},
              b->scratch);
}

static void multiply(Gemm *gemm, const RightSide *b) {
    gemm->b = b->reading == B_REPACKED ? b->scratch : b->matrix.data;
    gemm->b_stride = b->reading == B_BY_ROWS ? b->matrix.row_stride : 0;
    if (b->reading == B_BY_COLUMNS)
        (b->is_one_row ? row_times_columns : multiply_by_columns)(gemm, b->matrix.column_stride);
    else if (b->skips_zeros)
        sparse_row_times_packed(gemm, (uint32_t *)b->scratch);
    else if (b->is_one_row)
        (b->reading == B_BY_ROWS ? row_times_plain : row_times_packed)(gemm);
    else if (b->reading == B_BY_ROWS)
        multiply_by_rows(gemm);
    else
        gemm_multiply(gemm);
}

const FloatProductKernels KERNEL_TABLE(float_product_kernels) = {prepare, multiply};
