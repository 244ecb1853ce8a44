/* The normalisations whose weights broadcast along the last axes. */
#include "ops/reduce/reduction.h"

static GEStatus require_broadcasts(GEContext *context, const char *name, const GEValue *weight, const GEShape *shape) {
    if (!weight) return GE_SUCCESS;
    GEShape both = *shape;
    REQUIRE(context, broadcast_with(context, &both, weight->shape) == GE_SUCCESS && GEShapeEqual(&both, shape),
            "%s of shape %s must broadcast to %s", name, SHAPE_TEXT(weight->shape), SHAPE_TEXT(shape));
    return GE_SUCCESS;
}

/* Normalises over the axes from `first_axis` on, with the weights from input `gamma` on, and sets output 0. */
static GEStatus normalize_from(GEContext *context, GEValue *x, int64_t first_axis, bool is_centered, size_t gamma,
                               Normalized *out_result) {
    int axis;
    TRY(resolve_axis(context, first_axis, x->shape->rank, &axis));
    NormalizeOptions options = {axes_between(axis, x->shape->rank), GEContextGetFloat(context, "epsilon"), is_centered,
                                input(context, gamma), input(context, gamma + 1)};
    TRY(require_broadcasts(context, "the scale", options.gamma, x->shape));
    TRY(require_broadcasts(context, "the offset", options.beta, x->shape));
    *out_result = add_normalized(context, x, &options);
    return set_output_in_input_dtype(context, 0, out_result->y);
}

static GEValue *add_rstd(GEContext *context, const Normalized *result) {
    return add_inverse_deviation(context, result->variance, GEContextGetFloat(context, "epsilon"));
}

enum { GIVES_VARIANCE, GIVES_RSTD };

static GEStatus expand_layer_norm(GEContext *context) {
    GEValue *x = input(context, 0);
    int params_axis;
    TRY(resolve_axis(context, GEContextGetInt(context, "begin_params_axis"), x->shape->rank, &params_axis));
    Normalized result;
    TRY(normalize_from(context, x, GEContextGetInt(context, "begin_norm_axis"), true, 1, &result));
    GEValue *spread = variant_of(context) == GIVES_RSTD ? add_rstd(context, &result) : result.variance;
    GEDataType dtype = input(context, 1)->dtype;
    TRY(GEContextSetOutput(context, 1, add_cast(context, result.mean, dtype)));
    return GEContextSetOutput(context, 2, add_cast(context, spread, dtype));
}

/* The axes are those that gamma covers. */
static GEStatus rms_norm(GEContext *context, GEValue *x, size_t gamma) {
    const GEShape *covered = input(context, gamma)->shape;
    TRY(require_broadcasts(context, "gamma", input(context, gamma), x->shape));
    Normalized result;
    TRY(normalize_from(context, x, -MAX(covered->rank, 1), false, gamma, &result));
    return GEContextSetOutput(context, 1, add_rstd(context, &result));
}

static GEStatus expand_rms_norm(GEContext *context) { return rms_norm(context, input(context, 0), 1); }

static GEStatus expand_add_rms_norm(GEContext *context) {
    TRY(require_same_dtype(context, 1, 0));
    GEValue *sum =
        GE_APPLY(context, "Add", add_widened(context, input(context, 0)), add_widened(context, input(context, 1)));
    TRY_ADDED(context);
    TRY(rms_norm(context, sum, 2));
    return set_output_in_input_dtype(context, 2, sum);
}

static GEStatus expand_onnx_layer_norm(GEContext *context) {
    enum { ONNX_BFLOAT16 = 16 };
    Normalized result;
    TRY(normalize_from(context, input(context, 0), GEContextGetInt(context, "axis"), true, 1, &result));
    GEDataType stash = GEContextGetInt(context, "stash_type") == ONNX_BFLOAT16 ? GE_DT_BF16 : GE_DT_FLOAT;
    TRY(GEContextSetOutput(context, 1, add_cast(context, result.mean, stash)));
    return GEContextSetOutput(context, 2, add_cast(context, add_rstd(context, &result), stash));
}

static GEStatus expand_onnx_rms_norm(GEContext *context) {
    Normalized result;
    return normalize_from(context, input(context, 0), GEContextGetInt(context, "axis"), false, 1, &result);
}

static GEStatus expand_onnx_mean_variance(GEContext *context) {
    GEValue *x = add_widened(context, input(context, 0));
    Integers list = attr_integers(context, "axes");
    NormalizeOptions options = {.is_centered = true};
    TRY(resolve_axes(context, list.items, list.count, input(context, 0)->shape->rank, &options.axes));
    Normalized moments = add_normalized(context, x, &options);
    GEValue *deviation =
        ELEMENT(context, ADD, ELEMENT(context, SQRT, moments.variance), add_scalar_like(context, x, 1e-9));
    return set_output_in_input_dtype(context, 0,
                                     ELEMENT(context, DIV, ELEMENT(context, SUB, x, moments.mean), deviation));
}

static GEStatus expand_onnx_lp_normalization(GEContext *context) {
    int axis;
    TRY(resolve_axis(context, GEContextGetInt(context, "axis"), input(context, 0)->shape->rank, &axis));
    int64_t p = GEContextGetInt(context, "p");
    REQUIRE(context, p == 1 || p == 2, "p must be 1 or 2, not %lld", (long long)p);
    GEValue *x = add_widened(context, input(context, 0));
    GEValue *norm =
        add_norm_root(context, add_reduction(context, add_norm_term(context, x, p), FOLD_SUM, axis_bit(axis)), p);
    /* A vector of zeros stays one. */
    GEValue *is_zero = ELEMENT(context, EQUAL, norm, add_scalar_like(context, x, 0));
    GEValue *divisor = ELEMENT(context, SELECT, is_zero, add_scalar_like(context, x, 1), norm);
    return set_output_in_input_dtype(context, 0, ELEMENT(context, DIV, x, divisor));
}

#define NORM(type, ...) GE_OP_DEF(type, .dtypes = GE_DTYPES_FLOAT, __VA_ARGS__)
#define LAYER_AXES "begin_norm_axis: Int = 0, begin_params_axis: Int = 0, "
#define ONNX_LAYER_ATTRS "axis: Int = -1, epsilon: Float = 1e-5, stash_type: Int = 1"

const GEOpDef layer_norm_ops[] = {
    NORM("LayerNorm", .summary = "Normalises over the axes from begin_norm_axis on; also gives mean and variance.",
         .inputs = "x, gamma, beta", .outputs = "y, mean, variance", .attrs = LAYER_AXES "epsilon: Float = 1e-7",
         .variant = GIVES_VARIANCE, .expand = expand_layer_norm),
    NORM("LayerNormV3", .summary = "LayerNorm that gives 1 / sqrt(variance + epsilon) in place of the variance.",
         .inputs = "x, gamma, beta", .outputs = "y, mean, rstd", .attrs = LAYER_AXES "epsilon: Float = 1e-5",
         .variant = GIVES_RSTD, .expand = expand_layer_norm),
    NORM("RmsNorm", .summary = "x / sqrt(mean(x^2) + epsilon) * gamma, over the axes that gamma covers.",
         .inputs = "x, gamma", .outputs = "y, rstd", .attrs = "epsilon: Float = 1e-6", .expand = expand_rms_norm),
    NORM("AddRmsNorm", .summary = "RmsNorm of x1 + x2; also gives that sum.", .inputs = "x1, x2, gamma",
         .outputs = "y, rstd, x", .attrs = "epsilon: Float = 1e-6", .expand = expand_add_rms_norm),
    NORM("OnnxLayerNormalization", .summary = "ONNX LayerNormalization: zero mean and unit variance from an axis on.",
         .inputs = "X, Scale, B?", .outputs = "Y, Mean, InvStdDev", .attrs = ONNX_LAYER_ATTRS,
         .expand = expand_onnx_layer_norm),
    NORM("OnnxRMSNormalization", .summary = "ONNX RMSNormalization: unit root mean square from an axis on.",
         .inputs = "X, scale", .outputs = "Y", .attrs = ONNX_LAYER_ATTRS, .expand = expand_onnx_rms_norm),
    NORM("OnnxMeanVarianceNormalization",
         .summary = "ONNX MeanVarianceNormalization: zero mean and unit variance over axes.", .inputs = "X",
         .outputs = "Y", .attrs = "axes: ListInt = [0, 2, 3]", .expand = expand_onnx_mean_variance),
    NORM("OnnxLpNormalization", .summary = "ONNX LpNormalization: unit 1-norm or 2-norm along an axis.",
         .inputs = "input", .outputs = "output", .attrs = "axis: Int = -1, p: Int = 2",
         .expand = expand_onnx_lp_normalization),
    {0}};
