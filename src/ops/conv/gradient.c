/* The operator behind every filter gradient.
 *
 * Its depth is the pixels, which are added up a slice at a time. A small filter gives the threads too little to share,
 * so the slices are then summed in several independent runs, which a second stage adds. Shapes alone decide both. */
#include "ops/conv/grid.h"
#include "ops/conv/internal.h"

#include <string.h>

enum { SLICE_PIXELS = 256, MAX_RUNS = 16, RUN_MULTIPLIES = 1 << 17, PARTIAL_FLOATS = 1 << 17 };

typedef struct {
    Conv conv;
    Split runs; /* of pixels */
    size_t slice_pixels;
    Grid grid;
} GradientTiling;

GEValue *add_filter_gradient(GEContext *context, Conv conv, GEValue *x, GEValue *y_gradient) {
    if (conv_is_pointwise(&conv)) { /* the pixels are one long line */
        int64_t pixels = (int64_t)conv_pixels(&conv);
        conv.batch = 1;
        for (int i = 0; i < CONV_AXES; i++) conv.axes[i].input = conv.axes[i].output = i == CONV_WIDTH ? pixels : 1;
    }
    return GEContextAddOp(context, "_ConvFilterGradient", GE_VALUES(x, y_gradient), GE_ATTRS(CONVS_ATTR(&conv, 1)));
}

static size_t filter_floats(const Conv *conv) { return conv_depth(conv) * conv_y_channels(conv); }

static GEStatus infer_gradient(GEContext *context) {
    Conv conv = *convs_of(context->node);
    *GEContextGetOutputShape(context, 0) = GE_SHAPE((int64_t)conv_depth(&conv), (int64_t)conv_y_channels(&conv));
    return GE_SUCCESS;
}

static size_t in_whole_lines(const Conv *conv, size_t pixels) {
    size_t width = (size_t)conv->axes[CONV_WIDTH].output;
    return width <= 2 * SLICE_PIXELS ? round_up(pixels, width) : pixels;
}

static Split plan_runs(const Conv *conv) {
    size_t pixels = conv_pixels(conv), floats = filter_floats(conv), runs = 1;
    while (runs < MAX_RUNS && 2 * runs * floats <= PARTIAL_FLOATS &&
           pixels / (2 * runs) >= MAX(RUN_MULTIPLIES / floats, SLICE_PIXELS / 2))
        runs *= 2;
    return (Split){pixels, in_whole_lines(conv, divide_up(pixels, runs))};
}

static GEStatus tile_gradient(GEContext *context) {
    const GemmKernels *kernels = gemm_kernels(isa_of(context));
    GradientTiling tiling = {*convs_of(context->node)};
    const Conv *conv = &tiling.conv;
    tiling.runs = plan_runs(conv);
    size_t runs = split_blocks(tiling.runs), pixels = tiling.runs.per_block, columns = conv_columns(conv);
    tiling.slice_pixels = in_whole_lines(conv, divide_up(pixels, divide_up(pixels, SLICE_PIXELS)));

    double waste = (double)round_up(columns, kernels->lanes) / (double)columns;
    GridCosts costs = {
        .rows = conv_depth(conv),
        .max_block_rows =
            GEContextGetPlatformInfo(context)->l2_bytes / 2 / sizeof(float) / SLICE_PIXELS * MIN(conv_taps(conv), 4) +
            1,
        .products = conv_products(conv),
        .columns = columns,
        .strip_columns = kernels->panel_columns,
        .repeats = runs,
        .element = (double)pixels * MULTIPLY_NANOSECONDS / (double)kernels->lanes * waste,
        .row = (double)pixels * FETCH_NANOSECONDS / (double)MIN(conv_taps(conv), 4),
        .column = (double)pixels * 2 * FETCH_NANOSECONDS,
    };
    tiling.grid = plan_grid(context, &costs);

    size_t block_columns = MIN(tiling.grid.strips.per_block * kernels->panel_columns, columns);
    GEContextSetScratchSize(context,
                            conv_offset_bytes(tiling.slice_pixels, conv_taps(conv) + tiling.grid.rows.per_block) +
                                gemm_packed_floats(kernels, tiling.slice_pixels, block_columns) * sizeof(float));
    if (runs > 1) GEContextSetWorkspaceSize(context, (runs - 1) * filter_floats(conv) * sizeof(float));
    GEContextSetBlockDim(context, runs * grid_blocks(&tiling.grid));
    if (runs > 1) TRY(GEContextAddStage(context, 1));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

/* The first run sums straight into the output. */
static float *sums_of_run(const GEContext *context, const Conv *conv, size_t run) {
    return run ? (float *)GEContextGetWorkspace(context) + (run - 1) * filter_floats(conv)
               : GEContextGetOutputData(context, 0);
}

static void sum_run(GEContext *context, const GradientTiling *tiling, size_t run, size_t block) {
    const Conv *conv = &tiling->conv;
    Range rows = grid_rows(&tiling->grid, block), pixels = split_range(tiling->runs, run);
    FilterGradientCall call = {conv,
                               GEContextGetInputData(context, 0),
                               GEContextGetInputData(context, 1),
                               sums_of_run(context, conv, run),
                               rows.start,
                               rows.end,
                               GEContextGetScratch(context)};
    for (Range strips = grid_strips(&tiling->grid, block); strips.start < strips.end;) {
        size_t product;
        Range columns = take_strips(&tiling->grid, &strips, &product);
        float *sums = call.filter_gradient + product * tiling->grid.columns + columns.start;
        for (size_t row = rows.start; row < rows.end; row++)
            memset(sums + row * conv_y_channels(conv), 0, (columns.end - columns.start) * sizeof(float));
        for (size_t pixel = pixels.start; pixel < pixels.end; pixel += tiling->slice_pixels) {
            ConvBlock slice = {pixel, MIN(pixel + tiling->slice_pixels, pixels.end), product, columns.start,
                               columns.end};
            conv_kernels(isa_of(context))->add_filter_gradient(&call, &slice);
        }
    }
}

static GEStatus compute_gradient(GEContext *context, size_t block) {
    const GradientTiling *tiling = GEContextGetTilingData(context);
    const Conv *conv = &tiling->conv;
    if (GEContextGetStage(context) == 0) {
        sum_run(context, tiling, block / grid_blocks(&tiling->grid), block % grid_blocks(&tiling->grid));
        return GE_SUCCESS;
    }
    for (size_t run = 1; run < split_blocks(tiling->runs); run++)
        conv_kernels(isa_of(context))
            ->add(sums_of_run(context, conv, 0), sums_of_run(context, conv, run), filter_floats(conv));
    return GE_SUCCESS;
}

const GEOpDef conv_gradient_ops[] = {
    GE_OP_DEF("_ConvFilterGradient", .inputs = "x, y_gradient", .outputs = "filter_gradient", .attrs = "convs: ListInt",
              .infer_shape = infer_gradient, .tiling = tile_gradient, .kernel = compute_gradient),
    {0},
};
