/* Lowers nodes other than control flow. */
#include "graph/graph.h"
#include "io/onnx/lower.h"

static const OnnxAttr *find_among(const OnnxAttr *attrs, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(attrs[i].value.name, name)) return &attrs[i];
    return NULL;
}

const OnnxAttr *find_onnx_attr(const OnnxNode *node, const char *name) {
    return find_among(node->attrs, node->attr_count, name);
}

const char *node_name(const OnnxNode *node) {
    return node->name ? node->name : node->output_count ? text_of(node->outputs[0]) : "";
}

static size_t attr_bytes(const GEAttr *attr) {
    size_t bytes = sizeof *attr + attr->count * sizeof(int64_t);
    if (attr->type == GE_ATTR_STRING) bytes += strlen(attr->string);
    for (size_t i = 0; attr->type == GE_ATTR_LIST_STRING && i < attr->count; i++) bytes += strlen(attr->strings[i]);
    return bytes;
}

static GEStatus set_attr(Importer *importer, GEOperator *op, GEAttr attr) {
    TRY(charge_bytes(importer, attr_bytes(&attr)));
    if (attr.type != GE_ATTR_TENSOR) return GEOperatorSetAttr(op, attr);
    if (!attr.tensor) return INVALID("attribute '%s' holds no tensor", attr.name);
    TRY(charge_bytes(importer, attr.tensor->size));
    GETensor *loaded = tensor_load(attr.tensor);
    GEStatus status = loaded ? operator_share_tensor(op, attr.name, loaded) : GE_FAILED;
    GETensorDestroy(loaded);
    return status;
}

static GEStatus set_attrs(Importer *importer, GEOperator *op, const OnnxNode *node) {
    const Lowering *lowering = node->type->lowering;
    if (lowering->takes_opset) TRY(GEOperatorSetAttrInt(op, "_opset", importer->call.opset));
    if (lowering->alpha_name) TRY(GEOperatorSetAttrFloat(op, lowering->alpha_name, lowering->alpha_default));
    for (size_t i = 0; i < node->attr_count; i++) {
        GEAttr attr = node->attrs[i].value;
        if (node->attrs[i].graph) return INVALID("attribute '%s' cannot be a graph", attr.name);
        if (lowering->alpha_name && !strcmp(attr.name, "alpha")) attr.name = lowering->alpha_name;
        TRY(set_attr(importer, op, attr));
    }
    return GE_SUCCESS;
}

static GEStatus bind_outputs(Importer *importer, GEOperator *op, const OnnxNode *node) {
    const GEOpInfo *info = node->type->lowering->info;
    const GEPortInfo *last = info->output_count ? &info->outputs[info->output_count - 1] : NULL;
    size_t available = info->output_count;
    if (last && last->kind == GE_PORT_DYNAMIC) {
        available = MAX(node->output_count, info->output_count - 1);
        TRY(charge_bytes(importer, available * sizeof(void *)));
        TRY(GEOperatorCreateDynamicOutput(op, last->name, available - (info->output_count - 1)));
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && i >= available)
            return INVALID("expected at most %zu outputs, got %u", available, node->output_count);
        TRY(bind_name(importer, node->outputs[i], (Value){op, .output = i}));
    }
    return GE_SUCCESS;
}

GEStatus lower_operator(Importer *importer, const OnnxNode *node) {
    GEOperator *op = add_operator(importer, node->type->lowering->ge_type, node_name(node));
    if (!op) return GEGraphGetStatus(importer->graph);
    for (size_t i = 0; i < node->input_count; i++) {
        Value value;
        TRY(use_name(importer, node->inputs[i], &value));
        TRY(connect_input(importer, op, i, value));
    }
    TRY(set_attrs(importer, op, node));
    return bind_outputs(importer, op, node);
}

GEStatus lower_identity(Importer *importer, const OnnxNode *node) {
    if (node->input_count != 1 || node->output_count != 1) return INVALID("expected one input and one output");
    Value value;
    TRY(look_up_name(importer, node->inputs[0], &value));
    return bind_name(importer, node->outputs[0], value);
}

static const GETensor *constant_value(Model *model, const GEAttr *attr) {
    int64_t count = (int64_t)attr->count;
    switch (attr->type) {
    case GE_ATTR_TENSOR: return attr->tensor;
    case GE_ATTR_INT: return model_own(model, GETensorCreate(&GE_DESC(GE_DT_INT64), &attr->integer, sizeof(int64_t)));
    case GE_ATTR_FLOAT: return model_own(model, GETensorCreate(&GE_DESC(GE_DT_FLOAT), &attr->real, sizeof(float)));
    case GE_ATTR_LIST_INT:
        return model_own(model,
                         GETensorCreate(&GE_DESC(GE_DT_INT64, count), attr->integers, attr->count * sizeof(int64_t)));
    case GE_ATTR_LIST_FLOAT:
        return model_own(model, GETensorCreate(&GE_DESC(GE_DT_FLOAT, count), attr->reals, attr->count * sizeof(float)));
    default: return NULL;
    }
}

GEStatus lower_constant(Importer *importer, const OnnxNode *node) {
    if (node->attr_count != 1 || node->output_count != 1) return INVALID("expected one attribute and one output");
    TRY(charge_bytes(importer, attr_bytes(&node->attrs[0].value)));
    const GETensor *tensor = constant_value(importer->model, &node->attrs[0].value);
    TRY(importer->model->wire.status);
    if (!tensor) return INVALID("the value must be a tensor, a number or a list of numbers");
    return bind_name(importer, node->outputs[0], (Value){.tensor = tensor});
}

static GEStatus inline_body(Importer *importer, const OnnxNode *node, const OnnxGraph *body, Value *values) {
    for (size_t i = 0; i < body->inputs.count; i++)
        TRY(bind_name(importer, body->inputs.items[i].name, i < node->input_count ? values[i] : (Value){0}));
    TRY(lower_nodes(importer, body));
    for (size_t i = 0; i < node->output_count; i++)
        TRY(look_up_name(importer, body->outputs.items[i].name, &values[i]));
    return GE_SUCCESS;
}

GEStatus lower_call(Importer *importer, const OnnxNode *node) {
    const OnnxFunction *function = node->type->lowering->function;
    const OnnxGraph *body = &function->body;
    if (node->input_count > body->inputs.count || node->output_count > body->outputs.count)
        return INVALID("the function has %zu inputs and %zu outputs, but the call has %u and %u", body->inputs.count,
                       body->outputs.count, node->input_count, node->output_count);
    Value *values = model_allocate(importer->model, MAX(node->input_count, node->output_count), sizeof *values);
    if (!values) return importer->model->wire.status;
    for (size_t i = 0; i < node->input_count; i++) TRY(look_up_name(importer, node->inputs[i], &values[i]));

    Scope outer;
    TRY(scope_enter(importer, &outer));
    importer->call = (Call){++importer->serial, function->opset ? function->opset : outer.call.opset, node, function};
    GEStatus status = inline_body(importer, node, body, values);
    scope_leave(importer, &outer);
    TRY(status);
    for (size_t i = 0; i < node->output_count; i++) TRY(bind_name(importer, node->outputs[i], values[i]));
    return GE_SUCCESS;
}

/* Replaces references with what the caller or the function's defaults give, and drops those that have neither. */
static GEStatus resolve_references(Importer *importer, OnnxNode *node) {
    const Call *call = &importer->call;
    const OnnxAttr *written = node->attrs, *end = written + node->attr_count;
    TRY(charge_bytes(importer, (size_t)node->attr_count * (call->caller->attr_count + call->function->defaults.count)));
    node->attrs = model_allocate(importer->model, node->attr_count, sizeof *node->attrs);
    if (!node->attrs) return importer->model->wire.status;
    for (node->attr_count = 0; written < end; written++) {
        const OnnxAttr *attr = written->reference ? find_onnx_attr(call->caller, written->reference->text) : written;
        if (!attr)
            attr = find_among(call->function->defaults.items, call->function->defaults.count, written->reference->text);
        if (!attr) continue;
        node->attrs[node->attr_count] = *attr;
        node->attrs[node->attr_count++].value.name = written->value.name;
    }
    return GE_SUCCESS;
}

static GEStatus lower_node(Importer *importer, OnnxNode node) {
    TRY(charge_bytes(importer, sizeof node + (node.input_count + node.output_count) * sizeof(void *)));
    if (importer->call.caller && node.attr_count) TRY(resolve_references(importer, &node));
    if (!importer->call.opset && !strchr(node.type->text, '.'))
        return INVALID("the model names no opset for it; is the file cut short?");
    return node.type->lowering->lower(importer, &node);
}

GEStatus lower_nodes(Importer *importer, const OnnxGraph *graph) {
    for (const OnnxNode *node = graph->nodes; node; node = node->next) {
        GEStatus status = lower_node(importer, *node);
        if (importer->graph->status) return GEGraphGetStatus(importer->graph); /* names its operator */
        if (status) return FAIL_WITHIN(status, "%.40s %.80s", node->type->text, node_name(node));
    }
    return GE_SUCCESS;
}

GEStatus bind_weights(Importer *importer, const OnnxGraph *graph) {
    for (size_t i = 0; i < graph->weights.count; i++)
        TRY(bind_name(importer, graph->weights.items[i].name, (Value){.tensor = graph->weights.items[i].tensor}));
    return GE_SUCCESS;
}
