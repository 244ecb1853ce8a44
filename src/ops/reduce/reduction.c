/* Any reduction is a sequence of _Reduce steps. A long axis shrinks to its chunks and is folded again, which keeps sums
 * accurate and their order independent of the threads. */
#include "ops/reduce/reduction.h"

#include "ops/movement/layout.h"

#include <math.h>

enum { CHUNK_ELEMENTS = 16384, FEWEST_CHUNK_LINES = 64 };

static GEValue *add_narrow_identity(GEContext *context, GEDataType dtype, FoldOperation operation) {
    bool is_min = operation == FOLD_MIN;
    if (operation == FOLD_SUM || operation == FOLD_PRODUCT)
        return GEContextAddScalar(context, dtype, operation == FOLD_PRODUCT);
    if (dtype_in(dtype, GE_DTYPES_FLOAT)) return GEContextAddScalar(context, dtype, is_min ? INFINITY : -INFINITY);
    uint64_t lowest = dtype_in(dtype, GE_DTYPES_SIGNED) ? UINT64_C(1) << (8 * dtype_size(dtype) - 1) : 0, element;
    element_set_integer(dtype, &element, 0, (int64_t)(is_min ? lowest - 1 : lowest));
    return GEContextAddConst(context, &GE_DESC(dtype), &element);
}

GEValue *add_identity(GEContext *context, GEDataType dtype, FoldOperation operation) {
    return add_widened(context, add_narrow_identity(context, dtype, operation));
}

static GEValue *add_empty_reduction(GEContext *context, GEValue *x, FoldOperation operation, uint32_t axes) {
    GEShape shape = *x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (axes & axis_bit(axis)) shape.dims[axis] = 1;
    return add_broadcast(context, add_identity(context, x->dtype, operation), &shape);
}

typedef struct {
    int first, end;
    size_t length;
} AxisRun;

/* Folding the longest run first leaves the least for the others. */
static AxisRun longest_run(const GEShape *shape, uint32_t axes) {
    AxisRun longest = {.length = 1}, run = longest;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1) continue;
        if (axes & axis_bit(axis))
            run = (AxisRun){run.length > 1 ? run.first : axis, axis + 1, run.length * (size_t)shape->dims[axis]};
        else
            run.length = 1;
        if (run.length > longest.length) longest = run;
    }
    return longest;
}

static GEValue *add_folds(GEContext *context, GEValue *x, FoldOperation operation, uint32_t axes, size_t divisor) {
    if (!x) return NULL;
    Stored stored = as_stored(x);
    GEValue *y = add_widened(context, stored.source);
    axes = stored_axes(&stored, axes);
    while (y && reduced_count(y->shape, axes) > 1) {
        AxisRun run = longest_run(y->shape, axes);
        size_t chunk = MAX(FEWEST_CHUNK_LINES, CHUNK_ELEMENTS / shape_product(y->shape, run.end, y->shape->rank));
        if (run.length <= 2 * chunk) chunk = run.length;
        bool is_last = chunk == reduced_count(y->shape, axes);
        y = GEContextAddOp(context, "_Reduce", GE_VALUES(y),
                           GE_ATTRS(GE_INT("operation", operation), GE_INT("first", run.first), GE_INT("end", run.end),
                                    GE_INT("chunk", (int64_t)chunk),
                                    GE_INT("divisor", is_last ? (int64_t)divisor : 1)));
    }
    return add_permute(context, y, stored.perm);
}

GEValue *add_reduction(GEContext *context, GEValue *x, FoldOperation operation, uint32_t axes) {
    if (x && !x->elements) return add_empty_reduction(context, x, operation, axes);
    return add_folds(context, x, operation, axes, 1);
}

GEValue *add_mean(GEContext *context, GEValue *x, uint32_t axes) {
    if (!x) return NULL;
    size_t count = reduced_count(x->shape, axes);
    if (is_float(x) && x->elements) return add_folds(context, x, FOLD_SUM, axes, count);
    /* Integers add up in 64 bits unless 32 are sure to do. The mean of no integers is 0, and that of no floats NaN. */
    bool has_room =
        is_float(x) || x->dtype == GE_DT_UINT64 || (dtype_size(x->dtype) <= 2 && count <= INT32_MAX / UINT16_MAX);
    GEValue *wide = has_room ? x : add_cast(context, x, GE_DT_INT64);
    GEValue *sum = add_reduction(context, wide, FOLD_SUM, axes);
    GEValue *mean =
        ELEMENT(context, DIV, sum, add_scalar_like(context, sum, (double)(is_float(x) ? count : MAX(count, 1))));
    return add_cast(context, mean, compute_dtype(x->dtype));
}

GEStatus attr_norm_order(const GEContext *context, int64_t *out_p) {
    *out_p = GEContextGetInt(context, "p");
    REQUIRE(context, *out_p >= 1, "p must be at least 1, not %lld", (long long)*out_p);
    return GE_SUCCESS;
}

GEValue *add_norm_term(GEContext *context, GEValue *x, int64_t p) {
    x = add_widened(context, x);
    if (p == 2) return ELEMENT(context, MUL, x, x);
    GEValue *magnitude = ELEMENT(context, ABS, x);
    return p == 1 ? magnitude : ELEMENT(context, POW, magnitude, add_scalar_like(context, x, (double)p));
}

GEValue *add_norm_root(GEContext *context, GEValue *sum, int64_t p) {
    if (p == 1) return sum;
    return p == 2 ? ELEMENT(context, SQRT, sum)
                  : ELEMENT(context, POW, sum, add_scalar_like(context, sum, 1 / (double)p));
}
