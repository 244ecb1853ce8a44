/* Writing at indices. Updates of one element apply in the order of their indices. */
#include "ops/elementwise/element.h"
#include "ops/movement/copy.h"
#include "ops/movement/positions.h"

#include <inttypes.h>
#include <string.h>

/* A block owns a range of the result's cells, and applies the updates that fall into it. */
typedef struct {
    ScatterKernel kernel;
    BatchedPicks all;
    Split cells;
    size_t rows_per_pass;
} ScatterTiling;

static GEStatus tile_updates(GEContext *context, Lookup lookup) {
    const GEPlatformInfo *platform = GEContextGetPlatformInfo(context);
    Combine combine = (Combine)GEContextGetInt(context, "combine");
    ScatterTiling tiling = {index_kernels(platform->isa)->scatter(combine, input(context, 0)->dtype),
                            node_picks(context, lookup)};
    const Picks *picks = &tiling.all.picks;

    /* Blocks that share a row each read all its positions, which pays only if the cells outweigh them. */
    size_t row_bytes = picks->slots * picks->cell, moved = row_bytes + picks->count * picks->cell;
    bool shares_rows = picks->rows < 2 * platform->core_count && moved >= picks->count * 2 * CACHE_LINE;
    double nanoseconds = copy_nanoseconds(row_bytes) + (double)picks->count * copy_nanoseconds(picks->cell);
    tiling.cells = split_work(context, picks->rows * picks->slots, nanoseconds / (double)picks->slots,
                              shares_rows ? divide_up(picks->slots, platform->core_count) : picks->slots);
    tiling.rows_per_pass = divide_up(tile_budget(platform), row_bytes);
    return launch_split(context, tiling.cells, &tiling, sizeof tiling);
}

static GEStatus tile_scatter(GEContext *context) { return tile_updates(context, node_lookup(context)); }

static GEStatus run_scatter(GEContext *context, size_t block) {
    const ScatterTiling *tiling = GEContextGetTilingData(context);
    const char *x = GEContextGetInputData(context, 0), *updates = GEContextGetInputData(context, 2);
    const int64_t *positions = GEContextGetInputData(context, 1);
    char *y = GEContextGetOutputData(context, 0);
    Range range = split_range(tiling->cells, block);
    for (size_t done = range.start, slots = tiling->all.picks.slots; done < range.end;) {
        size_t row = done / slots, first = done % slots, width = MIN(slots - first, range.end - done);
        size_t limit = width < slots ? 1 : MIN((range.end - done) / slots, tiling->rows_per_pass);
        Picks picks = picks_from(&tiling->all, positions, row, limit);
        if (y != x) memcpy(y + done * picks.cell, x + done * picks.cell, picks.rows * width * picks.cell);
        tiling->kernel(&picks, y + row * slots * picks.cell, updates + row * picks.count * picks.cell, first,
                       first + width);
        done += picks.rows * width;
    }
    return GE_SUCCESS;
}

static GEStatus check_updates(const GEContext *context, const GEValue *x, const Lookup *lookup,
                              const GEValue *updates) {
    TRY_ADDED(context);
    GEShape expected;
    TRY(picked_shape(context, x->shape, lookup, &expected));
    REQUIRE(context, GEShapeEqual(updates->shape, &expected) && updates->dtype == x->dtype,
            "expected %s updates of shape %s, got %s of shape %s", GEDataTypeName(x->dtype), SHAPE_TEXT(&expected),
            GEDataTypeName(updates->dtype), SHAPE_TEXT(updates->shape));
    REQUIRE(context, x->elements || !updates->elements, "every index is out of range for the empty shape %s",
            SHAPE_TEXT(x->shape));
    return GE_SUCCESS;
}

GEStatus scatter_into(GEContext *context, GEValue **x, const Lookup *lookup, GEValue *updates, Combine combine) {
    TRY(check_updates(context, *x, lookup, updates));
    if (!updates->elements) return GE_SUCCESS;
    GEDataType dtype = (*x)->dtype, computed = combine == COMBINE_NONE ? dtype : compute_dtype(dtype);
    GEValue *y = GEContextAddOp(
        context, "_Scatter",
        GE_VALUES(add_cast(context, *x, computed), lookup->positions, add_cast(context, updates, computed)),
        GE_ATTRS(LOOKUP_ATTRS(lookup), GE_INT("combine", combine)));
    *x = add_cast(context, y, dtype);
    return context->ir->status;
}

static GEStatus set_scattered(GEContext *context, GEValue *x, const Lookup *lookup, GEValue *updates, Combine combine) {
    TRY(scatter_into(context, &x, lookup, updates, combine));
    return GEContextSetOutput(context, 0, x);
}

static GEStatus set_reduced(GEContext *context, GEValue *x, const Lookup *lookup) {
    int combine = COMBINE_NONE;
    if (GEContextGetAttr(context, "reduction"))
        TRY(attr_choice(context, "reduction", CHOICES("none", "add", "mul", "max", "min"), &combine));
    return set_scattered(context, x, lookup, input(context, 2), (Combine)combine);
}

static GEStatus expand_scatter_elements(GEContext *context) {
    GEValue *x = input(context, 0);
    Lookup lookup;
    int axis;
    TRY(attr_axis(context, "axis", x->shape->rank, &axis));
    TRY(look_up_elements(context, x->shape, input(context, 1), axis, &lookup));
    return set_reduced(context, x, &lookup);
}

enum { WRAPS = 1 };

static GEStatus expand_scatter_nd(GEContext *context) {
    GEValue *x = input(context, 0);
    Lookup lookup;
    TRY(look_up_tuples(context, x->shape, input(context, 1), 0, variant_of(context) == WRAPS, &lookup));
    return set_reduced(context, x, &lookup);
}

/* The node stays, so that its kernel touches only the listed slices of the variable. It reads positions in place of the
 * indices, and so cannot fail. */
static GEStatus expand_scatter_nd_update(GEContext *context) {
    GEValue *x = input(context, 0);
    Lookup lookup;
    TRY(check_operand(context, x));
    TRY(look_up_tuples(context, x->shape, input(context, 1), 0, false, &lookup));
    TRY(check_updates(context, x, &lookup, input(context, 2)));
    context->node->inputs[1] = lookup.positions;
    return GE_SUCCESS;
}

static GEStatus tile_scatter_nd_update(GEContext *context) {
    int slice_rank = input(context, 2)->shape->rank - input(context, 1)->shape->rank;
    return tile_updates(context, (Lookup){input(context, 1), .end = FIRST_INPUT_SHAPE(context)->rank - slice_rank});
}

static GEStatus expand_unsorted_segment_sum(GEContext *context) {
    GEValue *x = input(context, 0), *ids = input(context, 1);
    GEShape leading = *x->shape, shape = {.rank = 1};
    leading.rank = MIN(leading.rank, ids->shape->rank);
    REQUIRE(context, GEShapeEqual(&leading, ids->shape), "expected the shape %s of segment_ids to start that of x, %s",
            SHAPE_TEXT(ids->shape), SHAPE_TEXT(x->shape));
    TRY(read_integer(context, 2, &shape.dims[0]));
    TRY(append_dims(context, &shape, x->shape->dims + leading.rank, x->shape->rank - leading.rank));
    TRY(require_valid_shape(context, &shape));
    Lookup lookup = {add_checked_indices(context, ids, shape.dims[0], 1, false), .end = 1};
    return set_scattered(context, add_zeros(context, x->dtype, &shape), &lookup, x, COMBINE_ADD);
}

static GEStatus expand_tensor_scatter(GEContext *context) {
    GEValue *cache = input(context, 0), *update = input(context, 1), *starts = input(context, 2);
    int axis, is_circular;
    TRY(attr_axis(context, "axis", cache->shape->rank, &axis));
    TRY(attr_choice(context, "mode", CHOICES("linear", "circular"), &is_circular));
    REQUIRE(context, axis > 0, "expected an axis other than that of the batch");
    int64_t batch = cache->shape->dims[0], capacity = cache->shape->dims[axis];
    REQUIRE(context, update->shape->rank == cache->shape->rank && update->shape->dims[axis] <= capacity,
            "an update of shape %s does not fit shape %s", SHAPE_TEXT(update->shape), SHAPE_TEXT(cache->shape));
    REQUIRE(context, !starts || GEShapeEqual(starts->shape, &GE_SHAPE(batch)),
            "expected %" PRId64 " write indices, got shape %s", batch, SHAPE_TEXT(starts->shape));

    starts = starts ? add_reshape(context, starts, &GE_SHAPE(batch, 1))
                    : add_zeros(context, GE_DT_INT64, &GE_SHAPE(batch, 1));
    GEValue *indices = GE_APPLY(context, "Add", starts, add_sequence(context, 0, 1, update->shape->dims[axis]));
    if (is_circular) indices = GE_APPLY(context, "FloorMod", indices, add_integer(context, capacity));
    Lookup lookup = {add_checked_indices(context, indices, capacity, 1, false), 1, axis, axis + 1};
    return set_scattered(context, cache, &lookup, update, COMBINE_NONE);
}

#define SCATTER_ELEMENTS .inputs = "data, indices, updates", .outputs = "y", .expand = expand_scatter_elements
#define REDUCTION "reduction: String = \"none\""

const GEOpDef scatter_ops[] = {
    GE_OP_DEF("_Scatter", .inputs = "x, positions, updates", .outputs = "y", .attrs = LOOKUP_PROTOTYPE ", combine: Int",
              .flags = GE_OP_IN_PLACE, .infer_shape = GEInferShapeSameAsInput, .tiling = tile_scatter,
              .kernel = run_scatter),
    GE_OP_DEF("ScatterElements",
              .summary =
                  "data with the elements that GatherElements would read replaced, or reduced by add, mul, max or min.",
              SCATTER_ELEMENTS, .attrs = "axis: Int = 0, " REDUCTION),
    GE_OP_DEF("TensorScatterUpdate", .summary = "x with the slices at tuples of indices replaced.",
              .inputs = "x, indices, updates", .outputs = "y", .expand = expand_scatter_nd),
    GE_OP_DEF("ScatterNdUpdate", .summary = "Replaces the slices of a variable at tuples of indices.",
              .inputs = "var, indices, updates", .outputs = "var", .attrs = "use_locking: Bool = false",
              .infer_shape = GEInferShapeSameAsInput, .expand = expand_scatter_nd_update,
              .tiling = tile_scatter_nd_update, .kernel = run_scatter),
    GE_OP_DEF("UnsortedSegmentSum", .summary = "Sums the slices of x that have the same segment id.",
              .inputs = "x, segment_ids, num_segments", .outputs = "y",
              .attrs = "is_preprocessed: Bool = false, check_ids: Bool = false", .value_inputs = "num_segments",
              .dtypes = GE_DTYPES_NUMBER, .expand = expand_unsorted_segment_sum),

    GE_OP_DEF("OnnxScatter", .summary = "ONNX Scatter: the older name of ScatterElements.", SCATTER_ELEMENTS,
              .attrs = "axis: Int = 0"),
    GE_OP_DEF("OnnxScatterElements", .summary = "ONNX ScatterElements: updates an element for each index.",
              SCATTER_ELEMENTS, .attrs = "axis: Int = 0, " REDUCTION),
    GE_OP_DEF("OnnxScatterND", .summary = "ONNX ScatterND: updates the slices at tuples of indices.",
              .inputs = "data, indices, updates", .outputs = "output", .attrs = REDUCTION, .variant = WRAPS,
              .expand = expand_scatter_nd),
    GE_OP_DEF("OnnxTensorScatter", .summary = "ONNX TensorScatter: writes new steps into each sequence of a cache.",
              .inputs = "past_cache, update, write_indices?", .outputs = "present_cache",
              .attrs = "axis: Int = -2, mode: String = \"linear\"", .expand = expand_tensor_scatter),
    {0},
};
