/* Evenly spaced parts of a tensor. */
#include "ops/movement/layout.h"

#include <inttypes.h>

Selection select_all(const GEShape *shape) {
    Selection selection = {.shape = *shape};
    for (int axis = 0; axis < shape->rank; axis++) selection.steps[axis] = 1;
    return selection;
}

GEValue *add_slice(GEContext *context, GEValue *x, const Selection *selection) {
    if (!x) return NULL;
    if (GEShapeGetShapeSize(&selection->shape) == 0) return add_view(context, x, &selection->shape, 0);
    int64_t perm[GE_MAX_RANK], strides[GE_MAX_RANK], offset = 0;
    GEValue *permuted = permutation_source(x, perm), *source = permuted ? permuted : x;
    GEShape shape = *source->shape;
    bool takes_all = true;
    dense_strides(&shape, strides);
    for (int i = 0; i < shape.rank; i++) {
        int64_t axis = permuted ? perm[i] : i, count = selection->shape.dims[i];
        takes_all &= count == shape.dims[axis] && !selection->starts[i];
        offset += selection->starts[i] * strides[axis];
        strides[axis] *= count > 1 ? selection->steps[i] : 1;
        shape.dims[axis] = count;
    }
    if (takes_all) return x;
    GEValue *y = add_strided(context, source, &shape, strides, offset);
    return permuted ? add_permute(context, y, perm) : y;
}

GEValue *add_axis_slice(GEContext *context, GEValue *x, int axis, int64_t start, int64_t count) {
    if (!x) return NULL;
    Selection selection = select_all(x->shape);
    selection.starts[axis] = start;
    selection.shape.dims[axis] = count;
    return add_slice(context, x, &selection);
}

/* Narrows a whole axis as Python's start:end:step does. */
static GEStatus select_range(const GEContext *context, Selection *selection, int axis, int64_t start, int64_t end,
                             int64_t step) {
    REQUIRE(context, step, "expected a step other than 0 for axis %d", axis);
    int64_t dim = selection->shape.dims[axis], lowest = step > 0 ? 0 : -1;
    start = start < 0 ? MAX(start + dim, lowest) : MIN(start, dim + lowest);
    end = end < 0 ? MAX(end + dim, lowest) : MIN(end, dim + lowest);
    int64_t distance = step > 0 ? end - start : start - end;
    uint64_t pace = step > 0 ? (uint64_t)step : -(uint64_t)step;
    selection->starts[axis] = distance > 0 ? start : 0;
    selection->steps[axis] = distance > 0 && pace < (uint64_t)distance ? step : 1;
    selection->shape.dims[axis] = distance > 0 ? (int64_t)divide_up((size_t)distance, pace) : 0;
    return GE_SUCCESS;
}

static GEStatus expand_slice(GEContext *context) {
    GEValue *x = input(context, 0);
    Selection selection = select_all(x->shape);
    Integers offsets, sizes;
    TRY(read_integers(context, 1, &offsets));
    TRY(read_integers(context, 2, &sizes));
    REQUIRE(context, offsets.count == (size_t)x->shape->rank && sizes.count == offsets.count,
            "expected %d offsets and sizes, got %zu and %zu", x->shape->rank, offsets.count, sizes.count);
    for (int axis = 0; axis < x->shape->rank; axis++) {
        int64_t dim = x->shape->dims[axis], offset = offsets.items[axis], size = sizes.items[axis];
        REQUIRE(context, offset >= 0 && offset <= dim && size >= -1 && size <= dim - offset,
                "offset %" PRId64 " and size %" PRId64 " do not fit axis %d of shape %s", offset, size, axis,
                SHAPE_TEXT(x->shape));
        selection.starts[axis] = offset;
        selection.shape.dims[axis] = size < 0 ? dim - offset : size;
    }
    return set_output_like(context, 0, add_slice(context, x, &selection), 0);
}

typedef struct {
    Integers begins, ends, steps, axes;
} Bounds;

static GEStatus read_bounds(GEContext *context, bool has_axes, Bounds *out) {
    *out = (Bounds){0};
    TRY(read_list(context, 1, "starts", &out->begins));
    TRY(read_list(context, 2, "ends", &out->ends));
    if (has_axes) TRY(read_list(context, 3, "axes", &out->axes));
    TRY(read_integers(context, has_axes ? 4 : 3, &out->steps));
    size_t count = out->begins.count;
    REQUIRE(context, out->ends.count == count && (!out->steps.count || out->steps.count == count),
            "expected as many ends and steps as the %zu starts, got %zu and %zu", count, out->ends.count,
            out->steps.count);
    return GE_SUCCESS;
}

static int64_t step_at(const Bounds *bounds, size_t entry) {
    return bounds->steps.count ? bounds->steps.items[entry] : 1;
}

static GEStatus expand_onnx_slice(GEContext *context) {
    GEValue *x = input(context, 0);
    Selection selection = select_all(x->shape);
    Bounds bounds;
    int axes[GE_MAX_RANK];
    TRY(read_bounds(context, true, &bounds));
    TRY(resolve_axis_list(context, bounds.axes, bounds.begins.count, x->shape->rank, axes));
    for (size_t i = 0; i < bounds.begins.count; i++) {
        /* Unlike Python, ONNX moves a start before the first element onto it, also when going backwards. */
        int64_t start = MAX(bounds.begins.items[i], -x->shape->dims[axes[i]]);
        TRY(select_range(context, &selection, axes[i], start, bounds.ends.items[i], step_at(&bounds, i)));
    }
    return set_output_like(context, 0, add_slice(context, x, &selection), 0);
}

/* ---- StridedSlice ---- */

enum { MAX_ENTRIES = 2 * GE_MAX_RANK + 1 };

typedef struct {
    uint64_t begin, end, ellipsis, new_axis, shrink;
} Masks;

/* Where bits collide, an ellipsis wins over a new axis, and that over the rest. */
static Masks read_masks(const GEContext *context, size_t entries) {
    uint64_t all = (UINT64_C(1) << entries) - 1, ellipsis = (uint64_t)GEContextGetInt(context, "ellipsis_mask") & all;
    return (Masks){(uint64_t)GEContextGetInt(context, "begin_mask"), (uint64_t)GEContextGetInt(context, "end_mask"),
                   ellipsis, (uint64_t)GEContextGetInt(context, "new_axis_mask") & all & ~ellipsis,
                   (uint64_t)GEContextGetInt(context, "shrink_axis_mask")};
}

static GEStatus select_entry(const GEContext *context, Selection *selection, int axis, const Bounds *bounds,
                             const Masks *masks, size_t entry) {
    int64_t begin = bounds->begins.items[entry], end = bounds->ends.items[entry], step = step_at(bounds, entry);
    if (masks->shrink >> entry & 1) {
        int64_t dim = selection->shape.dims[axis];
        REQUIRE(context, begin >= -dim && begin < dim, "index %" PRId64 " is out of range for a dim of %" PRId64, begin,
                dim);
        begin += begin < 0 ? dim : 0;
        return select_range(context, selection, axis, begin, begin + 1, 1);
    }
    if (masks->begin >> entry & 1) begin = step > 0 ? INT64_MIN : INT64_MAX;
    if (masks->end >> entry & 1) end = step > 0 ? INT64_MAX : INT64_MIN;
    return select_range(context, selection, axis, begin, end, step);
}

/* The axis of each entry that has one. */
static GEStatus find_entry_axes(const GEContext *context, const Bounds *bounds, const Masks *masks, int rank,
                                int *out_axes) {
    size_t count = bounds->begins.count;
    uint64_t axisless = masks->ellipsis | masks->new_axis;
    if (bounds->axes.count) {
        REQUIRE(context, !axisless, "expected no ellipsis or new axis beside a list of axes");
        return resolve_axis_list(context, bounds->axes, count, rank, out_axes);
    }
    int named = (int)count - __builtin_popcountll(axisless), axis = 0;
    REQUIRE(context, named <= rank, "expected bounds for at most %d axes, got %d", rank, named);
    REQUIRE(context, __builtin_popcountll(masks->ellipsis) <= 1, "expected at most one bit in ellipsis_mask");
    for (size_t entry = 0; entry < count; entry++) {
        out_axes[entry] = axis;
        axis += masks->ellipsis >> entry & 1 ? rank - named : !(axisless >> entry & 1);
    }
    return GE_SUCCESS;
}

/* What a strided slice takes from `shape`, and the shape that it gives that. */
static GEStatus select_strided(GEContext *context, const GEShape *shape, Selection *out_selection, GEShape *out_shape) {
    Bounds bounds;
    TRY(read_bounds(context, variant_of(context), &bounds));
    size_t count = bounds.begins.count;
    REQUIRE(context, count <= MAX_ENTRIES, "expected at most %d bounds, got %zu", MAX_ENTRIES, count);
    Masks masks = read_masks(context, count);
    int axes[MAX_ENTRIES], added = 0;
    TRY(find_entry_axes(context, &bounds, &masks, shape->rank, axes));

    uint32_t shrunk = 0;
    *out_selection = select_all(shape);
    for (size_t entry = 0; entry < count; entry++) {
        if ((masks.ellipsis | masks.new_axis) >> entry & 1) continue;
        TRY(select_entry(context, out_selection, axes[entry], &bounds, &masks, entry));
        shrunk |= (uint32_t)(masks.shrink >> entry & 1) << axes[entry];
    }
    *out_shape = without_axes(&out_selection->shape, shrunk);
    for (size_t entry = 0; entry < count; entry++) {
        if (!(masks.new_axis >> entry & 1)) continue;
        int kept_before = axes[entry] - __builtin_popcount(shrunk & ((1u << axes[entry]) - 1));
        TRY(insert_dim(context, out_shape, kept_before + added++, 1));
    }
    return GE_SUCCESS;
}

static GEStatus expand_strided_slice(GEContext *context) {
    GEValue *x = input(context, 0);
    Selection selection;
    GEShape shape;
    TRY(select_strided(context, x->shape, &selection, &shape));
    GEValue *y = add_regrouped(context, add_slice(context, x, &selection), &shape);
    bool keeps_axes = !GEContextGetInt(context, "new_axis_mask") && shape.rank == x->shape->rank;
    return keeps_axes ? set_output_like(context, 0, y, 0) : set_reshaped_output(context, y);
}

/* Puts step - 1 zeros after each index of an axis. */
static GEValue *add_spread(GEContext *context, GEValue *x, int axis, int64_t step) {
    if (!x || step == 1) return x;
    GEShape shape = *x->shape;
    GEShape rows =
        GE_SHAPE((int64_t)shape_product(&shape, 0, axis + 1), 1, (int64_t)shape_product(&shape, axis + 1, shape.rank));
    shape.dims[axis] *= step;
    return add_reshape(context, add_pad(context, add_reshape(context, x, &rows), &(Padding){.after[1] = step - 1}),
                       &shape);
}

static GEStatus expand_strided_slice_grad(GEContext *context) {
    GEValue *dy = input(context, 4);
    GEShape shape, sliced;
    Selection selection;
    TRY(read_shape(context, 0, &shape));
    TRY(require_valid_shape(context, &shape));
    TRY(select_strided(context, &shape, &selection, &sliced));
    REQUIRE(context, GEShapeEqual(dy->shape, &sliced), "expected dy of shape %s, got %s", SHAPE_TEXT(&sliced),
            SHAPE_TEXT(dy->shape));
    if (!dy->elements) return GEContextSetOutput(context, 0, add_zeros(context, dy->dtype, &shape));

    Selection forwards = select_all(&selection.shape);
    Padding padding = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t last = selection.shape.dims[axis] - 1, *step = &selection.steps[axis];
        padding.before[axis] = selection.starts[axis] + MIN(last * *step, 0);
        if (*step < 0) forwards.starts[axis] = last, forwards.steps[axis] = -1, *step = -*step;
        padding.after[axis] = shape.dims[axis] - padding.before[axis] - (last + 1) * *step;
    }
    dy = add_slice(context, add_reshape(context, dy, &selection.shape), &forwards);
    for (int axis = shape.rank - 1; axis >= 0; axis--) dy = add_spread(context, dy, axis, selection.steps[axis]);
    return GEContextSetOutput(context, 0, add_pad(context, dy, &padding));
}

#define MASKS                                                                                                          \
    .attrs = "begin_mask: Int = 0, end_mask: Int = 0, ellipsis_mask: Int = 0, new_axis_mask: Int = 0, "                \
             "shrink_axis_mask: Int = 0"

enum { HAS_AXES = 1 };

const GEOpDef slice_ops[] = {
    GE_OP_DEF("Slice", .summary = "size elements from offsets on, along each axis; a size of -1 takes the rest.",
              .inputs = "x, offsets, size", .outputs = "y", .value_inputs = "offsets, size", .expand = expand_slice),
    GE_OP_DEF("StridedSlice",
              .summary = "Indexes x as Python's begin:end:stride does; bit i of each mask changes entry i.",
              .inputs = "x, begin, end, strides", .outputs = "y", MASKS, .value_inputs = "begin, end, strides",
              .expand = expand_strided_slice),
    GE_OP_DEF("StridedSliceV2", .summary = "StridedSlice with optional axes and strides.",
              .inputs = "x, begin, end, axes?, strides?", .outputs = "y", MASKS,
              .value_inputs = "begin, end, axes, strides", .variant = HAS_AXES, .expand = expand_strided_slice),
    GE_OP_DEF("StridedSliceGrad", .summary = "Zeros of the given shape, with dy where StridedSlice would read.",
              .inputs = "shape, begin, end, strides, dy", .outputs = "output", MASKS,
              .value_inputs = "shape, begin, end, strides", .expand = expand_strided_slice_grad),

    GE_OP_DEF("OnnxSlice", .summary = "ONNX Slice: starts, ends and steps along the listed axes.",
              .inputs = "data, starts?, ends?, axes?, steps?", .outputs = "output",
              .attrs = "starts: ListInt?, ends: ListInt?, axes: ListInt?", .value_inputs = "starts, ends, axes, steps",
              .expand = expand_onnx_slice),
    {0},
};
