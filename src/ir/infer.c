/* Checking a node against its prototype, and inferring its outputs. */
#include "graph/attr.h"
#include "ir/node.h"

#include <stdio.h>

GEStatus require_dtype(const GEContext *context, size_t position, uint64_t dtypes) {
    const Node *node = context->node;
    GEDataType dtype = GEContextGetInputDataType(context, position);
    if (dtype_in(dtype, dtypes) || !GEContextGetInputShape(context, position)) return GE_SUCCESS;
    char names[192] = "";
    for (size_t length = 0, each = 0; each < GE_DT_MAX; each++)
        if (dtype_in((GEDataType)each, dtypes & GE_DTYPES_ALL))
            length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", length ? ", " : "",
                                       GEDataTypeName((GEDataType)each));
    return GEContextFail(context, "input %s: expected %s%s, got %s", node_input_name(node, position),
                         strchr(names, ',') ? "one of " : "", names, GEDataTypeName(dtype));
}

const char *node_input_name(const Node *node, size_t position) {
    size_t port = 0;
    while (port + 1 < node->op->info.input_count && PORT_START(node, port + 1) <= position) port++;
    return port < node->op->info.input_count ? node->op->info.inputs[port].name : "";
}

/* Also finds the leading input: the first that is there and is not a value input. */
static GEStatus check_inputs(const GEContext *context, size_t *out_leading) {
    const Node *node = context->node;
    *out_leading = node->input_count;
    for (size_t port = 0; port < node->op->info.input_count; port++) {
        const GEPortInfo *info = &node->op->info.inputs[port];
        for (size_t i = PORT_START(node, port); i < PORT_START(node, port + 1); i++) {
            const GEValue *value = node->inputs[i];
            if (!value && info->kind == GE_PORT_OPTIONAL) continue;
            if (!value) return GEContextFail(context, "input %s is missing", info->name);
            if (value->is_bounded)
                return GEContextFail(context, "input %s has a computed shape, which an expansion cannot use",
                                     info->name);
            if (info->is_value && !value->is_constant)
                return GEContextFail(context,
                                     "the value of input %s is needed before the run, so the definition of %s "
                                     "must list its source in value_inputs",
                                     info->name, node->origin->op->def.type);
            if (!info->is_value && value->dtype != GE_DT_UNDEFINED) *out_leading = MIN(*out_leading, i);
        }
    }
    return GE_SUCCESS;
}

/* An output that is a written input starts out like that input. */
static void copy_written_descs(Node *node, GEShape *shapes) {
    for (size_t port = 0; port < node->op->info.input_count; port++) {
        if (!node->op->info.inputs[port].is_written) continue;
        const GEValue *variable = node->inputs[PORT_START(node, port)];
        size_t output = op_written_output(node->op, port, node_declared_outputs(node));
        node->outputs[output].dtype = variable->dtype;
        shapes[output] = *variable->shape;
    }
}

static GEStatus infer_outputs(GEContext *context, GEShape *shapes) {
    Node *node = context->node;
    const GEOpDef *def = &node->op->def;
    for (size_t i = 0; i < node->output_count; i++) {
        shapes[i] = (GEShape){0};
        node->outputs[i].shape = &shapes[i];
    }
    if (node->op->writes) copy_written_descs(node, shapes);
    if (def->infer_data_type) TRY(node_call(context, def->infer_data_type, "InferDataType"));
    if (!def->infer_shape) return GE_SUCCESS;
    TRY(node_call(context, def->infer_shape, "InferShape"));
    for (size_t i = 0; i < node->output_count; i++) {
        GEValue *output = &node->outputs[i];
        if (!dtype_in(output->dtype, GE_DTYPES_ALL))
            return GEContextFail(context, "InferDataType gave output %zu no dtype that a tensor can have", i);
        TRY(node_blame(node, value_set_shape(context->ir, output, &shapes[i])));
    }
    return GE_SUCCESS;
}

GEStatus node_infer(GEContext *context) {
    Node *node = context->node;
    const GEOpDef *def = &node->op->def;
    size_t leading;
    TRY(check_inputs(context, &leading));
    TRY(node_blame(node, attr_check_required(&node->op->info, node->attrs, node->attr_count)));
    if (def->dtypes) TRY(require_dtype(context, leading, def->dtypes));
    for (size_t i = 0; def->infer_shape && i < node->output_count; i++)
        node->outputs[i].dtype = GEContextGetInputDataType(context, leading);

    GEShape few[4];
    bool is_few = node->output_count <= COUNT_OF(few);
    GEShape *shapes = is_few ? few : ARENA_NEW(&context->ir->scratch, GEShape, node->output_count);
    GEStatus status = shapes ? infer_outputs(context, shapes) : GE_MEMALLOC_FAILED;
    for (size_t i = 0; (status || !def->infer_shape) && i < node->output_count; i++) node->outputs[i].shape = NULL;
    return status;
}

GEStatus broadcast_with(const GEContext *context, GEShape *shape, const GEShape *other) {
    GEShape result = shape->rank >= other->rank ? *shape : *other;
    const GEShape *shorter = shape->rank >= other->rank ? other : shape;
    for (int axis = 0; axis < shorter->rank; axis++) {
        int64_t dim = shorter->dims[axis], *wide = &result.dims[axis + result.rank - shorter->rank];
        if (*wide == 1) *wide = dim;
        if (dim != 1 && dim != *wide)
            return GEContextFail(context, "shapes %s and %s do not broadcast", GEShapeToString(shape).text,
                                 GEShapeToString(other).text);
    }
    *shape = result;
    return GE_SUCCESS;
}

static GEStatus give_all_outputs(GEContext *context, const GEShape *shape) {
    for (size_t i = 0; i < node_declared_outputs(context->node); i++) *GEContextGetOutputShape(context, i) = *shape;
    return GE_SUCCESS;
}

GEStatus GEInferShapeSameAsInput(GEContext *context) {
    const GEShape *shape = GEContextGetInputShape(context, 0);
    return shape ? give_all_outputs(context, shape) : GEContextFail(context, "expected at least one input");
}

GEStatus GEInferShapeBroadcast(GEContext *context) {
    GEShape shape = {0};
    for (size_t i = 0; i < context->node->input_count; i++)
        if (context->node->inputs[i]) TRY(broadcast_with(context, &shape, context->node->inputs[i]->shape));
    return give_all_outputs(context, &shape);
}
