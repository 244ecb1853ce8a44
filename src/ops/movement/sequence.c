/* Evenly spaced numbers. */
#include "ops/movement/layout.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    uint64_t start, step; /* unsigned, since the product of step and index may wrap */
    Split split;
} SequenceTiling;

GEValue *add_sequence(GEContext *context, int64_t start, int64_t step, int64_t count) {
    return GEContextAddOp(context, "_Sequence", NULL, 0,
                          GE_ATTRS(GE_INT("start", start), GE_INT("step", step), GE_INT("count", count)));
}

static GEStatus infer_sequence(GEContext *context) {
    *GEContextGetOutputShape(context, 0) = GE_SHAPE(GEContextGetInt(context, "count"));
    return GE_SUCCESS;
}

static GEStatus tile_sequence(GEContext *context) {
    SequenceTiling tiling = {(uint64_t)GEContextGetInt(context, "start"), (uint64_t)GEContextGetInt(context, "step"),
                             split_work(context, context->node->outputs[0].elements, 0.3, CACHE_LINE)};
    return launch_split(context, tiling.split, &tiling, sizeof tiling);
}

static GEStatus run_sequence(GEContext *context, size_t block) {
    SequenceTiling tiling = *(const SequenceTiling *)GEContextGetTilingData(context);
    Range range = split_range(tiling.split, block);
    uint64_t *y = GEContextGetOutputData(context, 0);
    for (size_t i = range.start; i < range.end; i++) y[i] = tiling.start + i * tiling.step;
    return GE_SUCCESS;
}

static GEStatus expand_integer_range(GEContext *context, GEDataType dtype, bool is_closed) {
    int64_t start = 0, limit = 0, delta = 0;
    TRY(read_integer(context, 0, &start));
    TRY(read_integer(context, 1, &limit));
    TRY(read_integer(context, 2, &delta));
    REQUIRE(context, delta, "expected a delta other than 0");
    __int128 distance = delta > 0 ? (__int128)limit - start : (__int128)start - limit;
    __int128 step = delta > 0 ? delta : -(__int128)delta, count = MAX(distance + is_closed + step - 1, 0) / step;
    REQUIRE(context, count <= INT64_MAX, "the range from %" PRId64 " to %" PRId64 " is too long", start, limit);
    GEValue *sequence = add_sequence(context, start, delta, (int64_t)count);
    return GEContextSetOutput(context, 0, add_cast(context, sequence, dtype));
}

static GEStatus expand_range(GEContext *context) {
    bool is_closed = GEContextGetBool(context, "is_closed");
    GEDataType dtype =
        dtype_promote(dtype_promote(input(context, 0)->dtype, input(context, 1)->dtype), input(context, 2)->dtype);
    REQUIRE(context, dtype_in(dtype, GE_DTYPES_NUMBER), "expected start, limit and delta of one number type");
    if (dtype_in(dtype, GE_DTYPES_INTEGER)) return expand_integer_range(context, dtype, is_closed);

    double start = 0, limit = 0, delta = 0;
    TRY(read_real(context, 0, &start));
    TRY(read_real(context, 1, &limit));
    TRY(read_real(context, 2, &delta));
    double steps = (limit - start) / delta, count = is_closed ? floor(steps) + 1 : ceil(steps);
    REQUIRE(context, delta != 0 && count < 0x1p62, "the range from %g to %g in steps of %g has no end", start, limit,
            delta);
    GEValue *index = add_counting(context, GE_DT_DOUBLE, (int64_t)MAX(count, 0));
    GEValue *distance = GE_APPLY(context, "Mul", index, GEContextAddScalar(context, GE_DT_DOUBLE, delta));
    GEValue *y = GE_APPLY(context, "Add", distance, GEContextAddScalar(context, GE_DT_DOUBLE, start));
    return GEContextSetOutput(context, 0, add_cast(context, y, dtype));
}

#define RANGE                                                                                                          \
    .inputs = "start, limit, delta", .outputs = "y", .value_inputs = "start, limit, delta", .expand = expand_range

const GEOpDef sequence_ops[] = {
    GE_OP_DEF("_Sequence", .outputs = "y", .attrs = "start: Int, step: Int, count: Int", .infer_data_type = infer_int64,
              .infer_shape = infer_sequence, .tiling = tile_sequence, .kernel = run_sequence),
    GE_OP_DEF("Range", .summary = "start, start + delta, ... up to limit, which only is_closed includes.", RANGE,
              .attrs = "is_closed: Bool = false"),
    GE_OP_DEF("OnnxRange", .summary = "ONNX Range: start, start + delta, ... short of limit.", RANGE),
    {0},
};
