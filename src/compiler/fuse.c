/* Elementwise fusion. A node's level counts the unfusable edges on the longest path from it to the end. Fusable edges
 * within a level join a group, which therefore has no path that leaves it and comes back. */
#include "compiler/passes.h"
#include "ops/elementwise/element.h"
#include "ops/elementwise/engine.h"

typedef struct Fusing {
    Node *node;
    uint32_t level, member_number, internal_uses;
    struct Fusing *parent; /* union-find; a root is its group's last member */
    struct Fusing *first, *next;
    size_t member_count;
} Fusing;

static bool is_element(const Node *node) { return node && node->op->role == ROLE_ELEMENT; }

/* The engine runs on a flat index and broadcasts by itself, so it needs neither reshapes nor explicit broadcasts. */
static bool bypass_reshapes(const Ir *ir, Node *node) {
    bool has_changed = false;
    for (size_t i = 0; is_element(node) && i < node->input_count; i++) {
        GEValue *input = node->inputs[i];
        const Node *copy = produced_by_element(input, ELEMENT_COPY);
        if (copy && !copy->is_root && copy->inputs[0]->elements < input->elements &&
            GEShapeEqual(input->shape, node->outputs->shape))
            node->inputs[i] = resolved(copy->inputs[0]);
        else if (input->elements == node->outputs->elements && storage_of(ir, input)->elements == input->elements)
            node->inputs[i] = storage_of(ir, input);
        has_changed |= node->inputs[i] != input;
    }
    return has_changed;
}

static Fusing *producer_note(const Ir *ir, const GEValue *value) {
    return value && value->producer && !is_folded(ir, value) ? value->producer->note : NULL;
}

static bool is_fusable(const Node *producer, const Node *reader, bool across_nodes) {
    bool is_in_write = reader->phase % 2; /* a write must not start if it can still fail */
    return is_element(producer) && is_element(reader) && producer->outputs->elements == reader->outputs->elements &&
           reader->outputs->elements && producer->phase == reader->phase && !(is_in_write && node_may_fail(producer)) &&
           (across_nodes || producer->origin == reader->origin);
}

static Fusing *group_of(Fusing *note) {
    for (; note->parent != note; note = note->parent) note->parent = note->parent->parent;
    return note;
}

static void find_groups(const Ir *ir, Fusing *notes, size_t count) {
    bool across_nodes = ir->options->fusion && options_allow(ir->options, "ElementwiseFusion");
    for (Fusing *note = notes + count; note-- > notes;) {
        for (size_t i = 0; i < note->node->input_count; i++) {
            Fusing *before = producer_note(ir, note->node->inputs[i]);
            if (before)
                before->level = MAX(before->level, note->level + !is_fusable(before->node, note->node, across_nodes));
        }
    }
    for (Fusing *note = notes; note < notes + count; note++) {
        for (size_t i = 0; i < note->node->input_count; i++) {
            Fusing *before = producer_note(ir, note->node->inputs[i]);
            if (before && before->level == note->level) group_of(before)->parent = note;
        }
    }
    for (Fusing *note = notes + count; note-- > notes;) {
        Fusing *group = group_of(note);
        note->next = group->first;
        group->first = note;
        group->member_count++;
    }
}

typedef struct {
    ValueList values;
    LIST(const GEShape *) shapes;
} GroupInputs;

/* One value may be several inputs, if members broadcast it in different ways. */
static GEStatus number_input(Ir *ir, GroupInputs *inputs, GEValue *value, const GEValue *result, uint32_t *out_number) {
    uint32_t known = value->mark;
    bool reads_alike = value->elements == 1 || value->elements == result->elements;
    if (known >= inputs->values.count || inputs->values.items[known] != value ||
        !(reads_alike || GEShapeEqual(inputs->shapes.items[known], result->shape))) {
        value->mark = (uint32_t)inputs->values.count;
        TRY(LIST_PUSH(&ir->scratch, inputs->values, value));
        TRY(LIST_PUSH(&ir->scratch, inputs->shapes, result->shape));
    }
    *out_number = value->mark;
    return GE_SUCCESS;
}

static Fusing *member_behind(const Ir *ir, const GEValue *value, const Fusing *group) {
    Fusing *note = producer_note(ir, value);
    return note && group_of(note) == group ? note : NULL;
}

static GEStatus describe_members(Ir *ir, Fusing *group, GroupInputs *inputs, Member *members) {
    uint32_t count = 0;
    for (Fusing *note = group->first; note; note = note->next) {
        Member *member = &members[note->member_number = count++];
        member->node = note->node;
        for (size_t i = 0; i < note->node->input_count; i++) {
            Fusing *inner = member_behind(ir, note->node->inputs[i], group);
            if (inner) inner->internal_uses++;
            if (!inner) TRY(number_input(ir, inputs, note->node->inputs[i], note->node->outputs, &member->operands[i]));
        }
    }
    for (Member *member = members; member < members + count; member++) {
        for (size_t i = 0; i < member->node->input_count; i++) {
            const Fusing *inner = member_behind(ir, member->node->inputs[i], group);
            if (inner) member->operands[i] = (uint32_t)inputs->values.count + inner->member_number;
        }
    }
    return GE_SUCCESS;
}

static bool is_exported(const Fusing *note) {
    return note->node->is_root || note->node->outputs->uses > note->internal_uses;
}

static GEStatus make_fused_node(Ir *ir, const Op *fused_op, Fusing *group, GroupInputs *inputs, Node **out_node) {
    Member *members = ARENA_NEW(&ir->arena, Member, group->member_count);
    inputs->values.count = inputs->shapes.count = 0;
    TRY(members ? describe_members(ir, group, inputs, members) : GE_MEMALLOC_FAILED);
    size_t input_count = inputs->values.count, output_count = 0;
    for (const Fusing *note = group->first; note; note = note->next) output_count += is_exported(note);

    Node *node = *out_node = ir_new_node(ir, fused_op, group->node->origin, input_count, output_count);
    Group *payload = ARENA_NEW(&ir->arena, Group, 1);
    uint32_t *results = ARENA_NEW(&ir->arena, uint32_t, output_count);
    const GEShape **shapes = arena_copy(&ir->arena, inputs->shapes.items, input_count, sizeof(void *));
    if (!node || !payload || !results || !shapes) return GE_MEMALLOC_FAILED;
    *payload = (Group){members, group->member_count, results, shapes};
    node->payload = payload;
    node->phase = group->node->phase;
    for (size_t i = 0; i < input_count; i++) node->inputs[i] = inputs->values.items[i];
    GEValue *output = node->outputs;
    for (const Fusing *note = group->first; note; note = note->next) {
        if (!is_exported(note)) continue;
        *output = *note->node->outputs;
        output->producer = node;
        *results++ = note->member_number;
        note->node->outputs->replacement = output++;
        node->is_root |= note->node->is_root;
    }
    return GE_SUCCESS;
}

static void resolve_edges(Compilation *compilation) {
    for (size_t n = 0; n < compilation->nodes.count; n++) {
        Node *node = compilation->nodes.items[n];
        for (size_t i = 0; i < node->input_count; i++) node->inputs[i] = resolved(node->inputs[i]);
        for (size_t i = 0; i < node->output_count; i++)
            node->outputs[i].overwrites = resolved(node->outputs[i].overwrites);
    }
    for (size_t i = 0; i < compilation->wanted.count; i++)
        compilation->wanted.items[i] = resolved(compilation->wanted.items[i]);
}

GEStatus fuse_elementwise(Compilation *compilation) {
    Ir *ir = compilation->ir;
    NodeList *nodes = &compilation->nodes;
    bool has_changed = false;
    for (size_t n = 0; n < nodes->count; n++) has_changed |= bypass_reshapes(ir, nodes->items[n]);
    if (has_changed) TRY(find_live_nodes(compilation));

    size_t count = nodes->count;
    const Op *fused_op = registry_find("_Fused");
    Fusing *notes = ARENA_NEW(&ir->scratch, Fusing, count);
    if (!fused_op || !notes) return GE_MEMALLOC_FAILED;
    for (size_t n = 0; n < count; n++) {
        notes[n] = (Fusing){nodes->items[n], .parent = &notes[n]};
        nodes->items[n]->note = &notes[n];
    }
    find_groups(ir, notes, count);

    GroupInputs inputs = {0};
    nodes->count = 0;
    for (Fusing *note = notes; note < notes + count; note++) {
        if (note->parent != note) continue;
        Node **slot = &nodes->items[nodes->count++];
        *slot = note->node;
        if (note->member_count > 1) TRY(make_fused_node(ir, fused_op, note, &inputs, slot));
    }
    resolve_edges(compilation);
    return GE_SUCCESS;
}
