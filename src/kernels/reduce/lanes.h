/* Folds on vectors. Floats carries the bits of any dtype here; a constant Fold leaves only its own instructions. */
#pragma once

#include "kernels/reduce/fold.h"
#include "kernels/simd.h"

#include <math.h>

typedef int64_t WideInts __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t WideBits __attribute__((vector_size(VECTOR_BYTES)));

/* For float32 in the kernels only: a maximum of one instruction, which may lose a NaN. */
#define FOLD_PEAK ((FoldOperation)(FOLD_MIN + 1))

INLINE Floats identity_inline(Fold fold) {
#define IDENTITY(Vector, zero, lowest, highest)                                                                        \
    (Floats)((fold.operation == FOLD_SUM       ? (zero)                                                                \
              : fold.operation == FOLD_PRODUCT ? 1                                                                     \
              : fold.operation == FOLD_MIN     ? (highest)                                                             \
                                               : (lowest)) -                                                               \
             (Vector){0})
    switch (fold.dtype) {
    case GE_DT_FLOAT: return IDENTITY(Floats, -0.0f, -INFINITY, INFINITY);
    case GE_DT_DOUBLE: return IDENTITY(Doubles, -0.0, -INFINITY, INFINITY);
    case GE_DT_INT32: return IDENTITY(Ints, 0, INT32_MIN, INT32_MAX);
    case GE_DT_INT64: return IDENTITY(WideInts, 0, INT64_MIN, INT64_MAX);
    default: return IDENTITY(WideBits, 0, 0, UINT64_MAX);
    }
#undef IDENTITY
}

INLINE Floats blend_wide(WideInts mask, Floats if_set, Floats otherwise) {
    return (Floats)((mask & (WideInts)if_set) | (~mask & (WideInts)otherwise));
}

INLINE Floats combine_inline(Fold fold, Floats a, Floats b) {
/* Integers add and multiply as unsigned ones, which wrap. */
#define COMBINE(Vector, Wrapping, choose, Mask)                                                                        \
    (fold.operation == FOLD_SUM       ? (Floats)((Wrapping)a + (Wrapping)b)                                            \
     : fold.operation == FOLD_PRODUCT ? (Floats)((Wrapping)a * (Wrapping)b)                                            \
     : fold.operation == FOLD_MAX     ? choose((Mask)((Vector)b > (Vector)a), b, a)                                    \
                                      : choose((Mask)((Vector)b < (Vector)a), b, a))
    bool is_extreme = fold.operation == FOLD_MAX || fold.operation == FOLD_MIN;
    switch (fold.dtype) {
    case GE_DT_FLOAT:
        if (fold.operation == FOLD_PEAK) return at_least(a, b);
        if (is_extreme) return fold.operation == FOLD_MAX ? maximum(a, b) : minimum(a, b);
        return fold.operation == FOLD_SUM ? a + b : a * b;
    case GE_DT_DOUBLE: {
        Floats result = COMBINE(Doubles, Doubles, blend_wide, WideInts);
        return is_extreme ? blend_wide((WideInts)((Doubles)b != (Doubles)b), b, result) : result;
    }
    case GE_DT_INT32: return COMBINE(Ints, Bits, blend, Ints);
    case GE_DT_INT64: return COMBINE(WideInts, WideBits, blend_wide, WideInts);
    default: return COMBINE(WideBits, WideBits, blend_wide, WideInts);
    }
#undef COMBINE
}

/* Out of line where size matters most, for loops that several folds share. */
RAGGED Floats identity_any(Fold fold) { return identity_inline(fold); }
RAGGED Floats combine_any(Fold fold, Floats a, Floats b) { return combine_inline(fold, a, b); }

INLINE Floats fold_identity(Fold fold) {
    return __builtin_constant_p(fold.dtype) ? identity_inline(fold) : identity_any(fold);
}

INLINE Floats combine(Fold fold, Floats a, Floats b) {
    return __builtin_constant_p(fold.dtype) ? combine_inline(fold, a, b) : combine_any(fold, a, b);
}

/* These take up to LANES words, and cost nothing more where the count is known to be LANES. */
INLINE bool is_whole(size_t count) { return __builtin_constant_p(count) && count == LANES; }
INLINE Floats load_some(const void *from, size_t count) {
    return is_whole(count) ? load(from) : load_first(from, count);
}

INLINE void store_some(void *to, Floats value, size_t count) {
    if (is_whole(count))
        store(to, value);
    else
        store_first(to, value, count);
}

/* Up to a vector of `count` words, where that is only known at run time and mostly whole. */
INLINE void store_part(void *to, Floats value, size_t count) {
    if (count >= LANES)
        store(to, value);
    else
        store_first(to, value, count);
}

INLINE Floats load_part(const void *from, size_t count) {
    return count >= LANES ? load(from) : load_first(from, count);
}

/* Lane i is x[offsets[i]], where no offset reaches `span`. For near offsets this beats a gather instruction. */
INLINE Floats pick_near(const Word *x, Ints offsets, size_t span) {
    Ints lanes = offsets & (LANES - 1);
    Floats picked = pick_lanes(load(x), lanes);
    for (size_t at = LANES; at < span; at += LANES)
        picked = blend(offsets >= (int32_t)at, pick_lanes(load(x + at), lanes), picked);
    return picked;
}

INLINE Floats pad_with_identity(Fold fold, Floats value, size_t count) {
    return is_whole(count) ? value : blend(lane_numbers() < (int32_t)count, value, fold_identity(fold));
}

/* Element i of the result is the fold of vectors[i]'s elements: two shuffles a vector, where each alone needs four. */
INLINE Floats fold_each(Fold fold, Floats *vectors) {
    int32_t words = (int32_t)element_words(fold.dtype);
    UNROLL
    for (int32_t half = LANES / 2; half; half /= 2) {
        Ints is_low = (lane_numbers() & half) == 0;
        int32_t pairs = half / words;
        UNROLL
        for (int32_t i = 0; i < half; i++) {
            if (i >= pairs) continue;
            Floats a = vectors[i], b = vectors[i + pairs];
            vectors[i] = combine(fold, blend(is_low, a, b), pick_lanes(blend(is_low, b, a), lane_numbers() ^ half));
        }
    }
    return vectors[0];
}

/* Sets `total` to a vector whose elements fold to the fold of a row, of which term(..., at, count) gives `count` words.
 * Four chains hide the latency, and starting them afresh now and then keeps a long sum accurate. */
#define FOLD_ROW(total, fold, width, term, ...)                                                                        \
    do {                                                                                                               \
        size_t at = 0;                                                                                                 \
        (total) = fold_identity(fold);                                                                                 \
        while (at + 4 * LANES <= (width)) {                                                                            \
            Floats chains[4];                                                                                          \
            size_t last = MIN((width)-4 * LANES, at + 256 * LANES);                                                    \
            UNROLL                                                                                                     \
            for (size_t i = 0; i < 4; i++) chains[i] = term(__VA_ARGS__, at + i * LANES, LANES);                       \
            for (at += 4 * LANES; at <= last; at += 4 * LANES) {                                                       \
                UNROLL                                                                                                 \
                for (size_t i = 0; i < 4; i++)                                                                         \
                    chains[i] = combine(fold, chains[i], term(__VA_ARGS__, at + i * LANES, LANES));                    \
            }                                                                                                          \
            chains[0] = combine(fold, combine(fold, chains[0], chains[1]), combine(fold, chains[2], chains[3]));       \
            (total) = combine(fold, total, chains[0]);                                                                 \
        }                                                                                                              \
        for (; at + LANES <= (width); at += LANES) (total) = combine(fold, total, term(__VA_ARGS__, at, LANES));       \
        size_t rest = (width) % LANES;                                                                                 \
        if (rest) (total) = combine(fold, total, pad_with_identity(fold, term(__VA_ARGS__, at, rest), rest));          \
    } while (0)

/* The fold kernels take rows up to this width apart into columns. */
enum { WIDEST_AS_COLUMNS = 4 };

/* Whether a fold is common enough to get the longer code that its shortest rows want. */
INLINE bool is_common(Fold fold) { return fold.dtype == GE_DT_FLOAT && fold.operation != FOLD_PRODUCT; }

/* Stores the fold of each row, of which term(..., row, at, count) gives `count` words, as an element of `y`.
 * If that `is_padded` to whole vectors, the padding gets the identity. */
#define FOLD_ROWS(y, is_padded, fold, rows, width, term, ...)                                                          \
    for (size_t words = element_words((fold).dtype), group = LANES / words, first = 0; first < (rows);                 \
         first += group) {                                                                                             \
        size_t present = MIN(group, (rows)-first);                                                                     \
        Floats totals[LANES], folded;                                                                                  \
        if (is_common(fold) && present == group && (width) <= LANES) {                                                 \
            Floats registers[LANES];                                                                                   \
            UNROLL                                                                                                     \
            for (size_t row = 0; row < LANES; row++)                                                                   \
                registers[row] = pad_with_identity(fold, term(__VA_ARGS__, first + row, 0, width), width);             \
            folded = fold_each(fold, registers);                                                                       \
        } else {                                                                                                       \
            UNROLL                                                                                                     \
            for (size_t row = 0; row < LANES; row++) totals[row] = fold_identity(fold);                                \
            for (size_t row = 0; row < present; row++) {                                                               \
                Floats total;                                                                                          \
                FOLD_ROW(total, fold, width, term, __VA_ARGS__, first + row);                                          \
                totals[row] = total;                                                                                   \
            }                                                                                                          \
            folded = fold_each(fold, totals);                                                                          \
        }                                                                                                              \
        store_part((y) + first * words, folded, (is_padded) ? LANES : present * words);                                \
    }
