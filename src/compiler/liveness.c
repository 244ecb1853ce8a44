/* Which nodes the outputs and effects need. */
#include "compiler/passes.h"

static void count_read(GEValue **slot) {
    GEValue *value = *slot = resolved(*slot);
    if (!value) return;
    value->uses++;
    if (value->producer) value->producer->is_live = true;
}

GEStatus find_live_nodes(Compilation *compilation) {
    Ir *ir = compilation->ir;
    NodeList *nodes = &compilation->nodes;
    size_t count = 0;
    FOR_EACH_NODE (node, ir) count++;
    TRY(LIST_RESERVE(&ir->scratch, *nodes, count));
    nodes->count = 0;
    for (size_t i = 0; i < compilation->wanted.count; i++)
        if (compilation->wanted.items[i]) resolved(compilation->wanted.items[i])->uses = 0;
    FOR_EACH_NODE (node, ir) {
        nodes->items[nodes->count++] = node;
        node->is_live = node->is_root;
        for (size_t i = 0; i < node->output_count; i++) node->outputs[i].uses = 0;
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i]) node->inputs[i]->uses = 0;
    }

    for (size_t i = 0; i < compilation->wanted.count; i++) count_read(&compilation->wanted.items[i]);
    for (size_t n = count; n--;)
        for (size_t i = 0; nodes->items[n]->is_live && i < nodes->items[n]->input_count; i++)
            count_read(&nodes->items[n]->inputs[i]);

    nodes->count = 0;
    for (size_t n = 0; n < count; n++) {
        Node *node = nodes->items[n];
        if (node->is_live && !(node->output_count && is_folded(ir, node->outputs))) nodes->items[nodes->count++] = node;
    }
    return GE_SUCCESS;
}
