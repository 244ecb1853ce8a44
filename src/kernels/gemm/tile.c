/* The register tile, in every size up to what the level's registers hold. */
#include "kernels/gemm/vectors.h"

/* A narrow tile needs more rows to hide the latency of a multiply-add; each row takes an address register. */
#define TILE_ROWS(vectors) ((vectors) == PANEL_VECTORS ? 6 : (vectors) == 1 ? 10 : 8)
enum { MAX_TILE_ROWS = TILE_ROWS(1) };

/* One panel of a product. */
typedef struct {
    const Gemm *gemm;
    const float *b;
    size_t b_stride, column;
    size_t last_lanes; /* of the last vector */
    const size_t *tap_offsets;
    size_t taps;
    const char *prefetch;
    size_t prefetch_step; /* bytes for each step of depth */
} Panel;

typedef Floats Sums[MAX_TILE_ROWS][PANEL_VECTORS];

#define EACH(index, count)                                                                                             \
    UNROLL                                                                                                             \
    for (size_t index = 0; index < (count); index++)

INLINE void add_products(Sums sums, Panel *panel, size_t row, size_t rows, size_t vectors) {
    const Gemm *gemm = panel->gemm;
    const float *a[MAX_TILE_ROWS], *b = panel->b;
    EACH (r, rows) a[r] = gemm->a + (gemm->row_offsets ? gemm->row_offsets[row + r] : (row + r) * gemm->a_row_stride);

    const char *prefetch = panel->prefetch;
    size_t a_step = gemm->a_depth_stride, b_step = panel->b_stride, prefetch_step = panel->prefetch_step;
    for (size_t tap = 0; tap < panel->taps; tap++) {
        size_t at = panel->tap_offsets[tap];
        const float *end = b + gemm->depth * b_step;
        do {
            Floats weights[PANEL_VECTORS];
            EACH (v, vectors) weights[v] = load(b + v * LANES);
            if (vectors == PANEL_VECTORS) {
                __builtin_prefetch(prefetch, 0, 2);
                prefetch += prefetch_step;
            }
            EACH (r, rows) {
                Floats x = splat(a[r][at]);
                EACH (v, vectors) sums[r][v] = multiply_add(x, weights[v], sums[r][v]);
            }
            at += a_step;
            b += b_step;
        } while (b != end);
    }
    panel->prefetch = prefetch;
}

INLINE void add_matrix(Sums sums, const float *matrix, size_t stride, size_t rows, size_t vectors, size_t last_lanes) {
    EACH (r, rows)
        EACH (v, vectors)
            sums[r][v] += load_up_to(matrix + r * stride + v * LANES, v + 1 < vectors ? LANES : last_lanes);
}

INLINE void compute_tile(Panel *panel, size_t row, size_t rows, size_t vectors) {
    const Gemm *gemm = panel->gemm;
    const GemmFinish *finish = &gemm->finish;
    size_t last_lanes = panel->last_lanes, c_stride = gemm->c_stride;
    float *c = gemm->c + row * c_stride + panel->column;

    Sums sums;
    EACH (r, rows)
        EACH (v, vectors) sums[r][v] = splat(0);
    if (gemm->accumulate) {
        EACH (r, rows)
            EACH (v, vectors)
                sums[r][v] = load_up_to(c + r * c_stride + v * LANES, v + 1 < vectors ? LANES : last_lanes);
    }
    add_products(sums, panel, row, rows, vectors);

    if (finish->bias) add_matrix(sums, finish->bias + panel->column, 0, rows, vectors, last_lanes);
    if (finish->residual) {
        size_t stride = finish->residual_stride;
        add_matrix(sums, finish->residual + row * stride + panel->column, stride, rows, vectors, last_lanes);
    }
    if (finish->clamp.kind != CLAMP_NONE) {
        ClampVectors clamp = clamp_vectors(finish->clamp);
        EACH (r, rows)
            EACH (v, vectors) sums[r][v] = clamped(sums[r][v], clamp);
    }
    EACH (r, rows)
        EACH (v, vectors) store_up_to(c + r * c_stride + v * LANES, sums[r][v], v + 1 < vectors ? LANES : last_lanes);
}

/* Computes `count` tiles, one below the other. */
typedef void (*Tiles)(Panel *panel, size_t row, size_t count);

#define DEFINE_TILES(rows, vectors)                                                                                    \
    static void tiles_##rows##_by_##vectors(Panel *panel, size_t row, size_t count) {                                  \
        for (size_t i = 0; i < count; i++) compute_tile(panel, row + i * (rows), rows, vectors);                       \
    }
#define LIST_TILES(rows, vectors) [(vectors)-1][(rows)-1] = tiles_##rows##_by_##vectors,

#define UP_TO_6_ROWS(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#define UP_TO_8_ROWS(X, vectors) UP_TO_6_ROWS(X, vectors) X(7, vectors) X(8, vectors)
#define UP_TO_10_ROWS(X, vectors) UP_TO_8_ROWS(X, vectors) X(9, vectors) X(10, vectors)
#if VECTOR_REGISTERS == 32
#define TILE_SIZES(X) UP_TO_10_ROWS(X, 1) UP_TO_8_ROWS(X, 2) UP_TO_8_ROWS(X, 3) UP_TO_6_ROWS(X, 4)
#else
#define TILE_SIZES(X) UP_TO_10_ROWS(X, 1) UP_TO_6_ROWS(X, 2)
#endif

TILE_SIZES(DEFINE_TILES)
static const Tiles tiles_by_size[PANEL_VECTORS][MAX_TILE_ROWS] = {TILE_SIZES(LIST_TILES)};

/* The rows are dealt evenly to the fewest tiles, so that none is left too short to keep the multipliers busy. */
typedef struct {
    size_t tiles, short_rows, tall_tiles;
} RowCut;

INLINE RowCut cut_rows(size_t rows, size_t vectors) {
    size_t tiles = divide_up(rows, TILE_ROWS(vectors));
    return (RowCut){tiles, rows / tiles, rows % tiles};
}

INLINE void compute_panel(Panel *panel, RowCut cut, size_t vectors) {
    const Tiles *by_rows = tiles_by_size[vectors - 1];
    if (cut.tall_tiles) by_rows[cut.short_rows](panel, 0, cut.tall_tiles);
    by_rows[cut.short_rows - 1](panel, cut.tall_tiles * (cut.short_rows + 1), cut.tiles - cut.tall_tiles);
}

void gemm_multiply(const Gemm *gemm) {
    static const size_t one_tap[] = {0};
    if (!gemm->rows) return;
    size_t taps = gemm->tap_offsets ? gemm->taps : 1;
    size_t packed_depth = gemm->packed_depth ? gemm->packed_depth : taps * gemm->depth;
    Panel panel = {gemm, .tap_offsets = gemm->tap_offsets ? gemm->tap_offsets : one_tap,
                   .taps = gemm->depth ? taps : 0};
    RowCut cut = cut_rows(gemm->rows, PANEL_VECTORS);
    if (gemm->is_b_cold) panel.prefetch_step = MIN(divide_up(sizeof(float) * PANEL_COLUMNS, cut.tiles), CACHE_LINE);

    for (; panel.column < gemm->columns; panel.column += PANEL_COLUMNS) {
        size_t left = gemm->columns - panel.column, vectors = MIN(divide_up(left, LANES), PANEL_VECTORS);
        panel.last_lanes = MIN(left - (vectors - 1) * LANES, LANES);
        panel.b_stride = gemm->b_stride ? gemm->b_stride : vectors * LANES;
        panel.b = gemm->b + panel.column * (gemm->b_stride ? 1 : packed_depth) + gemm->first_depth * panel.b_stride;
        panel.prefetch = (const char *)panel.b;
        if (gemm->is_b_cold) {
            bool is_told = left <= PANEL_COLUMNS && gemm->b_coming;
            panel.prefetch = (const char *)(is_told ? gemm->b_coming : panel.b + packed_depth * PANEL_COLUMNS);
        }
        compute_panel(&panel, vectors == PANEL_VECTORS ? cut : cut_rows(gemm->rows, vectors), vectors);
    }
}

const GemmKernels KERNEL_TABLE(gemm_kernels) = {LANES, PANEL_COLUMNS, TILE_ROWS(PANEL_VECTORS), gemm_multiply,
                                                gemm_pack};
