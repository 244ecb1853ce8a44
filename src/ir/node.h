/* Making nodes. Operators use the calls of <ge/context.h>; these are for the compiler and the engine's primitives. */
#pragma once

#include "ir/ir.h"

GEStatus ir_init(Ir *ir, const Options *options, ConstantCache *constants);
void ir_drop_scratch(Ir *ir); /* when no more nodes will be added */
void ir_free(Ir *ir);

/* A blank node that is not in the graph yet. `origin` is NULL for a user's node. */
Node *ir_new_node(Ir *ir, const Op *op, Node *origin, size_t input_count, size_t output_count);

/* Infers and expands the node, and gives the values that stand for its outputs. An expansion may leave some NULL. */
GEStatus ir_add_node(Ir *ir, Node *node, GEValue **out_results);

/* Puts an inferred node into the graph, unless an equal one is there. Returns the one that is, or NULL. */
Node *ir_insert(Ir *ir, Node *node);

/* An engine operation or a view; all arguments are valid. A root is never merged with its twin, folded or dropped. */
GEValue *ir_add_element(Ir *ir, Node *origin, int opcode, GEValue *const *operands, size_t count, GEDataType dtype,
                        const GEShape *shape, bool is_root);
GEValue *ir_add_view(Ir *ir, Node *origin, GEValue *source, const GEShape *shape, size_t offset);

GEValue *ir_new_input(Ir *ir, const GETensorDesc *desc, size_t number);

/* Gives the value a copy of the shape, or that of one of the node's inputs if it is the same. */
GEStatus value_set_shape(Ir *ir, GEValue *value, const GEShape *shape);

/* What was added under this fingerprint, or NULL. */
void *ir_recall(const Ir *ir, Fingerprint fingerprint);
GEStatus ir_remember(Ir *ir, Fingerprint fingerprint, void *thing);
void ir_forget(Ir *ir);

/* Whether a kernel can fail on the node's data. */
bool node_may_fail(const Node *node);

static inline size_t node_declared_outputs(const Node *node) { return node->output_count - node->op->hidden_outputs; }

/* The first position of an input port, in a Node or a ProgramNode. After the last port comes the count. */
#define PORT_START(node, port) ((node)->port_starts ? (size_t)(node)->port_starts[port] : (size_t)(port))

/* Puts the node's type and name in front of the message. */
GEStatus node_blame(const Node *node, GEStatus status);

/* Calls a hook, and makes sure that a failure has a message that names the node. */
GEStatus node_call(GEContext *context, GEHook hook, const char *hook_name);
GEStatus node_hook_failed(const Node *node, GEStatus status, unsigned serial_before, const char *hook_name);

/* Checks the inputs and attributes against the prototype, and runs the inference hooks that the operator has. */
GEStatus node_infer(GEContext *context);

/* The name of the port that an input position belongs to. */
const char *node_input_name(const Node *node, size_t position);

/* Converts by adding a Cast, unless the value has that dtype. NULL stays NULL. */
GEValue *add_cast(GEContext *context, GEValue *x, GEDataType dtype);

GEStatus require_dtype(const GEContext *context, size_t position, uint64_t dtypes);

/* Widens `shape` so that `other` broadcasts to it too. */
GEStatus broadcast_with(const GEContext *context, GEShape *shape, const GEShape *other);

/* A list of ND inputs and unset outputs, or NULL. */
GEFormat *new_formats(Arena *arena, size_t input_count, size_t output_count);

/* Gives the node such a list, if it has none. */
GEStatus node_add_formats(Ir *ir, Node *node);

/* The format as set, else that of the first input with this shape, else ND. */
GEFormat node_output_format(const Node *node, size_t output, const GEShape *shape);
