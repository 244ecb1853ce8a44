/* Sets of axes, and the reshapes that go with them. */
#include "ops/movement/arguments.h"
#include "ops/reduce/reduction.h"

#include <string.h>

size_t reduced_count(const GEShape *shape, uint32_t axes) {
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axes & axis_bit(axis)) count *= (size_t)shape->dims[axis];
    return count;
}

int first_trailing_axis(const GEShape *shape, uint32_t axes) {
    int first = shape->rank;
    for (int axis = shape->rank - 1; axis >= 0 && (axes & axis_bit(axis) || shape->dims[axis] == 1); axis--)
        if (axes & axis_bit(axis)) first = axis;
    return first < shape->rank && reduced_count(shape, axes & axes_between(0, first)) == 1 ? first : -1;
}

Stored as_is(GEValue *x) {
    Stored stored = {x};
    for (int axis = 0; axis < GE_MAX_RANK; axis++) stored.perm[axis] = axis;
    return stored;
}

Stored as_stored(GEValue *x) {
    Stored stored;
    stored.source = permutation_source(x, stored.perm);
    return stored.source ? stored : as_is(x);
}

uint32_t stored_axes(const Stored *stored, uint32_t axes) {
    uint32_t moved = 0;
    for (int axis = 0; axis < stored->source->shape->rank; axis++)
        if (axes & axis_bit(axis)) moved |= axis_bit((int)stored->perm[axis]);
    return moved;
}

GEValue *add_widened(GEContext *context, GEValue *x) {
    return x ? add_cast(context, x, compute_dtype(x->dtype)) : NULL;
}

GEValue *add_flat(GEContext *context, GEValue *x) {
    return x ? add_reshape(context, x, &GE_SHAPE((int64_t)x->elements)) : NULL;
}

GEValue *add_counting(GEContext *context, GEDataType dtype, int64_t count) {
    return add_cast(context, add_sequence(context, 0, 1, count), dtype);
}

GEValue *add_without_axes(GEContext *context, GEValue *x, uint32_t axes) {
    if (!x) return NULL;
    GEShape shape = without_axes(x->shape, axes);
    return add_reshape(context, x, &shape);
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
