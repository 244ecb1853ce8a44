#include "compiler/rules/matmul/match.h"
#include "ops/matmul/product.h"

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

const Rule matmul_rules[] = {
    {"MatMulFinish", "_Element", fold_finish},
    {"Attention", "_MatMul", fuse_attention},
    {0},
};
