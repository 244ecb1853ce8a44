/* Finds attention, from its second product backwards:
 *
 *     (query * key) [scales] [select] [+ bias] -> softmax [NaN to 0] -> * value
 *
 * Exporters reshape the batch axes between these steps, so each operand comes with a batch shape of its own. */
#include "ops/matmul/attention.h"
#include "compiler/rules/matmul/match.h"
#include "ops/matmul/product.h"

#include <math.h>

enum { MAX_SCALES = 4 };

typedef struct {
    GEContext *context;
    Attention attention;
    GEShape shapes[ATTENTION_INPUTS]; /* that the operands' strides go with */
    int64_t queries;
    size_t score_count;
} Match;

static bool has_score_shape(const Match *match, const GEValue *value) {
    return value->elements == match->score_count && value->shape->rank >= 2 && dim_of(value, -2) == match->queries &&
           dim_of(value, -1) == match->attention.keys;
}

static void set_operand(Match *match, size_t position, Operand operand, const GEShape *shape) {
    match->attention.inputs[position] = operand;
    match->shapes[position] = *shape;
}

static void set_broadcasting(Match *match, size_t position, GEValue *value, const GEShape *shape) {
    set_operand(match, position, dense_operand(value, shape->rank), shape);
}

/* If `value` is another times or over a constant, gives that one and takes the factor into the scale. */
static GEValue *take_scale(Match *match, GEValue *value) {
    const Node *node = sole_producer(match->context, value);
    bool divides = is_element(node, ELEMENT_DIV);
    if (!divides && !is_element(node, ELEMENT_MUL)) return NULL;
    for (size_t side = divides; side < 2; side++) {
        double factor;
        if (!scalar_constant(match->context, node->inputs[side], &factor)) continue;
        float scale = (float)(match->attention.scoring.scale * (divides ? 1 / factor : factor));
        if (!isnormal(scale)) return NULL;
        match->attention.scoring.scale = scale;
        return node->inputs[1 - side];
    }
    return NULL;
}

/* Gives the scores from before them. */
static GEValue *take_bias_and_mask(Match *match, GEValue *scores) {
    const Node *node = sole_producer(match->context, scores);
    if (is_element(node, ELEMENT_ADD) && has_score_shape(match, node->outputs)) {
        const Node *left = sole_producer(match->context, node->inputs[0]);
        size_t side = !left || node->inputs[0]->elements != match->score_count;
        set_broadcasting(match, ATTENTION_BIAS, node->inputs[1 - side], node->outputs->shape);
        scores = node->inputs[side];
        node = sole_producer(match->context, scores);
    }
    if (!is_element(node, ELEMENT_SELECT) || !has_score_shape(match, node->outputs)) return scores;
    for (size_t side = 1; side <= 2; side++) {
        double fill;
        if (!scalar_constant(match->context, node->inputs[side], &fill)) continue;
        match->attention.scoring.fill = (float)fill;
        match->attention.scoring.fills_where_set = side == 1;
        set_broadcasting(match, ATTENTION_MASK, node->inputs[0], node->outputs->shape);
        return node->inputs[3 - side];
    }
    return scores;
}

/* Reads a query or a key from before its scales and its permutations, in whichever order they come. */
static void take_factor(Match *match, size_t position, Operand operand, GEShape shape) {
    for (int scales = 0; scales < MAX_SCALES; scales++) {
        operand = look_through_moves(match->context, operand, &shape);
        GEValue *unscaled = take_scale(match, operand.source);
        if (!unscaled) break;
        operand.source = unscaled;
    }
    set_operand(match, position, operand, &shape);
}

static bool take_scores(Match *match, GEValue *scores) {
    Attention *attention = &match->attention;
    scores = take_bias_and_mask(match, scores);
    GEValue *unscaled;
    for (int scales = 0; scales < MAX_SCALES && (unscaled = take_scale(match, scores)); scales++) scores = unscaled;
    const Node *node = sole_producer(match->context, scores);
    if (!is_type(node, "_MatMul") || !has_score_shape(match, node->outputs)) return false;
    Product product = node_product(node);
    if (product.is_packed || product.clamp.kind != CLAMP_NONE) return false;

    /* Where nothing came between the product and the bias, that has been folded into it. */
    if (product.bias || product.residual) {
        if ((product.bias && product.residual) || attention->scoring.scale != 1 ||
            attention->inputs[ATTENTION_MASK].source || attention->inputs[ATTENTION_BIAS].source)
            return false;
        GEValue *bias = product.bias ? RESHAPE(match->context, product.bias, attention->keys)
                                     : add_reshape(match->context, product.residual, &product.shape);
        set_broadcasting(match, ATTENTION_BIAS, bias, &product.shape);
    }
    attention->key_size = product.depth;
    take_factor(match, ATTENTION_QUERY, product.a, with_matrix(&product.shape, match->queries, product.depth));
    take_factor(match, ATTENTION_KEY, product.b, with_matrix(&product.shape, product.depth, attention->keys));
    return true;
}

/* Some exporters guard the softmax with select(p != p, 0, p). */
static const Node *find_softmax(Match *match, const GEValue *probabilities) {
    const Node *node = sole_producer(match->context, probabilities);
    if (!is_element(node, ELEMENT_SELECT)) return node;
    const Node *test = sole_producer(match->context, node->inputs[0]);
    const GEValue *guarded = node->inputs[2];
    double fill;
    match->attention.scoring.zeroes_nan_rows = true;
    bool is_guard = is_element(test, ELEMENT_NOT_EQUAL) && test->inputs[0] == guarded && test->inputs[1] == guarded &&
                    guarded->uses == 3 && guarded->producer && guarded->producer->phase == node->phase &&
                    scalar_constant(match->context, node->inputs[1], &fill) && fill == 0;
    return is_guard ? guarded->producer : NULL;
}

static bool is_whole_in_order(const Operand *operand, const GEShape *shape) {
    int64_t dense[GE_MAX_RANK];
    dense_strides(shape, dense);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1 && operand->strides[axis] != dense[axis]) return false;
    return (size_t)GEShapeGetShapeSize(shape) == operand->source->elements;
}

static bool take_batch_shape(const Match *match, const GEShape *shape, Attention *out_attention) {
    *out_attention = match->attention;
    out_attention->shape = with_matrix(shape, match->queries, dim_of(match->context->node->outputs, -1));
    for (size_t i = 0; i < ATTENTION_INPUTS; i++)
        if (out_attention->inputs[i].source && !reshape_batches(&out_attention->inputs[i], &match->shapes[i], shape))
            return false;
    return true;
}

GEValue *fuse_attention(GEContext *context) {
    const GEValue *probabilities = input(context, PRODUCT_A);
    Match match = {context, {.scoring.scale = 1}, .score_count = probabilities->elements};
    const Node *softmax = find_softmax(&match, probabilities);
    if (!is_type(softmax, "_Softmax") || node_attr(softmax, "log")->integer || probabilities->dtype != GE_DT_FLOAT)
        return NULL;

    Product mixing = node_product(context->node);
    int rank = mixing.shape.rank;
    match.queries = mixing.shape.dims[rank - 2];
    match.attention.keys = mixing.depth;
    GEShape score_shape = with_matrix(&mixing.shape, match.queries, mixing.depth);
    if (mixing.is_packed || mixing.bias || mixing.residual || mixing.clamp.kind != CLAMP_NONE ||
        dim_of(softmax->outputs, -1) != mixing.depth || !is_whole_in_order(&mixing.a, &score_shape))
        return NULL;
    GEShape value_shape = with_matrix(&mixing.shape, mixing.depth, mixing.shape.dims[rank - 1]);
    set_operand(&match, ATTENTION_VALUE, look_through_moves(context, mixing.b, &value_shape), &value_shape);
    if (!take_scores(&match, softmax->inputs[0])) return NULL;

    for (size_t i = 0; i < ATTENTION_INPUTS; i++) {
        Attention attention;
        if (match.attention.inputs[i].source && take_batch_shape(&match, &match.shapes[i], &attention))
            return add_reshape(context, add_fused_attention(context, &attention), &mixing.shape);
    }
    return NULL;
}
