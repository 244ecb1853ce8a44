/* Where the maximum of each window lies, found channels-last. */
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
    GEContextSetBlockDim(context, split_blocks(t.pixels));
    return GEContextSetTilingData(context, &t, sizeof t);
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

const GEOpDef maximum_position_ops[] = {
    GE_OP_DEF("_MaximumPosition", .inputs = "maxima, x", .outputs = "positions",
              .attrs = "windows: ListInt, column_major: Bool", .infer_data_type = infer_position_dtype,
              .infer_shape = GEInferShapeSameAsInput, .tiling = tile_position, .kernel = run_position),
    {0}};

GEValue *add_maximum_positions(GEContext *context, GEValue *x, int channel_axis, const Windows *windows,
                               bool is_column_major) {
    GEValue *maxima = add_pool(context, x, FOLD_MAX, windows);
    if (!maxima) return NULL;
    if (!x->elements || !maxima->elements) return add_broadcast(context, add_integer(context, 0), maxima->shape);
    int rank = x->shape->rank;
    int64_t to_last[GE_MAX_RANK] = {0}, back[GE_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        back[axis] = axis == channel_axis ? rank - 1 : axis - (axis > channel_axis);
        to_last[back[axis]] = axis;
    }
    Windows spatial = unit_windows(&GE_SHAPE(1, 1, 1));
    for (int axis = 1; axis < rank - 1; axis++)
        spatial.at[MAX_SPATIAL_RANK + 1 - rank + axis] = windows->at[to_last[axis]];
    GEValue *positions = GEContextAddOp(
        context, "_MaximumPosition",
        GE_VALUES(add_permute(context, maxima, to_last), add_widened(context, add_permute(context, x, to_last))),
        GE_ATTRS(GE_INT_LIST("windows", (const int64_t *)spatial.at, MAX_SPATIAL_RANK * WINDOW_FIELDS),
                 GE_BOOL("column_major", is_column_major)));
    return add_permute(context, positions, back);
}
