/* Lays a broadcast input out flat, a chunk at a time, so that the machine's vectors stay full however short the last
 * axis is. */
#include "kernels/elementwise/machine.h"
#include "kernels/simd.h"

typedef uint64_t Longs __attribute__((vector_size(VECTOR_BYTES)));

INLINE Floats repeated(const void *element, size_t size) {
    uint64_t wide = 0;
    memcpy(&wide, element, size);
    if (size == 8) return (Floats)(wide + (Longs){0});
    return (Floats)((uint32_t)wide * (size == 1 ? 0x01010101u : size == 2 ? 0x00010001u : 1) + (Bits){0});
}

INLINE void fill(char *to, Floats value, size_t bytes) {
    store(to, value);
    for (size_t i = VECTOR_BYTES; i < bytes; i += VECTOR_BYTES) store(to + i, value);
}

static void splat_element(void *to, const void *element, size_t size, size_t count) {
    Floats value = size == 4   ? repeated(element, 4)
                   : size == 8 ? repeated(element, 8)
                   : size == 2 ? repeated(element, 2)
                               : repeated(element, 1);
    fill(to, value, count * size);
}

INLINE void copy_run(char *to, const char *from, size_t size, size_t count) {
    size_t words = count * size / 4, i = 0;
    if (size < 4) return (void)memcpy(to, from, count * size);
    for (; i + LANES <= words; i += LANES) store(to + 4 * i, load(from + 4 * i));
    if (i < words) store(to + 4 * i, load_first(from + 4 * i, words - i));
}

/* Runs shorter than a vector: each vector is one permutation of a window on the input. Vectors a period apart share
 * their permutation, so they are done together. */
INLINE void shuffle_runs(float *to, const float *from, const Pattern *pattern, size_t row, size_t column,
                         size_t count) {
    size_t length = pattern->dims[0], period = pattern->period, rows = pattern->dims[1];
    size_t rows_per_vector = pattern->lanes_over_run, drift = LANES - rows_per_vector * length;
    for (size_t phase = 0; phase < MIN(period, count); phase += LANES) {
        Ints lanes = (Ints)load(pattern->lanes + column);
        Floats same = pick_lanes(load_first(from, pattern->strides[0] ? length : 0), lanes);
        for (size_t i = phase; pattern->strides[0] && i < count; i += period) store(to + i, same);
        for (size_t i = phase, at = row; !pattern->strides[0] && i < count; i += period, at += pattern->runs_per_period)
            store(to + i, pick_lanes(at + LANES <= rows ? load(from + at) : load_first(from + at, rows - at), lanes));
        size_t wraps = column + drift >= length;
        row += rows_per_vector + wraps;
        column += drift - (wraps ? length : 0);
    }
}

/* Each element fills a run of at least a vector. Whole aligned vectors are cheaper than a store at each run's start. */
INLINE void fill_runs(char *to, const char *from, size_t length, size_t column, size_t count) {
    Floats value = repeated(from, 4);
    for (size_t i = 0, run_end = length - column; i < count; i += LANES) {
        Floats lanes = value;
        if (run_end < i + LANES && run_end < count) {
            value = repeated(from += 4, 4);
            lanes = blend(lane_numbers() < (int32_t)(run_end - i), lanes, value);
            run_end += length;
        }
        store(to + 4 * i, lanes);
    }
}

/* `count` elements of the two innermost levels, from that row and column on. */
INLINE void expand_plane(char *to, const char *from, const Pattern *pattern, size_t size, size_t row, size_t column,
                         size_t count) {
    size_t length = pattern->dims[0];
    if (size == 4 && length < LANES) return shuffle_runs((void *)to, (const void *)from, pattern, row, column, count);
    if (size == 4 && !pattern->strides[0]) return fill_runs(to, from + 4 * row, length, column, count);
    for (; count; row++, column = 0) {
        size_t run = MIN(length - column, count);
        if (pattern->strides[0])
            copy_run(to, from + column * size, size, run);
        else
            fill(to, repeated(from + row * size, size), run * size);
        to += run * size;
        count -= run;
    }
}

INLINE void expand_sized(char *to, const char *from, const Pattern *pattern, size_t size, size_t start, size_t count) {
    size_t index[GE_MAX_RANK + 1], rank = pattern->rank, plane = pattern->dims[0] * pattern->dims[1];
    index[0] = index[1] = 0;
    for (size_t level = 0; level < rank; level++) {
        index[level] = start ? start % pattern->dims[level] : 0;
        start = start ? start / pattern->dims[level] : 0;
        if (level >= 2) from += index[level] * pattern->strides[level] * size;
    }
    for (;;) {
        size_t run = MIN(plane - index[1] * pattern->dims[0] - index[0], count);
        expand_plane(to, from, pattern, size, index[1], index[0], run);
        if (!(count -= run)) return;
        to += run * size;
        index[0] = index[1] = 0;
        for (size_t level = 2; level < rank; level++) {
            from += pattern->strides[level] * size;
            if (++index[level] < pattern->dims[level]) break;
            from -= pattern->dims[level] * pattern->strides[level] * size;
            index[level] = 0;
        }
    }
}

static void expand(void *to, const void *input, const Pattern *pattern, size_t start, size_t count) {
    switch (pattern->size) {
    case 1: expand_sized(to, input, pattern, 1, start, count); break;
    case 2: expand_sized(to, input, pattern, 2, start, count); break;
    case 4: expand_sized(to, input, pattern, 4, start, count); break;
    default: expand_sized(to, input, pattern, 8, start, count);
    }
}

const BroadcastKernels KERNEL_TABLE(broadcast_kernels) = {splat_element, expand};
