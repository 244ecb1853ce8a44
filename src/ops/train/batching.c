/* Batches all-reduces. A batch stays open until a node with an effect cannot join it. Meanwhile, nodes that need its
 * results are set aside, to follow it. */
#include "graph/attr.h"
#include "ops/train/collective.h"

#include <stdlib.h>
#include <string.h>

typedef LIST(Node *) Nodes;

typedef struct {
    Ir *ir;
    Nodes members, waiting; /* both have the batch as their note */
} Batch;

static void append(Ir *ir, Node *node) {
    node->note = node->next = NULL;
    *ir->end = node;
    ir->end = &node->next;
}

static bool have_same(const Node *a, const Node *b, const char *attr) {
    return node_attr(a, attr)->integer == node_attr(b, attr)->integer;
}

static bool can_join(const Batch *batch, const Node *node) {
    const Node *first = batch->members.items[0];
    return node->outputs->dtype == first->outputs->dtype && have_same(node, first, "reduction") &&
           have_same(node, first, "batch");
}

/* By name, so that ranks may create their named all-reduces in any order. Nameless ones keep theirs. */
static int by_name(const void *a, const void *b) {
    const Node *x = *(Node *const *)a, *y = *(Node *const *)b;
    int order = strcmp(node_attr(x, "name")->string, node_attr(y, "name")->string);
    return order ? order : (x->opcode > y->opcode) - (x->opcode < y->opcode);
}

static GEStatus merge_members(Batch *batch) {
    Ir *ir = batch->ir;
    Node **members = batch->members.items, *first = *members;
    size_t count = batch->members.count;
    Node *merged = ir_new_node(ir, first->op, first->origin, count, count);
    const char **labels = ARENA_NEW(&ir->arena, const char *, count);
    GEAttr *attrs = arena_copy(&ir->arena, first->attrs, first->attr_count, sizeof *attrs);
    uint32_t *starts = arena_copy(&ir->arena, (uint32_t[]){0, (uint32_t)count}, 2, sizeof *starts);
    if (!merged || !labels || !attrs || !starts) return GE_MEMALLOC_FAILED;
    *(GEAttr *)attr_find(attrs, first->attr_count, "labels") =
        (GEAttr){"labels", GE_ATTR_LIST_STRING, count, {.strings = labels}};
    merged->attrs = attrs;
    merged->attr_count = first->attr_count;
    merged->port_starts = starts;
    merged->phase = first->phase;
    merged->is_root = true;
    for (size_t i = 0; i < count; i++) members[i]->opcode = (int)i; /* unused otherwise */
    qsort(members, count, sizeof *members, by_name);
    for (size_t i = 0; i < count; i++) {
        labels[i] = *node_attr(members[i], "labels")->strings;
        merged->inputs[i] = members[i]->inputs[0];
        merged->outputs[i] = *members[i]->outputs;
        merged->outputs[i].producer = merged;
        members[i]->outputs->replacement = &merged->outputs[i];
        members[i]->note = NULL;
    }
    append(ir, merged);
    return GE_SUCCESS;
}

static GEStatus close_batch(Batch *batch) {
    if (batch->members.count) TRY(merge_members(batch));
    for (size_t i = 0; i < batch->waiting.count; i++) append(batch->ir, batch->waiting.items[i]);
    batch->members.count = batch->waiting.count = 0;
    return GE_SUCCESS;
}

static bool needs_results(const Batch *batch, const Node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->producer && node->inputs[i]->producer->note == batch) return true;
    return false;
}

static GEStatus place(Batch *batch, Node *node) {
    bool may_batch =
        produced_by(node->output_count ? node->outputs : NULL, "_Collective") && node_attr(node, "may_batch")->integer;
    bool joins = may_batch && batch->members.count && can_join(batch, node) && !needs_results(batch, node);
    if (node->is_root && !joins) TRY(close_batch(batch));
    if (!may_batch && !needs_results(batch, node)) return append(batch->ir, node), GE_SUCCESS;
    Nodes *list = may_batch ? &batch->members : &batch->waiting;
    node->note = batch;
    return LIST_PUSH(&batch->ir->scratch, *list, node);
}

GEStatus batch_all_reduces(Ir *ir) {
    Batch batch = {ir};
    Node *node = ir->first;
    ir->first = NULL;
    ir->end = &ir->first;
    for (Node *next; node; node = next) {
        next = node->next;
        TRY(place(&batch, node));
    }
    return close_batch(&batch);
}
