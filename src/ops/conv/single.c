/* One forward or transposed convolution, by the plain formula or by Winograd's. */
#include "kernels/conv/winograd.h"
#include "ops/conv/grid.h"
#include "ops/conv/internal.h"

typedef struct {
    Stage stage;
    WinogradPlan winograd; /* with a side of 0, the plain formula */
    Grid grid;
} LayerTiling;

/* ---- Tiling ---- */

static GridCosts plain_costs(const GEContext *context, const Conv *conv) {
    const GemmKernels *kernels = gemm_kernels(isa_of(context));
    size_t columns = conv_columns(conv), depth = conv_depth(conv);
    size_t products = conv->is_transposed ? divide_up(depth, CONV_PRODUCT(conv, stride)) : depth;
    size_t x_pixels = conv->is_transposed ? 1 : MIN(conv_taps(conv), CONV_PRODUCT(conv, stride));
    size_t x_floats = x_pixels * conv_x_channels(conv);
    size_t cached_floats = GEContextGetPlatformInfo(context)->l2_bytes / 2 / sizeof(float);
    double waste = (double)round_up(columns, kernels->lanes) / (double)columns * (conv->lane_group ? 2 : 1);
    return (GridCosts){
        .rows = conv_pixels(conv),
        .max_block_rows = MIN(MAX(cached_floats / (x_floats + MIN(columns, 256)), 64), 2048),
        .products = conv_products(conv),
        .columns = columns,
        .strip_columns = kernels->panel_columns,
        .element = (double)(products + 4) * MULTIPLY_NANOSECONDS / (double)kernels->lanes * waste,
        .row = conv->groups > 1 ? 2 : (double)x_floats * FETCH_NANOSECONDS,
        .column = (double)depth * FETCH_NANOSECONDS,
    };
}

bool suits_winograd(const GEContext *context, const Conv *conv) {
    for (int i = CONV_HEIGHT; i <= CONV_WIDTH; i++)
        if (conv->axes[i].kernel != 3 || conv->axes[i].stride != 1 || conv->axes[i].dilation != 1) return false;
    return conv_is_planar(conv) && !conv->lane_group && context->ir->options->fusion &&
           options_allow(context->ir->options, "Winograd");
}

static WinogradPlan plan_winograd(const GEContext *context, const Conv *conv, size_t side) {
    size_t inputs = (size_t)conv->inputs, columns = MIN((size_t)conv->outputs, WINOGRAD_STRIP);
    size_t cached =
        GEContextGetPlatformInfo(context)->l2_bytes / sizeof(float) / winograd_points(side); /* for each point */
    WinogradPlan plan = {side, .depth = divide_up(inputs, divide_up(inputs, MAX(cached * 5 / 8 / columns, 32)))};
    /* A filter that is transformed again for each batch asks for large batches, even if they crowd the cache. */
    size_t batch = cached / (MIN(inputs, plan.depth) + columns) /
                   (winograd_filter_stays(conv, &plan, (size_t)conv->outputs) ? 3 : 1);
    plan.batch = round_up(MIN(MIN(MAX(batch, 24), 64), winograd_squares(conv, side)), WINOGRAD_BATCH_STEP);
    return plan;
}

static GridCosts winograd_costs(const GEContext *context, const Conv *conv, const WinogradPlan *plan) {
    size_t lanes = gemm_kernels(isa_of(context))->lanes, columns = (size_t)conv->outputs,
           squares = winograd_squares(conv, plan->side);
    double inputs = (double)conv->inputs, waste = (double)round_up(columns, lanes) / (double)columns;
    double points = (double)winograd_points(plan->side) * MULTIPLY_NANOSECONDS / (double)lanes;
    double filter = 4 * points * inputs * waste; /* transforming a point costs as much as a few multiplies */
    bool does_filter_stay = winograd_filter_stays(conv, plan, columns);
    return (GridCosts){
        .rows = squares,
        .max_block_rows = MAX(plan->batch, GEContextGetPlatformInfo(context)->l2_bytes / sizeof(float) / 16 /
                                               MIN(columns, WINOGRAD_STRIP)),
        .products = (size_t)conv->groups,
        .columns = columns,
        .strip_columns = WINOGRAD_STRIP,
        .element = points * (1.1 * inputs + 6) * waste + (does_filter_stay ? 0 : filter / (double)MAX(plan->batch, 48)),
        .row = 5 * points * (double)round_up((size_t)conv->inputs, lanes) +
               (double)(plan->side * plan->side) * inputs * 2 * FETCH_NANOSECONDS,
        .column = filter * (does_filter_stay                ? 1
                            : squares < WINOGRAD_BATCH_STEP ? 2
                                                            : 0.6) +
                  9 * inputs * FETCH_NANOSECONDS,
    };
}

/* On one thread, since the choice of algorithm decides the bits. */
static double total_nanoseconds(const GridCosts *costs) {
    double rows = (double)costs->rows, columns = (double)costs->columns;
    return (double)costs->products * (rows * columns * costs->element + rows * costs->row + columns * costs->column);
}

static bool may_overwrite_residual(const Node *node, size_t output, size_t position) {
    return position == PORT_RESIDUAL;
}

static GEStatus tile_layer(GEContext *context) {
    LayerTiling tiling = {layer_of(context->node).stages[0]};
    const Conv *conv = &tiling.stage.conv;
    GridCosts best = plain_costs(context, conv);
    double to_beat = 0.85 * total_nanoseconds(&best) - 2000; /* a small gain is not worth the lost precision */
    for (size_t side = 2; side <= 4 && suits_winograd(context, conv); side += 2) {
        WinogradPlan plan = plan_winograd(context, conv, side);
        GridCosts costs = winograd_costs(context, conv, &plan);
        if (total_nanoseconds(&costs) < to_beat)
            tiling.winograd = plan, best = costs, to_beat = total_nanoseconds(&costs);
    }
    tiling.grid = plan_grid(context, &best);
    /* Winograd may need the residual again, to redo a square. */
    if (!tiling.winograd.side) context->node->launch->may_overwrite = may_overwrite_residual;
    GEContextSetTilingKey(context, tiling.winograd.side);
    GEContextSetBlockDim(context, grid_blocks(&tiling.grid));
    GEContextSetScratchSize(context, tiling.winograd.side
                                         ? winograd_scratch(conv, &tiling.winograd).bytes
                                         : conv_offset_bytes(tiling.grid.rows.per_block, conv_taps(conv)));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

/* ---- Running ---- */

static void run_tail_on_pixels(const GEContext *context, size_t stride, Range pixels, Range channels) {
    size_t width = channels.end - channels.start;
    if (width == stride) {
        GEContextRunTail(context, pixels.start * stride, (pixels.end - pixels.start) * stride);
        return;
    }
    for (size_t pixel = pixels.start; pixel < pixels.end; pixel++)
        GEContextRunTail(context, pixel * stride + channels.start, width);
}

static void run_tail(const GEContext *context, const LayerTiling *tiling, Range rows, Range channels) {
    const Conv *conv = &tiling->stage.conv;
    size_t side = tiling->winograd.side, width = (size_t)conv->axes[CONV_WIDTH].output;
    if (!side) {
        run_tail_on_pixels(context, conv_y_channels(conv), rows, channels);
        return;
    }
    while (rows.start < rows.end) {
        Square square = winograd_square(conv, side, rows.start);
        size_t pixels = MIN((rows.end - rows.start) * side, width - square.left);
        for (size_t i = 0, pixel = square.first_pixel; i < square.height; i++, pixel += width)
            run_tail_on_pixels(context, conv_y_channels(conv), (Range){pixel, pixel + pixels}, channels);
        rows.start += divide_up(pixels, side);
    }
}

static GEStatus convolve_block(GEContext *context, size_t block) {
    const LayerTiling *tiling = GEContextGetTilingData(context);
    ConvCall call = stage_call(context, &tiling->stage, 0);
    call.residual = GEContextGetInputData(context, PORT_RESIDUAL);
    Range rows = grid_rows(&tiling->grid, block), channels = {SIZE_MAX, 0};
    for (Range strips = grid_strips(&tiling->grid, block); strips.start < strips.end;) {
        size_t product;
        Range columns = take_strips(&tiling->grid, &strips, &product);
        ConvBlock part = {rows.start, rows.end, product, columns.start, columns.end};
        if (tiling->winograd.side)
            winograd_kernels(isa_of(context))->convolve(&call, &tiling->winograd, &part);
        else
            conv_kernels(isa_of(context))->convolve(&call, &part);
        channels.start = MIN(channels.start, product * tiling->grid.columns + columns.start);
        channels.end = product * tiling->grid.columns + columns.end;
    }
    if (context->node->tail) run_tail(context, tiling, rows, channels);
    return GE_SUCCESS;
}

const GEOpDef conv_single_ops[] = {LAYER_DEF("_Conv", .tiling = tile_layer, .kernel = convolve_block), {0}};
