/* Activation functions. */
#include "ops/elementwise/formula.h"

#include <inttypes.h>
#include <math.h>

static GEValue *clamped(GEContext *context, GEValue *const *x, GEValue *value, double low, double high) {
    return OP(MIN, OP(MAX, value, NUMBER(low)), NUMBER(high));
}

/* `negative` where x < 0, else `otherwise`, which a NaN takes. */
static GEValue *by_sign(GEContext *context, GEValue *const *x, GEValue *negative, GEValue *otherwise) {
    return OP(SELECT, OP(LESS, x[0], NUMBER(0)), negative, otherwise);
}

FORMULA(relu6) { return clamped(context, x, x[0], 0, 6); }
FORMULA(leaky_relu) { return by_sign(context, x, OP(MUL, x[0], ATTR("negative_slope")), x[0]); }
FORMULA(hard_sigmoid) { return clamped(context, x, OP(ADD, OP(MUL, x[0], ATTR("alpha")), ATTR("beta")), 0, 1); }
FORMULA(softsign) { return OP(DIV, x[0], OP(ADD, OP(ABS, x[0]), NUMBER(1))); }
FORMULA(softplus) { return OP(ADD, OP(LOG1P, OP(EXP, OP(NEG, OP(ABS, x[0])))), OP(RELU, x[0])); }

FORMULA(hard_swish) {
    return OP(MUL, clamped(context, x, OP(ADD, OP(MUL, x[0], NUMBER(1.0 / 6)), NUMBER(0.5)), 0, 1), x[0]);
}

FORMULA(swish) {
    GEValue *scaled = GEContextGetFloat(context, "scale") == 1 ? x[0] : OP(MUL, x[0], ATTR("scale"));
    return OP(MUL, OP(SIGMOID, scaled), x[0]);
}

FORMULA(prelu) {
    const GEShape *shape = x[0]->shape;
    GEValue *weight = x[1];
    int axis = (GEContextGetInputFormat(context, 0) & 0xFF) == GE_FORMAT_NHWC || shape->rank < 2 ? shape->rank - 1 : 1;
    REQUIRE_OR_NULL(context, weight->elements == 1 || (axis >= 0 && (int64_t)weight->elements == shape->dims[axis]),
                    "weight must have one value, or one for each channel of %s, got %s", SHAPE_TEXT(shape),
                    SHAPE_TEXT(weight->shape));
    if (weight->elements == 1)
        weight = add_reshape(context, weight, &(GEShape){0});
    else
        weight = add_along_axis(context, add_reshape(context, weight, &GE_SHAPE(shape->dims[axis])), axis, shape->rank);
    return by_sign(context, x, OP(MUL, x[0], weight), x[0]);
}

static GEValue *exponential_unit(GEContext *context, GEValue *const *x, double alpha, double scale,
                                 double input_scale) {
    /* Large positive values would take the slow path of expm1 for nothing. */
    GEValue *negative = OP(MIN, x[0], NUMBER(0));
    negative =
        OP(MUL, OP(EXPM1, input_scale == 1 ? negative : OP(MUL, negative, NUMBER(input_scale))), NUMBER(alpha * scale));
    return by_sign(context, x, negative, scale == 1 ? x[0] : OP(MUL, x[0], NUMBER(scale)));
}

FORMULA(selu) { return exponential_unit(context, x, 1.6732632423543772, 1.0507009873554805, 1); }

FORMULA(elu) {
    return exponential_unit(context, x, GEContextGetFloat(context, "alpha"), GEContextGetFloat(context, "scale"),
                            GEContextGetFloat(context, "input_scale"));
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative x. */
FORMULA(gelu) {
    double factor = 2 * sqrt(2 / M_PI);
    GEValue *u = OP(MUL, OP(ADD, OP(MUL, OP(MUL, x[0], x[0]), NUMBER(0.044715 * factor)), NUMBER(factor)), x[0]);
    return OP(MUL, OP(SIGMOID, u), x[0]);
}

FORMULA(gelu_v2) {
    int is_tanh;
    if (ir_record(context->ir, attr_choice(context, "approximate", CHOICES("none", "tanh"), &is_tanh))) return NULL;
    if (is_tanh) return gelu_formula(context, x);
    return OP(MUL, OP(MUL, OP(ADD, OP(ERF, OP(MUL, x[0], NUMBER(M_SQRT1_2))), NUMBER(1)), NUMBER(0.5)), x[0]);
}

/* ---- ThresholdGradV2D, which logs its hooks as GE's does ---- */

static GEStatus infer_threshold_grad(GEContext *context) {
    GE_OP_LOGD(context, "InferShape starts");
    TRY(GEInferShapeBroadcast(context));
    GE_OP_LOGI(context, "the inferred shape is %s", SHAPE_TEXT(GEContextGetOutputShape(context, 0)));
    GE_OP_LOGD(context, "InferShape ends");
    return GE_SUCCESS;
}

/* Integers are compared in double, so that a fractional threshold counts; the gradient itself is never rounded. */
static GEStatus expand_threshold_grad(GEContext *context) {
    GEValue *gradients = input(context, 0), *features = input(context, 1);
    bool is_narrow = features->dtype == GE_DT_FLOAT || dtype_size(features->dtype) < 4;
    features = add_conversion(context, features, is_narrow ? GE_DT_FLOAT : GE_DT_DOUBLE);
    GEValue *is_masked =
        OP(LESS_EQUAL, features, add_scalar_like(context, features, GEContextGetFloat(context, "threshold")));
    gradients = add_conversion(context, gradients, compute_dtype(gradients->dtype));
    return GEContextSetOutput(context, 0, OP(SELECT, is_masked, add_scalar_like(context, gradients, 0), gradients));
}

static GEStatus tile_threshold_grad(GEContext *context) {
    GE_OP_LOGI(context, "tiling key %" PRIu64 ", %zu blocks, threshold %g", GEContextGetTilingKey(context),
               GEContextGetBlockDim(context), GEContextGetFloat(context, "threshold"));
    return GE_SUCCESS;
}

#define FLOATS GE_DTYPES_FLOAT

const GEOpDef activation_ops[] = {
    UNARY("Relu", "max(x, 0); NaN stays NaN, and -0 becomes 0.", GE_DTYPES_NUMBER, OPCODE(RELU)),
    UNARY("Relu6", "x, kept between 0 and 6.", GE_DTYPES_NUMBER, .expand = expand_relu6),
    UNARY("LeakyRelu", "x, times negative_slope where it is negative.", FLOATS, .attrs = "negative_slope: Float = 0",
          .expand = expand_leaky_relu),
    GE_OP_DEF("PRelu", .summary = "x, times its channel's weight where it is negative.", .inputs = "x, weight",
              .outputs = "y", .dtypes = FLOATS, .infer_shape = GEInferShapeSameAsInput, .expand = expand_prelu),
    UNARY("Elu", "scale * x, or scale * alpha * expm1(input_scale * x) where x is negative.", FLOATS,
          .attrs = "alpha: Float = 1, scale: Float = 1, input_scale: Float = 1", .expand = expand_elu),
    UNARY("Selu", "Elu with the self-normalising constants.", FLOATS, .expand = expand_selu),
    UNARY("Sigmoid", "1 / (1 + exp(-x)).", FLOATS, OPCODE(SIGMOID)),
    ELEMENTWISE("HardSigmoid", "alpha * x + beta, kept between 0 and 1.", "input_x", "output_y", FLOATS,
                .attrs = "alpha: Float = 0.16666666, beta: Float = 0.5", .expand = expand_hard_sigmoid),
    UNARY("HardSwish", "x * HardSigmoid(x).", FLOATS, .expand = expand_hard_swish),
    UNARY("Swish", "x * sigmoid(scale * x).", FLOATS, .attrs = "scale: Float = 1", .expand = expand_swish),
    UNARY("Gelu", "GELU by its tanh approximation.", FLOATS, .expand = expand_gelu),
    UNARY("GeluV2", "GELU: exact, or by its tanh approximation.", FLOATS, .attrs = "approximate: String = \"none\"",
          .expand = expand_gelu_v2),
    UNARY("Softplus", "log(1 + exp(x)).", FLOATS, .expand = expand_softplus),
    UNARY("Softsign", "x / (1 + |x|).", FLOATS, .expand = expand_softsign),
    GE_OP_DEF("ThresholdGradV2D", .summary = "0 where features <= threshold, else the gradients.",
              .inputs = "gradients, features", .outputs = "backprops", .attrs = "threshold: Float = 1",
              .dtypes = GE_DTYPES_NUMBER, .infer_shape = infer_threshold_grad, .expand = expand_threshold_grad,
              .tiling = tile_threshold_grad),
    {0},
};
