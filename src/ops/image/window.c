#include "ops/image/window.h"

#include "kernels/image/resample.h"
#include "ops/image/plane.h"
#include "ops/movement/layout.h"

#include <string.h>

enum { LARGEST_PADDING = 1 << 16 };

static Window unit_window(int64_t length) { return (Window){length, 1, 1, 1, 0, 0, length}; }

Windows unit_windows(const GEShape *shape) {
    Windows windows = {0};
    for (int axis = 0; axis < shape->rank; axis++) windows.at[axis] = unit_window(shape->dims[axis]);
    return windows;
}

static int64_t extent_of(const Window *window) { return (window->size - 1) * window->dilation + 1; }

static bool changes_nothing(const Window *window) {
    return window->size == 1 && !window->before && window->count == window->length &&
           (window->stride == 1 || window->count == 1);
}

GEStatus place_window(GEContext *context, Window *window, AutoPad padding, Rounding rounding) {
    int64_t least = MIN(window->size, MIN(window->stride, window->dilation));
    int64_t most = MAX(window->size, MAX(window->stride, window->dilation));
    REQUIRE(context, least >= 1 && most <= INT32_MAX,
            "window sizes, strides and dilations must be between 1 and %d, not %lld", INT32_MAX,
            (long long)(least < 1 ? least : most));
    int64_t extent = extent_of(window);
    if (padding == PAD_NONE) window->before = window->after = 0;
    if (is_same_padding(padding)) {
        window->count = (int64_t)divide_up((size_t)window->length, (size_t)window->stride);
        int64_t total = MAX(0, (window->count - 1) * window->stride - window->length + extent);
        window->before = padding_before(padding, total);
        window->after = total - window->before;
    }
    REQUIRE(context, MIN(window->before, window->after) >= 0 && MAX(window->before, window->after) <= LARGEST_PADDING,
            "padding must be between 0 and %d, not %lld and %lld", LARGEST_PADDING, (long long)window->before,
            (long long)window->after);
    if (is_same_padding(padding)) return GE_SUCCESS;

    int64_t room =
        window->length - extent + window->before + window->after + (rounding == ROUND_DOWN ? 0 : window->stride - 1);
    REQUIRE(context, room >= 0, "a window of %lld does not fit in %lld elements and their padding", (long long)extent,
            (long long)window->length);
    window->count = room / window->stride + 1;
    if (rounding == ROUND_UP_INSIDE && (window->count - 1) * window->stride >= window->length + window->before)
        window->count--;
    return GE_SUCCESS;
}

Range window_cells(const Window *window, int64_t index, int64_t low, int64_t high) {
    int64_t start = index * window->stride - window->before;
    size_t size = (size_t)window->size, dilation = (size_t)window->dilation;
    if (start >= low && start + extent_of(window) <= high) return (Range){0, size};
    size_t skipped = (size_t)MAX(low - start, 0), end = (size_t)MAX(high - start, 0);
    if (dilation > 1) skipped = divide_up(skipped, dilation), end = divide_up(end, dilation);
    end = MIN(end, size);
    return skipped < end ? (Range){skipped, end} : (Range){0};
}

GEShape pooled_shape(const GEShape *shape, const Windows *windows) {
    GEShape pooled = *shape;
    for (int axis = 0; axis < shape->rank; axis++) pooled.dims[axis] = windows->at[axis].count;
    return pooled;
}

/* ---- The kernel ---- */

typedef struct {
    const FoldKernels *folds;
    const ResampleKernels *resamplers;
    Fold fold;
    Window vertical, horizontal;
    PlanePlan plan;
    bool is_vertical_only;
    bool is_subsampled; /* the windows start so close together that it pays to fold all positions and pick */
} PoolTiling;

static Window window_attr(const GEContext *context, const char *name) {
    Window window;
    memcpy(&window, attr_integers(context, name).items, sizeof window);
    return window;
}

static GEStatus infer_pool(GEContext *context) {
    set_plane_shape(context, window_attr(context, "vertical").count, window_attr(context, "horizontal").count);
    return GE_SUCCESS;
}

static GEStatus tile_pool(GEContext *context) {
    const GEValue *x = input(context, 0);
    PoolTiling t = {fold_kernels(isa_of(context)),
                    resample_kernels(isa_of(context)),
                    {(FoldOperation)GEContextGetInt(context, "operation"), x->dtype},
                    window_attr(context, "vertical"),
                    window_attr(context, "horizontal")};
    size_t channels = images_at(x, (int)GEContextGetInt(context, "axis")).channels,
           stride = (size_t)t.horizontal.stride;
    size_t padded = (size_t)(t.horizontal.count - 1) * stride + (size_t)extent_of(&t.horizontal);
    t.is_vertical_only = changes_nothing(&t.horizontal);
    t.is_subsampled = stride > 1 && stride * channels * sizeof(Word) < GEContextGetPlatformInfo(context)->vector_bytes;
    t.plan = plan_plane(context, padded * channels, t.is_vertical_only ? 0 : 1 + t.is_subsampled,
                        (size_t)t.vertical.size, (size_t)t.horizontal.size);
    return GEContextSetTilingData(context, &t, sizeof t);
}

/* Folds the input rows of `count` output rows from `first` on. Those with whole windows go in one call. */
static void fold_vertically(const PoolTiling *t, const Word *x, size_t first, size_t count, Word *to, size_t width) {
    const Window *window = &t->vertical;
    size_t height = t->plan.y.height, x_pitch = t->plan.x.width * t->plan.x.channels;
    size_t whole_end = (size_t)(MAX(window->length + window->before - extent_of(window), 0) / window->stride + 1);
    size_t image = first / height, row = first % height;
    while (count) {
        Range cells = window_cells(window, (int64_t)row, 0, window->length);
        size_t taps = cells.end - cells.start;
        size_t repeats = taps == (size_t)window->size ? MIN(count, MIN(whole_end, height) - row) : 1;
        int64_t top =
            taps ? (int64_t)row * window->stride + (int64_t)cells.start * window->dilation - window->before : 0;
        t->folds->lines(t->fold, x + (image * t->plan.x.height + (size_t)top) * x_pitch, to,
                        &(Lines){taps, (size_t)window->dilation * x_pitch, width, repeats,
                                 (size_t)window->stride * x_pitch, t->plan.pitch});
        to += repeats * t->plan.pitch;
        count -= repeats;
        row += repeats;
        if (row == height) row = 0, image++;
    }
}

static void fold_horizontally(const PoolTiling *t, Word *rows, size_t count, Word *y) {
    const Window *window = &t->horizontal;
    size_t channels = t->plan.x.channels, pitch = t->plan.pitch, width = t->plan.y.width;
    size_t stride = (size_t)window->stride, size = (size_t)window->size, gap = (size_t)window->dilation * channels;
    if (stride == 1) {
        t->folds->lines(t->fold, rows, y, &(Lines){size, gap, width * channels, count, pitch, width * channels});
    } else if (t->is_subsampled) {
        Word *dense = rows + t->plan.batch * pitch;
        t->folds->lines(t->fold, rows, dense, &(Lines){size, gap, count * pitch - (size - 1) * gap, 1});
        t->resamplers->subsample(&(PixelRows){count, pitch, channels}, width, stride, dense, y);
    } else {
        for (size_t row = 0; row < count; row++)
            t->folds->lines(t->fold, rows + row * pitch, y + row * width * channels,
                            &(Lines){size, gap, channels, width, stride * channels, channels});
    }
}

static GEStatus run_pool(GEContext *context, size_t block) {
    const PoolTiling *t = GEContextGetTilingData(context);
    const PlanePlan *plan = &t->plan;
    const Word *x = GEContextGetInputData(context, 0);
    Word *scratch = GEContextGetScratch(context);
    size_t margin = MIN((size_t)t->horizontal.before * plan->x.channels, plan->pitch);
    size_t inside = MIN(plan->x.width * plan->x.channels, plan->pitch - margin);
    size_t y_pitch = plan->y.width * plan->y.channels, words = element_words(t->fold.dtype);

    /* The padding holds the identity, and is never overwritten. */
    t->folds->lines(t->fold, x, scratch, &(Lines){.width = margin, .repeats = plan->batch, .y_step = plan->pitch});
    if (margin + inside < plan->pitch)
        t->folds->lines(
            t->fold, x, scratch + margin + inside,
            &(Lines){.width = plan->pitch - margin - inside, .repeats = plan->batch, .y_step = plan->pitch});

    Range rows = split_range(plan->rows, block);
    for (size_t row = rows.start; row < rows.end; row += plan->batch) {
        size_t count = MIN(plan->batch, rows.end - row);
        Word *y = (Word *)GEContextGetOutputData(context, 0) + row * y_pitch;
        fold_vertically(t, x, row, count, t->is_vertical_only ? y : scratch + margin, inside);
        if (!t->is_vertical_only) fold_horizontally(t, scratch, count, y);
        GEContextRunTail(context, row * y_pitch / words, count * y_pitch / words);
    }
    return GE_SUCCESS;
}

const GEOpDef window_kernel_ops[] = {
    GE_OP_DEF("_Pool", .inputs = "x", .outputs = "y",
              .attrs = "operation: Int, axis: Int, vertical: ListInt, horizontal: ListInt", .flags = GE_OP_TAKES_TAIL,
              .infer_shape = infer_pool, .tiling = tile_pool, .kernel = run_pool),
    {0}};

/* ---- Expanding ---- */

static bool covers_axis(const Window *window) {
    return window->count == 1 && window->dilation == 1 && window->size - window->before >= window->length;
}

/* Rounding up lets a size or a stride reach far past the axis. Without that excess, the windows meet the same elements.
 */
static Window trimmed(Window window) {
    int64_t reach = window.before + window.length;
    window.size = MIN(window.size, (reach - 1) / window.dilation + 1);
    window.stride = MIN(window.stride, reach);
    return window;
}

GEValue *add_pool(GEContext *context, GEValue *x, FoldOperation operation, const Windows *windows) {
    if (!x) return NULL;
    GEShape pooled = pooled_shape(x->shape, windows);
    int rank = pooled.rank;
    if (!x->elements || !GEShapeGetShapeSize(&pooled))
        return add_broadcast(context, add_identity(context, x->dtype, operation), &pooled);

    Stored stored = as_stored(x);
    Windows moved;
    uint32_t sliding = 0, covered = 0;
    for (int axis = 0; axis < rank; axis++) {
        const Window *window = &windows->at[axis];
        int to = (int)stored.perm[axis];
        moved.at[to] = covers_axis(window) ? unit_window(1) : trimmed(*window);
        if (covers_axis(window)) covered |= axis_bit(to);
        if (!changes_nothing(&moved.at[to])) sliding |= axis_bit(to);
    }
    GEValue *y = add_reduction(context, stored.source, operation, covered);
    while (y && sliding) {
        uint32_t before = sliding;
        int axis = take_plane(y->shape, &sliding);
        Window horizontal = before & axis_bit(axis) ? moved.at[axis] : unit_window(y->shape->dims[axis]);
        Window vertical = axis ? moved.at[axis - 1] : unit_window(1);
        y = GEContextAddOp(context, "_Pool", GE_VALUES(y),
                           GE_ATTRS(GE_INT("operation", operation), GE_INT("axis", axis),
                                    GE_INT_LIST("vertical", (const int64_t *)&vertical, WINDOW_FIELDS),
                                    GE_INT_LIST("horizontal", (const int64_t *)&horizontal, WINDOW_FIELDS)));
    }
    return add_permute(context, y, stored.perm);
}

/* A window without cells sums to 0, and counts as 1 so that its mean is 0 too. */
static int64_t count_cells(const Window *window, int64_t index, bool counts_padding) {
    Range cells = window_cells(window, index, counts_padding ? -window->before : 0,
                               window->length + (counts_padding ? window->after : 0));
    return (int64_t)MAX(cells.end - cells.start, 1);
}

static GEValue *add_axis_counts(GEContext *context, const Window *window, bool counts_padding) {
    if (count_cells(window, 0, counts_padding) == window->size &&
        count_cells(window, window->count - 1, counts_padding) == window->size)
        return add_integer(context, window->size);
    int64_t *counts = NEW(int64_t, (size_t)window->count);
    if (!counts) return ir_record(context->ir, GE_MEMALLOC_FAILED), NULL;
    for (int64_t index = 0; index < window->count; index++) counts[index] = count_cells(window, index, counts_padding);
    GEValue *value = add_integers(context, counts, (size_t)window->count);
    memory_free(counts);
    return value;
}

GEValue *add_cell_counts(GEContext *context, const GEValue *x, const Windows *windows, bool counts_padding) {
    GEValue *product = add_integer(context, 1);
    for (int axis = 0, rank = x->shape->rank; axis < rank && x->elements; axis++) {
        const Window *window = &windows->at[axis];
        if (window->size > 1)
            product = ELEMENT(context, MUL, product,
                              add_along_axis(context, add_axis_counts(context, window, counts_padding), axis, rank));
    }
    return add_cast(context, product, compute_dtype(x->dtype));
}
