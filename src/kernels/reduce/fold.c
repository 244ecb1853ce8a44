#include "kernels/reduce/lanes.h"

INLINE Floats row_part(const Word *x, size_t width, size_t row, size_t at, size_t count) {
    return load_some(x + row * width + at, count);
}

/* The shortest rows are cheaper to take apart into columns. Returns the number of rows that it did. */
INLINE size_t fold_columns(Fold fold, const Word *x, Word *y, size_t rows, int32_t width) {
    size_t row = 0;
    for (; row + LANES <= rows; row += LANES, x += LANES * width) {
        Floats total = pick_near(x, lane_numbers() * width, LANES * width);
        for (int32_t column = 1; column < width; column++)
            total = combine(fold, total, pick_near(x, lane_numbers() * width + column, LANES * width));
        store(y + row, total);
    }
    return row;
}

INLINE size_t fold_short_rows(Fold fold, const Word *x, Word *y, size_t rows, size_t width) {
    if (element_words(fold.dtype) == 2 || width < 2 || width > WIDEST_AS_COLUMNS) return 0;
    if (!is_common(fold)) return fold_columns(fold, x, y, rows, (int32_t)width);
    switch (width) {
    case 2: return fold_columns(fold, x, y, rows, 2);
    case 3: return fold_columns(fold, x, y, rows, 3);
    default: return fold_columns(fold, x, y, rows, 4);
    }
}

INLINE void fold_rows_as(Fold fold, const Word *x, Word *y, size_t rows, size_t width) {
    size_t done = fold_short_rows(fold, x, y, rows, width);
    FOLD_ROWS(y + done, false, fold, rows - done, width, row_part, x + done * width, width)
}

/* y = start, folded with `count` lines, over `vectors` vectors of `words` words. */
INLINE void fold_strip(Fold fold, const Word *start, const Word *x, size_t count, size_t stride, Word *y,
                       size_t vectors, size_t words) {
    Floats totals[4];
    UNROLL
    for (size_t i = 0; i < vectors; i++) totals[i] = load_some(start + i * LANES, words);
    for (size_t line = 0; line < count; line++) {
        UNROLL
        for (size_t i = 0; i < vectors; i++)
            totals[i] = combine(fold, totals[i], load_some(x + line * stride + i * LANES, words));
    }
    UNROLL
    for (size_t i = 0; i < vectors; i++) store_some(y + i * LANES, totals[i], words);
}

INLINE void fold_pass(Fold fold, const Word *start, const Word *x, size_t count, size_t stride, Word *y, size_t width) {
    size_t at = 0;
    for (; at + 4 * LANES <= width; at += 4 * LANES)
        fold_strip(fold, start + at, x + at, count, stride, y + at, 4, LANES);
    for (; at + LANES <= width; at += LANES) fold_strip(fold, start + at, x + at, count, stride, y + at, 1, LANES);
    if (at < width) fold_strip(fold, start + at, x + at, count, stride, y + at, 1, width - at);
}

/* Wide lines are read a few at a time, as that many sequential streams. */
enum { LINES_PER_PASS = 8 };

INLINE void fold_lines_as(Fold fold, const Word *x, Word *y, Lines lines) {
    if (lines.width <= LANES) {
        for (size_t repeat = 0; repeat < lines.repeats; repeat++) {
            const Word *from = x + repeat * lines.x_step;
            fold_strip(fold, from, from + lines.stride, lines.count - 1, lines.stride, y + repeat * lines.y_step, 1,
                       lines.width);
        }
        return;
    }
    size_t per_pass = lines.width <= 4 * LANES ? lines.count : LINES_PER_PASS;
    for (size_t repeat = 0; repeat < lines.repeats; repeat++) {
        const Word *from = x + repeat * lines.x_step, *start = from;
        Word *to = y + repeat * lines.y_step;
        size_t line = 1;
        do {
            size_t count = MIN(per_pass, lines.count - line);
            fold_pass(fold, start, from + line * lines.stride, count, lines.stride, to, lines.width);
            start = to;
            line += count;
        } while (line < lines.count);
    }
}

/* Each element of `value` becomes the fold of itself, those before it (or after it) and `carry`, which moves on.
 * `direction` is 1 or -1. */
INLINE Floats scan_vector(Fold fold, Floats value, Floats *carry, int32_t direction) {
    int32_t words = (int32_t)element_words(fold.dtype);
    Ints lanes = lane_numbers();
    UNROLL
    for (int32_t shift = 1; shift < LANES; shift *= 2) {
        if (shift < words) continue;
        Ints from = lanes - direction * shift, wrapped = from & (LANES - 1);
        value = combine(fold, blend(from == wrapped, pick_lanes(value, wrapped), fold_identity(fold)), value);
    }
    Floats before = *carry;
    *carry = combine(fold, before, pick_lanes(value, (lanes & (words - 1)) + (direction + 1) / 2 * (LANES - words)));
    return combine(fold, before, value);
}

INLINE void scan_row(Fold fold, const Word *x, Word *y, size_t width, int32_t direction) {
    Floats carry = fold_identity(fold);
    size_t rest = width % LANES;
    ptrdiff_t at = direction > 0 ? 0 : (ptrdiff_t)width - LANES;
    for (size_t left = width / LANES; left; left--, at += (ptrdiff_t)direction * LANES)
        store(y + at, scan_vector(fold, load(x + at), &carry, direction));
    if (!rest) return;
    at = MAX(at, 0);
    Floats last = pad_with_identity(fold, load_first(x + at, rest), rest);
    store_first(y + at, scan_vector(fold, last, &carry, direction), rest);
}

INLINE void scan_lines(Fold fold, const Word *x, Word *y, Lines lines, int32_t direction) {
    if (lines.stride == element_words(fold.dtype) && lines.count > 4) {
        scan_row(fold, x, y, lines.count * lines.stride, direction);
        return;
    }
    ptrdiff_t step = direction * (ptrdiff_t)lines.stride;
    ptrdiff_t at = direction > 0 ? 0 : (ptrdiff_t)((lines.count - 1) * lines.stride);
    if (lines.width <= LANES) {
        Floats total = fold_identity(fold);
        for (size_t line = 0; line < lines.count; line++, at += step) {
            total = combine(fold, total, load_first(x + at, lines.width));
            store_first(y + at, total, lines.width);
        }
        return;
    }
    memcpy(y + at, x + at, lines.width * sizeof(Word));
    for (size_t line = 1; line < lines.count; line++, at += step)
        fold_pass(fold, y + at, x + at + step, 1, 0, y + at + step, lines.width);
}

INLINE void scan_as(Fold fold, const Word *x, Word *y, Lines lines, int32_t direction) {
    for (size_t repeat = 0; repeat < lines.repeats; repeat++)
        scan_lines(fold, x + repeat * lines.x_step, y + repeat * lines.y_step, lines, direction);
}

/* ---- One instance of each loop for each fold ---- */

typedef struct {
    void (*rows)(const Word *x, Word *y, size_t rows, size_t width);
    void (*lines)(const Word *x, Word *y, const Lines *lines);
    void (*scan)(const Word *x, Word *y, const Lines *lines, int32_t direction);
} Loops;

/* Where size matters most, only the common folds have loops of their own, and the others share one. */
#ifdef __OPTIMIZE_SIZE__
#define FOR_FOLD(function, operation, dtype, ...)                                                                      \
    (is_common((Fold){operation, dtype}) ? function##_as((Fold){operation, dtype}, __VA_ARGS__)                        \
                                         : shared_##function((Fold){operation, dtype}, __VA_ARGS__))
#define SHARED static __attribute__((noinline))
SHARED void shared_fold_rows(Fold fold, const Word *x, Word *y, size_t rows, size_t width) {
    fold_rows_as(fold, x, y, rows, width);
}
SHARED void shared_fold_lines(Fold fold, const Word *x, Word *y, Lines lines) { fold_lines_as(fold, x, y, lines); }
SHARED void shared_scan(Fold fold, const Word *x, Word *y, Lines lines, int32_t direction) {
    scan_as(fold, x, y, lines, direction);
}
#else
#define FOR_FOLD(function, operation, dtype, ...) function##_as((Fold){operation, dtype}, __VA_ARGS__)
#endif

#define DEFINE_FOLD(name, operation, dtype)                                                                            \
    static void name##_rows(const Word *x, Word *y, size_t rows, size_t width) {                                       \
        FOR_FOLD(fold_rows, operation, dtype, x, y, rows, width);                                                      \
    }                                                                                                                  \
    static void name##_lines(const Word *x, Word *y, const Lines *lines) {                                             \
        FOR_FOLD(fold_lines, operation, dtype, x, y, *lines);                                                          \
    }

#define DEFINE_EXTREMES(name, dtype)                                                                                   \
    DEFINE_FOLD(name##_max, FOLD_MAX, dtype)                                                                           \
    DEFINE_FOLD(name##_min, FOLD_MIN, dtype)

#define DEFINE_RUNNING_FOLD(name, operation, dtype)                                                                    \
    DEFINE_FOLD(name, operation, dtype)                                                                                \
    static void name##_scan(const Word *x, Word *y, const Lines *lines, int32_t direction) {                           \
        FOR_FOLD(scan, operation, dtype, x, y, *lines, direction);                                                     \
    }

#define DEFINE_FOLDS(name, dtype)                                                                                      \
    DEFINE_RUNNING_FOLD(name##_sum, FOLD_SUM, dtype)                                                                   \
    DEFINE_RUNNING_FOLD(name##_product, FOLD_PRODUCT, dtype)                                                           \
    DEFINE_EXTREMES(name, dtype)

DEFINE_FOLDS(f32, GE_DT_FLOAT)
DEFINE_FOLDS(f64, GE_DT_DOUBLE)
DEFINE_FOLDS(i32, GE_DT_INT32)
DEFINE_FOLDS(i64, GE_DT_INT64)
DEFINE_EXTREMES(u64, GE_DT_UINT64)

#define LOOPS(arithmetic, order)                                                                                       \
    {                                                                                                                  \
        [FOLD_SUM] = {arithmetic##_sum_rows, arithmetic##_sum_lines, arithmetic##_sum_scan},                           \
        [FOLD_PRODUCT] = {arithmetic##_product_rows, arithmetic##_product_lines, arithmetic##_product_scan},           \
        [FOLD_MAX] = {order##_max_rows, order##_max_lines}, [FOLD_MIN] = {order##_min_rows, order##_min_lines},        \
    }

static const Loops loops[][FOLD_MIN + 1] = {
    [GE_DT_FLOAT] = LOOPS(f32, f32), [GE_DT_DOUBLE] = LOOPS(f64, f64), [GE_DT_INT32] = LOOPS(i32, i32),
    [GE_DT_INT64] = LOOPS(i64, i64), [GE_DT_UINT64] = LOOPS(i64, u64),
};

static void fold_rows(Fold fold, const Word *x, Word *y, size_t rows, size_t width) {
    loops[fold.dtype][fold.operation].rows(x, y, rows, width);
}

static void fill_lines(Floats value, Word *y, const Lines *lines) {
    for (size_t repeat = 0; repeat < lines->repeats; repeat++)
        for (size_t at = 0; at < lines->width; at += LANES)
            store_part(y + repeat * lines->y_step + at, value, lines->width - at);
}

static void fold_lines(Fold fold, const Word *x, Word *y, const Lines *lines) {
    if (lines->count)
        loops[fold.dtype][fold.operation].lines(x, y, lines);
    else
        fill_lines(fold.operation == FOLD_SUM ? splat(0) : fold_identity(fold), y, lines);
}

static void scan(Fold fold, const Word *x, Word *y, const Lines *lines, bool reverse) {
    if (lines->count) loops[fold.dtype][fold.operation].scan(x, y, lines, reverse ? -1 : 1);
}

INLINE void divide_vector(GEDataType dtype, Word *y, size_t count, size_t divisor) {
    Floats value = load_some(y, count);
    store_some(y, dtype == GE_DT_FLOAT ? value / (float)divisor : (Floats)((Doubles)value / (double)divisor), count);
}

static void divide(GEDataType dtype, Word *y, size_t width, size_t divisor) {
    size_t at = 0;
    for (; at + LANES <= width; at += LANES) divide_vector(dtype, y + at, LANES, divisor);
    if (at < width) divide_vector(dtype, y + at, width - at, divisor);
}

const FoldKernels KERNEL_TABLE(fold_kernels) = {fold_rows, fold_lines, scan, divide};
