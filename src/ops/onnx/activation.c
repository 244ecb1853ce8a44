/* ONNX's activations that GE lacks, or defines differently. */
#include "ops/onnx/formula.h"

static GEValue *float_attr_like(GEContext *context, const char *name, const GEValue *like) {
    return add_scalar_like(context, like, GEContextGetFloat(context, name));
}

static GEStatus expand_elu(GEContext *context, float alpha, float scale, float input_scale) {
    const GEAttr *attrs =
        GE_ATTRS(GE_FLOAT("alpha", alpha), GE_FLOAT("scale", scale), GE_FLOAT("input_scale", input_scale));
    return set_output_in_input_dtype(context, 0, GEContextAddOp(context, "Elu", GE_VALUES(input(context, 0)), attrs));
}

static GEStatus expand_celu(GEContext *context) {
    float alpha = GEContextGetFloat(context, "alpha");
    REQUIRE(context, alpha != 0, "alpha must not be 0");
    return expand_elu(context, alpha, 1, 1 / alpha);
}

static GEStatus expand_selu(GEContext *context) {
    return expand_elu(context, GEContextGetFloat(context, "alpha"), GEContextGetFloat(context, "gamma"), 1);
}

static GEStatus expand_mish(GEContext *context) {
    GEValue *x = add_widened(context, input(context, 0));
    GEValue *gate = GE_APPLY(context, "Tanh", GE_APPLY(context, "Softplus", x));
    return set_output_in_input_dtype(context, 0, GE_APPLY(context, "Mul", x, gate));
}

static GEStatus expand_prelu(GEContext *context) {
    GEValue *x = input(context, 0), *slope = input(context, 1);
    if (GEContextGetInt(context, "_opset") < 7 && slope->shape->rank == 1 && x->shape->rank > 2)
        slope = add_along_axis(context, slope, 1, x->shape->rank);
    GEValue *scaled = GE_APPLY(context, "Mul", x, slope);
    return set_output_in_input_dtype(context, 0,
                                     GE_APPLY(context, "SelectV2", with_scalar(context, "Less", x, 0), scaled, x));
}

static GEStatus expand_shrink(GEContext *context) {
    GEValue *x = add_as_real(context, input(context, 0)), *bias = float_attr_like(context, "bias", x);
    float limit = GEContextGetFloat(context, "lambd");
    GEValue *above = GE_APPLY(context, "SelectV2", with_scalar(context, "Greater", x, limit),
                              GE_APPLY(context, "Sub", x, bias), add_scalar_like(context, x, 0));
    GEValue *below = GE_APPLY(context, "Add", x, bias), *is_below = with_scalar(context, "Less", x, -limit);
    return set_output_in_input_dtype(context, 0, GE_APPLY(context, "SelectV2", is_below, below, above));
}

static GEStatus expand_thresholded_relu(GEContext *context) {
    GEValue *x = add_as_real(context, input(context, 0)),
            *passes = GE_APPLY(context, "Greater", x, float_attr_like(context, "alpha", x));
    return set_output_in_input_dtype(context, 0,
                                     GE_APPLY(context, "SelectV2", passes, x, add_scalar_like(context, x, 0)));
}

static GEStatus expand_binarizer(GEContext *context) {
    GEValue *x = add_as_real(context, input(context, 0));
    return set_output_in_input_dtype(context, 0,
                                     GE_APPLY(context, "Greater", x, float_attr_like(context, "threshold", x)));
}

/* A bound is an attribute before opset 11, and an input since. */
static GEStatus apply_bound(GEContext *context, const char *type, size_t position, const char *name, GEValue **x) {
    GEValue *bound = input(context, position);
    if (bound) {
        REQUIRE(context, bound->elements == 1, "%s must be a scalar, got %s", name, SHAPE_TEXT(bound->shape));
        bound = add_reshape(context, bound, &(GEShape){0});
    } else if (GEContextIsAttrSet(context, name)) {
        bound = float_attr_like(context, name, *x);
    }
    if (bound) *x = GE_APPLY(context, type, *x, bound);
    return GE_SUCCESS;
}

static GEStatus expand_clip(GEContext *context) {
    GEValue *x = input(context, 0);
    TRY(apply_bound(context, "Maximum", 1, "min", &x));
    TRY(apply_bound(context, "Minimum", 2, "max", &x));
    return set_output_in_input_dtype(context, 0, x);
}

#define ACTIVATION(type, hook, text, ...)                                                                              \
    GE_OP_DEF(type, .summary = text, .inputs = "x", .outputs = "y", .expand = hook, __VA_ARGS__)

const GEOpDef onnx_activation_ops[] = {
    ACTIVATION("OnnxCelu", expand_celu, "ONNX Celu: x where positive, else alpha * (exp(x / alpha) - 1).",
               .attrs = "alpha: Float = 1", .dtypes = GE_DTYPES_FLOAT),
    ACTIVATION("OnnxSelu", expand_selu, "ONNX Selu: gamma * x where positive, else gamma * alpha * (exp(x) - 1).",
               .attrs = "alpha: Float = 1.67326319, gamma: Float = 1.05070102", .dtypes = GE_DTYPES_FLOAT),
    ACTIVATION("OnnxMish", expand_mish, "ONNX Mish: x * tanh(softplus(x)).", .dtypes = GE_DTYPES_FLOAT),
    ACTIVATION("OnnxShrink", expand_shrink, "ONNX Shrink: 0 within lambd of zero, else x moved toward zero by bias.",
               .attrs = "bias: Float = 0, lambd: Float = 0.5", .dtypes = GE_DTYPES_NUMBER),
    ACTIVATION("OnnxThresholdedRelu", expand_thresholded_relu,
               "ONNX ThresholdedRelu: x where it exceeds alpha, else 0.", .attrs = "alpha: Float = 1",
               .dtypes = GE_DTYPES_FLOAT),
    ACTIVATION("OnnxBinarizer", expand_binarizer, "ONNX Binarizer: 1 where x exceeds the threshold, else 0.",
               .attrs = "threshold: Float = 0", .dtypes = GE_DTYPES_NUMBER),
    GE_OP_DEF("OnnxPRelu", .summary = "ONNX PRelu: x * slope where x is negative, else x; the slope broadcasts.",
              .inputs = "x, slope", .outputs = "y", .dtypes = GE_DTYPES_NUMBER, .expand = expand_prelu),
    GE_OP_DEF("OnnxClip", .summary = "ONNX Clip: limits x to bounds that are both optional.", .inputs = "x, min?, max?",
              .outputs = "y", .attrs = "min: Float?, max: Float?", .dtypes = GE_DTYPES_NUMBER, .expand = expand_clip),
    {0},
};
