/* Sums, products, quotients and casts. */
#include "ops/elementwise/formula.h"

#include <inttypes.h>
#include <math.h>

static GEStatus infer_cast(GEContext *context) {
    int64_t dtype = GEContextGetInt(context, "dst_type");
    REQUIRE(context, dtype >= 0 && dtype < GE_DT_MAX, "dst_type %" PRId64 " is not a dtype", dtype);
    return GEContextSetOutputDataType(context, 0, (GEDataType)dtype);
}

static GEStatus expand_cast(GEContext *context) {
    return GEContextSetOutput(context, 0,
                              add_conversion(context, input(context, 0), GEContextGetOutputDataType(context, 0)));
}

/* ---- Quotients ---- */

static GEStatus infer_quotient(GEContext *context) {
    GEDataType dtype;
    TRY(promote_inputs(context, 0, &dtype));
    return GEContextSetOutputDataType(context, 0, dtype == GE_DT_BOOL ? GE_DT_FLOAT : dtype);
}

FORMULA(real_div) {
    GEDataType dtype = compute_dtype(GEContextGetOutputDataType(context, 0));
    return OP(DIV, add_conversion(context, x[0], dtype), add_conversion(context, x[1], dtype));
}

/* Set where truncating division went the wrong way for floor: the remainder's sign differs from the divisor's. */
static GEValue *remainder_opposes(GEContext *context, GEValue *const *x, GEValue *remainder) {
    GEValue *signs_differ = OP(XOR, OP(LESS, remainder, NUMBER(0)), OP(LESS, x[1], NUMBER(0)));
    return OP(AND, signs_differ, OP(NOT_EQUAL, remainder, NUMBER(0)));
}

FORMULA(floor_mod) {
    GEValue *remainder = OP(MOD, x[0], x[1]), *opposes = remainder_opposes(context, x, remainder);
    return OP(SELECT, opposes, OP(ADD, remainder, x[1]), remainder);
}

FORMULA(floor_div) {
    GEValue *quotient = OP(DIV, x[0], x[1]);
    if (is_float(x[0])) return OP(FLOOR, quotient);
    GEValue *opposes = remainder_opposes(context, x, OP(SUB, x[0], OP(MUL, quotient, x[1])));
    return OP(SELECT, opposes, OP(SUB, quotient, NUMBER(1)), quotient);
}

FORMULA(div) { return is_float(x[0]) ? OP(DIV, x[0], x[1]) : floor_div_formula(context, x); }
FORMULA(truncate_div) { return is_float(x[0]) ? OP(TRUNC, OP(DIV, x[0], x[1])) : OP(DIV, x[0], x[1]); }
FORMULA(reciprocal) { return OP(DIV, NUMBER(1), x[0]); }

/* `result`, but 0 where `guard` is 0. */
static GEValue *unless_zero(GEContext *context, GEValue *const *x, GEValue *guard, GEValue *result) {
    return OP(SELECT, OP(EQUAL, guard, NUMBER(0)), NUMBER(0), result);
}

FORMULA(mul_no_nan) { return unless_zero(context, x, x[1], OP(MUL, x[0], x[1])); }
FORMULA(div_no_nan) { return unless_zero(context, x, x[1], OP(DIV, x[0], x[1])); }
FORMULA(xdivy) { return unless_zero(context, x, x[0], OP(DIV, x[0], x[1])); }

/* x * f(y): 0 where x is 0, unless y is NaN. */
static GEValue *scaled_logarithm(GEContext *context, GEValue *const *x, ElementOpcode logarithm) {
    GEValue *scale = add_broadcast(context, x[0], GEContextGetOutputShape(context, 0)); /* so that all is one pass */
    GEValue *is_zero = OP(AND, OP(EQUAL, x[1], x[1]), OP(EQUAL, scale, NUMBER(0)));
    return OP(SELECT, is_zero, NUMBER(0), OP(MUL, add_element(context, logarithm, &x[1], 1), x[0]));
}

FORMULA(xlogy) { return scaled_logarithm(context, x, ELEMENT_LOG); }
FORMULA(xlog1py) { return scaled_logarithm(context, x, ELEMENT_LOG1P); }

/* ---- Sums and products ---- */

FORMULA(square) { return OP(MUL, x[0], x[0]); }
FORMULA(fused_mul_add) { return OP(ADD, OP(MUL, x[0], x[1]), x[2]); }
FORMULA(fused_mul_add_add) { return OP(ADD, fused_mul_add_formula(context, x), x[3]); }
FORMULA(clip) { return OP(MIN, OP(MAX, x[0], x[1]), x[2]); }
FORMULA(adds) { return OP(ADD, x[0], ATTR("value")); }

FORMULA(squared_difference) {
    GEValue *difference = OP(SUB, x[0], x[1]);
    return OP(MUL, difference, difference);
}

/* An integer times a fraction is computed in double, and truncated. */
static GEValue *scaled(GEContext *context, GEValue *value, float factor) {
    GEValue *wide = is_float(value) || factor == truncf(factor) ? value : add_conversion(context, value, GE_DT_DOUBLE);
    return add_conversion(context, OP(MUL, wide, add_scalar_like(context, wide, factor)), value->dtype);
}

FORMULA(muls) { return scaled(context, x[0], GEContextGetFloat(context, "value")); }
FORMULA(axpy) { return OP(ADD, x[0], scaled(context, x[1], GEContextGetFloat(context, "alpha"))); }

FORMULA(pow) {
    double exponent;
    bool is_simple = scalar_constant(context, x[1], &exponent) && x[1]->shape->rank <= x[0]->shape->rank;
    if (is_simple && exponent == 1) return x[0];
    if (is_simple && exponent == 2) return OP(MUL, x[0], x[0]);
    if (is_simple && exponent == 3) return OP(MUL, OP(MUL, x[0], x[0]), x[0]);
    return OP(POW, x[0], x[1]);
}

static GEStatus check_count(const GEContext *context) {
    int64_t count = GEContextGetInt(context, "N");
    REQUIRE(context, count == context->node->input_count, "attribute N is %" PRId64 ", but there are %u inputs", count,
            context->node->input_count);
    return GE_SUCCESS;
}

FORMULA(add_n) {
    GEValue *sum = ir_record(context->ir, check_count(context)) ? NULL : x[0];
    for (size_t i = 1; i < context->node->input_count; i++) sum = OP(ADD, sum, x[i]);
    return sum;
}

static GEStatus infer_eltwise(GEContext *context) {
    TRY(check_count(context));
    for (size_t i = 1; i < context->node->input_count; i++) {
        const GEValue *first = input(context, 0), *other = input(context, i);
        TRY(require_same_dtype(context, 0, i));
        REQUIRE(context, GEShapeEqual(first->shape, other->shape), "all inputs must have one shape, got %s and %s",
                SHAPE_TEXT(first->shape), SHAPE_TEXT(other->shape));
    }
    return GEInferShapeSameAsInput(context);
}

FORMULA(eltwise) {
    enum { PRODUCT, SUM, MAXIMUM };
    int64_t mode = GEContextGetInt(context, "mode");
    size_t count = context->node->input_count, weight_count;
    const float *weights = GEContextGetListFloat(context, "coeff", &weight_count);
    REQUIRE_OR_NULL(context, mode >= PRODUCT && mode <= MAXIMUM,
                    "mode must be 0 (product), 1 (sum) or 2 (maximum), got %" PRId64, mode);
    REQUIRE_OR_NULL(context, mode != SUM || !weight_count || weight_count == count,
                    "coeff must be empty or have %zu values, got %zu", count, weight_count);
    ElementOpcode opcode = mode == PRODUCT ? ELEMENT_MUL : mode == SUM ? ELEMENT_ADD : ELEMENT_MAX;
    GEValue *result = NULL;
    for (size_t i = 0; i < count; i++) {
        GEValue *term = mode == SUM && weight_count && weights[i] != 1 ? scaled(context, x[i], weights[i]) : x[i];
        result = i ? add_element(context, opcode, GE_VALUES(result, term)) : term;
    }
    return result;
}

GEStatus find_bias_axis(const GEContext *context, int *out_axis) {
    const GEShape *shape = input(context, 0)->shape;
    GEFormat format = GEContextGetInputFormat(context, 0) & 0xFF;
    const char *name = format == GE_FORMAT_ND ? GEContextGetStr(context, "data_format") : GEFormatName(format);
    REQUIRE(context, name[0] == 'N' && strchr(name, 'C'), "expected a format such as NHWC or NCHW, got %s", name);
    REQUIRE(context, shape->rank, "x must have an axis of channels, but is a scalar");
    *out_axis = name[1] == 'C' && shape->rank > 1 ? 1 : shape->rank - 1;
    return GE_SUCCESS;
}

FORMULA(bias_add) {
    const GEShape *shape = x[0]->shape;
    int axis;
    if (ir_record(context->ir, find_bias_axis(context, &axis))) return NULL;
    REQUIRE_OR_NULL(context, x[1]->shape->rank == 1 && x[1]->shape->dims[0] == shape->dims[axis],
                    "bias must have one value for each channel, on axis %d, of x %s, got %s", axis, SHAPE_TEXT(shape),
                    SHAPE_TEXT(x[1]->shape));
    return OP(ADD, x[0], add_along_axis(context, x[1], axis, shape->rank));
}

#define ALL GE_DTYPES_ALL
#define NUMBERS GE_DTYPES_NUMBER
#define FLOATS GE_DTYPES_FLOAT
#define PROMOTING .infer_data_type = infer_promoted

const GEOpDef arithmetic_ops[] = {
    UNARY("Cast", "Converts to dst_type; floats truncate to the nearest integer in range, and NaN gives 0.", ALL,
          .attrs = "dst_type: Int", .infer_data_type = infer_cast, .expand = expand_cast),
    BINARY("Add", "x1 + x2.", ALL, OPCODE(ADD)),
    BINARY("AddV2", "The same as Add.", ALL, OPCODE(ADD)),
    BINARY("Sub", "x1 - x2.", ALL, OPCODE(SUB)),
    BINARY("Mul", "x1 * x2.", ALL, OPCODE(MUL)),
    BINARY("Maximum", "The larger; NaN if either is.", ALL, OPCODE(MAX)),
    BINARY("Minimum", "The smaller; NaN if either is.", ALL, OPCODE(MIN)),
    BINARY("Mod", "The remainder with the sign of x1.", NUMBERS, OPCODE(MOD)),
    BINARY("FloorMod", "The remainder with the sign of x2.", NUMBERS, .expand = expand_floor_mod),
    ELEMENTWISE("RealDiv", "x1 / x2; integers round toward zero.", "x1, x2", "y", ALL,
                .infer_data_type = infer_quotient, .expand = expand_real_div),
    BINARY("Div", "x1 / x2; integers round toward minus infinity.", NUMBERS, .expand = expand_div),
    BINARY("FloorDiv", "x1 / x2, rounded toward minus infinity.", NUMBERS, .expand = expand_floor_div),
    BINARY("TruncateDiv", "x1 / x2, rounded toward zero.", NUMBERS, .expand = expand_truncate_div),
    BINARY("Pow", "x1 to the power x2.", NUMBERS, .expand = expand_pow),
    BINARY("SquaredDifference", "(x1 - x2) squared.", NUMBERS, .expand = expand_squared_difference),
    BINARY("MulNoNan", "x1 * x2, but 0 where x2 is 0.", NUMBERS, .expand = expand_mul_no_nan),
    BINARY("DivNoNan", "x1 / x2, but 0 where x2 is 0.", FLOATS, .expand = expand_div_no_nan),
    BINARY("Xdivy", "x1 / x2, but 0 where x1 is 0.", FLOATS, .expand = expand_xdivy),
    BINARY("Xlogy", "x1 * log(x2), but 0 where x1 is 0 and x2 is not NaN.", FLOATS, .expand = expand_xlogy),
    ELEMENTWISE("Xlog1py", "x * log(1 + y), but 0 where x is 0 and y is not NaN.", "x, y", "z", FLOATS, PROMOTING,
                .expand = expand_xlog1py),
    BINARY("Axpy", "x1 + alpha * x2.", NUMBERS, .attrs = "alpha: Float", .expand = expand_axpy),
    UNARY("Neg", "-x.", NUMBERS, OPCODE(NEG)),
    UNARY("Abs", "The magnitude.", NUMBERS, OPCODE(ABS)),
    UNARY("Square", "x * x.", NUMBERS, .expand = expand_square),
    UNARY("Reciprocal", "1 / x.", NUMBERS, .expand = expand_reciprocal),
    UNARY("Inv", "The same as Reciprocal.", NUMBERS, .expand = expand_reciprocal),
    UNARY("Adds", "x + value.", NUMBERS, .attrs = "value: Float", .expand = expand_adds),
    UNARY("Muls", "x * value.", NUMBERS, .attrs = "value: Float", .expand = expand_muls),
    ELEMENTWISE("FusedMulAdd", "x1 * x2 + x3.", "x1, x2, x3", "y", NUMBERS, PROMOTING, .expand = expand_fused_mul_add),
    ELEMENTWISE("FusedMulAddAdd", "x1 * x2 + x3 + x4.", "x1, x2, x3, x4", "y", NUMBERS, PROMOTING,
                .expand = expand_fused_mul_add_add),
    ELEMENTWISE("ClipByValue", "x, kept between two bounds.", "x, clip_value_min, clip_value_max", "y", NUMBERS,
                .expand = expand_clip),
    ELEMENTWISE("AddN", "The sum of N tensors.", "x*", "y", NUMBERS, .attrs = "N: Int", PROMOTING,
                .expand = expand_add_n),
    GE_OP_DEF("Eltwise", .summary = "The product (mode 0), weighted sum (1) or maximum (2) of N tensors of one shape.",
              .inputs = "x*", .outputs = "y", .attrs = "N: Int, mode: Int = 1, coeff: ListFloat = []",
              .dtypes = NUMBERS, .infer_shape = infer_eltwise, .expand = expand_eltwise),
    GE_OP_DEF("BiasAdd", .summary = "Adds one value to each channel.", .inputs = "x, bias", .outputs = "y",
              .attrs = "data_format: String = \"NHWC\"", .dtypes = NUMBERS, .infer_shape = GEInferShapeSameAsInput,
              .expand = expand_bias_add),
    {0},
};
