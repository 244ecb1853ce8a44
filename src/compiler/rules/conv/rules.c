/* Folds the elementwise work after a convolution into it, one operation at a time, and joins it to its neighbours. */
#include "compiler/rule.h"
#include "ops/conv/internal.h"
#include "ops/movement/layout.h"

#include <math.h>

/* The layer that computes `value`, if the current node is its only reader. */
static bool feeding_layer(const GEContext *context, const GEValue *value, Layer *out_layer) {
    const Node *node = produced_by(value, "_Conv");
    if (!node) node = produced_by(value, "_ConvChain");
    if (!node || value->uses != 1 || node->phase != context->node->phase) return false;
    *out_layer = layer_of(node);
    return true;
}

/* The same, if the layer can also stand in for the current node. */
static bool sole_layer(const GEContext *context, const GEValue *value, Layer *out_layer) {
    const GEValue *result = &context->node->outputs[0];
    return feeding_layer(context, value, out_layer) && result->dtype == value->dtype &&
           GEShapeEqual(result->shape, value->shape);
}

/* `value` as a vector over the channels of `y`, if it varies along no other axis. */
static GEValue *per_channel(GEContext *context, GEValue *value, const GEValue *y) {
    const GEShape *shape = value->shape;
    if (shape->rank && (size_t)shape->dims[shape->rank - 1] != value->elements) return NULL;
    GEValue *vector = add_reshape(context, value, &GE_SHAPE((int64_t)value->elements));
    return add_broadcast(context, vector, &GE_SHAPE(y->shape->dims[y->shape->rank - 1]));
}

/* An infinite weight would meet each input on its own, and turn an infinite sum into NaN. */
static bool is_finite_constant(GEContext *context, GEValue *value) {
    const GETensor *tensor = value ? ir_evaluate(context->ir, value) : NULL;
    if (!tensor) return false;
    const float *values = GETensorGetData(tensor);
    for (size_t i = 0; i < value->elements; i++)
        if (!isfinite(values[i])) return false;
    return true;
}

static GEValue *fold_scale(GEContext *context, Layer layer, GEValue *scale) {
    Stage *stage = last_stage(&layer);
    if (layer.residual || !is_finite_constant(context, scale) || !produced_by(stage->filter, "_PackFilter"))
        return NULL;
    Filter filter = filter_of(stage->filter);
    filter.scale = filter.scale ? ELEMENT(context, MUL, filter.scale, scale) : scale;
    stage->filter = add_packed_filter(context, &filter);
    if (stage->bias) stage->bias = ELEMENT(context, MUL, stage->bias, scale);
    return add_layer(context, &layer);
}

static GEValue *fold_shift(GEContext *context, Layer layer, GEValue *shift) {
    Stage *stage = last_stage(&layer);
    stage->bias = stage->bias ? ELEMENT(context, ADD, stage->bias, shift) : shift;
    return add_layer(context, &layer);
}

static GEValue *fold_operand(GEContext *context, size_t side) {
    GEValue *y = input(context, side), *other = input(context, 1 - side);
    Layer layer;
    if (!sole_layer(context, y, &layer) || last_stage(&layer)->clamp.kind != CLAMP_NONE) return NULL;
    int opcode = context->node->opcode;
    if (opcode == ELEMENT_ADD && other->elements == y->elements && !layer.residual && !other->is_bounded) {
        layer.residual = other;
        return add_layer(context, &layer);
    }
    GEValue *vector = per_channel(context, other, y);
    if (!vector) return NULL;
    if (opcode == ELEMENT_ADD) return fold_shift(context, layer, vector);
    if (opcode == ELEMENT_MUL) return fold_scale(context, layer, vector);
    if (side != 0 || !vector->is_constant) return NULL;
    if (opcode == ELEMENT_SUB) return fold_shift(context, layer, ELEMENT(context, NEG, vector));
    return fold_scale(context, layer, ELEMENT(context, DIV, add_scalar_like(context, vector, 1), vector));
}

static GEValue *fold_arithmetic(GEContext *context) {
    int opcode = context->node->opcode;
    if (opcode != ELEMENT_ADD && opcode != ELEMENT_SUB && opcode != ELEMENT_MUL && opcode != ELEMENT_DIV) return NULL;
    GEValue *folded = fold_operand(context, 0);
    return folded ? folded : fold_operand(context, 1);
}

static GEValue *fold_clamp(GEContext *context) {
    Clamp clamp;
    Layer layer;
    GEValue *y = clamped_operand(context, &clamp);
    return y && sole_layer(context, y, &layer) && extend_clamp(&last_stage(&layer)->clamp, clamp)
               ? add_layer(context, &layer)
               : NULL;
}

static GEValue *chain_layers(GEContext *context) {
    Layer next = layer_of(context->node), layer;
    if (!feeding_layer(context, next.x, &layer) || !pays_to_chain(context, &layer, &next.stages[0].conv)) return NULL;
    layer.stages[layer.count++] = next.stages[0];
    layer.residual = next.residual;
    return add_layer(context, &layer);
}

/* Whether the current node undoes `perm`, which moves the channels from first to last. */
static bool restores_channels(const GEContext *context, const int64_t *perm) {
    int64_t back[GE_MAX_RANK];
    int rank = context->node->outputs->shape->rank;
    permutation_source(context->node->outputs, back);
    for (int axis = 0; axis < rank; axis++)
        if (perm[axis] != (axis == 0 ? 0 : axis == rank - 1 ? 1 : axis + 1) || back[perm[axis]] != axis) return false;
    return true;
}

/* The padding is multiplied there, so the weights must be finite. */
static GEValue *keep_channels_first(GEContext *context) {
    Layer layer;
    int64_t perm[GE_MAX_RANK];
    if (!feeding_layer(context, input(context, 0), &layer) || !suits_planes(context, &layer)) return NULL;
    layer.x = permutation_source(layer.x, perm);
    if (!layer.x || !restores_channels(context, perm) || !is_finite_constant(context, layer.stages->filter))
        return NULL;
    return add_planes_layer(context, &layer);
}

const Rule conv_rules[] = {
    {"ConvChain", "_Permute", keep_channels_first},
    {"ConvChain", "_Conv", chain_layers},
    {"ConvEpilogue", "_Element", fold_arithmetic},
    {"ConvEpilogue", "_Element", fold_clamp},
    {0},
};
