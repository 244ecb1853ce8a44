/* The driver of the rules. */
#include "base/error.h"
#include "compiler/passes.h"
#include "compiler/rule.h"

const Rule *const rule_sets[] = {conv_rules, matmul_rules, reduce_rules, movement_rules, NULL};

typedef struct {
    const Rule *rule;
    const Op *op;
} ActiveRule;

typedef struct {
    Ir *ir;
    LIST(ActiveRule) rules;
    NodeList stack;
} Rewriter;

static bool is_needed(const Node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i].uses) return true;
    return node->is_root;
}

/* After a value's count of readers has changed: its producer may come to life or die, and so on upward. */
static GEStatus settle(Rewriter *rewriter, const GEValue *value) {
    if (value->producer) TRY(LIST_PUSH(&rewriter->ir->scratch, rewriter->stack, value->producer));
    while (rewriter->stack.count) {
        Node *node = rewriter->stack.items[--rewriter->stack.count];
        if (node->is_live == is_needed(node)) continue;
        node->is_live = !node->is_live;
        for (size_t i = 0; i < node->input_count; i++) {
            GEValue *input = node->inputs[i] = resolved(node->inputs[i]);
            if (!input) continue;
            input->uses = node->is_live ? input->uses + 1 : input->uses - 1;
            if (input->producer) TRY(LIST_PUSH(&rewriter->ir->scratch, rewriter->stack, input->producer));
        }
    }
    return GE_SUCCESS;
}

static GEStatus replace(Rewriter *rewriter, GEValue *old, GEValue *replacement) {
    old->replacement = replacement;
    replacement->uses += old->uses;
    old->uses = 0;
    TRY(settle(rewriter, replacement));
    return settle(rewriter, old);
}

/* A replacement may be a view, and views must not stack. */
static GEValue *unstack_view(Ir *ir, const Node *view) {
    if (view_source(view->inputs[0], &(size_t){0}) == view->inputs[0]) return NULL;
    return ir_add_view(ir, view->origin, view->inputs[0], view->outputs->shape, view->view_offset);
}

static GEStatus rewrite_node(Rewriter *rewriter, Node *node) {
    Ir *ir = rewriter->ir;
    GEValue *old = node->outputs, *replacement = NULL;
    ir->end = &node->next;
    ir->phase = node->phase;
    if (node->op->role == ROLE_VIEW) replacement = resolved(unstack_view(ir, node));
    for (size_t i = 0; !replacement && !old->is_constant && !old->is_bounded && i < rewriter->rules.count; i++) {
        const Rule *rule = rewriter->rules.items[i].rule;
        if (rewriter->rules.items[i].op != node->op) continue;
        replacement = resolved(rule->apply(&(GEContext){ir, node}));
        TRY(ir->status);
        if (replacement == old) replacement = NULL;
        if (replacement && (replacement->dtype != old->dtype || !GEShapeEqual(replacement->shape, old->shape)))
            return node_blame(node, FAIL(GE_INTERNAL_ERROR, "rewrite %s changed its shape or dtype", rule->name));
    }
    return replacement ? replace(rewriter, old, replacement) : ir->status;
}

static GEStatus activate_rules(Rewriter *rewriter) {
    const Options *options = rewriter->ir->options;
    for (size_t set = 0; options->fusion && rule_sets[set]; set++) {
        for (const Rule *rule = rule_sets[set]; rule->name; rule++) {
            const Op *op = registry_find(rule->type);
            if (!op) return GE_INTERNAL_ERROR;
            if (options_allow(options, rule->name))
                TRY(LIST_PUSH(&rewriter->ir->scratch, rewriter->rules, (ActiveRule){rule, op}));
        }
    }
    return GE_SUCCESS;
}

GEStatus apply_rules(Compilation *compilation) {
    Ir *ir = compilation->ir;
    Rewriter rewriter = {ir};
    uint32_t last_phase = ir->phase;
    bool has_kernel = false;
    for (size_t i = 0; i < compilation->nodes.count; i++)
        has_kernel |= compilation->nodes.items[i]->op->role == ROLE_COMPUTE;
    if (!has_kernel) return GE_SUCCESS; /* every pattern has one, and finding the rules' types takes time */
    TRY(activate_rules(&rewriter));

    /* A new node must not merge with one that comes later. */
    ir_forget(ir);
    FOR_EACH_NODE (node, ir) {
        for (size_t i = 0; i < node->input_count; i++) node->inputs[i] = resolved(node->inputs[i]);
        if (node->is_live && !node->is_root && node->outputs->uses) TRY(rewrite_node(&rewriter, node));
    }
    while (*ir->end) ir->end = &(*ir->end)->next;
    ir->phase = last_phase;
    ir_forget(ir);
    return GE_SUCCESS;
}
