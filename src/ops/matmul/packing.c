/* _PackMatrices lays weights out as the GEMM tile reads them. */
#include "ops/matmul/product.h"
#include "ops/movement/copy.h"

#include <string.h>

typedef struct {
    Batches batches;
    Matrix matrix;
    size_t depth, columns, panels;
    size_t packed_rows, packed_columns;
    Split split; /* of the panels of all matrices */
} PackingTiling;

void pack_weights(GEContext *context, Product *product) {
    int rank = product->shape.rank;
    int64_t columns = product->shape.dims[rank - 1];
    GEShape shape = product->shape;
    for (int axis = 0; axis < rank - 2; axis++)
        if (!product->b.strides[axis]) shape.dims[axis] = 1;
    size_t depth = (size_t)product->depth;
    bool is_measured = can_pair(context, depth, (size_t)columns);
    shape.dims[rank - 2] = (int64_t)(depth + (is_measured ? divide_up(depth, paired_chunk_depth(depth)) : 0));
    shape.dims[rank - 1] = (int64_t)gemm_packed_floats(gemm_kernels(isa_of(context)), 1, (size_t)columns);

    int first = 0;
    while (first < rank - 2 && shape.dims[first] == 1) first++;
    GEValue *packed = GEContextAddOp(context, "_PackMatrices", &product->b.source, 1,
                                     GE_ATTRS(GE_INT_LIST("shape", shape.dims + first, rank - first),
                                              GE_INT_LIST("b", product->b.strides + first, rank - first),
                                              GE_INT("depth", product->depth), GE_INT("columns", columns),
                                              GE_INT("isa", isa_of(context))));
    product->b = dense_operand(packed, rank);
    product->is_packed = true;
}

static GEStatus tile_packing(GEContext *context) {
    const GEShape *shape = GEContextGetOutputShape(context, 0);
    Operand b = node_operand(context->node, 0);
    size_t depth = (size_t)GEContextGetInt(context, "depth"), columns = (size_t)GEContextGetInt(context, "columns");
    size_t panel_columns = gemm_kernels(isa_of(context))->panel_columns;
    PackingTiling tiling = {plan_batches(shape, &b, 1),
                            operand_matrix(&b, shape->rank, depth, columns),
                            depth,
                            columns,
                            divide_up(columns, panel_columns),
                            (size_t)shape->dims[shape->rank - 2],
                            (size_t)shape->dims[shape->rank - 1]};
    tiling.split = split_work(context, tiling.batches.count * tiling.panels,
                              copy_nanoseconds(2 * depth * MIN(columns, panel_columns) * sizeof(float)), 1);
    return launch_split(context, tiling.split, &tiling, sizeof tiling);
}

static void pack_panel(GEIsa isa, const PackingTiling *tiling, const float *source, size_t column, float *packed) {
    const GemmKernels *kernels = gemm_kernels(isa);
    Matrix matrix = tiling->matrix;
    size_t depth = tiling->depth, columns = MIN(tiling->columns - column, kernels->panel_columns);
    float *panel = packed + column * depth, *measures = packed + depth * tiling->packed_columns + column;
    kernels->pack(
        &(GemmPacking){source + column * matrix.column_stride, depth, columns, matrix.row_stride, matrix.column_stride},
        panel);
    if (tiling->packed_rows == depth) return;

    Gemm chunk = {.columns = columns, .b = panel, .packed_depth = depth};
    for (; chunk.first_depth < depth; chunk.first_depth += chunk.depth, measures += tiling->packed_columns) {
        chunk.depth = MIN(depth - chunk.first_depth, paired_chunk_depth(depth));
        matrix.data = source + chunk.first_depth * matrix.row_stride;
        memset(measures, 0, gemm_packed_floats(kernels, 1, columns) * sizeof *measures);
        paired_kernels(isa)->measure(&chunk, paired_kernels(isa)->sample(matrix, chunk.depth), measures);
    }
}

static GEStatus run_packing(GEContext *context, size_t block) {
    const PackingTiling *tiling = GEContextGetTilingData(context);
    const float *source = GEContextGetInputData(context, 0);
    float *packed = GEContextGetOutputData(context, 0);
    Range range = split_range(tiling->split, block);
    for (size_t i = range.start; i < range.end; i++) {
        size_t item = i / tiling->panels, offset = 0;
        add_batch_offsets(&tiling->batches, item, &offset, 1);
        pack_panel(isa_of(context), tiling, source + offset,
                   i % tiling->panels * gemm_kernels(isa_of(context))->panel_columns,
                   packed + item * tiling->packed_rows * tiling->packed_columns);
    }
    return GE_SUCCESS;
}

const GEOpDef packing_ops[] = {
    GE_OP_DEF("_PackMatrices", .inputs = "b", .outputs = "packed",
              .attrs = "shape: ListInt, b: ListInt, depth: Int, columns: Int, isa: Int", .infer_shape = infer_from_attr,
              .tiling = tile_packing, .kernel = run_packing),
    {0},
};
