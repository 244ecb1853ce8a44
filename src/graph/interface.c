/* A graph's inputs, outputs and targets. */
#include "base/error.h"
#include "graph/attr.h"
#include "graph/graph.h"

static GEStatus claim_members(const GEGraph *graph, GEOperator *const *ops, size_t count) {
    if (!graph) return null_argument("graph");
    for (size_t i = 0; i < count; i++) {
        if (!ops || !ops[i]) return null_argument("operator");
        if (ops[i]->graph != graph)
            return INVALID("%s %s belongs to graph %s, not to %s", ops[i]->op->def.type, ops[i]->name,
                           ops[i]->graph->name, graph->name);
        ops[i]->is_referenced = true;
    }
    return GE_SUCCESS;
}

static GEStatus set_list(GEGraph *graph, OperatorList *list, GEOperator *const *ops, size_t count) {
    list->count = 0;
    for (size_t i = 0; i < count; i++) TRY(LIST_PUSH(&graph->arena, *list, ops[i]));
    return GE_SUCCESS;
}

GEStatus GEGraphSetInputs(GEGraph *graph, GEOperator *const *ops, size_t count) {
    TRY(graph_record(graph, claim_members(graph, ops, count)));
    for (size_t i = 0; i < count; i++) {
        const Op *op = ops[i]->op;
        if (op->role != ROLE_DATA && op->role != ROLE_VARIABLE && op->info.input_count)
            return operator_record(ops[i], INVALID("a graph's input must be a Data, Variable or Const node"));
    }
    return graph_record(graph, set_list(graph, &graph->inputs, ops, count));
}

GEStatus GEGraphSetTargets(GEGraph *graph, GEOperator *const *ops, size_t count) {
    TRY(graph_record(graph, claim_members(graph, ops, count)));
    return graph_record(graph, set_list(graph, &graph->targets, ops, count));
}

GEStatus GEGraphSetOutputs(GEGraph *graph, GEOperator *const *ops, size_t count) {
    TRY(graph_record(graph, claim_members(graph, ops, count)));
    graph->outputs.count = 0;
    for (size_t i = 0; i < count; i++)
        TRY(graph_record(graph, LIST_PUSH(&graph->arena, graph->outputs, (GraphOutput){{ops[i]}, .is_whole = true})));
    return GE_SUCCESS;
}

GEStatus GEGraphAddOutput(GEGraph *graph, GEOperator *op, size_t output, const char *name) {
    GraphOutput added = {0};
    TRY(graph_record(graph, claim_members(graph, &op, 1)));
    TRY(operator_record(op, operator_get_endpoint(op, output, &added.source)));
    if (name && !(added.name = arena_copy_string(&graph->arena, name))) return graph_record(graph, GE_MEMALLOC_FAILED);
    return graph_record(graph, LIST_PUSH(&graph->arena, graph->outputs, added));
}

size_t operator_saved_count(const GEOperator *op) {
    return op->op->role == ROLE_SAVE && op->is_referenced ? op->inputs[0].count : 0;
}

size_t GEGraphGetOutputsSize(const GEGraph *graph) {
    size_t count = 0;
    for (size_t i = 0; graph && i < graph->outputs.count; i++) {
        const GraphOutput *output = &graph->outputs.items[i];
        count += output->is_whole ? GEOperatorGetOutputsSize(output->source.op) : 1;
    }
    for (size_t i = 0; graph && i < graph->ops.count; i++) count += operator_saved_count(graph->ops.items[i]);
    return count;
}

/* A Data node with no edges counts only if SetInputs, its index, the outputs or the targets name it. */
static bool is_input(const GEOperator *op) {
    return op->op->role == ROLE_DATA && (op->is_referenced || attr_find(op->attrs.items, op->attrs.count, "index"));
}

size_t GEGraphGetInputsSize(const GEGraph *graph) {
    size_t count = 0;
    for (size_t i = 0; graph && i < graph->ops.count; i++) count += is_input(graph->ops.items[i]);
    return count;
}

static GEStatus place_indexed_inputs(const GEGraph *graph, GEOperator **inputs, size_t count, bool *is_placed) {
    for (size_t i = 0; i < graph->ops.count; i++) {
        GEOperator *op = graph->ops.items[i];
        const GEAttr *index = is_input(op) ? attr_find(op->attrs.items, op->attrs.count, "index") : NULL;
        if (!index) continue;
        if ((uint64_t)index->integer >= count)
            return INVALID("Data %s: index must be from 0 to %zu, got %lld", op->name, count - 1,
                           (long long)index->integer);
        if (inputs[index->integer])
            return INVALID("Data %s: index %lld is also that of %s", op->name, (long long)index->integer,
                           inputs[index->integer]->name);
        inputs[index->integer] = op;
        is_placed[i] = true;
    }
    return GE_SUCCESS;
}

GEStatus graph_order_inputs(const GEGraph *graph, GEOperator **out_inputs, size_t count) {
    size_t gap = 0;
    for (size_t i = 0; i < count; i++) out_inputs[i] = NULL;
    bool *is_placed = NEW(bool, graph->ops.count);
    if (!is_placed) return GE_MEMALLOC_FAILED;
    GEStatus status = place_indexed_inputs(graph, out_inputs, count, is_placed);
    for (size_t i = 0; !status && i < graph->inputs.count + graph->ops.count; i++) {
        GEOperator *op = i < graph->inputs.count ? graph->inputs.items[i] : graph->ops.items[i - graph->inputs.count];
        if (!is_input(op) || is_placed[op->index]) continue;
        while (out_inputs[gap]) gap++;
        out_inputs[gap] = op;
        is_placed[op->index] = true;
    }
    memory_free(is_placed);
    return status;
}
