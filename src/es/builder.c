/* The ES functions that are not generated. */
#include "es/builder.h"

#include "base/error.h"
#include "graph/attr.h"

#include <ge/tensor_file.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

EsCGraphBuilder *EsCreateGraphBuilder(const char *name) {
    EsCGraphBuilder *builder = NEW(EsCGraphBuilder, 1);
    if (builder) builder->graph = GEGraphCreate(name);
    if (builder && builder->graph) return builder;
    memory_free(builder);
    return NULL;
}

void EsDestroyGraphBuilder(EsCGraphBuilder *builder) {
    if (!builder) return;
    GEGraphDestroy(builder->graph);
    HASH_CLEAR(hh, builder->outputs);
    arena_free(&builder->arena);
    memory_free(builder);
}

GEGraph *es_graph(const EsCGraphBuilder *builder) {
    if (!builder) null_argument("builder or tensor");
    if (builder && !builder->graph) error_set("the builder's graph has already been built");
    return builder ? builder->graph : NULL;
}

static GEGraph *graph_of(const EsCTensorHolder *tensor) { return es_graph(tensor ? tensor->builder : NULL); }

EsCGraphBuilder *EsGetOwnerBuilder(EsCTensorHolder *tensor) { return tensor ? tensor->builder : NULL; }
EsCNode *EsGetProducer(EsCTensorHolder *tensor) { return tensor ? tensor->op : NULL; }

EsCTensorHolder **es_hold(EsCGraphBuilder *builder, GEOperator *op) {
    if (!op) return NULL;
    size_t count = MAX(GEOperatorGetOutputsSize(op), 1);
    EsCTensorHolder *holders = ARENA_NEW(&builder->arena, EsCTensorHolder, count);
    EsCTensorHolder **pointers = ARENA_NEW(&builder->arena, EsCTensorHolder *, count);
    if (!holders || !pointers) return graph_record(builder->graph, GE_MEMALLOC_FAILED), NULL;
    for (size_t i = 0; i < count; i++) {
        holders[i] = (EsCTensorHolder){builder, op, i};
        pointers[i] = &holders[i];
    }
    return pointers;
}

/* ---- Descs ---- */

static GEStatus make_shape(const int64_t *dims, int64_t dim_num, GEShape *out_shape) {
    if (dim_num < 0 || dim_num > GE_MAX_RANK)
        return INVALID("expected from 0 to %d dims, got %" PRId64, GE_MAX_RANK, dim_num);
    if (!dims && dim_num) return INVALID("the dims are NULL, with a count of %" PRId64, dim_num);
    *out_shape = (GEShape){.rank = (int)dim_num};
    for (int axis = 0; axis < out_shape->rank; axis++) out_shape->dims[axis] = dims[axis];
    return GE_SUCCESS;
}

/* Sets those of the three that are not NULL. */
static GEStatus edit_desc(const EsCTensorHolder *tensor, const GEDataType *dtype, const GEFormat *format,
                          const GEShape *shape) {
    if (!graph_of(tensor)) return GE_PARAM_INVALID;
    GEOperator *op = tensor->op;
    Endpoint output;
    TRY(operator_record(op, operator_get_endpoint(op, tensor->output, &output)));
    const GEPortInfo *port = &op->op->info.outputs[output.port];
    const char *name = port->name;
    if (port->kind == GE_PORT_DYNAMIC) name = arena_format(&tensor->builder->arena, "%s%u", name, output.member);
    GETensorDesc desc = UNKNOWN_DESC;
    TRY(graph_record(op->graph, name ? GEOperatorGetOutputDesc(op, name, &desc) : GE_MEMALLOC_FAILED));
    if (shape && desc.dtype == GE_DT_UNDEFINED) desc.dtype = GE_DT_FLOAT;
    if (shape) desc.shape = *shape;
    if (dtype) desc.dtype = *dtype;
    if (format) desc.format = *format;
    return GEOperatorUpdateOutputDesc(op, name, &desc);
}

uint32_t EsSetDataType(EsCTensorHolder *tensor, C_DataType data_type) {
    return edit_desc(tensor, &data_type, NULL, NULL);
}
uint32_t EsSetFormat(EsCTensorHolder *tensor, C_Format format) { return edit_desc(tensor, NULL, &format, NULL); }

uint32_t EsSetShape(EsCTensorHolder *tensor, const int64_t *dims, int64_t dim_num) {
    if (!graph_of(tensor)) return GE_PARAM_INVALID;
    GEShape shape;
    TRY(operator_record(tensor->op, make_shape(dims, dim_num, &shape)));
    return edit_desc(tensor, NULL, NULL, &shape);
}

uint32_t EsSetOriginSymbolShape(EsCTensorHolder *tensor, const char *const *symbols, int64_t dim_num) {
    int64_t dims[GE_MAX_RANK] = {0};
    for (int64_t axis = 0; symbols && axis < MIN(dim_num, GE_MAX_RANK); axis++) {
        const char *symbol = symbols[axis];
        bool is_number = symbol && *symbol && !symbol[strspn(symbol, "0123456789")];
        dims[axis] = is_number ? strtoll(symbol, NULL, 10) : GE_UNKNOWN_DIM;
    }
    return EsSetShape(tensor, symbols ? dims : NULL, dim_num);
}

/* ---- Inputs, variables and constants ---- */

static EsCTensorHolder *add_indexed(EsCGraphBuilder *builder, const char *type, const char *name, int64_t index) {
    GEGraph *graph = es_graph(builder);
    return es_first(
        es_hold(builder, graph ? GEGraphAddNode(graph, type, name, NULL, 0, GE_ATTRS(GE_INT("index", index))) : NULL));
}

static EsCTensorHolder *add_input(EsCGraphBuilder *builder, int64_t index, const char *name, const char *type) {
    char usual_name[32];
    snprintf(usual_name, sizeof usual_name, "input_%" PRId64, index);
    return add_indexed(builder, type ? type : "Data", name ? name : usual_name, index);
}

EsCTensorHolder *EsCreateGraphInput(EsCGraphBuilder *builder, int64_t index) {
    return add_input(builder, index, NULL, NULL);
}

EsCTensorHolder *EsCreateGraphInputWithDetails(EsCGraphBuilder *builder, int64_t index, const char *name,
                                               const char *type, C_DataType data_type, C_Format format,
                                               const int64_t *dims, int64_t dim_num) {
    EsCTensorHolder *input = add_input(builder, index, name, type);
    return !input || EsSetShape(input, dims, dim_num) || edit_desc(input, &data_type, &format, NULL) ? NULL : input;
}

EsCTensorHolder *EsCreateVariable(EsCGraphBuilder *builder, int32_t index, const char *name) {
    return add_indexed(builder, "Variable", name, index);
}

EsCTensor *EsCreateEsCTensor(const void *data, const int64_t *dims, int64_t dim_num, C_DataType data_type,
                             C_Format format) {
    GETensorDesc desc = {.format = format, .dtype = data_type};
    size_t bytes;
    if (make_shape(dims, dim_num, &desc.shape) || desc_get_bytes(&desc, &bytes)) return NULL;
    if (!data && bytes) return FAIL_NULL("the data of a %s tensor is NULL", desc_to_string(&desc).text);
    return GETensorCreate(&desc, data, bytes);
}

EsCTensor *EsCreateEsCTensorFromFile(const char *raw_path, const int64_t *dims, int64_t dim_num, C_DataType data_type,
                                     C_Format format) {
    GETensorDesc desc = {.format = format, .dtype = data_type};
    return make_shape(dims, dim_num, &desc.shape) ? NULL : GETensorLoadFromRawFile(raw_path, &desc);
}

static EsCTensorHolder *add_const(EsCGraphBuilder *builder, GEDataType dtype, const void *data, const int64_t *dims,
                                  int64_t dim_num) {
    if (!es_graph(builder)) return NULL;
    EsCTensor *value = EsCreateEsCTensor(data, dims, dim_num, dtype, GE_FORMAT_ND);
    if (!value) graph_record(builder->graph, GE_PARAM_INVALID);
    return value ? EsConst(builder, value) : NULL;
}

#define DEFINE_CONSTANTS(Name, type, dtype)                                                                            \
    EsCTensorHolder *EsCreateConst##Name(EsCGraphBuilder *builder, const type *value, const int64_t *dims,             \
                                         int64_t dim_num) {                                                            \
        return add_const(builder, dtype, value, dims, dim_num);                                                        \
    }                                                                                                                  \
    EsCTensorHolder *EsCreateVector##Name(EsCGraphBuilder *builder, const type *value, int64_t dim) {                  \
        return add_const(builder, dtype, value, &dim, 1);                                                              \
    }                                                                                                                  \
    EsCTensorHolder *EsCreateScalar##Name(EsCGraphBuilder *builder, type value) {                                      \
        return add_const(builder, dtype, &value, NULL, 0);                                                             \
    }

DEFINE_CONSTANTS(Float, float, GE_DT_FLOAT)
DEFINE_CONSTANTS(Int32, int32_t, GE_DT_INT32)
DEFINE_CONSTANTS(Int64, int64_t, GE_DT_INT64)
DEFINE_CONSTANTS(UInt32, uint32_t, GE_DT_UINT32)
DEFINE_CONSTANTS(UInt64, uint64_t, GE_DT_UINT64)

/* ---- Edges, outputs and the finished graph ---- */

uint32_t EsAddControlEdge(EsCTensorHolder *dest, EsCTensorHolder **sources, int64_t source_num) {
    if (!graph_of(dest)) return GE_PARAM_INVALID;
    if (source_num < 0 || (source_num && !sources))
        return operator_record(dest->op, INVALID("expected a list of control inputs, got NULL or a negative count"));
    for (int64_t i = 0; i < source_num; i++) {
        if (!graph_of(sources[i])) return operator_record(dest->op, GE_PARAM_INVALID);
        TRY(GEOperatorAddControlInput(dest->op, sources[i]->op));
    }
    return GE_SUCCESS;
}

static const EsOutput *find_output(const EsCGraphBuilder *builder, int64_t index) {
    EsOutput *output;
    HASH_FIND(hh, builder->outputs, &index, sizeof index, output);
    return output;
}

static GEStatus add_output(const EsCTensorHolder *tensor, int64_t index) {
    EsCGraphBuilder *builder = tensor->builder;
    if (index < 0) return INVALID("expected an output index of 0 or more, got %" PRId64, index);
    const EsOutput *earlier = find_output(builder, index);
    if (earlier) return INVALID("output %" PRId64 " of the graph is already %s", index, earlier->tensor->op->name);
    EsOutput *output = ARENA_NEW(&builder->arena, EsOutput, 1);
    if (!output) return GE_MEMALLOC_FAILED;
    *output = (EsOutput){index, tensor};
    HASH_ADD(hh, builder->outputs, index, sizeof index, output);
    return HASH_STATUS(output);
}

uint32_t EsSetGraphOutput(EsCTensorHolder *tensor, int64_t output_index) {
    return graph_of(tensor) ? operator_record(tensor->op, add_output(tensor, output_index)) : GE_PARAM_INVALID;
}

static GEStatus finish(const EsCGraphBuilder *builder) {
    GEGraph *graph = builder->graph;
    TRY(GEGraphGetStatus(graph));
    int64_t count = HASH_COUNT(builder->outputs);
    for (int64_t index = 0; index < count; index++) {
        const EsOutput *output = find_output(builder, index);
        if (!output)
            return INVALID("graph %s has %" PRId64 " outputs, but none with index %" PRId64, graph->name, count, index);
        TRY(GEGraphAddOutput(graph, output->tensor->op, output->tensor->output, NULL));
    }
    size_t input_count = GEGraphGetInputsSize(graph);
    GEOperator **inputs = NEW(GEOperator *, input_count);
    GEStatus status = inputs ? graph_order_inputs(graph, inputs, input_count) : GE_MEMALLOC_FAILED;
    memory_free(inputs);
    return status;
}

EsCGraph *EsBuildGraphAndReset(EsCGraphBuilder *builder) {
    GEGraph *graph = es_graph(builder);
    if (!graph || graph_record(graph, finish(builder))) return NULL;
    builder->graph = NULL;
    return graph;
}

/* ---- Attributes of any name ---- */

static GEStatus set_prefixed(EsCGraphBuilder *builder, GEOperator *op, const char *prefix, GEAttr attr) {
    if (!attr.name) return operator_record(op, INVALID("the attribute's name is NULL"));
    attr.name = arena_format(&builder->arena, "%s%s", prefix, attr.name);
    return attr.name ? GEOperatorSetAttr(op, attr) : graph_record(builder->graph, GE_MEMALLOC_FAILED);
}

static GEStatus set_for_node(const EsCTensorHolder *tensor, GEAttr attr) {
    if (!graph_of(tensor)) return GE_PARAM_INVALID;
    bool is_taken_as_is = attr.name && (attr.name[0] == '_' || attr_find_info(&tensor->op->op->info, attr.name));
    return set_prefixed(tensor->builder, tensor->op, is_taken_as_is ? "" : "_", attr);
}

static GEStatus set_for_tensor(const EsCTensorHolder *tensor, GEAttr attr) {
    if (!graph_of(tensor)) return GE_PARAM_INVALID;
    char prefix[32];
    snprintf(prefix, sizeof prefix, "_output%zu.", tensor->output);
    return set_prefixed(tensor->builder, tensor->op, prefix, attr);
}

static GEStatus set_for_graph(EsCGraphBuilder *builder, GEAttr attr) {
    if (!es_graph(builder)) return GE_PARAM_INVALID;
    if (!builder->attr_holder) builder->attr_holder = GEGraphAddOp(builder->graph, "NoOp", "graph_attrs");
    return builder->attr_holder ? set_prefixed(builder, builder->attr_holder, "_", attr) : GE_FAILED;
}

#define DEFINE_ATTR_SETTERS(Name, type, MAKE)                                                                          \
    uint32_t EsSet##Name##AttrForNode(EsCTensorHolder *tensor, const char *name, type value) {                         \
        return set_for_node(tensor, MAKE(name, value));                                                                \
    }                                                                                                                  \
    uint32_t EsSet##Name##AttrForTensor(EsCTensorHolder *tensor, const char *name, type value) {                       \
        return set_for_tensor(tensor, MAKE(name, value));                                                              \
    }                                                                                                                  \
    uint32_t EsSet##Name##AttrForGraph(EsCGraphBuilder *builder, const char *name, type value) {                       \
        return set_for_graph(builder, MAKE(name, value));                                                              \
    }

DEFINE_ATTR_SETTERS(Int64, int64_t, GE_INT)
DEFINE_ATTR_SETTERS(String, const char *, GE_STRING)
DEFINE_ATTR_SETTERS(Bool, bool, GE_BOOL)
