/* What lowering is made of: scopes of names, and operators with unique names. */
#include "graph/graph.h"
#include "io/onnx/lower.h"

#include <stdio.h>

enum { MAX_NAME_STEM = 200, OPERATOR_BYTES = 400, EDGE_BYTES = 32 };

GEStatus scope_enter(Importer *importer, Scope *out_outer) {
    if (importer->depth == MAX_NESTING)
        return INVALID("subgraphs and function calls are nested more than %d deep", MAX_NESTING);
    importer->depth++;
    *out_outer = (Scope){importer->graph, importer->call, importer->shadowed.count};
    return GE_SUCCESS;
}

void scope_leave(Importer *importer, const Scope *outer) {
    while (importer->shadowed.count > outer->shadowed_count) {
        Shadowed *shadowed = &importer->shadowed.items[--importer->shadowed.count];
        shadowed->symbol->value = shadowed->value;
    }
    importer->graph = outer->graph;
    importer->call = outer->call;
    importer->depth--;
}

GEStatus bind_name(Importer *importer, Symbol *symbol, Value value) {
    if (!symbol) return GE_SUCCESS;
    if (importer->depth) {
        TRY(charge_bytes(importer, sizeof(Shadowed)));
        TRY(LIST_PUSH(&importer->model->arena, importer->shadowed, (Shadowed){symbol, symbol->value}));
    }
    symbol->value = value;
    symbol->value.call = importer->call.id;
    return GE_SUCCESS;
}

GEStatus look_up_name(Importer *importer, const Symbol *symbol, Value *out_value) {
    *out_value = symbol ? symbol->value : (Value){0};
    if (symbol && out_value->call != importer->call.id)
        return INVALID("'%.200s' is not an input, an initializer or the output of an earlier node", symbol->text);
    return GE_SUCCESS;
}

GEStatus use_name(Importer *importer, Symbol *symbol, Value *out_value) {
    TRY(look_up_name(importer, symbol, out_value));
    if (!out_value->tensor || (out_value->op && out_value->op->graph == importer->graph)) return GE_SUCCESS;
    out_value->op = add_operator(importer, "Const", text_of(symbol));
    if (!out_value->op) return GEGraphGetStatus(importer->graph);
    TRY(operator_share_tensor(out_value->op, "value", out_value->tensor));
    return bind_name(importer, symbol, *out_value);
}

GEStatus charge_bytes(Importer *importer, size_t bytes) {
    importer->bytes_built += bytes;
    if (importer->bytes_built >> 20 < MAX_STRUCTURE_MB) return GE_SUCCESS;
    return INVALID("the graph's nodes, names and attributes take more than %d MB", MAX_STRUCTURE_MB);
}

GEOperator *add_operator(Importer *importer, const char *type, const char *wanted) {
    char numbered[MAX_NAME_STEM + sizeof "#4294967295"];
    const char *stem = wanted && *wanted ? wanted : type, *name = stem;
    for (; GEGraphFindOpByName(importer->graph, name); name = numbered)
        snprintf(numbered, sizeof numbered, "%.*s#%u", MAX_NAME_STEM, stem, ++importer->serial);
    if (graph_record(importer->graph, charge_bytes(importer, OPERATOR_BYTES + strlen(stem)))) return NULL;
    return GEGraphAddOp(importer->graph, type, name);
}

GEStatus connect_input(Importer *importer, GEOperator *op, size_t position, Value value) {
    if (!op || !value.op) return GEGraphGetStatus(importer->graph);
    const GEOpInfo *info = &op->op->info;
    size_t port = 0;
    while (port < position && port < info->input_count && info->inputs[port].kind != GE_PORT_DYNAMIC) port++;
    GEStatus status = port < info->input_count
                          ? charge_bytes(importer, EDGE_BYTES)
                          : INVALID("expected at most %zu inputs, got %zu", info->input_count, position + 1);
    if (status) return operator_record(op, status);
    return GEOperatorSetInputByIndex(op, port, position - port, value.op, value.output);
}

Value add_data(Importer *importer, Symbol *name, size_t index) {
    GEOperator *data = add_operator(importer, "Data", text_of(name));
    if (data) GEOperatorSetAttrInt(data, "index", (int64_t)index);
    return (Value){data};
}

GEStatus add_declared_output(Importer *importer, const OnnxPort *port) {
    Value value;
    TRY(use_name(importer, port->name, &value));
    /* The producer may be a Data, whose desc is a demand, or may serve another output too. */
    GEOperator *identity = add_operator(importer, "Identity", text_of(port->name));
    TRY(connect_input(importer, identity, 0, value));
    TRY(GEOperatorUpdateOutputDesc(identity, "y", &port->desc));
    return GEGraphAddOutput(importer->graph, identity, 0, text_of(port->name));
}
