/* The graph as the user builds it. */
#pragma once

#include "base/hash.h"
#include "graph/registry.h"
#include "graph/tensor.h"

#include <ge/graph.h>

enum { MAX_SUBGRAPH_DEPTH = 32, MAX_DYNAMIC_PORT_SIZE = 1 << 24 };

/* One output of an operator. */
typedef struct {
    GEOperator *op;
    uint32_t port, member;
} Endpoint;

/* The members of a port: one, unless the port is dynamic. */
typedef struct {
    Endpoint source;
    GETensorDesc *desc; /* NULL until it is set */
} InputSlot;
typedef LIST(InputSlot) InputPort;
typedef LIST(GETensorDesc *) OutputPort;
typedef LIST(GEGraph *) SubgraphPort;
typedef LIST(GEOperator *) OperatorList;

struct GEOperator {
    GEGraph *graph;
    const Op *op;
    const char *name;
    size_t index;       /* in order of creation */
    bool is_referenced; /* by an edge, or as an input, output or target */
    InputPort *inputs;
    OutputPort *outputs;
    SubgraphPort *subgraphs;
    OperatorList controls;
    LIST(GEAttr) attrs; /* those that were set */
    UT_hash_handle hh;
};

typedef struct {
    Endpoint source;
    bool is_whole; /* stands for every output of source.op */
    const char *name;
} GraphOutput;

struct GEGraph {
    Arena arena;
    atomic_int references;
    const char *name;
    OperatorList ops, inputs, targets;
    LIST(GraphOutput) outputs;
    GEOperator *by_name;
    int depth;         /* of the subgraphs below it */
    double nested_ops; /* in those, as they were when they were set, counting each use of a shared one */
    bool is_subgraph;
    GEStatus status; /* the first building error */
    char *message;
};

/* Makes a failure stick to the graph, which may be NULL, and returns it. */
GEStatus graph_record(GEGraph *graph, GEStatus status);

/* Puts the type and name of the operator in front of the message of a failure. The second also makes it stick. */
GEStatus operator_blame(const GEOperator *op, GEStatus status);
GEStatus operator_record(const GEOperator *op, GEStatus status);

/* The failure of a building call that was given NULL: the message of the call that made the NULL stays. */
GEStatus null_argument(const char *what);

/* Sets a Tensor attribute without the copy: the operator takes a reference, and nobody writes the tensor again. */
GEStatus operator_share_tensor(GEOperator *op, const char *name, const GETensor *tensor);

size_t endpoint_position(Endpoint endpoint);
GEStatus operator_get_endpoint(GEOperator *op, size_t position, Endpoint *out_endpoint);

/* What a Data or Variable node declares, on either port. */
GETensorDesc operator_declared_desc(const GEOperator *op);

/* How many outputs the operator adds to its graph's: the inputs of a Save, unless it has no edges and is ignored. */
size_t operator_saved_count(const GEOperator *op);

/* The Data nodes in the order that a run feeds them. If `count` exceeds GEGraphGetInputsSize, NULLs fill the gaps. */
GEStatus graph_order_inputs(const GEGraph *graph, GEOperator **out_inputs, size_t count);
