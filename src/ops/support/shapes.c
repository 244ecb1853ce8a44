#include "ops/support.h"

#include <inttypes.h>

size_t shape_product(const GEShape *shape, int from, int to) {
    size_t product = 1;
    for (int axis = from; axis < to; axis++) product *= (size_t)shape->dims[axis];
    return product;
}

GEStatus require_valid_shape(const GEContext *context, const GEShape *shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        REQUIRE(context, shape->dims[axis] >= 0, "expected no negative dim, got %" PRId64, shape->dims[axis]);
        REQUIRE(context, !__builtin_mul_overflow(size, MAX(shape->dims[axis], 1), &size), "the shape %s is too large",
                SHAPE_TEXT(shape));
    }
    return GE_SUCCESS;
}

GEStatus append_dims(const GEContext *context, GEShape *shape, const int64_t *dims, int count) {
    REQUIRE(context, shape->rank + count <= GE_MAX_RANK, "expected a result of rank %d at most, got %d", GE_MAX_RANK,
            shape->rank + count);
    for (int i = 0; i < count; i++) shape->dims[shape->rank++] = dims[i];
    return GE_SUCCESS;
}

GEStatus insert_dim(const GEContext *context, GEShape *shape, int axis, int64_t dim) {
    TRY(append_dims(context, shape, &dim, 1));
    for (int i = shape->rank - 1; i > axis; i--) shape->dims[i] = shape->dims[i - 1];
    shape->dims[axis] = dim;
    return GE_SUCCESS;
}

GEShape without_axes(const GEShape *shape, uint32_t mask) {
    GEShape kept = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!(mask >> axis & 1)) kept.dims[kept.rank++] = shape->dims[axis];
    return kept;
}

bool broadcasts_to(const GEValue *value, const GEShape *shape) {
    if (value->shape->rank > shape->rank) return false;
    for (int axis = -value->shape->rank; axis < 0; axis++)
        if (dim_of(value, axis) != 1 && dim_of(value, axis) != shape->dims[shape->rank + axis]) return false;
    return true;
}

GEStatus resolve_axis(const GEContext *context, int64_t axis, int rank, int *out_axis) {
    REQUIRE(context, axis >= -rank && axis < rank, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    *out_axis = (int)(axis < 0 ? axis + rank : axis);
    return GE_SUCCESS;
}

GEStatus resolve_axes(const GEContext *context, const int64_t *axes, size_t count, int rank, uint32_t *out_mask) {
    *out_mask = 0;
    REQUIRE(context, rank <= GE_MAX_RANK, "rank %d is above the limit of %d", rank, GE_MAX_RANK);
    for (size_t i = 0; i < count; i++) {
        int axis;
        TRY(resolve_axis(context, axes[i], rank, &axis));
        REQUIRE(context, !(*out_mask >> axis & 1), "axis %d is named twice", axis);
        *out_mask |= 1u << axis;
    }
    return GE_SUCCESS;
}

GEStatus resolve_axis_list(const GEContext *context, Integers axes, size_t count, int rank, int *out_axes) {
    REQUIRE(context, count <= (size_t)rank, "expected values for at most %d axes, got %zu", rank, count);
    REQUIRE(context, !axes.count || axes.count == count, "expected %zu axes, got %zu", count, axes.count);
    uint32_t mask;
    TRY(resolve_axes(context, axes.items, axes.count, rank, &mask));
    for (size_t i = 0; i < count; i++) out_axes[i] = axes.count ? (int)(axes.items[i] + rank) % rank : (int)i;
    return GE_SUCCESS;
}

void dense_strides(const GEShape *shape, int64_t *out_strides) {
    uint64_t stride = 1; /* may wrap if the tensor is empty */
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        out_strides[axis] = (int64_t)stride;
        stride *= (uint64_t)shape->dims[axis];
    }
}

GEShape permuted_shape(const GEShape *shape, const int64_t *perm) {
    GEShape permuted = {.rank = shape->rank};
    for (int i = 0; i < shape->rank; i++) permuted.dims[i] = shape->dims[perm[i]];
    return permuted;
}

void permuted_strides(const GEShape *shape, const int64_t *perm, int64_t *out_strides) {
    int64_t strides[GE_MAX_RANK];
    dense_strides(shape, strides);
    for (int i = 0; i < shape->rank; i++) out_strides[i] = strides[perm[i]];
}

void invert_permutation(const int64_t *perm, int rank, int64_t *out_inverse) {
    for (int i = 0; i < rank; i++) out_inverse[perm[i]] = i;
}
