#include "kernels/movement/plane.h"

#include "kernels/movement/cell.h"
#include "kernels/movement/transpose.h"

INLINE void copy_cells(CopyAxis outer, CopyAxis inner, char *to, const char *from, size_t bytes, size_t move) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)outer.count; i++)
        for (ptrdiff_t j = 0; j < (ptrdiff_t)inner.count; j++)
            copy_cell(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from, bytes, move);
}

static void copy_any(const Plane *plane, char *to, const char *from) {
    /* A tile is in cache, so the longer loop may go inside. */
    bool by_columns = plane->columns.count < MIN(plane->rows.count, 8) && plane->cell < CACHE_LINE;
    CopyAxis outer = by_columns ? plane->columns : plane->rows, inner = by_columns ? plane->rows : plane->columns;
    size_t cell = plane->cell;
    WITH_CELL_SIZE(cell, copy_cells, outer, inner, to, from);
}

static void copy_long_rows(const Plane *plane, char *to, const char *from) {
    copy_cells((CopyAxis){1, 0, 0}, plane->rows, to, from, plane->columns.count * plane->cell, 0);
}

/* The last square of each side overlaps the one before it. */
INLINE void transpose(Plane plane, char *to, const char *from, size_t size) {
    size_t side = VECTOR_BYTES / size;
    for (size_t next_row = 0; next_row < plane.rows.count; next_row += side) {
        size_t row = MIN(next_row, plane.rows.count - side);
        for (size_t next_column = 0; next_column < plane.columns.count; next_column += side) {
            size_t column = MIN(next_column, plane.columns.count - side);
            transpose_square(to + (ptrdiff_t)row * plane.rows.to + column * size, plane.rows.to,
                             from + (ptrdiff_t)column * plane.columns.from + row * size, plane.columns.from, size);
        }
    }
}

/* The compiler turns these three into shuffles, since `size`, `ways` and `step` are constants. */
INLINE void interleave(char *restrict to, const char *const *sources, size_t count, size_t size, size_t ways) {
    for (size_t i = 0; i < count; i++)
        for (size_t way = 0; way < ways; way++) memcpy(to + (i * ways + way) * size, sources[way] + i * size, size);
}

INLINE void unweave(Plane plane, char *restrict to, const char *restrict from, size_t size, size_t ways) {
    for (size_t column = 0; column < plane.columns.count; column++)
        for (size_t way = 0; way < ways; way++)
            memcpy(to + (ptrdiff_t)way * plane.rows.to + column * size, from + (column * ways + way) * size, size);
}

INLINE void step_through(Plane plane, char *restrict to, const char *restrict from, size_t size, ptrdiff_t step) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)plane.rows.count; row++)
        for (ptrdiff_t column = 0; column < (ptrdiff_t)plane.columns.count; column++)
            memcpy(to + row * plane.rows.to + column * (ptrdiff_t)size,
                   from + row * plane.rows.from + column * step * (ptrdiff_t)size, size);
}

INLINE void weave(Plane plane, char *to, const char *from, Interleave kernel, size_t ways) {
    const char *sources[MAX_WOVEN];
    for (size_t way = 0; way < ways; way++) sources[way] = from + (ptrdiff_t)way * plane.columns.from;
    kernel(to, sources, plane.rows.count);
}

#define INSTANCE(name, function, ...)                                                                                  \
    static void name(const Plane *plane, char *restrict to, const char *restrict from) {                               \
        function(*plane, to, from, __VA_ARGS__);                                                                       \
    }

#define DEFINE_WAYS(size, ways)                                                                                        \
    static void interleave_##ways##_##size(char *restrict to, const char *const *sources, size_t count) {              \
        interleave(to, sources, count, size, ways);                                                                    \
    }                                                                                                                  \
    INSTANCE(weave_##ways##_##size, weave, interleave_##ways##_##size, ways)                                           \
    INSTANCE(unweave_##ways##_##size, unweave, size, ways)

#define DEFINE_SIZE(size)                                                                                              \
    DEFINE_WAYS(size, 2)                                                                                               \
    DEFINE_WAYS(size, 3)                                                                                               \
    DEFINE_WAYS(size, 4)                                                                                               \
    INSTANCE(transpose_##size, transpose, size)                                                                        \
    INSTANCE(repeat_##size, step_through, size, 0)                                                                     \
    INSTANCE(reverse_##size, step_through, size, -1)                                                                   \
    INSTANCE(decimate_##size, step_through, size, 2)

#define BY_WAYS(name, size)                                                                                            \
    { [2] = name##_2_##size, name##_3_##size, name##_4_##size }
#define KERNELS_OF_SIZE(size)                                                                                          \
    {                                                                                                                  \
        transpose_##size, BY_WAYS(weave, size), BY_WAYS(unweave, size), repeat_##size, reverse_##size,                 \
            decimate_##size, BY_WAYS(interleave, size)                                                                 \
    }

DEFINE_SIZE(1)
DEFINE_SIZE(2)
DEFINE_SIZE(4)
DEFINE_SIZE(8)

const PlaneKernels KERNEL_TABLE(plane_kernels) = {
    .vector_bytes = VECTOR_BYTES,
    .any = copy_any,
    .long_rows = copy_long_rows,
    .sized = {KERNELS_OF_SIZE(1), KERNELS_OF_SIZE(2), KERNELS_OF_SIZE(4), KERNELS_OF_SIZE(8)},
};
