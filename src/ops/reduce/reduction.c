/* _Reduce folds one run of neighbouring axes, a chunk at a time. Any reduction is a sequence of these: a long axis
 * shrinks to its chunks and is folded again, which keeps sums accurate and their order independent of the threads. */
#include "ops/reduce/reduction.h"

#include "ops/movement/layout.h"

#include <math.h>
#include <string.h>

enum {
    CHUNK_ELEMENTS = 16384,
    FEWEST_CHUNK_LINES = 64,
    TILE_WORDS = 1024,
    BATCH_WORDS = 4096,

    /* Lines narrower than this are folded WIDENING at a time, as one line that fills whole vectors. */
    NARROW_WORDS = 64,
    WIDENING = 16
};

/* x is [outer, length, inner] and y is [outer, chunks, inner]. An item is a tile of a chunk of a batch of `outer`. */
typedef struct {
    const FoldKernels *kernels;
    Fold fold;
    size_t outer, length, inner;
    size_t batch, chunk, chunks, tile, tiles;
    size_t divisor;
    Split split;
} ReduceTiling;

static GEStatus infer_reduce(GEContext *context) {
    GEShape *shape = GEContextGetOutputShape(context, 0);
    int first = (int)GEContextGetInt(context, "first"), end = (int)GEContextGetInt(context, "end");
    *shape = *input(context, 0)->shape;
    size_t chunks = divide_up(shape_product(shape, first, end), (size_t)GEContextGetInt(context, "chunk"));
    for (int axis = first; axis < end; axis++) shape->dims[axis] = axis == first ? (int64_t)chunks : 1;
    return GE_SUCCESS;
}

static GEStatus tile_reduce(GEContext *context) {
    const GEValue *x = input(context, 0);
    int first = (int)GEContextGetInt(context, "first"), end = (int)GEContextGetInt(context, "end");
    size_t words = element_words(x->dtype);
    ReduceTiling t = {fold_kernels(isa_of(context)),
                      {(FoldOperation)GEContextGetInt(context, "operation"), x->dtype},
                      shape_product(x->shape, 0, first),
                      shape_product(x->shape, first, end),
                      shape_product(x->shape, end, x->shape->rank),
                      .chunk = (size_t)GEContextGetInt(context, "chunk"),
                      .divisor = (size_t)GEContextGetInt(context, "divisor")};
    t.chunks = divide_up(t.length, t.chunk);
    t.tiles = divide_up(t.inner * words, TILE_WORDS);
    t.tile = MIN(t.inner, round_up(divide_up(t.inner, t.tiles), CACHE_LINE / sizeof(Word)));
    t.tiles = divide_up(t.inner, t.tile);
    t.batch = t.chunks == 1 && t.tiles == 1 ? divide_up(BATCH_WORDS, t.length * t.inner * words) : 1;
    if (t.batch > 4) t.batch = round_up(t.batch, WIDENING);

    size_t lines = MIN(t.batch, t.outer) * t.chunk;
    double nanoseconds = (double)(lines * t.tile * words) * (context->node->head ? 0.1 : 0.03);
    t.split = split_work(context, divide_up(t.outer, t.batch) * t.chunks * t.tiles, nanoseconds, 1);
    GEContextSetBlockDim(context, split_blocks(t.split));
    GEContextSetScratchSize(context, sizeof(Word) * 2 * WIDENING * NARROW_WORDS);
    return GEContextSetTilingData(context, &t, sizeof t);
}

static void fold_narrow_lines(const ReduceTiling *t, const Word *x, Word *y, const Lines *lines, Word *scratch) {
    size_t wide = WIDENING * lines->width, whole = lines->count / WIDENING, left = lines->count % WIDENING;
    for (size_t repeat = 0; repeat < lines->repeats; repeat++, x += lines->x_step, y += lines->y_step) {
        t->kernels->lines(t->fold, x, scratch, &(Lines){whole, wide, wide, 1});
        memcpy(scratch + wide, x + whole * wide, left * lines->width * sizeof(Word));
        t->kernels->lines(t->fold, scratch, y, &(Lines){WIDENING + left, lines->width, lines->width, 1});
    }
}

static void reduce_item(const GEContext *context, const ReduceTiling *t, size_t item) {
    size_t column = item % t->tiles * t->tile, chunk = item / t->tiles % t->chunks;
    size_t outer = item / t->tiles / t->chunks * t->batch, repeats = MIN(t->batch, t->outer - outer);
    size_t width = MIN(t->tile, t->inner - column), count = MIN(t->chunk, t->length - chunk * t->chunk);
    size_t from = (outer * t->length + chunk * t->chunk) * t->inner + column;
    size_t to = (outer * t->chunks + chunk) * t->inner + column;
    if (t->tiles == 1)
        GEContextRunHead(context, from, repeats * count * width);
    else
        for (size_t line = 0; line < count; line++) GEContextRunHead(context, from + line * t->inner, width);

    size_t words = element_words(t->fold.dtype), stride = t->inner * words;
    const Word *x = (const Word *)GEContextGetInputData(context, 0) + from * words;
    Word *y = (Word *)GEContextGetOutputData(context, 0) + to * words;
    Lines lines = {count, stride, width * words, repeats, t->length * stride, stride};
    if (t->inner == 1)
        t->kernels->rows(t->fold, x, y, repeats, count * words);
    else if (stride < NARROW_WORDS && count >= (size_t)4 * WIDENING)
        fold_narrow_lines(t, x, y, &lines, GEContextGetScratch(context));
    else
        t->kernels->lines(t->fold, x, y, &lines);
    if (t->divisor != 1) t->kernels->divide(t->fold.dtype, y, repeats * width * words, t->divisor);
    GEContextRunTail(context, to, repeats * width);
}

static GEStatus run_reduce(GEContext *context, size_t block) {
    const ReduceTiling *t = GEContextGetTilingData(context);
    Range items = split_range(t->split, block);
    for (size_t item = items.start; item < items.end; item++) reduce_item(context, t, item);
    return GE_SUCCESS;
}

const GEOpDef reduction_kernel_ops[] = {
    GE_OP_DEF("_Reduce", .inputs = "x", .outputs = "y",
              .attrs = "operation: Int, first: Int, end: Int, chunk: Int, divisor: Int",
              .flags = GE_OP_TAKES_HEAD | GE_OP_TAKES_TAIL, .infer_shape = infer_reduce, .tiling = tile_reduce,
              .kernel = run_reduce),
    {0}};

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
    bool is_float = dtype_in(x->dtype, GE_DTYPES_FLOAT);
    if (is_float && x->elements) return add_folds(context, x, FOLD_SUM, axes, count);
    /* Integers add up in 64 bits. The mean of no integers is 0, and that of no floats NaN. */
    GEValue *wide = is_float || x->dtype == GE_DT_UINT64 ? x : add_cast(context, x, GE_DT_INT64);
    GEValue *sum = add_reduction(context, wide, FOLD_SUM, axes);
    GEValue *mean =
        ELEMENT(context, DIV, sum, add_scalar_like(context, sum, (double)(is_float ? count : MAX(count, 1))));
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
