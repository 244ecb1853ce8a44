/* Gradient rules of the elementwise operators. */
#include "ops/elementwise/formula.h"
#include "ops/train/gradient.h"

#include <math.h>

/* The gradient of input i, before it is summed over broadcast axes. All values have the dtype of dy. */
typedef GEValue *(*Derivative)(GEContext *context, GEValue *const *x, GEValue *y, GEValue *dy, size_t i);

static GEStatus differentiate(GEContext *context, Derivative derivative) {
    size_t count = context->node->input_count;
    GEValue **x = ARENA_NEW(&context->ir->scratch, GEValue *, count), *dy = add_incoming(context);
    TRY(x ? context->ir->status : GE_MEMALLOC_FAILED);
    GEValue *y = add_cast(context, GEContextGetOutput(context, 0), dy->dtype);
    for (size_t i = 0; i < count; i++) x[i] = add_cast(context, input(context, i), dy->dtype);
    TRY_ADDED(context);
    for (size_t i = 0; i < count; i++)
        if (GEContextNeedsInputGradient(context, i))
            TRY(GEContextSetInputGradient(context, i, derivative(context, x, y, dy, i)));
    return GE_SUCCESS;
}

/* DERIVATIVE(square) { return ...; } defines the hook square_gradient. */
#define DERIVATIVE(name)                                                                                               \
    static GEValue *name##_derivative(GEContext *context, GEValue *const *x, GEValue *y, GEValue *dy, size_t i);       \
    static GEStatus name##_gradient(GEContext *context) { return differentiate(context, name##_derivative); }          \
    static GEValue *name##_derivative(GEContext *context, GEValue *const *x, GEValue *y, GEValue *dy, size_t i)

#define ONE NUMBER(1)
#define ZERO NUMBER(0)
#define TIMES(slope) OP(MUL, slope, dy)
#define OVER(divisor) OP(DIV, dy, divisor)
#define WHERE(mask) OP(SELECT, mask, dy, ZERO)
#define UNLESS(mask, value) OP(SELECT, mask, ZERO, value)
#define SQUARED(value) GE_APPLY(context, "Square", value)
#define BETWEEN(low, value, high) OP(AND, OP(LESS, NUMBER(low), value), OP(LESS, value, NUMBER(high)))

/* ---- Arithmetic ---- */

DERIVATIVE(sum) { return dy; }
DERIVATIVE(mean) { return OVER(NUMBER(context->node->input_count)); }
DERIVATIVE(first) { return i ? add_zeros(context, dy->dtype, x[i]->shape) : dy; }
DERIVATIVE(sub) { return i ? OP(NEG, dy) : dy; }
DERIVATIVE(neg) { return OP(NEG, dy); }
DERIVATIVE(product) { return i < 2 ? TIMES(x[1 - i]) : dy; } /* later inputs are added */
DERIVATIVE(muls) { return TIMES(ATTR("value")); }
DERIVATIVE(axpy) { return i ? TIMES(ATTR("alpha")) : dy; }
DERIVATIVE(quotient) { return i ? OP(NEG, OP(MUL, OVER(x[1]), y)) : OVER(x[1]); }
DERIVATIVE(reciprocal) { return OP(NEG, TIMES(SQUARED(y))); }
DERIVATIVE(square) { return TIMES(OP(ADD, x[0], x[0])); }
DERIVATIVE(squared_difference) { return TIMES(OP(MUL, OP(SUB, x[i], x[1 - i]), NUMBER(2))); }
DERIVATIVE(abs) { return TIMES(GE_APPLY(context, "Sign", x[0])); }
DERIVATIVE(mod) { return i ? TIMES(OP(RINT, OP(DIV, OP(SUB, y, x[0]), x[1]))) : dy; }
DERIVATIVE(mul_no_nan) { return i ? TIMES(x[0]) : UNLESS(OP(EQUAL, x[1], ZERO), TIMES(x[1])); }
DERIVATIVE(div_no_nan) { return UNLESS(OP(EQUAL, x[1], ZERO), quotient_derivative(context, x, y, dy, i)); }
DERIVATIVE(xdivy) { return UNLESS(OP(EQUAL, x[i ? 0 : 1], ZERO), quotient_derivative(context, x, y, dy, i)); }
DERIVATIVE(xlogy) { return i ? TIMES(GE_APPLY(context, "Xdivy", x[0], x[1])) : GE_APPLY(context, "Xlogy", dy, x[1]); }

DERIVATIVE(xlog1py) {
    return i ? TIMES(GE_APPLY(context, "Xdivy", x[0], OP(ADD, x[1], ONE))) : GE_APPLY(context, "Xlog1py", dy, x[1]);
}

DERIVATIVE(pow) {
    if (i) return TIMES(GE_APPLY(context, "Xlogy", y, x[0]));
    return TIMES(GE_APPLY(context, "MulNoNan", GE_APPLY(context, "Pow", x[0], OP(SUB, x[1], ONE)), x[1]));
}

/* The first input that equals the result takes the gradient. */
DERIVATIVE(chosen) {
    GEValue *share = WHERE(OP(EQUAL, x[i], y));
    for (size_t earlier = 0; earlier < i; earlier++)
        if (x[earlier]) share = UNLESS(OP(EQUAL, x[earlier], y), share);
    return share;
}

DERIVATIVE(eltwise) {
    enum { PRODUCT, SUM, MAXIMUM };
    int64_t mode = GEContextGetInt(context, "mode");
    size_t weight_count;
    const float *weights = GEContextGetListFloat(context, "coeff", &weight_count);
    if (mode == MAXIMUM) return chosen_derivative(context, x, y, dy, i);
    if (mode == SUM) return weight_count ? TIMES(NUMBER(weights[i])) : dy;
    for (size_t other = 0; other < context->node->input_count; other++)
        if (other != i) dy = TIMES(x[other]);
    return dy;
}

/* ---- Selection ---- */

static GEValue *add_branch_share(GEContext *context, GEValue *condition, GEValue *dy, bool is_chosen) {
    GEValue *mask = add_mask(context, condition), *zero = add_scalar_like(context, dy, 0);
    return is_chosen ? OP(SELECT, mask, dy, zero) : OP(SELECT, mask, zero, dy);
}

DERIVATIVE(select_v2) { return add_branch_share(context, input(context, 0), dy, i == 1); }
DERIVATIVE(masked_fill) { return i == 1 ? OP(MUL, x[1], ZERO) : add_branch_share(context, input(context, 1), dy, i); }

DERIVATIVE(select) {
    return add_branch_share(context, add_along_axis(context, input(context, 0), 0, y->shape->rank), dy, i == 1);
}

/* ---- Roots, exponentials and trigonometry ---- */

static double log_base(const GEContext *context) {
    float base = GEContextGetFloat(context, "base");
    return base == -1 ? 1 : log((double)base);
}

DERIVATIVE(exp) { return add_scaled(context, TIMES(y), GEContextGetFloat(context, "scale") * log_base(context)); }

DERIVATIVE(log) {
    double scale = GEContextGetFloat(context, "scale");
    return add_scaled(context, OVER(OP(ADD, add_scaled(context, x[0], scale), ATTR("shift"))),
                      scale / log_base(context));
}

DERIVATIVE(sqrt) { return GE_APPLY(context, "SqrtGrad", y, dy); }
DERIVATIVE(rsqrt) { return GE_APPLY(context, "RsqrtGrad", y, dy); }
DERIVATIVE(expm1) { return TIMES(OP(EXP, x[0])); }
DERIVATIVE(log1p) { return OVER(OP(ADD, x[0], ONE)); }
DERIVATIVE(erf) { return TIMES(OP(MUL, OP(EXP, OP(NEG, SQUARED(x[0]))), NUMBER(M_2_SQRTPI))); }
DERIVATIVE(sin) { return TIMES(OP(COS, x[0])); }
DERIVATIVE(cos) { return TIMES(OP(NEG, OP(SIN, x[0]))); }
DERIVATIVE(tan) { return TIMES(OP(ADD, SQUARED(y), ONE)); }
DERIVATIVE(asin) { return OVER(OP(SQRT, OP(SUB, ONE, SQUARED(x[0])))); }
DERIVATIVE(acos) { return OP(NEG, asin_derivative(context, x, y, dy, i)); }
DERIVATIVE(atan) { return OVER(OP(ADD, SQUARED(x[0]), ONE)); }
DERIVATIVE(sinh) { return TIMES(OP(COSH, x[0])); }
DERIVATIVE(cosh) { return TIMES(OP(SINH, x[0])); }
DERIVATIVE(tanh) { return GE_APPLY(context, "TanhGrad", y, dy); }
DERIVATIVE(asinh) { return OVER(OP(COSH, y)); }
DERIVATIVE(acosh) { return OVER(OP(SINH, y)); }
DERIVATIVE(atanh) { return OVER(OP(SUB, ONE, SQUARED(x[0]))); }

/* ---- Activations. Where the result tells as much as x does, they read that, so x need not be kept. ---- */

/* Not ReluGrad, whose product with the mask would turn an infinite dy, as of Sqrt at 0, into NaN. */
DERIVATIVE(relu) { return UNLESS(OP(LESS_EQUAL, y, ZERO), dy); }
DERIVATIVE(relu6) { return UNLESS(OP(LESS_EQUAL, NUMBER(6), y), relu_derivative(context, x, y, dy, i)); }
DERIVATIVE(sigmoid) { return GE_APPLY(context, "SigmoidGrad", y, dy); }
DERIVATIVE(gelu) { return GE_APPLY(context, "GeluGrad", dy, x[0], y); }
DERIVATIVE(softplus) { return TIMES(OP(SIGMOID, x[0])); }
DERIVATIVE(softsign) { return OVER(SQUARED(OP(ADD, OP(ABS, x[0]), ONE))); }
DERIVATIVE(leaky_relu) { return OP(SELECT, OP(LESS, ZERO, x[0]), dy, TIMES(ATTR("negative_slope"))); }
DERIVATIVE(hard_sigmoid) { return OP(MUL, WHERE(BETWEEN(0, y, 1)), ATTR("alpha")); }

DERIVATIVE(hard_swish) {
    GEValue *inside = TIMES(OP(ADD, OP(MUL, x[0], NUMBER(1.0 / 3)), NUMBER(0.5)));
    return OP(SELECT, BETWEEN(-3, x[0], 3), inside, WHERE(OP(LESS, ZERO, x[0])));
}

DERIVATIVE(swish) {
    GEValue *u = add_scaled(context, x[0], GEContextGetFloat(context, "scale")), *s = OP(SIGMOID, u);
    return TIMES(OP(MUL, OP(ADD, OP(MUL, OP(SUB, ONE, s), u), ONE), s));
}

DERIVATIVE(gelu_v2) {
    if (!strcmp(GEContextGetStr(context, "approximate"), "tanh")) return gelu_derivative(context, x, y, dy, i);
    GEValue *below = OP(MUL, OP(ADD, OP(ERF, OP(MUL, x[0], NUMBER(M_SQRT1_2))), ONE), NUMBER(0.5));
    GEValue *density = OP(MUL, OP(EXP, OP(MUL, SQUARED(x[0]), NUMBER(-0.5))), NUMBER(1 / sqrt(2 * M_PI)));
    return TIMES(OP(ADD, OP(MUL, density, x[0]), below));
}

static GEValue *add_exponential_slope(GEContext *context, GEValue *const *x, GEValue *y, double alpha, double scale,
                                      double input_scale) {
    GEValue *negative = add_scaled(context, OP(ADD, y, NUMBER(alpha * scale)), input_scale);
    return OP(SELECT, OP(LESS, ZERO, x[0]), NUMBER(scale), negative);
}

DERIVATIVE(selu) { return TIMES(add_exponential_slope(context, x, y, 1.6732632423543772, 1.0507009873554805, 1)); }

DERIVATIVE(elu) {
    return TIMES(add_exponential_slope(context, x, y, GEContextGetFloat(context, "alpha"),
                                       GEContextGetFloat(context, "scale"), GEContextGetFloat(context, "input_scale")));
}

DERIVATIVE(onnx_selu) {
    return TIMES(add_exponential_slope(context, x, y, GEContextGetFloat(context, "alpha"),
                                       GEContextGetFloat(context, "gamma"), 1));
}

DERIVATIVE(celu) {
    double alpha = GEContextGetFloat(context, "alpha");
    return TIMES(add_exponential_slope(context, x, y, alpha, 1, 1 / alpha));
}

DERIVATIVE(mish) {
    GEValue *t = GE_APPLY(context, "Tanh", GE_APPLY(context, "Softplus", x[0]));
    return TIMES(OP(ADD, OP(MUL, OP(MUL, OP(SUB, ONE, SQUARED(t)), OP(SIGMOID, x[0])), x[0]), t));
}

/* A hook sees its node computed again, which in training mode would draw another mask. */
static GEStatus dropout_gradient(GEContext *context) {
    double ratio = 0.5, is_training = 0;
    TRY(read_real(context, 1, &ratio));
    TRY(read_real(context, 2, &is_training));
    REQUIRE(context, !is_training || ratio == 0,
            "it has no gradient in training mode: multiply by a Bernoulli mask instead");
    return sum_gradient(context);
}

/* ---- Operators with a value for each channel ---- */

static GEStatus bias_add_gradient(GEContext *context) {
    GEValue *dy = GEContextGetOutputGradient(context, 0);
    GEFormat formats[] = {GEContextGetInputFormat(context, 0), FORMAT_UNSET};
    TRY(GEContextSetInputGradient(context, 0, dy));
    return GEContextSetInputGradient(context, 1, add_relative(context, &(Relative){"BiasAddGrad", {dy}, formats}));
}

/* `weight` is input 1 in a shape that broadcasts to x. */
static GEValue *add_prelu_gradient(GEContext *context, GEValue *const *x, GEValue *weight, GEValue *dy, size_t i) {
    if (!i || !weight) return OP(SELECT, OP(LESS, ZERO, x[0]), dy, TIMES(weight));
    return add_reshape(context, add_sum_to_shape(context, TIMES(OP(MIN, x[0], ZERO)), weight->shape), x[1]->shape);
}

DERIVATIVE(prelu) {
    int rank = y->shape->rank;
    bool is_channels_last = (GEContextGetInputFormat(context, 0) & 0xFF) == GE_FORMAT_NHWC || rank < 2;
    GEValue *weight = x[1]->elements == 1
                          ? add_reshape(context, x[1], &(GEShape){0})
                          : add_along_axis(context, add_flat(context, x[1]), is_channels_last ? rank - 1 : 1, rank);
    return add_prelu_gradient(context, x, weight, dy, i);
}

/* Before opset 7, a vector of slopes lies along the channels. */
DERIVATIVE(onnx_prelu) {
    int rank = x[0]->shape->rank;
    bool is_per_channel = GEContextGetInt(context, "_opset") < 7 && x[1]->shape->rank == 1 && rank > 2;
    return add_prelu_gradient(context, x, is_per_channel ? add_along_axis(context, x[1], 1, rank) : x[1], dy, i);
}

const GradientRule elementwise_gradient_rules[] = {
    {"Identity Cast Add AddV2 Adds AddN OnnxCast OnnxSum", sum_gradient},
    {"OnnxDropout", dropout_gradient},
    {"OnnxMean", mean_gradient},
    {"OnnxCastLike", first_gradient},
    {"Sub", sub_gradient},
    {"Neg", neg_gradient},
    {"Mul FusedMulAdd FusedMulAddAdd", product_gradient},
    {"Muls", muls_gradient},
    {"Axpy", axpy_gradient},
    {"RealDiv Div", quotient_gradient},
    {"Reciprocal Inv", reciprocal_gradient},
    {"Square", square_gradient},
    {"SquaredDifference", squared_difference_gradient},
    {"Abs", abs_gradient},
    {"Mod FloorMod", mod_gradient},
    {"MulNoNan", mul_no_nan_gradient},
    {"DivNoNan", div_no_nan_gradient},
    {"Xdivy", xdivy_gradient},
    {"Xlogy", xlogy_gradient},
    {"Xlog1py", xlog1py_gradient},
    {"Pow OnnxPow", pow_gradient},
    {"Maximum Minimum ClipByValue OnnxMax OnnxMin OnnxClip", chosen_gradient},
    {"Eltwise", eltwise_gradient},
    {"SelectV2", select_v2_gradient},
    {"Select", select_gradient},
    {"MaskedFill", masked_fill_gradient},
    {"Exp", exp_gradient},
    {"Log", log_gradient},
    {"Sqrt", sqrt_gradient},
    {"Rsqrt", rsqrt_gradient},
    {"Expm1", expm1_gradient},
    {"Log1p", log1p_gradient},
    {"Erf", erf_gradient},
    {"Sin", sin_gradient},
    {"Cos", cos_gradient},
    {"Tan", tan_gradient},
    {"Asin", asin_gradient},
    {"Acos", acos_gradient},
    {"Atan", atan_gradient},
    {"Sinh", sinh_gradient},
    {"Cosh", cosh_gradient},
    {"Tanh", tanh_gradient},
    {"Asinh", asinh_gradient},
    {"Acosh", acosh_gradient},
    {"Atanh", atanh_gradient},
    {"Relu", relu_gradient},
    {"Relu6", relu6_gradient},
    {"Sigmoid", sigmoid_gradient},
    {"Gelu", gelu_gradient},
    {"GeluV2", gelu_v2_gradient},
    {"Softplus", softplus_gradient},
    {"Softsign", softsign_gradient},
    {"LeakyRelu", leaky_relu_gradient},
    {"HardSigmoid", hard_sigmoid_gradient},
    {"HardSwish", hard_swish_gradient},
    {"Swish", swish_gradient},
    {"Selu", selu_gradient},
    {"Elu", elu_gradient},
    {"OnnxSelu", onnx_selu_gradient},
    {"OnnxCelu", celu_gradient},
    {"OnnxMish", mish_gradient},
    {"BiasAdd", bias_add_gradient},
    {"PRelu", prelu_gradient},
    {"OnnxPRelu", onnx_prelu_gradient},
    {"Equal NotEqual Less LessEqual Greater GreaterEqual IsNan IsInf IsFinite LogicalAnd LogicalOr LogicalXor "
     "LogicalNot Sign Round Rint Floor Ceil Trunc FloorDiv TruncateDiv",
     GEGradientNone},
    {"OnnxRandomUniformLike OnnxRandomNormalLike OnnxBernoulli OnnxMultinomial", GEGradientNone},
    {0},
};
