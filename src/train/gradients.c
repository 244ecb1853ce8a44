/* Reverse-mode differentiation of a user's graph: one Gradient node for each operator between the variables and the
 * loss, and a sum wherever a result has several readers. */
#include "base/log.h"
#include "graph/graph.h"
#include "ops/train/gradient.h"

/* An output of an operator, by position. */
typedef struct {
    GEOperator *op;
    size_t position;
} Result;

typedef struct {
    bool is_seen, is_done;
    bool varies;         /* with the chosen variables */
    bool follows_write;  /* of any variable */
    size_t port, member; /* the next edge to follow; the control edges are a last port */
    Result *gradients;   /* of its outputs so far; NULL until one has any */
} Vertex;

typedef struct {
    GEGraph *graph;
    Arena arena;
    Vertex *vertices;
    OperatorList order; /* the loss and all that it needs, readers last */
} Differentiator;

static Vertex *vertex_of(const Differentiator *self, const GEOperator *op) { return &self->vertices[op->index]; }

/* ---- Finding the way ---- */

static bool passes_gradient(const GEOperator *op, size_t port) {
    const Op *type = registry_latest(op->op);
    return port < type->info.input_count && !type->info.inputs[port].is_value && type->def.gradient != GEGradientNone &&
           !(type->def.flags & GE_OP_SHAPE_ONLY);
}

/* The source of the vertex's current edge, which may be NULL. Returns false past the last edge. */
static bool current_edge(const GEOperator *op, Vertex *vertex, GEOperator **out_source) {
    for (; vertex->port < op->op->info.input_count; vertex->port++, vertex->member = 0)
        if (vertex->member < op->inputs[vertex->port].count)
            return *out_source = op->inputs[vertex->port].items[vertex->member].source.op, true;
    return vertex->member < op->controls.count && (*out_source = op->controls.items[vertex->member]);
}

static GEStatus sort_ancestors(Differentiator *self, GEOperator *loss) {
    OperatorList stack = {0};
    TRY(LIST_PUSH(&self->arena, stack, loss));
    while (stack.count) {
        GEOperator *op = stack.items[stack.count - 1], *source;
        Vertex *vertex = vertex_of(self, op);
        vertex->is_seen = true;
        if (!current_edge(op, vertex, &source)) {
            vertex->is_done = true;
            stack.count--;
            TRY(LIST_PUSH(&self->arena, self->order, op));
        } else if (source && !vertex_of(self, source)->is_seen) {
            TRY(LIST_PUSH(&self->arena, stack, source));
        } else {
            const Vertex *before = source ? vertex_of(self, source) : &(Vertex){.is_done = true};
            if (!before->is_done)
                return operator_blame(op, INVALID("it is part of a cycle: it depends on its own result"));
            vertex->varies |= before->varies && passes_gradient(op, vertex->port);
            vertex->follows_write |= before->follows_write || (source && source->op->writes);
            vertex->member++;
        }
    }
    return GE_SUCCESS;
}

/* ---- Adding nodes. A building call makes its failure stick, so the graph's status is checked once for each. ---- */

static GEOperator *add_node(Differentiator *self, const char *type, const Result *inputs, size_t count) {
    GEOperator *op = GEGraphAddOp(self->graph, type, NULL);
    for (size_t port = 0; op && port < count; port++)
        GEOperatorSetInputByIndex(op, port, 0, inputs[port].op, inputs[port].position);
    return op;
}

static GEStatus accumulate(Differentiator *self, Result of, Result gradient) {
    Vertex *vertex = vertex_of(self, of.op);
    if (!vertex->gradients) vertex->gradients = ARENA_NEW(&self->arena, Result, GEOperatorGetOutputsSize(of.op));
    if (!vertex->gradients) return GE_MEMALLOC_FAILED;
    Result *sum = &vertex->gradients[of.position];
    *sum = sum->op ? (Result){add_node(self, "Add", (Result[]){*sum, gradient}, 2)} : gradient;
    return GEGraphGetStatus(self->graph);
}

/* A Gradient node comes after the loss, so it would see the writes that the loss follows. This reads the variable
 * where `reader` does. */
static GEOperator *add_same_read(Differentiator *self, const GEOperator *reader, GEOperator *variable) {
    GEOperator *read = add_node(self, "Identity", &(Result){variable}, 1), *source;
    for (Vertex at = {0}; current_edge(reader, &at, &source); at.member++)
        if (source) GEOperatorAddControlInput(read, source);
    return read;
}

typedef LIST(int64_t) Numbers;

typedef struct {
    const GEOperator *forward;
    GEOperator *node;
    Numbers port_sizes, dx_positions;
    LIST(Result) differentiated; /* what each dx is the gradient of */
} Backward;

static GEStatus connect_input(Differentiator *self, Backward *backward, size_t port, const InputSlot *slot) {
    size_t own_port = registry_latest(backward->forward->op)->info.inputs[port].is_value ? GRADIENT_VALUES : GRADIENT_X;
    bool follows_write = vertex_of(self, self->order.items[self->order.count - 1])->follows_write;
    GEOperator *source = slot->source.op;
    if (follows_write && source->op->role == ROLE_VARIABLE) source = add_same_read(self, backward->forward, source);
    InputPort *own = &backward->node->inputs[own_port];
    TRY(GEOperatorSetInputByIndex(backward->node, own_port, own->count, source, endpoint_position(slot->source)));
    if (!slot->desc) return GE_SUCCESS;
    own->items[own->count - 1].desc = arena_copy(&self->graph->arena, slot->desc, 1, sizeof *slot->desc);
    return own->items[own->count - 1].desc ? GE_SUCCESS : GE_MEMALLOC_FAILED;
}

static bool needs_gradient(const Differentiator *self, const GEOperator *op, size_t port, const InputSlot *slot) {
    return slot->source.op && vertex_of(self, slot->source.op)->varies && passes_gradient(op, port);
}

static GEStatus connect_inputs(Differentiator *self, Backward *backward) {
    const GEOperator *op = backward->forward;
    int64_t position = 0;
    for (size_t port = 0; port < op->op->info.input_count; port++) {
        int64_t size = 0;
        for (size_t member = 0; member < op->inputs[port].count; member++, position++) {
            const InputSlot *slot = &op->inputs[port].items[member];
            if (!slot->source.op && op->op->info.inputs[port].kind == GE_PORT_OPTIONAL) continue;
            if (!slot->source.op) return INVALID("input %s is not connected", op->op->info.inputs[port].name);
            TRY(connect_input(self, backward, port, slot));
            size++;
            if (!needs_gradient(self, op, port, slot)) continue;
            TRY(LIST_PUSH(&self->arena, backward->dx_positions, position));
            TRY(LIST_PUSH(&self->arena, backward->differentiated,
                          (Result){slot->source.op, endpoint_position(slot->source)}));
        }
        TRY(LIST_PUSH(&self->arena, backward->port_sizes, size));
    }
    return GE_SUCCESS;
}

static GEStatus connect_gradients(Differentiator *self, const Backward *backward) {
    const Result *gradients = vertex_of(self, backward->forward)->gradients;
    size_t count = GEOperatorGetOutputsSize(backward->forward);
    Numbers positions = {0};
    for (size_t i = 0; gradients && i < count; i++) {
        if (!gradients[i].op) continue;
        TRY(GEOperatorSetInputByIndex(backward->node, GRADIENT_DY, positions.count, gradients[i].op,
                                      gradients[i].position));
        TRY(LIST_PUSH(&self->arena, positions, (int64_t)i));
    }
    TRY(GEOperatorSetAttrInt(backward->node, "output_count", (int64_t)count));
    return GEOperatorSetAttrListInt(backward->node, "dy_positions", positions.items, positions.count);
}

static GEStatus describe_forward(Differentiator *self, const Backward *backward) {
    const GEOperator *op = backward->forward;
    GEOperatorSetAttrString(backward->node, "type", op->op->def.type);
    GEOperatorSetAttrListInt(backward->node, "port_sizes", backward->port_sizes.items, backward->port_sizes.count);
    GEOperatorSetAttrListInt(backward->node, "dx_positions", backward->dx_positions.items,
                             backward->dx_positions.count);
    for (size_t i = 0; i < op->attrs.count; i++) {
        GEAttr attr = op->attrs.items[i];
        if (!(attr.name = arena_format(&self->arena, FORWARD_ATTR_PREFIX "%s", attr.name))) return GE_MEMALLOC_FAILED;
        GEOperatorSetAttr(backward->node, attr);
    }
    return GEOperatorCreateDynamicOutput(backward->node, "dx", backward->dx_positions.count);
}

/* Adds the Gradient node of `op`, which is named after `named`. */
static GEStatus add_backward(Differentiator *self, const GEOperator *op, const GEOperator *named) {
    const Op *type = registry_latest(op->op);
    if (!type->def.gradient || type->writes)
        return operator_blame(op, FAIL(GE_UNSUPPORTED, "it lies between the variables and the loss, but %s",
                                       type->writes ? "writes a variable" : "has no gradient hook"));
    const char *name = arena_format(&self->arena, "%s/%s", named->name, op == named ? "backward" : "seed");
    if (!name) return GE_MEMALLOC_FAILED;
    Backward backward = {op,
                         GEGraphAddOp(self->graph, "Gradient", GEGraphFindOpByName(self->graph, name) ? NULL : name)};
    TRY(GEGraphGetStatus(self->graph));
    TRY(operator_blame(op, connect_inputs(self, &backward)));
    TRY(connect_gradients(self, &backward));
    TRY(describe_forward(self, &backward));
    for (size_t i = 0; i < backward.differentiated.count; i++)
        TRY(accumulate(self, backward.differentiated.items[i], (Result){backward.node, i}));
    return GE_SUCCESS;
}

static bool has_varying_input(const Differentiator *self, const GEOperator *op) {
    for (size_t port = 0; port < op->op->info.input_count; port++)
        for (size_t member = 0; member < op->inputs[port].count; member++)
            if (needs_gradient(self, op, port, &op->inputs[port].items[member])) return true;
    return false;
}

static GEStatus differentiate(Differentiator *self, GEOperator *loss, GEOperator *const *variables, size_t count,
                              GEOperator **out_gradients) {
    /* The Gradient node of this one has no dy, and so gives the loss its gradient of 1. */
    GEOperator *end = add_node(self, "Identity", &(Result){loss}, 1);
    if (!end) return GEGraphGetStatus(self->graph);
    if (!(self->vertices = ARENA_NEW(&self->arena, Vertex, self->graph->ops.count))) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < count; i++) vertex_of(self, variables[i])->varies = true;
    TRY(sort_ancestors(self, end));
    for (size_t i = self->order.count; i--;) {
        const GEOperator *op = self->order.items[i];
        if ((op == end || vertex_of(self, op)->gradients) && has_varying_input(self, op))
            TRY(add_backward(self, op, op == end ? loss : op));
    }
    for (size_t i = 0; i < count; i++) {
        const Result *gradient = vertex_of(self, variables[i])->gradients;
        bool is_reached = gradient && gradient->op;
        if (!is_reached) LOG(GE_LOG_WARNING, "loss %s does not depend on %s", loss->name, variables[i]->name);
        out_gradients[i] = is_reached ? add_node(self, "Identity", gradient, 1)
                                      : add_node(self, "ZerosLike", &(Result){variables[i]}, 1);
    }
    return GEGraphGetStatus(self->graph);
}

static GEStatus check_arguments(const GEGraph *graph, const GEOperator *loss, GEOperator *const *variables,
                                size_t count, GEOperator **out_gradients) {
    TRY(GEGraphGetStatus(graph));
    if (count && (!variables || !out_gradients)) return INVALID("the list of variables or of gradients is NULL");
    for (size_t i = 0; i <= count; i++) {
        const GEOperator *op = i < count ? variables[i] : loss;
        if (!op) return null_argument(i < count ? "variable" : "loss");
        if (op->graph != graph)
            return operator_blame(op, INVALID("it belongs to graph %s, not to %s", op->graph->name, graph->name));
        if (!GEOperatorGetOutputsSize(op)) return operator_blame(op, INVALID("it has no output to differentiate"));
    }
    return GE_SUCCESS;
}

GEStatus GEGraphAddGradients(GEGraph *graph, GEOperator *loss, GEOperator *const *variables, size_t count,
                             GEOperator **out_gradients) {
    Differentiator self = {graph};
    GEStatus status = check_arguments(graph, loss, variables, count, out_gradients);
    if (!status) status = differentiate(&self, loss, variables, count, out_gradients);
    for (size_t i = 0; status && out_gradients && i < count; i++) out_gradients[i] = NULL;
    arena_free(&self.arena);
    return graph_record(graph, status);
}
