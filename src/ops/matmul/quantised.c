/* ONNX's products of quantised tensors. */
#include "ops/matmul/compose.h"

typedef enum { PER_ROW, PER_COLUMN } Spread;

/* A scale or a zero point, shaped to broadcast against the rows or the columns of `matrices`. */
static GEValue *add_parameter(GEContext *context, size_t position, Spread spread, const GEValue *matrices) {
    GEValue *x = input(context, position);
    if (!x || !matrices) return NULL;
    if (x->elements == 1) return add_reshape(context, x, &(GEShape){0});
    if (spread == PER_ROW && x->shape->rank == 1) x = RESHAPE(context, x, dim_of(x, 0), 1);
    GEShape shape = *matrices->shape;
    shape.dims[shape.rank - (spread == PER_ROW ? 1 : 2)] = 1;
    REQUIRE_OR_NULL(context, !x || broadcasts_to(x, &shape),
                    "expected %s to have one element, or one for each %s of %s, got %s",
                    context->node->op->info.inputs[position].name, spread == PER_ROW ? "row" : "column",
                    SHAPE_TEXT(matrices->shape), SHAPE_TEXT(input(context, position)->shape));
    return x;
}

static GEValue *add_float_parameter(GEContext *context, size_t position, Spread spread, const GEValue *matrices) {
    return add_cast(context, add_parameter(context, position, spread, matrices), GE_DT_FLOAT);
}

static GEStatus require_bytes(const GEContext *context, size_t position, size_t zero_point) {
    TRY(require_dtype(context, position, BYTE_DTYPES));
    return input(context, zero_point) ? require_same_dtype(context, zero_point, position) : GE_SUCCESS;
}

static GEStatus expand_matmul_integer(GEContext *context) {
    enum { A, B, A_ZERO, B_ZERO };
    TRY(require_bytes(context, A, A_ZERO));
    TRY(require_bytes(context, B, B_ZERO));
    Factors factors = as_matrices(context, input(context, A), input(context, B));
    GEValue *sum = add_byte_matmul(context, factors.a, add_parameter(context, A_ZERO, PER_ROW, factors.a), factors.b,
                                   add_parameter(context, B_ZERO, PER_COLUMN, factors.b));
    return GEContextSetOutput(context, 0, add_without_vector_axes(context, sum, factors));
}

static GEStatus expand_qlinear_matmul(GEContext *context) {
    enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO };
    TRY(require_bytes(context, A, A_ZERO));
    TRY(require_bytes(context, B, B_ZERO));
    TRY(require_dtype(context, Y_ZERO, BYTE_DTYPES));
    Factors factors = as_matrices(context, input(context, A), input(context, B));
    GEValue *sum = add_byte_matmul(context, factors.a, add_parameter(context, A_ZERO, PER_ROW, factors.a), factors.b,
                                   add_parameter(context, B_ZERO, PER_COLUMN, factors.b));
    GEValue *scale = GE_APPLY(context, "Mul", add_float_parameter(context, A_SCALE, PER_ROW, factors.a),
                              add_float_parameter(context, B_SCALE, PER_COLUMN, factors.b));
    scale = GE_APPLY(context, "RealDiv", scale, add_float_parameter(context, Y_SCALE, PER_ROW, sum));
    GEValue *y = GE_APPLY(context, "Rint", GE_APPLY(context, "Mul", add_cast(context, sum, GE_DT_FLOAT), scale));
    y = GE_APPLY(context, "Add", y, add_float_parameter(context, Y_ZERO, PER_ROW, sum));
    y = add_cast(context, y, input(context, Y_ZERO)->dtype); /* which saturates */
    return GEContextSetOutput(context, 0, add_without_vector_axes(context, y, factors));
}

const GEOpDef quantised_product_ops[] = {
    GE_OP_DEF("OnnxMatMulInteger", .summary = "ONNX MatMulInteger: the int32 product of 8-bit tensors.",
              .inputs = "A, B, a_zero_point?, b_zero_point?", .outputs = "Y", .dtypes = BYTE_DTYPES,
              .expand = expand_matmul_integer),
    GE_OP_DEF("OnnxQLinearMatMul", .summary = "ONNX QLinearMatMul: a product of quantised tensors, quantised again.",
              .inputs = "a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point", .outputs = "y",
              .dtypes = BYTE_DTYPES, .expand = expand_qlinear_matmul),
    {0},
};
