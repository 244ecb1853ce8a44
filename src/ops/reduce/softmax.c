/* Softmax: one kernel for float32 rows, and plain reductions for other axes and for double. */
#include "ops/movement/layout.h"
#include "ops/reduce/row_plan.h"

static GEStatus tile_softmax(GEContext *context) {
    RowPlan plan = plan_rows(context, input(context, 0)->shape->rank - 1, 0.2);
    GEContextSetTilingKey(context, GEContextGetBool(context, "log"));
    return GEContextSetTilingData(context, &plan, sizeof plan);
}

static void softmax_rows(const GEContext *context, const Rows *rows, size_t first_row) {
    const RowPlan *plan = GEContextGetTilingData(context);
    (GEContextGetTilingKey(context) ? plan->kernels->log_softmax : plan->kernels->softmax)(rows);
}

static GEStatus run_softmax(GEContext *context, size_t block) {
    return run_rows(context, GEContextGetTilingData(context), block, softmax_rows);
}

static GEValue *add_row_softmax(GEContext *context, GEValue *x, int axis, bool is_log) {
    GEShape rows = *x->shape;
    rows.dims[axis] = (int64_t)shape_product(x->shape, axis, x->shape->rank);
    rows.rank = axis + 1;
    GEValue *y = GEContextAddOp(context, "_Softmax", GE_VALUES(add_reshape(context, add_widened(context, x), &rows)),
                                GE_ATTRS(GE_BOOL("log", is_log)));
    return add_reshape(context, y, x->shape);
}

GEValue *add_softmax(GEContext *context, GEValue *x, uint32_t axes, bool is_log) {
    if (!x) return NULL;
    Stored stored = as_stored(x);
    int axis = find_row_axis(stored.source, stored_axes(&stored, axes));
    if (axis >= 0) return add_permute(context, add_row_softmax(context, stored.source, axis, is_log), stored.perm);
    axis = find_row_axis(x, axes);
    if (axis >= 0) return add_row_softmax(context, x, axis, is_log);

    x = add_widened(context, x);
    GEValue *shifted = ELEMENT(context, SUB, x, add_reduction(context, x, FOLD_MAX, axes));
    GEValue *power = ELEMENT(context, EXP, shifted), *sum = add_reduction(context, power, FOLD_SUM, axes);
    return is_log ? ELEMENT(context, SUB, shifted, ELEMENT(context, LOG, sum)) : ELEMENT(context, DIV, power, sum);
}

static GEStatus expand_softmax(GEContext *context) {
    GEValue *x = input(context, 0);
    Integers list = attr_integers(context, "axes");
    REQUIRE(context, list.count, "axes must name at least one axis");
    uint32_t axes = 0;
    if (x->shape->rank) TRY(resolve_axes(context, list.items, list.count, x->shape->rank, &axes));
    GEValue *y = add_softmax(context, x, axes, variant_of(context));
    return GEContextGetBool(context, "half_to_float") ? GEContextSetOutput(context, 0, y)
                                                      : set_output_in_input_dtype(context, 0, y);
}

GEStatus find_onnx_softmax_axes(GEContext *context, uint32_t *out_axes) {
    bool flattens = opset_of(context) < 13;
    int rank = input(context, 0)->shape->rank, axis;
    int64_t usual = flattens && rank > 1 ? 1 : -1;
    TRY(resolve_axis(context, GEContextIsAttrSet(context, "axis") ? GEContextGetInt(context, "axis") : usual, rank,
                     &axis));
    *out_axes = axes_between(axis, flattens ? rank : axis + 1);
    return GE_SUCCESS;
}

static GEStatus expand_onnx_softmax(GEContext *context) {
    uint32_t axes;
    TRY(find_onnx_softmax_axes(context, &axes));
    return set_output_in_input_dtype(context, 0, add_softmax(context, input(context, 0), axes, variant_of(context)));
}

#define ONNX_SOFTMAX(type, what, is_log)                                                                               \
    GE_OP_DEF("Onnx" type, .summary = "ONNX " type ": " what " along an axis.", .inputs = "input",                     \
              .outputs = "output", .attrs = "axis: Int?", .dtypes = GE_DTYPES_FLOAT, .variant = (is_log),              \
              .expand = expand_onnx_softmax)

const GEOpDef softmax_ops[] = {
    GE_OP_DEF("_Softmax", .inputs = "x", .outputs = "y", .attrs = "log: Bool = false", .flags = ROW_FLAGS,
              .infer_shape = GEInferShapeSameAsInput, .tiling = tile_softmax, .kernel = run_softmax),
    GE_OP_DEF("SoftmaxV2", .summary = "exp(x) / sum(exp(x)) over the given axes.", .inputs = "x", .outputs = "y",
              .attrs = "axes: ListInt = [-1], half_to_float: Bool = false", .dtypes = GE_DTYPES_FLOAT,
              .expand = expand_softmax),
    GE_OP_DEF("LogSoftmaxV2", .summary = "x - log(sum(exp(x))) over the given axes.", .inputs = "logits",
              .outputs = "logsoftmax", .attrs = "axes: ListInt = [-1]", .dtypes = GE_DTYPES_FLOAT, .variant = true,
              .expand = expand_softmax),
    ONNX_SOFTMAX("Softmax", "exp(x) / sum(exp(x))", false),
    ONNX_SOFTMAX("LogSoftmax", "x - log(sum(exp(x)))", true),
    {0}};
