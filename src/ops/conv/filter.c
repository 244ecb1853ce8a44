/* Packs a filter for the GEMM tile: once if it is constant, else on every run. */
#include "ops/conv/internal.h"

typedef struct {
    GemmPacking packing; /* of one product */
    size_t panels;       /* of one product */
    Split split;         /* of all products' panels */
} PackTiling;

GEValue *add_packed_filter(GEContext *context, const Filter *filter) {
    /* The level is an attribute because the layout depends on it. */
    return GEContextAddOp(context, "_PackFilter", GE_VALUES(filter->matrix, filter->scale),
                          GE_ATTRS(GE_BOOL("is_depth_first", filter->is_depth_first), GE_INT("taps", filter->taps),
                                   GE_INT("products", filter->products), GE_INT("level", isa_of(context))));
}

static Filter filter_of_node(const Node *node) {
    return (Filter){node->inputs[0], node->input_count > 1 ? node->inputs[1] : NULL,
                    node_attr(node, "is_depth_first")->integer, node_attr(node, "taps")->integer,
                    node_attr(node, "products")->integer};
}

Filter filter_of(const GEValue *packed) { return filter_of_node(packed->producer); }

static GemmPacking packing_of(const Filter *filter) {
    size_t depth = (size_t)filter->matrix->shape->dims[!filter->is_depth_first];
    size_t channels = (size_t)filter->matrix->shape->dims[filter->is_depth_first];
    return (GemmPacking){.depth = depth,
                         .columns = channels / (size_t)filter->products,
                         .depth_stride = filter->is_depth_first ? channels : 1,
                         .column_stride = filter->is_depth_first ? 1 : depth,
                         .taps = (size_t)filter->taps};
}

static GEStatus infer_packed(GEContext *context) {
    Filter filter = filter_of_node(context->node);
    GemmPacking packing = packing_of(&filter);
    size_t floats = gemm_packed_floats(gemm_kernels(isa_of(context)), packing.depth, packing.columns);
    *GEContextGetOutputShape(context, 0) = GE_SHAPE(filter.products, (int64_t)floats);
    return GE_SUCCESS;
}

static GEStatus tile_packing(GEContext *context) {
    Filter filter = filter_of_node(context->node);
    size_t panel_columns = gemm_kernels(isa_of(context))->panel_columns;
    PackTiling tiling = {packing_of(&filter)};
    tiling.panels = divide_up(tiling.packing.columns, panel_columns);
    double nanoseconds = 0.2 * (double)(tiling.packing.depth * MIN(tiling.packing.columns, panel_columns));
    tiling.split = split_work(context, tiling.panels * (size_t)filter.products, nanoseconds, 1);
    GEContextSetBlockDim(context, split_blocks(tiling.split));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

static GEStatus pack_panels(GEContext *context, size_t block) {
    const PackTiling *tiling = GEContextGetTilingData(context);
    const GemmKernels *kernels = gemm_kernels(isa_of(context));
    const float *matrix = GEContextGetInputData(context, 0), *scale = GEContextGetInputData(context, 1);
    float *packed = GEContextGetOutputData(context, 0);
    size_t columns = tiling->packing.columns, depth = tiling->packing.depth;
    Range range = split_range(tiling->split, block);
    for (size_t panel = range.start; panel < range.end; panel++) {
        size_t product = panel / tiling->panels, column = panel % tiling->panels * kernels->panel_columns;
        size_t channel = product * columns + column;
        GemmPacking packing = tiling->packing;
        packing.source = matrix + channel * packing.column_stride;
        packing.scale = scale ? scale + channel : NULL;
        packing.columns = MIN(columns - column, kernels->panel_columns);
        kernels->pack(&packing, packed + product * gemm_packed_floats(kernels, depth, columns) + column * depth);
    }
    return GE_SUCCESS;
}

const GEOpDef conv_filter_ops[] = {
    GE_OP_DEF("_PackFilter", .inputs = "matrix, scale?", .outputs = "packed",
              .attrs = "is_depth_first: Bool, taps: Int, products: Int, level: Int", .infer_shape = infer_packed,
              .tiling = tile_packing, .kernel = pack_panels),
    {0},
};
