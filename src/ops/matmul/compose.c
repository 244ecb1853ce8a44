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

Factors as_matrices(GEContext *context, GEValue *a, GEValue *b) {
    if (!a || !b) return (Factors){0};
    if (!a->shape->rank || !b->shape->rank) {
        ir_record(context->ir, GEContextFail(context, "expected operands with at least one axis, got %s and %s",
                                             SHAPE_TEXT(a->shape), SHAPE_TEXT(b->shape)));
        return (Factors){0};
    }
    bool is_column = b->shape->rank == 1;
    return (Factors){add_leading_axes(context, a, 2), is_column ? RESHAPE(context, b, dim_of(b, 0), 1) : b,
                     a->shape->rank == 1, is_column};
}

GEValue *add_without_vector_axes(GEContext *context, GEValue *product, Factors factors) {
    if (!product || !(factors.is_row || factors.is_column)) return product;
    GEShape shape = *product->shape;
    if (factors.is_row) shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
    shape.rank -= factors.is_row + factors.is_column;
    return add_reshape(context, product, &shape);
}

GEValue *add_split_heads(GEContext *context, GEValue *x, int64_t heads) {
    REQUIRE_OR_NULL(context, x->shape->rank == 3 && heads > 0 && dim_of(x, 2) % heads == 0,
                    "expected [batch, length, hidden] with a hidden size that %lld heads divide, got %s",
                    (long long)heads, SHAPE_TEXT(x->shape));
    return RESHAPE(context, x, dim_of(x, 0), dim_of(x, 1), heads, dim_of(x, 2) / heads);
}
