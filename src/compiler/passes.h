/* The passes from a segment to a plan, in the order in which they run. */
#pragma once

#include "compiler/plan.h"
#include "ir/node.h"

typedef LIST(GEValue *) ValueList;
typedef LIST(Node *) NodeList;

typedef struct {
    const Program *program;
    const Segment *segment;
    Plan *plan;
    Ir *ir;
    ValueList wanted; /* the segment's outputs (NULL for a skipped one), then values that must be computed anyway */
    NodeList nodes;   /* the live nodes that do not fold, in an order that can run */
} Compilation;

/* Adds the segment's nodes to the typed graph. */
GEStatus lower_segment(Compilation *compilation, GETensor *const *inputs);

/* Adds the taps that the options ask for after a user's node. `added` is the first node of its expansion. */
GEStatus add_observer_taps(Ir *ir, Node *node, GEValue *const *results, Node *added);

/* Counts each value's readers, and lists the live nodes. The typed graph must be in an order that can run. */
GEStatus find_live_nodes(Compilation *compilation);

GEStatus apply_rules(Compilation *compilation);

/* Replaces connected elementwise nodes with one, which takes the place of the last. */
GEStatus fuse_elementwise(Compilation *compilation);

/* Orders the nodes, hands elementwise neighbours to kernels that take them, and tiles the steps. */
GEStatus schedule_steps(Compilation *compilation);

/* Copies a variable before it is written in place, if a later step needs its old value. */
GEStatus protect_old_versions(Compilation *compilation);

/* Gives every value its location. */
GEStatus lay_out_arena(Compilation *compilation);

static inline GEValue *resolved(GEValue *value) {
    while (value && value->replacement) value = value->replacement;
    return value;
}

static inline bool is_folded(const Ir *ir, const GEValue *value) {
    return value->is_constant && (!value->producer || ir->options->constant_folding);
}

/* The value whose memory holds this one. */
static inline GEValue *storage_of(const Ir *ir, GEValue *value) {
    return is_folded(ir, value) ? value : view_source(value, &(size_t){0});
}

/* The node that computes the value's memory during the run, or NULL. */
static inline Node *running_producer(const Ir *ir, GEValue *value) {
    value = value ? storage_of(ir, value) : NULL;
    return value && !is_folded(ir, value) ? value->producer : NULL;
}

/* A step's nodes in the order in which they touch an element; the first and last may be NULL. */
enum { NODES_PER_STEP = 3 };
#define STEP_NODES(step) ((Node *[NODES_PER_STEP]){(step)->head, (step), (step)->tail})
