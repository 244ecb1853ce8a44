/* _Reduce folds one run of neighbouring axes, a chunk at a time. */
#include "ir/launch.h"
#include "ops/reduce/reduction.h"

#include <string.h>

enum {
    TILE_WORDS = 1024,
    BATCH_WORDS = 4096,

    /* A head computes lines of this length one by one, and does better on long ones. */
    LONG_LINE_WORDS = 512,
    HEAD_TILE_WORDS = 4096,

    /* Lines narrower than this are folded WIDENING at a time, as one line that fills whole vectors. */
    NARROW_WORDS = 64,
    WIDENING = 16,

    /* The start of the scratch serves those lines. A transient input follows. */
    WIDENING_WORDS = 2 * WIDENING * NARROW_WORDS
};

/* x is [outer, length, inner] and y is [outer, chunks, inner]. An item is a tile of a chunk of a batch of `outer`. */
typedef struct {
    const FoldKernels *kernels;
    Fold fold;
    size_t outer, length, inner;
    size_t batch, chunk, chunks, tile, tiles;
    size_t divisor;
    bool has_long_lines;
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
    bool has_items_to_spare = t.outer * t.chunks >= 2 * GEContextGetPlatformInfo(context)->core_count;
    t.tiles = divide_up(t.inner * words, context->node->head && has_items_to_spare ? HEAD_TILE_WORDS : TILE_WORDS);
    t.tile = MIN(t.inner, round_up(divide_up(t.inner, t.tiles), CACHE_LINE / sizeof(Word)));
    t.tiles = divide_up(t.inner, t.tile);
    t.batch = t.chunks == 1 && t.tiles == 1 ? divide_up(BATCH_WORDS, t.length * t.inner * words) : 1;
    if (t.batch > 4) t.batch = round_up(t.batch, WIDENING);
    t.has_long_lines = t.batch == 1 && t.inner * words >= LONG_LINE_WORDS;

    size_t item_words = MIN(t.batch, t.outer) * t.chunk * t.tile * words;
    double nanoseconds = (double)item_words * (context->node->head ? 0.1 : 0.03);
    t.split = split_work(context, divide_up(t.outer, t.batch) * t.chunks * t.tiles, nanoseconds, 1);
    size_t transient_words = !context->node->head ? 0 : t.has_long_lines ? 2 * t.tile * words : item_words;
    GEContextSetScratchSize(context, (WIDENING_WORDS + transient_words) * sizeof(Word));
    context->node->launch->takes_transient_input = true;
    return launch_split(context, t.split, &t, sizeof t);
}

static void fold_narrow_lines(const ReduceTiling *t, const Word *x, Word *y, const Lines *lines, Word *scratch) {
    size_t wide = WIDENING * lines->width, whole = lines->count / WIDENING, left = lines->count % WIDENING;
    for (size_t repeat = 0; repeat < lines->repeats; repeat++, x += lines->x_step, y += lines->y_step) {
        t->kernels->lines(t->fold, x, scratch, &(Lines){whole, wide, wide, 1});
        memcpy(scratch + wide, x + whole * wide, left * lines->width * sizeof(Word));
        t->kernels->lines(t->fold, scratch, y, &(Lines){WIDENING + left, lines->width, lines->width, 1});
    }
}

static void fold_batch(const ReduceTiling *t, const Word *x, Word *y, const Lines *lines, Word *scratch) {
    if (t->inner == 1)
        t->kernels->rows(t->fold, x, y, lines->repeats, lines->count * lines->width);
    else if (lines->stride < NARROW_WORDS && lines->count >= (size_t)4 * WIDENING)
        fold_narrow_lines(t, x, y, lines, scratch);
    else
        t->kernels->lines(t->fold, x, y, lines);
}

/* These two fold the lines from element `from` of input 0 on, after running the head on them. */
static void fold_stored(const GEContext *context, const ReduceTiling *t, size_t from, Word *y, const Lines *lines) {
    size_t words = element_words(t->fold.dtype), width = lines->width / words;
    if (t->tiles == 1)
        GEContextRunHead(context, from, lines->repeats * lines->count * width);
    else
        for (size_t line = 0; line < lines->count; line++) GEContextRunHead(context, from + line * t->inner, width);
    fold_batch(t, (const Word *)GEContextGetInputData(context, 0) + from * words, y, lines,
               GEContextGetScratch(context));
}

static void fold_transient(const GEContext *context, const ReduceTiling *t, size_t from, Word *y, const Lines *lines) {
    size_t width = lines->width / element_words(t->fold.dtype);
    Word *scratch = GEContextGetScratch(context), *x = scratch + WIDENING_WORDS;
    if (!t->has_long_lines) {
        run_transient_head(context, from, lines->repeats * lines->count * width, x);
        fold_batch(t, x, y, lines, scratch);
        return;
    }
    /* The first line gathers the total, and each of the others passes through the place after it. */
    run_transient_head(context, from, width, x);
    for (size_t line = 1; line < lines->count; line++) {
        run_transient_head(context, from + line * t->inner, width, x + lines->width);
        t->kernels->lines(t->fold, x, x, &(Lines){2, lines->width, lines->width, 1});
    }
    memcpy(y, x, lines->width * sizeof(Word));
}

static void reduce_item(const GEContext *context, const ReduceTiling *t, size_t item) {
    size_t column = item % t->tiles * t->tile, chunk = item / t->tiles % t->chunks;
    size_t outer = item / t->tiles / t->chunks * t->batch, repeats = MIN(t->batch, t->outer - outer);
    size_t width = MIN(t->tile, t->inner - column), count = MIN(t->chunk, t->length - chunk * t->chunk);
    size_t from = (outer * t->length + chunk * t->chunk) * t->inner + column;
    size_t to = (outer * t->chunks + chunk) * t->inner + column;

    size_t words = element_words(t->fold.dtype), stride = t->inner * words;
    Lines lines = {count, stride, width * words, repeats, t->length * stride, stride};
    Word *y = (Word *)GEContextGetOutputData(context, 0) + to * words;
    (has_transient_input(context->node) ? fold_transient : fold_stored)(context, t, from, y, &lines);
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
