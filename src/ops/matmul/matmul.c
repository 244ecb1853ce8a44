/* The public matrix products. */
#include "ops/matmul/compose.h"

enum { PLAIN = 0, BATCHED = 1, TAKES_INT8 = 2 };

static GEValue *add_operand(GEContext *context, size_t position, bool is_transposed) {
    return is_transposed ? add_transposed(context, input(context, position)) : input(context, position);
}

static GEStatus require_matrices(const GEContext *context) {
    const GEShape *a = input(context, 0)->shape, *b = input(context, 1)->shape;
    REQUIRE(context, a->rank == 2 && b->rank == 2, "expected two matrices, got %s and %s", SHAPE_TEXT(a),
            SHAPE_TEXT(b));
    return GE_SUCCESS;
}

static GEValue *add_bias(GEContext *context, GEValue *product, GEValue *bias) {
    if (!product || !bias) return product;
    const GEShape *shape = bias->shape;
    bool fits = shape->rank <= product->shape->rank;
    for (int axis = -shape->rank; fits && axis < 0; axis++)
        fits = dim_of(bias, axis) == 1 || dim_of(bias, axis) == dim_of(product, axis);
    REQUIRE_OR_NULL(context, fits, "expected a bias that broadcasts to %s, got %s", SHAPE_TEXT(product->shape),
                    SHAPE_TEXT(shape));
    return GE_APPLY(context, "Add", product, add_cast(context, bias, product->dtype));
}

static GEStatus expand_matmul(GEContext *context) {
    bool is_batched = variant_of(context) & BATCHED;
    TRY(require_same_dtype(context, 1, 0));
    if (!is_batched) TRY(require_matrices(context));
    if (variant_of(context) & TAKES_INT8)
        REQUIRE(context, !input(context, 3) && !GEContextGetInt(context, "offset_x"),
                "offset_x and offset_w are not supported: subtract them from the operands");

    GEValue *a = add_operand(context, 0, GEContextGetBool(context, is_batched ? "adj_x1" : "transpose_x1"));
    GEValue *b = add_operand(context, 1, GEContextGetBool(context, is_batched ? "adj_x2" : "transpose_x2"));
    if (input(context, 0)->dtype == GE_DT_INT8)
        return GEContextSetOutput(context, 0,
                                  add_bias(context, add_byte_matmul(context, a, NULL, b, NULL), input(context, 2)));
    return set_output_like_input(context, 0, add_bias(context, add_matmul(context, a, b), input(context, 2)));
}

static GEStatus expand_onnx_matmul(GEContext *context) {
    TRY(require_same_dtype(context, 1, 0));
    return set_output_like_input(context, 0, add_matmul(context, input(context, 0), input(context, 1)));
}

static GEStatus expand_gemm(GEContext *context) {
    TRY(require_same_dtype(context, 1, 0));
    TRY(require_matrices(context));
    GEValue *product = add_matmul(context, add_operand(context, 0, GEContextGetInt(context, "transA")),
                                  add_operand(context, 1, GEContextGetInt(context, "transB")));
    float beta = GEContextGetFloat(context, "beta");
    GEValue *bias = beta == 0 ? NULL : add_scaled(context, add_widened(context, input(context, 2)), beta);
    product = add_scaled(context, product, GEContextGetFloat(context, "alpha"));
    if (bias && bias->dtype == GE_DT_DOUBLE) product = add_cast(context, product, GE_DT_DOUBLE);
    return set_output_like_input(context, 0, add_bias(context, product, bias));
}

/* ---- Quantised products ---- */

/* A vector of scales or zero points for the left operand has one for each row. */
static GEValue *add_per_row(GEContext *context, size_t position) {
    GEValue *x = input(context, position);
    if (!x || x->shape->rank != 1) return x;
    return x->elements == 1 ? add_reshape(context, x, &(GEShape){0}) : RESHAPE(context, x, dim_of(x, 0), 1);
}

static GEStatus require_bytes(const GEContext *context, size_t position, size_t zero_point) {
    TRY(require_dtype(context, position, BYTE_DTYPES));
    return input(context, zero_point) ? require_same_dtype(context, zero_point, position) : GE_SUCCESS;
}

static GEStatus expand_matmul_integer(GEContext *context) {
    TRY(require_bytes(context, 0, 2));
    TRY(require_bytes(context, 1, 3));
    return GEContextSetOutput(
        context, 0,
        add_byte_matmul(context, input(context, 0), add_per_row(context, 2), input(context, 1), input(context, 3)));
}

static GEStatus expand_qlinear_matmul(GEContext *context) {
    enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO };
    TRY(require_bytes(context, A, A_ZERO));
    TRY(require_bytes(context, B, B_ZERO));
    TRY(require_dtype(context, Y_ZERO, BYTE_DTYPES));
    GEValue *sum = add_byte_matmul(context, input(context, A), add_per_row(context, A_ZERO), input(context, B),
                                   input(context, B_ZERO));
    GEValue *scale = GE_APPLY(context, "Mul", add_cast(context, add_per_row(context, A_SCALE), GE_DT_FLOAT),
                              add_cast(context, input(context, B_SCALE), GE_DT_FLOAT));
    scale = GE_APPLY(context, "RealDiv", scale, add_cast(context, add_per_row(context, Y_SCALE), GE_DT_FLOAT));
    GEValue *y = GE_APPLY(context, "Rint", GE_APPLY(context, "Mul", add_cast(context, sum, GE_DT_FLOAT), scale));
    y = GE_APPLY(context, "Add", y, add_cast(context, add_per_row(context, Y_ZERO), GE_DT_FLOAT));

    GEDataType dtype = input(context, Y_ZERO)->dtype;
    double low = dtype == GE_DT_INT8 ? INT8_MIN : 0;
    y = GE_APPLY(context, "ClipByValue", y, GEContextAddScalar(context, GE_DT_FLOAT, low),
                 GEContextAddScalar(context, GE_DT_FLOAT, low + UINT8_MAX));
    return GEContextSetOutput(context, 0, add_cast(context, y, dtype));
}

#define PRODUCT_DTYPES (GE_DTYPES_FLOAT | GE_DTYPES_INDEX | GE_DTYPE(GE_DT_UINT32) | GE_DTYPE(GE_DT_UINT64))
#define TRANSPOSES "transpose_x1: Bool = false, transpose_x2: Bool = false"
#define ADJOINTS "adj_x1: Bool = false, adj_x2: Bool = false"

const GEOpDef matmul_ops[] = {
    GE_OP_DEF("MatMul", .summary = "The product of two matrices, plus a bias.", .inputs = "x1, x2, bias?",
              .outputs = "y", .attrs = TRANSPOSES, .dtypes = PRODUCT_DTYPES, .variant = PLAIN, .expand = expand_matmul),
    GE_OP_DEF("MatMulV2", .summary = "The product of two matrices, plus a bias; int8 gives int32.",
              .inputs = "x1, x2, bias?, offset_w?", .outputs = "y", .attrs = TRANSPOSES ", offset_x: Int = 0",
              .dtypes = PRODUCT_DTYPES | GE_DTYPE(GE_DT_INT8), .variant = TAKES_INT8, .expand = expand_matmul),
    GE_OP_DEF("BatchMatMul", .summary = "Matrix products over the last two axes; the others broadcast.",
              .inputs = "x1, x2", .outputs = "y", .attrs = ADJOINTS, .dtypes = PRODUCT_DTYPES, .variant = BATCHED,
              .expand = expand_matmul),
    GE_OP_DEF("BatchMatMulV2", .summary = "Matrix products over the last two axes, plus a bias; int8 gives int32.",
              .inputs = "x1, x2, bias?, offset_w?", .outputs = "y", .attrs = ADJOINTS ", offset_x: Int = 0",
              .dtypes = PRODUCT_DTYPES | GE_DTYPE(GE_DT_INT8), .variant = BATCHED | TAKES_INT8,
              .expand = expand_matmul),
    GE_OP_DEF("OnnxMatMul", .summary = "ONNX MatMul: NumPy's matmul.", .inputs = "A, B", .outputs = "Y",
              .dtypes = PRODUCT_DTYPES, .expand = expand_onnx_matmul),
    GE_OP_DEF("OnnxGemm", .summary = "ONNX Gemm: alpha * A * B + beta * C.", .inputs = "A, B, C?", .outputs = "Y",
              .attrs = "alpha: Float = 1, beta: Float = 1, transA: Int = 0, transB: Int = 0, broadcast: Int = 0",
              .dtypes = PRODUCT_DTYPES, .expand = expand_gemm),
    GE_OP_DEF("OnnxMatMulInteger", .summary = "ONNX MatMulInteger: the int32 product of 8-bit tensors.",
              .inputs = "A, B, a_zero_point?, b_zero_point?", .outputs = "Y", .dtypes = BYTE_DTYPES,
              .expand = expand_matmul_integer),
    GE_OP_DEF("OnnxQLinearMatMul", .summary = "ONNX QLinearMatMul: a product of quantised tensors, quantised again.",
              .inputs = "a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point", .outputs = "y",
              .dtypes = BYTE_DTYPES, .expand = expand_qlinear_matmul),
    {0},
};
