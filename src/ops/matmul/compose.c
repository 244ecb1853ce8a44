#include "ops/matmul/compose.h"

GEValue *add_transposed(GEContext *context, GEValue *x) {
    if (!x || x->shape->rank < 2) return x;
    int rank = x->shape->rank;
    int64_t perm[GE_MAX_RANK];
    for (int axis = 0; axis < rank - 2; axis++) perm[axis] = axis;
    perm[rank - 2] = rank - 1;
    perm[rank - 1] = rank - 2;
    return add_permute(context, x, perm);
}

GEValue *add_leading_axes(GEContext *context, GEValue *x, int rank) {
    if (!x || x->shape->rank >= rank) return x;
    GEShape shape = {.rank = rank};
    int added = rank - x->shape->rank;
    for (int axis = 0; axis < rank; axis++) shape.dims[axis] = axis < added ? 1 : dim_of(x, axis - added);
    return add_reshape(context, x, &shape);
}

GEValue *add_scaled(GEContext *context, GEValue *x, double factor) {
    if (!x || factor == 1) return x;
    if (!dtype_in(x->dtype, GE_DTYPES_FLOAT)) x = add_cast(context, x, GE_DT_DOUBLE);
    return x ? GE_APPLY(context, "Mul", x, add_scalar_like(context, x, factor)) : NULL;
}

GEStatus require_shape(const GEContext *context, size_t position, const GEShape *shape) {
    const GEValue *value = input(context, position);
    REQUIRE(context, !value || GEShapeEqual(value->shape, shape), "expected input %s to have shape %s, got %s",
            context->node->op->info.inputs[position].name, SHAPE_TEXT(shape), SHAPE_TEXT(value->shape));
    return GE_SUCCESS;
}
