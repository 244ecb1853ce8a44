/* A depthwise convolution with the channels first, for one that has no neighbour to share a change of layout with. */
#include "ops/conv/grid.h"
#include "ops/conv/internal.h"

typedef struct {
    Stage stage;
    Split lines; /* of one plane, into bands */
    Split bands; /* of all planes */
} PlanesTiling;

static double share_in_use(int64_t count, size_t multiple) {
    return (double)count / (double)round_up((size_t)count, multiple);
}

bool suits_planes(const GEContext *context, const Layer *layer) {
    enum { MAX_REACH = 64, SMALL_WINDOW = 25 };
    const Conv *conv = &layer->stages->conv;
    const ConvAxis *height = &conv->axes[CONV_HEIGHT], *width = &conv->axes[CONV_WIDTH];
    if (layer->count > 1 || layer->residual || conv->lane_group != 1 || !conv_is_planar(conv) || height->stride != 1 ||
        height->dilation != 1 || width->stride != 1 || conv_reach(width) > MAX_REACH || width->pad >= conv_reach(width))
        return false;

    /* Its multiplies are slower. The changes of layout that it saves make up for that only under a small window. */
    size_t lanes = gemm_kernels(isa_of(context))->lanes;
    double share = share_in_use(height->output, PLANE_TILE_LINES) * share_in_use(width->output, lanes);
    return share >= share_in_use(conv->groups, lanes) * (conv_taps(conv) <= SMALL_WINDOW ? 0.75 : 1.5);
}

static GEStatus infer_planes(GEContext *context) {
    Layer layer = layer_of(context->node);
    GEShape last = conv_output_shape(&layer.stages->conv, layer.x->shape->rank),
            *shape = GEContextGetOutputShape(context, 0);
    *shape = *layer.x->shape;
    for (int axis = 2; axis < shape->rank; axis++) shape->dims[axis] = last.dims[axis - 1];
    return GE_SUCCESS;
}

static GEStatus tile_planes(GEContext *context) {
    enum { COPYING_COST = 16 }; /* of a vector, in multiply-adds */
    PlanesTiling tiling = {layer_of(context->node).stages[0]};
    const Conv *conv = &tiling.stage.conv;
    size_t height = (size_t)conv->axes[CONV_HEIGHT].output, line_bytes = padded_line_floats(conv) * sizeof(float);
    size_t fitting = GEContextGetPlatformInfo(context)->l1_bytes / 2 / line_bytes;
    tiling.lines = (Split){height, round_up(even_part(height, MAX(fitting, padded_lines(conv, 1))), PLANE_TILE_LINES)};

    size_t vectors = tiling.lines.per_block * line_bytes / GEContextGetPlatformInfo(context)->vector_bytes;
    double nanoseconds = MULTIPLY_NANOSECONDS * (double)(vectors * (conv_taps(conv) + COPYING_COST));
    tiling.bands =
        split_work(context, (size_t)(conv->batch * conv->groups) * split_blocks(tiling.lines), nanoseconds, 1);
    GEContextSetScratchSize(context, padded_lines(conv, tiling.lines.per_block) * line_bytes);
    return launch_split(context, tiling.bands, &tiling, sizeof tiling);
}

static GEStatus convolve_planes(GEContext *context, size_t block) {
    const PlanesTiling *tiling = GEContextGetTilingData(context);
    const Conv *conv = &tiling->stage.conv;
    ConvCall call = stage_call(context, &tiling->stage, 0);
    size_t per_plane = split_blocks(tiling->lines), width = (size_t)conv->axes[CONV_WIDTH].output;
    Range bands = split_range(tiling->bands, block);
    for (size_t i = bands.start; i < bands.end; i++) {
        Range lines = split_range(tiling->lines, i % per_plane);
        PlaneBand band = {i / per_plane, lines.start, lines.end - lines.start};
        conv_kernels(isa_of(context))->convolve_plane(&call, &band);
        GEContextRunTail(context, band.plane * CONV_PRODUCT(conv, output) + lines.start * width, band.lines * width);
    }
    return GE_SUCCESS;
}

const GEOpDef conv_planes_ops[] = {
    LAYER_DEF("_ConvPlanes", .infer_shape = infer_planes, .tiling = tile_planes, .kernel = convolve_planes), {0}};
