/* ONNX Unique, by a stable radix sort of the slices. */
#include "ops/movement/positions.h"

#include <math.h>
#include <string.h>

enum { OUT_VALUES, OUT_INDICES, OUT_INVERSE, OUT_COUNTS, OUTPUT_COUNT };

typedef struct {
    const IndexKernels *kernels;
    GEShape shape;
    GEDataType dtype;
    int axis;
    bool is_sorted;
    size_t outer, count, inner;
} UniqueTiling;

typedef struct {
    uint64_t key;
    size_t slice;
} Entry;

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
    UniqueTiling tiling = {index_kernels(isa_of(context)), .dtype = input(context, 0)->dtype,
                           .is_sorted = GEContextGetInt(context, "sorted")};
    TRY(find_axis(context, &tiling.shape, &tiling.axis));
    tiling.outer = shape_product(&tiling.shape, 0, tiling.axis);
    tiling.count = (size_t)tiling.shape.dims[tiling.axis];
    tiling.inner = shape_product(&tiling.shape, tiling.axis + 1, tiling.shape.rank);
    size_t bytes;
    REQUIRE(context, !__builtin_mul_overflow(tiling.count, 2 * sizeof(Entry), &bytes), "the shape %s is too large",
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

/* Sorts by one byte of the keys, from `entries` into `sorted`. */
static void sort_by_digit(const Entry *entries, Entry *sorted, size_t count, int shift) {
    size_t starts[256] = {0};
    for (size_t i = 0; i < count; i++) starts[entries[i].key >> shift & 255]++;
    for (size_t digit = 0, total = 0; digit < COUNT_OF(starts); digit++) {
        total += starts[digit];
        starts[digit] = total - starts[digit];
    }
    for (size_t i = 0; i < count; i++) sorted[starts[entries[i].key >> shift & 255]++] = entries[i];
}

/* Returns the half of the workspace that holds the sorted slices, with the keys of their first column. */
static Entry *sort_slices(const UniqueTiling *tiling, const void *x, Entry *workspace) {
    Entry *entries = workspace, *spare = workspace + tiling->count;
    for (size_t i = 0; i < tiling->count; i++) entries[i] = (Entry){0, i};
    for (size_t column = tiling->outer * tiling->inner; column--;) {
        uint64_t varying = 0;
        for (size_t i = 0; i < tiling->count; i++) {
            entries[i].key = key_of(tiling, x, entries[i].slice, column);
            varying |= entries[i].key ^ entries[0].key;
        }
        for (int shift = 0; shift < 64; shift += 8) {
            if (!(varying >> shift & 255)) continue;
            sort_by_digit(entries, spare, tiling->count, shift);
            Entry *sorted = spare;
            spare = entries;
            entries = sorted;
        }
    }
    return entries;
}

static bool are_equal(const UniqueTiling *tiling, const void *x, Entry a, Entry b) {
    bool equal = a.key == b.key;
    for (size_t column = 1; equal && column < tiling->outer * tiling->inner; column++)
        equal = key_of(tiling, x, a.slice, column) == key_of(tiling, x, b.slice, column);
    return equal;
}

static GEStatus run_unique(GEContext *context, size_t block) {
    const UniqueTiling *tiling = GEContextGetTilingData(context);
    const void *x = GEContextGetInputData(context, 0);
    int64_t *firsts = GEContextGetOutputData(context, OUT_INDICES),
            *inverse = GEContextGetOutputData(context, OUT_INVERSE);
    int64_t *counts = GEContextGetOutputData(context, OUT_COUNTS);
    const Entry *entries = sort_slices(tiling, x, GEContextGetWorkspace(context));

    /* `inverse` first holds the first slice that equals each slice, which either order then visits before the others.
     */
    for (size_t i = 0, first = 0; i < tiling->count; i++) {
        if (first != i && !are_equal(tiling, x, entries[first], entries[i])) first = i;
        inverse[entries[i].slice] = (int64_t)entries[first].slice;
    }
    int64_t found = 0;
    for (size_t i = 0; i < tiling->count; i++) {
        int64_t slice = (int64_t)(tiling->is_sorted ? entries[i].slice : i);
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
