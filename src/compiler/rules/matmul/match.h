/* What the matmul rules share. */
#pragma once

#include "compiler/rule.h"

/* The node that computes all of `value`, under any shape, if the pattern is its only reader and no variable has been
 * written since. Else NULL. */
Node *sole_producer(const GEContext *context, const GEValue *value);

static inline bool is_type(const Node *node, const char *type) { return node && produced_by(node->outputs, type); }
static inline bool is_element(const Node *node, ElementOpcode opcode) {
    return node && produced_by_element(node->outputs, opcode);
}

GEValue *fuse_attention(GEContext *context);
