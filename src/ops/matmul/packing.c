/* _PackMatrices lays weights out as the GEMM tile reads them. */
#include "ops/matmul/product.h"
#include "ops/movement/copy.h"

typedef struct {
    Batches batches;
    Matrix matrix;
    size_t depth, columns, panels;
    Split split; /* of the panels of all matrices */
} PackingTiling;

void pack_weights(GEContext *context, Product *product) {
    int rank = product->shape.rank;
    int64_t columns = product->shape.dims[rank - 1];
    GEShape shape = product->shape;
    for (int axis = 0; axis < rank - 2; axis++)
        if (!product->b.strides[axis]) shape.dims[axis] = 1;
    shape.dims[rank - 2] = product->depth;
    shape.dims[rank - 1] = (int64_t)gemm_packed_floats(gemm_kernels(isa_of(context)), 1, (size_t)columns);

    int first = 0;
    while (first < rank - 2 && shape.dims[first] == 1) first++;
    GEValue *packed = GEContextAddOp(context, "_PackMatrices", &product->b.source, 1,
                                     GE_ATTRS(GE_INT_LIST("shape", shape.dims + first, rank - first),
                                              GE_INT_LIST("b", product->b.strides + first, rank - first),
                                              GE_INT("columns", columns), GE_INT("isa", isa_of(context))));
    product->b = dense_operand(packed, rank);
    product->is_packed = true;
}

static GEStatus tile_packing(GEContext *context) {
    const GEShape *shape = GEContextGetOutputShape(context, 0);
    Operand b = node_operand(context->node, 0);
    size_t depth = (size_t)shape->dims[shape->rank - 2], columns = (size_t)GEContextGetInt(context, "columns");
    size_t panel_columns = gemm_kernels(isa_of(context))->panel_columns;
    PackingTiling tiling = {plan_batches(shape, &b, 1), operand_matrix(&b, shape->rank, depth, columns), depth, columns,
                            divide_up(columns, panel_columns)};
    tiling.split = split_work(context, tiling.batches.count * tiling.panels,
                              copy_nanoseconds(2 * depth * MIN(columns, panel_columns) * sizeof(float)), 1);
    GEContextSetBlockDim(context, split_blocks(tiling.split));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

static GEStatus run_packing(GEContext *context, size_t block) {
    const PackingTiling *tiling = GEContextGetTilingData(context);
    const GemmKernels *kernels = gemm_kernels(isa_of(context));
    const float *source = GEContextGetInputData(context, 0);
    float *packed = GEContextGetOutputData(context, 0);
    Range range = split_range(tiling->split, block);
    for (size_t i = range.start; i < range.end; i++) {
        size_t item = i / tiling->panels, column = i % tiling->panels * kernels->panel_columns;
        size_t offset = column * tiling->matrix.column_stride;
        add_batch_offsets(&tiling->batches, item, &offset, 1);
        kernels->pack(
            &(GemmPacking){source + offset, tiling->depth, MIN(tiling->columns - column, kernels->panel_columns),
                           tiling->matrix.row_stride, tiling->matrix.column_stride},
            packed + item * gemm_packed_floats(kernels, tiling->depth, tiling->columns) + column * tiling->depth);
    }
    return GE_SUCCESS;
}

const GEOpDef packing_ops[] = {
    GE_OP_DEF("_PackMatrices", .inputs = "b", .outputs = "packed",
              .attrs = "shape: ListInt, b: ListInt, columns: Int, isa: Int", .infer_shape = infer_from_attr,
              .tiling = tile_packing, .kernel = run_packing),
    {0},
};
