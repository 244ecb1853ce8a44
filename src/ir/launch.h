/* Tiling a node, and running its kernel. */
#pragma once

#include "ir/ir.h"

/* Runs TilingParse and Tiling, once, and fills node->launch. */
GEStatus node_tile(Ir *ir, Node *node);

/* Runs those hooks of a node that expanded into the elementwise `step`, showing them the step's launch. */
GEStatus node_show_tiling(Ir *ir, Node *node, const Node *step);

/* The scratch that all threads of the launch need together. */
size_t node_scratch_bytes(const Ir *ir, const Node *node);

/* Whether there is nothing for the kernel to compute. */
bool node_is_idle(const Node *node);

/* What a run supplies. A computed output's base is that of a tensor, whose shape the kernel sets. */
typedef struct Memory {
    char **bases;
    GETensor **tensors; /* by base */
    char *scratch;
    size_t scratch_stride; /* between threads, if more than the launch needs */
} Memory;

GEStatus node_run(Ir *ir, Node *node, const Memory *memory);

static inline GEContext launch_context(Ir *ir, Node *node, const Memory *memory) {
    return (GEContext){ir,
                       node,
                       .bases = memory->bases,
                       .tensors = memory->tensors,
                       .scratch = memory->scratch,
                       .scratch_stride = MAX(memory->scratch_stride, node->launch->scratch_bytes)};
}

/* A kernel that reads input 0 once may set Launch.takes_transient_input. If its head computes that input and nothing
 * else reads it, the input is then never stored whole: in place of GEContextRunHead, the kernel must have each range of
 * it computed into its own scratch. */
static inline bool has_transient_input(const Node *node) { return node->head && node->head->transient; }
void run_transient_head(const GEContext *context, size_t start, size_t count, void *out_elements);

/* One block of the stage in the GEContext `argument`, as a PoolTask. */
GEStatus node_run_block(void *argument, size_t block, size_t thread);

static inline char *value_address(const GEValue *value, char *const *bases) {
    return (char *)((uintptr_t)bases[value->location.base] + value->location.offset);
}
