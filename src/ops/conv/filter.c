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
    return launch_split(context, tiling.split, &tiling, sizeof tiling);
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

/* ---- Measures ---- */

typedef struct {
    size_t depth, stretch, parts, columns;
    Split split; /* of all products' parts */
} MeasureTiling;

GEValue *add_filter_measures(GEContext *context, const Conv *conv, GEValue *packed) {
    return GEContextAddOp(context, "_MeasureFilter", &packed, 1,
                          GE_ATTRS(GE_INT("depth", (int64_t)conv_depth(conv)),
                                   GE_INT("stretch", (int64_t)conv_stretch(conv)), GE_INT("columns", conv->outputs)));
}

static GEStatus infer_measures(GEContext *context) {
    const int64_t *packed = input(context, 0)->shape->dims, depth = GEContextGetInt(context, "depth");
    size_t parts = paired_parts((size_t)depth, (size_t)GEContextGetInt(context, "stretch"));
    *GEContextGetOutputShape(context, 0) = GE_SHAPE(packed[0], (int64_t)parts, packed[1] / depth);
    return GE_SUCCESS;
}

static GEStatus tile_measures(GEContext *context) {
    const int64_t *dims = GEContextGetOutputShape(context, 0)->dims;
    MeasureTiling tiling = {(size_t)GEContextGetInt(context, "depth"), (size_t)GEContextGetInt(context, "stretch"),
                            (size_t)dims[1], (size_t)GEContextGetInt(context, "columns")};
    tiling.split = split_work(context, (size_t)dims[0] * tiling.parts,
                              0.05 * (double)(tiling.depth * tiling.columns) / (double)tiling.parts, 1);
    return launch_split(context, tiling.split, &tiling, sizeof tiling);
}

static GEStatus measure_parts(GEContext *context, size_t block) {
    const MeasureTiling *tiling = GEContextGetTilingData(context);
    const PairedKernels *paired = paired_kernels(isa_of(context));
    const GemmKernels *kernels = gemm_kernels(isa_of(context));
    size_t width = gemm_packed_floats(kernels, 1, tiling->columns);
    Range range = split_range(tiling->split, block);
    for (size_t i = range.start; i < range.end; i++) {
        const float *packed =
            (const float *)GEContextGetInputData(context, 0) + i / tiling->parts * tiling->depth * width;
        size_t start = paired_part_start(tiling->stretch, i % tiling->parts),
               end = paired_part_start(tiling->stretch, i % tiling->parts + 1);
        Gemm part = {.columns = tiling->columns,
                     .depth = end - start,
                     .b = packed,
                     .packed_depth = tiling->depth,
                     .first_depth = start};
        Matrix sampled = {packed + start * kernels->panel_columns, kernels->panel_columns, 1};
        paired->measure(&part, paired->sample(sampled, part.depth),
                        (float *)GEContextGetOutputData(context, 0) + i * width);
    }
    return GE_SUCCESS;
}

const GEOpDef conv_filter_ops[] = {
    GE_OP_DEF("_MeasureFilter", .inputs = "packed", .outputs = "measures",
              .attrs = "depth: Int, stretch: Int, columns: Int", .infer_shape = infer_measures, .tiling = tile_measures,
              .kernel = measure_parts),
    GE_OP_DEF("_PackFilter", .inputs = "matrix, scale?", .outputs = "packed",
              .attrs = "is_depth_first: Bool, taps: Int, products: Int, level: Int", .infer_shape = infer_packed,
              .tiling = tile_packing, .kernel = pack_panels),
    {0},
};
