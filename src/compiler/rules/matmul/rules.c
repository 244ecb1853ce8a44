#include "compiler/rules/matmul/match.h"
#include "ops/matmul/product.h"

#include <math.h>

Node *sole_producer(const GEContext *context, const GEValue *value) {
    if (!value || value->uses != 1 || value->is_constant) return NULL;
    Node *node = value->producer;
    if (node && node->op->role == ROLE_VIEW) {
        const GEValue *source = node->inputs[0];
        node = source->uses == 1 && source->elements == value->elements ? source->producer : NULL;
    }
    return node && !node->is_root && node->phase == context->node->phase ? node : NULL;
}

/* Whether an operand of the current node is a float32 product that nothing else needs. */
static bool match_product(const GEContext *context, const GEValue *value, Product *out_product) {
    const Node *node = sole_producer(context, value);
    if (!is_type(node, "_MatMul") || value->dtype != GE_DT_FLOAT || value->elements != context->node->outputs->elements)
        return false;
    *out_product = node_product(node);
    return true;
}

static GEValue *replace_with(GEContext *context, const Product *product) {
    return add_reshape(context, add_product(context, product), context->node->outputs->shape);
}

static GEValue *fold_addition(GEContext *context) {
    for (size_t side = 0; side < 2; side++) {
        Product product;
        GEValue *sum = input(context, side), *other = input(context, 1 - side);
        if (!match_product(context, sum, &product) || product.residual || product.clamp.kind != CLAMP_NONE) continue;
        int64_t columns = product.shape.dims[product.shape.rank - 1];
        if (!product.bias && columns > 1 && other->elements == (size_t)columns && dim_of(other, -1) == columns)
            product.bias = other;
        else if (other->elements == sum->elements)
            product.residual = other;
        else
            continue;
        return replace_with(context, &product);
    }
    return NULL;
}

static GEValue *fold_finish(GEContext *context) {
    if (context->node->opcode == ELEMENT_ADD) return fold_addition(context);
    Product product;
    Clamp clamp;
    const GEValue *operand = clamped_operand(context, &clamp);
    if (!operand || !match_product(context, operand, &product) || !extend_clamp(&product.clamp, clamp)) return NULL;
    return replace_with(context, &product);
}

static bool is_rectified(const GEValue *value) {
    const Node *node = view_source(value, &(size_t){0})->producer;
    return is_element(node, ELEMENT_RELU) || (is_type(node, "_MatMul") && clamp_of(node).kind == CLAMP_RELU);
}

/* About half of a row that comes out of a Relu is zero. But zero times an infinite weight must still give NaN. */
static GEValue *skip_zeros(GEContext *context) {
    enum { MIN_COLUMNS = 96 };
    const GEValue *row = input(context, PRODUCT_A), *result = context->node->outputs;
    if (dim_of(result, -1) < MIN_COLUMNS || result->elements != (size_t)dim_of(result, -1) || !is_rectified(row))
        return NULL;
    Product product = node_product(context->node);
    if (!product.is_packed || product.skips_zeros || row->elements != (size_t)product.depth ||
        product.depth > UINT32_MAX)
        return NULL;

    /* Evaluated first, so that they are kept and not packed twice. */
    if (!ir_evaluate(context->ir, product.b.source)) return NULL;
    double sum;
    GEValue *weights = add_view(context, product.b.source, &GE_SHAPE(product.depth * dim_of(product.b.source, -1)), 0);
    GEValue *total = add_reduction(context, weights, FOLD_SUM, axis_bit(0));
    product.skips_zeros = total && scalar_constant(context, total, &sum) && isfinite(sum);
    return product.skips_zeros ? add_product(context, &product) : NULL;
}

const Rule matmul_rules[] = {
    {"MatMulFinish", "_Element", fold_finish},
    {"SkipZeros", "_MatMul", skip_zeros},
    {"Attention", "_MatMul", fuse_attention},
    {0},
};
