/* The kernel of _MatMul. */
#include "kernels/matmul/other.h"
#include "ops/matmul/product_tiling.h"

/* A block at work on one of its pieces. */
typedef struct {
    const GEContext *context;
    const ProductTiling *tiling;
    const float *bias, *residual;
    void *c;
    float *scratch;

    const char *a, *b; /* the batch item's */
    size_t row, column, rows, columns;
    size_t result_row, start; /* across the batch: its first row, and its first element */
} Piece;

static void run_tail(const Piece *piece, size_t row, size_t rows) {
    row += piece->result_row;
    run_tail_on_rectangle(piece->context, piece->tiling->columns, (Range){row, row + rows},
                          (Range){piece->column, piece->column + piece->columns});
}

typedef struct {
    float mean_square;
    const float *columns;
} Measures;

/* Of the chunk of B from depth k on. Packed weights bring theirs along. */
static Measures find_measures(const Piece *piece, const Gemm *gemm, size_t k) {
    const ProductTiling *tiling = piece->tiling;
    const GemmKernels *tile = gemm_kernels(isa_of(piece->context));
    const PairedKernels *kernels = paired_kernels(isa_of(piece->context));
    const float *b = (const float *)piece->b;
    Matrix matrix = tiling->reading == B_PACKED ? (Matrix){NULL, tile->panel_columns, 1} : tiling->b;
    matrix.data = b + k * matrix.row_stride;
    float mean_square = kernels->sample(matrix, gemm->depth);
    if (tiling->reading == B_PACKED)
        return (Measures){mean_square,
                          b + gemm_packed_floats(tile, tiling->depth + k / tiling->chunk_depth, tiling->columns) +
                              piece->column};
    kernels->measure(gemm, mean_square, piece->scratch + tiling->measure_scratch);
    return (Measures){mean_square, piece->scratch + tiling->measure_scratch};
}

static GemmFinish finish_at(const Piece *piece, size_t start) {
    return (GemmFinish){piece->bias ? piece->bias + piece->column : NULL,
                        piece->residual ? piece->residual + start : NULL, piece->tiling->columns, piece->tiling->clamp};
}

/* Adds the products over the depth from k on, for as much of it as `gemm` says. */
static void run_depth_chunk(const Piece *piece, Gemm *gemm, size_t k) {
    const ProductTiling *tiling = piece->tiling;
    GEIsa isa = isa_of(piece->context);
    bool is_packed = tiling->reading == B_PACKED, is_last = k + gemm->depth == tiling->depth;
    const float *b =
        (const float *)piece->b + (is_packed ? piece->column * tiling->depth
                                             : k * tiling->b.row_stride + piece->column * tiling->b.column_stride);
    RightSide side = {tiling->reading,
                      tiling->rows == 1,
                      {b, tiling->b.row_stride, tiling->b.column_stride},
                      piece->scratch,
                      tiling->skips_zeros};
    if (tiling->reading == B_REPACKED) float_product_kernels(isa)->prepare(gemm, &side);
    gemm->b = is_packed ? b : piece->scratch;
    gemm->first_depth = is_packed ? k : 0;
    gemm->accumulate = k > 0;
    Measures measures = tiling->is_paired ? find_measures(piece, gemm, k) : (Measures){0};

    for (size_t row = 0; row < piece->rows; row += gemm->rows) {
        size_t start = piece->start + row * tiling->columns;
        gemm->rows = MIN(piece->rows - row, tiling->chunk_rows);
        gemm->a = (const float *)piece->a + (piece->row + row) * tiling->a.row_stride + k * tiling->a.column_stride;
        gemm->c = (float *)piece->c + start;
        gemm->finish = is_last ? finish_at(piece, start) : (GemmFinish){0};
        size_t coming_depth = row + gemm->rows < piece->rows ? k : k + gemm->depth;
        gemm->b_coming =
            is_packed && coming_depth < tiling->depth ? b + coming_depth * gemm_kernels(isa)->panel_columns : NULL;
        if (tiling->is_paired)
            paired_kernels(isa)->multiply(gemm, measures.mean_square, measures.columns,
                                          piece->scratch + tiling->paired_scratch);
        else
            float_product_kernels(isa)->multiply(gemm, &side);
        if (is_last) run_tail(piece, row, gemm->rows);
    }
}

static void run_float_piece(const Piece *piece, Gemm *gemm) {
    const ProductTiling *tiling = piece->tiling;
    gemm->columns = piece->columns;
    for (size_t k = 0; k < tiling->depth; k += gemm->depth) {
        gemm->depth = MIN(tiling->depth - k, tiling->chunk_depth);
        run_depth_chunk(piece, gemm, k);
    }
}

static void run_other_piece(const Piece *piece, GEDataType dtype, size_t size) {
    const ProductTiling *tiling = piece->tiling;
    const OtherProductKernels *kernels = other_product_kernels(isa_of(piece->context));
    OtherProduct product = {piece->rows,
                            piece->columns,
                            tiling->depth,
                            tiling->a,
                            tiling->b,
                            (char *)piece->c + piece->start * size,
                            tiling->columns,
                            piece->scratch,
                            tiling->rows == 1 && tiling->a.column_stride == 1 && tiling->reading != B_REPACKED};
    product.a.data = piece->a + piece->row * tiling->a.row_stride * size;
    product.b.data = piece->b + piece->column * tiling->b.column_stride * size;
    if (dtype == GE_DT_DOUBLE)
        kernels->multiply_doubles(&product);
    else
        (size == sizeof(int32_t) ? kernels->multiply_32_bits : kernels->multiply_64_bits)(&product);
    run_tail(piece, 0, piece->rows);
}

GEStatus run_product(GEContext *context, size_t block) {
    const ProductTiling *tiling = GEContextGetTilingData(context);
    GEDataType dtype = input(context, 0)->dtype;
    size_t size = dtype == GE_DT_FLOAT ? sizeof(float) : dtype_size(dtype);
    size_t left = tiling->is_swapped ? PRODUCT_B : PRODUCT_A, right = tiling->is_swapped ? PRODUCT_A : PRODUCT_B;
    const char *a = GEContextGetInputData(context, left), *b = GEContextGetInputData(context, right);
    Piece piece = {context,
                   tiling,
                   GEContextGetInputData(context, PRODUCT_BIAS),
                   GEContextGetInputData(context, PRODUCT_RESIDUAL),
                   GEContextGetOutputData(context, 0),
                   GEContextGetScratch(context)};
    Gemm gemm = {.a_row_stride = tiling->a.row_stride,
                 .a_depth_stride = tiling->a.column_stride,
                 .packed_depth = tiling->reading == B_PACKED ? tiling->depth : 0,
                 .is_b_cold = tiling->reading != B_BY_ROWS,
                 .c_stride = tiling->columns};

    Range range = split_range(tiling->split, block);
    for (size_t index = range.start, per_item = tiling->row_pieces * tiling->column_pieces; index < range.end;
         index++) {
        size_t item = index, offsets[2] = {0};
        if (per_item > 1) {
            item = index / per_item;
            piece.row = index % per_item / tiling->column_pieces * tiling->piece_rows;
            piece.column = index % per_item % tiling->column_pieces * tiling->piece_columns;
        }
        add_batch_offsets(&tiling->batches, item, offsets, 2);
        piece.a = a + offsets[left] * size;
        piece.b = b + offsets[right] * size;
        piece.rows = MIN(tiling->rows - piece.row, tiling->piece_rows);
        piece.columns = MIN(tiling->columns - piece.column, tiling->piece_columns);
        piece.result_row = item * tiling->rows + piece.row;
        piece.start = piece.result_row * tiling->columns + piece.column;
        if (dtype == GE_DT_FLOAT)
            run_float_piece(&piece, &gemm);
        else
            run_other_piece(&piece, dtype, size);
    }
    return GE_SUCCESS;
}
