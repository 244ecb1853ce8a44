/* The reducing operators. */
#include "ops/movement/layout.h"
#include "ops/reduce/reduction.h"

#include <math.h>

/* The first four are the FoldOperations. */
enum { MEAN = FOLD_MIN + 1, ALL, ANY, L1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

static GEValue *add_sum(GEContext *context, GEValue *x, uint32_t axes) {
    return add_reduction(context, x, FOLD_SUM, axes);
}

/* Shifting by the maximum keeps exp from overflowing; an infinite maximum would make NaN of the right answer. */
static GEValue *add_log_sum_exp(GEContext *context, GEValue *x, uint32_t axes) {
    GEValue *peak = add_reduction(context, x, FOLD_MAX, axes);
    GEValue *is_finite = ELEMENT(context, LESS, ELEMENT(context, ABS, peak), add_scalar_like(context, x, INFINITY));
    GEValue *shift = ELEMENT(context, SELECT, is_finite, peak, add_scalar_like(context, x, 0));
    GEValue *sum = add_sum(context, ELEMENT(context, EXP, ELEMENT(context, SUB, x, shift)), axes);
    return ELEMENT(context, ADD, ELEMENT(context, LOG, sum), shift);
}

static GEValue *add_variant(GEContext *context, GEValue *x, uint32_t axes) {
    int variant = variant_of(context);
    switch (variant) {
    case MEAN: return add_mean(context, x, axes);
    case ALL: return add_reduction(context, add_cast(context, x, GE_DT_BOOL), FOLD_MIN, axes);
    case ANY: return add_reduction(context, add_cast(context, x, GE_DT_BOOL), FOLD_MAX, axes);
    case L1: return add_sum(context, add_norm_term(context, x, 1), axes);
    case L2:
        return add_norm_root(context, add_sum(context, add_norm_term(context, add_as_real(context, x), 2), axes), 2);
    case SUM_SQUARE: return add_sum(context, add_norm_term(context, x, 2), axes);
    case LOG_SUM: return ELEMENT(context, LOG, add_sum(context, add_as_real(context, x), axes));
    case LOG_SUM_EXP: return add_log_sum_exp(context, add_as_real(context, x), axes);
    default: return add_reduction(context, x, (FoldOperation)variant, axes);
    }
}

static GEStatus reduce_over(GEContext *context, Integers list, bool keeps_dims, bool none_means_all) {
    GEValue *x = input(context, 0);
    uint32_t axes;
    TRY(resolve_axes(context, list.items, list.count, x->shape->rank, &axes));
    if (!list.count && none_means_all) axes = axes_between(0, x->shape->rank);
    bool is_logical = variant_of(context) == ALL || variant_of(context) == ANY;
    GEValue *y = add_cast(context, add_variant(context, x, axes), is_logical ? GE_DT_BOOL : x->dtype);
    return set_output_by_rank(context, keeps_dims ? y : add_without_axes(context, y, axes));
}

static GEStatus expand_reduce(GEContext *context) {
    Integers axes;
    TRY(read_integers(context, 1, &axes));
    const GEAttr *is_noop = GEContextGetAttr(context, "noop_with_empty_axes");
    return reduce_over(context, axes, GEContextGetBool(context, "keep_dims"), is_noop && !is_noop->integer);
}

static GEStatus expand_onnx_reduce(GEContext *context) {
    Integers axes = attr_integers(context, "axes");
    if (input(context, 1)) TRY(read_integers(context, 1, &axes));
    return reduce_over(context, axes, GEContextGetInt(context, "keepdims"),
                       !GEContextGetInt(context, "noop_with_empty_axes"));
}

static GEStatus find_spatial_axes(GEContext *context, uint32_t *out_axes) {
    int channels;
    TRY(find_channel_axis(context, input(context, 0)->shape, NULL, &channels));
    *out_axes = axes_between(1, input(context, 0)->shape->rank) & ~axis_bit(channels);
    return GE_SUCCESS;
}

static GEStatus expand_global_pool(GEContext *context) {
    uint32_t axes;
    TRY(find_spatial_axes(context, &axes));
    return set_output_in_input_dtype(context, 0, add_variant(context, input(context, 0), axes));
}

static GEStatus expand_global_lp_pool(GEContext *context) {
    uint32_t axes;
    int64_t p;
    TRY(find_spatial_axes(context, &axes));
    TRY(attr_norm_order(context, &p));
    GEValue *sum = add_sum(context, add_norm_term(context, input(context, 0), p), axes);
    return set_output_in_input_dtype(context, 0, add_norm_root(context, sum, p));
}

#define REDUCE(type, what, kind, types, more_attrs)                                                                    \
    GE_OP_DEF(type, .summary = what " along the given axes.", .inputs = "x, axes", .outputs = "y",                     \
              .attrs = "keep_dims: Bool = false" more_attrs, .value_inputs = "axes", .dtypes = (types),                \
              .variant = (kind), .expand = expand_reduce)
#define REDUCE_NUMBERS(type, what, kind, types) REDUCE(type, what, kind, types, ", noop_with_empty_axes: Bool = true")

#define ONNX_REDUCE(type, what, kind, types)                                                                           \
    GE_OP_DEF("Onnx" type, .summary = "ONNX " type ": " what " along axes.", .inputs = "data, axes?",                  \
              .outputs = "reduced", .attrs = "axes: ListInt?, keepdims: Int = 1, noop_with_empty_axes: Int = 0",       \
              .value_inputs = "axes", .dtypes = (types), .variant = (kind), .expand = expand_onnx_reduce)

#define GLOBAL_POOL(type, what, ...)                                                                                   \
    GE_OP_DEF(type, .summary = what " of each channel of each image.", .inputs = "x", .outputs = "y",                  \
              .dtypes = GE_DTYPES_FLOAT, __VA_ARGS__)

const GEOpDef reduce_ops[] = {
    REDUCE_NUMBERS("ReduceSum", "The sum", FOLD_SUM, GE_DTYPES_NUMBER),
    REDUCE_NUMBERS("ReduceMean", "The mean", MEAN, GE_DTYPES_NUMBER),
    REDUCE_NUMBERS("ReduceMax", "The maximum", FOLD_MAX, GE_DTYPES_ALL),
    REDUCE_NUMBERS("ReduceMin", "The minimum", FOLD_MIN, GE_DTYPES_ALL),
    REDUCE_NUMBERS("ReduceProd", "The product", FOLD_PRODUCT, GE_DTYPES_NUMBER),
    REDUCE("ReduceAll", "Whether every element is non-zero", ALL, GE_DTYPES_ALL, ""),
    REDUCE("ReduceAny", "Whether any element is non-zero", ANY, GE_DTYPES_ALL, ""),
    GLOBAL_POOL("GlobalAveragePool", "The mean", .variant = MEAN, .expand = expand_global_pool),

    ONNX_REDUCE("ReduceSum", "the sum", FOLD_SUM, GE_DTYPES_NUMBER),
    ONNX_REDUCE("ReduceMean", "the mean", MEAN, GE_DTYPES_NUMBER),
    ONNX_REDUCE("ReduceMax", "the maximum", FOLD_MAX, GE_DTYPES_ALL),
    ONNX_REDUCE("ReduceMin", "the minimum", FOLD_MIN, GE_DTYPES_ALL),
    ONNX_REDUCE("ReduceProd", "the product", FOLD_PRODUCT, GE_DTYPES_NUMBER),
    ONNX_REDUCE("ReduceL1", "the sum of magnitudes", L1, GE_DTYPES_NUMBER),
    ONNX_REDUCE("ReduceL2", "the Euclidean norm", L2, GE_DTYPES_NUMBER),
    ONNX_REDUCE("ReduceSumSquare", "the sum of squares", SUM_SQUARE, GE_DTYPES_NUMBER),
    ONNX_REDUCE("ReduceLogSum", "the logarithm of the sum", LOG_SUM, GE_DTYPES_NUMBER),
    ONNX_REDUCE("ReduceLogSumExp", "the logarithm of the sum of exponentials", LOG_SUM_EXP, GE_DTYPES_NUMBER),
    GLOBAL_POOL("OnnxGlobalAveragePool", "ONNX GlobalAveragePool: the mean", .variant = MEAN,
                .expand = expand_global_pool),
    GLOBAL_POOL("OnnxGlobalMaxPool", "ONNX GlobalMaxPool: the maximum", .variant = FOLD_MAX,
                .expand = expand_global_pool),
    GLOBAL_POOL("OnnxGlobalLpPool", "ONNX GlobalLpPool: the p-norm", .attrs = "p: Int = 2",
                .expand = expand_global_lp_pool),
    {0}};
