/* The register tile, in every size up to what the level's registers hold. */
#include "kernels/gemm/vectors.h"

/* How a tile reads A: one value for all lanes, one for each lane, or one for each group of lanes. */
typedef enum { BROADCAST, LANEWISE, GROUPWISE, READING_COUNT } Reading;

/* A narrow tile needs more rows to hide the latency of a multiply-add; each row takes an address register. */
#define TILE_ROWS(reading, vectors) ((reading) != BROADCAST ? 4 : (vectors) > 1 ? 6 : VECTOR_REGISTERS == 32 ? 9 : 8)

enum { MAX_TILE_ROWS = TILE_ROWS(BROADCAST, 1), PIECE_DEPTH = GEMM_PIECE_FLOATS / PANEL_COLUMNS };

/* Some of the depth of one panel. */
typedef struct {
    const Gemm *gemm;
    const float *a, *b; /* at the piece's first k */
    size_t b_stride, column;
    size_t last_lanes; /* of the last vector */
    size_t first_tap, end_tap, depth;
    bool accumulate, is_last;
    const char *prefetch;
    size_t prefetch_step; /* bytes for each step of depth */
} Piece;

typedef struct {
    Reading reading;
    size_t rows, vectors, last_lanes;
} TileSize;

typedef Floats Sums[MAX_TILE_ROWS][PANEL_VECTORS];

#define EACH_SUM(r, v, size)                                                                                           \
    EACH (r, (size).rows)                                                                                              \
        EACH (v, (size).vectors)

INLINE size_t lanes_of(TileSize size, size_t vector) { return vector + 1 < size.vectors ? LANES : size.last_lanes; }

INLINE size_t tap_depth(const Gemm *gemm, size_t tap) {
    return gemm->tap_depths ? gemm->tap_depths[tap] : tap * gemm->depth;
}

#define STEP_ROWS(pointers, first, stride, rows)                                                                       \
    do {                                                                                                               \
        (pointers)[0] = (first);                                                                                       \
        EACH (r, (rows)-1) {                                                                                           \
            (pointers)[r + 1] = (pointers)[r];                                                                         \
            ADVANCE((pointers)[r + 1], stride);                                                                        \
        }                                                                                                              \
    } while (0)

/* Finds a tile's rows in a matrix. */
#define FIND_ROWS(pointers, matrix, offsets, stride, row, rows)                                                        \
    do {                                                                                                               \
        if (offsets)                                                                                                   \
            EACH (r, rows) (pointers)[r] = (matrix) + (offsets)[(row) + r];                                            \
        else                                                                                                           \
            STEP_ROWS(pointers, (matrix) + (row) * (stride), stride, rows);                                            \
    } while (0)

INLINE void add_products(Sums sums, Piece *piece, size_t row, TileSize size) {
    const Gemm *gemm = piece->gemm;
    const float *a[MAX_TILE_ROWS];
    FIND_ROWS(a, piece->a, gemm->row_offsets, gemm->a_row_stride, row, size.rows);

    const char *prefetch = piece->prefetch;
    size_t a_step = size.reading == GROUPWISE ? 0 : gemm->a_depth_stride, b_step = piece->b_stride;
    size_t prefetch_step = piece->prefetch_step;
    for (size_t tap = piece->first_tap; tap < piece->end_tap; tap++) {
        size_t at = gemm->tap_offsets ? gemm->tap_offsets[tap] : 0;
        const float *b = piece->b + tap_depth(gemm, tap) * b_step, *end = b + piece->depth * b_step;
        Ints picks = lane_numbers() & -(int32_t)gemm->lane_group;
        do {
            Floats weights[PANEL_VECTORS];
            EACH (v, size.vectors) weights[v] = load(b + v * LANES);
            if (size.reading == BROADCAST && size.vectors == PANEL_VECTORS) {
                __builtin_prefetch(prefetch, 0, 2);
                prefetch += prefetch_step;
            }
            EACH_SUM(r, v, size) {
                Floats x =
                    size.reading == BROADCAST ? splat(a[r][at]) : load_up_to(a[r] + at + v * LANES, lanes_of(size, v));
                if (size.reading == GROUPWISE) x = pick_lanes(x, picks);
                sums[r][v] = multiply_add(x, weights[v], sums[r][v]);
            }
            picks += 1;
            at += a_step;
            b += b_step;
        } while (b != end);
    }
    piece->prefetch = prefetch;
}

INLINE void finish_sums(Sums sums, const Piece *piece, size_t row, TileSize size) {
    const GemmFinish *finish = &piece->gemm->finish;
    if (finish->bias) {
        EACH (v, size.vectors) {
            Floats bias = load_up_to(finish->bias + piece->column + v * LANES, lanes_of(size, v));
            EACH (r, size.rows) sums[r][v] += bias;
        }
    }
    if (finish->residual) {
        const float *residual[MAX_TILE_ROWS];
        FIND_ROWS(residual, finish->residual + piece->column, piece->gemm->c_row_offsets, finish->residual_stride, row,
                  size.rows);
        EACH_SUM(r, v, size) sums[r][v] += load_up_to(residual[r] + v * LANES, lanes_of(size, v));
    }
    if (finish->clamp.kind != CLAMP_NONE) {
        ClampVectors clamp = clamp_vectors(finish->clamp);
        EACH_SUM(r, v, size) sums[r][v] = clamped(sums[r][v], clamp);
    }
}

INLINE void compute_tile(Piece *piece, size_t row, TileSize size) {
    const Gemm *gemm = piece->gemm;
    Sums sums;
    EACH_SUM(r, v, size) sums[r][v] = splat(0);
    float *c[MAX_TILE_ROWS];
    if (piece->accumulate) {
        FIND_ROWS(c, gemm->c + piece->column, gemm->c_row_offsets, gemm->c_stride, row, size.rows);
        EACH_SUM(r, v, size) sums[r][v] = load_up_to(c[r] + v * LANES, lanes_of(size, v));
    }
    add_products(sums, piece, row, size);
    if (piece->is_last) finish_sums(sums, piece, row, size);

    FIND_ROWS(c, gemm->c + piece->column, gemm->c_row_offsets, gemm->c_stride, row, size.rows);
    EACH_SUM(r, v, size) store_up_to(c[r] + v * LANES, sums[r][v], lanes_of(size, v));
}

/* Computes `count` tiles, one below the other. */
typedef void (*Tiles)(Piece *piece, size_t row, size_t count);

#define DEFINE_TILES(reading, rows, vectors)                                                                           \
    static void reading##_##rows##_by_##vectors(Piece *piece, size_t row, size_t count) {                              \
        TileSize size = {reading, rows, vectors, piece->last_lanes};                                                   \
        for (; count; count--, row += (rows)) {                                                                        \
            OPAQUE(row);                                                                                               \
            compute_tile(piece, row, size);                                                                            \
        }                                                                                                              \
    }
#define LIST_TILES(reading, rows, vectors) [reading][(vectors)-1][(rows)-1] = reading##_##rows##_by_##vectors,

#define ROWS_4(X, reading, v) X(reading, 1, v) X(reading, 2, v) X(reading, 3, v) X(reading, 4, v)
#define ROWS_6(X, v) ROWS_4(X, BROADCAST, v) X(BROADCAST, 5, v) X(BROADCAST, 6, v)
#define ROWS_8(X, v) ROWS_6(X, v) X(BROADCAST, 7, v) X(BROADCAST, 8, v)
#if VECTOR_REGISTERS == 32
#define BROADCAST_SIZES(X) ROWS_8(X, 1) X(BROADCAST, 9, 1) ROWS_6(X, 2) ROWS_6(X, 3) ROWS_6(X, 4)
#define LANE_SIZES(X, reading) ROWS_4(X, reading, 1) ROWS_4(X, reading, 4)
#else
#define BROADCAST_SIZES(X) ROWS_8(X, 1) ROWS_6(X, 2)
#define LANE_SIZES(X, reading) ROWS_4(X, reading, 1) ROWS_4(X, reading, 2)
#endif
#if IS_BASELINE
#define TILE_SIZES(X) BROADCAST_SIZES(X) LANE_SIZES(X, LANEWISE)
#else
#define TILE_SIZES(X) BROADCAST_SIZES(X) LANE_SIZES(X, LANEWISE) LANE_SIZES(X, GROUPWISE)
#endif

TILE_SIZES(DEFINE_TILES)
static const Tiles tiles_by_size[READING_COUNT][PANEL_VECTORS][MAX_TILE_ROWS] = {TILE_SIZES(LIST_TILES)};

/* The rows are dealt evenly to the fewest tiles, so that none is left too short to keep the multipliers busy. */
typedef struct {
    const Tiles *by_rows;
    size_t tiles, short_rows, tall_tiles;
} RowCut;

INLINE RowCut cut_rows(const Gemm *gemm, size_t vectors) {
    Reading reading = (Reading)MIN(gemm->lane_group, GROUPWISE);
    size_t tiles = divide_up(gemm->rows, TILE_ROWS(reading, vectors));
    return (RowCut){tiles_by_size[reading][vectors - 1], tiles, gemm->rows / tiles, gemm->rows % tiles};
}

INLINE void compute_piece(Piece *piece, RowCut cut) {
    if (cut.tall_tiles) cut.by_rows[cut.short_rows](piece, 0, cut.tall_tiles);
    cut.by_rows[cut.short_rows - 1](piece, cut.tall_tiles * (cut.short_rows + 1), cut.tiles - cut.tall_tiles);
}

/* Cuts between taps, or within them if one alone is too deep. `whole` is the panel as one piece. */
static void compute_pieces(const Piece *whole, RowCut cut) {
    const Gemm *gemm = whole->gemm;
    size_t depth = even_part(whole->depth, PIECE_DEPTH), taps = PIECE_DEPTH / depth;
    Piece piece = *whole;
    for (size_t tap = 0, k = 0; tap < whole->end_tap; piece.accumulate = true) {
        piece.a = whole->a + k * gemm->a_depth_stride;
        piece.b = whole->b + k * whole->b_stride;
        piece.first_tap = tap;
        piece.end_tap = MIN(tap + (depth < whole->depth ? 1 : taps), whole->end_tap);
        piece.depth = MIN(depth, whole->depth - k);
        k += piece.depth;
        if (k == whole->depth) k = 0, tap = piece.end_tap;
        piece.is_last = tap == whole->end_tap;
        piece.prefetch =
            piece.is_last ? whole->prefetch : (const char *)(whole->b + (tap_depth(gemm, tap) + k) * whole->b_stride);
        compute_piece(&piece, cut);
    }
}

/* A B of one vector and little depth stays in registers, which halves the work around so short a sum. */
enum { RESIDENT_DEPTH = VECTOR_REGISTERS / 2, RESIDENT_ROWS = VECTOR_REGISTERS / 4 };

static bool can_b_reside(const Gemm *gemm) {
    return gemm->columns == LANES && gemm->rows >= RESIDENT_ROWS && gemm->depth <= RESIDENT_DEPTH &&
           gemm->a_depth_stride == 1 &&
           !(gemm->row_offsets || gemm->tap_offsets || gemm->c_row_offsets || gemm->lane_group || gemm->b_stride ||
             gemm->first_depth) &&
           !(gemm->accumulate || gemm->finish.bias || gemm->finish.residual || gemm->finish.clamp.kind);
}

static void multiply_resident(Gemm gemm) {
    Floats weights[RESIDENT_DEPTH];
    EACH (k, RESIDENT_DEPTH) weights[k] = k < gemm.depth ? load(gemm.b + k * LANES) : splat(0);
    for (size_t next = 0; next < gemm.rows; next += RESIDENT_ROWS) {
        size_t row = MIN(next, gemm.rows - RESIDENT_ROWS); /* the last tile does some rows again */
        const float *a[RESIDENT_ROWS];
        float *c[RESIDENT_ROWS];
        Floats sums[RESIDENT_ROWS] = {0};
        STEP_ROWS(a, gemm.a + row * gemm.a_row_stride, gemm.a_row_stride, RESIDENT_ROWS);
        EACH (k, RESIDENT_DEPTH) {
            if (k == gemm.depth) break;
            EACH (r, RESIDENT_ROWS) sums[r] = multiply_add(splat(a[r][k]), weights[k], sums[r]);
        }
        STEP_ROWS(c, gemm.c + row * gemm.c_stride, gemm.c_stride, RESIDENT_ROWS);
        EACH (r, RESIDENT_ROWS) store(c[r], sums[r]);
    }
}

/* Points the piece at its columns, and returns their vectors. Tiles that read A by the lane wait for their loads at any
 * width, so they take a narrow panel one vector at a time. */
INLINE size_t aim_piece(Piece *piece, size_t packed_depth) {
    const Gemm *gemm = piece->gemm;
    size_t panel = piece->column / PANEL_COLUMNS * PANEL_COLUMNS, width = panel_width(gemm->columns, panel);
    size_t vectors = gemm->lane_group && width < PANEL_COLUMNS ? 1 : width / LANES;
    piece->last_lanes = MIN(gemm->columns - piece->column - (vectors - 1) * LANES, LANES);
    piece->a = gemm->a + (gemm->lane_group ? piece->column : 0);
    piece->b_stride = gemm->b_stride ? gemm->b_stride : width;
    piece->b = gemm->b + (gemm->b_stride ? panel : panel * packed_depth) + (piece->column - panel) +
               gemm->first_depth * piece->b_stride;
    return vectors;
}

void gemm_multiply(const Gemm *gemm) {
    if (!gemm->rows) return;
    if (can_b_reside(gemm)) {
        multiply_resident(*gemm);
        return;
    }
    size_t taps = !gemm->depth ? 0 : gemm->tap_offsets ? gemm->taps : 1;
    size_t packed_depth = gemm->packed_depth ? gemm->packed_depth : taps * gemm->depth;
    bool is_deep = taps * gemm->depth > PIECE_DEPTH && gemm->finish.residual != gemm->c;
    Piece piece = {gemm, .end_tap = taps, .depth = gemm->depth, .accumulate = gemm->accumulate, .is_last = true};
    RowCut cut = {0};
    if (gemm->coming && taps) {
        size_t steps = divide_up(gemm->rows, TILE_ROWS(BROADCAST, PANEL_VECTORS)) *
                       divide_up(gemm->columns, PANEL_COLUMNS) * taps * gemm->depth;
        piece.prefetch = (const char *)gemm->coming;
        piece.prefetch_step = MIN(divide_up(gemm->coming_floats * sizeof(float), steps), CACHE_LINE);
    }

    for (size_t vectors; piece.column < gemm->columns; piece.column += vectors * LANES) {
        vectors = aim_piece(&piece, packed_depth);
        if (!cut.tiles || vectors < PANEL_VECTORS) {
            cut = cut_rows(gemm, vectors);
            if (gemm->is_b_cold)
                piece.prefetch_step = MIN(divide_up(sizeof(float) * PANEL_COLUMNS, cut.tiles), CACHE_LINE);
        }
        if (!gemm->coming) piece.prefetch = (const char *)piece.b;
        if (gemm->is_b_cold) {
            bool is_told = piece.column + PANEL_COLUMNS >= gemm->columns && gemm->b_coming;
            piece.prefetch = (const char *)(is_told ? gemm->b_coming : piece.b + packed_depth * PANEL_COLUMNS);
        }
        if (is_deep)
            compute_pieces(&piece, cut);
        else
            compute_piece(&piece, cut);
    }
}

const GemmKernels KERNEL_TABLE(gemm_kernels) = {LANES, PANEL_COLUMNS, TILE_ROWS(BROADCAST, PANEL_VECTORS),
                                                gemm_multiply, gemm_pack};
