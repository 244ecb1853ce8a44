/* A clamp that a product applies in its registers, as attributes of a node and as a pattern in the graph. */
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
