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

static size_t l2_floats(const GEContext *context) {
    return GEContextGetPlatformInfo(context)->l2_bytes / sizeof(float);
}

/* For one multiply-add in one of so many columns, which may leave lanes idle. */
static double lane_nanoseconds(const GEContext *context, size_t columns) {
    return MULTIPLY_NANOSECONDS * (double)divide_up(columns, gemm_kernels(isa_of(context))->lanes) / (double)columns;
}

/* About what share of the taps meet the input, and not padding or the gaps of a transposed convolution. */
static double share_of_taps(const Conv *conv) {
    if (conv->is_transposed)
        return 1 / ((double)conv->axes[0].stride * (double)conv->axes[1].stride * (double)conv->axes[2].stride);
    double share = 1;
    for (const ConvAxis *axis = conv->axes; axis < conv->axes + CONV_AXES; axis++) {
        double pad = (double)axis->pad;
        share *= MAX(1 - pad * pad / (double)axis->kernel / (double)axis->input, 0.3);
    }
    return share;
}

static GridCosts plain_costs(const GEContext *context, const Conv *conv) {
    size_t columns = conv_columns(conv), x_floats = conv_x_channels(conv); /* that each output pixel adds */
    for (const ConvAxis *axis = conv->axes; axis < conv->axes + CONV_AXES && !conv->is_transposed; axis++)
        x_floats *= (size_t)MIN(axis->kernel, axis->stride);
    double depth = (double)conv_depth(conv), measuring = conv->method == CONV_BY_PAIRS ? 0.05 * depth : 0;
    bool waits_for_loads = conv->lane_group || conv->method == CONV_BY_DOTS || conv->method == CONV_BY_PIXELS;
    double multiply = waits_for_loads ? 2 * lane_nanoseconds(context, 64) : lane_nanoseconds(context, columns);
    return (GridCosts){
        .rows = conv_pixels(conv),
        .max_block_rows = MIN(MAX(l2_floats(context) / 2 / (x_floats + MIN(columns, 256)), 64), 2048),
        .products = conv_products(conv),
        .columns = columns,
        .strip_columns = gemm_kernels(isa_of(context))->panel_columns,
        .element = (depth * share_of_taps(conv) + 4) * multiply,
        .row = (conv->groups > 1 ? 2 : (double)x_floats * FETCH_NANOSECONDS) + measuring,
        .column = depth * FETCH_NANOSECONDS / 3, /* the tile fetches the filter ahead */
    };
}

bool suits_winograd(const GEContext *context, const Conv *conv) {
    int64_t taps = conv->axes[CONV_WIDTH].kernel;
    for (const ConvAxis *axis = &conv->axes[CONV_HEIGHT]; axis < conv->axes + CONV_AXES; axis++)
        if (axis->kernel != taps || axis->stride != 1 || axis->dilation != 1) return false;
    const Options *options = context->ir->options;
    return (taps == 3 || taps == 5) && conv_is_planar(conv) && conv->method == CONV_BY_TILE && !conv->lane_group &&
           options->fusion && options_allow(options, "Winograd");
}

static WinogradPlan plan_winograd(const GEContext *context, const Conv *conv, size_t side) {
    size_t inputs = (size_t)conv->inputs, columns = MIN((size_t)conv->outputs, WINOGRAD_STRIP);
    size_t point_floats = l2_floats(context) / winograd_points(conv, side);
    WinogradPlan plan = {side, .depth = even_part(inputs, MAX(point_floats * 5 / 8 / columns, 32))};

    /* A filter that is transformed again for each batch asks for large batches, even if they crowd the cache. */
    size_t batch = point_floats / (plan.depth + columns);
    if (winograd_filter_stays(conv, &plan, (size_t)conv->outputs)) batch /= 3;
    plan.batch = round_up(MIN(MIN(MAX(batch, 24), 64), winograd_squares(conv, side)), WINOGRAD_BATCH_STEP);
    return plan;
}

static GridCosts winograd_costs(const GEContext *context, const Conv *conv, const WinogradPlan *plan) {
    enum { INPUT_COST = 5, OUTPUT_COST = 6 }; /* of transforming one point, in multiply-adds */
    size_t columns = (size_t)conv->outputs, squares = winograd_squares(conv, plan->side);
    double inputs = (double)conv->inputs, points = (double)winograd_points(conv, plan->side);
    double multiply = points * lane_nanoseconds(context, columns);
    double filter = (double)(1 + conv->axes[CONV_WIDTH].kernel) * inputs * multiply;
    double input = INPUT_COST * points * lane_nanoseconds(context, (size_t)conv->inputs) +
                   (double)(2 * plan->side * plan->side) * FETCH_NANOSECONDS;
    GridCosts costs = {
        .rows = squares,
        .max_block_rows = MAX(plan->batch, l2_floats(context) / 16 / MIN(columns, WINOGRAD_STRIP)),
        .products = (size_t)conv->groups,
        .columns = columns,
        .strip_columns = WINOGRAD_STRIP,
        .element = (1.1 * inputs + OUTPUT_COST) * multiply,
        .row = inputs * input,
        .column = filter + (double)conv_depth(conv) * FETCH_NANOSECONDS,
    };
    if (squares < WINOGRAD_BATCH_STEP) costs.column += filter; /* so few rows wait for the transformed filter */
    if (squares > plan->batch && !winograd_filter_stays(conv, plan, columns))
        costs.element += filter / (double)plan->batch;
    return costs;
}

/* On one thread, since the choice of algorithm decides the bits. */
static double total_nanoseconds(const GridCosts *costs) {
    double rows = (double)costs->rows, columns = (double)costs->columns;
    return (double)costs->products * (rows * columns * costs->element + rows * costs->row + columns * costs->column);
}

/* The plan that beats `best`, whose place its costs then take, or one with a side of 0. */
static WinogradPlan choose_winograd(const GEContext *context, const Conv *conv, GridCosts *best) {
    WinogradPlan chosen = {0};
    double to_beat = 0.9 * total_nanoseconds(best) - 2000; /* a small gain is not worth the lost precision */
    for (size_t side = 2; winograd_reach(conv, side) <= WINOGRAD_MAX_REACH; side += 2) {
        WinogradPlan plan = plan_winograd(context, conv, side);
        GridCosts costs = winograd_costs(context, conv, &plan);
        if (total_nanoseconds(&costs) >= to_beat) continue;
        chosen = plan;
        *best = costs;
        to_beat = total_nanoseconds(&costs);
    }
    return chosen;
}

static bool may_overwrite_residual(const Node *node, size_t output, size_t position) {
    return position == PORT_RESIDUAL;
}

static GEStatus tile_layer(GEContext *context) {
    LayerTiling tiling = {layer_of(context->node).stages[0]};
    const Conv *conv = &tiling.stage.conv;
    GridCosts best = plain_costs(context, conv);
    if (suits_winograd(context, conv)) tiling.winograd = choose_winograd(context, conv, &best);
    tiling.grid = plan_grid(context, &best);

    /* Partial sums, and squares that are done again, would overwrite the residual before it is read. */
    bool stores_partial_sums = conv->method == CONV_BY_PAIRS && paired_parts(conv_depth(conv), conv_stretch(conv)) > 1;
    if (!tiling.winograd.side && !stores_partial_sums) context->node->launch->may_overwrite = may_overwrite_residual;
    GEContextSetTilingKey(context, tiling.winograd.side);
    GEContextSetBlockDim(context, grid_blocks(&tiling.grid));
    GEContextSetScratchSize(context, tiling.winograd.side ? winograd_scratch(conv, &tiling.winograd).bytes
                                                          : conv_scratch_bytes(conv, tiling.grid.rows.per_block));
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

/* ---- Running ---- */

static void run_tail(const GEContext *context, const LayerTiling *tiling, Range rows, Range channels) {
    const Conv *conv = &tiling->stage.conv;
    size_t side = tiling->winograd.side, width = (size_t)conv->axes[CONV_WIDTH].output;
    if (!side) {
        run_tail_on_rectangle(context, conv_y_channels(conv), rows, channels);
        return;
    }
    while (rows.start < rows.end) {
        Square square = winograd_square(conv, side, rows.start);
        size_t pixels = MIN((rows.end - rows.start) * side, width - square.left);
        for (size_t i = 0, pixel = square.first_pixel; i < square.height; i++, pixel += width)
            run_tail_on_rectangle(context, conv_y_channels(conv), (Range){pixel, pixel + pixels}, channels);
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

const GEOpDef conv_single_ops[] = {
    LAYER_DEF("_Conv", .infer_shape = infer_layer, .tiling = tile_layer, .kernel = convolve_block), {0}};
