#include "ops/support.h"

/* Leaves NULL for an omitted input. */
static GEStatus read_tensor(GEContext *context, size_t position, const GETensor **out_tensor) {
    *out_tensor = GEContextGetInputTensor(context, position);
    TRY(context->ir->status);
    REQUIRE(context, *out_tensor || !input(context, position), "the value of input %s is not known before the run",
            node_input_name(context->node, position));
    return GE_SUCCESS;
}

GEStatus read_integers(GEContext *context, size_t position, Integers *out_integers) {
    const GETensor *tensor;
    *out_integers = (Integers){0};
    TRY(require_dtype(context, position, GE_DTYPES_INTEGER));
    TRY(read_tensor(context, position, &tensor));
    if (!tensor) return GE_SUCCESS;
    size_t count = input(context, position)->elements;
    int64_t *items = tensor->desc.dtype == GE_DT_INT64 ? tensor->data : ARENA_NEW(&context->ir->arena, int64_t, count);
    if (!items && count) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; items != tensor->data && i < count; i++)
        items[i] = element_get_integer(tensor->desc.dtype, tensor->data, i);
    *out_integers = (Integers){items, count};
    return GE_SUCCESS;
}

static GEStatus read_single(GEContext *context, size_t position, const GETensor **out_tensor) {
    const GEValue *value = input(context, position);
    REQUIRE(context, !value || value->elements == 1, "input %s must have one element, got shape %s",
            node_input_name(context->node, position), SHAPE_TEXT(value->shape));
    return read_tensor(context, position, out_tensor);
}

GEStatus read_integer(GEContext *context, size_t position, int64_t *out_integer) {
    const GETensor *tensor;
    TRY(read_single(context, position, &tensor));
    if (tensor) *out_integer = element_get_integer(tensor->desc.dtype, tensor->data, 0);
    return GE_SUCCESS;
}

GEStatus read_real(GEContext *context, size_t position, double *out_real) {
    const GETensor *tensor;
    TRY(read_single(context, position, &tensor));
    if (tensor) *out_real = element_get_real(tensor->desc.dtype, tensor->data, 0);
    return GE_SUCCESS;
}

GEStatus read_list(GEContext *context, size_t position, const char *attr, Integers *out_list) {
    if (input(context, position)) return read_integers(context, position, out_list);
    *out_list = attr_integers(context, attr);
    return GE_SUCCESS;
}

GEStatus read_shape(GEContext *context, size_t position, GEShape *out_shape) {
    Integers dims;
    TRY(read_integers(context, position, &dims));
    REQUIRE(context, dims.count <= GE_MAX_RANK, "expected a shape of at most %d dims, got %zu", GE_MAX_RANK,
            dims.count);
    *out_shape = (GEShape){0};
    return append_dims(context, out_shape, dims.items, (int)dims.count);
}

GEStatus read_axis(GEContext *context, size_t position, int rank, int *out_axis) {
    int64_t axis = 0;
    TRY(read_integer(context, position, &axis));
    return resolve_axis(context, axis, rank, out_axis);
}

Integers attr_integers(const GEContext *context, const char *name) {
    Integers integers;
    integers.items = GEContextGetListInt(context, name, &integers.count);
    return integers;
}

GEStatus attr_axis(const GEContext *context, const char *name, int rank, int *out_axis) {
    return resolve_axis(context, GEContextGetInt(context, name), rank, out_axis);
}

GEStatus attr_choice(const GEContext *context, const char *name, const char *const *choices, int *out_choice) {
    const char *value = GEContextGetStr(context, name);
    for (*out_choice = 0; choices[*out_choice]; ++*out_choice)
        if (!strcmp(value, choices[*out_choice])) return GE_SUCCESS;
    *out_choice = 0;
    TRY(context->ir->status);
    error_set("%s", choices[0]);
    for (size_t i = 1; choices[i]; i++) error_set("%s, %s", GEGetErrorMsg(), choices[i]);
    return GEContextFail(context, "attribute %s: expected one of %s, got \"%s\"", name, GEGetErrorMsg(), value);
}

GEStatus attr_auto_pad(const GEContext *context, AutoPad *out_padding) {
    int choice;
    TRY(attr_choice(context, "auto_pad", CHOICES("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), &choice));
    *out_padding = (AutoPad)choice;
    return GE_SUCCESS;
}

GEStatus find_channel_axis(GEContext *context, const GEShape *shape, const char *usual_format, int *out_axis) {
    REQUIRE(context, shape->rank >= 2, "x needs a batch axis and a channel axis, but has shape %s", SHAPE_TEXT(shape));
    static const char *const formats[] = {"NHWC", "NDHWC", "NCHW", "NCDHW", "NCL", "NC", "ND", NULL};
    GEFormat format = GEContextGetInputFormat(context, 0) & 0xFF;
    const char *name = format == GE_FORMAT_ND && usual_format ? usual_format : GEFormatName(format);
    if (GEContextIsAttrSet(context, "data_format")) name = GEContextGetStr(context, "data_format");
    size_t known = 0;
    while (formats[known] && strcmp(formats[known], name) != 0) known++;
    REQUIRE(context, formats[known], "the format must be NHWC, NDHWC, NCHW, NCDHW, NCL, NC or ND, not %s", name);
    *out_axis = name[strlen(name) - 1] == 'C' ? shape->rank - 1 : 1;
    bool agrees = strcmp(name, GEFormatName(format)) == 0;
    return agrees && format != GE_FORMAT_ND ? GEContextSetOutputFormat(context, 0, format) : GE_SUCCESS;
}

GEStatus require_same_dtype(const GEContext *context, size_t position, size_t other) {
    const GEValue *a = input(context, position), *b = input(context, other);
    REQUIRE(context, !a || !b || a->dtype == b->dtype, "inputs %s and %s must have one dtype, got %s and %s",
            node_input_name(context->node, position), node_input_name(context->node, other), GEDataTypeName(a->dtype),
            GEDataTypeName(b->dtype));
    return GE_SUCCESS;
}

GEStatus require_shape(const GEContext *context, size_t position, const GEShape *shape) {
    const GEValue *value = input(context, position);
    REQUIRE(context, !value || GEShapeEqual(value->shape, shape), "expected input %s to have shape %s, got %s",
            context->node->op->info.inputs[position].name, SHAPE_TEXT(shape), SHAPE_TEXT(value->shape));
    return GE_SUCCESS;
}

GEStatus require_one_element(const GEContext *context, const GEValue *value, const char *name) {
    REQUIRE(context, value->elements == 1, "expected one element in %s, got shape %s", name, SHAPE_TEXT(value->shape));
    return GE_SUCCESS;
}
