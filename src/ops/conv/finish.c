#include "ops/conv/finish.h"

#include <math.h>

Clamp clamp_of(const Node *node) {
    return (Clamp){(ClampKind)node_attr(node, "clamp")->integer, node_attr(node, "low")->real,
                   node_attr(node, "high")->real};
}

GEValue *clamped_operand(GEContext *context, Clamp *out_clamp) {
    int opcode = context->node->opcode;
    if (opcode == ELEMENT_RELU) {
        *out_clamp = (Clamp){CLAMP_RELU};
        return input(context, 0);
    }
    if (opcode != ELEMENT_MAX && opcode != ELEMENT_MIN) return NULL;
    for (size_t side = 0; side < 2; side++) {
        double bound;
        if (!scalar_constant(context, input(context, 1 - side), &bound) || isnan(bound)) continue;
        *out_clamp = opcode == ELEMENT_MAX ? (Clamp){CLAMP_RANGE, (float)bound, INFINITY}
                                           : (Clamp){CLAMP_RANGE, -INFINITY, (float)bound};
        return input(context, side);
    }
    return NULL;
}

bool extend_clamp(Clamp *clamp, Clamp next) {
    if (clamp->kind == CLAMP_NONE) {
        *clamp = next;
        return true;
    }
    if (clamp->kind != CLAMP_RANGE || next.kind != CLAMP_RANGE || next.low != -INFINITY) return false;
    clamp->high = fminf(clamp->high, next.high);
    return true;
}
