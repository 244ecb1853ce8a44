/* What hooks can read about their node. */
#include "base/error.h"
#include "base/log.h"
#include "graph/attr.h"
#include "ir/node.h"

#include <stdio.h>

const char *GEContextGetNodeName(const GEContext *context) { return context->node->name; }
const char *GEContextGetNodeType(const GEContext *context) { return context->node->op->def.type; }
const GEOpDef *GEContextGetOpDef(const GEContext *context) { return &context->node->op->def; }
size_t GEContextGetComputeNodeInputNum(const GEContext *context) { return context->node->input_count; }
size_t GEContextGetComputeNodeOutputNum(const GEContext *context) { return node_declared_outputs(context->node); }
const GEPlatformInfo *GEContextGetPlatformInfo(const GEContext *context) { return &context->ir->platform; }

GEInstanceInfo GEContextGetIrInputInstanceInfo(const GEContext *context, size_t port) {
    const Node *node = context->node;
    if (port >= node->op->info.input_count) return (GEInstanceInfo){node->input_count, 0};
    size_t start = PORT_START(node, port), count = PORT_START(node, port + 1) - start;
    return (GEInstanceInfo){start, count && node->inputs[start] ? count : 0};
}

static const GEValue *input_at(const GEContext *context, size_t input) {
    return GEContextGetInput((GEContext *)context, input);
}

static GEValue *output_at(const GEContext *context, size_t output) {
    return output < context->node->output_count ? &context->node->outputs[output] : NULL;
}

const GEShape *GEContextGetInputShape(const GEContext *context, size_t input) {
    return GEValueGetShape(input_at(context, input));
}

GEDataType GEContextGetInputDataType(const GEContext *context, size_t input) {
    return GEValueGetDataType(input_at(context, input));
}

GEShape *GEContextGetOutputShape(const GEContext *context, size_t output) {
    return (GEShape *)GEValueGetShape(output_at(context, output));
}

GEDataType GEContextGetOutputDataType(const GEContext *context, size_t output) {
    return GEValueGetDataType(output_at(context, output));
}

GEStatus GEContextSetOutputDataType(GEContext *context, size_t output, GEDataType dtype) {
    if (!context->results || !output_at(context, output))
        return GEContextFail(context, "there is no output %zu whose dtype can be set now", output);
    if (!dtype_in(dtype, GE_DTYPES_ALL))
        return GEContextFail(context, "an output cannot have dtype %s (%d)", GEDataTypeName(dtype), dtype);
    output_at(context, output)->dtype = dtype;
    return GE_SUCCESS;
}

GEFormat GEContextGetInputFormat(const GEContext *context, size_t input) {
    const Node *node = context->node;
    return node->formats && input < node->input_count ? node->formats[input] : GE_FORMAT_ND;
}

GEFormat node_output_format(const Node *node, size_t output, const GEShape *shape) {
    if (!node->formats || output >= node->output_count) return GE_FORMAT_ND;
    if (node->formats[node->input_count + output] != FORMAT_UNSET) return node->formats[node->input_count + output];
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->formats[i] != GE_FORMAT_ND && GEShapeEqual(node->inputs[i]->shape, shape))
            return node->formats[i];
    return GE_FORMAT_ND;
}

GEFormat GEContextGetOutputFormat(const GEContext *context, size_t output) {
    return node_output_format(context->node, output, GEContextGetOutputShape(context, output));
}

GEFormat *new_formats(Arena *arena, size_t input_count, size_t output_count) {
    GEFormat *formats = ARENA_NEW(arena, GEFormat, input_count + output_count);
    for (size_t i = 0; formats && i < input_count + output_count; i++)
        formats[i] = i < input_count ? GE_FORMAT_ND : FORMAT_UNSET;
    return formats;
}

GEStatus node_add_formats(Ir *ir, Node *node) {
    if (!node->formats) node->formats = new_formats(&ir->arena, node->input_count, node->output_count);
    return node->formats ? GE_SUCCESS : ir_record(ir, GE_MEMALLOC_FAILED);
}

GEStatus GEContextSetOutputFormat(GEContext *context, size_t output, GEFormat format) {
    Node *node = context->node;
    if (!context->results || output >= node->output_count)
        return GEContextFail(context, "there is no output %zu whose format can be set now", output);
    if (!node->formats && format == GE_FORMAT_ND) return GE_SUCCESS;
    TRY(node_add_formats(context->ir, node));
    if (node->formats[node->input_count + output] == FORMAT_UNSET) node->formats[node->input_count + output] = format;
    return GE_SUCCESS;
}

const GETensor *GEContextGetInputTensor(GEContext *context, size_t input) {
    GEValue *value = GEContextGetInput(context, input);
    return value && !context->bases ? ir_evaluate(context->ir, value) : NULL;
}

const GEAttr *node_attr(const Node *node, const char *name) {
    const GEAttr *attr = attr_find(node->attrs, node->attr_count, name);
    const GEAttrInfo *declared = attr ? NULL : attr_find_info(&node->op->info, name);
    return declared && declared->has_default ? &declared->value : attr;
}

const GEAttr *GEContextGetAttr(const GEContext *context, const char *name) { return node_attr(context->node, name); }

bool GEContextIsAttrSet(const GEContext *context, const char *name) {
    return attr_find(context->node->attrs, context->node->attr_count, name) != NULL;
}

/* An attribute of another type reads as one that is absent. */
static GEAttr attr_of_type(const GEContext *context, const char *name, GEAttrType type) {
    const GEAttr *attr = node_attr(context->node, name);
    bool is_integer = attr && (attr->type == GE_ATTR_BOOL || attr->type == GE_ATTR_TYPE);
    return attr && (is_integer ? GE_ATTR_INT : attr->type) == type ? *attr : (GEAttr){0};
}

int64_t GEContextGetInt(const GEContext *context, const char *name) {
    return attr_of_type(context, name, GE_ATTR_INT).integer;
}

bool GEContextGetBool(const GEContext *context, const char *name) { return GEContextGetInt(context, name) != 0; }

float GEContextGetFloat(const GEContext *context, const char *name) {
    return attr_of_type(context, name, GE_ATTR_FLOAT).real;
}

const char *GEContextGetStr(const GEContext *context, const char *name) {
    const char *string = attr_of_type(context, name, GE_ATTR_STRING).string;
    return string ? string : "";
}

const int64_t *GEContextGetListInt(const GEContext *context, const char *name, size_t *out_count) {
    GEAttr attr = attr_of_type(context, name, GE_ATTR_LIST_INT);
    if (out_count) *out_count = attr.count;
    return attr.integers;
}

const float *GEContextGetListFloat(const GEContext *context, const char *name, size_t *out_count) {
    GEAttr attr = attr_of_type(context, name, GE_ATTR_LIST_FLOAT);
    if (out_count) *out_count = attr.count;
    return attr.reals;
}

GEStatus GEContextFail(const GEContext *context, const char *format, ...) {
    /* The first failure is the cause; what follows only trips over its NULL results. */
    if (context->ir->status) return context->ir->status;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(format, arguments);
    va_end(arguments);
    return node_blame(context->node, GE_PARAM_INVALID);
}

void GEContextLog(const GEContext *context, GELogLevel level, const char *format, ...) {
    char text[ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    LOG(level, "%s %s: %s", context->node->op->def.type, context->node->name, text);
    if (level == GE_LOG_ERROR) GEContextFail(context, "%s", text);
}
