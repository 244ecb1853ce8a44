/* What follows a product: a clamp in its registers, as attributes and as a pattern in the graph, and a tail. */
#pragma once

#include "kernels/gemm/gemm.h"
#include "ops/elementwise/element.h"

#define CLAMP_PROTOTYPE "clamp: Int = 0, low: Float = 0, high: Float = 0"
#define CLAMP_ATTRS(clamp) GE_INT("clamp", (clamp).kind), GE_FLOAT("low", (clamp).low), GE_FLOAT("high", (clamp).high)

Clamp clamp_of(const Node *node);

/* If context->node is a Relu, or a Max or Min against a constant scalar, returns the operand that it clamps. */
GEValue *clamped_operand(GEContext *context, Clamp *out_clamp);

/* Makes `clamp` also do `next` afterwards, if one clamp can do both. */
bool extend_clamp(Clamp *clamp, Clamp next);

/* Runs the tail, if any, on part of a result whose rows have `stride` elements. */
static inline void run_tail_on_rectangle(const GEContext *context, size_t stride, Range rows, Range columns) {
    if (!context->node->tail) return;
    size_t width = columns.end - columns.start, together = width == stride ? rows.end - rows.start : 1;
    for (size_t row = rows.start; row < rows.end; row += together)
        GEContextRunTail(context, row * stride + columns.start, together * width);
}
