/* Adding operators to the typed graph, which is also what an expand hook does. */
#include "base/error.h"
#include "graph/attr.h"
#include "ir/constant.h"
#include "ir/node.h"
#include "kernels/elementwise/opcode.h"

enum { DEEPEST_EXPANSION = 32 };

const GEShape *GEValueGetShape(const GEValue *value) { return value ? value->shape : NULL; }
GEDataType GEValueGetDataType(const GEValue *value) { return value ? value->dtype : GE_DT_UNDEFINED; }

GEValue *GEContextGetInput(GEContext *context, size_t input) {
    return input < context->node->input_count ? context->node->inputs[input] : NULL;
}

static GEStatus check_can_add(const GEContext *context) {
    if (context->bases || context->node->launch)
        return GEContextFail(context, "only an expand hook can add to the graph");
    return context->ir->status;
}

GEValue *GEContextAddConst(GEContext *context, const GETensorDesc *desc, const void *data) {
    return check_can_add(context) ? NULL : ir_add_content(context->ir, desc, data);
}

GEValue *GEContextAddScalar(GEContext *context, GEDataType dtype, double value) {
    void *element = &(max_align_t){0};
    element_set_real(dtype, element, 0, value);
    return GEContextAddConst(context, &GE_DESC(dtype), element);
}

GEValue *add_cast(GEContext *context, GEValue *x, GEDataType dtype) {
    if (!x || x->dtype == dtype) return x;
    return GEContextAddOp(context, "Cast", &x, 1, GE_ATTRS(GE_INT("dst_type", dtype)));
}

static GEStatus check_result(GEContext *context, const GEValue *like, GEValue **value) {
    if (!*value) return context->ir->status ? context->ir->status : GEContextFail(context, "its expansion gave NULL");
    if (like->shape && !GEShapeEqual(like->shape, (*value)->shape))
        return GEContextFail(context, "expected a result of shape %s, got %s", GEShapeToString(like->shape).text,
                             GEShapeToString((*value)->shape).text);
    if (like->dtype != GE_DT_UNDEFINED) *value = add_cast(context, *value, like->dtype);
    return context->ir->status;
}

GEStatus GEContextSetOutput(GEContext *context, size_t output, GEValue *value) {
    const Node *node = context->node;
    TRY(context->ir->status);
    if (!context->results || output >= node_declared_outputs(node))
        return GEContextFail(context, "there is no output %zu for an expand hook to set", output);
    TRY(ir_record(context->ir, check_result(context, &node->outputs[output], &value)));
    if (value->is_bounded && !(node->op->computes_shapes && node->op->info.outputs[output].is_computed))
        return ir_record(context->ir, GEContextFail(context, "output %zu must be listed in computed_outputs", output));
    context->results[output] = value;
    return GE_SUCCESS;
}

GEStatus GEContextWriteInput(GEContext *context, size_t input, GEValue *value) {
    Node *node = context->node;
    Ir *ir = context->ir;
    size_t port = 0;
    TRY(ir->status);
    while (port < node->op->info.input_count &&
           !(node->op->info.inputs[port].is_written && PORT_START(node, port) == input))
        port++;
    if (!context->results || port == node->op->info.input_count)
        return ir_record(ir, GEContextFail(context, "input %zu is not one that its expand hook may write", input));

    GEValue *old = node->inputs[input], anything = {.dtype = GE_DT_UNDEFINED};
    TRY(ir_record(ir, check_result(context, node->op->def.flags & GE_OP_OVERWRITES ? &anything : old, &value)));
    GEValue **result = &context->results[op_written_output(node->op, port, node_declared_outputs(node))];
    if (*result) return ir_record(ir, GEContextFail(context, "its expand hook writes input %zu twice", input));
    *result = ir_add_element(ir, node->origin, ELEMENT_COPY, &value, 1, value->dtype, value->shape, true);
    if (*result) (*result)->overwrites = old;
    return ir->status;
}

/* The dynamic input, if there is one, takes the positions that the other ports leave. */
static GEStatus assign_ports(Ir *ir, Node *node) {
    const GEOpInfo *info = &node->op->info;
    size_t dynamic = 0;
    while (dynamic < info->input_count && info->inputs[dynamic].kind != GE_PORT_DYNAMIC) dynamic++;
    if (dynamic == info->input_count) return GE_SUCCESS;
    uint32_t *starts = ARENA_NEW(&ir->arena, uint32_t, info->input_count + 1);
    if (!starts) return GE_MEMALLOC_FAILED;
    for (size_t port = 0; port <= info->input_count; port++)
        starts[port] = (uint32_t)(port <= dynamic ? port : node->input_count - (info->input_count - port));
    node->port_starts = starts;
    return GE_SUCCESS;
}

static GEStatus copy_attrs(Ir *ir, Node *node, const GEAttr *attrs) {
    while (attrs && attrs[node->attr_count].name) node->attr_count++;
    if (!node->attr_count) return GE_SUCCESS;
    GEAttr *copies = arena_copy(&ir->arena, attrs, node->attr_count, sizeof *attrs);
    if (!copies) return GE_MEMALLOC_FAILED;
    node->attrs = copies;
    for (GEAttr *attr = copies; attr < copies + node->attr_count; attr++) {
        TRY(attr_conform(&node->op->info, attr));
        TRY(attr_copy_contents(attr, &ir->arena));
        if (attr->type != GE_ATTR_TENSOR) continue;
        GEValue *copy = ir_add_content(ir, &attr->tensor->desc, attr->tensor->data);
        if (!copy) return ir->status;
        attr->tensor = copy->tensor;
    }
    return GE_SUCCESS;
}

static size_t count_fixed(const GEPortInfo *ports, size_t count) {
    size_t fixed = 0;
    for (size_t i = 0; i < count; i++) fixed += ports[i].kind != GE_PORT_DYNAMIC;
    return fixed;
}

static GEStatus add_op(GEContext *context, const char *type, GEValue *const *inputs, size_t input_count,
                       const GEAttr *attrs, GEValue **outputs, size_t output_count) {
    Ir *ir = context->ir;
    const Op *op = registry_find(type);
    if (!op) return GE_PARAM_INVALID;
    if (op->role != ROLE_COMPUTE || op->writes) return INVALID("an expansion cannot add %s", type);
    size_t fixed_inputs = count_fixed(op->info.inputs, op->info.input_count);
    size_t fixed_outputs = count_fixed(op->info.outputs, op->info.output_count);
    if (fixed_inputs == op->info.input_count && input_count > fixed_inputs)
        return INVALID("%s takes %zu inputs, got %zu", type, fixed_inputs, input_count);
    if (fixed_outputs == op->info.output_count && output_count > fixed_outputs)
        return INVALID("%s has %zu outputs, not %zu", type, fixed_outputs, output_count);

    Node *node =
        ir_new_node(ir, op, context->node->origin, MAX(input_count, fixed_inputs), MAX(output_count, fixed_outputs));
    if (!node) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < input_count; i++) node->inputs[i] = inputs[i];
    TRY(assign_ports(ir, node));
    TRY(node_blame(node, copy_attrs(ir, node, attrs)));
    if (output_count == node->output_count) return ir_add_node(ir, node, outputs);
    GEValue **all = ARENA_NEW(&ir->scratch, GEValue *, node->output_count);
    TRY(all ? ir_add_node(ir, node, all) : GE_MEMALLOC_FAILED);
    for (size_t i = 0; i < output_count; i++) outputs[i] = all[i];
    return GE_SUCCESS;
}

GEStatus GEContextAddOpWithOutputs(GEContext *context, const char *type, GEValue *const *inputs, size_t input_count,
                                   const GEAttr *attrs, GEValue **out_outputs, size_t output_count) {
    GEStatus status = check_can_add(context);
    if (!status)
        status = ir_record(context->ir, add_op(context, type, inputs, input_count, attrs, out_outputs, output_count));
    for (size_t i = 0; status && i < output_count; i++) out_outputs[i] = NULL;
    return status;
}

GEValue *GEContextAddOp(GEContext *context, const char *type, GEValue *const *inputs, size_t input_count,
                        const GEAttr *attrs) {
    GEValue *output = NULL;
    GEContextAddOpWithOutputs(context, type, inputs, input_count, attrs, &output, 1);
    return output;
}

static bool is_half(const GEValue *value) { return value && dtype_in(value->dtype, GE_DTYPES_HALF); }

/* For GE_OP_HALF_AS_FLOAT: the same node again, between casts. */
static GEStatus expand_in_float32(GEContext *context) {
    Node *node = context->node;
    bool has_half = false;
    for (size_t i = 0; i < node->input_count; i++) has_half |= is_half(node->inputs[i]);
    if (!has_half) return GE_SUCCESS;
    Node *wide = ir_new_node(context->ir, node->op, node->origin, node->input_count, node->output_count);
    if (!wide) return GE_MEMALLOC_FAILED;
    wide->port_starts = node->port_starts;
    wide->formats = node->formats;
    wide->attrs = node->attrs;
    wide->attr_count = node->attr_count;
    GEDataType half = GE_DT_UNDEFINED;
    for (size_t i = node->input_count; i--;) {
        if (is_half(node->inputs[i])) half = node->inputs[i]->dtype;
        wide->inputs[i] = is_half(node->inputs[i]) ? add_cast(context, node->inputs[i], GE_DT_FLOAT) : node->inputs[i];
    }
    TRY(context->ir->status);
    TRY(ir_add_node(context->ir, wide, context->results));
    node->formats = wide->formats;
    for (size_t i = 0; i < node->output_count; i++) {
        GEValue *result = context->results[i];
        bool narrows = result && result->dtype == GE_DT_FLOAT && node->outputs[i].dtype == GE_DT_UNDEFINED;
        if (result) TRY(GEContextSetOutput(context, i, narrows ? add_cast(context, result, half) : result));
    }
    return GE_SUCCESS;
}

static bool has_results(const GEContext *context) {
    for (size_t i = 0; i < context->node->output_count; i++)
        if (context->results[i]) return true;
    return false;
}

static GEStatus keep_for_kernel(GEContext *context) {
    Node *node = context->node;
    const Op *op = node->op;
    if (!op->def.kernel || (!op->def.infer_shape && node->output_count > op->hidden_outputs))
        return GEContextFail(context, "the operator has no %s", op->def.kernel ? "InferShape hook" : "kernel");
    node->is_root = op->writes || op->def.flags & GE_OP_EFFECT || !node->output_count;
    for (size_t port = 0; op->writes && port < op->info.input_count; port++) {
        if (!op->info.inputs[port].is_written) continue;
        GEValue *old = node->inputs[PORT_START(node, port)];
        GEValue *next = &node->outputs[op_written_output(op, port, node_declared_outputs(node))];
        if (old->dtype == GE_DT_UNDEFINED || (next->shape && !GEShapeEqual(next->shape, old->shape)))
            return GEContextFail(context, "a kernel cannot change the shape of variable %s",
                                 op->info.inputs[port].name);
        *next = (GEValue){old->shape, old->elements, old->dtype, .producer = node, .overwrites = old};
    }
    for (size_t i = 0; op->computes_shapes && i < op->info.output_count; i++)
        node->outputs[i].is_bounded = op->info.outputs[i].is_computed;
    node = ir_insert(context->ir, node);
    for (size_t i = 0; node && i < node->output_count; i++) context->results[i] = &node->outputs[i];
    return context->ir->status;
}

static GEStatus lower(GEContext *context) {
    const Node *node = context->node;
    const GEOpDef *def = &node->op->def;
    if (context->ir->depth > DEEPEST_EXPANSION)
        return GEContextFail(context, "expansions nest more than %d deep", DEEPEST_EXPANSION);
    TRY(node_infer(context));
    if (def->flags & GE_OP_HALF_AS_FLOAT && !node->op->writes) TRY(expand_in_float32(context));
    if (def->expand && !has_results(context)) TRY(node_call(context, def->expand, "the expand hook"));
    if (!has_results(context) && (def->kernel || (!def->expand && node->output_count))) return keep_for_kernel(context);

    /* A variable that the expansion left alone keeps its value. */
    for (size_t port = 0; node->op->writes && port < node->op->info.input_count; port++) {
        if (!node->op->info.inputs[port].is_written) continue;
        GEValue **result = &context->results[op_written_output(node->op, port, node_declared_outputs(node))];
        if (!*result || !(*result)->overwrites) *result = node->inputs[PORT_START(node, port)];
    }
    return GE_SUCCESS;
}

GEStatus ir_add_node(Ir *ir, Node *node, GEValue **out_results) {
    for (size_t i = 0; i < node->output_count; i++) out_results[i] = NULL;
    ir->depth++;
    GEStatus status = lower(&(GEContext){ir, node, .results = out_results});
    ir->depth--;
    return ir_record(ir, status);
}
