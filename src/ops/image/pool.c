/* GE's pooling operators and their gradients. */
#include "ops/image/plane.h"
#include "ops/image/taps.h"
#include "ops/image/window.h"
#include "ops/movement/layout.h"

typedef struct {
    Windows windows;
    int height_axis;
} Pooling;

static GEStatus read_four(GEContext *context, const char *name, const int64_t **out_values) {
    Integers list = attr_integers(context, name);
    REQUIRE(context, list.count == 4, "%s must have 4 entries, not %zu", name, list.count);
    *out_values = list.items;
    return GE_SUCCESS;
}

static GEStatus read_pooling(GEContext *context, const GEShape *shape, Rounding ceil_rounding, Pooling *out_pooling) {
    enum { VALID, SAME, CALCULATED };
    TRY(find_height_axis(context, shape, GEContextGetStr(context, "data_format"), &out_pooling->height_axis));
    out_pooling->windows = unit_windows(shape);
    Window *windows = out_pooling->windows.at, *spatial = windows + out_pooling->height_axis;
    if (GEContextGetBool(context, "global_pooling")) {
        for (int i = 0; i < 2; i++) spatial[i].size = spatial[i].length, spatial[i].count = 1;
        return GE_SUCCESS;
    }
    int mode;
    TRY(GEContextGetAttr(context, "padding_mode")
            ? attr_choice(context, "padding_mode", CHOICES("VALID", "SAME", "CALCULATED"), &mode)
            : attr_choice(context, "padding", CHOICES("VALID", "SAME"), &mode));
    const int64_t *sizes, *strides, *pads;
    TRY(read_four(context, "ksize", &sizes));
    TRY(read_four(context, "strides", &strides));
    if (mode == CALCULATED) {
        TRY(read_four(context, "pads", &pads));
        for (size_t i = 0; i < 2; i++) spatial[i].before = pads[2 * i], spatial[i].after = pads[2 * i + 1];
    }
    Rounding rounding = mode == CALCULATED && GEContextGetBool(context, "ceil_mode") ? ceil_rounding : ROUND_DOWN;
    for (int axis = 0; axis < 4; axis++) {
        if (axis != out_pooling->height_axis && axis != out_pooling->height_axis + 1) {
            REQUIRE(context, sizes[axis] == 1 && strides[axis] == 1,
                    "ksize and strides must be 1 for the batch and the channels, not %lld and %lld on axis %d",
                    (long long)sizes[axis], (long long)strides[axis], axis);
            continue;
        }
        windows[axis].size = sizes[axis];
        windows[axis].stride = strides[axis];
        TRY(place_window(context, &windows[axis], mode == SAME ? PAD_SAME_UPPER : PAD_AS_GIVEN, rounding));
    }
    return GE_SUCCESS;
}

static GEStatus expand_max_pool(GEContext *context) {
    Pooling pooling;
    TRY(read_pooling(context, input(context, 0)->shape, ROUND_UP_INSIDE, &pooling));
    return set_output_in_input_dtype(context, 0, add_pool(context, input(context, 0), FOLD_MAX, &pooling.windows));
}

/* What AvgPool and AvgPoolV2 divide each window's sum by. */
static GEValue *add_divisors(GEContext *context, const GEValue *like, const Pooling *pooling) {
    const GEAttr *is_exclusive = GEContextGetAttr(context, "exclusive");
    int64_t fixed = GEContextGetInt(context, "divisor_override");
    return fixed ? GEContextAddScalar(context, compute_dtype(like->dtype), (double)fixed)
                 : add_cell_counts(context, like, &pooling->windows, is_exclusive && !is_exclusive->integer);
}

static GEStatus expand_avg_pool(GEContext *context) {
    GEValue *x = input(context, 0);
    Pooling pooling;
    TRY(read_pooling(context, x->shape, ROUND_UP, &pooling));
    GEValue *sums = add_pool(context, x, FOLD_SUM, &pooling.windows);
    return set_output_in_input_dtype(context, 0, ELEMENT(context, DIV, sums, add_divisors(context, x, &pooling)));
}

static GEStatus require_pooled(GEContext *context, size_t position, const GEShape *shape, const Pooling *pooling) {
    GEShape pooled = pooled_shape(shape, &pooling->windows);
    const GEShape *given = input(context, position)->shape;
    REQUIRE(context, GEShapeEqual(given, &pooled), "input %zu must have the pooled shape %s, not %s", position,
            SHAPE_TEXT(&pooled), SHAPE_TEXT(given));
    return GE_SUCCESS;
}

static GEStatus expand_max_pool_grad(GEContext *context) {
    GEValue *x = input(context, 0);
    TRY(require_same_dtype(context, 2, 0));
    Pooling pooling;
    TRY(read_pooling(context, x->shape, ROUND_UP_INSIDE, &pooling));
    TRY(require_pooled(context, 1, x->shape, &pooling));
    TRY(require_pooled(context, 2, x->shape, &pooling));
    int axis = pooling.height_axis;
    for (const Window *window = &pooling.windows.at[axis]; window <= &pooling.windows.at[axis + 1]; window++)
        REQUIRE(context, MAX(window->before, window->after) < MAX(window->size, 1),
                "pads must be smaller than the window of %lld", (long long)window->size);
    return set_output_in_input_dtype(context, 0,
                                     add_maximum_gradient(context, x, input(context, 2), axis, &pooling.windows));
}

static int64_t most_covering_windows(const Window *window) { return (window->size - 1) / window->stride + 1; }

/* A weight of 1 for each window that covers the element. */
static int64_t find_covering_windows(const void *state, int64_t element, double *out_weights) {
    const Window *window = state;
    int64_t taps = most_covering_windows(window), first = (element + window->before) / window->stride - taps + 1;
    for (int64_t index = first; index < first + taps; index++) {
        out_weights[index - first] =
            index >= 0 && index < window->count && element + window->before - index * window->stride < window->size;
    }
    return first;
}

static GEStatus expand_avg_pool_grad(GEContext *context) {
    Integers dims;
    TRY(read_integers(context, 0, &dims));
    REQUIRE(context, dims.count == 4, "orig_input_shape must have 4 entries, not %zu", dims.count);
    GEShape shape = GE_SHAPE(dims.items[0], dims.items[1], dims.items[2], dims.items[3]);
    REQUIRE(context, GEShapeGetShapeSize(&shape) >= 0, "orig_input_shape %s is no possible shape", SHAPE_TEXT(&shape));
    Pooling pooling;
    TRY(read_pooling(context, &shape, ROUND_UP, &pooling));
    TRY(require_pooled(context, 1, &shape, &pooling));
    GEValue *gradient = input(context, 1);
    if (!gradient->elements || !GEShapeGetShapeSize(&shape))
        return GEContextSetOutput(context, 0, add_zeros(context, gradient->dtype, &shape));
    AxisTaps taps[4] = {0};
    for (int axis = pooling.height_axis; axis <= pooling.height_axis + 1; axis++) {
        const Window *window = &pooling.windows.at[axis];
        TRY(add_taps(context, compute_dtype(gradient->dtype), window->count, window->length,
                     most_covering_windows(window), find_covering_windows, window, &taps[axis]));
    }
    GEValue *shares = ELEMENT(context, DIV, add_widened(context, gradient), add_divisors(context, gradient, &pooling));
    return GEContextSetOutput(context, 0, add_cast(context, add_resampled(context, shares, taps), gradient->dtype));
}

#define PLAIN_ATTRS "ksize: ListInt, strides: ListInt, padding: String, data_format: String = \"NHWC\""
#define FULL_ATTRS                                                                                                     \
    "ksize: ListInt, strides: ListInt, padding_mode: String = \"CALCULATED\", pads: ListInt = [0, 0, 0, 0], "          \
    "data_format: String = \"NCHW\", global_pooling: Bool = false, ceil_mode: Bool = false"

#define AVERAGE_ATTRS FULL_ATTRS ", exclusive: Bool = true, divisor_override: Int = 0"

const GEOpDef pool_ops[] = {
    GE_OP_DEF("MaxPool", .summary = "The maximum of each window of an image.", .inputs = "x", .outputs = "y",
              .attrs = PLAIN_ATTRS, .dtypes = GE_DTYPES_NUMBER, .expand = expand_max_pool),
    GE_OP_DEF("MaxPoolV3", .summary = "MaxPool with explicit padding, rounding up and global pooling.", .inputs = "x",
              .outputs = "y", .attrs = FULL_ATTRS, .dtypes = GE_DTYPES_NUMBER, .expand = expand_max_pool),
    GE_OP_DEF("AvgPool", .summary = "The mean of each window of an image, without its padding.", .inputs = "x",
              .outputs = "y", .attrs = PLAIN_ATTRS, .dtypes = GE_DTYPES_FLOAT, .expand = expand_avg_pool),
    GE_OP_DEF("AvgPoolV2", .summary = "AvgPool with explicit padding, rounding up and a choice of divisor.",
              .inputs = "x", .outputs = "y", .attrs = AVERAGE_ATTRS, .dtypes = GE_DTYPES_FLOAT,
              .expand = expand_avg_pool),
    GE_OP_DEF("MaxPoolGrad", .summary = "The gradient of MaxPool, which goes to the first maximum of each window.",
              .inputs = "x1, x2, grad", .outputs = "y", .attrs = PLAIN_ATTRS, .dtypes = GE_DTYPES_NUMBER,
              .expand = expand_max_pool_grad),
    GE_OP_DEF("MaxPoolV3Grad", .summary = "The gradient of MaxPoolV3, which goes to the first maximum of each window.",
              .inputs = "orig_input, orig_output, grad", .outputs = "out_grad", .attrs = FULL_ATTRS,
              .dtypes = GE_DTYPES_NUMBER, .expand = expand_max_pool_grad),
    GE_OP_DEF("AvgPoolGrad", .summary = "The gradient of AvgPool.", .inputs = "orig_input_shape, input_grad",
              .outputs = "out_grad", .attrs = PLAIN_ATTRS, .value_inputs = "orig_input_shape",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_avg_pool_grad),
    GE_OP_DEF("AvgPoolV2Grad", .summary = "The gradient of AvgPoolV2.", .inputs = "orig_input_shape, input_grad",
              .outputs = "out_grad", .attrs = AVERAGE_ATTRS, .value_inputs = "orig_input_shape",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_avg_pool_grad),
    {0}};
