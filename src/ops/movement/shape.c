/* Operators that read a shape or give the same elements another one. */
#include "ops/movement/layout.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SCALAR = -1 }; /* as a count: one value with no axis */

static GEStatus set_integers(GEContext *context, size_t output, GEDataType dtype, const int64_t *values, int count) {
    REQUIRE(context, dtype_in(dtype, GE_DTYPES_INDEX), "expected dtype int32 or int64, got %s", GEDataTypeName(dtype));
    int32_t narrow[GE_MAX_RANK];
    for (int i = 0; i < abs(count); i++) {
        narrow[i] = (int32_t)values[i];
        REQUIRE(context, dtype == GE_DT_INT64 || narrow[i] == values[i], "%" PRId64 " does not fit int32", values[i]);
    }
    GETensorDesc desc = GE_DESC(dtype, count);
    if (count == SCALAR) desc.shape.rank = 0;
    const void *data = dtype == GE_DT_INT64 ? (const void *)values : narrow;
    return GEContextSetOutput(context, output, GEContextAddConst(context, &desc, data));
}

static GEDataType result_dtype(const GEContext *context) {
    const GEAttr *dtype = GEContextGetAttr(context, "dtype");
    if (!dtype) return (GEDataType)variant_of(context);
    return dtype->integer >= 0 && dtype->integer < GE_DT_MAX ? (GEDataType)dtype->integer : GE_DT_UNDEFINED;
}

static int clamped_axis(int64_t axis, int rank) { return (int)(axis < 0 ? MAX(axis + rank, 0) : MIN(axis, rank)); }

static GEStatus expand_shape(GEContext *context) {
    const GEShape *shape = FIRST_INPUT_SHAPE(context);
    const GEAttr *last = GEContextGetAttr(context, "end");
    int start = clamped_axis(GEContextGetInt(context, "start"), shape->rank);
    int end = last ? clamped_axis(last->integer, shape->rank) : shape->rank;
    return set_integers(context, 0, result_dtype(context), shape->dims + start, MAX(end - start, 0));
}

static GEStatus expand_size(GEContext *context) {
    return set_integers(context, 0, result_dtype(context), &(int64_t){(int64_t)input(context, 0)->elements}, SCALAR);
}

static GEStatus expand_rank(GEContext *context) {
    return set_integers(context, 0, GE_DT_INT32, &(int64_t){FIRST_INPUT_SHAPE(context)->rank}, SCALAR);
}

static GEStatus expand_broadcast_gradient_args(GEContext *context) {
    GEShape shapes[2], both = {0};
    for (size_t side = 0; side < 2; side++) {
        TRY(read_shape(context, side, &shapes[side]));
        TRY(require_valid_shape(context, &shapes[side]));
        TRY(broadcast_with(context, &both, &shapes[side]));
    }
    for (size_t side = 0; side < 2; side++) {
        int64_t axes[GE_MAX_RANK] = {0};
        int count = 0, missing = both.rank - shapes[side].rank;
        for (int axis = 0; axis < both.rank && !GEShapeEqual(&shapes[0], &shapes[1]); axis++)
            if (axis < missing || shapes[side].dims[axis - missing] == 1) axes[count++] = axis;
        TRY(set_integers(context, side, input(context, side)->dtype, axes, count));
    }
    return GE_SUCCESS;
}

static GEStatus set_regrouped(GEContext *context, const GEShape *shape) {
    return set_reshaped_output(context, add_regrouped(context, input(context, 0), shape));
}

/* Replaces the -1 in `shape`, if there is one. */
static GEStatus fit_shape(const GEContext *context, GEShape *shape, const GEValue *x) {
    GEShape fitted = *shape;
    int open = -1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != -1) continue;
        REQUIRE(context, open < 0, "expected at most one -1 in the shape, got %s", SHAPE_TEXT(shape));
        open = axis;
        fitted.dims[axis] = 1;
    }
    TRY(require_valid_shape(context, &fitted));
    size_t known = shape_product(&fitted, 0, fitted.rank);
    REQUIRE(context, open < 0 ? known == x->elements : known && x->elements % known == 0, "cannot reshape %s to %s",
            SHAPE_TEXT(x->shape), SHAPE_TEXT(shape));
    if (open >= 0) shape->dims[open] = (int64_t)(x->elements / known);
    return GE_SUCCESS;
}

/* The new dims replace axes [first, end). */
static GEStatus reshape_axes(GEContext *context, int first, int end, bool allows_zero) {
    const GEShape *old = FIRST_INPUT_SHAPE(context);
    GEShape given, shape = *old;
    TRY(read_shape(context, 1, &given));
    for (int i = 0; i < given.rank && !allows_zero; i++) {
        if (given.dims[i]) continue;
        REQUIRE(context, first + i < old->rank, "the 0 in %s has no dim to copy from %s", SHAPE_TEXT(&given),
                SHAPE_TEXT(old));
        given.dims[i] = old->dims[first + i];
    }
    shape.rank = first;
    TRY(append_dims(context, &shape, given.dims, given.rank));
    TRY(append_dims(context, &shape, old->dims + end, old->rank - end));
    TRY(fit_shape(context, &shape, input(context, 0)));
    return set_regrouped(context, &shape);
}

static GEStatus expand_reshape(GEContext *context) {
    int rank = FIRST_INPUT_SHAPE(context)->rank, first;
    int64_t count = GEContextGetInt(context, "num_axes");
    TRY(attr_axis(context, "axis", rank + 1, &first));
    REQUIRE(context, count >= -1 && count <= rank - first, "expected num_axes from -1 to %d, got %" PRId64,
            rank - first, count);
    return reshape_axes(context, first, count < 0 ? rank : first + (int)count, false);
}

static GEStatus expand_onnx_reshape(GEContext *context) {
    return reshape_axes(context, 0, FIRST_INPUT_SHAPE(context)->rank, GEContextGetInt(context, "allowzero"));
}

static GEStatus expand_flatten(GEContext *context) {
    const GEShape *shape = FIRST_INPUT_SHAPE(context);
    int axis = shape->rank;
    if (GEContextGetInt(context, "axis") != axis) TRY(attr_axis(context, "axis", shape->rank, &axis));
    return set_regrouped(
        context, &GE_SHAPE((int64_t)shape_product(shape, 0, axis), (int64_t)shape_product(shape, axis, shape->rank)));
}

static GEStatus expand_squeeze(GEContext *context) {
    const GEShape *shape = FIRST_INPUT_SHAPE(context);
    Integers axes;
    uint32_t mask;
    TRY(read_list(context, 1, GEContextGetAttr(context, "axis") ? "axis" : "axes", &axes));
    TRY(resolve_axes(context, axes.items, axes.count, shape->rank, &mask));
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!axes.count && shape->dims[axis] == 1) mask |= 1u << axis;
        REQUIRE(context, !(mask >> axis & 1) || shape->dims[axis] == 1, "expected a dim of 1 at axis %d, got shape %s",
                axis, SHAPE_TEXT(shape));
    }
    GEShape squeezed = without_axes(shape, mask);
    return set_regrouped(context, &squeezed);
}

static GEStatus expand_unsqueeze(GEContext *context) {
    GEShape shape = *FIRST_INPUT_SHAPE(context);
    Integers axes;
    uint32_t mask;
    TRY(read_list(context, 1, "axes", &axes));
    size_t rank = (size_t)shape.rank + axes.count;
    REQUIRE(context, rank <= GE_MAX_RANK, "expected a result of rank %d at most, got %zu", GE_MAX_RANK, rank);
    TRY(resolve_axes(context, axes.items, axes.count, (int)rank, &mask));
    for (; mask; mask &= mask - 1) TRY(insert_dim(context, &shape, __builtin_ctz(mask), 1));
    return set_regrouped(context, &shape);
}

static GEStatus expand_expand_dims(GEContext *context) {
    TRY(require_one_element(context, input(context, 1), "axis"));
    return expand_unsqueeze(context);
}

#define SHAPE_READER .inputs = "x", .outputs = "y", .flags = GE_OP_SHAPE_ONLY

const GEOpDef shape_ops[] = {
    GE_OP_DEF("Shape", .summary = "The dims of x, as a vector.", SHAPE_READER, .attrs = "dtype: Int = 3",
              .expand = expand_shape),
    GE_OP_DEF("Size", .summary = "The number of elements of x.", SHAPE_READER, .attrs = "dtype: Int = 3",
              .expand = expand_size),
    GE_OP_DEF("Rank", .summary = "The number of axes of x.", SHAPE_READER, .expand = expand_rank),
    GE_OP_DEF("BroadcastGradientArgs",
              .summary = "The axes over which the gradients of two broadcast shapes are summed.", .inputs = "x1, x2",
              .outputs = "y1, y2", .value_inputs = "x1, x2", .expand = expand_broadcast_gradient_args),
    GE_OP_DEF("Reshape", .summary = "Gives num_axes axes from axis on a new shape; 0 copies a dim and -1 is inferred.",
              .inputs = "x, shape", .outputs = "y", .attrs = "axis: Int = 0, num_axes: Int = -1",
              .value_inputs = "shape", .expand = expand_reshape),
    GE_OP_DEF("Flatten", .summary = "A matrix whose columns are the axes from axis on.", .inputs = "x", .outputs = "y",
              .attrs = "axis: Int = 1", .expand = expand_flatten),
    GE_OP_DEF("Squeeze", .summary = "Removes the listed dims of 1, or all of them.", .inputs = "x", .outputs = "y",
              .attrs = "axis: ListInt = []", .expand = expand_squeeze),
    GE_OP_DEF("SqueezeV3", .summary = "Squeeze with the axes as an input.", .inputs = "x, axes?", .outputs = "y",
              .value_inputs = "axes", .expand = expand_squeeze),
    GE_OP_DEF("Unsqueeze", .summary = "Inserts dims of 1 at the listed axes of the result.", .inputs = "x",
              .outputs = "y", .attrs = "axes: ListInt = []", .expand = expand_unsqueeze),
    GE_OP_DEF("UnsqueezeV3", .summary = "Unsqueeze with the axes as an input.", .inputs = "x, axes", .outputs = "y",
              .value_inputs = "axes", .expand = expand_unsqueeze),
    GE_OP_DEF("ExpandDims", .summary = "Inserts one dim of 1.", .inputs = "x, axis", .outputs = "y",
              .value_inputs = "axis", .expand = expand_expand_dims),

    GE_OP_DEF("OnnxShape", .summary = "ONNX Shape: the dims from start to end, as int64.", SHAPE_READER,
              .attrs = "start: Int = 0, end: Int?", .variant = GE_DT_INT64, .expand = expand_shape),
    GE_OP_DEF("OnnxSize", .summary = "ONNX Size: the number of elements, as int64.", SHAPE_READER,
              .variant = GE_DT_INT64, .expand = expand_size),
    GE_OP_DEF("OnnxReshape", .summary = "ONNX Reshape: 0 copies a dim unless allowzero is set, and -1 is inferred.",
              .inputs = "data, shape", .outputs = "reshaped", .attrs = "allowzero: Int = 0", .value_inputs = "shape",
              .expand = expand_onnx_reshape),
    GE_OP_DEF("OnnxFlatten", .summary = "ONNX Flatten: a matrix whose columns are the axes from axis on.",
              .inputs = "input", .outputs = "output", .attrs = "axis: Int = 1", .expand = expand_flatten),
    GE_OP_DEF("OnnxSqueeze", .summary = "ONNX Squeeze: removes the listed dims of 1, or all of them.",
              .inputs = "data, axes?", .outputs = "squeezed", .attrs = "axes: ListInt?", .value_inputs = "axes",
              .expand = expand_squeeze),
    GE_OP_DEF("OnnxUnsqueeze", .summary = "ONNX Unsqueeze: inserts dims of 1.", .inputs = "data, axes?",
              .outputs = "expanded", .attrs = "axes: ListInt?", .value_inputs = "axes", .expand = expand_unsqueeze),
    {0},
};
