#include "kernels/matmul/paired.h"

#include "kernels/gemm/vectors.h"

#include <math.h>

#if IS_BASELINE
const PairedKernels KERNEL_TABLE(paired_kernels) = {0};
#else
enum {
    TILE_ROWS = VECTOR_REGISTERS == 32 ? 5 : 4,
    CHUNK_ROWS = 130,
    THIRD = (PAIRED_MAX_DEPTH / 3 + 2 + 15) / 16 * 16, /* room for a third of a row; the last takes the remainder */
};

/* The limits keep every intermediate far from overflow and underflow. */
static const float smallest_square = 0x1p-60f, largest_square = 0x1p60f;
static const float column_spread = 32;       /* of mean squares, either way from the sample's */
static const float one_hot_share = 0.999f;   /* of a sum of squares, in one element */
static const float smallest_result = 0.125f; /* of a row's largest in a panel, against that of unrelated operands */

typedef struct {
    size_t a, c; /* offsets */
    float pair_sum, unscale;
} Row;

typedef struct {
    float scaled[CHUNK_ROWS][3][THIRD];
    Row rows[CHUNK_ROWS]; /* the scaled ones from the front, the others from the back */
    size_t plain_a[CHUNK_ROWS], plain_c[CHUNK_ROWS];
} Chunk;

_Static_assert(sizeof(Chunk) <= PAIRED_SCRATCH_BYTES, "the scratch is too small");

typedef struct {
    const Gemm *gemm;
    Chunk *chunk;
    float mean_square, threshold;
    size_t rows, scaled_rows, plain_rows;

    /* Of the current panel. */
    size_t column;
    const float *b, *pair_sums;
    const char *prefetch;
    size_t prefetch_step;
} Pairing;

static float sample(Matrix b, size_t depth) {
    enum { ROWS = 8, COLUMNS = 16 };
    float sums[COLUMNS] = {0}, sum = 0;
    for (size_t i = 0; i < ROWS; i++) {
        const float *row = (const float *)b.data + (2 * i + 1) * depth / ROWS / 2 * b.row_stride;
        for (size_t j = 0; j < COLUMNS; j++) sums[j] += row[j * b.column_stride] * row[j * b.column_stride];
    }
    for (size_t j = 0; j < COLUMNS; j++) sum += sums[j];
    return sum / (ROWS * COLUMNS);
}

/* ---- Measuring rows and columns ---- */

typedef struct {
    Floats pair_sum, squares, peak;
} Measures;

INLINE void measure(Measures *measures, Floats first, Floats second, Floats third) {
    Floats squares = multiply_add(first, first, multiply_add(second, second, third * third));
    measures->pair_sum = multiply_add(first, second, measures->pair_sum);
    measures->squares += squares;
    measures->peak = at_least(measures->peak, squares);
}

/* Leaves the columns' pair sums, or NaN in the first if the panel must be multiplied plainly. */
static void measure_panel(const float *panel, size_t depth, float mean_square, float *out_pair_sums) {
    size_t third = depth / 3 * PANEL_COLUMNS;
    Measures measures[PANEL_VECTORS] = {0};
    for (const float *b = panel; b < panel + third; b += PANEL_COLUMNS)
        EACH (v, PANEL_VECTORS)
            measure(&measures[v], load(b + v * LANES), load(b + third + v * LANES), load(b + 2 * third + v * LANES));
    for (const float *b = panel + 3 * third; b < panel + depth * PANEL_COLUMNS; b += PANEL_COLUMNS)
        EACH (v, PANEL_VECTORS) measure(&measures[v], splat(0), splat(0), load(b + v * LANES));

    float usual = mean_square * (float)depth;
    Ints fits = ~(Ints){0};
    EACH (v, PANEL_VECTORS) {
        Floats squares = measures[v].squares;
        fits &= (squares > usual / column_spread) & (squares < usual * column_spread) &
                (measures[v].peak < squares * one_hot_share);
        store(out_pair_sums + v * LANES, measures[v].pair_sum);
    }
    if (any_lane(~fits)) *out_pair_sums = NAN;
}

static size_t packed_depth_of(const Gemm *gemm) { return gemm->packed_depth ? gemm->packed_depth : gemm->depth; }

/* Only for a whole panel. */
static const float *panel_at(const Gemm *gemm, size_t column) {
    return gemm->b + column * packed_depth_of(gemm) + gemm->first_depth * PANEL_COLUMNS;
}

static void measure_columns(const Gemm *gemm, float b_mean_square, float *out_measures) {
    for (size_t column = 0; column < gemm->columns; column += PANEL_COLUMNS) {
        if (column + PANEL_COLUMNS <= gemm->columns)
            measure_panel(panel_at(gemm, column), gemm->depth, b_mean_square, out_measures + column);
        else
            out_measures[column] = NAN;
    }
}

/* The power of two that is nearest to the square root. */
INLINE float rough_root(float x) { return float_from_bits(((float_bits(x) >> 1) + 0x20000000u) & 0x7F800000u); }

static bool scale_row(const Pairing *pairing, const float *a, float scaled[3][THIRD], Row *row) {
    size_t depth = pairing->gemm->depth, third = depth / 3, whole = third / LANES * LANES, left = third - whole;
    Measures measures = {0};
    for (size_t k = 0; k < whole; k += LANES)
        measure(&measures, load(a + k), load(a + third + k), load(a + 2 * third + k));
    Floats ends[3];
    EACH (part, 3) ends[part] = load_first(a + part * third + whole, left);
    measure(&measures, ends[0], ends[1], ends[2]);
    measure(&measures, splat(0), splat(0), load_first(a + 3 * third, depth % 3));

    float squares = sum_of_lanes(measures.squares)[0], mean_square = squares / (float)depth;
    if (!(mean_square > smallest_square && mean_square < largest_square) ||
        any_lane(measures.peak >= squares * one_hot_share))
        return false;
    float scale = rough_root(pairing->mean_square / mean_square);
    row->unscale = 1 / scale;
    row->pair_sum = sum_of_lanes(measures.pair_sum)[0] * scale * scale;
    for (size_t k = 0; k < whole; k += LANES)
        EACH (part, 3) store(scaled[part] + k, load(a + part * third + k) * scale);
    EACH (part, 3) store(scaled[part] + whole, ends[part] * scale);
    for (size_t k = 0; k < depth % 3; k++) scaled[2][third + k] = a[3 * third + k] * scale;
    return true;
}

static void scale_rows(Pairing *pairing, size_t first) {
    const Gemm *gemm = pairing->gemm;
    Chunk *chunk = pairing->chunk;
    size_t front = 0, back = pairing->rows;
    for (size_t i = first; i < first + pairing->rows; i++) {
        Row row = {gemm->row_offsets ? gemm->row_offsets[i] : i * gemm->a_row_stride,
                   gemm->c_row_offsets ? gemm->c_row_offsets[i] : i * gemm->c_stride};
        bool is_scaled = scale_row(pairing, gemm->a + row.a, chunk->scaled[front], &row);
        chunk->rows[is_scaled ? front++ : --back] = row;
    }
    pairing->scaled_rows = front;
}

/* ---- The tile ---- */

static void leave_to_plain_tile(Pairing *pairing, const Row *row) {
    pairing->chunk->plain_a[pairing->plain_rows] = row->a;
    pairing->chunk->plain_c[pairing->plain_rows++] = row->c;
}

typedef Floats Sums[TILE_ROWS][PANEL_VECTORS];

INLINE void add_plain(Sums sums, size_t rows, const float *a, const float *b) {
    Floats weights[PANEL_VECTORS];
    EACH (v, PANEL_VECTORS) weights[v] = load(b + v * LANES);
    EACH (r, rows)
        EACH (v, PANEL_VECTORS) sums[r][v] = multiply_add(splat(a[r * 3 * THIRD]), weights[v], sums[r][v]);
}

INLINE void add_pair(Sums sums, size_t rows, const float *a, const float *b0, const float *b1) {
    Floats first[PANEL_VECTORS], second[PANEL_VECTORS];
    EACH (v, PANEL_VECTORS) first[v] = load(b0 + v * LANES), second[v] = load(b1 + v * LANES);
    EACH (r, rows) {
        Floats a0 = splat(a[r * 3 * THIRD]), a1 = splat(a[r * 3 * THIRD + THIRD]);
        EACH (v, PANEL_VECTORS) sums[r][v] = multiply_add(a0 + second[v], a1 + first[v], sums[r][v]);
    }
}

INLINE void add_row(Floats sums[PANEL_VECTORS], const float *row) {
    EACH (v, PANEL_VECTORS) sums[v] += load(row + v * LANES);
}

INLINE void finish_row(Pairing *pairing, const Row *row, Floats sums[PANEL_VECTORS]) {
    const Gemm *gemm = pairing->gemm;
    Floats largest = {0};
    EACH (v, PANEL_VECTORS) {
        sums[v] -= load(pairing->pair_sums + v * LANES) + row->pair_sum;
        largest = at_least(largest, absolute(sums[v]));
    }
    if (UNLIKELY(!any_lane(largest > pairing->threshold))) {
        leave_to_plain_tile(pairing, row);
        return;
    }

    size_t at = row->c + pairing->column;
    EACH (v, PANEL_VECTORS) sums[v] *= row->unscale;
    if (gemm->accumulate) add_row(sums, gemm->c + at);
    if (gemm->finish.bias) add_row(sums, gemm->finish.bias + pairing->column);
    if (gemm->finish.residual) add_row(sums, gemm->finish.residual + at);
    if (gemm->finish.clamp.kind != CLAMP_NONE) {
        ClampVectors clamp = clamp_vectors(gemm->finish.clamp);
        EACH (v, PANEL_VECTORS) sums[v] = clamped(sums[v], clamp);
    }
    float *c = gemm->c + at;
    EACH (v, PANEL_VECTORS) store(c + v * LANES, sums[v]);
}

INLINE void compute_tile(Pairing *pairing, size_t first, size_t rows) {
    size_t depth = pairing->gemm->depth, third = depth / 3 * PANEL_COLUMNS, step = pairing->prefetch_step;
    const float *a = pairing->chunk->scaled[first][0], *b = pairing->b, *b1 = b + third, *b2 = b1 + third, *end = b1;
    const char *prefetch = pairing->prefetch;
    Sums sums;
    EACH (r, rows)
        EACH (v, PANEL_VECTORS) sums[r][v] = splat(0);
    do {
        add_pair(sums, rows, a, b, b1);
        add_plain(sums, rows, a + (size_t)2 * THIRD, b2);
        __builtin_prefetch(prefetch += step, 0, 2);
        ADVANCE(a, 1);
        ADVANCE(b, PANEL_COLUMNS);
        ADVANCE(b1, PANEL_COLUMNS);
        ADVANCE(b2, PANEL_COLUMNS);
    } while (b != end);
    for (size_t k = 0; k < depth % 3; k++) add_plain(sums, rows, a + (size_t)2 * THIRD + k, b2 + k * PANEL_COLUMNS);
    pairing->prefetch = prefetch;
    EACH (r, rows) finish_row(pairing, &pairing->chunk->rows[first + r], sums[r]);
}

#define DEFINE_TILE(rows)                                                                                              \
    static void tile_##rows(Pairing *pairing, size_t first) { compute_tile(pairing, first, MIN(rows, TILE_ROWS)); }
DEFINE_TILE(1)
DEFINE_TILE(2)
DEFINE_TILE(3)
DEFINE_TILE(4)
DEFINE_TILE(5)

static void compute_tiles(Pairing *pairing) {
    static void (*const by_rows[])(Pairing *, size_t) = {NULL, tile_1, tile_2, tile_3, tile_4, tile_5};
    size_t tiles = divide_up(pairing->scaled_rows, TILE_ROWS);
    if (!tiles) return;
    size_t short_rows = pairing->scaled_rows / tiles, tall_tiles = pairing->scaled_rows % tiles;
    pairing->prefetch_step = MIN(divide_up(3 * sizeof(float) * PANEL_COLUMNS, tiles), CACHE_LINE);
    for (size_t tile = 0, first = 0; tile < tiles; tile++) {
        size_t rows = short_rows + (tile < tall_tiles);
        by_rows[rows](pairing, first);
        first += rows;
    }
}

/* ---- Panels ---- */

static void multiply_plain_rows(const Pairing *pairing) {
    Gemm part = *pairing->gemm;
    part.rows = pairing->plain_rows;
    part.columns = MIN(part.columns - pairing->column, PANEL_COLUMNS);
    part.row_offsets = pairing->chunk->plain_a;
    part.c_row_offsets = pairing->chunk->plain_c;
    part.b += pairing->column * packed_depth_of(&part);
    part.c += pairing->column;
    part.is_b_cold &= part.rows == pairing->rows;
    if (part.finish.bias) part.finish.bias += pairing->column;
    if (part.finish.residual) part.finish.residual += pairing->column;
    gemm_multiply(&part);
}

static void multiply_chunk(Pairing *pairing, const float *measures) {
    const Gemm *gemm = pairing->gemm;
    for (size_t column = 0, next; column < gemm->columns; column = next) {
        bool is_paired = !isnan(measures[column]);
        next = column + PANEL_COLUMNS;
        pairing->column = column;
        pairing->plain_rows = 0;
        for (size_t i = is_paired ? pairing->scaled_rows : 0; i < pairing->rows; i++)
            leave_to_plain_tile(pairing, &pairing->chunk->rows[i]);
        if (is_paired) {
            pairing->b = panel_at(gemm, column);
            pairing->pair_sums = measures + column;
            EACH (v, PANEL_VECTORS) __builtin_prefetch(pairing->pair_sums + v * LANES);
            pairing->prefetch =
                (const char *)(next >= gemm->columns && gemm->b_coming ? gemm->b_coming : panel_at(gemm, next));
            compute_tiles(pairing);
        }
        if (pairing->plain_rows) multiply_plain_rows(pairing);
    }
}

static void multiply(const Gemm *gemm, float b_mean_square, const float *measures, void *scratch) {
    if (gemm->depth < 3 || gemm->columns < PANEL_COLUMNS ||
        !(b_mean_square > smallest_square && b_mean_square < largest_square)) {
        gemm_multiply(gemm);
        return;
    }
    Pairing pairing = {gemm, scratch, b_mean_square, smallest_result * b_mean_square * sqrtf((float)gemm->depth)};
    size_t chunk_rows = even_part(gemm->rows, CHUNK_ROWS);
    for (size_t first = 0; first < gemm->rows; first += chunk_rows) {
        pairing.rows = MIN(gemm->rows - first, chunk_rows);
        scale_rows(&pairing, first);
        multiply_chunk(&pairing, measures);
    }
}

const PairedKernels KERNEL_TABLE(paired_kernels) = {sample, measure_columns, multiply};
#endif
