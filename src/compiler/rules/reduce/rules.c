/* Recognises softmax, LayerNorm and RMSNorm where they are written out in reductions and elementwise operations. */
#include "compiler/rule.h"
#include "ops/image/taps.h"
#include "ops/reduce/row_plan.h"

/* These take NULL and give NULL, so that a pattern is one expression. */
static GEValue *operand(const GEValue *value, ElementOpcode opcode, size_t position) {
    const Node *node = produced_by_element(value, opcode);
    return node ? node->inputs[position] : NULL;
}

/* A value that others read too would still have to be computed. */
static GEValue *unshared(GEValue *value) { return value && value->uses == 1 ? value : NULL; }

static bool is_scalar(GEContext *context, GEValue *value, double wanted) {
    double scalar;
    return scalar_constant(context, value, &scalar) && scalar == wanted;
}

/* The value whose whole rows `value` is the fold or the mean of, if the row kernels take them. */
static GEValue *folded_rows(const GEValue *value, FoldOperation operation, bool is_mean, uint32_t *out_axes) {
    const Node *node = value ? produced_by(value, "_Reduce") : NULL;
    if (!node || node_attr(node, "operation")->integer != operation) return NULL;
    GEValue *x = node->inputs[0];
    *out_axes = axes_between((int)node_attr(node, "first")->integer, (int)node_attr(node, "end")->integer);
    int64_t length = (int64_t)reduced_count(x->shape, *out_axes);
    bool is_whole =
        node_attr(node, "chunk")->integer == length && node_attr(node, "divisor")->integer == (is_mean ? length : 1);
    return is_whole && find_row_axis(x, *out_axes) >= 0 ? x : NULL;
}

/* The x of x - fold(x) over `axes`. */
static GEValue *shifted_rows(const GEValue *value, FoldOperation operation, bool is_mean, uint32_t axes) {
    uint32_t own_axes = 0;
    GEValue *x = folded_rows(operand(value, ELEMENT_SUB, 1), operation, is_mean, &own_axes);
    return x && x == operand(value, ELEMENT_SUB, 0) && own_axes == axes ? x : NULL;
}

/* e / sum(e), or s - log(sum(e)), where e = exp(s) and s = x - max(x). */
static GEValue *recognise_softmax(GEContext *context) {
    const GEValue *y = context->node->outputs;
    bool is_log = context->node->opcode == ELEMENT_SUB;
    GEValue *sum = is_log ? operand(unshared(operand(y, ELEMENT_SUB, 1)), ELEMENT_LOG, 0) : operand(y, ELEMENT_DIV, 1);
    uint32_t axes = 0;
    GEValue *power = folded_rows(unshared(sum), FOLD_SUM, false, &axes), *shifted = operand(power, ELEMENT_EXP, 0);
    GEValue *x = shifted_rows(shifted, FOLD_MAX, false, axes);
    return x && input(context, 0) == (is_log ? shifted : power) ? add_softmax(context, x, axes, is_log) : NULL;
}

static GEValue *square_root_of(GEContext *context, GEValue *value, double power) {
    value = unshared(value);
    if (is_scalar(context, operand(value, ELEMENT_POW, 1), power)) return operand(value, ELEMENT_POW, 0);
    if (power > 0) return operand(value, ELEMENT_SQRT, 0);
    GEValue *radicand = operand(unshared(operand(value, ELEMENT_DIV, 1)), ELEMENT_SQRT, 0);
    return radicand && is_scalar(context, operand(value, ELEMENT_DIV, 0), 1) ? radicand : NULL;
}

static bool is_square_of(GEContext *context, const GEValue *square, const GEValue *x) {
    return (operand(square, ELEMENT_MUL, 0) == x && operand(square, ELEMENT_MUL, 1) == x) ||
           (operand(square, ELEMENT_POW, 0) == x && is_scalar(context, operand(square, ELEMENT_POW, 1), 2));
}

/* Replaces d / sqrt(radicand), if that is mean(d^2) + epsilon. Where d is x - mean(x), that goes too. */
static GEValue *normalize_by(GEContext *context, GEValue *d, GEValue *radicand) {
    for (size_t side = 0; side < 2; side++) {
        NormalizeOptions options = {0};
        GEValue *variance = unshared(operand(unshared(radicand), ELEMENT_ADD, side));
        if (!is_square_of(context, folded_rows(variance, FOLD_SUM, true, &options.axes), d) ||
            !scalar_constant(context, operand(radicand, ELEMENT_ADD, 1 - side), &options.epsilon))
            continue;
        GEValue *x = shifted_rows(d, FOLD_SUM, true, options.axes);
        options.is_centered = x != NULL;
        return add_reshape(context, add_normalized(context, x ? x : d, &options).y, context->node->outputs->shape);
    }
    return NULL;
}

static GEValue *recognise_normalization(GEContext *context) {
    GEValue *a = input(context, 0), *b = input(context, 1);
    if (context->node->opcode == ELEMENT_DIV) return normalize_by(context, a, square_root_of(context, b, 0.5));
    if (context->node->opcode != ELEMENT_MUL) return NULL;
    GEValue *y = normalize_by(context, a, square_root_of(context, b, -0.5));
    return y ? y : normalize_by(context, b, square_root_of(context, a, -0.5));
}

/* A product with one row after a normalisation is its gamma, and a sum after that its beta. */
static GEValue *absorb_weights(GEContext *context) {
    bool is_gamma = context->node->opcode == ELEMENT_MUL;
    for (size_t side = 0; side < 2 && (is_gamma || context->node->opcode == ELEMENT_ADD); side++) {
        GEValue *y = input(context, side), *weight = input(context, 1 - side);
        const Node *node = produced_by(y, "_Normalize");
        if (!node || !unshared(node->outputs) || node->outputs[1].uses || node->outputs[2].uses) continue;
        int axis = (int)node_attr(node, "axis")->integer;
        if (node->inputs[2] || is_gamma == (node->inputs[1] != NULL) || weight->shape->rank > y->shape->rank ||
            !is_one_row(weight, y->shape, axis))
            continue;
        NormalizeOptions options = {axes_between(axis, y->shape->rank), node_attr(node, "epsilon")->real,
                                    node_attr(node, "centered")->integer, is_gamma ? weight : node->inputs[1],
                                    is_gamma ? NULL : weight};
        return add_normalized(context, node->inputs[0], &options).y;
    }
    return NULL;
}

const Rule reduce_rules[] = {{"SoftmaxFusion", "_Element", recognise_softmax},
                             {"NormalizationFusion", "_Element", recognise_normalization},
                             {"NormalizationFusion", "_Element", absorb_weights},
                             {"CarryLayout", "_Permute", permute_before_enlarging},
                             {0}};
