/* Adds the node that a generated Es<Type> function describes. */
#include "base/error.h"
#include "es/builder.h"

#include <inttypes.h>
#include <math.h>

static EsCGraphBuilder *find_builder(const EsCall *call) {
    if (call->builder) return call->builder;
    for (size_t port = 0; port < call->input_count; port++)
        for (int64_t i = 0; call->inputs[port].items && i < call->inputs[port].count; i++)
            if (call->inputs[port].items[i]) return call->inputs[port].items[i]->builder;
    return NULL;
}

static GEStatus check_list(const GEOperator *op, const char *name, bool has_items, int64_t count) {
    if (count < 0)
        return operator_record(op, INVALID("expected a count of 0 or more for %s, got %" PRId64, name, count));
    if (count && !has_items) return operator_record(op, INVALID("%s is NULL, with a count of %" PRId64, name, count));
    return GE_SUCCESS;
}

static GEStatus connect_port(GEOperator *op, size_t port, EsInputs inputs) {
    const GEPortInfo *info = &op->op->info.inputs[port];
    TRY(check_list(op, info->name, inputs.items, inputs.count));
    for (size_t i = 0; i < (size_t)inputs.count; i++) {
        const EsCTensorHolder *tensor = inputs.items[i];
        if (!tensor && info->kind == GE_PORT_OPTIONAL) continue;
        if (!tensor) return operator_record(op, INVALID("input %s is NULL", info->name));
        if (!es_graph(tensor->builder)) return operator_record(op, GE_PARAM_INVALID);
        TRY(GEOperatorSetInputByIndex(op, port, i, tensor->op, tensor->output));
    }
    return GE_SUCCESS;
}

static bool is_list(GEAttrType type) { return type >= GE_ATTR_LIST_INT; }

static bool is_unset(const GEAttrInfo *info, const GEAttr *attr) {
    if (is_list(attr->type)) return !attr->integers && !attr->count && !info->is_required;
    if (attr->type == GE_ATTR_STRING) return !attr->string && !info->is_required;
    if (attr->type == GE_ATTR_TENSOR) return !attr->tensor && !info->is_required;
    if (info->is_required || info->has_default) return false;
    if (attr->type == GE_ATTR_FLOAT) return isnan(attr->real);
    if (attr->type == GE_ATTR_BOOL) return attr->integer == ES_UNSET_BOOL;
    return attr->integer == (attr->type == GE_ATTR_TYPE ? GE_DT_UNDEFINED : ES_UNSET_INT);
}

static GEStatus set_attr(GEOperator *op, const GEAttrInfo *info, GEAttr attr) {
    if (is_unset(info, &attr)) return GE_SUCCESS;
    if (is_list(attr.type)) TRY(check_list(op, attr.name, attr.integers, (int64_t)attr.count));
    if (attr.type == GE_ATTR_BOOL) attr.integer = attr.integer != 0;
    /* The tensor is ours now, so it needs no snapshot unless its memory is still the caller's. */
    if (attr.type == GE_ATTR_TENSOR && attr.tensor && !attr.tensor->is_wrapped)
        return operator_share_tensor(op, attr.name, attr.tensor);
    return GEOperatorSetAttr(op, attr);
}

static GEStatus complete(GEOperator *op, const EsCall *call) {
    const GEOpInfo *info = &op->op->info;
    for (size_t port = 0; port < call->input_count; port++) TRY(connect_port(op, port, call->inputs[port]));
    for (size_t port = 0; port < info->output_count; port++) {
        if (info->outputs[port].kind != GE_PORT_DYNAMIC) continue;
        TRY(check_list(op, info->outputs[port].name, true, call->output_counts[port]));
        TRY(GEOperatorCreateDynamicOutput(op, info->outputs[port].name, (size_t)call->output_counts[port]));
    }
    for (size_t port = 0; port < call->subgraph_count; port++) {
        EsSubgraphs graphs = call->subgraphs[port];
        TRY(check_list(op, info->subgraphs[port].name, graphs.items, graphs.count));
        for (size_t i = 0; i < (size_t)graphs.count; i++)
            TRY(GEOperatorSetDynamicSubgraph(op, info->subgraphs[port].name, i, graphs.items[i]));
    }
    for (size_t i = 0; i < call->attr_count; i++) TRY(set_attr(op, &info->attrs[i], call->attrs[i]));
    return GE_SUCCESS;
}

static void release_arguments(const EsCall *call) {
    for (size_t port = 0; port < call->subgraph_count; port++)
        for (int64_t i = 0; call->subgraphs[port].items && i < call->subgraphs[port].count; i++)
            GEGraphDestroy(call->subgraphs[port].items[i]);
    for (size_t i = 0; i < call->attr_count; i++)
        if (call->attrs[i].type == GE_ATTR_TENSOR) GETensorDestroy((GETensor *)call->attrs[i].tensor);
}

EsCTensorHolder **es_call(const EsCall *call) {
    EsCGraphBuilder *builder = find_builder(call);
    GEGraph *graph = es_graph(builder);
    GEOperator *op = graph ? GEGraphAddOp(graph, call->type, NULL) : NULL;
    if (op && complete(op, call) != GE_SUCCESS) op = NULL;
    release_arguments(call);
    return es_hold(builder, op);
}
