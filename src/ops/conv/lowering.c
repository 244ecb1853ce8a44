#include "ops/conv/lowering.h"

#include "ops/conv/internal.h"
#include "ops/matmul/product.h"
#include "ops/movement/layout.h"

#include <inttypes.h>

/* With these limits no position along an axis overflows. */
#define MAX_SETTING INT32_MAX
#define MAX_SIZE (INT64_C(1) << 40)

/* ---- Layouts ---- */

/* Where the roles of an Extent lie in a shape. An image is laid out like one of the first two kinds of filter. */
typedef struct {
    int count, channels, sizes;
} Places;

static Places places_in(FilterLayout layout, int axes) {
    if (layout == FILTER_TAPS_IN_OUT) return (Places){axes + 1, axes, 0};
    return layout == FILTER_OUT_TAPS_IN ? (Places){0, axes + 1, 1} : (Places){0, 1, 2};
}

static FilterLayout image_layout(const ConvSettings *settings) {
    return settings->is_channels_last ? FILTER_OUT_TAPS_IN : FILTER_OUT_IN_TAPS;
}

static GEShape shape_in(FilterLayout layout, int axes, const Extent *extent) {
    Places places = places_in(layout, axes);
    GEShape shape = {axes + 2};
    shape.dims[places.count] = extent->count;
    shape.dims[places.channels] = extent->channels;
    for (int i = 0; i < MIN(axes, CONV_AXES); i++) shape.dims[places.sizes + i] = extent->sizes[i];
    return shape;
}

GEValue *add_filter_relayout(GEContext *context, GEValue *filter, FilterLayout from, FilterLayout to) {
    if (!filter) return NULL;
    int axes = filter->shape->rank - 2;
    Places source = places_in(from, axes);
    Extent sources = {source.count, source.channels, {source.sizes, source.sizes + 1, source.sizes + 2}};
    GEShape permutation = shape_in(to, axes, &sources);
    return add_permute(context, filter, permutation.dims);
}

static GEValue *add_channels_last(GEContext *context, const ConvSettings *settings, GEValue *image, GEDataType dtype) {
    return add_filter_relayout(context, add_cast(context, image, dtype), image_layout(settings), FILTER_OUT_TAPS_IN);
}

/* ---- Checks ---- */

static GEStatus extent_in(const GEContext *context, FilterLayout layout, int axes, const char *name,
                          const GEShape *shape, Extent *out_extent) {
    REQUIRE(context, shape->rank == axes + 2, "%s must have rank %d, but is %s", name, axes + 2, SHAPE_TEXT(shape));
    for (int i = 0; i < shape->rank; i++)
        REQUIRE(context, shape->dims[i] >= 0 && shape->dims[i] <= MAX_SIZE,
                "the dims of %s must be between 0 and 2^40, but are %s", name, SHAPE_TEXT(shape));
    Places places = places_in(layout, axes);
    *out_extent = (Extent){shape->dims[places.count], shape->dims[places.channels]};
    for (int i = 0; i < axes; i++) out_extent->sizes[i] = shape->dims[places.sizes + i];
    return GE_SUCCESS;
}

GEStatus image_extent(const GEContext *context, const ConvSettings *settings, const char *name, const GEShape *shape,
                      Extent *out_extent) {
    return extent_in(context, image_layout(settings), settings->axes, name, shape, out_extent);
}

GEStatus filter_extent(const GEContext *context, const ConvSettings *settings, const GEShape *shape,
                       Extent *out_extent) {
    TRY(extent_in(context, settings->filter_layout, settings->axes, "the filter", shape, out_extent));
    for (int i = 0; i < settings->axes; i++)
        REQUIRE(context, out_extent->sizes[i] >= 1 && out_extent->sizes[i] <= MAX_SETTING,
                "the filter must have between 1 and %d taps along each axis, but is %s", MAX_SETTING,
                SHAPE_TEXT(shape));
    REQUIRE(context, settings->groups >= 1 && settings->groups <= MAX_SETTING,
            "groups must be between 1 and %d, but is %" PRId64, MAX_SETTING, settings->groups);
    return GE_SUCCESS;
}

GEStatus read_settings_list(const GEContext *context, const char *name, size_t count, int64_t lowest,
                            int64_t *out_values) {
    Integers list = attr_integers(context, name);
    REQUIRE(context, list.count == count, "%s must have %zu entries, but has %zu", name, count, list.count);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(context, list.items[i] >= lowest && list.items[i] <= MAX_SETTING,
                "%s must be between %" PRId64 " and %d, but entry %zu is %" PRId64, name, lowest, MAX_SETTING, i,
                list.items[i]);
        out_values[i] = list.items[i];
    }
    return GE_SUCCESS;
}

static const char *filter_layout_name(const ConvSettings *settings) {
    static const char *const names[] = {"[out, in, taps...]", "[out, taps..., in]", "[taps..., in, out]"};
    return names[settings->filter_layout];
}

static GEStatus require_whole_groups(const GEContext *context, const ConvSettings *settings, const Extent *filter) {
    REQUIRE(context, filter->count % settings->groups == 0,
            "the filter's %" PRId64 " output channels must be a multiple of the %" PRId64 " groups", filter->count,
            settings->groups);
    return GE_SUCCESS;
}

/* Beside any other input, a double would lose precision. */
static GEStatus require_operand_dtype(const GEContext *context, const char *name, const GEValue *operand,
                                      const GEValue *x) {
    REQUIRE(context, dtype_in(operand->dtype, GE_DTYPES_HALF | GE_DTYPE(GE_DT_FLOAT) | GE_DTYPE(x->dtype)),
            "%s must be %sfloat32, float16 or bf16, but is %s", name, x->dtype == GE_DT_DOUBLE ? "float64, " : "",
            GEDataTypeName(operand->dtype));
    return GE_SUCCESS;
}

static GEStatus forward_extent(const GEContext *context, const ConvSettings *settings, const Extent *x,
                               const Extent *filter, Extent *out_y) {
    GEShape x_shape = shape_in(image_layout(settings), settings->axes, x),
            filter_shape = shape_in(settings->filter_layout, settings->axes, filter);
    REQUIRE(context, x->channels % settings->groups == 0 && x->channels / settings->groups == filter->channels,
            "the filter %s, read as %s, takes %" PRId64 " channels in each of %" PRId64
            " groups, but the input %s, with channels %s, has %" PRId64,
            SHAPE_TEXT(&filter_shape), filter_layout_name(settings), filter->channels, settings->groups,
            SHAPE_TEXT(&x_shape), settings->is_channels_last ? "last" : "first", x->channels);
    TRY(require_whole_groups(context, settings, filter));
    *out_y = (Extent){x->count, filter->count};
    for (int i = 0; i < settings->axes; i++) {
        int64_t padded = x->sizes[i] + settings->pads_before[i] + settings->pads_after[i],
                reach = filter_reach(settings, filter, i);
        REQUIRE(context, reach <= padded || !x->sizes[i],
                "the filter spans %" PRId64 " along spatial axis %d, but the padded input has only %" PRId64, reach, i,
                padded);
        out_y->sizes[i] = reach > padded ? 0 : (padded - reach) / settings->strides[i] + 1;
    }
    return GE_SUCCESS;
}

GEStatus require_forward_extent(const GEContext *context, const ConvSettings *settings, const Extent *x,
                                const Extent *filter, const Extent *y) {
    Extent expected;
    TRY(forward_extent(context, settings, x, filter, &expected));
    GEShape want = shape_in(image_layout(settings), settings->axes, &expected),
            got = shape_in(image_layout(settings), settings->axes, y);
    REQUIRE(context, GEShapeEqual(&want, &got), "the forward convolution gives %s, but %s came in its place",
            SHAPE_TEXT(&want), SHAPE_TEXT(&got));
    return GE_SUCCESS;
}

GEStatus transposed_size(const GEContext *context, const ConvSettings *settings, const Extent *x, const Extent *filter,
                         int axis, int64_t *out_size) {
    REQUIRE(context, x->sizes[axis] <= MAX_SIZE / settings->strides[axis],
            "the result must be at most 2^40 along spatial axis %d", axis);
    *out_size = (x->sizes[axis] - 1) * settings->strides[axis] + filter_reach(settings, filter, axis);
    return GE_SUCCESS;
}

/* ---- Lowering ---- */

static Conv describe(const ConvSettings *settings, const Extent *x, const Extent *filter, const Extent *y) {
    Conv conv = {x->count, settings->groups, x->channels / settings->groups, y->channels / settings->groups};
    for (int i = 0, user = settings->axes - CONV_AXES; i < CONV_AXES; i++, user++) {
        conv.axes[i] = user < 0 ? (ConvAxis){1, 1, 1, 1, 1, 0}
                                : (ConvAxis){x->sizes[user],
                                             y->sizes[user],
                                             filter->sizes[user],
                                             settings->strides[user],
                                             settings->dilations[user],
                                             settings->pads_before[user]};
    }
    return conv;
}

/* Narrow groups would leave most lanes idle, so several share a vector. Without a lane shuffle only single ones can. */
static int64_t choose_lane_group(const GEContext *context, const Conv *conv) {
    int64_t width = conv->inputs,
            widest = isa_of(context) == GE_ISA_BASELINE ? 1 : (int64_t)gemm_kernels(isa_of(context))->lanes / 2;
    return conv->groups > 1 && conv->outputs == width && width <= widest && !(width & (width - 1)) ? width : 0;
}

/* Filters come from memory and are often too uneven to pair, so it takes a larger product to gain than in a matmul. */
static bool pays_to_pair(const GEContext *context, const Conv *conv) {
    enum { MIN_PIXELS = 100, MIN_DEPTH = 192 };
    return !conv->is_transposed && conv_pixels(conv) >= MIN_PIXELS && conv_stretch(conv) >= MIN_DEPTH &&
           can_pair(context, conv_stretch(conv), (size_t)conv->outputs) && !suits_winograd(context, conv);
}

static ConvMethod choose_method(const GEContext *context, const Conv *conv) {
    enum { LANE_SUM_COST = 12 }; /* in multiply-adds */
    size_t depth = conv_depth(conv), stretch = conv_stretch(conv), lanes = gemm_kernels(isa_of(context))->lanes;
    size_t dot_cost = depth / stretch * divide_up(stretch, lanes) * 3 / 2 + LANE_SUM_COST;
    size_t pixels = MIN(conv_pixels_in_vector(conv, lanes), (size_t)conv->axes[CONV_WIDTH].output / 2);
    if (isa_of(context) != GE_ISA_BASELINE && pixels >= 3) return CONV_BY_PIXELS; /* two do not repay the shuffles */
    if (!conv->lane_group && conv->outputs <= CONV_MAX_DOTS && (size_t)conv->outputs * dot_cost < depth)
        return CONV_BY_DOTS;
    return pays_to_pair(context, conv) ? CONV_BY_PAIRS : CONV_BY_TILE;
}

/* A depthwise convolution with a channel multiplier is a plain one of repeated channels. */
static GEValue *add_repeated_channels(GEContext *context, Conv *conv, GEValue *x) {
    if (!x || conv->groups == 1 || conv->inputs != 1 || conv->outputs == 1 ||
        conv->outputs >= (int64_t)gemm_kernels(isa_of(context))->lanes)
        return x;
    GEShape shape = *x->shape;
    int64_t count = (int64_t)x->elements;
    x = add_strided(context, x, &GE_SHAPE(count, conv->outputs), (const int64_t[]){1, 0}, 0);
    shape.dims[shape.rank - 1] = conv->groups *= conv->outputs;
    conv->outputs = 1;
    return add_reshape(context, x, &shape);
}

static GEValue *add_filter(GEContext *context, const Conv *conv, GEValue *weights, FilterLayout layout) {
    int64_t depth = (int64_t)conv_depth(conv), channels = (int64_t)conv_y_channels(conv);
    Filter filter = {.is_depth_first = layout == FILTER_TAPS_IN_OUT,
                     .taps = layout == FILTER_OUT_IN_TAPS ? (int64_t)conv_taps(conv) : 1,
                     .products = (int64_t)conv_products(conv)};
    filter.matrix = add_reshape(context, add_cast(context, weights, GE_DT_FLOAT),
                                filter.is_depth_first ? &GE_SHAPE(depth, channels) : &GE_SHAPE(channels, depth));
    return add_packed_filter(context, &filter);
}

/* Swaps each group's inputs and outputs, which leaves the taps first. */
static GEValue *add_reversed_filter(GEContext *context, const Conv *conv, GEValue *filter, FilterLayout layout,
                                    bool flips_taps) {
    int64_t taps = (int64_t)conv_taps(conv), channels = conv->groups * conv->inputs, tap = conv->outputs * channels;
    return add_strided(context, add_filter_relayout(context, filter, layout, FILTER_TAPS_IN_OUT),
                       &GE_SHAPE(taps, conv->inputs, conv->groups, conv->outputs),
                       (const int64_t[]){flips_taps ? -tap : tap, 1, conv->inputs, channels},
                       flips_taps ? (taps - 1) * tap : 0);
}

/* Most methods serve only forward convolutions. */
static bool can_run_forward(const Conv *transposed) {
    Conv conv = conv_run_forward(*transposed);
    for (const ConvAxis *axis = conv.axes; axis < conv.axes + CONV_AXES; axis++)
        if (axis->stride != 1 || axis->pad < 0 || axis->pad > MAX_SETTING) return false;
    return true;
}

static GEValue *add_float_layer(GEContext *context, Conv conv, GEValue *x, GEValue *filter, FilterLayout layout,
                                GEValue *bias) {
    if (conv.is_transposed) {
        bool runs_forward = can_run_forward(&conv);
        filter = add_reversed_filter(context, &conv, filter, layout, runs_forward);
        layout = FILTER_TAPS_IN_OUT;
        if (runs_forward) conv = conv_run_forward(conv);
    }
    Layer layer = {add_repeated_channels(context, &conv, x), .count = 1};
    conv.lane_group = choose_lane_group(context, &conv);
    conv.method = choose_method(context, &conv);
    layer.stages[0] = (Stage){conv, .filter = add_filter(context, &conv, filter, layout), .bias = bias};
    return add_layer(context, &layer);
}

static GEValue *add_double_layer(GEContext *context, Conv conv, GEValue *x, GEValue *filter, FilterLayout layout,
                                 GEValue *bias) {
    GEShape shape = conv_output_shape(&conv, filter->shape->rank);
    filter = conv.is_transposed ? add_reversed_filter(context, &conv, filter, layout, true)
                                : add_filter_relayout(context, filter, layout, FILTER_TAPS_IN_OUT);
    GEValue *y = add_reshape(context, add_double_conv(context, conv, x, filter), &shape);
    return bias ? GE_APPLY(context, "Add", y, bias) : y;
}

static GEStatus lower_layer(GEContext *context, const ConvSettings *settings, Conv conv, GEValue *x, GEValue *filter,
                            GEValue *bias) {
    GEDataType dtype = compute_dtype(x->dtype);
    GEShape shape = conv_output_shape(&conv, settings->axes + 2);
    int64_t channels = (int64_t)conv_y_channels(&conv), elements = GEShapeGetShapeSize(&shape);
    REQUIRE(context, elements >= 0, "the result, with its channels last, would be %s, which is too large",
            SHAPE_TEXT(&shape));
    TRY(require_operand_dtype(context, "the filter", filter, x));
    if (bias) {
        TRY(require_operand_dtype(context, "the bias", bias, x));
        REQUIRE(context, bias->elements == (size_t)channels,
                "the bias must have one element for each of %" PRId64 " output channels, but is %s", channels,
                SHAPE_TEXT(bias->shape));
        bias = add_flat(context, add_cast(context, bias, dtype));
    }

    GEValue *y;
    if (elements && x->elements) {
        GEValue *image = add_channels_last(context, settings, x, dtype);
        y = (dtype == GE_DT_DOUBLE ? add_double_layer : add_float_layer)(context, conv, image, filter,
                                                                         settings->filter_layout, bias);
    } else {
        y = bias ? add_broadcast(context, bias, &shape) : add_zeros(context, dtype, &shape);
    }
    y = add_cast(context, y, x->dtype);
    return GEContextSetOutput(context, 0, add_filter_relayout(context, y, FILTER_OUT_TAPS_IN, image_layout(settings)));
}

GEStatus lower_convolution(GEContext *context, const ConvSettings *settings, GEValue *x, GEValue *filter,
                           GEValue *bias) {
    Extent image, weights, result;
    TRY(image_extent(context, settings, "the input", x->shape, &image));
    TRY(filter_extent(context, settings, filter->shape, &weights));
    TRY(forward_extent(context, settings, &image, &weights, &result));
    return lower_layer(context, settings, describe(settings, &image, &weights, &result), x, filter, bias);
}

GEStatus lower_transposed(GEContext *context, const ConvSettings *settings, GEValue *x, GEValue *filter, GEValue *bias,
                          const int64_t *y_sizes) {
    Extent image, weights;
    TRY(image_extent(context, settings, "the input", x->shape, &image));
    TRY(filter_extent(context, settings, filter->shape, &weights));
    REQUIRE(context, image.channels == weights.count,
            "the filter %s, read as %s, reverses %" PRId64 " channels, but the input %s has %" PRId64,
            SHAPE_TEXT(filter->shape), filter_layout_name(settings), weights.count, SHAPE_TEXT(x->shape),
            image.channels);
    TRY(require_whole_groups(context, settings, &weights));
    REQUIRE(context, weights.channels <= MAX_SIZE / settings->groups, "the result must have at most 2^40 channels");
    Extent result = {image.count, weights.channels * settings->groups};
    for (int i = 0; i < settings->axes; i++) {
        REQUIRE(context, y_sizes[i] >= 0 && y_sizes[i] <= MAX_SIZE,
                "the result must be between 0 and 2^40 along spatial axis %d, but would be %" PRId64, i, y_sizes[i]);
        result.sizes[i] = y_sizes[i];
    }
    Conv conv = describe(settings, &image, &weights, &result);
    conv.is_transposed = true;
    return lower_layer(context, settings, conv, x, filter, bias);
}

GEStatus lower_filter_gradient(GEContext *context, const ConvSettings *settings, GEValue *x, GEValue *y_gradient,
                               const Extent *filter, GEValue **out_gradient) {
    Extent image, result;
    TRY(image_extent(context, settings, "the input", x->shape, &image));
    TRY(image_extent(context, settings, "out_backprop", y_gradient->shape, &result));
    TRY(require_forward_extent(context, settings, &image, filter, &result));
    TRY(require_operand_dtype(context, "out_backprop", y_gradient, x));
    GEDataType dtype = compute_dtype(x->dtype);
    GEShape shape = shape_in(FILTER_TAPS_IN_OUT, settings->axes, filter);
    REQUIRE(context, GEShapeGetShapeSize(&shape) >= 0, "a filter of %s is too large", SHAPE_TEXT(&shape));
    if (!x->elements || !y_gradient->elements) {
        *out_gradient = add_zeros(context, dtype, &shape);
        return context->ir->status;
    }
    Conv conv = describe(settings, &image, filter, &result);
    x = add_channels_last(context, settings, x, dtype);
    y_gradient = add_channels_last(context, settings, y_gradient, dtype);
    if (dtype == GE_DT_FLOAT) {
        x = add_repeated_channels(context, &conv, x);
        conv.lane_group = choose_lane_group(context, &conv) == 1;
    }
    GEValue *gradient =
        (dtype == GE_DT_DOUBLE ? add_double_filter_gradient : add_filter_gradient)(context, conv, x, y_gradient);
    *out_gradient = add_reshape(context, gradient, &shape);
    return context->ir->status;
}
