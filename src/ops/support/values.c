#include "ops/elementwise/element.h"
#include "ops/movement/layout.h"

GEStatus check_operand(const GEContext *context, const GEValue *value) {
    TRY(context->ir->status);
    REQUIRE(context, value, "its expansion uses an input that is missing");
    REQUIRE(context, !value->is_bounded, "its expansion uses a result whose shape is computed");
    REQUIRE(context, value->dtype != GE_DT_UNDEFINED, "its expansion reads a variable that was never written");
    return GE_SUCCESS;
}

GEValue *add_integers(GEContext *context, const int64_t *values, size_t count) {
    return GEContextAddConst(context, &GE_DESC(GE_DT_INT64, (int64_t)count), values);
}

GEValue *add_integer(GEContext *context, int64_t value) {
    return GEContextAddConst(context, &GE_DESC(GE_DT_INT64), &value);
}

GEValue *add_scalar_like(GEContext *context, const GEValue *like, double value) {
    return like ? GEContextAddScalar(context, like->dtype, value) : NULL;
}

GEValue *add_zeros(GEContext *context, GEDataType dtype, const GEShape *shape) {
    return add_broadcast(context, GEContextAddScalar(context, dtype, 0), shape);
}

GEValue *add_counting(GEContext *context, GEDataType dtype, int64_t count) {
    return add_cast(context, add_sequence(context, 0, 1, count), dtype);
}

GEValue *add_axis_indices(GEContext *context, const GEShape *shape, int axis, int64_t step) {
    GEShape column = {shape->rank - axis, {shape->dims[axis]}};
    for (int i = 1; i < column.rank; i++) column.dims[i] = 1;
    return add_reshape(context, add_sequence(context, 0, step, shape->dims[axis]), &column);
}

static GEStatus check_view(const GEContext *context, const GEValue *x, const GEShape *shape, size_t offset,
                           bool is_whole) {
    size_t elements;
    TRY(check_operand(context, x));
    TRY(node_blame(context->node, shape_get_elements(shape, &elements)));
    REQUIRE(context,
            is_whole ? elements == x->elements
                     : !elements || (offset < x->elements && elements <= x->elements - offset),
            "cannot give the %zu elements of %s the shape %s", x->elements, SHAPE_TEXT(x->shape), SHAPE_TEXT(shape));
    return GE_SUCCESS;
}

GEValue *add_view(GEContext *context, GEValue *x, const GEShape *shape, size_t offset) {
    if (ir_record(context->ir, check_view(context, x, shape, offset, false))) return NULL;
    return ir_add_view(context->ir, context->node->origin, x, shape, GEShapeGetShapeSize(shape) ? offset : 0);
}

GEValue *add_reshape(GEContext *context, GEValue *x, const GEShape *shape) {
    if (ir_record(context->ir, check_view(context, x, shape, 0, true))) return NULL;
    return ir_add_view(context->ir, context->node->origin, x, shape, 0);
}

GEValue *add_flat(GEContext *context, GEValue *x) {
    return x ? add_reshape(context, x, &GE_SHAPE((int64_t)x->elements)) : NULL;
}

GEValue *add_along_axis(GEContext *context, GEValue *x, int axis, int rank) {
    GEShape shape = {rank - axis};
    for (int i = 0; x && i < shape.rank; i++) shape.dims[i] = i < x->shape->rank ? x->shape->dims[i] : 1;
    return add_reshape(context, x, &shape);
}

GEValue *add_leading_axes(GEContext *context, GEValue *x, int rank) {
    if (!x || x->shape->rank >= rank) return x;
    GEShape shape = {.rank = rank};
    int added = rank - x->shape->rank;
    for (int axis = 0; axis < rank; axis++) shape.dims[axis] = axis < added ? 1 : dim_of(x, axis - added);
    return add_reshape(context, x, &shape);
}

GEValue *add_without_axes(GEContext *context, GEValue *x, uint32_t axes) {
    if (!x) return NULL;
    GEShape shape = without_axes(x->shape, axes);
    return add_reshape(context, x, &shape);
}

static GEStatus check_broadcast(const GEContext *context, const GEValue *x, const GEShape *shape) {
    GEShape joint = *shape;
    TRY(check_operand(context, x));
    TRY(node_blame(context->node, shape_get_elements(shape, &(size_t){0})));
    TRY(broadcast_with(context, &joint, x->shape));
    REQUIRE(context, GEShapeEqual(&joint, shape), "cannot broadcast %s to %s", SHAPE_TEXT(x->shape), SHAPE_TEXT(shape));
    return GE_SUCCESS;
}

GEValue *add_broadcast(GEContext *context, GEValue *x, const GEShape *shape) {
    if (ir_record(context->ir, check_broadcast(context, x, shape))) return NULL;
    if ((size_t)GEShapeGetShapeSize(shape) == x->elements) return add_reshape(context, x, shape);
    GEValue *y = ir_add_element(context->ir, context->node->origin, ELEMENT_COPY, &x, 1, x->dtype, shape, false);
    if (y) y->is_mask = x->is_mask;
    return y;
}

GEValue *add_widened(GEContext *context, GEValue *x) {
    return x ? add_cast(context, x, compute_dtype(x->dtype)) : NULL;
}

GEValue *add_as_real(GEContext *context, GEValue *x) {
    return is_float(x) ? add_widened(context, x) : add_cast(context, x, GE_DT_DOUBLE);
}

GEValue *add_scaled(GEContext *context, GEValue *x, double factor) {
    if (!x || factor == 1) return x;
    if (!is_float(x)) x = add_cast(context, x, GE_DT_DOUBLE);
    return x ? GE_APPLY(context, "Mul", x, add_scalar_like(context, x, factor)) : NULL;
}

GEStatus set_output_in_input_dtype(GEContext *context, size_t output, GEValue *value) {
    return GEContextSetOutput(context, output, add_cast(context, value, input(context, 0)->dtype));
}

GEStatus set_output_like(GEContext *context, size_t output, GEValue *value, size_t like_input) {
    TRY(GEContextSetOutputFormat(context, output, GEContextGetInputFormat(context, like_input)));
    return GEContextSetOutput(context, output, value);
}

GEStatus set_reshaped_output(GEContext *context, GEValue *value) {
    TRY(GEContextSetOutputFormat(context, 0, GE_FORMAT_ND));
    return GEContextSetOutput(context, 0, value);
}

GEStatus set_output_by_rank(GEContext *context, GEValue *value) {
    bool keeps_axes = value && value->shape->rank == FIRST_INPUT_SHAPE(context)->rank;
    return keeps_axes ? set_output_like(context, 0, value, 0) : set_reshaped_output(context, value);
}

GEStatus infer_int64(GEContext *context) { return GEContextSetOutputDataType(context, 0, GE_DT_INT64); }
