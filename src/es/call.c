/* Adds the node that a generated Es<Type> function describes. */
#include "base/error.h"
#include "es/builder.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef union {
    const void *pointer;
    int64_t integer;
    float real;
} EsArgument;

/* The arguments that are still to be read. */
typedef struct {
    const char *kind;
    const EsArgument *value;
} Arguments;

/* The members of a port: one, unless it is dynamic. */
typedef struct {
    void *const *items;
    int64_t count;
    bool has_items;
} Members;

static const EsArgument *take(Arguments *arguments) { return arguments->kind++, arguments->value++; }

static Members take_members(Arguments *arguments) {
    bool is_dynamic = *arguments->kind == ES_INPUTS || *arguments->kind == ES_GRAPHS;
    const EsArgument *first = take(arguments);
    return is_dynamic ? (Members){first->pointer, take(arguments)->integer, first->pointer != NULL}
                      : (Members){(void *const *)&first->pointer, 1, true};
}

static EsCGraphBuilder *find_builder(Arguments arguments) {
    const char *given = strchr(arguments.kind, ES_BUILDER);
    if (given && arguments.value[given - arguments.kind].pointer)
        return (void *)arguments.value[given - arguments.kind].pointer;
    while (*arguments.kind == ES_INPUT || *arguments.kind == ES_INPUTS) {
        Members inputs = take_members(&arguments);
        for (int64_t i = 0; inputs.has_items && i < inputs.count; i++)
            if (inputs.items[i]) return ((EsCTensorHolder *)inputs.items[i])->builder;
    }
    return NULL;
}

static GEStatus check_list(const GEOperator *op, const char *name, bool has_items, int64_t count) {
    if (count < 0)
        return operator_record(op, INVALID("expected a count of 0 or more for %s, got %" PRId64, name, count));
    if (count && !has_items) return operator_record(op, INVALID("%s is NULL, with a count of %" PRId64, name, count));
    return GE_SUCCESS;
}

static GEStatus connect_port(GEOperator *op, size_t port, Members inputs) {
    const GEPortInfo *info = &op->op->info.inputs[port];
    TRY(check_list(op, info->name, inputs.has_items, inputs.count));
    for (size_t i = 0; inputs.has_items && i < (size_t)inputs.count; i++) {
        const EsCTensorHolder *tensor = inputs.items[i];
        if (!tensor && info->kind == GE_PORT_OPTIONAL) continue;
        if (!tensor) return operator_record(op, INVALID("input %s is NULL", info->name));
        if (!es_graph(tensor->builder)) return operator_record(op, GE_PARAM_INVALID);
        TRY(GEOperatorSetInputByIndex(op, port, i, tensor->op, tensor->output));
    }
    return GE_SUCCESS;
}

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

static GEAttr take_attr(Arguments *arguments, const GEAttrInfo *info) {
    GEAttr attr = {info->value.name, info->value.type};
    memcpy(&attr.integer, take(arguments), sizeof(EsArgument));
    if (is_list(attr.type)) attr.count = (size_t)take(arguments)->integer;
    return attr;
}

static GEStatus complete(GEOperator *op, Arguments arguments) {
    const GEOpInfo *info = &op->op->info;
    for (size_t port = 0; port < info->input_count; port++) TRY(connect_port(op, port, take_members(&arguments)));
    if (*arguments.kind == ES_BUILDER) take(&arguments);
    for (size_t port = 0; port < info->output_count; port++) {
        if (info->outputs[port].kind != GE_PORT_DYNAMIC) continue;
        int64_t count = take(&arguments)->integer;
        TRY(check_list(op, info->outputs[port].name, true, count));
        TRY(GEOperatorCreateDynamicOutput(op, info->outputs[port].name, (size_t)count));
    }
    for (size_t port = 0; port < info->subgraph_count; port++) {
        Members graphs = take_members(&arguments);
        TRY(check_list(op, info->subgraphs[port].name, graphs.has_items, graphs.count));
        for (size_t i = 0; graphs.has_items && i < (size_t)graphs.count; i++)
            TRY(GEOperatorSetDynamicSubgraph(op, info->subgraphs[port].name, i, graphs.items[i]));
    }
    for (const GEAttrInfo *attr = info->attrs; attr < info->attrs + info->attr_count; attr++)
        TRY(set_attr(op, attr, take_attr(&arguments, attr)));
    return GE_SUCCESS;
}

static void release_arguments(Arguments arguments) {
    while (*arguments.kind) {
        char kind = *arguments.kind;
        if (kind == ES_TENSOR) GETensorDestroy((GETensor *)arguments.value->pointer);
        Members members = take_members(&arguments);
        for (int64_t i = 0; (kind == ES_GRAPH || kind == ES_GRAPHS) && members.has_items && i < members.count; i++)
            GEGraphDestroy(members.items[i]);
    }
}

static EsCTensorHolder **call(const char *type, const char *kinds, va_list given) {
    EsArgument values[ES_MAX_PARAMETERS] = {0};
    for (size_t i = 0; kinds[i]; i++) {
        switch (kinds[i]) {
        case ES_NUMBER: values[i].integer = va_arg(given, int64_t); break;
        case ES_REAL: values[i].real = (float)va_arg(given, double); break;
        default: values[i].pointer = va_arg(given, const void *);
        }
    }
    Arguments all = {kinds, values};
    EsCGraphBuilder *builder = find_builder(all);
    GEGraph *graph = es_graph(builder);
    GEOperator *op = graph ? GEGraphAddOp(graph, type, NULL) : NULL;
    if (op && complete(op, all) != GE_SUCCESS) op = NULL;
    release_arguments(all);
    return es_hold(builder, op);
}

EsCTensorHolder **es_call(const char *type, const char *kinds, ...) {
    va_list given;
    va_start(given, kinds);
    EsCTensorHolder **holders = call(type, kinds, given);
    va_end(given);
    return holders;
}

EsCTensorHolder *es_call_for_first(const char *type, const char *kinds, ...) {
    va_list given;
    va_start(given, kinds);
    EsCTensorHolder *holder = es_first(call(type, kinds, given));
    va_end(given);
    return holder;
}
