/* Cutting a tensor into parts along an axis. */
#include "ops/movement/layout.h"

#include <inttypes.h>

static GEStatus require_output_count(const GEContext *context, const char *attr) {
    const GEAttr *wanted = GEContextGetAttr(context, attr);
    size_t count = GEContextGetComputeNodeOutputNum(context);
    REQUIRE(context, !wanted || wanted->integer == (int64_t)count, "expected %s = %" PRId64 " outputs, got %zu", attr,
            wanted->integer, count);
    return GE_SUCCESS;
}

/* Parts of equal size, but for the last ones if `may_be_uneven`. */
static GEStatus split_evenly(GEContext *context, size_t position, int axis, bool may_be_uneven) {
    GEValue *x = input(context, position);
    size_t count = GEContextGetComputeNodeOutputNum(context), dim = (size_t)x->shape->dims[axis];
    REQUIRE(context, count && (may_be_uneven || dim % count == 0), "cannot split a dim of %zu into %zu equal parts",
            dim, count);
    for (size_t i = 0, start = 0; i < count; i++) {
        size_t size = MIN(divide_up(dim, count), dim - start);
        TRY(set_output_like(context, i, add_axis_slice(context, x, axis, (int64_t)start, (int64_t)size), position));
        start += size;
    }
    return GE_SUCCESS;
}

/* With `may_infer`, one size of -1 takes the rest. */
static GEStatus split_by_sizes(GEContext *context, int axis, Integers sizes, bool may_infer) {
    GEValue *x = input(context, 0);
    size_t count = GEContextGetComputeNodeOutputNum(context);
    int64_t dim = x->shape->dims[axis], rest = dim;
    bool infers = false;
    REQUIRE(context, sizes.count == count, "expected a size for each of %zu outputs, got %zu", count, sizes.count);
    for (size_t i = 0; i < count; i++) {
        if (sizes.items[i] == -1 && may_infer && !infers) {
            infers = true;
            continue;
        }
        REQUIRE(context, sizes.items[i] >= 0 && sizes.items[i] <= rest,
                "expected sizes that add up to %" PRId64 ", got %" PRId64 " with %" PRId64 " left", dim, sizes.items[i],
                rest);
        rest -= sizes.items[i];
    }
    REQUIRE(context, infers || !rest, "expected sizes that add up to %" PRId64 ", got %" PRId64, dim, dim - rest);
    int64_t start = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t size = sizes.items[i] < 0 ? rest : sizes.items[i];
        TRY(set_output_like(context, i, add_axis_slice(context, x, axis, start, size), 0));
        start += size;
    }
    return GE_SUCCESS;
}

static GEStatus expand_split(GEContext *context) {
    int axis;
    TRY(require_output_count(context, "num_split"));
    TRY(read_axis(context, 0, input(context, 1)->shape->rank, &axis));
    return split_evenly(context, 1, axis, false);
}

static GEStatus expand_split_v(GEContext *context) {
    int axis;
    Integers sizes;
    TRY(require_output_count(context, "num_split"));
    TRY(read_integers(context, 1, &sizes));
    TRY(read_axis(context, 2, FIRST_INPUT_SHAPE(context)->rank, &axis));
    return split_by_sizes(context, axis, sizes, true);
}

static GEStatus expand_onnx_split(GEContext *context) {
    int axis;
    Integers sizes;
    TRY(require_output_count(context, "num_outputs"));
    TRY(read_list(context, 1, "split", &sizes));
    TRY(attr_axis(context, "axis", FIRST_INPUT_SHAPE(context)->rank, &axis));
    return sizes.count ? split_by_sizes(context, axis, sizes, false)
                       : split_evenly(context, 0, axis, GEContextGetAttr(context, "num_outputs"));
}

static GEStatus expand_unpack(GEContext *context) {
    GEValue *x = input(context, 0);
    int64_t count = GEContextGetInt(context, "num");
    int axis;
    TRY(require_output_count(context, "num"));
    TRY(attr_axis(context, "axis", x->shape->rank, &axis));
    REQUIRE(context, x->shape->dims[axis] == count, "expected a dim of %" PRId64 " at axis %d, got shape %s", count,
            axis, SHAPE_TEXT(x->shape));
    GEShape shape = without_axes(x->shape, 1u << axis);
    for (int64_t i = 0; i < count; i++)
        TRY(GEContextSetOutput(context, (size_t)i,
                               add_regrouped(context, add_axis_slice(context, x, axis, i, 1), &shape)));
    return GE_SUCCESS;
}

const GEOpDef split_ops[] = {
    GE_OP_DEF("Unpack", .summary = "One tensor for each index along an axis, without that axis.", .inputs = "x",
              .outputs = "y*", .attrs = "num: Int, axis: Int = 0", .expand = expand_unpack),
    GE_OP_DEF("Split", .summary = "Cuts x into equal parts along an axis.", .inputs = "split_dim, x", .outputs = "y*",
              .attrs = "num_split: Int", .value_inputs = "split_dim", .expand = expand_split),
    GE_OP_DEF("SplitV", .summary = "Cuts x into parts of given sizes, of which one may be -1.",
              .inputs = "x, size_splits, split_dim", .outputs = "y*", .attrs = "num_split: Int",
              .value_inputs = "size_splits, split_dim", .expand = expand_split_v),

    GE_OP_DEF("OnnxSplit", .summary = "ONNX Split: cuts the input into parts of given or equal sizes.",
              .inputs = "input, split?", .outputs = "outputs*",
              .attrs = "axis: Int = 0, split: ListInt?, num_outputs: Int?", .value_inputs = "split",
              .expand = expand_onnx_split),
    {0},
};
