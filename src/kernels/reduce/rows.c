/* Each pass covers all the rows before the next begins, so no row waits for its own statistics, and those are computed
 * a vector at a time. */
#include "kernels/reduce/rows.h"

#include "kernels/math.h"
#include "kernels/reduce/lanes.h"

/* The analyser cannot tell that each pass fills the statistics that the next one reads. */
// NOLINTBEGIN(clang-analyzer-core.CallAndMessage)

enum { SECOND_LEVEL_CACHE = 2 }; /* as the locality of a prefetch */

static const Fold sum = {FOLD_SUM, GE_DT_FLOAT}, peak = {FOLD_PEAK, GE_DT_FLOAT};

/* What a pass makes of an element x. From STORED_EXP on, that is also left in y. */
typedef enum {
    PLAIN,      /* x */
    SQUARE,     /* (x - shift)^2 */
    EXP,        /* exp(x - shift) */
    STORED_EXP, /* the same */
    LOWERED,    /* x - shift - scale */
    SCALED,     /* x * scale */
    STANDARD,   /* (x - shift) * scale */
    WEIGHTED,   /* that * gamma */
    AFFINE      /* that + beta */
} Formula;

typedef struct {
    Rows rows;
    const float *shifts, *scales; /* one for each row, readable up to a whole vector */
    const float *gamma, *beta;
} Pass;

typedef struct {
    Floats shift, scale, gamma, beta;
} Operands;

/* Cheaper than exp_floats, for x <= 0. */
INLINE Floats exp_of_nonpositive(Floats x) {
#ifdef SIMD_AVX512
    Floats power = x * 1.44269504f;
    return scale_by_power_of_two(
        POLYNOMIAL(fraction_of(power), 0.00186713098f, 0.00901702791f, 0.0557999164f, 0.240164444f, 0.693151295f, 1.0f),
        power);
#else
    /* 2^n goes straight into an exponent field, where n = -127 reads as zero. */
    const Floats log2_e = splat(1.44269504f), rounder = splat(0x1.8p23f + 127);
    x = at_least(x, splat(-88));
    Floats biased = multiply_add(x, log2_e, rounder), fraction = multiply_add(x, log2_e, rounder - biased);
    return POLYNOMIAL(fraction, 0.00132647272f, 0.00967151281f, 0.0555073374f, 0.240222421f, 0.693146978f, 1.0f) *
           (Floats)((Bits)biased << 23);
#endif
}

INLINE Floats evaluate(Formula formula, Floats x, Operands o) {
    switch (formula) {
    case PLAIN: return x;
    case SQUARE: return (x - o.shift) * (x - o.shift);
    case EXP:
    case STORED_EXP: return exp_of_nonpositive(x - o.shift);
    case LOWERED: return x - o.shift - o.scale;
    case SCALED: return x * o.scale;
    case STANDARD: return (x - o.shift) * o.scale;
    case WEIGHTED: return (x - o.shift) * o.scale * o.gamma;
    default: return multiply_add((x - o.shift) * o.scale, o.gamma, o.beta);
    }
}

/* `count` elements from `at` on. */
INLINE Floats visit(Formula formula, const Rows *rows, Operands operands, size_t at, size_t count) {
    Floats value = evaluate(formula, load_some(rows->x + at, count), operands);
    if (formula >= STORED_EXP) store_some(rows->y + at, value, count);
    return value;
}

INLINE Floats term(Formula formula, const Pass *pass, size_t row, size_t column, size_t count) {
    Operands operands = {splat(formula == PLAIN ? 0 : pass->shifts[row])};
    size_t at = row * pass->rows.width + column;
    if ((formula == EXP || formula == STORED_EXP) && is_whole(count)) {
        __builtin_prefetch(pass->rows.next_x + at, 0, SECOND_LEVEL_CACHE);
        __builtin_prefetch(pass->rows.next_y + at, 0, SECOND_LEVEL_CACHE);
    }
    return visit(formula, &pass->rows, operands, at, count);
}

INLINE void fold_pass(Fold fold, Formula formula, Pass pass, float *restrict out_totals) {
    FOLD_ROWS(out_totals, true, fold, pass.rows.count, pass.rows.width, term, formula, &pass);
}

/* A map takes the rows as one flat run of whole vectors, because a masked store stalls the loads that follow it. Where
 * rows are shorter than a vector, each lane picks its own row's operands. */
INLINE void map_narrow_rows(Formula formula, Pass pass) {
    size_t width = pass.rows.width, end = pass.rows.count * width;
    Floats gamma = formula >= WEIGHTED ? load_first(pass.gamma, width) : splat(0);
    Floats beta = formula == AFFINE ? load_first(pass.beta, width) : splat(0);
    float reciprocal = 1 / (float)width;
    for (size_t start = 0; start < MIN(LANES * width, end); start += LANES) {
        Ints position = lane_numbers() + (int32_t)start;
        Ints row = __builtin_convertvector((__builtin_convertvector(position, Floats) + 0.5f) * reciprocal, Ints);
        Ints column = position - row * (int32_t)width;
        Operands operands = {.gamma = pick_lanes(gamma, column), .beta = pick_lanes(beta, column)};
        for (size_t first = 0, at = start; at < end; first += LANES, at += LANES * width) {
            operands.shift = pick_lanes(load(pass.shifts + first), row);
            operands.scale = pick_lanes(load(pass.scales + first), row);
            if (at + LANES <= end)
                visit(formula, &pass.rows, operands, at, LANES);
            else
                visit(formula, &pass.rows, operands, at, end - at);
        }
    }
}

INLINE void load_weights(Formula formula, const float *gamma, const float *beta, size_t at, Operands *operands) {
    if (formula >= WEIGHTED) operands->gamma = load(gamma + at);
    if (formula == AFFINE) operands->beta = load(beta + at);
}

/* The end of a row of weights, and then its start. */
INLINE void join_ends(const float *weights, size_t width, float *out_seam) {
    store(out_seam, load(weights + width - LANES));
    store(out_seam + LANES, load(weights));
}

INLINE void map_wide_rows(Formula formula, Pass pass) {
    size_t width = pass.rows.width, at = 0;
    float gamma_seam[2 * LANES], beta_seam[2 * LANES];
    if (formula >= WEIGHTED) join_ends(pass.gamma, width, gamma_seam);
    if (formula == AFFINE) join_ends(pass.beta, width, beta_seam);
    for (size_t row = 0, start = 0; row < pass.rows.count; row++, start += width) {
        Operands operands = {splat(pass.shifts[row]), splat(pass.scales[row])};
        for (; at + 4 * LANES <= start + width; at += 4 * LANES) {
            UNROLL
            for (size_t i = 0; i < 4 * LANES; i += LANES) {
                load_weights(formula, pass.gamma, pass.beta, at - start + i, &operands);
                visit(formula, &pass.rows, operands, at + i, LANES);
            }
        }
        for (; at + LANES <= start + width; at += LANES) {
            load_weights(formula, pass.gamma, pass.beta, at - start, &operands);
            visit(formula, &pass.rows, operands, at, LANES);
        }
        size_t rest = start + width - at;
        if (!rest) continue;
        load_weights(formula, gamma_seam, beta_seam, LANES - rest, &operands);
        if (row + 1 == pass.rows.count) {
            visit(formula, &pass.rows, operands, at, rest);
            return;
        }
        Ints is_own = lane_numbers() < (int32_t)rest;
        operands.shift = blend(is_own, operands.shift, splat(pass.shifts[row + 1]));
        operands.scale = blend(is_own, operands.scale, splat(pass.scales[row + 1]));
        visit(formula, &pass.rows, operands, at, LANES);
        at += LANES;
    }
}

INLINE void map_pass(Formula formula, Pass pass) {
    if (pass.rows.width < LANES)
        map_narrow_rows(formula, pass);
    else
        map_wide_rows(formula, pass);
}

/* The shortest rows go to the fold kernels, whose last vector of totals is padded here. */
INLINE void fold_elements(Fold fold, FoldOperation exact, const Rows *rows, float *out_totals) {
    if (rows->width > WIDEST_AS_COLUMNS) {
        fold_pass(fold, PLAIN, (Pass){*rows}, out_totals);
        return;
    }
    store(out_totals + (rows->count - 1) / LANES * LANES, splat(0));
    KERNEL_TABLE(fold_kernels)
        .rows((Fold){exact, GE_DT_FLOAT}, (const Word *)rows->x, (Word *)out_totals, rows->count, rows->width);
}

static void find_peaks(const Rows *rows, float *out_peaks) { fold_elements(peak, FOLD_MAX, rows, out_peaks); }
static void find_sums(const Rows *rows, float *out_sums) { fold_elements(sum, FOLD_SUM, rows, out_sums); }

static void softmax(const Rows *rows) {
    float peaks[MOST_ROWS], sums[MOST_ROWS];
    Rows powers = *rows;
    powers.x = rows->y;
    find_peaks(rows, peaks);
    if (rows->width % LANES && rows->width < 32 * LANES) {
        map_pass(STORED_EXP, (Pass){*rows, peaks, peaks});
        find_sums(&powers, sums);
    } else {
        fold_pass(sum, STORED_EXP, (Pass){*rows, peaks}, sums);
    }
    for (size_t row = 0; row < rows->count; row += LANES) store(sums + row, 1 / load(sums + row));
    map_pass(SCALED, (Pass){powers, peaks, sums});
}

static void log_softmax(const Rows *rows) {
    float peaks[MOST_ROWS], sums[MOST_ROWS];
    find_peaks(rows, peaks);
    fold_pass(sum, EXP, (Pass){*rows, peaks}, sums);
    /* Only the padding is below 1, and would take the logarithm's slow path. */
    for (size_t row = 0; row < rows->count; row += LANES)
        store(sums + row, log_floats(at_least(load(sums + row), splat(1))));
    map_pass(LOWERED, (Pass){*rows, peaks, sums});
}

static void normalize(const Rows *rows, const Normalization *how, float *out_means, float *out_variances) {
    float means[MOST_ROWS], scales[MOST_ROWS], width = (float)rows->width;
    Pass pass = {*rows, means, scales, how->gamma, how->beta};
    if (how->is_centered) find_sums(rows, means);
    for (size_t row = 0; row < rows->count; row += LANES)
        store(means + row, how->is_centered ? load(means + row) / width : splat(0));
    fold_pass(sum, SQUARE, pass, scales);
    for (size_t row = 0; row < rows->count; row += LANES) {
        Floats variance = load(scales + row) / width;
        store(scales + row, 1 / square_root(variance + how->epsilon));
        store_part(out_means + row, load(means + row), rows->count - row);
        store_part(out_variances + row, variance, rows->count - row);
    }
    if (how->beta)
        map_pass(AFFINE, pass);
    else if (how->gamma)
        map_pass(WEIGHTED, pass);
    else
        map_pass(STANDARD, pass);
}

// NOLINTEND(clang-analyzer-core.CallAndMessage)

const RowKernels KERNEL_TABLE(row_kernels) = {softmax, log_softmax, normalize};
