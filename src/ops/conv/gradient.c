/* The operator behind every filter gradient.
 *
 * Its depth is the pixels, which are added up a slice at a time. A small filter gives the threads too little to share,
 * so the slices are then summed in several independent runs, which a second stage adds. Shapes alone decide both. */
#include "ops/conv/grid.h"
#include "ops/conv/internal.h"
#include "ops/matmul/product.h"

#include <string.h>

enum { SLICE_PIXELS = 256, FEWEST_PAIRED_ROWS = 64 };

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
        if (conv.groups == 1 && conv.inputs >= FEWEST_PAIRED_ROWS &&
            can_pair(context, (size_t)pixels, (size_t)conv.outputs))
            conv.method = CONV_BY_PAIRS;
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
    return width <= (size_t)2 * SLICE_PIXELS && !conv_is_pointwise(conv) ? round_up(pixels, width) : pixels;
}

/* Each run costs a copy of the filter. A run must have work enough to share, and to hide adding a large copy. */
static bool suits_runs(size_t pixels, size_t floats, size_t runs) {
    enum { MAX_RUNS = 16, RUN_MULTIPLIES = 1 << 17, CACHED_FLOATS = 1 << 17, MAX_FLOATS = 1 << 20, LONG_RUN = 3072 };
    size_t fewest = runs * floats > CACHED_FLOATS ? LONG_RUN : MAX(RUN_MULTIPLIES / floats, SLICE_PIXELS / 2);
    return runs <= MAX_RUNS && runs * floats <= MAX_FLOATS && pixels / runs >= fewest;
}

static Split plan_runs(const Conv *conv) {
    size_t pixels = conv_pixels(conv), runs = 1;
    while (suits_runs(pixels, filter_floats(conv), 2 * runs)) runs *= 2;
    return (Split){pixels, in_whole_lines(conv, divide_up(pixels, runs))};
}

static GEStatus tile_gradient(GEContext *context) {
    const GemmKernels *kernels = gemm_kernels(isa_of(context));
    GradientTiling tiling = {*convs_of(context->node)};
    const Conv *conv = &tiling.conv;
    tiling.runs = plan_runs(conv);
    size_t runs = split_blocks(tiling.runs), pixels = tiling.runs.per_block, columns = conv_columns(conv);
    tiling.slice_pixels =
        in_whole_lines(conv, even_part(pixels, conv->method == CONV_BY_PAIRS ? PAIRED_MAX_DEPTH : SLICE_PIXELS));

    size_t cached_floats = GEContextGetPlatformInfo(context)->l2_bytes / 2 / sizeof(float);
    size_t sharing_taps = MIN(conv_taps(conv), 4); /* about so many read each float of x that is fetched */
    double waste = (double)round_up(columns, kernels->lanes) / (double)columns;
    GridCosts costs = {
        .rows = conv_depth(conv),
        .max_block_rows = cached_floats / SLICE_PIXELS * sharing_taps + 1,
        .products = conv_products(conv),
        .columns = columns,
        .strip_columns = kernels->panel_columns,
        .repeats = runs,
        .element = (double)pixels * MULTIPLY_NANOSECONDS / (double)kernels->lanes * waste,
        .row = (double)pixels * FETCH_NANOSECONDS / (double)sharing_taps,
        .column = (double)pixels * 2 * FETCH_NANOSECONDS,
    };
    tiling.grid = plan_grid(context, &costs);

    size_t block_columns = MIN(tiling.grid.strips.per_block * kernels->panel_columns, columns);
    GEContextSetScratchSize(context, gradient_scratch_bytes(conv, tiling.slice_pixels, tiling.grid.rows.per_block,
                                                            round_up(block_columns, kernels->lanes)));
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
