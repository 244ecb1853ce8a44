/* Where the maximum of each window lies, and the gradient that goes there. Both are found channels-last. */
#include "kernels/image/search.h"
#include "ops/image/window.h"
#include "ops/movement/layout.h"

#include <string.h>

typedef struct {
    const SearchKernels *kernels;
    GEDataType dtype;
    Window windows[MAX_SPATIAL_RANK];
    int64_t index_strides[MAX_SPATIAL_RANK];
    size_t channels; /* in words */
    Split pixels;
} PositionTiling;

static GEStatus infer_position_dtype(GEContext *context) {
    return GEContextSetOutputDataType(context, 0,
                                      element_words(input(context, 0)->dtype) == 1 ? GE_DT_INT32 : GE_DT_INT64);
}

static GEStatus tile_position(GEContext *context) {
    const GEValue *maxima = input(context, 0);
    size_t channels = (size_t)maxima->shape->dims[maxima->shape->rank - 1];
    PositionTiling t = {search_kernels(isa_of(context)), maxima->dtype,
                        .channels = channels * element_words(maxima->dtype)};
    memcpy(t.windows, attr_integers(context, "windows").items, sizeof t.windows);
    int64_t stride = 1;
    double cells = 1;
    for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
        int axis = GEContextGetBool(context, "column_major") ? i : MAX_SPATIAL_RANK - 1 - i;
        t.index_strides[axis] = stride;
        stride *= t.windows[axis].length;
        cells *= (double)t.windows[axis].size;
    }
    REQUIRE(context, stride <= INT32_MAX, "an image may have %d pixels here, not %lld", INT32_MAX, (long long)stride);
    t.pixels = split_work(context, maxima->elements / channels, 10 + cells * (1 + 0.05 * (double)t.channels), 1);
    return launch_split(context, t.pixels, &t, sizeof t);
}

static GEStatus run_position(GEContext *context, size_t block) {
    const PositionTiling *t = GEContextGetTilingData(context);
    const Word *maxima = GEContextGetInputData(context, 0), *x = GEContextGetInputData(context, 1);
    Word *positions = GEContextGetOutputData(context, 0);
    Range pixels = split_range(t->pixels, block);
    for (size_t pixel = pixels.start; pixel < pixels.end; pixel++) {
        Cells cells = {.channels = t->channels};
        size_t rest = pixel, stride = t->channels, offset = 0;
        for (int axis = MAX_SPATIAL_RANK - 1; axis >= 0; axis--) {
            const Window *window = &t->windows[axis];
            int64_t index = (int64_t)(rest % (size_t)window->count);
            Range inside = window_cells(window, index, 0, window->length);
            int64_t start =
                inside.end ? index * window->stride + (int64_t)inside.start * window->dilation - window->before : 0;
            cells.counts[axis] = inside.end - inside.start;
            cells.strides[axis] = (size_t)window->dilation * stride;
            cells.index_strides[axis] = window->dilation * t->index_strides[axis];
            cells.first_index += start * t->index_strides[axis];
            offset += (size_t)start * stride;
            stride *= (size_t)window->length;
            rest /= (size_t)window->count;
        }
        t->kernels->find_maxima(t->dtype, &cells, x + rest * stride + offset, maxima + pixel * t->channels,
                                positions + pixel * t->channels);
    }
    return GE_SUCCESS;
}

typedef struct {
    const SearchKernels *kernels;
    Window windows[2];
    size_t channels; /* in words */
    Split images;
} GradientTiling;

static GEStatus tile_gradient(GEContext *context) {
    const GEValue *x = input(context, 0);
    GradientTiling t = {search_kernels(isa_of(context)),
                        .channels = (size_t)x->shape->dims[3] * element_words(x->dtype)};
    memcpy(t.windows, attr_integers(context, "windows").items, sizeof t.windows);
    t.images = split_work(context, (size_t)x->shape->dims[0],
                          (double)shape_product(x->shape, 1, 3) * (1 + 0.1 * (double)t.channels), 1);
    return launch_split(context, t.images, &t, sizeof t);
}

static GEStatus run_gradient(GEContext *context, size_t block) {
    const GradientTiling *t = GEContextGetTilingData(context);
    const Window *down = &t->windows[0], *across = &t->windows[1];
    WindowRow row = {.channels = t->channels,
                     .width = across->length,
                     .size = across->size,
                     .stride = across->stride,
                     .before = across->before,
                     .count = across->count,
                     .overlaps = down->size > down->stride || across->size > across->stride};
    const Word *x = GEContextGetInputData(context, 0), *gradients = GEContextGetInputData(context, 1);
    Word *y = GEContextGetOutputData(context, 0);
    size_t pitch = (size_t)across->length * t->channels, words = (size_t)down->length * pitch;
    Range images = split_range(t->images, block);
    gradients += images.start * (size_t)(down->count * across->count) * t->channels;
    for (size_t image = images.start; image < images.end; image++) {
        memset(y + image * words, 0, words * sizeof(Word));
        for (int64_t index = 0; index < down->count; index++, gradients += (size_t)across->count * t->channels) {
            Range cells = window_cells(down, index, 0, down->length);
            size_t at = image * words + (size_t)MAX(index * down->stride - down->before, 0) * pitch;
            row.lines = cells.end - cells.start;
            t->kernels->route_gradients(input(context, 0)->dtype, &row, x + at, gradients, y + at);
        }
    }
    return GE_SUCCESS;
}

const GEOpDef maximum_position_ops[] = {
    GE_OP_DEF("_MaximumGradient", .inputs = "x, gradients", .outputs = "y", .attrs = "windows: ListInt",
              .infer_shape = GEInferShapeSameAsInput, .tiling = tile_gradient, .kernel = run_gradient),
    GE_OP_DEF("_MaximumPosition", .inputs = "maxima, x", .outputs = "positions",
              .attrs = "windows: ListInt, column_major: Bool", .infer_data_type = infer_position_dtype,
              .infer_shape = GEInferShapeSameAsInput, .tiling = tile_position, .kernel = run_position),
    {0}};

typedef struct {
    int64_t there[GE_MAX_RANK], back[GE_MAX_RANK];
} ChannelsLast;

static ChannelsLast channels_last(int rank, int channel_axis) {
    ChannelsLast perms = {0};
    for (int axis = 0; axis < rank; axis++) {
        perms.back[axis] = axis == channel_axis ? rank - 1 : axis - (axis > channel_axis);
        perms.there[perms.back[axis]] = axis;
    }
    return perms;
}

GEValue *add_maximum_positions(GEContext *context, GEValue *x, const Windows *windows, bool is_column_major) {
    GEValue *maxima = add_pool(context, x, FOLD_MAX, windows);
    if (!maxima) return NULL;
    if (!x->elements || !maxima->elements) return add_zeros(context, GE_DT_INT64, maxima->shape);
    int rank = x->shape->rank;
    ChannelsLast perms = channels_last(rank, 1);
    Windows spatial = unit_windows(&GE_SHAPE(1, 1, 1));
    for (int axis = 2; axis < rank; axis++) spatial.at[MAX_SPATIAL_RANK - rank + axis] = windows->at[axis];
    GEValue *positions =
        GEContextAddOp(context, "_MaximumPosition",
                       GE_VALUES(add_permute(context, maxima, perms.there),
                                 add_widened(context, add_permute(context, x, perms.there))),
                       GE_ATTRS(GE_INT_LIST("windows", (const int64_t *)spatial.at, MAX_SPATIAL_RANK * WINDOW_FIELDS),
                                GE_BOOL("column_major", is_column_major)));
    return add_permute(context, positions, perms.back);
}

GEValue *add_maximum_gradient(GEContext *context, GEValue *x, GEValue *gradients, int height_axis,
                              const Windows *windows) {
    if (!x->elements) return x;
    ChannelsLast perms = channels_last(4, height_axis == 1 ? 3 : 1);
    GEValue *y =
        GEContextAddOp(context, "_MaximumGradient",
                       GE_VALUES(add_widened(context, add_permute(context, x, perms.there)),
                                 add_widened(context, add_permute(context, gradients, perms.there))),
                       GE_ATTRS(GE_INT_LIST("windows", (const int64_t *)&windows->at[height_axis], 2 * WINDOW_FIELDS)));
    return add_permute(context, y, perms.back);
}
