#include "ops/movement/positions.h"

#include <inttypes.h>

typedef struct {
    const IndexKernels *kernels;
    IndexRule rule;
    Split split;
    GEDataType dtype;
    size_t index_size;
} PositionsTiling;

static GEStatus infer_positions(GEContext *context) {
    GEShape *shape = GEContextGetOutputShape(context, 0);
    *shape = *FIRST_INPUT_SHAPE(context);
    shape->rank -= GEContextGetBool(context, "tuples");
    return GE_SUCCESS;
}

static GEStatus tile_positions(GEContext *context) {
    Integers bounds = attr_integers(context, "bounds"), strides = attr_integers(context, "strides");
    GEDataType dtype = input(context, 0)->dtype;
    PositionsTiling tiling = {
        index_kernels(isa_of(context)),
        {.length = bounds.count, .wraps = GEContextGetBool(context, "wraps")},
        split_work(context, context->node->outputs[0].elements, 0.4 * (double)bounds.count, CACHE_LINE),
        dtype,
        dtype_size(dtype)};
    for (size_t i = 0; i < bounds.count; i++)
        tiling.rule.bounds[i] = bounds.items[i], tiling.rule.strides[i] = strides.items[i];
    return launch_split(context, tiling.split, &tiling, sizeof tiling);
}

/* Names the first bad index of all, whichever block met one. */
static GEStatus report_bad_index(GEContext *context, const PositionsTiling *tiling) {
    const IndexRule *rule = &tiling->rule;
    for (size_t i = 0; i < tiling->split.count * rule->length; i++) {
        int64_t index = element_get_integer(tiling->dtype, GEContextGetInputData(context, 0), i);
        int64_t bound = rule->bounds[i % rule->length], lowest = rule->wraps ? -bound : 0;
        REQUIRE(context, index >= lowest && index < bound,
                "index %" PRId64 " is out of range: expected %" PRId64 " to %" PRId64, index, lowest, bound - 1);
    }
    return GEContextFail(context, "the indices changed during the run");
}

static GEStatus run_positions(GEContext *context, size_t block) {
    const PositionsTiling *tiling = GEContextGetTilingData(context);
    Range range = split_range(tiling->split, block);
    const char *indices = GEContextGetInputData(context, 0);
    int64_t *positions = GEContextGetOutputData(context, 0);
    bool is_valid = tiling->kernels->resolve(&tiling->rule, positions + range.start,
                                             indices + range.start * tiling->rule.length * tiling->index_size,
                                             tiling->index_size, range.end - range.start);
    return is_valid ? GE_SUCCESS : report_bad_index(context, tiling);
}

static GEValue *add_resolved(GEContext *context, GEValue *indices, Integers bounds, const int64_t *strides, bool tuples,
                             bool wraps) {
    if (indices && !dtype_in(indices->dtype, GE_DTYPES_INDEX)) {
        GEStatus status =
            GEContextFail(context, "expected int32 or int64 indices, got %s", GEDataTypeName(indices->dtype));
        return ir_record(context->ir, status), NULL;
    }
    return GEContextAddOp(context, "_Positions", &indices, 1,
                          GE_ATTRS(GE_INT_LIST("bounds", bounds.items, bounds.count),
                                   GE_INT_LIST("strides", strides, bounds.count), GE_BOOL("tuples", tuples),
                                   GE_BOOL("wraps", wraps)));
}

GEValue *add_checked_indices(GEContext *context, GEValue *indices, int64_t bound, int64_t stride, bool wraps) {
    return add_resolved(context, indices, (Integers){&bound, 1}, &stride, false, wraps);
}

GEStatus look_up_tuples(GEContext *context, const GEShape *shape, GEValue *indices, int64_t batch_rank, bool wraps,
                        Lookup *out_lookup) {
    const GEShape *tuples = indices->shape;
    REQUIRE(context, batch_rank >= 0 && batch_rank < tuples->rank,
            "expected indices of more than %" PRId64 " axes, got shape %s", batch_rank, SHAPE_TEXT(tuples));
    int64_t length = tuples->dims[tuples->rank - 1], strides[GE_MAX_RANK];
    REQUIRE(context, length <= shape->rank - batch_rank, "tuples of %" PRId64 " indices are too long for shape %s",
            length, SHAPE_TEXT(shape));
    GEShape indexed = *shape;
    indexed.rank = (int)(batch_rank + length);
    dense_strides(&indexed, strides);
    Integers bounds = {shape->dims + batch_rank, (size_t)length};
    *out_lookup = (Lookup){add_resolved(context, indices, bounds, strides + batch_rank, true, wraps), (int)batch_rank,
                           (int)batch_rank, indexed.rank};
    return context->ir->status;
}

GEStatus look_up_elements(GEContext *context, const GEShape *shape, GEValue *indices, int axis, Lookup *out_lookup) {
    const GEShape *picked = indices->shape;
    bool fits = picked->rank == shape->rank;
    for (int i = 0; i < shape->rank && fits; i++) fits = i == axis || picked->dims[i] <= shape->dims[i];
    REQUIRE(context, fits, "indices of shape %s do not fit shape %s", SHAPE_TEXT(picked), SHAPE_TEXT(shape));

    int64_t strides[GE_MAX_RANK];
    dense_strides(shape, strides);
    int batch_rank = 0;
    while (batch_rank < axis && picked->dims[batch_rank] == shape->dims[batch_rank]) batch_rank++;
    GEValue *positions = add_checked_indices(context, indices, shape->dims[axis], strides[axis], true);
    for (int i = batch_rank; i < shape->rank; i++)
        if (i != axis && picked->dims[i] > 1)
            positions = GE_APPLY(context, "Add", positions, add_axis_indices(context, picked, i, strides[i]));
    *out_lookup = (Lookup){positions, batch_rank, batch_rank, shape->rank};
    return context->ir->status;
}

GEStatus picked_shape(const GEContext *context, const GEShape *shape, const Lookup *lookup, GEShape *out_shape) {
    TRY_ADDED(context);
    const GEShape *listed = lookup->positions->shape;
    for (int axis = 0; axis < lookup->batch_rank; axis++)
        REQUIRE(context, listed->dims[axis] == shape->dims[axis],
                "expected a batch dim of %" PRId64 " in the indices, got %" PRId64, shape->dims[axis],
                listed->dims[axis]);
    *out_shape = *shape;
    out_shape->rank = lookup->first;
    TRY(append_dims(context, out_shape, listed->dims + lookup->batch_rank, listed->rank - lookup->batch_rank));
    return append_dims(context, out_shape, shape->dims + lookup->end, shape->rank - lookup->end);
}

Lookup node_lookup(const GEContext *context) {
    return (Lookup){input(context, 1), (int)GEContextGetInt(context, "batch_rank"),
                    (int)GEContextGetInt(context, "first"), (int)GEContextGetInt(context, "end")};
}

BatchedPicks node_picks(const GEContext *context, Lookup lookup) {
    const GEShape *shape = FIRST_INPUT_SHAPE(context), *listed = lookup.positions->shape;
    Picks picks = {.rows = shape_product(shape, 0, lookup.first),
                   .slots = shape_product(shape, lookup.first, lookup.end),
                   .count = shape_product(listed, lookup.batch_rank, listed->rank),
                   .cell = shape_product(shape, lookup.end, shape->rank) * dtype_size(input(context, 0)->dtype)};
    picks.positions_stride = picks.count;
    return (BatchedPicks){picks, shape_product(shape, lookup.batch_rank, lookup.first)};
}

Picks picks_from(const BatchedPicks *all, const int64_t *positions, size_t row, size_t limit) {
    Picks picks = all->picks;
    picks.positions = positions + row / all->rows_per_batch * picks.count;
    picks.rows = limit;
    if (all->rows_per_batch == 1) return picks;
    picks.rows = MIN(limit, all->rows_per_batch - row % all->rows_per_batch);
    picks.positions_stride = 0;
    return picks;
}

const GEOpDef positions_ops[] = {
    GE_OP_DEF("_Positions", .inputs = "indices", .outputs = "y",
              .attrs = "bounds: ListInt, strides: ListInt, tuples: Bool, wraps: Bool", .infer_data_type = infer_int64,
              .infer_shape = infer_positions, .tiling = tile_positions, .kernel = run_positions),
    {0},
};
