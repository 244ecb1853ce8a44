/* Reading at indices. */
#include "ops/movement/copy.h"
#include "ops/movement/positions.h"

#include <inttypes.h>

typedef struct {
    const IndexKernels *kernels;
    BatchedPicks all;
    Split cells;
    size_t cells_per_pass, cell_elements;
} GatherTiling;

static GEStatus infer_gather(GEContext *context) {
    Lookup lookup = node_lookup(context);
    return picked_shape(context, FIRST_INPUT_SHAPE(context), &lookup, GEContextGetOutputShape(context, 0));
}

static GEStatus tile_gather(GEContext *context) {
    GatherTiling tiling = {index_kernels(isa_of(context)), node_picks(context, node_lookup(context))};
    const Picks *picks = &tiling.all.picks;
    tiling.cells = split_work(context, picks->rows * picks->count, copy_nanoseconds(picks->cell), 1);
    tiling.cells_per_pass = divide_up(tile_budget(GEContextGetPlatformInfo(context)), picks->cell);
    tiling.cell_elements = picks->cell / dtype_size(input(context, 0)->dtype);
    return launch_split(context, tiling.cells, &tiling, sizeof tiling);
}

static GEStatus run_gather(GEContext *context, size_t block) {
    const GatherTiling *tiling = GEContextGetTilingData(context);
    const char *x = GEContextGetInputData(context, 0);
    const int64_t *positions = GEContextGetInputData(context, 1);
    char *y = GEContextGetOutputData(context, 0);
    Range range = split_range(tiling->cells, block);
    for (size_t done = range.start, width = tiling->all.picks.count; done < range.end;) {
        size_t row = done / width, column = done % width, limit = MIN(range.end - done, tiling->cells_per_pass);
        Picks picks = picks_from(&tiling->all, positions, row, column || limit < width ? 1 : limit / width);
        picks.positions += column;
        picks.count = MIN(width - column, limit);
        tiling->kernels->gather(&picks, y + done * picks.cell, x + row * picks.slots * picks.cell);
        GEContextRunTail(context, done * tiling->cell_elements, picks.rows * picks.count * tiling->cell_elements);
        done += picks.rows * picks.count;
    }
    return GE_SUCCESS;
}

static GEValue *add_gather(GEContext *context, GEValue *x, const Lookup *lookup) {
    return GEContextAddOp(context, "_Gather", GE_VALUES(x, lookup->positions), GE_ATTRS(LOOKUP_ATTRS(lookup)));
}

/* Whether the indices are constant, in range and evenly spaced. If so, selects them. */
static bool select_indices(GEContext *context, int axis, bool wraps, Selection *selection) {
    const GEValue *indices = input(context, 1);
    if (!indices->is_constant || !indices->elements || !dtype_in(indices->dtype, GE_DTYPES_INDEX)) return false;
    const GETensor *tensor = GEContextGetInputTensor(context, 1);
    if (!tensor) return false;
    int64_t dim = selection->shape.dims[axis], previous = 0;
    for (size_t i = 0; i < indices->elements; i++) {
        int64_t index = element_get_integer(indices->dtype, GETensorGetData(tensor), i);
        if (index < 0 && wraps) index += dim;
        if (index < 0 || index >= dim) return false;
        if (i == 0) selection->starts[axis] = index;
        if (i == 1) selection->steps[axis] = index - previous;
        if (i && (index == previous || index - previous != selection->steps[axis])) return false;
        previous = index;
    }
    selection->shape.dims[axis] = (int64_t)indices->elements;
    return true;
}

static GEStatus gather_along(GEContext *context, int axis, int batch_rank, bool wraps) {
    GEValue *x = input(context, 0), *indices = input(context, 1);
    Selection selection = select_all(x->shape);
    GEShape shape;
    Lookup lookup = {indices, batch_rank, axis, axis + 1};
    TRY(picked_shape(context, x->shape, &lookup, &shape));
    if (!batch_rank && select_indices(context, axis, wraps, &selection))
        return set_output_by_rank(context, add_regrouped(context, add_slice(context, x, &selection), &shape));
    lookup.positions = add_checked_indices(context, indices, x->shape->dims[axis], 1, wraps);
    return set_output_by_rank(context, add_gather(context, x, &lookup));
}

static GEStatus expand_gather_v2(GEContext *context) {
    int axis, index_rank = input(context, 1)->shape->rank;
    TRY(read_axis(context, 2, FIRST_INPUT_SHAPE(context)->rank, &axis));
    int64_t given = GEContextGetInt(context, "batch_dims"), batch_rank = given < 0 ? given + index_rank : given;
    REQUIRE(context, batch_rank >= 0 && batch_rank <= MIN(axis, index_rank),
            "expected batch_dims from 0 to %d, got %" PRId64, MIN(axis, index_rank), given);
    return gather_along(context, axis, (int)batch_rank, GEContextGetBool(context, "negative_index_support"));
}

static GEStatus expand_onnx_gather(GEContext *context) {
    int axis;
    TRY(attr_axis(context, "axis", FIRST_INPUT_SHAPE(context)->rank, &axis));
    return gather_along(context, axis, 0, true);
}

enum { ONNX_FORM = 1 };

static GEStatus expand_gather_elements(GEContext *context) {
    GEValue *x = input(context, 0);
    Lookup lookup;
    int axis;
    TRY(attr_axis(context, variant_of(context) == ONNX_FORM ? "axis" : "dim", x->shape->rank, &axis));
    TRY(look_up_elements(context, x->shape, input(context, 1), axis, &lookup));
    return set_output_like(context, 0, add_gather(context, x, &lookup), 0);
}

static GEStatus expand_gather_nd(GEContext *context) {
    GEValue *x = input(context, 0);
    Lookup lookup;
    bool wraps = variant_of(context) == ONNX_FORM || GEContextGetBool(context, "negative_index_support");
    TRY(look_up_tuples(context, x->shape, input(context, 1), GEContextGetInt(context, "batch_dims"), wraps, &lookup));
    return set_reshaped_output(context, add_gather(context, x, &lookup));
}

static GEStatus expand_reverse_sequence(GEContext *context) {
    GEValue *x = input(context, 0), *lengths = input(context, 1);
    int64_t batch = GEContextGetInt(context, "batch_axis"), time = GEContextGetInt(context, "time_axis");
    REQUIRE(context, (batch == 0 && time == 1) || (batch == 1 && time == 0),
            "expected batch_axis and time_axis to be 0 and 1, got %" PRId64 " and %" PRId64, batch, time);
    REQUIRE(context, x->shape->rank >= 2 && GEShapeEqual(lengths->shape, &GE_SHAPE(x->shape->dims[batch])),
            "lengths of shape %s do not fit shape %s", SHAPE_TEXT(lengths->shape), SHAPE_TEXT(x->shape));
    TRY(require_valid_shape(context, x->shape));
    GEShape grid = GE_SHAPE(x->shape->dims[0], x->shape->dims[1]), each = grid;
    each.dims[time] = 1;
    lengths = add_checked_indices(context, add_reshape(context, lengths, &each), grid.dims[time] + 1, 1, false);

    GEValue *steps = add_axis_indices(context, &grid, (int)time, 1);
    GEValue *mirrored = GE_APPLY(context, "Sub", lengths, GE_APPLY(context, "Add", steps, add_integer(context, 1)));
    Lookup lookup;
    GEValue *sources = GE_APPLY(context, "SelectV2", GE_APPLY(context, "Less", steps, lengths), mirrored, steps);
    TRY_ADDED(context);
    TRY(look_up_elements(context, &grid, sources, (int)time, &lookup));
    return GEContextSetOutput(context, 0, add_gather(context, x, &lookup));
}

const GEOpDef gather_ops[] = {
    GE_OP_DEF("_Gather", .inputs = "x, positions", .outputs = "y", .attrs = LOOKUP_PROTOTYPE, .flags = GE_OP_TAKES_TAIL,
              .infer_shape = infer_gather, .tiling = tile_gather, .kernel = run_gather),
    GE_OP_DEF("GatherV2", .summary = "The slices of x at the indices along an axis.", .inputs = "x, indices, axis",
              .outputs = "y",
              .attrs = "batch_dims: Int = 0, is_preprocessed: Bool = false, negative_index_support: Bool = false",
              .value_inputs = "axis", .expand = expand_gather_v2),
    GE_OP_DEF("GatherElements",
              .summary = "An element of x for each index, which replaces its own coordinate on axis dim.",
              .inputs = "x, index", .outputs = "y", .attrs = "dim: Int = 0", .expand = expand_gather_elements),
    GE_OP_DEF("GatherNd", .summary = "The slices of x at tuples of indices into its first axes.",
              .inputs = "x, indices", .outputs = "y", .attrs = "negative_index_support: Bool = false",
              .expand = expand_gather_nd),

    GE_OP_DEF("OnnxGather", .summary = "ONNX Gather: the slices at the indices along an axis.",
              .inputs = "data, indices", .outputs = "output", .attrs = "axis: Int = 0", .expand = expand_onnx_gather),
    GE_OP_DEF("OnnxGatherElements", .summary = "ONNX GatherElements: an element for each index.",
              .inputs = "data, indices", .outputs = "output", .attrs = "axis: Int = 0", .variant = ONNX_FORM,
              .expand = expand_gather_elements),
    GE_OP_DEF("OnnxGatherND", .summary = "ONNX GatherND: the slices at tuples of indices.", .inputs = "data, indices",
              .outputs = "output", .attrs = "batch_dims: Int = 0", .variant = ONNX_FORM, .expand = expand_gather_nd),
    GE_OP_DEF("OnnxReverseSequence", .summary = "ONNX ReverseSequence: reverses the start of each sequence of a batch.",
              .inputs = "input, sequence_lens", .outputs = "y", .attrs = "batch_axis: Int = 1, time_axis: Int = 0",
              .expand = expand_reverse_sequence),
    {0},
};
