#include "ops/movement/arguments.h"

#include <inttypes.h>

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

GEStatus attr_axis(const GEContext *context, const char *name, int rank, int *out_axis) {
    return resolve_axis(context, GEContextGetInt(context, name), rank, out_axis);
}

GEStatus resolve_axis_list(const GEContext *context, Integers axes, size_t count, int rank, int *out_axes) {
    REQUIRE(context, count <= (size_t)rank, "expected values for at most %d axes, got %zu", rank, count);
    REQUIRE(context, !axes.count || axes.count == count, "expected %zu axes, got %zu", count, axes.count);
    uint32_t mask;
    TRY(resolve_axes(context, axes.items, axes.count, rank, &mask));
    for (size_t i = 0; i < count; i++) out_axes[i] = axes.count ? (int)(axes.items[i] + rank) % rank : (int)i;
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

GEStatus require_valid_shape(const GEContext *context, const GEShape *shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        REQUIRE(context, shape->dims[axis] >= 0, "expected no negative dim, got %" PRId64, shape->dims[axis]);
        REQUIRE(context, !__builtin_mul_overflow(size, MAX(shape->dims[axis], 1), &size), "the shape %s is too large",
                SHAPE_TEXT(shape));
    }
    return GE_SUCCESS;
}

GEStatus require_one_element(const GEContext *context, const GEValue *value, const char *name) {
    REQUIRE(context, value->elements == 1, "expected one element in %s, got shape %s", name, SHAPE_TEXT(value->shape));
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

GEValue *add_axis_indices(GEContext *context, const GEShape *shape, int axis, int64_t step) {
    GEShape column = {shape->rank - axis, {shape->dims[axis]}};
    for (int i = 1; i < column.rank; i++) column.dims[i] = 1;
    return add_reshape(context, add_sequence(context, 0, step, shape->dims[axis]), &column);
}

GEValue *add_zeros(GEContext *context, GEDataType dtype, const GEShape *shape) {
    return add_broadcast(context, GEContextAddScalar(context, dtype, 0), shape);
}
