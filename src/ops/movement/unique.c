/* ONNX Unique, by a stable radix sort of the slices. */
#include "kernels/movement/index.h"
#include "kernels/reduce/rank.h"
#include "ops/movement/layout.h"

#include <math.h>
#include <string.h>

enum { OUT_VALUES, OUT_INDICES, OUT_INVERSE, OUT_COUNTS, OUTPUT_COUNT };

typedef struct {
    const IndexKernels *kernels;
    const RankKernels *rankers;
    GEShape shape;
    GEDataType dtype;
    int axis;
    bool is_sorted;
    size_t outer, count, inner;
} UniqueTiling;

static GEStatus find_axis(const GEContext *context, GEShape *out_shape, int *out_axis) {
    const GEValue *x = input(context, 0);
    *out_shape = GEContextGetAttr(context, "axis") ? *x->shape : GE_SHAPE((int64_t)x->elements);
    return attr_axis(context, "axis", out_shape->rank, out_axis);
}

static GEStatus infer_unique_dtype(GEContext *context) {
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        TRY(GEContextSetOutputDataType(context, i, i == OUT_VALUES ? input(context, 0)->dtype : GE_DT_INT64));
    return GE_SUCCESS;
}

static GEStatus infer_unique(GEContext *context) {
    GEShape *shape = GEContextGetOutputShape(context, OUT_VALUES);
    int axis;
    TRY(find_axis(context, shape, &axis));
    for (size_t i = OUT_INDICES; i < OUTPUT_COUNT; i++)
        *GEContextGetOutputShape(context, i) = GE_SHAPE(shape->dims[axis]);
    return GE_SUCCESS;
}

static GEStatus tile_unique(GEContext *context) {
    UniqueTiling tiling = {index_kernels(isa_of(context)), rank_kernels(isa_of(context)),
                           .dtype = input(context, 0)->dtype, .is_sorted = GEContextGetInt(context, "sorted")};
    TRY(find_axis(context, &tiling.shape, &tiling.axis));
    tiling.outer = input(context, 0)->elements ? shape_product(&tiling.shape, 0, tiling.axis) : 0;
    tiling.count = (size_t)tiling.shape.dims[tiling.axis];
    tiling.inner = shape_product(&tiling.shape, tiling.axis + 1, tiling.shape.rank);
    size_t bytes;
    REQUIRE(context, !__builtin_mul_overflow(tiling.count, 2 * sizeof(Ranked), &bytes), "the shape %s is too large",
            SHAPE_TEXT(&tiling.shape));
    GEContextSetWorkspaceSize(context, bytes);
    return GEContextSetTilingData(context, &tiling, sizeof tiling);
}

/* Keys order as the elements do. The two zeros are equal, and so are all NaNs, which come last. */
static uint64_t key_of(const UniqueTiling *tiling, const void *x, size_t slice, size_t column) {
    const uint64_t sign = UINT64_C(1) << 63;
    size_t index = (column / tiling->inner * tiling->count + slice) * tiling->inner + column % tiling->inner;
    if (!dtype_in(tiling->dtype, GE_DTYPES_FLOAT))
        return (uint64_t)element_get_integer(tiling->dtype, x, index) ^ (tiling->dtype == GE_DT_UINT64 ? 0 : sign);
    double value = element_get_real(tiling->dtype, x, index);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits & sign ? -bits : bits | sign;
}

/* Sorts by each column from the last, and so leaves the slices with the keys of their first. */
static void sort_slices(const UniqueTiling *tiling, const void *x, Ranked *entries) {
    for (size_t i = 0; i < tiling->count; i++) entries[i] = (Ranked){0, i};
    for (size_t column = tiling->outer * tiling->inner; column--;) {
        for (size_t i = 0; i < tiling->count; i++) entries[i].key = ~key_of(tiling, x, entries[i].index, column);
        tiling->rankers->sort(entries, entries + tiling->count, tiling->count);
    }
}

static bool are_equal(const UniqueTiling *tiling, const void *x, Ranked a, Ranked b) {
    bool equal = a.key == b.key;
    for (size_t column = 1; equal && column < tiling->outer * tiling->inner; column++)
        equal = key_of(tiling, x, a.index, column) == key_of(tiling, x, b.index, column);
    return equal;
}

static GEStatus run_unique(GEContext *context, size_t block) {
    const UniqueTiling *tiling = GEContextGetTilingData(context);
    const void *x = GEContextGetInputData(context, 0);
    int64_t *firsts = GEContextGetOutputData(context, OUT_INDICES);
    int64_t *inverse = GEContextGetOutputData(context, OUT_INVERSE);
    int64_t *counts = GEContextGetOutputData(context, OUT_COUNTS);
    Ranked *entries = GEContextGetWorkspace(context);
    sort_slices(tiling, x, entries);

    /* For now, `inverse` holds the first slice that equals each slice. Either order visits that before the others. */
    for (size_t i = 0, first = 0; i < tiling->count; i++) {
        if (first != i && !are_equal(tiling, x, entries[first], entries[i])) first = i;
        inverse[entries[i].index] = (int64_t)entries[first].index;
    }
    int64_t found = 0;
    for (size_t i = 0; i < tiling->count; i++) {
        int64_t slice = (int64_t)(tiling->is_sorted ? entries[i].index : i);
        bool is_new = inverse[slice] == slice;
        if (is_new) firsts[found] = slice, counts[found] = 0;
        inverse[slice] = is_new ? found++ : inverse[inverse[slice]];
        counts[inverse[slice]]++;
    }

    Picks picks = {tiling->outer, tiling->count, (size_t)found, tiling->inner * dtype_size(tiling->dtype), firsts};
    tiling->kernels->gather(&picks, GEContextGetOutputData(context, OUT_VALUES), x);
    GEShape shape = tiling->shape;
    shape.dims[tiling->axis] = found;
    TRY(GEContextSetOutputShape(context, OUT_VALUES, &shape));
    TRY(GEContextSetOutputShape(context, OUT_INDICES, &GE_SHAPE(found)));
    return GEContextSetOutputShape(context, OUT_COUNTS, &GE_SHAPE(found));
}

const GEOpDef unique_ops[] = {
    GE_OP_DEF("OnnxUnique",
              .summary = "ONNX Unique: the distinct elements or slices, with where and how often each occurs.",
              .inputs = "x", .outputs = "y, indices, inverse_indices, counts", .attrs = "axis: Int?, sorted: Int = 1",
              .computed_outputs = "y, indices, counts", .infer_data_type = infer_unique_dtype,
              .infer_shape = infer_unique, .tiling = tile_unique, .kernel = run_unique),
    {0},
};
