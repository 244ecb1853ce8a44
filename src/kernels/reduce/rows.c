/* Each pass covers a batch of rows before the next begins, so no row waits for its own statistics, and those are
 * computed a vector at a time. */
#include "kernels/reduce/rows.h"

#include "kernels/math.h"
#include "kernels/reduce/lanes.h"

enum { BATCH_ROWS = 128 };

static const Fold sum = {FOLD_SUM, GE_DT_FLOAT}, peak = {FOLD_MAX, GE_DT_FLOAT};

/* What a pass makes of an element x. */
typedef enum {
    PLAIN,      /* x */
    SQUARE,     /* (x - shift)^2 */
    EXP,        /* exp(x - shift) */
    STORED_EXP, /* the same, also left in y */
    LOWERED,    /* x - shift - scale */
    SCALED,     /* x * scale */
    STANDARD,   /* (x - shift) * scale */
    WEIGHTED,   /* that * gamma */
    AFFINE      /* that + beta */
} Formula;

typedef struct {
    const float *x;
    float *y;
    size_t rows, width;
    const float *shifts, *scales; /* one for each row, readable up to a whole vector */
    const float *gamma, *beta;
} Batch;

INLINE Floats evaluate(Formula formula, Floats x, Floats shift, Floats scale, Floats gamma, Floats beta) {
    switch (formula) {
    case PLAIN: return x;
    case SQUARE: return (x - shift) * (x - shift);
    case EXP:
    case STORED_EXP: return exp_floats(x - shift);
    case LOWERED: return x - shift - scale;
    case SCALED: return x * scale;
    case STANDARD: return (x - shift) * scale;
    case WEIGHTED: return (x - shift) * scale * gamma;
    default: return multiply_add((x - shift) * scale, gamma, beta);
    }
}

INLINE Floats evaluate_part(Formula formula, const Batch *batch, size_t row, Floats shift, Floats scale, size_t at,
                            size_t count) {
    Floats gamma = formula >= WEIGHTED ? load_some(batch->gamma + at, count) : shift;
    Floats beta = formula == AFFINE ? load_some(batch->beta + at, count) : shift;
    Floats value = evaluate(formula, load_some(batch->x + row * batch->width + at, count), shift, scale, gamma, beta);
    if (formula >= STORED_EXP) store_some(batch->y + row * batch->width + at, value, count);
    return value;
}

INLINE Floats term(Formula formula, const Batch *batch, size_t row, size_t at, size_t count) {
    Floats shift = splat(formula == PLAIN ? 0 : batch->shifts[row]);
    return evaluate_part(formula, batch, row, shift, shift, at, count);
}

INLINE void fold_batch(Fold fold, Formula formula, Batch batch, float *out_totals){
    FOLD_ROWS(out_totals, true, fold, batch.rows, batch.width, term, formula, &batch)}

/* Rows shorter than a vector are taken as one flat run, in which each lane picks its own row's statistics. */
INLINE void map_narrow_batch(Formula formula, Batch batch) {
    int32_t width = (int32_t)batch.width;
    Floats gamma = formula >= WEIGHTED ? load_first(batch.gamma, batch.width) : splat(0);
    Floats beta = formula == AFFINE ? load_first(batch.beta, batch.width) : splat(0);
    float reciprocal = 1 / (float)width;
    for (size_t at = 0; at < LANES * batch.width; at += LANES) {
        Ints position = lane_numbers() + (int32_t)at;
        Ints row = __builtin_convertvector((__builtin_convertvector(position, Floats) + 0.5f) * reciprocal, Ints);
        Floats own_gamma = pick_lanes(gamma, position - row * width),
               own_beta = pick_lanes(beta, position - row * width);
        for (size_t first = 0, from = at; from < batch.rows * batch.width;
             first += LANES, from += LANES * batch.width) {
            size_t count = MIN(LANES, batch.rows * batch.width - from);
            Floats shift = pick_lanes(load(batch.shifts + first), row);
            Floats scale = pick_lanes(load(batch.scales + first), row);
            Floats x = count == LANES ? load(batch.x + from) : load_first(batch.x + from, count);
            Floats value = evaluate(formula, x, shift, scale, own_gamma, own_beta);
            if (count == LANES)
                store(batch.y + from, value);
            else
                store_first(batch.y + from, value, count);
        }
    }
}

INLINE void map_batch(Formula formula, Batch batch) {
    if (batch.width < LANES) {
        map_narrow_batch(formula, batch);
        return;
    }
    for (size_t row = 0; row < batch.rows; row++) {
        Floats shift = splat(batch.shifts[row]), scale = splat(batch.scales[row]);
        size_t at = 0;
        _Pragma("GCC unroll 4") for (; at + LANES <= batch.width; at += LANES)
            evaluate_part(formula, &batch, row, shift, scale, at, LANES);
        if (at < batch.width) evaluate_part(formula, &batch, row, shift, scale, at, batch.width - at);
    }
}

static Batch batch_at(const float *x, float *y, size_t first, size_t rows, size_t width) {
    return (Batch){x + first * width, y + first * width, MIN(BATCH_ROWS, rows - first), width};
}

static void find_peaks(const Batch *batch, float *out_peaks) { fold_batch(peak, PLAIN, *batch, out_peaks); }
static void find_sums(const Batch *batch, float *out_sums) { fold_batch(sum, PLAIN, *batch, out_sums); }

static void softmax(const float *x, float *y, size_t rows, size_t width) {
    float peaks[BATCH_ROWS], sums[BATCH_ROWS];
    for (size_t first = 0; first < rows; first += BATCH_ROWS) {
        Batch batch = batch_at(x, y, first, rows, width);
        batch.shifts = batch.scales = peaks;
        find_peaks(&batch, peaks);
        if (width < LANES)
            map_narrow_batch(STORED_EXP, batch);
        else
            fold_batch(sum, STORED_EXP, batch, sums);
        batch.x = batch.y;
        if (width < LANES) find_sums(&batch, sums);
        for (size_t row = 0; row < batch.rows; row += LANES) store(sums + row, 1 / load(sums + row));
        batch.scales = sums;
        map_batch(SCALED, batch);
    }
}

static void log_softmax(const float *x, float *y, size_t rows, size_t width) {
    float peaks[BATCH_ROWS], sums[BATCH_ROWS];
    for (size_t first = 0; first < rows; first += BATCH_ROWS) {
        Batch batch = batch_at(x, y, first, rows, width);
        batch.shifts = peaks;
        batch.scales = sums;
        find_peaks(&batch, peaks);
        fold_batch(sum, EXP, batch, sums);
        for (size_t row = 0; row < batch.rows; row += LANES)
            store(sums + row, log_floats(at_least(load(sums + row), splat(1))));
        map_batch(LOWERED, batch);
    }
}

static void normalize(const Normalization *how, const float *x, float *y, float *means, float *variances, size_t rows,
                      size_t width) {
    float shifts[BATCH_ROWS], scales[BATCH_ROWS];
    for (size_t first = 0; first < rows; first += BATCH_ROWS) {
        Batch batch = batch_at(x, y, first, rows, width);
        batch.shifts = shifts;
        batch.scales = scales;
        batch.gamma = how->gamma;
        batch.beta = how->beta;
        if (how->is_centered) find_sums(&batch, shifts);
        for (size_t row = 0; row < batch.rows; row += LANES)
            store(shifts + row, how->is_centered ? load(shifts + row) / (float)width : splat(0));
        fold_batch(sum, SQUARE, batch, scales);
        for (size_t row = 0; row < batch.rows; row += LANES) {
            Floats variance = load(scales + row) / (float)width;
            store(scales + row, 1 / square_root(variance + how->epsilon));
            store_first(means + first + row, load(shifts + row), MIN(LANES, batch.rows - row));
            store_first(variances + first + row, variance, MIN(LANES, batch.rows - row));
        }
        if (how->beta)
            map_batch(AFFINE, batch);
        else if (how->gamma)
            map_batch(WEIGHTED, batch);
        else
            map_batch(STANDARD, batch);
    }
}

const RowKernels KERNEL_TABLE(row_kernels) = {softmax, log_softmax, normalize};
