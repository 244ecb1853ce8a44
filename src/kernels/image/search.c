#include "kernels/image/search.h"

#include "kernels/reduce/lanes.h"

INLINE Ints is_maximum(GEDataType dtype, Floats x, Floats maximum) {
    switch (dtype) {
    case GE_DT_FLOAT: return (x == maximum) | (x != x);
    case GE_DT_DOUBLE: return (Ints)(((WideFloats)x == (WideFloats)maximum) | ((WideFloats)x != (WideFloats)x));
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

const SearchKernels KERNEL_TABLE(search_kernels) = {find_maxima, overlaps};
