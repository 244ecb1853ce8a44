/* Every elementwise operator against its plain formula, in every dtype that it takes. */
#include "build.h"
#include "harness.h"

#include <math.h>

typedef struct {
    Real (*formula)(Real a, Real b, Real c, bool is_integer);
    GEDataType result; /* GE_DT_UNDEFINED: the last input's */
} Plain;

static void apply_formula(const Case *test, const Array *inputs, Array *outputs) {
    const Plain *plain = test->user;
    const Array *widest = inputs, *last = inputs;
    for (; last[1].values; last++) widest = last[1].shape.rank > widest->shape.rank ? last + 1 : widest;
    outputs[0] = array_new(plain->result == GE_DT_UNDEFINED ? last->dtype : plain->result, widest->shape);
    for (size_t i = 0; i < outputs->count; i++) {
        Real x[3] = {0};
        for (const Array *input = inputs; input <= last; input++)
            x[input - inputs] = broadcast_at(input, &outputs->shape, i);
        outputs->values[i] = plain->formula(x[0], x[1], x[2], !(GE_DTYPES_FLOAT >> last->dtype & 1));
    }
}

#define FORMULA(name, expression)                                                                                      \
    static Real name(Real a, Real b, Real c, bool is_integer) { return expression; }

static uint64_t bits(Real x) { return x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x; }
static Real clamp(Real x, Real low, Real high) { return x < low ? low : x > high ? high : x; }

FORMULA(add, is_integer ? (Real)(bits(a) + bits(b)) : a + b)
FORMULA(sub, is_integer ? (Real)(bits(a) - bits(b)) : a - b)
FORMULA(mul, is_integer ? (Real)(bits(a) * bits(b)) : a *b)
FORMULA(quotient, a / b)
FORMULA(floor_quotient, floorl(a / b))
FORMULA(divide, is_integer ? floorl(a / b) : a / b)
FORMULA(trunc_quotient, truncl(a / b))
FORMULA(mod, fmodl(a, b))
FORMULA(floor_mod, a - floorl(a / b) * b)
FORMULA(larger, isnan(a) || isnan(b) ? NAN : fmaxl(a, b))
FORMULA(smaller, isnan(a) || isnan(b) ? NAN : fminl(a, b))
FORMULA(power, powl(a, b))
FORMULA(squared_difference, (a - b) * (a - b))
FORMULA(xlog1py, a == 0 && !isnan(b) ? 0 : a * log1pl(b))
FORMULA(xlogy, a == 0 && !isnan(b) ? 0 : a * logl(b))
FORMULA(xdivy, a == 0 ? 0 : a / b)
FORMULA(mul_no_nan, b == 0 ? 0 : a * b)
FORMULA(div_no_nan, b == 0 ? 0 : a / b)
FORMULA(threshold_grad, b <= 0.5L ? 0 : a)
FORMULA(axpy, a + 3 * b)
FORMULA(equal, a == b)
FORMULA(not_equal, a != b)
FORMULA(less, a < b)
FORMULA(less_equal, a <= b)
FORMULA(greater, a > b)
FORMULA(greater_equal, a >= b)
FORMULA(both, a != 0 && b != 0)
FORMULA(either, a != 0 || b != 0)
FORMULA(one_of, (a != 0) != (b != 0))
FORMULA(negation, a == 0)
FORMULA(bit_and, bits(a) & bits(b))
FORMULA(bit_or, bits(a) | bits(b))
FORMULA(bit_xor, bits(a) ^ bits(b))
FORMULA(bit_not, ~bits(a))
FORMULA(shift_left, bits(a) << bits(b))
FORMULA(shift_right, floorl(ldexpl(a, -(int)b)))
FORMULA(is_nan, isnan(a) != 0)
FORMULA(is_inf, isinf(a) != 0)
FORMULA(is_finite, isfinite(a) != 0)
FORMULA(same, a)
FORMULA(neg, -a)
FORMULA(magnitude, fabsl(a))
FORMULA(sign, a > 0 ? 1 : a < 0 ? -1 : a)
FORMULA(square, is_integer ? (Real)(bits(a) * bits(a)) : a *a)
FORMULA(reciprocal, 1 / a)
FORMULA(plus_three, a + 3)
FORMULA(times_half, a / 2)
FORMULA(rsqrt, 1 / sqrtl(a))
FORMULA(exp2_affine, exp2l(3 * a + 1))
FORMULA(log2_affine, log2l(3 * a + 1))
FORMULA(round_tens, rintl(a / 10) * 10)
FORMULA(relu, a <= 0 ? 0 : a)
FORMULA(relu6, clamp(a, 0, 6))
FORMULA(leaky_relu, a < 0 ? a / 4 : a)
FORMULA(elu, a < 0 ? 2 * expm1l(a) : a)
FORMULA(selu, 1.0507009873554805L * (a < 0 ? 1.6732632423543772L * expm1l(a) : a))
FORMULA(sigmoid, 1 / (1 + expl(-a)))
FORMULA(hard_sigmoid, clamp(a / 4 + 0.5L, 0, 1))
FORMULA(hard_swish, a *clamp(a / 6 + 0.5L, 0, 1))
FORMULA(swish, a *(1 / (1 + expl(-a))))
FORMULA(gelu_tanh, a *(1 + tanhl(sqrtl(2 / M_PI) * (a + 0.044715L * a * a * a))) / 2)
FORMULA(gelu, a *(1 + erfl(a / sqrtl(2))) / 2)
FORMULA(softplus, log1pl(expl(a)))
FORMULA(softsign, a / (1 + fabsl(a)))
FORMULA(clip, larger(smaller(a, c, 0, 0), smaller(b, c, 0, 0), 0, 0))
FORMULA(mul_add, a *b + c)
FORMULA(sum_of_three, a + b + c)
FORMULA(product_of_three, a *b *c)
FORMULA(weighted_sum, a - 2 * b + c / 2)
FORMULA(largest_of_three, larger(larger(a, b, 0, 0), c, 0, 0))
FORMULA(choose, a != 0 ? b : c)
FORMULA(masked_fill, b != 0 ? c : a)
#define EACH_OF_LIBM(X) X(sqrt) X(exp) X(expm1) X(log) X(log1p) X(erf) X(tanh) X(floor) X(ceil) X(trunc) X(rint)
#define EACH_ANGLE(X) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(asinh) X(acosh) X(atanh)
#define FROM_LIBM(name) FORMULA(plain_##name, name##l(a))
EACH_OF_LIBM(FROM_LIBM)
EACH_ANGLE(FROM_LIBM)

typedef struct {
    const char *type;
    Real (*formula)(Real a, Real b, Real c, bool is_integer);
    size_t input_count;
    const GEAttr *attrs;
    enum { SPECIALS, ORDINARY, POSITIVE_SECOND } values;
    bool gives_bool;
} Row;

static void check_rows(const Row *rows, size_t count) {
    for (const Row *row = rows; row < rows + count; row++) {
        uint64_t dtypes = GEGetOpInfo(row->type)->def->dtypes & (row->gives_bool ? GE_DTYPES_ALL : GE_DTYPES_NUMBER);
        for (GEDataType dtype = 0; dtype < GE_DT_MAX; dtype++) {
            if (!(dtypes >> dtype & 1)) continue;
            Case test = {row->type, .attrs = row->attrs, .reference = apply_formula,
                         .user = &(Plain){row->formula, row->gives_bool ? GE_DT_BOOL : GE_DT_UNDEFINED},
                         .max_steps = 1};
            /* 251 takes the machine through strips of every width, and a ragged end. */
            for (size_t i = 0; i < row->input_count; i++)
                test.inputs[i] = (CaseInput){GE_DESC(dtype, 251), .has_specials = row->values == SPECIALS};
            if (row->values == POSITIVE_SECOND) test.inputs[1].low = 1, test.inputs[1].high = 5;
            check_case(&test);
        }
    }
}

#define CHECK_ROWS(...) check_rows((const Row[]){__VA_ARGS__}, GE_COUNT_OF(Row, __VA_ARGS__))

static void arithmetic(void **state) {
    CHECK_ROWS({"Add", add, 2}, {"AddV2", add, 2}, {"Sub", sub, 2}, {"Mul", mul, 2}, {"Maximum", larger, 2},
               {"Minimum", smaller, 2}, {"Neg", neg, 1}, {"Abs", magnitude, 1}, {"Sign", sign, 1},
               {"Square", square, 1}, {"RealDiv", quotient, 2, NULL, POSITIVE_SECOND},
               {"Div", divide, 2, NULL, POSITIVE_SECOND}, {"FloorDiv", floor_quotient, 2, NULL, POSITIVE_SECOND},
               {"TruncateDiv", trunc_quotient, 2, NULL, POSITIVE_SECOND}, {"Mod", mod, 2, NULL, POSITIVE_SECOND},
               {"FloorMod", floor_mod, 2, NULL, POSITIVE_SECOND}, {"Pow", power, 2, NULL, POSITIVE_SECOND},
               {"SquaredDifference", squared_difference, 2, NULL, ORDINARY}, {"Xlog1py", xlog1py, 2},
               {"Xlogy", xlogy, 2}, {"Xdivy", xdivy, 2}, {"DivNoNan", div_no_nan, 2},
               {"MulNoNan", mul_no_nan, 2, NULL, ORDINARY}, {"Axpy", axpy, 2, GE_ATTRS(GE_FLOAT("alpha", 3)), ORDINARY},
               {"Adds", plus_three, 1, GE_ATTRS(GE_FLOAT("value", 3)), ORDINARY},
               {"Muls", times_half, 1, GE_ATTRS(GE_FLOAT("value", 0.5f)), ORDINARY},
               {"FusedMulAdd", mul_add, 3, NULL, ORDINARY}, {"ClipByValue", clip, 3},
               {"AddN", sum_of_three, 3, GE_ATTRS(GE_INT("N", 3)), ORDINARY},
               {"Eltwise", sum_of_three, 3, GE_ATTRS(GE_INT("N", 3)), ORDINARY},
               {"Eltwise", product_of_three, 3, GE_ATTRS(GE_INT("N", 3), GE_INT("mode", 0)), ORDINARY},
               {"Eltwise", largest_of_three, 3, GE_ATTRS(GE_INT("N", 3), GE_INT("mode", 2))},
               {"ThresholdGradV2D", threshold_grad, 2, GE_ATTRS(GE_FLOAT("threshold", 0.5f))});
}

static void functions(void **state) {
    CHECK_ROWS({"Sqrt", plain_sqrt, 1}, {"Rsqrt", rsqrt, 1}, {"Exp", plain_exp, 1}, {"Expm1", plain_expm1, 1},
               {"Log", plain_log, 1}, {"Log1p", plain_log1p, 1}, {"Erf", plain_erf, 1}, {"Tanh", plain_tanh, 1},
               {"Floor", plain_floor, 1}, {"Ceil", plain_ceil, 1}, {"Trunc", plain_trunc, 1}, {"Rint", plain_rint, 1},
               {"Round", plain_rint, 1}, {"Round", round_tens, 1, GE_ATTRS(GE_INT("decimals", -1)), ORDINARY},
               {"Sin", plain_sin, 1}, {"Cos", plain_cos, 1}, {"Tan", plain_tan, 1}, {"Asin", plain_asin, 1},
               {"Acos", plain_acos, 1}, {"Atan", plain_atan, 1}, {"Sinh", plain_sinh, 1}, {"Cosh", plain_cosh, 1},
               {"Asinh", plain_asinh, 1}, {"Acosh", plain_acosh, 1}, {"Atanh", plain_atanh, 1},
               {"Exp", exp2_affine, 1, GE_ATTRS(GE_FLOAT("base", 2), GE_FLOAT("scale", 3), GE_FLOAT("shift", 1))});
}

static void activations(void **state) {
    CHECK_ROWS({"Relu", relu, 1}, {"Relu6", relu6, 1},
               {"LeakyRelu", leaky_relu, 1, GE_ATTRS(GE_FLOAT("negative_slope", 0.25f))},
               {"Elu", elu, 1, GE_ATTRS(GE_FLOAT("alpha", 2))}, {"Selu", selu, 1}, {"Sigmoid", sigmoid, 1},
               {"HardSigmoid", hard_sigmoid, 1, GE_ATTRS(GE_FLOAT("alpha", 0.25f))}, {"HardSwish", hard_swish, 1},
               {"Swish", swish, 1}, {"Gelu", gelu_tanh, 1}, {"GeluV2", gelu, 1},
               {"GeluV2", gelu_tanh, 1, GE_ATTRS(GE_STRING("approximate", "tanh"))}, {"Softplus", softplus, 1},
               {"Softsign", softsign, 1});
}

#define TEST(type, formula, inputs)                                                                                    \
    { type, formula, inputs, .gives_bool = true }

static void logic(void **state) {
    CHECK_ROWS(TEST("Equal", equal, 2), TEST("NotEqual", not_equal, 2), TEST("Less", less, 2),
               TEST("LessEqual", less_equal, 2), TEST("Greater", greater, 2), TEST("GreaterEqual", greater_equal, 2),
               TEST("LogicalAnd", both, 2), TEST("LogicalOr", either, 2), TEST("LogicalXor", one_of, 2),
               TEST("LogicalNot", negation, 1), TEST("IsNan", is_nan, 1), TEST("IsInf", is_inf, 1),
               TEST("IsFinite", is_finite, 1), {"BitwiseAnd", bit_and, 2}, {"BitwiseOr", bit_or, 2},
               {"BitwiseXor", bit_xor, 2}, {"Invert", bit_not, 1}, {"LeftShift", shift_left, 2, NULL, POSITIVE_SECOND},
               {"RightShift", shift_right, 2, NULL, POSITIVE_SECOND});
}

#define PLAIN(formula, result)                                                                                         \
    .reference = apply_formula, .user = &(Plain) { formula, result }
#define SPECIAL(...) ((CaseInput){GE_DESC(__VA_ARGS__), .has_specials = true})

static void selection(void **state) {
    for (GEDataType dtype = 0; dtype < GE_DT_MAX; dtype++) {
        if (!(GE_DTYPES_ALL >> dtype & 1)) continue;
        CHECK_CASES(
            {"SelectV2", {FED(GE_DT_BOOL, 3, 67), SPECIAL(dtype, 67), SPECIAL(dtype, 3, 1)}, PLAIN(choose, dtype)},
            {"Select", {FED(GE_DT_BOOL, 67), SPECIAL(dtype, 67), SPECIAL(dtype, 67)}, PLAIN(choose, dtype)},
            {"MaskedFill", {SPECIAL(dtype, 3, 67), FED(GE_DT_BOOL, 67), FED(dtype)}, PLAIN(masked_fill, dtype)});
    }
}

/* Floats truncate to the nearest integer in range, and NaN gives 0. */
static void cast_reference(const Case *test, const Array *inputs, Array *outputs) {
    GEDataType to = (GEDataType)case_attr(test, "dst_type")->integer;
    Real top = ldexpl(1, 8 * GEGetSizeByDataType(to) - (int)(GE_DTYPES_SIGNED >> to & 1));
    outputs[0] = array_new(to, inputs->shape);
    for (size_t i = 0; i < inputs->count; i++) {
        bool saturates = GE_DTYPES_FLOAT >> inputs->dtype & 1 && GE_DTYPES_INTEGER >> to & 1;
        outputs->values[i] =
            saturates ? clamp(inputs->values[i], GE_DTYPES_SIGNED >> to & 1 ? -top : 0, top - 1) : inputs->values[i];
    }
}

static void casts(void **state) {
    for (GEDataType from = 0; from < GE_DT_MAX; from++)
        for (GEDataType to = 0; to < GE_DT_MAX; to++)
            if (GE_DTYPES_ALL >> from & GE_DTYPES_ALL >> to & 1)
                CHECK_CASES({"Cast",
                             {{GE_DESC(from, 531), .has_specials = true, .low = -70000, .high = 70000}},
                             GE_ATTRS(GE_INT("dst_type", to)),
                             .reference = cast_reference,
                             .tolerance = 1e-30});
}

static void mixed_dtypes(void **state) {
    CHECK_CASES({"Add", {FED(GE_DT_FLOAT16, 40), FED(GE_DT_FLOAT, 40)}, PLAIN(add, GE_DT_FLOAT)},
                {"Mul", {FED(GE_DT_FLOAT16, 40), FED(GE_DT_BF16, 40)}, PLAIN(mul, GE_DT_FLOAT)},
                {"Add", {FED(GE_DT_INT64, 40), FED(GE_DT_FLOAT16, 40)}, PLAIN(add, GE_DT_FLOAT16)},
                {"Mul", {FED(GE_DT_INT8, 40), FED(GE_DT_UINT8, 40)}, PLAIN(mul, GE_DT_INT16)},
                {"Add", {FED(GE_DT_BOOL, 40), FED(GE_DT_INT32, 40)}, PLAIN(add, GE_DT_INT32)},
                {"Add", {FED(GE_DT_BOOL, 40), FED(GE_DT_BOOL, 40)}, PLAIN(either, GE_DT_BOOL)},
                {"LogicalAnd", {FED(GE_DT_BOOL, 9, 40), FED(GE_DT_FLOAT, 40)}, PLAIN(both, GE_DT_BOOL)},
                {"RealDiv", {FED(GE_DT_BOOL, 40), FED(GE_DT_BOOL, 40)}, PLAIN(quotient, GE_DT_FLOAT)},
                {"ThresholdGradV2D",
                 {FED(GE_DT_FLOAT16, 5, 8), FED(GE_DT_FLOAT, 8)},
                 GE_ATTRS(GE_FLOAT("threshold", 0.5f)),
                 PLAIN(threshold_grad, GE_DT_FLOAT16)},
                {"Add", {FED(GE_DT_UINT32, 4), FED(GE_DT_INT32, 4)}, .error = "uint32 and int32 have no common type"});
}

static void edges(void **state) {
    CaseInput lowest = CONST_LIST(GE_DT_INT64, -0x1p63L, 7, -7),
              divisors = {GE_DESC(GE_DT_INT64, 3), .values = REALS(-1, -2, 2)};
    CaseInput bases = CONST_LIST(GE_DT_INT32, 1, -1, -1, 2, -7, 0, -2),
              exponents = {GE_DESC(GE_DT_INT32, 7), .values = REALS(-5, -3, -4, -1, -2, 0, 31)};
    CaseInput positive = {GE_DESC(GE_DT_FLOAT, 99), .low = 0.1, .high = 9};
    CHECK_CASES({"RealDiv", {lowest, divisors}, PLAIN(quotient, GE_DT_INT64)},
                {"Div", {lowest, divisors}, PLAIN(divide, GE_DT_INT64)},
                {"FloorMod", {lowest, divisors}, PLAIN(floor_mod, GE_DT_INT64)},
                {"RealDiv", {SPECIAL(GE_DT_FLOAT, 99), SPECIAL(GE_DT_FLOAT, 99)}, PLAIN(quotient, GE_DT_FLOAT)},
                {"Mod", {SPECIAL(GE_DT_FLOAT, 99), SPECIAL(GE_DT_FLOAT, 99)}, PLAIN(mod, GE_DT_FLOAT)},
                {"Pow", {SPECIAL(GE_DT_FLOAT, 99), CONST_SCALAR(GE_DT_FLOAT, 3)}, PLAIN(power, GE_DT_FLOAT)},
                {"Pow", {bases, exponents}, PLAIN(power, GE_DT_INT32)},
                {"Reciprocal", {SPECIAL(GE_DT_FLOAT, 99)}, PLAIN(reciprocal, GE_DT_FLOAT)},
                {"Log",
                 {positive},
                 GE_ATTRS(GE_FLOAT("base", 2), GE_FLOAT("scale", 3), GE_FLOAT("shift", 1)),
                 PLAIN(log2_affine, GE_DT_FLOAT)},
                {"Eltwise",
                 {positive, positive, positive},
                 GE_ATTRS(GE_INT("N", 3), GE_FLOATS("coeff", 1, -2, 0.5f)),
                 PLAIN(weighted_sum, GE_DT_FLOAT)},
                {"BiasAdd", {FED(GE_DT_FLOAT, 2, 3, 4), FED(GE_DT_FLOAT, 4)}, PLAIN(add, GE_DT_FLOAT)},
                {"Identity", {FED(GE_DT_INT16, 7)}, PLAIN(same, GE_DT_INT16)},
                {"Identity", {WEIGHT(GE_DT_FLOAT, 70)}, PLAIN(same, GE_DT_FLOAT)},
                {"Relu", {FED(GE_DT_FLOAT, 3, 0)}, PLAIN(relu, GE_DT_FLOAT)},
                {"Xlog1py", {FED(GE_DT_FLOAT), FED(GE_DT_FLOAT, 0, 2)}, PLAIN(xlog1py, GE_DT_FLOAT)},
                {"Sub", {FED(GE_DT_FLOAT), FED(GE_DT_FLOAT)}, PLAIN(sub, GE_DT_FLOAT)},
                {"Sub", {WEIGHT(GE_DT_FLOAT, 9, 9), WEIGHT(GE_DT_FLOAT, 9)}, PLAIN(sub, GE_DT_FLOAT)});
}

/* The second input holds one value for each index of axis 1. */
static void per_channel(const Case *test, const Array *inputs, Array *outputs) {
    Array channels = inputs[1];
    channels.shape = GE_SHAPE((int64_t)channels.count, 1, 1);
    apply_formula(test, (const Array[]){inputs[0], channels, {0}}, outputs);
}

FORMULA(prelu, a < 0 ? a * b : a)

static void channels_first(void **state) {
    CaseInput x = FED(GE_DT_FLOAT, 2, 3, 4, 5), labelled = x;
    labelled.desc.format = GE_FORMAT_NCHW;
    const Plain sum = {add, GE_DT_FLOAT}, sloped = {prelu, GE_DT_FLOAT};
    CHECK_CASES({"BiasAdd", {labelled, FED(GE_DT_FLOAT, 3)}, .reference = per_channel, .user = &sum},
                {"BiasAdd",
                 {x, FED(GE_DT_FLOAT, 3)},
                 GE_ATTRS(GE_STRING("data_format", "NCHW")),
                 .reference = per_channel,
                 .user = &sum},
                {"PRelu", {x, FED(GE_DT_FLOAT, 3)}, .reference = per_channel, .user = &sloped});
}

FORMULA(erf_of_quotient, erfl(a / b))

static void build_erf_of_quotient(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *quotient = GEGraphAddNode(graph, "RealDiv", NULL, inputs, 2, NULL);
    GEGraphAddOutput(graph, GEGraphAddNode(graph, "Erf", NULL, &quotient, 1, NULL), 0, NULL);
}

static void division_under_erf(void **state) {
    for (const Real *divisor = REALS(1.5, 0, 1e-42L, -1); *divisor >= 0; divisor++)
        CHECK_CASES({.inputs = {SPECIAL(GE_DT_FLOAT, 99), CONST_SCALAR(GE_DT_FLOAT, *divisor)},
                     .build = build_erf_of_quotient,
                     PLAIN(erf_of_quotient, GE_DT_FLOAT)});
}

FORMULA(gelu_with_scale, a *(1 + erfl(a / sqrtl(2))) * b)

static int last_factor;

static void build_gelu(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *erf = OP("Erf", OP("RealDiv", inputs[0], NUMBER((float)M_SQRT2)));
    GEOperator *factors[] = {inputs[0], OP("Add", NUMBER(1), erf), inputs[1]};
    GEOperator *pair = OP("Mul", factors[(last_factor + 1) % 3], factors[(last_factor + 2) % 3]);
    GEGraphAddOutput(graph, OP("Mul", factors[last_factor], pair), 0, NULL);
}

static void gelu_spelt_out(void **state) {
    CaseInput x = {GE_DESC(GE_DT_FLOAT, 251), .has_specials = true, .low = -9, .high = 9};
    for (last_factor = 0; last_factor < 3; last_factor++)
        for (int eighths = 4; eighths <= 5; eighths++)
            CHECK_CASES({.inputs = {x, CONST_SCALAR(GE_DT_FLOAT, eighths / 8.0)},
                         .build = build_gelu,
                         PLAIN(gelu_with_scale, GE_DT_FLOAT)});
}

static void bad_input(void **state) {
    CaseInput x = FED(GE_DT_FLOAT, 2, 3), zeros = {GE_DESC(GE_DT_INT32, 2), .values = REALS(1, 0)};
    CHECK_CASES(
        {"Add", {x, FED(GE_DT_FLOAT, 4)}, .error = "Add node: shapes [2,3] and [4] do not broadcast"},
        {"Add", {x}, .error = "Add node: input x2 is missing"},
        {"RealDiv", {zeros, zeros}, .error = "RealDiv node: integer division by zero"},
        {"Pow", {zeros, CONST_SCALAR(GE_DT_INT32, -1)}, .error = "Pow node: integer division by zero"},
        {"FloorMod", {zeros, zeros}, .error = "FloorMod node: integer division by zero"},
        {"RealDiv", {CONST_SCALAR(GE_DT_INT8, 1), CONST_SCALAR(GE_DT_INT8, 0)}, .error = "division by zero"},
        {"Xlog1py", {zeros, zeros}, .error = "input x: expected one of float32, float16, double, bf16, got int32"},
        {"Cast", {x}, .error = "required attribute dst_type"},
        {"Cast", {x}, GE_ATTRS(GE_INT("dst_type", GE_DT_STRING)), .error = "cannot have dtype string"},
        {"Eltwise", {x, x}, GE_ATTRS(GE_INT("N", 3)), .error = "N is 3, but there are 2 inputs"},
        {"Eltwise", {x, FED(GE_DT_FLOAT, 3)}, GE_ATTRS(GE_INT("N", 2)), .error = "one shape"},
        {"Eltwise", {x, FED(GE_DT_DOUBLE, 2, 3)}, GE_ATTRS(GE_INT("N", 2)), .error = "one dtype"},
        {"Eltwise", {x, x}, GE_ATTRS(GE_INT("N", 2), GE_INT("mode", 3)), .error = "mode must be"},
        {"Eltwise", {x, x}, GE_ATTRS(GE_INT("N", 2), GE_FLOATS("coeff", 1)), .error = "coeff must be"},
        {"BiasAdd", {x, FED(GE_DT_FLOAT, 2)}, .error = "one value for each channel"},
        {"GeluV2", {x}, GE_ATTRS(GE_STRING("approximate", "fast")), .error = "expected one of none, tanh"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic),     cmocka_unit_test(functions),
        cmocka_unit_test(activations),    cmocka_unit_test(logic),
        cmocka_unit_test(selection),      cmocka_unit_test(casts),
        cmocka_unit_test(mixed_dtypes),   cmocka_unit_test(edges),
        cmocka_unit_test(channels_first), cmocka_unit_test(division_under_erf),
        cmocka_unit_test(gelu_spelt_out), cmocka_unit_test(bad_input),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
