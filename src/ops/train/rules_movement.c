/* Gradient rules of the operators that only move elements. */
#include "ops/movement/positions.h"
#include "ops/train/gradient.h"

static GEValue *incoming(GEContext *context) { return GEContextGetOutputGradient(context, 0); }

/* ---- Any such operator ---- */

/* Runs the operator on the elements' numbers instead of their values, and adds each element of the gradient to the
 * place that it names. Number 0 stands for an element that comes from no input. */
static GEStatus trace_elements(GEContext *context, bool has_fill_value) {
    size_t count = context->node->input_count;
    GEValue **numbers = ARENA_NEW(&context->ir->scratch, GEValue *, 2 * count), **zeros = numbers + count;
    if (!numbers) return GE_MEMALLOC_FAILED;
    int64_t next = 1;
    for (size_t i = 0; i < count; i++) {
        GEValue *x = numbers[i] = zeros[i] = input(context, i);
        if (!x || !is_float(x)) continue;
        numbers[i] = add_reshape(context, add_sequence(context, next, 1, (int64_t)x->elements), x->shape);
        zeros[i] = add_zeros(context, GE_DT_INT64, x->shape);
        next += (int64_t)x->elements;
    }
    GEValue **traced = add_with_inputs(context, numbers);
    GEValue **filled = has_fill_value ? add_with_inputs(context, zeros) : NULL;
    TRY_ADDED(context);
    GEValue *sources = filled ? GE_APPLY(context, "Sub", *traced, *filled) : *traced;
    GEValue *sums = GE_APPLY(context, "UnsortedSegmentSum", add_incoming(context), sources, add_integer(context, next));
    for (size_t i = 0, start = 1; i < count; i++) {
        const GEValue *x = input(context, i);
        if (numbers[i] == x) continue;
        TRY(GEContextSetInputGradient(context, i, add_view(context, sums, x->shape, start)));
        start += x->elements;
    }
    return GE_SUCCESS;
}

static GEStatus traced_gradient(GEContext *context) { return trace_elements(context, false); }
static GEStatus onnx_pad_gradient(GEContext *context) { return trace_elements(context, true); }

/* ---- Shortcuts for the common ones ---- */

static GEStatus reshape_gradient(GEContext *context) { return set_reshaped_gradient(context, 0, incoming(context)); }
static GEStatus broadcast_gradient(GEContext *context) {
    return GEContextSetInputGradient(context, 0, incoming(context));
}

static GEStatus fill_gradient(GEContext *context) {
    return set_reshaped_gradient(context, 1, add_sum_to_shape(context, incoming(context), &(GEShape){0}));
}

static GEStatus transpose_gradient(GEContext *context) {
    int rank = input(context, 0)->shape->rank;
    int64_t inverse[GE_MAX_RANK];
    Integers perm;
    TRY(read_list(context, 1, "perm", &perm));
    for (int axis = 0; axis < rank; axis++)
        inverse[perm.count ? (perm.items[axis] + rank) % rank : rank - 1 - axis] = axis;
    return GEContextSetInputGradient(context, 0, add_permute(context, incoming(context), inverse));
}

static GEStatus slice_gradient(GEContext *context) {
    const GEShape *whole = input(context, 0)->shape, *part = GEContextGetOutputShape(context, 0);
    Integers offsets;
    Padding padding = {0};
    TRY(read_integers(context, 1, &offsets));
    if (offsets.count != (size_t)whole->rank) return traced_gradient(context);
    for (int axis = 0; axis < whole->rank; axis++) {
        padding.before[axis] = offsets.items[axis];
        padding.after[axis] = whole->dims[axis] - part->dims[axis] - offsets.items[axis];
    }
    return GEContextSetInputGradient(context, 0, add_pad(context, incoming(context), &padding));
}

static GEStatus strided_slice_gradient(GEContext *context) {
    Relative reverse = {"StridedSliceGrad",
                        {add_shape_of(context, input(context, 0)), input(context, 1), input(context, 2),
                         input(context, 3), incoming(context)}};
    return GEContextSetInputGradient(context, 0, add_relative(context, &reverse));
}

static GEStatus pad_gradient(GEContext *context) {
    GEValue *cropped = GE_APPLY(context, "Pad", incoming(context), GE_APPLY(context, "Neg", input(context, 1)));
    return GEContextSetInputGradient(context, 0, cropped);
}

/* The axis of an operator that joins or cuts, from its input or attribute. */
static GEStatus find_axis(GEContext *context, int rank, int *out_axis) {
    for (size_t i = 0; i < context->node->input_count; i++) {
        const char *name = node_input_name(context->node, i);
        if (!strcmp(name, "concat_dim") || !strcmp(name, "split_dim") || !strcmp(name, "axis"))
            return read_axis(context, i, rank, out_axis);
    }
    return attr_axis(context, GEContextGetAttr(context, "concat_dim") ? "concat_dim" : "axis", rank, out_axis);
}

static GEStatus join_gradient(GEContext *context) {
    int rank = GEContextGetOutputShape(context, 0)->rank, axis;
    int64_t start = 0;
    TRY(find_axis(context, rank, &axis));
    for (size_t i = 0; i < GEContextGetIrInputInstanceInfo(context, 0).count; i++) {
        const GEShape *part = input(context, i)->shape;
        int64_t length = part->rank < rank ? 1 : part->dims[axis];
        TRY(set_reshaped_gradient(context, i, add_axis_slice(context, incoming(context), axis, start, length)));
        start += length;
    }
    return GE_SUCCESS;
}

static GEStatus cut_gradient(GEContext *context) {
    size_t position = context->node->op->info.inputs[0].is_value, count = context->node->output_count;
    const GEShape *whole = input(context, position)->shape;
    int axis;
    TRY(find_axis(context, whole->rank, &axis));
    GEValue **parts = ARENA_NEW(&context->ir->scratch, GEValue *, count);
    if (!parts) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < count; i++) {
        const GEShape *part = GEContextGetOutputShape(context, i);
        GEShape shape = *whole;
        shape.dims[axis] = part->rank < whole->rank ? 1 : part->dims[axis];
        parts[i] = add_reshape(context, GEContextGetOutputGradient(context, i), &shape);
    }
    TRY_ADDED(context);
    return GEContextSetInputGradient(context, position, add_concat(context, parts, count, axis));
}

/* Adds whole slices at a time, as an embedding needs. */
static GEStatus gather_gradient(GEContext *context) {
    if (GEContextGetInt(context, "batch_dims")) return traced_gradient(context);
    const GEShape *shape = input(context, 0)->shape;
    int axis;
    TRY(find_axis(context, shape->rank, &axis));
    GEValue *indices = add_flat(context, input(context, 1));
    TRY_ADDED(context);
    GEValue *dy = RESHAPE(context, add_incoming(context), (int64_t)shape_product(shape, 0, axis),
                          (int64_t)indices->elements, (int64_t)shape_product(shape, axis + 1, shape->rank));
    GEValue *sums = GE_APPLY(context, "UnsortedSegmentSum", PERMUTE(context, dy, 1, 0, 2),
                             add_checked_indices(context, indices, shape->dims[axis], 1, true),
                             add_integer(context, shape->dims[axis]));
    return set_reshaped_gradient(context, 0, PERMUTE(context, sums, 1, 0, 2));
}

static GEStatus segment_sum_gradient(GEContext *context) {
    return GEContextSetInputGradient(
        context, 0, GE_APPLY(context, "GatherV2", incoming(context), input(context, 1), add_integer(context, 0)));
}

static GEStatus scatter_elements_gradient(GEContext *context) {
    const char *reduction = GEContextGetStr(context, "reduction");
    if (!strcmp(reduction, "none")) return traced_gradient(context);
    REQUIRE(context, !strcmp(reduction, "add"), "only reductions none and add have a gradient, got %s", reduction);
    TRY(GEContextSetInputGradient(context, 0, incoming(context)));
    return GEContextSetInputGradient(context, 2,
                                     GEContextAddOp(context, "GatherElements",
                                                    GE_VALUES(incoming(context), input(context, 1)),
                                                    GE_ATTRS(GE_INT("dim", GEContextGetInt(context, "axis")))));
}

static GEStatus top_k_gradient(GEContext *context) {
    const GEValue *x = input(context, 0);
    GEValue *operands[] = {add_zeros(context, x->dtype, x->shape), GEContextGetOutput(context, 1), incoming(context)};
    return GEContextSetInputGradient(context, 0,
                                     GEContextAddOp(context, "ScatterElements", operands, 3,
                                                    GE_ATTRS(GE_INT("axis", GEContextGetInt(context, "dim")))));
}

const GradientRule movement_gradient_rules[] = {
    {"Reshape Flatten Squeeze SqueezeV3 Unsqueeze UnsqueezeV3 ExpandDims OnnxReshape OnnxFlatten OnnxSqueeze "
     "OnnxUnsqueeze",
     reshape_gradient},
    {"BroadcastTo Expand OnnxExpand", broadcast_gradient},
    {"Fill", fill_gradient},
    {"Transpose OnnxTranspose", transpose_gradient},
    {"Slice", slice_gradient},
    {"StridedSlice", strided_slice_gradient},
    {"Pad", pad_gradient},
    {"OnnxPad", onnx_pad_gradient},
    {"ConcatV2 ConcatD Pack OnnxConcat", join_gradient},
    {"Split SplitV Unpack OnnxSplit", cut_gradient},
    {"GatherV2 OnnxGather", gather_gradient},
    {"UnsortedSegmentSum", segment_sum_gradient},
    {"ScatterElements OnnxScatterElements", scatter_elements_gradient},
    {"TopKV2", top_k_gradient},
    {"StridedSliceV2 PadV3 Tile Trilu DepthToSpace SpaceToDepth TransData GatherElements GatherNd "
     "TensorScatterUpdate OneHot ResizeNearestNeighborV2 OnnxSlice OnnxTile OnnxTrilu OnnxDepthToSpace "
     "OnnxSpaceToDepth OnnxGatherElements OnnxGatherND",
     traced_gradient},
    {"NonZero OnnxNonZero", GEGradientNone},
    {0},
};
