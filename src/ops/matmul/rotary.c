/* ONNX's rotary position embedding. */
#include "ops/matmul/compose.h"

/* The cosines or sines as [batch, length, pairs]. */
static GEValue *add_angles(GEContext *context, size_t position, int64_t length, int64_t pairs) {
    GEValue *angles = input(context, position), *ids = input(context, 3);
    if (ids) angles = GE_APPLY(context, "GatherV2", angles, ids, add_integer(context, 0));
    if (!angles) return NULL;
    int64_t batch = dim_of(input(context, 0), 0);
    REQUIRE_OR_NULL(context,
                    GEShapeEqual(angles->shape, &GE_SHAPE(batch, length, pairs)) ||
                        GEShapeEqual(angles->shape, &GE_SHAPE(1, length, pairs)),
                    "expected the caches to give angles of shape %s, got %s",
                    SHAPE_TEXT(&GE_SHAPE(batch, length, pairs)), SHAPE_TEXT(angles->shape));
    return add_widened(context, angles);
}

static GEStatus expand_rotary_embedding(GEContext *context) {
    GEValue *x = input(context, 0);
    bool is_heads_first = x->shape->rank == 4, is_interleaved = GEContextGetInt(context, "interleaved");
    if (!is_heads_first) x = add_split_heads(context, x, GEContextGetInt(context, "num_heads"));
    TRY_ADDED(context);
    int64_t size = dim_of(x, 3), rotated = GEContextGetInt(context, "rotary_embedding_dim");
    if (!rotated) rotated = size;
    REQUIRE(context, rotated >= 0 && rotated <= size && rotated % 2 == 0,
            "expected to rotate an even number of at most %lld elements, got %lld", (long long)size,
            (long long)rotated);

    int64_t pairs = rotated / 2, length = dim_of(x, is_heads_first ? 2 : 1);
    GEValue *cosine = add_angles(context, 1, length, pairs), *sine = add_angles(context, 2, length, pairs);
    TRY_ADDED(context);

    /* With an axis of two for the members of a pair: y = x * cos + swapped(x) * (-sin, sin). */
    int member_axis = is_interleaved ? 4 : 3, pair_axis = is_interleaved ? 3 : 4;
    GEShape paired = GE_SHAPE(dim_of(x, 0), dim_of(x, 1), dim_of(x, 2), 2, 2), angles = GE_SHAPE(1, 1, 1, 1, 1);
    paired.dims[pair_axis] = angles.dims[pair_axis] = pairs;
    angles.dims[is_heads_first ? 2 : 1] = length;
    angles.dims[0] = dim_of(cosine, 0);
    cosine = add_reshape(context, cosine, &angles);
    angles.dims[0] = dim_of(sine, 0);
    sine = add_reshape(context, sine, &angles);
    cosine = add_concat(context, GE_VALUES(cosine, cosine), member_axis);
    sine = add_concat(context, GE_VALUES(GE_APPLY(context, "Neg", sine), sine), member_axis);

    int64_t strides[GE_MAX_RANK];
    dense_strides(x->shape, strides);
    int64_t member_stride = is_interleaved ? 1 : pairs;
    strides[pair_axis] = is_interleaved ? 2 : 1;
    strides[member_axis] = -member_stride;
    x = add_widened(context, x);
    GEValue *straight = add_reshape(context, add_axis_slice(context, x, 3, 0, rotated), &paired);
    GEValue *swapped = add_strided(context, x, &paired, strides, member_stride);
    GEValue *y =
        GE_APPLY(context, "Add", GE_APPLY(context, "Mul", straight, cosine), GE_APPLY(context, "Mul", swapped, sine));
    y = RESHAPE(context, y, paired.dims[0], paired.dims[1], paired.dims[2], rotated);
    if (rotated < size)
        y = add_concat(context, GE_VALUES(y, add_axis_slice(context, x, 3, rotated, size - rotated)), 3);
    return set_output_in_input_dtype(context, 0, add_reshape(context, y, input(context, 0)->shape));
}

const GEOpDef rotary_ops[] = {
    GE_OP_DEF("OnnxRotaryEmbedding", .summary = "ONNX RotaryEmbedding: rotates pairs of elements by position.",
              .inputs = "X, cos_cache, sin_cache, position_ids?", .outputs = "Y",
              .attrs = "interleaved: Int = 0, num_heads: Int?, rotary_embedding_dim: Int = 0",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_rotary_embedding),
    {0},
};
