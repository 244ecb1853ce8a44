/* The steps that show a node's tensors to the observer, for dumps and for finding the first NaN. */
#include "compiler/passes.h"

const Op dump_tap = {GE_OP_DEF("_Dump", .flags = GE_OP_EFFECT)};
const Op finite_tap = {GE_OP_DEF("_CheckFinite", .flags = GE_OP_EFFECT)};

static GEStatus add_tap(Ir *ir, const Op *op, Node *node, GEValue *const *results, DumpMode mode, uint32_t phase) {
    Node *tap = ir_new_node(ir, op, node, node->input_count + node->output_count, 0);
    for (size_t i = 0; tap && i < tap->input_count; i++) {
        bool is_input = i < node->input_count;
        GEValue *value = is_input ? node->inputs[i] : results[i - node->input_count];
        if (!value || value->dtype == GE_DT_UNDEFINED || mode == (is_input ? DUMP_OUTPUTS : DUMP_INPUTS)) continue;
        /* A variable's new value is shown before it is stored. */
        bool is_stored = !is_input && value->producer && value->producer->is_root &&
                         value->producer->op->role == ROLE_ELEMENT && value->producer->origin == node;
        tap->inputs[i] = is_stored ? value->producer->inputs[0] : value;
    }
    if (tap) tap->is_root = true;
    if (tap && ir_insert(ir, tap)) tap->phase = phase;
    return ir->status;
}

/* A tap can fail, so it goes ahead of all writes if it can. */
GEStatus add_observer_taps(Ir *ir, Node *node, GEValue *const *results, Node *added) {
    uint32_t phase = ir->hoisting == HOIST_ALL && !node->is_root ? 0 : ir->phase;
    for (; added; added = added->next)
        if (!added->is_root) added->phase = MIN(added->phase, phase);
    if (options_dump(ir->options, node->name))
        TRY(add_tap(ir, &dump_tap, node, results, (DumpMode)ir->options->dump_mode, phase));
    return ir->options->checks_finite ? add_tap(ir, &finite_tap, node, results, DUMP_ALL, phase) : GE_SUCCESS;
}
