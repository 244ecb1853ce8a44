/* A depthwise convolution together with its neighbours. They run down the image a band of lines at a time, so that the
 * wide tensors between them never leave the cache. */
#include "ops/conv/grid.h"
#include "ops/conv/internal.h"

#include <string.h>

/* Each block computes again the lines that it shares with its neighbour, and each band reads all the filters. */
enum { FEWEST_BLOCK_LINES = 6, FEWEST_BAND_PIXELS = 96 };

typedef struct {
    Layer layer;
    Grid grid; /* of the result's lines, across the batch */
    size_t band_lines;
    size_t buffer_offsets[MAX_CONV_STAGES]; /* in the scratch, of each stage's result but the last's */
} ChainTiling;

static const ConvAxis *height_of(const Stage *stage) { return &stage->conv.axes[CONV_HEIGHT]; }
static size_t width_of(const Stage *stage) { return (size_t)stage->conv.axes[CONV_WIDTH].output; }
static size_t line_floats(const Stage *stage) { return width_of(stage) * conv_y_channels(&stage->conv); }

bool pays_to_chain(const GEContext *context, Layer *layer, const Conv *next) {
    const Conv *last = &last_stage(layer)->conv;
    bool feeds_depthwise =
        next->lane_group == 1 && layer->count == 1 && last->groups == 1 && !suits_winograd(context, last);
    bool follows_depthwise = last->lane_group == 1 && next->groups == 1 && conv_is_pointwise(next);
    if (layer->residual || !conv_is_planar(last) || !conv_is_planar(next) || !(feeds_depthwise || follows_depthwise))
        return false;

    const ConvAxis *height = &next->axes[CONV_HEIGHT];
    size_t shared_lines = (size_t)conv_reach(height) - 1;
    size_t threads = GEContextGetPlatformInfo(context)->core_count;
    return CONV_PRODUCT(next, output) >= FEWEST_BAND_PIXELS &&
           (size_t)(next->batch * height->output) / threads >=
               MAX(FEWEST_BLOCK_LINES, 3 * shared_lines / (size_t)height->stride);
}

/* ---- Tiling ---- */

/* Stores the most lines of each stage's result that a band needs, and returns their floats between the stages. */
static size_t measure_band(const Layer *layer, size_t band_lines, size_t *out_lines) {
    size_t floats = 0;
    out_lines[layer->count - 1] = band_lines;
    for (size_t i = layer->count - 1; i > 0; i--) {
        const ConvAxis *height = height_of(&layer->stages[i]);
        int64_t reach = ((int64_t)out_lines[i] - 1) * height->stride + conv_reach(height);
        out_lines[i - 1] = (size_t)MIN(reach, height->input);
        floats += out_lines[i - 1] * line_floats(&layer->stages[i - 1]);
    }
    return floats;
}

static double band_nanoseconds(const GEContext *context, const Layer *layer, size_t band_lines) {
    size_t lines[MAX_CONV_STAGES];
    double multiplies = 0;
    measure_band(layer, band_lines, lines);
    for (size_t i = 0; i < layer->count; i++)
        multiplies += (double)(lines[i] * line_floats(&layer->stages[i])) * (double)conv_depth(&layer->stages[i].conv);
    return multiplies * MULTIPLY_NANOSECONDS / (double)gemm_kernels(isa_of(context))->lanes;
}

static Grid plan_blocks(const GEContext *context, Layer *layer) {
    const Stage *last = last_stage(layer);
    size_t lines = (size_t)(last->conv.batch * height_of(last)->output);
    double first = band_nanoseconds(context, layer, 1), further = band_nanoseconds(context, layer, 2) - first;
    GridCosts costs = {
        .rows = lines,
        .max_block_rows = lines,
        .products = 1,
        .columns = 1,
        .strip_columns = 1,
        .element = further,
        .column = MAX(first - further, 0) + further / 2, /* the lines that a block computes again */
    };
    return plan_grid(context, &costs);
}

static GEStatus tile_chain(GEContext *context) {
    ChainTiling tiling = {layer_of(context->node)};
    Layer *layer = &tiling.layer;
    tiling.grid = plan_blocks(context, layer);

    size_t lines[MAX_CONV_STAGES], cached_floats = GEContextGetPlatformInfo(context)->l2_bytes / 2 / sizeof(float);
    size_t most = MIN(tiling.grid.rows.per_block, (size_t)height_of(last_stage(layer))->output);
    tiling.band_lines = MIN(divide_up(FEWEST_BAND_PIXELS, width_of(last_stage(layer))), most);
    while (tiling.band_lines < most && measure_band(layer, tiling.band_lines + 1, lines) <= cached_floats)
        tiling.band_lines++;
    measure_band(layer, tiling.band_lines, lines);

    size_t bytes = 0;
    for (size_t i = 0; i < layer->count; i++)
        bytes = MAX(bytes, conv_scratch_bytes(&layer->stages[i].conv, lines[i] * width_of(&layer->stages[i])));
    for (size_t i = 0; i + 1 < layer->count; i++) {
        tiling.buffer_offsets[i] = bytes;
        bytes += round_up(lines[i] * line_floats(&layer->stages[i]) * sizeof(float), CACHE_LINE);
    }
    GEContextSetScratchSize(context, bytes);
    GEContextSetBlockDim(context, grid_blocks(&tiling.grid));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

/* ---- Running ---- */

/* Some lines of one image. */
typedef struct {
    float *data;
    Range lines;
} Band;

static Range lines_under(const ConvAxis *height, Range outputs) {
    if (outputs.start == outputs.end) return (Range){0};
    int64_t first = (int64_t)outputs.start * height->stride - height->pad;
    int64_t end = ((int64_t)outputs.end - 1) * height->stride - height->pad + conv_reach(height);
    return (Range){(size_t)MIN(MAX(first, 0), height->input), (size_t)MIN(MAX(end, 0), height->input)};
}

/* Runs a stage as a small convolution of its own, from the lines of `x` that it needs to all those of `y`. */
static void convolve_band(const GEContext *context, ConvCall call, Band x, Band y) {
    Conv conv = *call.conv;
    ConvAxis *height = &conv.axes[CONV_HEIGHT];
    Range under = lines_under(height, y.lines);
    call.conv = &conv;
    call.x = x.data + (under.start - x.lines.start) * (size_t)conv.axes[CONV_WIDTH].input * conv_x_channels(&conv);
    call.y = y.data;
    conv.batch = 1;
    height->input = (int64_t)(under.end - under.start);
    height->output = (int64_t)(y.lines.end - y.lines.start);
    height->pad += (int64_t)under.start - (int64_t)y.lines.start * height->stride;
    conv_kernels(isa_of(context))->convolve(&call, &(ConvBlock){0, conv_pixels(&conv), 0, 0, conv_columns(&conv)});
}

/* Moves a band down to `wanted`, keeping the lines that it has already, and returns the part that is still to do. */
static Band slide_band(Band *band, Range wanted, size_t floats) {
    size_t kept = band->lines.end > wanted.start ? MIN(band->lines.end, wanted.end) - wanted.start : 0;
    if (kept)
        memmove(band->data, band->data + (wanted.start - band->lines.start) * floats, kept * floats * sizeof(float));
    band->lines = wanted;
    return (Band){band->data + kept * floats, {wanted.start + kept, wanted.end}};
}

static void convolve_lines(const GEContext *context, const ChainTiling *tiling, size_t image, Range lines) {
    const Stage *stages = tiling->layer.stages;
    size_t last = tiling->layer.count - 1;
    size_t x_floats = CONV_PRODUCT(&stages->conv, input) * conv_x_channels(&stages->conv);
    const float *residual = GEContextGetInputData(context, PORT_RESIDUAL);

    /* Stage i reads band i and writes the next. */
    Band bands[MAX_CONV_STAGES + 1] = {{(float *)GEContextGetInputData(context, PORT_X) + image * x_floats}};
    for (size_t i = 0; i < last; i++)
        bands[i + 1].data = (float *)((char *)GEContextGetScratch(context) + tiling->buffer_offsets[i]);

    while (lines.start < lines.end) {
        size_t left = lines.end - lines.start, count = even_part(left, tiling->band_lines);
        size_t offset = (image * (size_t)height_of(&stages[last])->output + lines.start) * line_floats(&stages[last]);
        Range wanted[MAX_CONV_STAGES];
        wanted[last] = (Range){lines.start, lines.start + count};
        for (size_t i = last; i > 0; i--) wanted[i - 1] = lines_under(height_of(&stages[i]), wanted[i]);
        bands[last + 1] = (Band){(float *)GEContextGetOutputData(context, 0) + offset};

        for (size_t i = 0; i <= last; i++) {
            ConvCall call = stage_call(context, &stages[i], i);
            if (i == last && residual) call.residual = residual + offset;
            Band missing = slide_band(&bands[i + 1], wanted[i], line_floats(&stages[i]));
            if (missing.lines.start < missing.lines.end) convolve_band(context, call, bands[i], missing);
        }
        GEContextRunTail(context, offset, count * line_floats(&stages[last]));
        lines.start += count;
    }
}

static GEStatus convolve_chain(GEContext *context, size_t block) {
    const ChainTiling *tiling = GEContextGetTilingData(context);
    size_t height = (size_t)height_of(&tiling->layer.stages[tiling->layer.count - 1])->output;
    Range rows = grid_rows(&tiling->grid, block);
    for (size_t image = rows.start / height, top = image * height; top < rows.end; image++, top += height)
        convolve_lines(context, tiling, image, (Range){MAX(rows.start, top) - top, MIN(rows.end - top, height)});
    return GE_SUCCESS;
}

const GEOpDef conv_chain_ops[] = {
    LAYER_DEF("_ConvChain", .infer_shape = infer_layer, .tiling = tile_chain, .kernel = convolve_chain), {0}};
