/* An operator's ports: edges, descs and subgraphs. */
#include "base/error.h"
#include "graph/graph.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *GEOperatorGetName(const GEOperator *op) { return op ? op->name : ""; }
const char *GEOperatorGetOpType(const GEOperator *op) { return op ? op->op->def.type : ""; }
GEGraph *GEOperatorGetGraph(const GEOperator *op) { return op ? op->graph : NULL; }

GEStatus operator_blame(const GEOperator *op, GEStatus status) {
    return status && op ? FAIL_WITHIN(status, "%s %s", op->op->def.type, op->name) : status;
}

GEStatus operator_record(const GEOperator *op, GEStatus status) {
    return graph_record(GEOperatorGetGraph(op), operator_blame(op, status));
}

typedef enum { INPUTS, OUTPUTS, SUBGRAPHS } Side;

/* A port, and for a name such as "y2" the member of dynamic port y. */
typedef struct {
    size_t port, member;
    bool is_dynamic, has_member;
} PortName;

static GEStatus find_port(const GEOperator *op, Side side, const char *name, PortName *out_found) {
    static const char *const nouns[] = {"input", "output", "subgraph"};
    if (!op) return null_argument("operator");
    if (!name) return INVALID("the %s's name is NULL", nouns[side]);
    const GEOpInfo *info = &op->op->info;
    const GEPortInfo *ports = side == INPUTS ? info->inputs : side == OUTPUTS ? info->outputs : info->subgraphs;
    size_t count = side == INPUTS ? info->input_count : side == OUTPUTS ? info->output_count : info->subgraph_count;
    for (size_t port = 0; port < count; port++) {
        *out_found = (PortName){port, 0, ports[port].kind == GE_PORT_DYNAMIC};
        if (!strcmp(ports[port].name, name)) return GE_SUCCESS;
    }

    NearNames near = {name};
    for (size_t port = 0; port < count; port++) {
        char *end;
        size_t length = strlen(ports[port].name);
        near_names_offer(&near, ports[port].name);
        if (ports[port].kind != GE_PORT_DYNAMIC || strncmp(name, ports[port].name, length) != 0) continue;
        *out_found = (PortName){port, strtoull(name + length, &end, 10), true, true};
        if (isdigit((unsigned char)name[length]) && !*end) return GE_SUCCESS;
    }
    error_set("no %s is named %s", nouns[side], name);
    near_names_report(&near);
    return GE_PARAM_INVALID;
}

static GEStatus check_member(const GEPortInfo *port, size_t member) {
    if (port->kind != GE_PORT_DYNAMIC && member)
        return INVALID("%s is not dynamic, so it has no member %zu", port->name, member);
    if (member >= MAX_DYNAMIC_PORT_SIZE)
        return INVALID("%s can have at most %d members, got member %zu", port->name, MAX_DYNAMIC_PORT_SIZE, member);
    return GE_SUCCESS;
}

#define GROW_TO(op, list, size)                                                                                        \
    (LIST_RESERVE(&(op)->graph->arena, list, size) ? GE_MEMALLOC_FAILED                                                \
                                                   : ((list).count = MAX((list).count, size), GE_SUCCESS))

static GEStatus reach_input(GEOperator *op, size_t port, size_t member, InputSlot **out_slot) {
    if (port >= op->op->info.input_count)
        return INVALID("expected an input port below %zu, got %zu", op->op->info.input_count, port);
    TRY(check_member(&op->op->info.inputs[port], member));
    TRY(GROW_TO(op, op->inputs[port], member + 1));
    *out_slot = &op->inputs[port].items[member];
    return GE_SUCCESS;
}

size_t GEOperatorGetInputsSize(const GEOperator *op) {
    size_t count = 0;
    for (size_t port = 0; op && port < op->op->info.input_count; port++) count += op->inputs[port].count;
    return count;
}

size_t GEOperatorGetOutputsSize(const GEOperator *op) {
    return op ? endpoint_position((Endpoint){(GEOperator *)op, (uint32_t)op->op->info.output_count}) : 0;
}

size_t endpoint_position(Endpoint endpoint) {
    size_t position = endpoint.member;
    for (size_t port = 0; port < endpoint.port; port++) position += endpoint.op->outputs[port].count;
    return position;
}

GEStatus operator_get_endpoint(GEOperator *op, size_t position, Endpoint *out_endpoint) {
    size_t member = position;
    for (uint32_t port = 0; port < op->op->info.output_count; member -= op->outputs[port++].count) {
        if (member >= op->outputs[port].count) continue;
        *out_endpoint = (Endpoint){op, port, (uint32_t)member};
        return GE_SUCCESS;
    }
    return INVALID("%s has %zu outputs, so there is no output %zu", op->name, GEOperatorGetOutputsSize(op), position);
}

GEOperator *GEOperatorGetInputSource(const GEOperator *op, size_t input, size_t *out_output) {
    for (size_t port = 0; op && port < op->op->info.input_count; input -= op->inputs[port++].count) {
        if (input >= op->inputs[port].count) continue;
        Endpoint source = op->inputs[port].items[input].source;
        if (source.op && out_output) *out_output = endpoint_position(source);
        return source.op;
    }
    return NULL;
}

static GEStatus find_output(const GEOperator *op, const char *name, Endpoint *out_endpoint) {
    PortName found;
    TRY(find_port(op, OUTPUTS, name, &found));
    size_t count = op->outputs[found.port].count;
    if (found.member >= count || (found.is_dynamic && !found.has_member && count > 1))
        return INVALID("dynamic output %s has %zu members, named with their number, and none is %s",
                       op->op->info.outputs[found.port].name, count, name);
    *out_endpoint = (Endpoint){(GEOperator *)op, (uint32_t)found.port, (uint32_t)found.member};
    return GE_SUCCESS;
}

static GEStatus check_source(const GEOperator *op, const GEOperator *src) {
    if (!op) return null_argument("operator");
    if (!src) return null_argument("source operator");
    if (src->graph == op->graph) return GE_SUCCESS;
    return INVALID("an edge cannot join two graphs: it is in %s, and %s is in %s", op->graph->name, src->name,
                   src->graph->name);
}

static GEStatus connect(GEOperator *op, size_t port, size_t member, Endpoint source) {
    InputSlot *slot;
    TRY(reach_input(op, port, member, &slot));
    slot->source = source;
    op->is_referenced = source.op->is_referenced = true;
    return GE_SUCCESS;
}

static GEStatus set_input(GEOperator *op, const char *input, const size_t *member, GEOperator *src,
                          const char *src_output) {
    PortName found;
    Endpoint source;
    TRY(find_port(op, INPUTS, input, &found));
    if (found.is_dynamic && found.has_member == !!member)
        return INVALID("input %s is dynamic: give its name and an index to GEOperatorSetDynamicInput", input);
    if (member && !found.is_dynamic) return INVALID("input %s is not dynamic: use GEOperatorSetInput", input);
    TRY(check_source(op, src));
    if (!src_output && GEOperatorGetOutputsSize(src) != 1)
        return INVALID("%s has %zu outputs, so the edge to %s must name one", src->name, GEOperatorGetOutputsSize(src),
                       input);
    TRY(src_output ? operator_blame(src, find_output(src, src_output, &source))
                   : operator_get_endpoint(src, 0, &source));
    return connect(op, found.port, member ? *member : found.member, source);
}

GEStatus GEOperatorSetInput(GEOperator *op, const char *input, GEOperator *src, const char *src_output) {
    return operator_record(op, set_input(op, input, NULL, src, src_output));
}

GEStatus GEOperatorSetDynamicInput(GEOperator *op, const char *input, size_t index, GEOperator *src,
                                   const char *src_output) {
    return operator_record(op, set_input(op, input, &index, src, src_output));
}

GEStatus GEOperatorSetInputByIndex(GEOperator *op, size_t port, size_t index, GEOperator *src, size_t src_output) {
    Endpoint source;
    GEStatus status = check_source(op, src);
    if (!status) status = operator_get_endpoint(src, src_output, &source);
    return operator_record(op, status ? status : connect(op, port, index, source));
}

GEStatus GEOperatorAddControlInput(GEOperator *op, GEOperator *src) {
    TRY(operator_record(op, check_source(op, src)));
    op->is_referenced = src->is_referenced = true;
    return operator_record(op, LIST_PUSH(&op->graph->arena, op->controls, src));
}

static GEStatus create_dynamic_output(GEOperator *op, const char *output, size_t count) {
    PortName found;
    TRY(find_port(op, OUTPUTS, output, &found));
    if (!found.is_dynamic || found.has_member) return INVALID("output %s is not dynamic", output);
    if (count < op->outputs[found.port].count)
        return INVALID("output %s has %zu members and cannot shrink to %zu", output, op->outputs[found.port].count,
                       count);
    if (count) TRY(check_member(&op->op->info.outputs[found.port], count - 1));
    return GROW_TO(op, op->outputs[found.port], count);
}

GEStatus GEOperatorCreateDynamicOutput(GEOperator *op, const char *output, size_t count) {
    return operator_record(op, create_dynamic_output(op, output, count));
}

static GEStatus store_desc(GEOperator *op, GETensorDesc **slot, const GETensorDesc *desc) {
    if (!desc) return INVALID("the desc is NULL");
    GETensorDesc checked = *desc;
    GEShape *shape = &checked.shape;
    if (shape->rank == 1 && shape->dims[0] == GE_UNKNOWN_RANK) shape->rank = GE_UNKNOWN_RANK; /* as GE writes it */
    if (shape->rank != GE_UNKNOWN_RANK && (shape->rank < 0 || shape->rank > GE_MAX_RANK))
        return INVALID("expected a rank from 0 to %d, or -2 for unknown, got %d", GE_MAX_RANK, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < GE_UNKNOWN_DIM)
            return INVALID("expected dims from 0 up, or -1 for unknown, got %s", GEShapeToString(shape).text);
    if (!*slot && !(*slot = ARENA_NEW(&op->graph->arena, GETensorDesc, 1))) return GE_MEMALLOC_FAILED;
    **slot = checked;
    return GE_SUCCESS;
}

GEStatus GEOperatorUpdateInputDesc(GEOperator *op, const char *input, const GETensorDesc *desc) {
    PortName found;
    InputSlot *slot;
    GEStatus status = find_port(op, INPUTS, input, &found);
    if (!status) status = reach_input(op, found.port, found.member, &slot);
    return operator_record(op, status ? status : store_desc(op, &slot->desc, desc));
}

GEStatus GEOperatorUpdateOutputDesc(GEOperator *op, const char *output, const GETensorDesc *desc) {
    Endpoint found;
    GEStatus status = find_output(op, output, &found);
    return operator_record(op, status ? status : store_desc(op, &op->outputs[found.port].items[found.member], desc));
}

static GEStatus give_desc(const GETensorDesc *desc, GETensorDesc *out_desc) {
    if (!out_desc) return INVALID("the place for the desc is NULL");
    *out_desc = desc ? *desc : UNKNOWN_DESC;
    return GE_SUCCESS;
}

GEStatus GEOperatorGetInputDesc(const GEOperator *op, const char *input, GETensorDesc *out_desc) {
    PortName found;
    TRY(operator_blame(op, find_port(op, INPUTS, input, &found)));
    const InputPort *port = &op->inputs[found.port];
    return give_desc(found.member < port->count ? port->items[found.member].desc : NULL, out_desc);
}

GEStatus GEOperatorGetOutputDesc(const GEOperator *op, const char *output, GETensorDesc *out_desc) {
    Endpoint found;
    TRY(operator_blame(op, find_output(op, output, &found)));
    return give_desc(op->outputs[found.port].items[found.member], out_desc);
}

GETensorDesc operator_declared_desc(const GEOperator *op) {
    const GETensorDesc *x = op->inputs[0].items[0].desc, *y = op->outputs[0].items[0];
    GETensorDesc desc = y ? *y : UNKNOWN_DESC;
    if (x && desc.shape.rank == GE_UNKNOWN_RANK) desc.shape = x->shape;
    if (x && desc.dtype == GE_DT_UNDEFINED) desc.dtype = x->dtype;
    if (x && desc.format == GE_FORMAT_ND) desc.format = x->format;
    for (int axis = 0; x && x->shape.rank == desc.shape.rank && axis < desc.shape.rank; axis++)
        if (desc.shape.dims[axis] == GE_UNKNOWN_DIM) desc.shape.dims[axis] = x->shape.dims[axis];
    return desc;
}

static double unfolded_size(const GEGraph *graph) { return graph ? (double)graph->ops.count + graph->nested_ops : 0; }

/* Graphs nest from the inside out: one that is already a subgraph takes no deeper ones. So there are no cycles. */
static GEStatus set_subgraph(GEOperator *op, const char *name, size_t index, GEGraph *subgraph) {
    PortName found;
    TRY(find_port(op, SUBGRAPHS, name, &found));
    if (!subgraph) return null_argument("subgraph");
    GEGraph *graph = op->graph;
    if (subgraph == graph || (graph->is_subgraph && subgraph->depth >= graph->depth))
        return INVALID("graph %s cannot hold itself, and must get its subgraphs before it becomes one", graph->name);
    if (subgraph->depth >= MAX_SUBGRAPH_DEPTH) return INVALID("subgraphs nest more than %d deep", MAX_SUBGRAPH_DEPTH);
    index += found.member;
    TRY(check_member(&op->op->info.subgraphs[found.port], index));
    TRY(GROW_TO(op, op->subgraphs[found.port], index + 1));
    subgraph->references++;
    subgraph->is_subgraph = true;
    graph->depth = MAX(graph->depth, subgraph->depth + 1);
    GEGraph **slot = &op->subgraphs[found.port].items[index];
    graph->nested_ops += unfolded_size(subgraph) - unfolded_size(*slot);
    GEGraphDestroy(*slot);
    *slot = subgraph;
    return GE_SUCCESS;
}

GEStatus GEOperatorSetDynamicSubgraph(GEOperator *op, const char *name, size_t index, GEGraph *subgraph) {
    return operator_record(op, set_subgraph(op, name, index, subgraph));
}

GEStatus GEOperatorSetSubgraph(GEOperator *op, const char *name, GEGraph *subgraph) {
    return GEOperatorSetDynamicSubgraph(op, name, 0, subgraph);
}
