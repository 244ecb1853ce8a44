#include "kernels/image/search.h"

#include "kernels/reduce/lanes.h"

INLINE Ints is_maximum(GEDataType dtype, Floats x, Floats maximum) {
    switch (dtype) {
    case GE_DT_FLOAT: return (x == maximum) | (x != x);
    case GE_DT_DOUBLE: return (Ints)(((Doubles)x == (Doubles)maximum) | ((Doubles)x != (Doubles)x));
    case GE_DT_INT32: return (Ints)x == (Ints)maximum;
    default: return (Ints)((WideInts)x == (WideInts)maximum);
    }
}

/* The cells are visited backwards, so the first hit is the one that stays. */
INLINE Floats find_in_channels(GEDataType dtype, const Cells *cells, const Word *x, Floats maxima, size_t count) {
    Floats found = {0};
    for (size_t i = cells->counts[0]; i--;) {
        for (size_t j = cells->counts[1]; j--;) {
            const Word *row = x + i * cells->strides[0] + j * cells->strides[1];
            int64_t row_index =
                cells->first_index + (int64_t)i * cells->index_strides[0] + (int64_t)j * cells->index_strides[1];
            for (size_t k = cells->counts[2]; k--;) {
                int64_t index = row_index + (int64_t)k * cells->index_strides[2];
                Floats indices =
                    element_words(dtype) == 1 ? (Floats)((int32_t)index + (Ints){0}) : (Floats)(index + (WideInts){0});
                found =
                    blend(is_maximum(dtype, load_first(row + k * cells->strides[2], count), maxima), indices, found);
            }
        }
    }
    return found;
}

static void find_maxima(GEDataType dtype, const Cells *cells, const Word *x, const Word *maxima, Word *out_indices) {
    for (size_t at = 0; at < cells->channels; at += LANES) {
        size_t count = MIN(LANES, cells->channels - at);
        Floats wanted = load_first(maxima + at, count);
        store_first(out_indices + at,
                    dtype == GE_DT_FLOAT ? find_in_channels(GE_DT_FLOAT, cells, x + at, wanted, count)
                                         : find_in_channels(dtype, cells, x + at, wanted, count),
                    count);
    }
}

/* `count` channels of a window of `lines` by `columns` cells. */
INLINE void route_channels(GEDataType dtype, const WindowRow *row, size_t lines, size_t columns, const Word *x,
                           Floats gradient, Word *y, size_t count) {
    size_t pitch = (size_t)row->width * row->channels;
    Floats maxima = fold_identity((Fold){FOLD_MAX, dtype});
    for (size_t i = 0; i < lines; i++)
        for (size_t j = 0; j < columns; j++)
            maxima = combine((Fold){FOLD_MAX, dtype}, maxima, load_some(x + i * pitch + j * row->channels, count));
    for (size_t i = 0; i < lines; i++) {
        for (size_t j = 0, at = i * pitch; j < columns; j++, at += row->channels) {
            Ints is_hit = is_maximum(dtype, load_some(x + at, count), maxima);
            Floats share = (Floats)((Ints)gradient & is_hit);
            gradient = (Floats)((Ints)gradient & ~is_hit);
            store_some(y + at,
                       row->overlaps ? combine((Fold){FOLD_SUM, dtype}, load_some(y + at, count), share) : share,
                       count);
        }
    }
}

INLINE void route_window(GEDataType dtype, const WindowRow *row, size_t lines, size_t columns, const Word *x,
                         const Word *gradients, Word *y) {
    size_t at = 0, rest = row->channels % LANES;
    for (; at + LANES <= row->channels; at += LANES)
        route_channels(dtype, row, lines, columns, x + at, load(gradients + at), y + at, LANES);
    if (rest) route_channels(dtype, row, lines, columns, x + at, load_first(gradients + at, rest), y + at, rest);
}

static void route_gradients(GEDataType dtype, const WindowRow *given, const Word *x, const Word *gradients, Word *y) {
    WindowRow row = *given;
    for (int64_t window = 0; window < row.count; window++, gradients += row.channels) {
        int64_t start = window * row.stride - row.before, first = MAX(start, 0);
        size_t columns = (size_t)(MIN(start + row.size, row.width) - first), at = (size_t)first * row.channels;
        if (dtype != GE_DT_FLOAT)
            route_window(dtype, &row, row.lines, columns, x + at, gradients, y + at);
        else if (row.lines == 2 && columns == 2) /* the usual window, unrolled */
            route_window(GE_DT_FLOAT, &row, 2, 2, x + at, gradients, y + at);
        else
            route_window(GE_DT_FLOAT, &row, row.lines, columns, x + at, gradients, y + at);
    }
}

/* Absent boxes load as empty ones, which overlap nothing. */
INLINE bool overlaps_some(const Floats *box, const float *boxes, size_t count, size_t pitch, float threshold) {
    Floats other[BOX_VALUES];
    UNROLL
    for (size_t i = 0; i < BOX_AREA; i++) other[i] = load_some(boxes + i * pitch, count);
    Floats height = at_most(other[BOX_BOTTOM], box[BOX_BOTTOM]) - at_least(other[BOX_TOP], box[BOX_TOP]);
    Floats width = at_most(other[BOX_RIGHT], box[BOX_RIGHT]) - at_least(other[BOX_LEFT], box[BOX_LEFT]);
    Floats shared = at_least(height, splat(0)) * width;
    Floats both = load_some(boxes + BOX_AREA * pitch, count) + box[BOX_AREA] - shared;
    /* The quotient decides, but is only worth computing where a rough product comes near. */
    return any_lane(shared > both * (0.99f * threshold)) && any_lane((shared > 0) & (shared / both > threshold));
}

static bool overlaps(const float *box, const float *boxes, size_t count, size_t pitch, float threshold) {
    Floats own[BOX_VALUES];
    UNROLL
    for (size_t i = 0; i < BOX_VALUES; i++) own[i] = splat(box[i]);
    size_t at = 0;
    for (; at + LANES <= count; at += LANES)
        if (overlaps_some(own, boxes + at, LANES, pitch, threshold)) return true;
    return at < count && overlaps_some(own, boxes + at, count - at, pitch, threshold);
}

const SearchKernels KERNEL_TABLE(search_kernels) = {find_maxima, route_gradients, overlaps};
