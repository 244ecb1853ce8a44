/* ONNX's operators over sliding windows. */
#include "kernels/image/search.h"
#include "ops/image/window.h"
#include "ops/movement/layout.h"

/* A list attribute that is empty or has `count` entries. */
static GEStatus read_entries(GEContext *context, const char *name, int count, Integers *out_list) {
    *out_list = attr_integers(context, name);
    REQUIRE(context, !out_list->count || out_list->count == (size_t)count, "%s must have %d entries, not %zu", name,
            count, out_list->count);
    return GE_SUCCESS;
}

static int64_t entry_or(Integers list, int index, int64_t otherwise) {
    return list.count ? list.items[index] : otherwise;
}

/* The windows as the attributes give them, not yet placed. */
static GEStatus read_attributes(GEContext *context, Windows *out_windows) {
    const GEShape *shape = input(context, 0)->shape;
    int spatial = shape->rank - 2;
    REQUIRE(context, spatial >= 1, "X needs a batch, channels and a further axis, but has shape %s", SHAPE_TEXT(shape));
    Integers sizes, strides, dilations, pads;
    TRY(read_entries(context, "kernel_shape", spatial, &sizes));
    TRY(read_entries(context, "strides", spatial, &strides));
    TRY(read_entries(context, "dilations", spatial, &dilations));
    TRY(read_entries(context, "pads", 2 * spatial, &pads));
    *out_windows = unit_windows(shape);
    for (int i = 0; i < spatial; i++)
        out_windows->at[2 + i] =
            (Window){shape->dims[2 + i],        entry_or(sizes, i, 0), entry_or(strides, i, 1),
                     entry_or(dilations, i, 1), entry_or(pads, i, 0),  entry_or(pads, spatial + i, 0)};
    return GE_SUCCESS;
}

static GEStatus read_windows(GEContext *context, Windows *out_windows) {
    AutoPad padding;
    TRY(attr_auto_pad(context, &padding));
    TRY(read_attributes(context, out_windows));
    Rounding rounding = padding != PAD_NONE && GEContextGetInt(context, "ceil_mode") ? ROUND_UP_INSIDE : ROUND_DOWN;
    for (int axis = 2; axis < input(context, 0)->shape->rank; axis++)
        TRY(place_window(context, &out_windows->at[axis], padding, rounding));
    return GE_SUCCESS;
}

static GEStatus expand_max_pool(GEContext *context) {
    GEValue *x = input(context, 0);
    const GEShape *shape = x->shape;
    Windows windows;
    TRY(read_windows(context, &windows));
    REQUIRE(context, shape->rank <= 2 + MAX_SPATIAL_RANK, "X may have %d spatial axes, but has shape %s",
            MAX_SPATIAL_RANK, SHAPE_TEXT(shape));
    TRY(set_output_in_input_dtype(context, 0, add_pool(context, x, FOLD_MAX, &windows)));

    /* The indices count through the whole tensor. */
    GEValue *positions = add_maximum_positions(context, x, &windows, GEContextGetInt(context, "storage_order"));
    GEShape planes = *shape;
    for (int axis = 2; axis < shape->rank; axis++) planes.dims[axis] = 1;
    GEValue *numbers = add_reshape(context, add_counting(context, GE_DT_INT64, GEShapeGetShapeSize(&planes)), &planes);
    GEValue *starts =
        ELEMENT(context, MUL, numbers, add_integer(context, (int64_t)shape_product(shape, 2, shape->rank)));
    return GEContextSetOutput(context, 1, ELEMENT(context, ADD, add_cast(context, positions, GE_DT_INT64), starts));
}

static GEStatus expand_average_pool(GEContext *context) {
    GEValue *x = input(context, 0);
    Windows windows;
    TRY(read_windows(context, &windows));
    GEValue *counts = add_cell_counts(context, x, &windows, GEContextGetInt(context, "count_include_pad"));
    return set_output_in_input_dtype(context, 0,
                                     ELEMENT(context, DIV, add_pool(context, x, FOLD_SUM, &windows), counts));
}

static GEStatus expand_lp_pool(GEContext *context) {
    Windows windows;
    TRY(read_windows(context, &windows));
    int64_t p;
    TRY(attr_norm_order(context, &p));
    GEValue *sums = add_pool(context, add_norm_term(context, input(context, 0), p), FOLD_SUM, &windows);
    return set_output_in_input_dtype(context, 0, add_norm_root(context, sums, p));
}

/* x^beta. Two square roots give the usual exponent far faster than pow. */
static GEValue *add_power(GEContext *context, GEValue *x, float beta) {
    if (beta != 0.75f) return ELEMENT(context, POW, x, add_scalar_like(context, x, beta));
    GEValue *root = ELEMENT(context, SQRT, x);
    return ELEMENT(context, MUL, root, ELEMENT(context, SQRT, root));
}

static GEStatus expand_lrn(GEContext *context) {
    const GEShape *shape = input(context, 0)->shape;
    int axis;
    TRY(find_channel_axis(context, shape, NULL, &axis));
    Windows windows = unit_windows(shape);
    int64_t size = windows.at[axis].size = GEContextGetInt(context, "size");
    TRY(place_window(context, &windows.at[axis], PAD_SAME_UPPER, ROUND_DOWN));
    GEValue *x = add_widened(context, input(context, 0));
    GEValue *sums = add_pool(context, add_norm_term(context, x, 2), FOLD_SUM, &windows);
    GEValue *scaled =
        ELEMENT(context, MUL, sums, add_scalar_like(context, x, GEContextGetFloat(context, "alpha") / (double)size));
    GEValue *base = ELEMENT(context, ADD, scaled, add_scalar_like(context, x, GEContextGetFloat(context, "bias")));
    return set_output_in_input_dtype(
        context, 0, ELEMENT(context, DIV, x, add_power(context, base, GEContextGetFloat(context, "beta"))));
}

/* The shape that pooling with the attributes' windows started from. */
static GEStatus find_unpooled_shape(GEContext *context, GEShape *out_shape) {
    Windows windows;
    TRY(read_attributes(context, &windows));
    *out_shape = *input(context, 0)->shape;
    for (int axis = 2; axis < out_shape->rank; axis++) {
        Window window = windows.at[axis];
        REQUIRE(context, window.length <= INT32_MAX, "an axis may have %d elements here, not %lld", INT32_MAX,
                (long long)window.length);
        window.length = INT32_MAX; /* so that placing it checks only the attributes */
        TRY(place_window(context, &window, PAD_AS_GIVEN, ROUND_DOWN));
        out_shape->dims[axis] =
            MAX((out_shape->dims[axis] - 1) * window.stride + window.size - window.before - window.after, 0);
    }
    REQUIRE(context, GEShapeGetShapeSize(out_shape) >= 0, "the result of shape %s is too large", SHAPE_TEXT(out_shape));
    return GE_SUCCESS;
}

/* As in ONNX's reference, the indices count through the inferred shape, which is then padded to output_shape. */
static GEStatus expand_max_unpool(GEContext *context) {
    GEValue *x = input(context, 0), *indices = input(context, 1);
    REQUIRE(context, GEShapeEqual(indices->shape, x->shape), "I must have the shape of X, %s, not %s",
            SHAPE_TEXT(x->shape), SHAPE_TEXT(indices->shape));
    GEShape shape;
    TRY(find_unpooled_shape(context, &shape));
    GEValue *zeros = add_zeros(context, x->dtype, &GE_SHAPE(GEShapeGetShapeSize(&shape)));
    GEValue *y = GE_APPLY(context, "ScatterElements", zeros, add_flat(context, indices), add_flat(context, x));
    y = add_reshape(context, y, &shape);
    Integers wanted;
    TRY(read_integers(context, 2, &wanted));
    if (!wanted.count) return GEContextSetOutput(context, 0, y);
    REQUIRE(context, wanted.count == (size_t)shape.rank, "output_shape must have %d entries, not %zu", shape.rank,
            wanted.count);
    Padding padding = {0};
    for (size_t axis = 0; axis < wanted.count; axis++) {
        REQUIRE(context, wanted.items[axis] >= shape.dims[axis], "output_shape must be at least %s",
                SHAPE_TEXT(&shape));
        padding.after[axis] = wanted.items[axis] - shape.dims[axis];
    }
    return GEContextSetOutput(context, 0, add_pad(context, y, &padding));
}

#define WINDOW_ATTRS "kernel_shape: ListInt, strides: ListInt?, pads: ListInt?"
#define POOL_ATTRS WINDOW_ATTRS ", dilations: ListInt?, auto_pad: String = \"NOTSET\", ceil_mode: Int = 0, "

const GEOpDef onnx_pool_ops[] = {
    GE_OP_DEF("OnnxMaxPool", .summary = "ONNX MaxPool: the maximum of each window, and its index.", .inputs = "X",
              .outputs = "Y, Indices", .attrs = POOL_ATTRS "storage_order: Int = 0", .dtypes = GE_DTYPES_NUMBER,
              .expand = expand_max_pool),
    GE_OP_DEF("OnnxAveragePool", .summary = "ONNX AveragePool: the mean of each window.", .inputs = "X", .outputs = "Y",
              .attrs = POOL_ATTRS "count_include_pad: Int = 0", .dtypes = GE_DTYPES_FLOAT,
              .expand = expand_average_pool),
    GE_OP_DEF("OnnxLpPool", .summary = "ONNX LpPool: the p-norm of each window.", .inputs = "X", .outputs = "Y",
              .attrs = POOL_ATTRS "p: Int = 2", .dtypes = GE_DTYPES_FLOAT, .expand = expand_lp_pool),
    GE_OP_DEF("OnnxLRN", .summary = "ONNX LRN: divides by a power of the squares of the neighbouring channels.",
              .inputs = "X", .outputs = "Y",
              .attrs = "size: Int, alpha: Float = 1e-4, beta: Float = 0.75, bias: Float = 1", .dtypes = GE_DTYPES_FLOAT,
              .expand = expand_lrn),
    GE_OP_DEF("OnnxMaxUnpool", .summary = "ONNX MaxUnpool: puts pooled values back at their indices, among zeros.",
              .inputs = "X, I, output_shape?", .outputs = "output", .attrs = WINDOW_ATTRS,
              .value_inputs = "output_shape", .dtypes = GE_DTYPES_NUMBER, .expand = expand_max_unpool),
    {0}};
