/* A graph's life, its first error, and adding operators to it. */
#include "graph/graph.h"

#include "base/error.h"

#include <string.h>

GEGraph *GEGraphCreate(const char *name) {
    GEGraph *graph = NEW(GEGraph, 1);
    if (!graph) return NULL;
    graph->references = 1;
    graph->name = arena_copy_string(&graph->arena, name ? name : "graph");
    if (graph->name) return graph;
    GEGraphDestroy(graph);
    return NULL;
}

static void release_operator(GEOperator *op) {
    for (size_t i = 0; i < op->attrs.count; i++)
        if (op->attrs.items[i].type == GE_ATTR_TENSOR) GETensorDestroy((GETensor *)op->attrs.items[i].tensor);
    for (size_t port = 0; port < op->op->info.subgraph_count; port++)
        for (size_t i = 0; i < op->subgraphs[port].count; i++) GEGraphDestroy(op->subgraphs[port].items[i]);
}

void GEGraphDestroy(GEGraph *graph) {
    if (!graph || --graph->references) return;
    for (size_t i = 0; i < graph->ops.count; i++) release_operator(graph->ops.items[i]);
    HASH_CLEAR(hh, graph->by_name);
    arena_free(&graph->arena);
    memory_free(graph->message);
    memory_free(graph);
}

GEStatus graph_record(GEGraph *graph, GEStatus status) {
    if (!status || !graph || graph->status) return status;
    graph->status = status;
    graph->message = memory_copy_string(GEGetErrorMsg());
    return status;
}

GEStatus GEGraphGetStatus(const GEGraph *graph) {
    if (!graph) return null_argument("graph");
    if (graph->status) error_set("%s", graph->message ? graph->message : "out of memory");
    return graph->status;
}

GEStatus null_argument(const char *what) {
    const char *earlier = GEGetErrorMsg();
    if (strstr(earlier, "is NULL, after: ")) return GE_PARAM_INVALID;
    return INVALID("the %s is NULL%s%s", what, *earlier ? ", after: " : "", earlier);
}

GEOperator *GEGraphFindOpByName(const GEGraph *graph, const char *name) {
    GEOperator *op = NULL;
    if (graph && name) HASH_FIND_STR(graph->by_name, name, op);
    return op;
}

static const char *make_up_name(GEGraph *graph, const char *type) {
    const char *name = arena_format(&graph->arena, "%s_%zu", type, graph->ops.count);
    for (size_t attempt = 1; name && GEGraphFindOpByName(graph, name); attempt++)
        name = arena_format(&graph->arena, "%s_%zu_%zu", type, graph->ops.count, attempt);
    return name;
}

static GEStatus add_ports(GEOperator *op) {
    Arena *arena = &op->graph->arena;
    const GEOpInfo *info = &op->op->info;
    op->inputs = ARENA_NEW(arena, InputPort, info->input_count);
    op->outputs = ARENA_NEW(arena, OutputPort, info->output_count);
    op->subgraphs = ARENA_NEW(arena, SubgraphPort, info->subgraph_count);
    if (!op->inputs || !op->outputs || !op->subgraphs) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < info->input_count; i++)
        if (info->inputs[i].kind != GE_PORT_DYNAMIC) TRY(LIST_PUSH(arena, op->inputs[i], (InputSlot){0}));
    for (size_t i = 0; i < info->output_count; i++)
        if (info->outputs[i].kind != GE_PORT_DYNAMIC) TRY(LIST_PUSH(arena, op->outputs[i], NULL));
    for (size_t i = 0; i < info->subgraph_count; i++)
        if (info->subgraphs[i].kind != GE_PORT_DYNAMIC) TRY(LIST_PUSH(arena, op->subgraphs[i], NULL));
    return GE_SUCCESS;
}

static GEStatus add_operator(GEGraph *graph, const char *type, const char *name, GEOperator **out_op) {
    if (!graph) return null_argument("graph");
    if (type && *type == '_') return INVALID("operator type %s is internal", type);
    const Op *definition = registry_find(type);
    if (!definition) return name ? FAIL_WITHIN(GE_PARAM_INVALID, "node %s", name) : GE_PARAM_INVALID;
    if (!definition->def.inputs && !definition->def.outputs)
        return FAIL(GE_GRAPH_INVALID_IR_DEF, "operator type %s has hooks but no prototype", type);
    if (GEGraphFindOpByName(graph, name)) return INVALID("%s %s: another node has that name", type, name);

    GEOperator *op = ARENA_NEW(&graph->arena, GEOperator, 1);
    name = name ? arena_copy_string(&graph->arena, name) : make_up_name(graph, type);
    if (!op || !name) return GE_MEMALLOC_FAILED;
    *op = (GEOperator){.graph = graph, .op = definition, .name = name, .index = graph->ops.count};
    TRY(add_ports(op));
    TRY(LIST_PUSH(&graph->arena, graph->ops, op));
    HASH_ADD_KEYPTR(hh, graph->by_name, name, strlen(name), op);
    TRY(HASH_STATUS(op));
    *out_op = op;
    return GE_SUCCESS;
}

GEOperator *GEGraphAddOp(GEGraph *graph, const char *type, const char *name) {
    GEOperator *op = NULL;
    graph_record(graph, add_operator(graph, type, name, &op));
    return op;
}

static GEOperator *add_declared(GEGraph *graph, const char *type, const char *name, const GETensorDesc *desc) {
    GEOperator *op = GEGraphAddOp(graph, type, name);
    return op && desc && GEOperatorUpdateOutputDesc(op, "y", desc) ? NULL : op;
}

GEOperator *GEGraphAddData(GEGraph *graph, const char *name, const GETensorDesc *desc) {
    return add_declared(graph, "Data", name, desc);
}

GEOperator *GEGraphAddVariable(GEGraph *graph, const char *name, const GETensorDesc *desc) {
    return add_declared(graph, "Variable", name, desc);
}

GEOperator *GEGraphAddConst(GEGraph *graph, const char *name, const GETensorDesc *desc, const void *data) {
    size_t bytes;
    GEOperator *op = GEGraphAddOp(graph, "Const", name);
    if (!op || operator_record(op, desc_get_bytes(desc, &bytes))) return NULL;
    GETensor *value = GETensorCreate(desc, data, bytes);
    GEStatus status = value ? operator_share_tensor(op, "value", value) : operator_record(op, GE_MEMALLOC_FAILED);
    GETensorDestroy(value);
    return status ? NULL : op;
}

static GEStatus connect_in_order(GEOperator *op, GEOperator *const *inputs, size_t count) {
    const GEOpInfo *info = &op->op->info;
    size_t position = 0;
    if (count && !inputs) return operator_record(op, INVALID("the list of inputs is NULL"));
    for (size_t port = 0; port < info->input_count && position < count; port++) {
        size_t later_ports = info->input_count - port - 1, left = count - position;
        size_t members = info->inputs[port].kind != GE_PORT_DYNAMIC ? 1 : left - MIN(left, later_ports);
        for (size_t member = 0; member < members; member++, position++)
            if (inputs[position] || info->inputs[port].kind != GE_PORT_OPTIONAL)
                TRY(GEOperatorSetInputByIndex(op, port, member, inputs[position], 0));
    }
    return position < count ? operator_record(op, INVALID("expected at most %zu inputs, got %zu", position, count))
                            : GE_SUCCESS;
}

GEOperator *GEGraphAddNode(GEGraph *graph, const char *type, const char *name, GEOperator *const *inputs, size_t count,
                           const GEAttr *attrs) {
    GEOperator *op = GEGraphAddOp(graph, type, name);
    if (!op || connect_in_order(op, inputs, count)) return NULL;
    for (; attrs && attrs->name; attrs++)
        if (GEOperatorSetAttr(op, *attrs)) return NULL;
    return op;
}

const char *GEGraphGetName(const GEGraph *graph) { return graph ? graph->name : ""; }
size_t GEGraphGetOpsSize(const GEGraph *graph) { return graph ? graph->ops.count : 0; }

GEOperator *GEGraphGetOp(const GEGraph *graph, size_t index) {
    return index < GEGraphGetOpsSize(graph) ? graph->ops.items[index] : NULL;
}
