/* How _MatMul is cut and run. A piece is a rectangle of one matrix of the result, and a block is a run of pieces. */
#include "kernels/matmul/other.h"
#include "kernels/matmul/paired.h"
#include "ops/matmul/product.h"

typedef struct {
    size_t rows, columns, depth;
    Matrix a, b;
    bool is_swapped; /* a single column is computed as a row, with the operands exchanged */
    bool is_paired;
    size_t paired_scratch; /* an offset, in bytes */
    Reading reading;
    Clamp clamp;
    size_t piece_rows, piece_columns, row_pieces, column_pieces;
    size_t chunk_rows, chunk_depth; /* what a piece multiplies at a time */
    Split split;
    Batches batches;
} ProductTiling;

static Matrix transposed(Matrix matrix) { return (Matrix){matrix.data, matrix.column_stride, matrix.row_stride}; }

/* The largest size of at most about `limit` that cuts `count` evenly. */
static size_t even_part(size_t count, size_t limit, size_t multiple) {
    return round_up(divide_up(count, divide_up(count, MAX(limit, 1))), multiple);
}

static void describe_product(const Product *product, ProductTiling *tiling) {
    int rank = product->shape.rank;
    tiling->rows = (size_t)product->shape.dims[rank - 2];
    tiling->columns = (size_t)product->shape.dims[rank - 1];
    tiling->depth = (size_t)product->depth;
    tiling->a = operand_matrix(&product->a, rank, tiling->rows, tiling->depth);
    tiling->b = operand_matrix(&product->b, rank, tiling->depth, tiling->columns);
    tiling->clamp = product->clamp;
    tiling->batches = plan_batches(&product->shape, (Operand[]){product->a, product->b}, 2);

    /* Batch items that share B are only more rows. */
    const size_t *strides = tiling->batches.axes[0].strides;
    if (tiling->batches.rank && !strides[PRODUCT_B] &&
        (tiling->rows == 1 || strides[PRODUCT_A] == tiling->rows * tiling->a.row_stride)) {
        if (tiling->rows == 1) tiling->a.row_stride = strides[PRODUCT_A];
        tiling->rows *= tiling->batches.axes[0].size;
        drop_innermost_batch_axis(&tiling->batches);
    }

    tiling->is_swapped = tiling->columns == 1 && tiling->rows > 1 && !product->bias;
    if (!tiling->is_swapped) return;
    Matrix a = tiling->a;
    tiling->a = transposed(tiling->b);
    tiling->b = transposed(a);
    tiling->columns = tiling->rows;
    tiling->rows = 1;
}

/* Measuring a row or a column costs as much as multiplying it by a few others. */
static bool pays_to_pair(const GEContext *context, const ProductTiling *tiling) {
    enum { MIN_ROWS = 24, MIN_COLUMNS = 128, MIN_DEPTH = 96 };
    const Options *options = context->ir->options;
    return tiling->rows >= MIN_ROWS && tiling->columns >= MIN_COLUMNS && tiling->depth >= MIN_DEPTH &&
           tiling->a.column_stride == 1 && has_spare_adders(isa_of(context)) && options->fusion &&
           options_allow(options, "PairedProducts");
}

/* Depends on shapes alone, as the rounding of a single row's sums does on it. */
static size_t choose_chunk_depth(const ProductTiling *tiling, const GEPlatformInfo *platform) {
    enum { STREAMED_ROWS = 32, NARROW_COLUMNS = 256 };
    size_t panel_bytes = gemm_kernels(platform->isa)->panel_columns * sizeof(float);
    if (tiling->reading == B_BY_ROWS) return tiling->columns > NARROW_COLUMNS ? STREAMED_ROWS : tiling->depth;
    if (tiling->reading == B_BY_COLUMNS || (tiling->reading == B_PACKED && tiling->rows == 1)) return tiling->depth;
    if (tiling->is_paired) return even_part(tiling->depth, PAIRED_MAX_DEPTH, 1);
    return even_part(tiling->depth, MIN(platform->l2_bytes / 4 / panel_bytes, 1024), 1);
}

/* Finds the grid of pieces that lets `threads` finish soonest. A piece pays once more for fetching its rows of A and
 * its columns of B, so squarer pieces are cheaper. */
static void choose_pieces(ProductTiling *tiling, const GemmKernels *kernels, size_t threads, size_t max_rows,
                          size_t max_columns) {
    const double fetch_cost = 8;
    size_t panels = divide_up(tiling->columns, kernels->panel_columns);
    size_t fewest = divide_up(panels, MAX(max_columns / kernels->panel_columns, 1));
    size_t fewest_down = divide_up(tiling->rows, max_rows);
    double least = __builtin_inf();
    for (size_t across = fewest; across <= MIN(panels, fewest + threads); across++) {
        size_t columns = MIN(divide_up(panels, across) * kernels->panel_columns, tiling->columns);
        size_t column_pieces = divide_up(tiling->columns, columns), per_row = column_pieces * tiling->batches.count;
        for (size_t down = fewest_down; down <= MIN(tiling->rows, fewest_down + threads); down++) {
            size_t rows = divide_up(tiling->rows, down), row_pieces = divide_up(tiling->rows, rows);
            double cost = (double)divide_up(per_row * row_pieces, threads) * ((double)rows + fetch_cost) *
                          ((double)columns + fetch_cost);
            if (cost >= least) continue;
            least = cost;
            tiling->piece_rows = rows, tiling->row_pieces = row_pieces;
            tiling->piece_columns = columns, tiling->column_pieces = column_pieces;
        }
    }
}

static double product_nanoseconds(const GEContext *context, const ProductTiling *tiling, size_t rows, size_t columns) {
    /* Few rows wait for B, not for the multipliers. */
    size_t lanes = GEContextGetPlatformInfo(context)->vector_bytes / dtype_size(input(context, 0)->dtype);
    return 20 + (double)(rows + 2) * (double)divide_up(columns, lanes) * (double)tiling->depth / 7;
}

GEStatus tile_product(GEContext *context) {
    const GEPlatformInfo *platform = GEContextGetPlatformInfo(context);
    const GemmKernels *kernels = gemm_kernels(platform->isa);
    Product product = node_product(context->node);
    ProductTiling tiling = {0};
    describe_product(&product, &tiling);
    bool is_float = input(context, 0)->dtype == GE_DT_FLOAT;
    tiling.reading =
        product.is_packed ? B_PACKED
        : is_float ? choose_reading(tiling.rows, tiling.a.column_stride, tiling.b.row_stride, tiling.b.column_stride)
                   : B_REPACKED;
    tiling.is_paired = is_float && !product.is_plain && pays_to_pair(context, &tiling);
    tiling.chunk_depth = choose_chunk_depth(&tiling, platform);

    size_t l2_floats = platform->l2_bytes / sizeof(float);
    size_t max_columns = tiling.reading == B_REPACKED ? l2_floats / tiling.chunk_depth : l2_floats;
    size_t max_rows = tiling.reading == B_REPACKED && is_float ? 4096 : 512;
    double nanoseconds =
        product_nanoseconds(context, &tiling, tiling.rows, tiling.columns) * (double)tiling.batches.count;
    size_t threads =
        split_blocks(split_work(context, platform->core_count, nanoseconds / (double)platform->core_count, 1));
    choose_pieces(&tiling, kernels, threads, max_rows, max_columns);
    size_t fitting_rows = l2_floats / 4 / MAX(tiling.chunk_depth, MIN(tiling.piece_columns, 1024));
    tiling.chunk_rows = even_part(tiling.piece_rows, MAX(fitting_rows, 4 * kernels->tile_rows), kernels->tile_rows);

    if (tiling.is_paired && !context->node->tail) tiling.chunk_rows = tiling.piece_rows;

    tiling.split = split_work(context, tiling.batches.count * tiling.row_pieces * tiling.column_pieces,
                              product_nanoseconds(context, &tiling, tiling.piece_rows, tiling.piece_columns), 1);
    GEContextSetBlockDim(context, split_blocks(tiling.split));
    size_t scratch_floats = right_side_scratch(kernels, tiling.reading, tiling.chunk_depth,
                                               tiling.reading == B_BY_ROWS ? tiling.columns : tiling.piece_columns);
    tiling.paired_scratch = round_up(scratch_floats * sizeof(float), CACHE_LINE);
    GEContextSetScratchSize(context, !is_float
                                         ? OTHER_SCRATCH_BYTES
                                         : tiling.paired_scratch +
                                               (tiling.is_paired ? paired_scratch_bytes(tiling.piece_columns) : 0));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

/* ---- The kernel ---- */

typedef struct {
    const char *a, *b; /* the batch item's */
    size_t row, column, rows, columns;
    size_t start; /* in the result */
} Piece;

static void run_tail(const GEContext *context, size_t start, size_t rows, size_t columns, size_t stride) {
    if (!context->node->tail) return;
    if (columns == stride) columns *= rows, rows = 1;
    for (size_t row = 0; row < rows; row++) GEContextRunTail(context, start + row * stride, columns);
}

static float sample_b(const GEContext *context, const ProductTiling *tiling, const float *b, size_t first,
                      size_t depth) {
    Matrix matrix =
        tiling->reading == B_PACKED ? (Matrix){NULL, gemm_kernels(isa_of(context))->panel_columns, 1} : tiling->b;
    matrix.data = b + first * matrix.row_stride;
    return paired_kernels(isa_of(context))->sample(matrix, depth);
}

/* Where a piece goes on in packed B, if it still has a chunk at that depth. */
static const float *coming_weights(const GEContext *context, const ProductTiling *tiling, const float *panels,
                                   size_t k) {
    return k < tiling->depth ? panels + k * gemm_kernels(isa_of(context))->panel_columns : NULL;
}

static void run_float_piece(const GEContext *context, const ProductTiling *tiling, const Piece *piece) {
    const FloatProductKernels *kernels = float_product_kernels(isa_of(context));
    const float *a = (const float *)piece->a + piece->row * tiling->a.row_stride, *b = (const float *)piece->b;
    const float *bias = GEContextGetInputData(context, PRODUCT_BIAS);
    const float *residual = GEContextGetInputData(context, PRODUCT_RESIDUAL);
    float *c = GEContextGetOutputData(context, 0);
    bool is_packed = tiling->reading == B_PACKED;
    RightSide side = {tiling->reading, tiling->rows == 1, tiling->b, GEContextGetScratch(context)};
    Gemm gemm = {.columns = piece->columns,
                 .a_row_stride = tiling->a.row_stride,
                 .a_depth_stride = tiling->a.column_stride,
                 .packed_depth = is_packed ? tiling->depth : 0,
                 .is_b_cold = tiling->reading != B_BY_ROWS,
                 .c_stride = tiling->columns};
    for (size_t k = 0; k < tiling->depth; k += tiling->chunk_depth) {
        gemm.depth = MIN(tiling->depth - k, tiling->chunk_depth);
        gemm.first_depth = is_packed ? k : 0;
        gemm.accumulate = k > 0;
        side.matrix.data = b + (is_packed ? piece->column * tiling->depth
                                          : k * tiling->b.row_stride + piece->column * tiling->b.column_stride);
        if (!is_packed) kernels->prepare(&gemm, &side);

        float mean_square = tiling->is_paired ? sample_b(context, tiling, b, k, gemm.depth) : 0;
        bool is_last = k + gemm.depth == tiling->depth;
        for (size_t row = 0; row < piece->rows; row += tiling->chunk_rows) {
            size_t start = piece->start + row * tiling->columns;
            gemm.rows = MIN(piece->rows - row, tiling->chunk_rows);
            gemm.a = a + row * tiling->a.row_stride + k * tiling->a.column_stride;
            gemm.c = c + start;
            if (is_packed)
                gemm.b_coming = coming_weights(context, tiling, side.matrix.data,
                                               row + gemm.rows < piece->rows ? k : k + gemm.depth);
            if (is_last)
                gemm.finish = (GemmFinish){bias ? bias + piece->column : NULL, residual ? residual + start : NULL,
                                           tiling->columns, tiling->clamp};
            if (tiling->is_paired) {
                gemm.b = is_packed ? side.matrix.data : side.scratch;
                paired_kernels(isa_of(context))
                    ->multiply(&gemm, mean_square, (char *)side.scratch + tiling->paired_scratch);
            } else {
                kernels->multiply(&gemm, &side);
            }
            if (is_last) run_tail(context, start, gemm.rows, piece->columns, tiling->columns);
        }
    }
}

static void run_other_piece(const GEContext *context, const ProductTiling *tiling, const Piece *piece) {
    const OtherProductKernels *kernels = other_product_kernels(isa_of(context));
    GEDataType dtype = input(context, 0)->dtype;
    size_t size = dtype_size(dtype);
    char *c = GEContextGetOutputData(context, 0);
    OtherProduct product = {piece->rows, piece->columns,          tiling->depth,   tiling->a,
                            tiling->b,   c + piece->start * size, tiling->columns, GEContextGetScratch(context)};
    product.a.data = piece->a + piece->row * tiling->a.row_stride * size;
    product.b.data = piece->b + piece->column * tiling->b.column_stride * size;
    (dtype == GE_DT_DOUBLE ? kernels->multiply_doubles
     : size == 4           ? kernels->multiply_32_bits
                           : kernels->multiply_64_bits)(&product);
    run_tail(context, piece->start, piece->rows, piece->columns, tiling->columns);
}

GEStatus run_product(GEContext *context, size_t block) {
    const ProductTiling *tiling = GEContextGetTilingData(context);
    GEDataType dtype = input(context, 0)->dtype;
    size_t size = dtype == GE_DT_FLOAT ? sizeof(float) : dtype_size(dtype),
           per_item = tiling->row_pieces * tiling->column_pieces;
    size_t left = tiling->is_swapped ? PRODUCT_B : PRODUCT_A, right = tiling->is_swapped ? PRODUCT_A : PRODUCT_B;
    const char *a = GEContextGetInputData(context, left), *b = GEContextGetInputData(context, right);
    Range range = split_range(tiling->split, block);
    for (size_t index = range.start; index < range.end; index++) {
        size_t item = index, offsets[2] = {0};
        Piece piece = {0};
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
        piece.start = (item * tiling->rows + piece.row) * tiling->columns + piece.column;
        dtype == GE_DT_FLOAT ? run_float_piece(context, tiling, &piece) : run_other_piece(context, tiling, &piece);
    }
    return GE_SUCCESS;
}
