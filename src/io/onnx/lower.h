/* Turns a parsed model into a GE graph. */
#pragma once

#include "io/onnx/model.h"

#include <ge/op.h>

typedef struct Importer Importer;
typedef GEStatus (*LowerNode)(Importer *importer, const OnnxNode *node);

/* How nodes of one type are lowered. */
struct Lowering {
    LowerNode lower;
    const char *ge_type;
    const char *alpha_name; /* what GE calls the attribute `alpha`, if its name or its default differs */
    float alpha_default;

    const GEOpInfo *info;
    bool takes_opset;
    const OnnxFunction *function;
    size_t function_nodes; /* in one call, once it has been surveyed */
};

/* A function's body, or the main graph. */
typedef struct {
    uint32_t id;
    int64_t opset;
    const OnnxNode *caller;
    const OnnxFunction *function;
} Call;

typedef struct {
    Symbol *symbol;
    Value value;
} Shadowed;

struct Importer {
    Model *model;
    GEGraph *graph; /* the graph or subgraph that is being built */
    Call call;
    LIST(Shadowed) shadowed; /* what to restore when the open scopes end */
    int depth;
    uint32_t serial;    /* for calls, walks and made-up names */
    size_t bytes_built; /* an estimate */
};

/* Gives every node's type its lowering or refuses it, and checks the size that function calls expand to. */
GEStatus model_survey(Model *model);

/* Applies the value of ge.inputShape to a graph's inputs. */
GEStatus override_input_shapes(OnnxGraph *graph, const char *text);

/* ---- Names ---- */

typedef struct {
    GEGraph *graph;
    Call call;
    size_t shadowed_count;
} Scope;

GEStatus scope_enter(Importer *importer, Scope *out_outer);
void scope_leave(Importer *importer, const Scope *outer);

/* Both take NULL, the empty name. */
GEStatus bind_name(Importer *importer, Symbol *symbol, Value value);
GEStatus look_up_name(Importer *importer, const Symbol *symbol, Value *out_value);

/* The same, but a constant gets its Const in the current graph. */
GEStatus use_name(Importer *importer, Symbol *symbol, Value *out_value);

/* ---- Building. Failures stick to the graph. ---- */

GEStatus charge_bytes(Importer *importer, size_t bytes);

/* A name that is taken gets a number; NULL or "" stands for the type. */
GEOperator *add_operator(Importer *importer, const char *type, const char *wanted);

/* Connects the inputs by position. */
GEStatus connect_input(Importer *importer, GEOperator *op, size_t position, Value value);

Value add_data(Importer *importer, Symbol *name, size_t index);

/* Appends an output to the current graph, declared as the port says. */
GEStatus add_declared_output(Importer *importer, const OnnxPort *port);

/* ---- Nodes ---- */

const OnnxAttr *find_onnx_attr(const OnnxNode *node, const char *name);
const char *node_name(const OnnxNode *node);

GEStatus bind_weights(Importer *importer, const OnnxGraph *graph);
GEStatus lower_nodes(Importer *importer, const OnnxGraph *graph);

GEStatus lower_operator(Importer *importer, const OnnxNode *node);
GEStatus lower_call(Importer *importer, const OnnxNode *node);
GEStatus lower_constant(Importer *importer, const OnnxNode *node);
GEStatus lower_identity(Importer *importer, const OnnxNode *node);
GEStatus lower_if(Importer *importer, const OnnxNode *node);
GEStatus lower_loop(Importer *importer, const OnnxNode *node);
GEStatus lower_scan(Importer *importer, const OnnxNode *node);
