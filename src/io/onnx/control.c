/* If, Loop and Scan become GE's If and While. What a subgraph reads from around it becomes further inputs, except
 * constants, which each subgraph makes anew so that they fold there. */
#include "graph/graph.h"
#include "io/onnx/lower.h"

/* The values that a While carries before the node's own. The last two never change in a Scan. */
enum { ITERATION, TRIP_COUNT, CONDITION, FIRST_STATE };

/* A control node while it is lowered. */
typedef struct Control Control;
struct Control {
    const OnnxNode *node;
    const OnnxGraph *body;
    GEOperator *op;
    size_t input_count; /* of the subgraphs, before the captured values */
    Symbols captured;
    uint32_t mark;
    size_t state_count; /* of a Loop or a Scan */
    bool has_trip_count, has_condition;
};

/* Fills the current graph, given its Data nodes. */
typedef GEStatus (*BuildSubgraph)(Importer *importer, const Control *control, const Value *inputs);

static Value apply(Importer *importer, const char *type, Value a, Value b) {
    GEOperator *op = add_operator(importer, type, NULL);
    connect_input(importer, op, 0, a);
    connect_input(importer, op, 1, b);
    return (Value){op};
}

static Value constant(Importer *importer, const GETensorDesc *desc, int64_t value) {
    GETensor *tensor = GETensorCreate(desc, NULL, 0);
    if (!tensor) return graph_record(importer->graph, GE_MEMALLOC_FAILED), (Value){0};
    if (tensor->size) memcpy(tensor->data, &value, tensor->size);
    GEOperator *op = add_operator(importer, "Const", NULL);
    if (op) operator_share_tensor(op, "value", tensor);
    GETensorDestroy(tensor);
    return (Value){op};
}

static Value integer(Importer *importer, int64_t value) { return constant(importer, &GE_DESC(GE_DT_INT64), value); }

/* ONNX takes any tensor of one element as a condition; GE would take it as true whatever it holds. */
static Value as_scalar(Importer *importer, Value value) {
    return apply(importer, "Reshape", value, constant(importer, &GE_DESC(GE_DT_INT64, 0), 0));
}

static Value as_declared(Importer *importer, Value scalar, const OnnxPort *port) {
    if (port->desc.shape.rank != 1) return scalar;
    return apply(importer, "Reshape", scalar, constant(importer, &GE_DESC(GE_DT_INT64, 1), 1));
}

static GEStatus use_required(Importer *importer, Symbol *symbol, Value *out_value) {
    TRY(use_name(importer, symbol, out_value));
    return out_value->op ? GE_SUCCESS : INVALID("a required value is omitted");
}

static GEStatus add_output(Importer *importer, Value value) {
    TRY(GEGraphGetStatus(importer->graph));
    return GEGraphAddOutput(importer->graph, value.op, value.output, NULL);
}

static GEStatus add_outputs(Importer *importer, const OnnxPort *ports, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Value value;
        TRY(use_required(importer, ports[i].name, &value));
        TRY(add_output(importer, value));
    }
    return GE_SUCCESS;
}

/* ---- Subgraphs ---- */

static GEStatus capture(Importer *importer, Control *control, Symbol *symbol) {
    TRY(charge_bytes(importer, 1));
    if (!symbol || symbol->mark == control->mark) return GE_SUCCESS;
    symbol->mark = control->mark;
    bool is_computed = symbol->value.call == importer->call.id && symbol->value.op && !symbol->value.tensor;
    return is_computed ? LIST_PUSH(&importer->model->arena, control->captured, symbol) : GE_SUCCESS;
}

static GEStatus capture_all(Importer *importer, Control *control, const OnnxGraph *graph) {
    for (const OnnxNode *node = graph->nodes; node; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++) TRY(capture(importer, control, node->inputs[i]));
        for (size_t i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph) TRY(capture_all(importer, control, node->attrs[i].graph));
    }
    for (size_t i = 0; i < graph->outputs.count; i++) TRY(capture(importer, control, graph->outputs.items[i].name));
    return GE_SUCCESS;
}

/* Makes the named subgraph the control's body, and notes what it captures. */
static GEStatus take_body(Importer *importer, Control *control, const char *name) {
    const OnnxAttr *attr = find_onnx_attr(control->node, name);
    if (!attr || !attr->graph) return INVALID("attribute '%s' must be a graph", name);
    control->body = attr->graph;
    if (!control->mark) control->mark = ++importer->serial;
    return capture_all(importer, control, attr->graph);
}

static GEStatus fill_subgraph(Importer *importer, const Control *control, BuildSubgraph build) {
    size_t count = control->input_count + control->captured.count;
    Value *inputs = model_allocate(importer->model, count, sizeof *inputs);
    if (!inputs) return importer->model->wire.status;
    for (size_t i = 0; i < count; i++) {
        Symbol *name = i < control->input_count ? NULL : control->captured.items[i - control->input_count];
        inputs[i] = add_data(importer, name, i);
        TRY(GEGraphGetStatus(importer->graph));
        TRY(bind_name(importer, name, inputs[i]));
    }
    TRY(bind_weights(importer, control->body));
    TRY(build(importer, control, inputs));
    return GEGraphGetStatus(importer->graph);
}

static GEStatus add_subgraph(Importer *importer, const Control *control, const char *name, BuildSubgraph build) {
    enum { SUBGRAPH_BYTES = 4096 };
    Scope outer;
    TRY(charge_bytes(importer, SUBGRAPH_BYTES));
    TRY(scope_enter(importer, &outer));
    GEGraph *subgraph = importer->graph = GEGraphCreate(name);
    GEStatus status = subgraph ? fill_subgraph(importer, control, build) : GE_MEMALLOC_FAILED;
    scope_leave(importer, &outer);
    if (!status) status = GEOperatorSetSubgraph(control->op, name, subgraph);
    GEGraphDestroy(subgraph);
    return status;
}

static GEStatus connect_captured(Importer *importer, const Control *control, size_t first) {
    for (size_t i = 0; i < control->captured.count; i++)
        TRY(connect_input(importer, control->op, first + i, control->captured.items[i]->value));
    return GE_SUCCESS;
}

/* ---- If ---- */

static GEStatus build_branch(Importer *importer, const Control *control, const Value *inputs) {
    const OnnxGraph *branch = control->body;
    if (branch->outputs.count != control->node->output_count)
        return INVALID("a branch has %zu outputs, but the node has %u", branch->outputs.count,
                       control->node->output_count);
    TRY(lower_nodes(importer, branch));
    return add_outputs(importer, branch->outputs.items, branch->outputs.count);
}

GEStatus lower_if(Importer *importer, const OnnxNode *node) {
    Control control = {node};
    Value condition;
    if (node->input_count != 1) return INVALID("expected one input, got %u", node->input_count);
    TRY(use_required(importer, node->inputs[0], &condition));
    TRY(take_body(importer, &control, "else_branch"));
    const OnnxGraph *else_branch = control.body;
    TRY(take_body(importer, &control, "then_branch"));

    condition = as_scalar(importer, condition);
    control.op = add_operator(importer, "If", node_name(node));
    TRY(connect_input(importer, control.op, 0, condition));
    TRY(connect_captured(importer, &control, 1));
    TRY(GEOperatorCreateDynamicOutput(control.op, "output", node->output_count));
    TRY(add_subgraph(importer, &control, "then_branch", build_branch));
    control.body = else_branch;
    TRY(add_subgraph(importer, &control, "else_branch", build_branch));
    for (uint32_t i = 0; i < node->output_count; i++)
        TRY(bind_name(importer, node->outputs[i], (Value){control.op, .output = i}));
    return GE_SUCCESS;
}

/* ---- What Loop and Scan share ---- */

static GEStatus build_test(Importer *importer, const Control *control, const Value *inputs) {
    if (!control->has_trip_count) return add_output(importer, inputs[CONDITION]);
    Value in_range = apply(importer, "Less", inputs[ITERATION], inputs[TRIP_COUNT]);
    return add_output(importer,
                      control->has_condition ? apply(importer, "LogicalAnd", in_range, inputs[CONDITION]) : in_range);
}

/* `results` are the body's next states, then its outputs to stack. */
static GEStatus add_body_outputs(Importer *importer, const Control *control, const Value *inputs, Value condition,
                                 const OnnxPort *results) {
    TRY(add_output(importer, apply(importer, "Add", inputs[ITERATION], integer(importer, 1))));
    TRY(add_output(importer, inputs[TRIP_COUNT]));
    TRY(add_output(importer, condition));
    TRY(add_outputs(importer, results, control->state_count));
    for (size_t i = FIRST_STATE + control->state_count; i < control->input_count + control->captured.count; i++)
        TRY(add_output(importer, inputs[i]));
    const OnnxPort *end = control->body->outputs.items + control->body->outputs.count;
    for (const OnnxPort *port = results + control->state_count; port < end; port++)
        TRY(add_declared_output(importer, port));
    return GE_SUCCESS;
}

/* Adds the While, which takes the node's inputs from `first_input` on, and binds the node's outputs. */
static GEStatus add_while(Importer *importer, Control *control, Value trip_count, Value condition, size_t first_input,
                          size_t stacked_count, BuildSubgraph build_body) {
    const OnnxNode *node = control->node;
    size_t state_count = control->state_count;
    if (node->output_count > state_count + stacked_count)
        return INVALID("the body gives %zu results, but the node has %u outputs", state_count + stacked_count,
                       node->output_count);
    control->has_trip_count = trip_count.op;
    control->has_condition = condition.op;
    control->input_count = FIRST_STATE + node->input_count - first_input;
    GEOperator *op = control->op = add_operator(importer, "While", node_name(node));
    TRY(connect_input(importer, op, ITERATION, integer(importer, 0)));
    TRY(connect_input(importer, op, TRIP_COUNT,
                      trip_count.op ? as_scalar(importer, trip_count) : integer(importer, 0)));
    TRY(connect_input(importer, op, CONDITION,
                      condition.op ? as_scalar(importer, condition) : constant(importer, &GE_DESC(GE_DT_BOOL), true)));
    for (size_t i = first_input; i < node->input_count; i++) {
        Value value;
        TRY(use_required(importer, node->inputs[i], &value));
        TRY(connect_input(importer, op, FIRST_STATE + i - first_input, value));
    }
    TRY(connect_captured(importer, control, control->input_count));
    size_t carried_count = control->input_count + control->captured.count;
    TRY(GEOperatorCreateDynamicOutput(op, "output", carried_count + stacked_count));
    TRY(GEOperatorSetAttrInt(op, "_stacked_outputs", (int64_t)stacked_count));
    TRY(add_subgraph(importer, control, "cond", build_test));
    TRY(add_subgraph(importer, control, "body", build_body));
    for (size_t i = 0; i < node->output_count; i++) {
        size_t output = i < state_count ? FIRST_STATE + i : carried_count + i - state_count;
        TRY(bind_name(importer, node->outputs[i], (Value){op, .output = (uint32_t)output}));
    }
    return GE_SUCCESS;
}

/* ---- Loop ---- */

static GEStatus build_loop_body(Importer *importer, const Control *control, const Value *inputs) {
    const OnnxPort *ports = control->body->inputs.items, *results = control->body->outputs.items;
    TRY(bind_name(importer, ports[0].name, as_declared(importer, inputs[ITERATION], &ports[0])));
    TRY(bind_name(importer, ports[1].name, as_declared(importer, inputs[CONDITION], &ports[1])));
    for (size_t i = 0; i < control->state_count; i++)
        TRY(bind_name(importer, ports[2 + i].name, inputs[FIRST_STATE + i]));
    TRY(lower_nodes(importer, control->body));
    Value condition = inputs[CONDITION];
    if (control->has_condition) {
        TRY(use_required(importer, results[0].name, &condition));
        condition = as_scalar(importer, condition);
    }
    return add_body_outputs(importer, control, inputs, condition, results + 1);
}

GEStatus lower_loop(Importer *importer, const OnnxNode *node) {
    if (node->input_count < 2) return INVALID("expected at least 2 inputs, got %u", node->input_count);
    Control control = {node, .state_count = node->input_count - 2};
    TRY(take_body(importer, &control, "body"));
    const OnnxGraph *body = control.body;
    if (body->inputs.count != node->input_count || body->outputs.count <= control.state_count)
        return INVALID("the body must have %u inputs and at least %zu outputs, but has %zu and %zu", node->input_count,
                       control.state_count + 1, body->inputs.count, body->outputs.count);
    Value trip_count, condition;
    TRY(use_name(importer, node->inputs[0], &trip_count));
    TRY(use_name(importer, node->inputs[1], &condition));
    /* Only the body's condition can end a loop that has neither. */
    if (!trip_count.op && !condition.op) condition = constant(importer, &GE_DESC(GE_DT_BOOL), true);
    return add_while(importer, &control, trip_count, condition, 2, body->outputs.count - 1 - control.state_count,
                     build_loop_body);
}

/* ---- Scan ---- */

/* An element of a list attribute, which is all zeros by default. */
static int64_t listed(const OnnxNode *node, const char *name, size_t index) {
    const OnnxAttr *attr = find_onnx_attr(node, name);
    return attr && attr->value.type == GE_ATTR_LIST_INT && index < attr->value.count ? attr->value.integers[index] : 0;
}

static GEStatus check_list(const OnnxNode *node, const char *name, size_t count) {
    const OnnxAttr *attr = find_onnx_attr(node, name);
    if (!attr || (attr->value.type == GE_ATTR_LIST_INT && attr->value.count == count)) return GE_SUCCESS;
    return INVALID("attribute '%s' must list %zu integers", name, count);
}

static Value with_attr(Value value, GEAttr attr) {
    if (value.op) GEOperatorSetAttr(value.op, attr);
    return value;
}

static GEStatus build_scan_body(Importer *importer, const Control *control, const Value *inputs) {
    const OnnxGraph *body = control->body;
    for (size_t i = 0; i < body->inputs.count; i++) {
        Value value = inputs[FIRST_STATE + i];
        if (i >= control->state_count) {
            size_t scanned = i - control->state_count;
            Value index = inputs[ITERATION];
            if (listed(control->node, "scan_input_directions", scanned))
                index = apply(importer, "Sub", integer(importer, -1), index);
            value = with_attr(apply(importer, "OnnxGather", value, index),
                              GE_INT("axis", listed(control->node, "scan_input_axes", scanned)));
        }
        TRY(bind_name(importer, body->inputs.items[i].name, value));
    }
    TRY(lower_nodes(importer, body));
    return add_body_outputs(importer, control, inputs, inputs[CONDITION], body->outputs.items);
}

static GEStatus add_scan_length(Importer *importer, const OnnxNode *node, size_t first, Value *out_length) {
    *out_length = (Value){add_operator(importer, "ScanLength", NULL)};
    for (size_t i = first; i < node->input_count; i++) {
        Value value;
        TRY(use_required(importer, node->inputs[i], &value));
        TRY(connect_input(importer, out_length->op, i - first, value));
    }
    const OnnxAttr *axes = find_onnx_attr(node, "scan_input_axes");
    return axes ? GEOperatorSetAttr(out_length->op, axes->value) : GE_SUCCESS;
}

static GEStatus lower_plain_scan(Importer *importer, const OnnxNode *node) {
    const OnnxAttr *attr = find_onnx_attr(node, "num_scan_inputs");
    size_t scanned_count = attr && attr->value.type == GE_ATTR_INT ? (size_t)attr->value.integer : 0;
    if (!scanned_count || scanned_count > node->input_count)
        return INVALID("num_scan_inputs must be from 1 to %u", node->input_count);
    Control control = {node, .state_count = node->input_count - scanned_count};
    TRY(take_body(importer, &control, "body"));
    const OnnxGraph *body = control.body;
    if (body->inputs.count != node->input_count || body->outputs.count < MAX(control.state_count, 1))
        return INVALID("the body must have %u inputs and at least %zu outputs, but has %zu and %zu", node->input_count,
                       MAX(control.state_count, 1), body->inputs.count, body->outputs.count);
    size_t stacked_count = body->outputs.count - control.state_count;
    TRY(check_list(node, "scan_input_axes", scanned_count));
    TRY(check_list(node, "scan_input_directions", scanned_count));
    TRY(check_list(node, "scan_output_axes", stacked_count));
    TRY(check_list(node, "scan_output_directions", stacked_count));

    Value length;
    TRY(add_scan_length(importer, node, control.state_count, &length));
    TRY(add_while(importer, &control, length, (Value){0}, 0, stacked_count, build_scan_body));
    for (size_t i = control.state_count; i < node->output_count; i++) {
        int64_t axis = listed(node, "scan_output_axes", i - control.state_count);
        bool reverse = listed(node, "scan_output_directions", i - control.state_count);
        if (!node->outputs[i] || (!axis && !reverse)) continue;
        Value placed = apply(importer, "ScanOutput", node->outputs[i]->value, (Value){0});
        TRY(bind_name(importer, node->outputs[i],
                      with_attr(with_attr(placed, GE_INT("axis", axis)), GE_BOOL("reverse", reverse))));
    }
    return GEGraphGetStatus(importer->graph);
}

static OnnxPort *ports_named(Model *model, Symbol *const *names, size_t count) {
    OnnxPort *ports = model_allocate(model, count, sizeof *ports);
    for (size_t i = 0; ports && i < count; i++) ports[i] = (OnnxPort){names[i], UNKNOWN_DESC};
    return ports;
}

/* In opset 8 every tensor has a batch axis in front: that is a Scan over the batch, whose body is a plain Scan. */
static GEStatus lower_batched_scan(Importer *importer, const OnnxNode *node) {
    if (node->input_count < 2 || node->inputs[0]) return FAIL(GE_UNSUPPORTED, "not supported: sequence_lens");
    Model *model = importer->model;
    OnnxNode inner = *node;
    inner.inputs++;
    inner.input_count--;
    inner.attrs = model_allocate(model, node->attr_count, sizeof *inner.attrs);
    inner.type = model_allocate(model, 1, sizeof(Symbol) + sizeof "Scan");
    inner.next = NULL;
    OnnxGraph body = {.nodes = &inner,
                      .inputs = {ports_named(model, inner.inputs, inner.input_count), inner.input_count},
                      .outputs = {ports_named(model, inner.outputs, inner.output_count), inner.output_count}};
    if (!inner.attrs || !inner.type || model->wire.status) return model->wire.status;
    Lowering plain = {lower_plain_scan};
    inner.type->lowering = &plain;
    memcpy(inner.type->text, "Scan", sizeof "Scan");
    for (size_t i = 0; i < node->attr_count; i++) {
        inner.attrs[i] = node->attrs[i];
        if (!strcmp(inner.attrs[i].value.name, "directions")) inner.attrs[i].value.name = "scan_input_directions";
    }
    OnnxNode outer = inner;
    outer.attrs = (OnnxAttr[]){{GE_INT("body", 0), &body}, {GE_INT("num_scan_inputs", inner.input_count)}};
    outer.attr_count = 2;
    return lower_plain_scan(importer, &outer);
}

GEStatus lower_scan(Importer *importer, const OnnxNode *node) {
    return importer->call.opset < 9 ? lower_batched_scan(importer, node) : lower_plain_scan(importer, node);
}
