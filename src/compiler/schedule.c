/* From nodes to steps: their order, their heads and tails, and their tiling. */
#include "compiler/passes.h"
#include "ir/launch.h"
#include "ops/elementwise/engine.h"

typedef struct {
    Node *node;
    size_t next_edge;
    bool is_visited;
    size_t position, runs_at;       /* they differ for a kernel that waits for its tail's inputs */
    size_t first_read, second_read; /* the positions of the first two nodes that read it */
} Scheduling;

static Scheduling *note_of(const Node *node) { return node ? node->note : NULL; }

/* A node's edges are its inputs, then the versions that it overwrites. */
static Scheduling *next_unvisited(const Ir *ir, Scheduling *note) {
    const Node *node = note->node;
    while (note->next_edge < node->input_count + node->output_count) {
        size_t edge = note->next_edge++;
        GEValue *value =
            edge < node->input_count ? node->inputs[edge] : node->outputs[edge - node->input_count].overwrites;
        Scheduling *before = note_of(running_producer(ir, value));
        if (before && !before->is_visited) return before;
    }
    return NULL;
}

/* Keeps the order but for what a fused node needs earlier, and puts all that can come before the writes there. */
static GEStatus sort_nodes(Compilation *compilation, Scheduling *notes, size_t count) {
    Ir *ir = compilation->ir;
    Plan *plan = compilation->plan;
    Scheduling **stack = ARENA_NEW(&ir->scratch, Scheduling *, count);
    plan->steps = ARENA_NEW(&ir->arena, Node *, count);
    if (!stack || !plan->steps) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < 2 * count; i++) {
        Scheduling *root = &notes[i % count];
        if (root->is_visited || (i < count && root->node->phase)) continue;
        size_t depth = 0;
        for (stack[depth++] = root; depth;) {
            Scheduling *note = stack[depth - 1], *before = next_unvisited(ir, note);
            note->is_visited = true;
            if (before) {
                stack[depth++] = before;
                continue;
            }
            depth--;
            note->position = note->runs_at = plan->step_count;
            plan->steps[plan->step_count++] = note->node;
        }
    }
    return GE_SUCCESS;
}

static void find_first_reads(const Ir *ir, const Plan *plan) {
    for (size_t position = plan->step_count; position--;) {
        const Node *node = plan->steps[position];
        for (size_t i = 0; i < node->input_count; i++) {
            Scheduling *read = note_of(running_producer(ir, node->inputs[i]));
            if (!read || read->first_read == position) continue;
            read->second_read = read->first_read;
            read->first_read = position;
        }
    }
}

/* Elementwise work that cannot fail, writes no variable, and is not part of another step yet. */
static bool can_attach(const Node *node) {
    const Group *group = node->payload;
    if (node->is_root || node->is_attached || !node->outputs->elements) return false;
    if (!group) return node->op->role == ROLE_ELEMENT && !node_may_fail(node);
    for (size_t i = 0; i < group->member_count; i++)
        if (node_may_fail(group->members[i].node)) return false;
    return true;
}

static void attach_as_tail(const Ir *ir, Node *tail) {
    Node *best = NULL;
    for (size_t i = 0; i < tail->input_count; i++) {
        Node *node = running_producer(ir, tail->inputs[i]);
        if (node && node->op->def.flags & GE_OP_TAKES_TAIL && !node->is_root && !node->op->computes_shapes &&
            node->phase == tail->phase && node->outputs->elements == tail->outputs->elements &&
            note_of(node)->first_read == note_of(tail)->position &&
            (!best || note_of(node)->position > note_of(best)->position))
            best = node;
    }
    for (size_t i = 0; best && i < tail->input_count; i++)
        if (running_producer(ir, tail->inputs[i]) == best && tail->inputs[i] != best->outputs) return;
    if (!best) return;
    best->tail = tail;
    note_of(best)->runs_at = note_of(tail)->position;
    tail->is_attached = true;
}

static void attach_head(const Ir *ir, Node *node) {
    Node *head =
        node->input_count && !node->is_root && !node_is_idle(node) ? running_producer(ir, node->inputs[0]) : NULL;
    if (!head || !can_attach(head) || head->phase != node->phase ||
        head->outputs->elements != node->inputs[0]->elements)
        return;
    if (note_of(head)->first_read != note_of(node)->position || note_of(head)->second_read <= note_of(node)->runs_at)
        return;
    for (size_t i = 1; i < node->input_count; i++)
        if (running_producer(ir, node->inputs[i]) == head) return;
    node->head = head;
    head->is_attached = true;
}

static void attach_neighbours(const Ir *ir, Plan *plan) {
    find_first_reads(ir, plan);
    for (size_t i = 0; i < plan->step_count; i++)
        if (can_attach(plan->steps[i])) attach_as_tail(ir, plan->steps[i]);
    for (size_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i]->op->def.flags & GE_OP_TAKES_HEAD) attach_head(ir, plan->steps[i]);
    for (size_t i = plan->step_count; i--;) {
        Node *node = plan->steps[i];
        plan->steps[i] = NULL;
        if (!node->is_attached) plan->steps[note_of(node)->runs_at] = node;
    }
}

/* Tiles the node, and computes the constants that it reads. */
static GEStatus prepare_node(Ir *ir, Node *node) {
    const Group *group = node->payload;
    TRY(node_tile(ir, node));
    if (node->op->role == ROLE_ELEMENT) TRY(node_show_tiling(ir, node->origin, node));
    for (size_t i = 0; group && i < group->member_count; i++)
        TRY(node_show_tiling(ir, group->members[i].node->origin, node));
    for (size_t i = 0; i < node->input_count; i++) {
        GEValue *storage = node->inputs[i] ? storage_of(ir, node->inputs[i]) : NULL;
        if (storage && is_folded(ir, storage) && !ir_evaluate(ir, storage)) return ir->status;
    }
    return GE_SUCCESS;
}

static GEStatus prepare_step(Ir *ir, Node *step) {
    Node **nodes = STEP_NODES(step);
    size_t fused_scratch = 0;
    for (size_t i = 0; i < NODES_PER_STEP; i++) {
        if (nodes[i]) TRY(prepare_node(ir, nodes[i]));
        if (nodes[i] && nodes[i] != step) fused_scratch = MAX(fused_scratch, nodes[i]->launch->scratch_bytes);
    }
    step->launch->scratch_bytes += fused_scratch;
    return GE_SUCCESS;
}

GEStatus schedule_steps(Compilation *compilation) {
    Ir *ir = compilation->ir;
    Plan *plan = compilation->plan;
    Scheduling *notes = ARENA_NEW(&ir->scratch, Scheduling, compilation->nodes.count);
    if (!notes) return GE_MEMALLOC_FAILED;
    size_t count = 0;
    for (size_t i = 0; i < compilation->nodes.count; i++) {
        Node *node = compilation->nodes.items[i];
        if (node->op->role == ROLE_VIEW) continue;
        notes[count] = (Scheduling){node, .first_read = SIZE_MAX, .second_read = SIZE_MAX};
        node->note = &notes[count++];
    }
    TRY(sort_nodes(compilation, notes, count));
    if (ir->options->fusion && options_allow(ir->options, "HeadAndTailFusion")) attach_neighbours(ir, plan);

    plan->step_count = 0;
    for (size_t i = 0; i < count; i++) {
        Node *step = plan->steps[i];
        if (!step || node_is_idle(step)) continue;
        TRY(prepare_step(ir, step));
        plan->steps[plan->step_count++] = step;
    }
    /* A target that folds still has to be computed, once. */
    for (size_t i = 0; i < compilation->wanted.count; i++) {
        GEValue *value = compilation->wanted.items[i];
        if (value && value->producer && is_folded(ir, value)) ir_evaluate(ir, value);
    }
    return ir->status;
}
