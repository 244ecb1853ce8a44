#include "kernels/movement/plane.h"

#include "kernels/movement/cell.h"
#include "kernels/movement/transpose.h"

INLINE void copy_cells(CopyAxis outer, CopyAxis inner, char *to, const char *from, size_t bytes, size_t move) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)outer.count; i++)
        for (ptrdiff_t j = 0; j < (ptrdiff_t)inner.count; j++) {
            stay_scalar();
            copy_cell(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from, bytes, move);
        }
}

static void copy_any(const Plane *plane, char *to, const char *from) {
    /* A tile is in cache, so the longer loop may go inside. */
    bool by_columns = plane->columns.count < MIN(plane->rows.count, SHORT_AXIS) && plane->cell < CACHE_LINE;
    CopyAxis outer = by_columns ? plane->columns : plane->rows, inner = by_columns ? plane->rows : plane->columns;
    size_t cell = plane->cell;
    WITH_CELL_SIZE(cell, copy_cells, outer, inner, to, from);
}

static void copy_long_rows(const Plane *plane, char *to, const char *from) {
    copy_cells((CopyAxis){1, 0, 0}, plane->rows, to, from, plane->columns.count * plane->cell, 0);
}

/* Runs the statement with `at` at the start of each vector's worth of `count` cells. The last overlaps the one before.
 */
#define FOR_EACH_VECTOR(at, count, size)                                                                               \
    for (size_t next_##at = 0, (at); (at) = MIN(next_##at, (count)-VECTOR_BYTES / (size)), next_##at < (count);        \
         next_##at += VECTOR_BYTES / (size))

INLINE void transpose(Plane plane, char *to, const char *from, size_t size) {
    FOR_EACH_VECTOR(row, plane.rows.count, size) {
        FOR_EACH_VECTOR(column, plane.columns.count, size) {
            transpose_square(to + (ptrdiff_t)row * plane.rows.to + column * size, plane.rows.to,
                             from + (ptrdiff_t)column * plane.columns.from + row * size, plane.columns.from, size);
        }
    }
}

/* The compiler turns the inner loops of these two into shuffles, since `size` and `ways` are constants. */
INLINE void interleave(char *restrict to, const char *const *sources, size_t count, size_t size, size_t ways) {
    size_t cells = VECTOR_BYTES / size;
    FOR_EACH_VECTOR(at, count, size) {
        ROLLED
        for (size_t i = 0; i < cells; i++)
            for (size_t way = 0; way < ways; way++)
                memcpy(to + ((at + i) * ways + way) * size, sources[way] + (at + i) * size, size);
    }
}

INLINE void unweave(Plane plane, char *to, const char *from, size_t size, size_t ways) {
    size_t cells = VECTOR_BYTES / size;
    FOR_EACH_VECTOR(at, plane.columns.count, size) {
        char rows[MAX_WOVEN][VECTOR_BYTES];
        ROLLED
        for (size_t i = 0; i < cells; i++)
            for (size_t way = 0; way < ways; way++)
                memcpy(rows[way] + i * size, from + ((at + i) * ways + way) * size, size);
        for (size_t way = 0; way < ways; way++) store(to + (ptrdiff_t)way * plane.rows.to + at * size, load(rows[way]));
    }
}

static void weave(const Plane *plane, char *to, const char *from) {
    const char *sources[MAX_WOVEN];
    size_t ways = plane->columns.count;
    for (size_t way = 0; way < MIN(ways, MAX_WOVEN); way++) sources[way] = from + (ptrdiff_t)way * plane->columns.from;
    KERNEL_TABLE(plane_kernels).sized[size_class(plane->cell)].interleave[ways](to, sources, plane->rows.count);
}

INLINE void fill_rows(Plane plane, char *to, const char *from, size_t size, size_t move) {
    typedef uint64_t Pattern __attribute__((vector_size(VECTOR_BYTES)));
    size_t bytes = plane.columns.count * size;
    for (size_t row = 0; row < plane.rows.count; row++, to += plane.rows.to, from += plane.rows.from) {
        uint64_t cell = 0;
        memcpy(&cell, from, size);
        Pattern repeated = cell * (UINT64_MAX / (UINT64_MAX >> (64 - 8 * size))) + (Pattern){0};
        ROLLED
        for (size_t done = 0; done + move < bytes; done += move) memcpy(to + done, &repeated, move);
        memcpy(to + bytes - move, &repeated, move);
    }
}

INLINE void repeat(Plane plane, char *to, const char *from, size_t size) {
    if (plane.columns.count * size >= VECTOR_BYTES)
        fill_rows(plane, to, from, size, VECTOR_BYTES);
    else
        fill_rows(plane, to, from, size, MIN(SHORT_AXIS * size, SEGMENT));
}

/* Decimating loads its second vector one cell early, so as not to read past the last cell that it takes. */
#define REVERSED_INDEX(i, size) (VECTOR_BYTES - (size) - (i) / (size) * (size) + (i) % (size))
#define DECIMATED_INDEX(i, size) (((i) / (size)*2 + (i) / (VECTOR_BYTES / 2)) * (size) + (i) % (size))
#define REVERSED(from, size) SHUFFLE((Bytes)load((from) + (size)-VECTOR_BYTES), (Bytes){0}, REVERSED_INDEX, size)
#define DECIMATED(from, size)                                                                                          \
    SHUFFLE((Bytes)load(from), (Bytes)load((from) + VECTOR_BYTES - (size)), DECIMATED_INDEX, size)

#define DEFINE_STEPPING(name, picked, step, size)                                                                      \
    static void name(const Plane *given, char *to, const char *from) {                                                 \
        Plane plane = *given;                                                                                          \
        for (size_t row = 0; row < plane.rows.count; row++, to += plane.rows.to, from += plane.rows.from) {            \
            FOR_EACH_VECTOR(at, plane.columns.count, size) {                                                           \
                store(to + at * (size), (Floats)picked(from + (ptrdiff_t)at * (step) * (size), size));                 \
            }                                                                                                          \
        }                                                                                                              \
    }

#define INSTANCE(name, function, ...)                                                                                  \
    static void name(const Plane *plane, char *to, const char *from) { function(*plane, to, from, __VA_ARGS__); }

#define DEFINE_WAYS(size, ways)                                                                                        \
    static void interleave_##ways##_##size(char *restrict to, const char *const *sources, size_t count) {              \
        interleave(to, sources, count, size, ways);                                                                    \
    }                                                                                                                  \
    INSTANCE(unweave_##ways##_##size, unweave, size, ways)

#define DEFINE_SIZE(size)                                                                                              \
    DEFINE_WAYS(size, 2)                                                                                               \
    DEFINE_WAYS(size, 3)                                                                                               \
    DEFINE_WAYS(size, 4)                                                                                               \
    INSTANCE(transpose_##size, transpose, size)                                                                        \
    INSTANCE(repeat_##size, repeat, size)                                                                              \
    DEFINE_STEPPING(reverse_##size, REVERSED, -1, size)                                                                \
    DEFINE_STEPPING(decimate_##size, DECIMATED, 2, size)

#define BY_WAYS(name, size)                                                                                            \
    { [2] = name##_2_##size, name##_3_##size, name##_4_##size }
#define KERNELS_OF_SIZE(size)                                                                                          \
    {                                                                                                                  \
        transpose_##size, weave, BY_WAYS(unweave, size), repeat_##size, reverse_##size, decimate_##size,               \
            BY_WAYS(interleave, size)                                                                                  \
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
