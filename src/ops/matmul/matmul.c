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
    REQUIRE_OR_NULL(context, broadcasts_to(bias, product->shape), "expected a bias that broadcasts to %s, got %s",
                    SHAPE_TEXT(product->shape), SHAPE_TEXT(bias->shape));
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
    bool are_bytes = input(context, 0)->dtype == GE_DT_INT8;
    GEValue *product = are_bytes ? add_byte_matmul(context, a, NULL, b, NULL) : add_matmul(context, a, b);
    return (are_bytes ? GEContextSetOutput : set_output_in_input_dtype)(context, 0,
                                                                        add_bias(context, product, input(context, 2)));
}

static GEStatus expand_onnx_matmul(GEContext *context) {
    TRY(require_same_dtype(context, 1, 0));
    return set_output_in_input_dtype(context, 0, add_matmul(context, input(context, 0), input(context, 1)));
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
    return set_output_in_input_dtype(context, 0, add_bias(context, product, bias));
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
    {0},
};
