/* Where a maximum or minimum lies: the lowest or highest index whose element equals it. */
#include "ops/movement/layout.h"
#include "ops/reduce/reduction.h"

static GEValue *add_indices(GEContext *context, const GEShape *shape, int axis) {
    int64_t length = shape->dims[axis];
    GEValue *indices = add_counting(context, length < INT32_MAX ? GE_DT_INT32 : GE_DT_INT64, length);
    return add_along_axis(context, indices, axis, shape->rank);
}

/* Under another shape, a narrow x is widened apart from its other reader, so that neither has to store it whole. */
static GEValue *add_extremes(GEContext *context, GEValue *x, FoldOperation operation, int axis) {
    GEShape shape = *x->shape;
    GEShape lines = GE_SHAPE(1, (int64_t)shape_product(&shape, 0, axis), shape.dims[axis],
                             (int64_t)shape_product(&shape, axis + 1, shape.rank), 1);
    shape.dims[axis] = 1;
    return add_reshape(context, add_reduction(context, add_reshape(context, x, &lines), operation, axis_bit(2)),
                       &shape);
}

/* The index, as an integer of some width, of the first or last maximum or minimum. NaN beats every number. */
static GEValue *add_arg_extreme(GEContext *context, GEValue *x, FoldOperation operation, int axis, bool takes_last) {
    if (!x) return NULL;
    Stored stored = as_stored(x);
    axis = (int)stored.perm[axis];
    const GEShape *shape = stored.source->shape;
    x = add_widened(context, stored.source);
    GEValue *is_hit = ELEMENT(context, EQUAL, x, add_extremes(context, stored.source, operation, axis));
    if (dtype_in(stored.source->dtype, GE_DTYPES_FLOAT))
        is_hit = ELEMENT(context, OR, is_hit, ELEMENT(context, NOT_EQUAL, x, x));
    GEValue *indices = add_indices(context, shape, axis);
    GEValue *miss = add_scalar_like(context, indices, takes_last ? -1 : (double)shape->dims[axis]);
    GEValue *hits = ELEMENT(context, SELECT, is_hit, indices, miss);
    return add_permute(context, add_reduction(context, hits, takes_last ? FOLD_MAX : FOLD_MIN, axis_bit(axis)),
                       stored.perm);
}

static GEStatus locate(GEContext *context, int64_t wanted_axis, GEDataType dtype, bool keeps_dims, bool takes_last) {
    GEValue *x = input(context, 0);
    int axis;
    TRY(resolve_axis(context, wanted_axis, x->shape->rank, &axis));
    REQUIRE(context, x->shape->dims[axis], "axis %d of shape %s has no elements to choose from", axis,
            SHAPE_TEXT(x->shape));
    GEValue *y =
        add_cast(context, add_arg_extreme(context, x, (FoldOperation)variant_of(context), axis, takes_last), dtype);
    return GEContextSetOutput(context, 0, keeps_dims ? y : add_without_axes(context, y, axis_bit(axis)));
}

static GEStatus expand_arg(GEContext *context) {
    int64_t axis = 0;
    TRY(read_integer(context, 1, &axis));
    GEDataType dtype = (GEDataType)GEContextGetInt(context, "dtype");
    REQUIRE(context, dtype_in(dtype, GE_DTYPES_INDEX), "dtype must be int32 or int64, not %s", GEDataTypeName(dtype));
    return locate(context, axis, dtype, false, false);
}

static GEStatus expand_onnx_arg(GEContext *context) {
    return locate(context, GEContextGetInt(context, "axis"), GE_DT_INT64, GEContextGetInt(context, "keepdims"),
                  GEContextGetInt(context, "select_last_index"));
}

/* Before opset 13, the axes from `axis` on count as one. */
static GEStatus expand_onnx_hardmax(GEContext *context) {
    GEValue *x = input(context, 0), *rows = x;
    uint32_t axes;
    TRY(find_onnx_softmax_axes(context, &axes));
    if (!x->elements) return GEContextSetOutput(context, 0, x);
    int axis = __builtin_ctz(axes);
    if (axes != axis_bit(axis)) {
        GEShape shape = *x->shape;
        shape.dims[axis] = (int64_t)reduced_count(x->shape, axes);
        shape.rank = axis + 1;
        rows = add_reshape(context, x, &shape);
        TRY_ADDED(context);
    }
    GEValue *is_first = GE_APPLY(context, "Equal", add_arg_extreme(context, rows, FOLD_MAX, axis, false),
                                 add_indices(context, rows->shape, axis));
    return GEContextSetOutput(context, 0, add_reshape(context, add_cast(context, is_first, x->dtype), x->shape));
}

#define ARG(type, what, operation)                                                                                     \
    GE_OP_DEF(type, .summary = "The index of the first " what " along an axis.", .inputs = "x, dimension",             \
              .outputs = "y", .attrs = "dtype: Type = DT_INT64", .value_inputs = "dimension", .dtypes = GE_DTYPES_ALL, \
              .variant = (operation), .expand = expand_arg)

#define ONNX_ARG(type, what, operation)                                                                                \
    GE_OP_DEF("Onnx" type, .summary = "ONNX " type ": the index of the " what " along an axis.", .inputs = "data",     \
              .outputs = "reduced", .attrs = "axis: Int = 0, keepdims: Int = 1, select_last_index: Int = 0",           \
              .dtypes = GE_DTYPES_NUMBER, .variant = (operation), .expand = expand_onnx_arg)

const GEOpDef arg_extreme_ops[] = {ARG("ArgMaxV2", "maximum", FOLD_MAX),
                                   ARG("ArgMin", "minimum", FOLD_MIN),
                                   ONNX_ARG("ArgMax", "maximum", FOLD_MAX),
                                   ONNX_ARG("ArgMin", "minimum", FOLD_MIN),
                                   GE_OP_DEF("OnnxHardmax",
                                             .summary = "ONNX Hardmax: 1 at the first maximum along an axis, else 0.",
                                             .inputs = "input", .outputs = "output", .attrs = "axis: Int?",
                                             .dtypes = GE_DTYPES_FLOAT, .expand = expand_onnx_hardmax),
                                   {0}};
