/* Elementwise operators expand into nodes of one engine operation each, which the compiler then fuses.
 *
 * Operands broadcast, and have a dtype that the engine computes in; casts around them are nodes too. So a float32 Add
 * is one ELEMENT_ADD, Relu is ELEMENT_RELU, and Relu6 and ClipByValue are ELEMENT_MIN(ELEMENT_MAX(x, low), high). */
#pragma once

#include "kernels/elementwise/opcode.h"
#include "ops/support.h"

GEValue *add_element(GEContext *context, ElementOpcode opcode, GEValue *const *operands, size_t count);
#define ELEMENT(context, opcode, ...) add_element(context, ELEMENT_##opcode, GE_VALUES(__VA_ARGS__))

/* The node that computes `value` if it is that operation, else NULL. */
static inline Node *produced_by_element(const GEValue *value, ElementOpcode opcode) {
    Node *node = value ? value->producer : NULL;
    return node && node->op->role == ROLE_ELEMENT && node->opcode == (int)opcode ? node : NULL;
}

/* The dtype in which the engine computes with `dtype`. */
GEDataType compute_dtype(GEDataType dtype);

/* Whether `value` is a constant of one element, and which. */
bool scalar_constant(GEContext *context, GEValue *value, double *out_scalar);

/* Converts through the engine's own casts; add_cast does the same through the Cast operator. */
GEValue *add_conversion(GEContext *context, GEValue *x, GEDataType dtype);

/* A mask that is set where x, of any dtype, is not zero. A mask converts to bool like any int32. */
GEValue *add_mask(GEContext *context, GEValue *x);

/* The mask that a bool was converted from, or NULL. */
GEValue *mask_behind(GEContext *context, GEValue *x);
