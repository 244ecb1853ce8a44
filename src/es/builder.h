/* The ES builder's state, and the call that the generated functions make. */
#pragma once

#include "es/argument.h"
#include "graph/graph.h"

#include <ge/es.h>

struct EsCTensorHolder {
    EsCGraphBuilder *builder;
    GEOperator *op;
    size_t output; /* its position; a node without outputs still has a holder, for control edges */
};

typedef struct {
    int64_t index;
    const EsCTensorHolder *tensor;
    UT_hash_handle hh;
} EsOutput;

struct EsCGraphBuilder {
    Arena arena;
    GEGraph *graph; /* NULL once it is built */
    EsOutput *outputs;
    GEOperator *attr_holder;
};

/* `kinds` has an EsKind for each further argument. Returns a holder for each output position, and at least one; or
 * NULL. Hundreds of generated functions make these calls, and passing their parameters on keeps each one small. */
EsCTensorHolder **es_call(const char *type, const char *kinds, ...);
EsCTensorHolder *es_call_for_first(const char *type, const char *kinds, ...);

static inline EsCTensorHolder *es_first(EsCTensorHolder **holders) { return holders ? holders[0] : NULL; }

/* The graph that is being built, or NULL and a message. */
GEGraph *es_graph(const EsCGraphBuilder *builder);

/* The holders of a new node; NULL for NULL. */
EsCTensorHolder **es_hold(EsCGraphBuilder *builder, GEOperator *op);
