/* The gradient of max pooling. A band is the rows of windows that one thread must take together: a whole image if they
 * overlap, else one. */
#include "ops/train/unpool.h"

#include "kernels/train/unpool.h"
#include "ops/matmul/compose.h"

enum { X, MAXIMA, DY };

typedef struct {
    const UnpoolKernels *kernels;
    Window down, across;
    size_t channels;
    bool tiles_exactly;
    Split rows; /* of windows, in all images */
} UnpoolTiling;

static bool tiles_exactly(const Window *window) {
    return window->size == window->stride && window->count * window->size - window->before >= window->length;
}

static GEStatus tile_unpool(GEContext *context) {
    const Window *windows = (const Window *)attr_integers(context, "windows").items;
    const GEValue *dy = input(context, DY);
    UnpoolTiling t = {unpool_kernels(isa_of(context)), windows[0], windows[1], (size_t)dim_of(dy, 3),
                      tiles_exactly(&windows[0]) && tiles_exactly(&windows[1])};
    size_t rows = shape_product(dy->shape, 0, 2), band = t.down.size > t.down.stride ? (size_t)t.down.count : 1;
    double cells = (double)t.across.count * (double)t.across.size * (double)t.down.size;
    t.rows = split_work(context, rows, 20 + cells * (0.5 + 0.1 * (double)t.channels), band);
    GEContextSetBlockDim(context, split_blocks(t.rows));
    return GEContextSetTilingData(context, &t, sizeof t);
}

/* The row of the image, or its end, that lies `offset` into a row of windows. */
static size_t image_row(const Window *down, int64_t index, int64_t offset) {
    return (size_t)MIN(MAX(index * down->stride + offset - down->before, 0), down->length);
}

static GEStatus run_unpool(GEContext *context, size_t block) {
    const UnpoolTiling *t = GEContextGetTilingData(context);
    const float *x = GEContextGetInputData(context, X), *maxima = GEContextGetInputData(context, MAXIMA);
    const float *dy = GEContextGetInputData(context, DY);
    float *dx = GEContextGetOutputData(context, 0);
    const Window *down = &t->down, *across = &t->across;
    size_t pitch = (size_t)across->length * t->channels, pooled_pitch = (size_t)across->count * t->channels;
    Range rows = split_range(t->rows, block);
    for (size_t row = rows.start; row < rows.end; row++) {
        int64_t index = (int64_t)row % down->count;
        size_t top = row / (size_t)down->count * (size_t)down->length;
        size_t first = top + image_row(down, index, 0), end = top + image_row(down, index, down->size);
        size_t next = top + (index + 1 < down->count ? image_row(down, index + 1, 0) : (size_t)down->length);
        size_t fresh = index ? MAX(first, top + image_row(down, index - 1, down->size)) : first;
        if (!t->tiles_exactly) memset(dx + fresh * pitch, 0, (MAX(end, next) - fresh) * pitch * sizeof *dx);
        t->kernels->unpool(&(UnpoolRow){x + first * pitch, maxima + row * pooled_pitch, dy + row * pooled_pitch,
                                        dx + first * pitch, end - first, (size_t)across->length, t->channels,
                                        (size_t)across->count, (size_t)across->size, (size_t)across->stride,
                                        (size_t)across->before, !t->tiles_exactly});
        GEContextRunTail(context, first * pitch, (next - first) * pitch);
    }
    return GE_SUCCESS;
}

GEValue *add_unpooled(GEContext *context, GEValue *x, GEValue *dy, int height_axis, const Windows *windows) {
    GEValue *operands[] = {[X] = x, [MAXIMA] = add_pool(context, x, FOLD_MAX, windows), [DY] = dy};
    for (size_t i = 0; height_axis == 2 && i < COUNT_OF(operands); i++)
        operands[i] = PERMUTE(context, operands[i], 0, 2, 3, 1);
    const GEAttr *attrs =
        GE_ATTRS(GE_INT_LIST("windows", (const int64_t *)&windows->at[height_axis], 2 * WINDOW_FIELDS));
    GEValue *dx = GEContextAddOp(context, "_Unpool", operands, COUNT_OF(operands), attrs);
    return height_axis == 2 ? PERMUTE(context, dx, 0, 3, 1, 2) : dx;
}

const GEOpDef unpool_ops[] = {
    GE_OP_DEF("_Unpool", .inputs = "x, maxima, dy", .outputs = "dx", .attrs = "windows: ListInt",
              .flags = GE_OP_TAKES_TAIL, .infer_shape = GEInferShapeSameAsInput, .tiling = tile_unpool,
              .kernel = run_unpool),
    {0},
};
