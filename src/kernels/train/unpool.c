#include "kernels/train/unpool.h"

#include "kernels/simd.h"

INLINE Floats fetch(const float *from, size_t lanes) { return lanes == LANES ? load(from) : load_first(from, lanes); }

/* Once a lane has given its gradient away, it has only zero left to give. */
INLINE void unpool_lanes(const UnpoolRow *row, size_t pooled, size_t corner, size_t rows, size_t columns,
                         bool accumulates, size_t lanes) {
    Floats maximum = fetch(row->maxima + pooled, lanes), left = fetch(row->dy + pooled, lanes);
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < columns; j++) {
            size_t at = corner + (i * row->width + j) * row->channels;
            Floats x = fetch(row->x + at, lanes);
            Ints is_maximum = (x == maximum) | (x != x);
            Floats share = (Floats)(is_maximum & (Ints)left);
            left = (Floats)(~is_maximum & (Ints)left);
            if (accumulates) share += fetch(row->dx + at, lanes);
            lanes == LANES ? store(row->dx + at, share) : store_first(row->dx + at, share, lanes);
        }
    }
}

INLINE void unpool_windows(UnpoolRow row, bool accumulates) {
    for (size_t window = 0; window < row.count; window++) {
        size_t padded = window * row.stride, first = MAX(padded, row.before) - row.before;
        size_t columns = MIN(padded + row.size - row.before, row.width) - first, at = 0;
        size_t pooled = window * row.channels, corner = first * row.channels;
        for (; at + LANES <= row.channels; at += LANES)
            unpool_lanes(&row, pooled + at, corner + at, row.rows, columns, accumulates, LANES);
        if (at < row.channels)
            unpool_lanes(&row, pooled + at, corner + at, row.rows, columns, accumulates, row.channels - at);
    }
}

static void unpool(const UnpoolRow *row) {
    row->accumulates ? unpool_windows(*row, true) : unpool_windows(*row, false);
}

const UnpoolKernels KERNEL_TABLE(unpool_kernels) = {unpool};
