#include "ops/matmul/product_tiling.h"

#include "kernels/matmul/other.h"

static Matrix transposed(Matrix matrix) { return (Matrix){matrix.data, matrix.column_stride, matrix.row_stride}; }

static void describe_product(const Product *product, ProductTiling *tiling) {
    int rank = product->shape.rank;
    tiling->rows = (size_t)product->shape.dims[rank - 2];
    tiling->columns = (size_t)product->shape.dims[rank - 1];
    tiling->depth = (size_t)product->depth;
    tiling->a = operand_matrix(&product->a, rank, tiling->rows, tiling->depth);
    tiling->b = operand_matrix(&product->b, rank, tiling->depth, tiling->columns);
    tiling->clamp = product->clamp;
    tiling->skips_zeros = product->skips_zeros;
    tiling->batches = plan_batches(&product->shape, (Operand[]){product->a, product->b}, 2);

    /* Batch items that share B are only more rows. */
    const size_t *strides = tiling->batches.axes[0].strides;
    if (tiling->batches.rank && !strides[PRODUCT_B] &&
        (tiling->rows == 1 || strides[PRODUCT_A] == tiling->rows * tiling->a.row_stride)) {
        if (tiling->rows == 1) tiling->a.row_stride = strides[PRODUCT_A];
        tiling->rows *= tiling->batches.axes[0].size;
        drop_innermost_batch_axis(&tiling->batches);
    }

    tiling->is_swapped = tiling->columns == 1 && tiling->rows > 1;
    if (!tiling->is_swapped) return;
    Matrix a = tiling->a;
    tiling->a = transposed(tiling->b);
    tiling->b = transposed(a);
    tiling->columns = tiling->rows;
    tiling->rows = 1;
}

/* Depends on shapes alone where the rounding depends on it. */
static size_t choose_chunk_depth(const ProductTiling *tiling, const GEPlatformInfo *platform) {
    enum { STREAMED_ROWS = 32, NARROW_COLUMNS = 256, MAX_DEPTH = 1024 };
    if (tiling->is_paired) return paired_chunk_depth(tiling->depth);
    if (tiling->reading == B_BY_ROWS) return tiling->columns > NARROW_COLUMNS ? STREAMED_ROWS : tiling->depth;
    if (tiling->reading == B_BY_COLUMNS || (tiling->reading == B_PACKED && tiling->rows == 1)) return tiling->depth;
    size_t panel_bytes = gemm_kernels(platform->isa)->panel_columns * sizeof(float);
    size_t fitting = MAX(platform->l2_bytes / 4 / panel_bytes, 1);
    return even_part(tiling->depth, tiling->rows == 1 ? MAX_DEPTH : MIN(fitting, MAX_DEPTH));
}

/* A piece pays once more for fetching its rows of A and its columns of B. But enough rows hide the fetching of packed
 * weights, and then it is best to cut across the rows, which stay with one core from step to step. */
static double piece_cost(const ProductTiling *tiling, size_t rows, size_t columns) {
    enum { FETCH_COST = 8, HIDING_ROWS = 48 };
    bool hides_b = tiling->reading == B_PACKED && rows >= HIDING_ROWS;
    return (double)(rows + (hides_b ? 0 : FETCH_COST)) * (double)(columns + FETCH_COST);
}

/* Finds the grid of pieces that lets `threads` finish soonest. */
static void choose_pieces(ProductTiling *tiling, size_t panel_columns, size_t threads, size_t max_rows,
                          size_t max_columns) {
    size_t panels = divide_up(tiling->columns, panel_columns);
    size_t fewest = divide_up(panels, MAX(max_columns / panel_columns, 1));
    size_t fewest_down = divide_up(tiling->rows, max_rows);
    double least = __builtin_inf();
    for (size_t across = fewest; across < MIN(panels + 1, fewest + threads); across++) {
        size_t columns = MIN(divide_up(panels, across) * panel_columns, tiling->columns);
        size_t column_pieces = divide_up(tiling->columns, columns), per_row = column_pieces * tiling->batches.count;
        for (size_t down = fewest_down; down < MIN(tiling->rows + 1, fewest_down + threads); down++) {
            size_t rows = divide_up(tiling->rows, down), row_pieces = divide_up(tiling->rows, rows);
            double cost = (double)divide_up(per_row * row_pieces, threads) * piece_cost(tiling, rows, columns);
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

static void cut_product(const GEContext *context, ProductTiling *tiling) {
    enum { MAX_PIECE_ROWS = 512, MAX_REPACKING_ROWS = 4096, MIN_CHUNK_ROWS = 64 };
    const GEPlatformInfo *platform = GEContextGetPlatformInfo(context);
    const GemmKernels *kernels = gemm_kernels(platform->isa);
    size_t cores = platform->core_count, l2_floats = platform->l2_bytes / sizeof(float);
    double nanoseconds =
        product_nanoseconds(context, tiling, tiling->rows, tiling->columns) * (double)tiling->batches.count;
    size_t threads = split_blocks(split_work(context, cores, nanoseconds / (double)cores, 1));
    bool repacks = tiling->reading == B_REPACKED && input(context, 0)->dtype == GE_DT_FLOAT;
    choose_pieces(tiling, kernels->panel_columns, threads, repacks ? MAX_REPACKING_ROWS : MAX_PIECE_ROWS,
                  repacks ? l2_floats / tiling->chunk_depth : l2_floats);

    /* A chunk of A, and one of the result that a tail is to read, should keep to a quarter of the cache each. But with
     * too few rows, B could not be fetched as fast as it is used. */
    size_t width = MAX(tiling->chunk_depth, context->node->tail ? tiling->piece_columns : 0);
    size_t fitting_rows = MAX(l2_floats / 4 / MAX(width, 1), MIN_CHUNK_ROWS);
    tiling->chunk_rows =
        round_up(even_part(tiling->piece_rows, fitting_rows), tiling->is_paired ? 1 : kernels->tile_rows);
    tiling->split = split_work(context, tiling->batches.count * tiling->row_pieces * tiling->column_pieces,
                               product_nanoseconds(context, tiling, tiling->piece_rows, tiling->piece_columns), 1);
}

static size_t lay_out_scratch(const GEContext *context, ProductTiling *tiling) {
    const GemmKernels *kernels = gemm_kernels(isa_of(context));
    if (input(context, 0)->dtype != GE_DT_FLOAT) return OTHER_SCRATCH_BYTES;
    if (tiling->skips_zeros) return tiling->depth * sizeof(uint32_t);
    tiling->measure_scratch = right_side_scratch(kernels, tiling->reading, tiling->chunk_depth, tiling->piece_columns);
    tiling->paired_scratch =
        tiling->measure_scratch + right_side_scratch(kernels, tiling->reading, 1, tiling->piece_columns);
    return tiling->paired_scratch * sizeof(float) + (tiling->is_paired ? PAIRED_SCRATCH_BYTES : 0);
}

GEStatus tile_product(GEContext *context) {
    Product product = node_product(context->node);
    ProductTiling tiling = {0};
    describe_product(&product, &tiling);
    tiling.reading = product.is_packed ? B_PACKED : choose_reading(tiling.rows, tiling.depth, &tiling.a, &tiling.b);
    tiling.is_paired = input(context, 0)->dtype == GE_DT_FLOAT && !product.is_plain && tiling.rows >= PAIRED_MIN_ROWS &&
                       tiling.a.column_stride == 1 && can_pair(context, tiling.depth, tiling.columns);
    tiling.chunk_depth = choose_chunk_depth(&tiling, GEContextGetPlatformInfo(context));
    cut_product(context, &tiling);
    GEContextSetScratchSize(context, lay_out_scratch(context, &tiling));
    return launch_split(context, tiling.split, &tiling, sizeof tiling);
}
