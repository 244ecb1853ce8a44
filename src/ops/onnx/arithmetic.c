/* ONNX's casts, and its arithmetic where that is not one GE operator. */
#include "ops/onnx/formula.h"

#include <math.h>

static GEStatus expand_cast(GEContext *context) {
    GEDataType dtype;
    TRY(attr_onnx_dtype(context, "to", &dtype));
    return set_output_as(context, 0, input(context, 0), dtype);
}

static GEStatus expand_cast_like(GEContext *context) {
    return set_output_as(context, 0, input(context, 0), input(context, 1)->dtype);
}

static GEStatus infer_bit_cast(GEContext *context) {
    GEDataType from = input(context, 0)->dtype, to;
    TRY(attr_onnx_dtype(context, "to", &to));
    REQUIRE(context, dtype_size(from) == dtype_size(to), "%s and %s differ in width", GEDataTypeName(from),
            GEDataTypeName(to));
    return GEContextSetOutputDataType(context, 0, to);
}

static GEStatus run_bit_cast(GEContext *context, size_t block) {
    void *y = GEContextGetOutputData(context, 0);
    const void *x = GEContextGetInputData(context, 0);
    if (y != x) memcpy(y, x, value_bytes(input(context, 0)));
    return GE_SUCCESS;
}

static GEStatus expand_mod(GEContext *context) {
    const char *type = GEContextGetInt(context, "fmod") ? "Mod" : "FloorMod";
    return set_output_in_input_dtype(context, 0, GE_APPLY(context, type, input(context, 0), input(context, 1)));
}

/* A dtype that holds both the base and the exponent well enough. */
static GEDataType power_dtype(GEDataType base, GEDataType exponent) {
    if (base == exponent) return base;
    if (dtype_in(base, GE_DTYPES_FLOAT)) return compute_dtype(base);
    return dtype_in(exponent, GE_DTYPES_FLOAT) ? GE_DT_DOUBLE : GE_DT_INT64;
}

static GEStatus expand_pow(GEContext *context) {
    GEValue *x = input(context, 0), *exponent = input(context, 1);
    GEDataType dtype = power_dtype(x->dtype, exponent->dtype);
    GEValue *power = GE_APPLY(context, "Pow", add_cast(context, x, dtype), add_cast(context, exponent, dtype));
    return set_output_in_input_dtype(context, 0, power);
}

static GEStatus expand_bit_shift(GEContext *context) {
    int is_right;
    TRY(attr_choice(context, "direction", CHOICES("LEFT", "RIGHT"), &is_right));
    return set_output_in_input_dtype(
        context, 0, GE_APPLY(context, is_right ? "RightShift" : "LeftShift", input(context, 0), input(context, 1)));
}

static GEStatus expand_is_inf(GEContext *context) {
    GEValue *x = input(context, 0);
    bool positive = GEContextGetInt(context, "detect_positive"), negative = GEContextGetInt(context, "detect_negative");
    if (positive && negative) return GEContextSetOutput(context, 0, GE_APPLY(context, "IsInf", x));
    double wanted = positive ? INFINITY : negative ? -INFINITY : NAN;
    return GEContextSetOutput(context, 0, with_scalar(context, "Equal", x, wanted));
}

enum { SUM, MEAN, MAXIMUM, MINIMUM };

static GEStatus expand_variadic(GEContext *context) {
    static const char *const types[] = {[SUM] = "Add", [MEAN] = "Add", [MAXIMUM] = "Maximum", [MINIMUM] = "Minimum"};
    size_t count = GEContextGetComputeNodeInputNum(context);
    REQUIRE(context, count, "expected at least one input");
    GEValue *result = add_widened(context, input(context, 0));
    for (size_t i = 1; i < count; i++) {
        TRY(require_same_dtype(context, i, 0));
        result = GE_APPLY(context, types[variant_of(context)], result, add_widened(context, input(context, i)));
    }
    if (variant_of(context) == MEAN) result = with_scalar(context, "RealDiv", result, (double)count);
    return set_output_in_input_dtype(context, 0, result);
}

static GEStatus expand_has_element(GEContext *context) {
    return GEContextSetOutput(context, 0, GEContextAddScalar(context, GE_DT_BOOL, input(context, 0) != NULL));
}

#define VARIADIC(type, kind, text, types)                                                                              \
    GE_OP_DEF(type, .summary = text " of any number of inputs, which broadcast.", .inputs = "x*", .outputs = "y",      \
              .dtypes = types, .variant = kind, .expand = expand_variadic)

/* These only matter to the 8-bit floats. */
#define CAST_ATTRS "saturate: Int = 1, round_mode: String = \"up\""

const GEOpDef onnx_arithmetic_ops[] = {
    GE_OP_DEF("OnnxCast", .summary = "ONNX Cast: x as the data type with that ONNX number.", .inputs = "x",
              .outputs = "y", .attrs = "to: Int, " CAST_ATTRS, .expand = expand_cast),
    GE_OP_DEF("OnnxCastLike", .summary = "ONNX CastLike: casts x to the data type of another tensor.",
              .inputs = "x, like", .outputs = "y", .attrs = CAST_ATTRS, .expand = expand_cast_like),
    GE_OP_DEF("OnnxBitCast", .summary = "ONNX BitCast: the bits of x as another data type of the same width.",
              .inputs = "x", .outputs = "y", .attrs = "to: Int", .flags = GE_OP_IN_PLACE,
              .infer_data_type = infer_bit_cast, .infer_shape = GEInferShapeSameAsInput, .kernel = run_bit_cast),
    GE_OP_DEF("OnnxMod", .summary = "ONNX Mod: the remainder, with the divisor's sign or, with fmod, the dividend's.",
              .inputs = "a, b", .outputs = "y", .attrs = "fmod: Int = 0", .dtypes = GE_DTYPES_NUMBER,
              .expand = expand_mod),
    GE_OP_DEF("OnnxPow", .summary = "ONNX Pow: x to a power of any data type; the result has that of x.",
              .inputs = "x, exponent", .outputs = "y", .dtypes = GE_DTYPES_NUMBER, .expand = expand_pow),
    GE_OP_DEF("OnnxBitShift", .summary = "ONNX BitShift: shifts the bits of x LEFT or RIGHT.", .inputs = "x, amount",
              .outputs = "y", .attrs = "direction: String", .dtypes = GE_DTYPES_UNSIGNED, .expand = expand_bit_shift),
    GE_OP_DEF("OnnxIsInf", .summary = "ONNX IsInf: whether x is an infinity of the chosen signs.", .inputs = "x",
              .outputs = "y", .attrs = "detect_negative: Int = 1, detect_positive: Int = 1", .dtypes = GE_DTYPES_FLOAT,
              .expand = expand_is_inf),
    VARIADIC("OnnxSum", SUM, "ONNX Sum: the sum", GE_DTYPES_NUMBER),
    VARIADIC("OnnxMean", MEAN, "ONNX Mean: the mean", GE_DTYPES_FLOAT),
    VARIADIC("OnnxMax", MAXIMUM, "ONNX Max: the largest", GE_DTYPES_NUMBER),
    VARIADIC("OnnxMin", MINIMUM, "ONNX Min: the smallest", GE_DTYPES_NUMBER),
    GE_OP_DEF("OnnxOptionalHasElement", .summary = "ONNX OptionalHasElement: whether the input is given.",
              .inputs = "x?", .outputs = "y", .flags = GE_OP_SHAPE_ONLY, .expand = expand_has_element),
    {0},
};
