#include "kernels/movement/index.h"

#include "kernels/movement/cell.h"
#include "kernels/movement/transpose.h"

INLINE bool resolve_tuples(const IndexRule *rule, int64_t *restrict positions, const void *restrict indices,
                           size_t count, bool is_wide, size_t length) {
    uint64_t wrap_mask = rule->wraps ? UINT64_MAX : 0, outside = 0;
    ROLLED
    for (size_t i = 0; i < count; i++) {
        uint64_t position = 0;
        for (size_t k = 0, at = i * length; k < length; k++, at++) {
            if (!__builtin_constant_p(length)) stay_scalar();
            int64_t index = is_wide ? ((const int64_t *)indices)[at] : ((const int32_t *)indices)[at];
            uint64_t bound = (uint64_t)rule->bounds[k];
            uint64_t wrapped = (uint64_t)index + (index < 0 ? bound & wrap_mask : 0);
            outside |= wrapped >= bound;
            position += wrapped * (uint64_t)rule->strides[k];
        }
        positions[i] = (int64_t)position;
    }
    return !outside;
}

INLINE bool resolve_width(const IndexRule *rule, int64_t *positions, const void *indices, size_t count, bool is_wide) {
    switch (rule->length) {
    case 1: return resolve_tuples(rule, positions, indices, count, is_wide, 1);
    case 2: return resolve_tuples(rule, positions, indices, count, is_wide, 2);
    default: return resolve_tuples(rule, positions, indices, count, is_wide, rule->length);
    }
}

static bool resolve(const IndexRule *rule, int64_t *positions, const void *indices, size_t index_size, size_t count) {
    return index_size == sizeof(int64_t) ? resolve_width(rule, positions, indices, count, true)
                                         : resolve_width(rule, positions, indices, count, false);
}

INLINE void gather_cells(Picks picks, char *dense, const char *sparse, size_t cell, size_t move) {
    enum { UNROLLED = 8 };
    for (size_t row = 0; row < picks.rows; row++) {
        const int64_t *positions = picks.positions + row * picks.positions_stride;
        const char *from = sparse + row * picks.slots * cell;
        size_t i = 0;
        for (; __builtin_constant_p(cell) && cell == move && i + UNROLLED <= picks.count;
             i += UNROLLED, dense += UNROLLED * cell)
            for (size_t j = 0; j < UNROLLED; j++)
                memcpy(dense + j * move, from + (size_t)positions[i + j] * move, move);
        for (; i < picks.count; i++, dense += cell) copy_cell(dense, from + (size_t)positions[i] * cell, cell, move);
    }
}

static void gather(const Picks *picks, char *dense, const char *sparse) {
    size_t cell = picks->cell;
    WITH_CELL_SIZE(cell, gather_cells, *picks, dense, sparse);
}

/* Runs the statement with `to` and `from` at each pair of cells. */
#define FOR_EACH_SCATTERED(picks, cell, ...)                                                                           \
    for (size_t row = 0; row < (picks).rows; row++) {                                                                  \
        const int64_t *positions = (picks).positions + row * (picks).positions_stride;                                 \
        for (size_t i = 0; i < (picks).count; i++) {                                                                   \
            size_t position = (size_t)positions[i];                                                                    \
            if (position - first >= end - first) continue;                                                             \
            void *to = sparse + (row * (picks).slots + position) * (cell);                                             \
            const void *from = dense + (row * (picks).count + i) * (cell);                                             \
            __VA_ARGS__;                                                                                               \
        }                                                                                                              \
    }

INLINE void replace_cells(Picks picks, char *sparse, const char *dense, size_t first, size_t end, size_t cell,
                          size_t move) {
    FOR_EACH_SCATTERED(picks, cell, copy_cell(to, from, cell, move))
}

static void replace(const Picks *picks, char *sparse, const char *dense, size_t first, size_t end) {
    size_t cell = picks->cell;
    WITH_CELL_SIZE(cell, replace_cells, *picks, sparse, dense, first, end);
}

#define DEFINE_COMBINE(name, Type, formula)                                                                            \
    INLINE void name##_cell(Type to[restrict], const Type from[restrict], size_t count) {                              \
        ROLLED                                                                                                         \
        for (size_t i = 0; i < count; i++) {                                                                           \
            Type a = to[i], b = from[i];                                                                               \
            to[i] = (formula);                                                                                         \
        }                                                                                                              \
    }                                                                                                                  \
    static void name(const Picks *given, char *sparse, const char *dense, size_t first, size_t end) {                  \
        Picks picks = *given;                                                                                          \
        if (picks.cell == sizeof(Type)) {                                                                              \
            FOR_EACH_SCATTERED(picks, sizeof(Type), name##_cell(to, from, 1))                                          \
        } else {                                                                                                       \
            FOR_EACH_SCATTERED(picks, picks.cell, name##_cell(to, from, picks.cell / sizeof(Type)))                    \
        }                                                                                                              \
    }

/* Signed integers add and multiply as unsigned ones do, which wrap. */
#define DEFINE_ARITHMETIC(Type) DEFINE_COMBINE(add_##Type, Type, a + b) DEFINE_COMBINE(mul_##Type, Type, (a) * (b))
#define DEFINE_EXTREMES(Type, is_nan)                                                                                  \
    DEFINE_COMBINE(max_##Type, Type, ((b > a) | (is_nan)) ? b : a)                                                     \
    DEFINE_COMBINE(min_##Type, Type, ((b < a) | (is_nan)) ? b : a)

DEFINE_ARITHMETIC(float)
DEFINE_ARITHMETIC(double)
DEFINE_ARITHMETIC(uint32_t)
DEFINE_ARITHMETIC(uint64_t)
DEFINE_EXTREMES(float, b != b)
DEFINE_EXTREMES(double, b != b)
DEFINE_EXTREMES(int32_t, false)
DEFINE_EXTREMES(int64_t, false)
DEFINE_EXTREMES(uint64_t, false)

static ScatterKernel scatter(Combine combine, GEDataType dtype) {
    static const ScatterKernel combining[][COMBINE_COUNT] = {
        [GE_DT_FLOAT] = {replace, add_float, mul_float, max_float, min_float},
        [GE_DT_DOUBLE] = {replace, add_double, mul_double, max_double, min_double},
        [GE_DT_INT32] = {replace, add_uint32_t, mul_uint32_t, max_int32_t, min_int32_t},
        [GE_DT_INT64] = {replace, add_uint64_t, mul_uint64_t, max_int64_t, min_int64_t},
        [GE_DT_UINT64] = {replace, add_uint64_t, mul_uint64_t, max_uint64_t, min_uint64_t},
    };
    return combine == COMBINE_NONE ? replace : combining[dtype][combine];
}

static size_t count_set(const uint8_t *flags, size_t count) {
    enum { RUN = 192 }; /* whole vectors whose count fits a byte */
    size_t total = 0, done = 0;
    for (; done + RUN <= count; done += RUN) {
        uint8_t in_run = 0;
        for (size_t i = 0; i < RUN; i++) in_run += flags[done + i] != 0;
        total += in_run;
    }
    ROLLED
    for (; done < count; done++) total += flags[done] != 0;
    return total;
}

/* The top bit of each of eight bytes that is not zero, gathered into one byte. */
INLINE uint64_t set_bytes(const uint8_t *flags) {
    const uint64_t low_bits = 0x7F7F7F7F7F7F7F7F;
    uint64_t word;
    memcpy(&word, flags, sizeof word);
    return ((((word & low_bits) + low_bits) | word) & ~low_bits) * 0x0002040810204081 >> 56;
}

/* For each byte, the numbers of its set bits, packed from the lowest byte up. */
#define BIT_NUMBER(bit, mask)                                                                                          \
    ((uint64_t)((mask) >> (bit)&1) * (bit) << 8 * __builtin_popcount((mask) & ((1 << (bit)) - 1)))
#define BIT_NUMBERS(mask, unused)                                                                                      \
    (BIT_NUMBER(1, mask) | BIT_NUMBER(2, mask) | BIT_NUMBER(3, mask) | BIT_NUMBER(4, mask) | BIT_NUMBER(5, mask) |     \
     BIT_NUMBER(6, mask) | BIT_NUMBER(7, mask))
static const uint64_t bit_numbers[256] = {INDICES_64(BIT_NUMBERS, 0, ), INDICES_64(BIT_NUMBERS, 64, ),
                                          INDICES_64(BIT_NUMBERS, 128, ), INDICES_64(BIT_NUMBERS, 192, )};

static size_t list_set(int64_t *positions, const uint8_t *flags, size_t count) {
    typedef uint64_t Eight __attribute__((vector_size(64)));
    size_t found = 0, done = 0;
    for (; done + 8 <= count; done += 8) {
        uint64_t mask = set_bytes(flags + done), numbers = bit_numbers[mask];
        Eight listed = (numbers >> (Eight){0, 8, 16, 24, 32, 40, 48, 56} & 255) + done;
        memcpy(positions + found, &listed, sizeof listed);
        found += (size_t)__builtin_popcountll(mask);
    }
    ROLLED
    for (; done < count; done++) {
        positions[found] = (int64_t)done;
        found += flags[done] != 0;
    }
    return found;
}

static void offset(int64_t *restrict to, int64_t base, const int64_t *restrict offsets, size_t count) {
    for (size_t i = 0; i < count; i++) to[i] = offsets ? base + offsets[i] : base;
}

const IndexKernels KERNEL_TABLE(index_kernels) = {resolve, gather, scatter, count_set, list_set, offset};
