/* An ONNX model as its file describes it. Everything lives in the model's arena. */
#pragma once

#include "base/hash.h"
#include "graph/tensor.h"
#include "io/onnx/wire.h"

#include <ge/graph.h>

enum {
    MAX_OPSET = 26,
    MAX_NESTING = 32,          /* of subgraphs and function calls together */
    MAX_MODEL_NODES = 1000000, /* with every function call replaced by its body; also the limit on tensors */
    MAX_STRUCTURE_MB = 512,    /* of memory for everything but the weights */
};

/* What a name stands for while the model is lowered. With neither `op` nor `tensor` it is an omitted input. */
typedef struct {
    GEOperator *op;
    const GETensor *tensor; /* of a constant, whose Const is made when a graph first reads it */
    uint32_t output;
    uint32_t call; /* the function call that can see it, counted from 1; 0 if the name is not defined */
} Value;

/* What an operator type stands for. */
typedef struct Lowering Lowering;

/* Every name of a value or a type is stored once, so that lowering follows pointers instead of looking names up. */
typedef struct {
    UT_hash_handle hh;
    Value value;
    Lowering *lowering;
    uint32_t mark;   /* of the last walk that met it */
    bool is_refused; /* is in the list of what is not supported */
    char text[];
} Symbol;

typedef LIST(Symbol *) Symbols; /* NULL stands for the empty name */

typedef struct OnnxGraph OnnxGraph;

typedef struct {
    GEAttr value;
    OnnxGraph *graph;
    const Symbol *reference; /* the attribute of the enclosing function that gives the value */
} OnnxAttr;

typedef LIST(OnnxAttr) OnnxAttrs;

typedef struct OnnxNode {
    struct OnnxNode *next;
    Symbol *type;     /* "Add" in the default domain, else "domain.Type", with any ":overload" */
    const char *name; /* or NULL */
    Symbol **inputs, **outputs;
    OnnxAttr *attrs;
    uint32_t input_count, output_count, attr_count;
} OnnxNode;

typedef struct {
    Symbol *name;
    GETensorDesc desc;
} OnnxPort;

typedef struct {
    Symbol *name;
    const GETensor *tensor;
} OnnxWeight;

/* A graph, or the body of a function. */
struct OnnxGraph {
    const Symbol *name;
    OnnxNode *nodes;
    LIST(OnnxPort) inputs, outputs;
    LIST(OnnxWeight) weights;
};

typedef struct {
    Symbol *type;
    OnnxGraph body;
    OnnxAttrs defaults;
    int64_t opset;
} OnnxFunction;

typedef struct {
    const Symbol *location;
    SharedFile *file; /* NULL if it is not kept open */
} ExternalFile;

typedef struct {
    Wire wire;
    Arena arena;
    const char *path; /* NULL for a model in memory */
    Symbol *symbols;
    LIST(GETensor *) tensors;
    LIST(ExternalFile) files;
    size_t file_bytes;   /* of the model's file and those opened so far */
    size_t loaded_bytes; /* of external weights that were read into memory */
    Symbols refused;

    OnnxGraph *graph;
    LIST(OnnxFunction) functions;
    int64_t opset; /* of the default domain */
} Model;

#define PUSH(model, list, ...) wire_check(&(model)->wire, LIST_PUSH(&(model)->arena, list, __VA_ARGS__))

/* Failures in these stick to the model's wire. */
bool model_has_room(Model *model, size_t count, size_t size); /* within MAX_STRUCTURE_MB */
void *model_allocate(Model *model, size_t count, size_t size);
Symbol *model_intern(Model *model, const char *text, size_t length); /* NULL for the empty text */
Symbol *model_format(Model *model, const char *format, ...) GE_PRINTF(2);
Symbol *model_read_symbol(Model *model, Span span);
GETensor *model_own(Model *model, GETensor *tensor); /* takes a new tensor, or NULL for a failure */
void model_refuse(Model *model, Symbol *what);
GEDataType model_dtype(Model *model, int64_t number); /* refuses one that no tensor can hold */

/* Fails if anything was refused, with a message that lists it all. */
GEStatus model_report_refused(const Model *model);
void model_free(Model *model);

static inline const char *text_of(const Symbol *symbol) { return symbol ? symbol->text : ""; }

GEStatus model_parse(Model *model);

/* The model owns the result. NULL if it failed or was refused. */
const GETensor *model_parse_tensor(Model *model, Span message, Symbol **out_name);

/* Opens a file of weights, which must lie in the model's folder, and gives a reference to release. A process can open
 * only so many files, so weights may stay only in the first few. */
SharedFile *model_open_external(Model *model, const Symbol *location, bool *out_may_stay_open);
