/* Roots, exponentials, trigonometry and rounding. */
#include "ops/elementwise/formula.h"

#include <math.h>

FORMULA(rsqrt) { return OP(DIV, NUMBER(1), OP(SQRT, x[0])); }

FORMULA(sign) {
    GEValue *unless_positive = OP(SELECT, OP(LESS, x[0], NUMBER(0)), NUMBER(-1), x[0]);
    return OP(SELECT, OP(LESS, NUMBER(0), x[0]), NUMBER(1), unless_positive);
}

/* scale * x + shift, for Exp and Log, with the natural logarithm of their base. */
static GEValue *scale_and_shift(GEContext *context, GEValue *const *x, double *out_log_base) {
    float base = GEContextGetFloat(context, "base");
    *out_log_base = base == -1 ? 1 : log((double)base);
    REQUIRE_OR_NULL(context, base == -1 || base > 0, "base must be positive, or -1 for e, got %g", base);
    GEValue *value = GEContextGetFloat(context, "scale") == 1 ? x[0] : OP(MUL, x[0], ATTR("scale"));
    return GEContextGetFloat(context, "shift") == 0 ? value : OP(ADD, value, ATTR("shift"));
}

FORMULA(exp) {
    double log_base;
    GEValue *value = scale_and_shift(context, x, &log_base);
    return log_base == 1 ? OP(EXP, value) : OP(POW, ATTR("base"), value);
}

FORMULA(log) {
    double log_base;
    GEValue *value = OP(LOG, scale_and_shift(context, x, &log_base));
    return log_base == 1 ? value : OP(DIV, value, NUMBER(log_base));
}

FORMULA(whole) { return is_float(x[0]) ? add_element(context, (ElementOpcode)variant_of(context), x, 1) : x[0]; }

FORMULA(round) {
    int64_t decimals = GEContextGetInt(context, "decimals");
    if (decimals == 0 || (decimals > 0 && !is_float(x[0]))) return whole_formula(context, x);
    GEValue *value = is_float(x[0]) ? x[0] : add_conversion(context, x[0], GE_DT_DOUBLE);
    GEValue *scale = add_scalar_like(context, value, pow(10, fabs((double)decimals)));
    if (decimals < 0) return OP(MUL, OP(RINT, OP(DIV, value, scale)), scale);
    /* A value too large to scale has no such digits anyway. */
    GEValue *scaled = OP(MUL, value, scale);
    return OP(SELECT, OP(LESS, OP(ABS, scaled), NUMBER(INFINITY)), OP(DIV, OP(RINT, scaled), scale), value);
}

#define FUNCTION(type, text, opcode) UNARY(type, text, GE_DTYPES_FLOAT, OPCODE(opcode))
#define WHOLE(type, text, opcode)                                                                                      \
    UNARY(type, text, GE_DTYPES_NUMBER, .variant = ELEMENT_##opcode, .expand = expand_whole)
#define AFFINE_ATTRS "base: Float = -1, scale: Float = 1, shift: Float = 0"

const GEOpDef math_ops[] = {
    UNARY("Exp", "base to the power scale * x + shift; base -1 means e.", GE_DTYPES_FLOAT, .attrs = AFFINE_ATTRS,
          .expand = expand_exp),
    UNARY("Log", "The logarithm of scale * x + shift; base -1 means e.", GE_DTYPES_FLOAT, .attrs = AFFINE_ATTRS,
          .expand = expand_log),
    UNARY("Rsqrt", "1 / sqrt(x).", GE_DTYPES_FLOAT, .expand = expand_rsqrt),
    UNARY("Sign", "-1, 0 or 1; NaN stays NaN.", GE_DTYPES_NUMBER, .expand = expand_sign),
    UNARY("Round", "Rounds to `decimals` digits, ties to even.", GE_DTYPES_NUMBER, .attrs = "decimals: Int = 0",
          .variant = ELEMENT_RINT, .expand = expand_round),
    WHOLE("Floor", "Rounds down.", FLOOR),
    WHOLE("Ceil", "Rounds up.", CEIL),
    WHOLE("Trunc", "Rounds toward zero.", TRUNC),
    WHOLE("Rint", "Rounds to a whole number, ties to even.", RINT),
    FUNCTION("Sqrt", "The square root.", SQRT),
    FUNCTION("Expm1", "exp(x) - 1, accurate near 0.", EXPM1),
    FUNCTION("Log1p", "log(1 + x), accurate near 0.", LOG1P),
    FUNCTION("Erf", "The error function.", ERF),
    FUNCTION("Sin", "The sine.", SIN),
    FUNCTION("Cos", "The cosine.", COS),
    FUNCTION("Tan", "The tangent.", TAN),
    FUNCTION("Asin", "The inverse sine.", ASIN),
    FUNCTION("Acos", "The inverse cosine.", ACOS),
    FUNCTION("Atan", "The inverse tangent.", ATAN),
    FUNCTION("Sinh", "The hyperbolic sine.", SINH),
    FUNCTION("Cosh", "The hyperbolic cosine.", COSH),
    FUNCTION("Tanh", "The hyperbolic tangent.", TANH),
    FUNCTION("Asinh", "The inverse hyperbolic sine.", ASINH),
    FUNCTION("Acosh", "The inverse hyperbolic cosine.", ACOSH),
    FUNCTION("Atanh", "The inverse hyperbolic tangent.", ATANH),
    {0},
};
