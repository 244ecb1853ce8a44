/* Running sums and products. */
#include "ops/movement/layout.h"
#include "ops/reduce/reduction.h"

enum { TILE_WORDS = 1024 };

/* x is [outer, length, inner], with `inner` in words. An item is a tile of `inner` for a batch of `outer`. */
typedef struct {
    const FoldKernels *kernels;
    Fold fold;
    size_t outer, length, inner, batch, tiles;
    bool is_exclusive, is_reversed;
    Split split;
} ScanTiling;

static GEStatus tile_scan(GEContext *context) {
    const GEValue *x = input(context, 0);
    int axis = (int)GEContextGetInt(context, "axis");
    ScanTiling t = {fold_kernels(isa_of(context)),
                    {(FoldOperation)GEContextGetInt(context, "operation"), x->dtype},
                    shape_product(x->shape, 0, axis),
                    (size_t)x->shape->dims[axis],
                    shape_product(x->shape, axis + 1, x->shape->rank) * element_words(x->dtype),
                    .is_exclusive = GEContextGetBool(context, "exclusive"),
                    .is_reversed = GEContextGetBool(context, "reverse")};
    t.tiles = divide_up(t.inner, TILE_WORDS);
    t.batch = divide_up(TILE_WORDS, t.length * t.inner);
    double nanoseconds =
        (double)(t.batch * t.length) * MIN(1 + 0.1 * (double)t.inner, 0.2 * (double)MIN(t.inner, TILE_WORDS));
    t.split = split_work(context, divide_up(t.outer, t.batch) * t.tiles, nanoseconds, 1);
    return launch_split(context, t.split, &t, sizeof t);
}

static GEStatus run_scan(GEContext *context, size_t block) {
    const ScanTiling *t = GEContextGetTilingData(context);
    Range items = split_range(t->split, block);
    for (size_t item = items.start; item < items.end; item++) {
        size_t column = item % t->tiles * TILE_WORDS, outer = item / t->tiles * t->batch;
        size_t step = t->length * t->inner, start = outer * step + column;
        const Word *x = (const Word *)GEContextGetInputData(context, 0) + start;
        Word *y = (Word *)GEContextGetOutputData(context, 0) + start;
        Lines lines = {t->length, t->inner, MIN(TILE_WORDS, t->inner - column), MIN(t->batch, t->outer - outer),
                       step,      step};
        if (t->is_exclusive) {
            /* The identity comes first, and the rest is the inclusive scan of all but the last line. */
            lines.count--;
            t->kernels->lines(t->fold, x, y + (t->is_reversed ? lines.count * t->inner : 0),
                              &(Lines){.width = lines.width, .repeats = lines.repeats, .y_step = step});
            x += t->is_reversed ? t->inner : 0;
            y += t->is_reversed ? 0 : t->inner;
        }
        t->kernels->scan(t->fold, x, y, &lines, t->is_reversed);
    }
    return GE_SUCCESS;
}

static GEStatus expand_cumulative(GEContext *context) {
    GEValue *x = input(context, 0);
    int axis;
    TRY(read_axis(context, 1, x->shape->rank, &axis));
    if (!x->elements) return GEContextSetOutput(context, 0, x);
    Stored stored = as_stored(x);
    GEValue *y = GEContextAddOp(context, "_Scan", GE_VALUES(add_widened(context, stored.source)),
                                GE_ATTRS(GE_INT("operation", variant_of(context)), GE_INT("axis", stored.perm[axis]),
                                         GE_BOOL("exclusive", GEContextGetAttr(context, "exclusive")->integer),
                                         GE_BOOL("reverse", GEContextGetAttr(context, "reverse")->integer)));
    return set_output_in_input_dtype(context, 0, add_permute(context, y, stored.perm));
}

#define CUMULATIVE(type, text, operation, flags)                                                                       \
    GE_OP_DEF(type, .summary = text " along an axis.", .inputs = "x, axis", .outputs = "y", .attrs = (flags),          \
              .value_inputs = "axis", .dtypes = GE_DTYPES_NUMBER, .variant = (operation), .expand = expand_cumulative)

const GEOpDef scan_ops[] = {
    GE_OP_DEF("_Scan", .inputs = "x", .outputs = "y",
              .attrs = "operation: Int, axis: Int, exclusive: Bool, reverse: Bool",
              .infer_shape = GEInferShapeSameAsInput, .tiling = tile_scan, .kernel = run_scan),
    CUMULATIVE("Cumsum", "The running sum", FOLD_SUM, "exclusive: Bool = false, reverse: Bool = false"),
    CUMULATIVE("OnnxCumSum", "ONNX CumSum: the running sum", FOLD_SUM, "exclusive: Int = 0, reverse: Int = 0"),
    CUMULATIVE("OnnxCumProd", "ONNX CumProd: the running product", FOLD_PRODUCT,
               "exclusive: Int = 0, reverse: Int = 0"),
    {0}};
