/* Operators that make tensors from a few numbers, or by repeating another. */
#include "ops/movement/layout.h"
#include "ops/onnx/dtype.h"

#include <inttypes.h>
#include <math.h>

/* ---- Repeating ---- */

static GEValue *add_as_scalar(GEContext *context, GEValue *x) { return add_reshape(context, x, &(GEShape){0}); }

static GEStatus fill_with(GEContext *context, GEValue *value) {
    TRY_ADDED(context);
    GEShape shape;
    TRY(read_shape(context, 0, &shape));
    TRY(require_valid_shape(context, &shape));
    TRY(require_one_element(context, value, "value"));
    return GEContextSetOutput(context, 0, add_broadcast(context, add_as_scalar(context, value), &shape));
}

static GEStatus expand_fill(GEContext *context) { return fill_with(context, input(context, 1)); }

static GEStatus expand_constant_of_shape(GEContext *context) {
    const GEAttr *value = GEContextGetAttr(context, "value");
    if (!value || !value->tensor) return fill_with(context, GEContextAddScalar(context, GE_DT_FLOAT, 0));
    const void *data = GETensorGetData(value->tensor);
    return data ? fill_with(context, GEContextAddConst(context, GETensorGetTensorDesc(value->tensor), data))
                : GEContextFail(context, "expected one element in value");
}

static GEStatus expand_filled_like(GEContext *context) {
    const GEValue *x = input(context, 0);
    return GEContextSetOutput(context, 0,
                              add_broadcast(context, add_scalar_like(context, x, variant_of(context)), x->shape));
}

/* Whether x must fit the given shape, or the two are widened to fit each other. */
enum { TO_SHAPE, WITH_SHAPE };

static GEStatus expand_broadcast(GEContext *context) {
    GEValue *x = input(context, 0);
    GEShape given;
    TRY(read_shape(context, 1, &given));
    TRY(require_valid_shape(context, &given));
    GEShape shape = given;
    TRY(broadcast_with(context, &shape, x->shape));
    REQUIRE(context, variant_of(context) == WITH_SHAPE || GEShapeEqual(&shape, &given), "cannot broadcast %s to %s",
            SHAPE_TEXT(x->shape), SHAPE_TEXT(&given));
    return set_output_by_rank(context, add_broadcast(context, x, &shape));
}

/* Each axis becomes two, of which the outer has no stride. So only some of them fit in one copy. */
static GEValue *add_tiled_axes(GEContext *context, GEValue *x, GEShape *shape, const int64_t *multiples, int first,
                               int end) {
    int64_t dense[GE_MAX_RANK], strides[GE_MAX_RANK] = {(int64_t)shape_product(shape, first, shape->rank)};
    GEShape cut = GE_SHAPE((int64_t)shape_product(shape, 0, first));
    dense_strides(shape, dense);
    for (int axis = first; axis < end; axis++) {
        cut.dims[cut.rank++] = multiples[axis];
        strides[cut.rank] = dense[axis];
        cut.dims[cut.rank++] = shape->dims[axis];
        shape->dims[axis] *= multiples[axis];
    }
    strides[cut.rank] = 1;
    cut.dims[cut.rank++] = (int64_t)shape_product(shape, end, shape->rank);
    return add_reshape(context, add_strided(context, x, &cut, strides, 0), shape);
}

static GEStatus expand_tile(GEContext *context) {
    enum { AXES_PER_COPY = GE_MAX_RANK / 2 - 1 };
    GEValue *x = input(context, 0);
    GEShape shape = *x->shape, multiples;
    TRY(read_shape(context, 1, &multiples));
    TRY(require_valid_shape(context, &multiples));
    REQUIRE(context, variant_of(context) == WITH_SHAPE || multiples.rank == shape.rank, "expected %d repeats, got %d",
            shape.rank, multiples.rank);
    while (shape.rank < multiples.rank) TRY(insert_dim(context, &shape, 0, 1));
    while (multiples.rank < shape.rank) TRY(insert_dim(context, &multiples, 0, 1));

    GEShape tiled = shape;
    bool is_broadcast = true;
    for (int axis = 0; axis < shape.rank; axis++) {
        REQUIRE(context, !__builtin_mul_overflow(shape.dims[axis], multiples.dims[axis], &tiled.dims[axis]),
                "%s repeated %s times is too large", SHAPE_TEXT(&shape), SHAPE_TEXT(&multiples));
        is_broadcast &= shape.dims[axis] == 1 || multiples.dims[axis] == 1;
    }
    TRY(require_valid_shape(context, &tiled));
    if (is_broadcast) x = add_broadcast(context, x, &tiled);
    for (int first = 0; first < shape.rank && !is_broadcast; first += AXES_PER_COPY)
        x = add_tiled_axes(context, x, &shape, multiples.dims, first, MIN(first + AXES_PER_COPY, shape.rank));
    return set_output_by_rank(context, x);
}

/* ---- Patterns ---- */

static GEStatus set_one_hot(GEContext *context, GEValue *indices, int64_t depth, GEValue *on, GEValue *off) {
    TRY_ADDED(context);
    GEShape shape = *indices->shape;
    int axis;
    REQUIRE(context, depth >= 0, "expected a depth of at least 0, got %" PRId64, depth);
    TRY(attr_axis(context, "axis", shape.rank + 1, &axis));
    TRY(insert_dim(context, &shape, axis, 1));
    indices = add_reshape(context, indices, &shape);
    shape.dims[axis] = depth;
    GEValue *classes = add_axis_indices(context, &shape, axis, 1);
    if (depth < INT32_MAX) {
        /* Narrow comparisons are twice as fast. The clamp keeps an index that is out of range from wrapping into it. */
        indices = GE_APPLY(context, "Minimum", GE_APPLY(context, "Maximum", indices, add_integer(context, -1)),
                           add_integer(context, depth));
        indices = add_cast(context, indices, GE_DT_INT32);
        classes = add_cast(context, classes, GE_DT_INT32);
    }
    return set_reshaped_output(context,
                               GE_APPLY(context, "SelectV2", GE_APPLY(context, "Equal", indices, classes), on, off));
}

static GEStatus expand_one_hot(GEContext *context) {
    int64_t depth = 0;
    TRY(read_integer(context, 1, &depth));
    TRY(require_one_element(context, input(context, 2), "on_value"));
    TRY(require_one_element(context, input(context, 3), "off_value"));
    TRY(require_same_dtype(context, 3, 2));
    return set_one_hot(context, add_cast(context, input(context, 0), GE_DT_INT64), depth,
                       add_as_scalar(context, input(context, 2)), add_as_scalar(context, input(context, 3)));
}

static GEStatus expand_onnx_one_hot(GEContext *context) {
    double depth = 0;
    GEValue *values = input(context, 2), *indices = add_cast(context, input(context, 0), GE_DT_INT64);
    TRY(read_real(context, 1, &depth));
    REQUIRE(context, fabs(depth) < 0x1p53, "the depth %g is too large", depth);
    REQUIRE(context, values->elements == 2, "expected two elements in values, got shape %s", SHAPE_TEXT(values->shape));
    GEValue *from_end = GE_APPLY(context, "Add", indices, add_integer(context, (int64_t)depth));
    indices =
        GE_APPLY(context, "SelectV2", GE_APPLY(context, "Less", indices, add_integer(context, 0)), from_end, indices);
    return set_one_hot(context, indices, (int64_t)depth, add_view(context, values, &(GEShape){0}, 1),
                       add_view(context, values, &(GEShape){0}, 0));
}

/* Column minus row, over the last two axes. */
static GEValue *add_diagonal_numbers(GEContext *context, const GEShape *shape) {
    return GE_APPLY(context, "Sub", add_axis_indices(context, shape, shape->rank - 1, 1),
                    add_axis_indices(context, shape, shape->rank - 2, 1));
}

static GEStatus expand_trilu(GEContext *context) {
    GEValue *x = input(context, 0), *k = input(context, 1);
    REQUIRE(context, x->shape->rank >= 2, "expected at least 2 axes, got shape %s", SHAPE_TEXT(x->shape));
    if (k) TRY(require_one_element(context, k, "k"));
    if (k) TRY(require_dtype(context, 1, GE_DTYPES_INDEX));
    k = k ? add_cast(context, add_as_scalar(context, k), GE_DT_INT64) : add_integer(context, 0);
    GEValue *kept = GE_APPLY(context, GEContextGetInt(context, "upper") ? "GreaterEqual" : "LessEqual",
                             add_diagonal_numbers(context, x->shape), k);
    return GEContextSetOutput(context, 0, GE_APPLY(context, "SelectV2", kept, x, add_scalar_like(context, x, 0)));
}

static GEStatus expand_eye_like(GEContext *context) {
    const GEValue *x = input(context, 0);
    const GEAttr *number = GEContextGetAttr(context, "dtype");
    REQUIRE(context, x->shape->rank == 2, "expected a matrix, got shape %s", SHAPE_TEXT(x->shape));
    GEDataType dtype = number ? onnx_dtype(number->integer) : x->dtype;
    REQUIRE(context, dtype != GE_DT_UNDEFINED, "expected the dtype of a number or a bool, got %" PRId64,
            GEContextGetInt(context, "dtype"));
    GEValue *k = add_integer(context, GEContextGetInt(context, "k"));
    GEValue *eye = GE_APPLY(context, "Equal", add_diagonal_numbers(context, x->shape), k);
    return GEContextSetOutput(context, 0, add_cast(context, eye, dtype));
}

#define FILLED_LIKE(value)                                                                                             \
    .inputs = "x", .outputs = "y", .flags = GE_OP_SHAPE_ONLY, .variant = (value), .expand = expand_filled_like
#define BROADCAST(kind)                                                                                                \
    .inputs = "x, shape", .outputs = "y", .value_inputs = "shape", .variant = (kind), .expand = expand_broadcast

const GEOpDef generate_ops[] = {
    GE_OP_DEF("Fill", .summary = "A tensor of shape dims that holds value everywhere.", .inputs = "dims, value",
              .outputs = "y", .value_inputs = "dims", .expand = expand_fill),
    GE_OP_DEF("ZerosLike", .summary = "Zeros with the shape and dtype of x.", FILLED_LIKE(0)),
    GE_OP_DEF("OnesLike", .summary = "Ones with the shape and dtype of x.", FILLED_LIKE(1)),
    GE_OP_DEF("BroadcastTo", .summary = "Broadcasts x to shape.", BROADCAST(TO_SHAPE)),
    GE_OP_DEF("Expand", .summary = "Broadcasts x and shape with each other.", BROADCAST(WITH_SHAPE)),
    GE_OP_DEF("Tile", .summary = "Repeats x along each axis.", .inputs = "x, multiples", .outputs = "y",
              .value_inputs = "multiples", .variant = WITH_SHAPE, .expand = expand_tile),
    GE_OP_DEF("OneHot", .summary = "A new axis of length depth, with on_value at each index and off_value elsewhere.",
              .inputs = "x, depth, on_value, off_value", .outputs = "y", .attrs = "axis: Int = -1",
              .value_inputs = "depth", .dtypes = GE_DTYPES_INTEGER, .expand = expand_one_hot),
    GE_OP_DEF("Trilu", .summary = "The lower or upper triangle of each matrix, from diagonal k.", .inputs = "x, k?",
              .outputs = "y", .attrs = "upper: Int = 0", .expand = expand_trilu),

    GE_OP_DEF("OnnxConstantOfShape", .summary = "ONNX ConstantOfShape: a tensor that holds value everywhere.",
              .inputs = "input", .outputs = "output", .attrs = "value: Tensor?", .value_inputs = "input",
              .expand = expand_constant_of_shape),
    GE_OP_DEF("OnnxExpand", .summary = "ONNX Expand: broadcasts x and shape with each other.", BROADCAST(WITH_SHAPE)),
    GE_OP_DEF("OnnxTile", .summary = "ONNX Tile: repeats the input along each axis.", .inputs = "input, repeats",
              .outputs = "output", .value_inputs = "repeats", .expand = expand_tile),
    GE_OP_DEF("OnnxOneHot", .summary = "ONNX OneHot: negative indices count from the end.",
              .inputs = "indices, depth, values", .outputs = "output", .attrs = "axis: Int = -1",
              .value_inputs = "depth", .dtypes = GE_DTYPES_NUMBER, .expand = expand_onnx_one_hot),
    GE_OP_DEF("OnnxTrilu", .summary = "ONNX Trilu: the upper or lower triangle of each matrix.", .inputs = "input, k?",
              .outputs = "output", .attrs = "upper: Int = 1", .expand = expand_trilu),
    GE_OP_DEF("OnnxEyeLike", .summary = "ONNX EyeLike: a matrix with ones on diagonal k.", .inputs = "input",
              .outputs = "output", .attrs = "dtype: Int?, k: Int = 0", .flags = GE_OP_SHAPE_ONLY,
              .expand = expand_eye_like),
    {0},
};
