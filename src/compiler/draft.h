/* A program while it is being made from a graph. */
#pragma once

#include "compiler/program.h"
#include "ir/node.h"

typedef struct {
    uint32_t producer;   /* a node number */
    uint32_t variable;   /* of which this is a version, or NONE */
    uint32_t overwriter; /* the node that writes the next version, or NONE */
    GEFormat format;     /* as its producer declares it, else ND */
} DraftValue;

typedef struct {
    const GEOperator *source; /* NULL for a node that the engine put in */
    uint32_t input_index;     /* of a Data node */
} DraftNode;

typedef struct {
    const GEGraph *graph;
    Program *program;
    Arena scratch;
    GEOperator **order;
    size_t order_count;
    uint32_t *node_of; /* by operator index: the node whose outputs its readers get */
    ProgramNode *nodes;
    DraftNode *drafts;
    size_t node_count;
    LIST(DraftValue) values;
    SegmentOutput *outputs;
} Draft;

static inline bool is_control(const Op *op) { return op->role >= ROLE_IF && op->role <= ROLE_WHILE; }
static inline bool is_source(const Op *op) { return op->role >= ROLE_DATA && op->role <= ROLE_VARIABLE; }

/* Finds the operators that run, and an order for them in which writes of variables come as late as they can. */
GEStatus order_operators(Draft *draft);

/* Points each read of a variable at the version that it must see. */
GEStatus resolve_versions(Draft *draft);

GEStatus cut_into_segments(Draft *draft);
