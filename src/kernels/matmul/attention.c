#include "kernels/matmul/attention.h"

#include "kernels/gemm/vectors.h"
#include "kernels/math.h"

#include <math.h>

static const float *row_of(const Matrix *matrix, size_t row) {
    return matrix->data ? (const float *)matrix->data + row * matrix->row_stride : NULL;
}

INLINE Floats load_broadcasting(const float *row, size_t stride, size_t column, size_t count) {
    return stride ? load_up_to(row + column, count) : pick_lanes(load_first(row, 1), (Ints){0});
}

/* The mask and the bias of one row of scores. */
typedef struct {
    const float *mask, *bias;
    size_t mask_stride, bias_stride;
    float fill;
    int32_t kept; /* the mask's value where a score stays */
} Masking;

INLINE Masking masking_of(const AttentionHead *head, size_t query) {
    return (Masking){row_of(&head->mask, query), row_of(&head->bias, query), head->mask.column_stride,
                     head->bias.column_stride,   head->scoring.fill,         head->scoring.fills_where_set ? 0 : -1};
}

/* The lanes from `count` on are -infinity. */
INLINE Floats masked(Floats x, const Masking *by, size_t key, size_t count) {
    if (by->mask)
        x = blend((Ints)load_broadcasting(by->mask, by->mask_stride, key, count) == by->kept, x, splat(by->fill));
    if (by->bias) x += load_broadcasting(by->bias, by->bias_stride, key, count);
    return count < LANES ? blend(lane_numbers() < (int32_t)count, x, splat(-INFINITY)) : x;
}

/* ---- Softmax ---- */

/* Scales and masks a row, fills it to a whole vector, and gives its maximum. */
INLINE float adjust_row(Masking by, float scale, float *scores, size_t keys) {
    Floats largest = splat(-INFINITY);
    size_t key = 0;
    for (; key + LANES <= keys; key += LANES) {
        Floats x = masked(load(scores + key) * scale, &by, key, LANES);
        store(scores + key, x);
        largest = at_least(largest, x);
    }
    if (key < keys) {
        Floats x = masked(load_first(scores + key, keys - key) * scale, &by, key, keys - key);
        store(scores + key, x);
        largest = at_least(largest, x);
    }
    UNROLL
    for (int32_t half = LANES / 2; half; half /= 2)
        largest = at_least(largest, pick_lanes(largest, lane_numbers() ^ half));
    return largest[0];
}

/* Gives the sum of the row. */
INLINE float exponentiate_row(float *scores, size_t keys, float largest) {
    Floats sum = {0};
    for (size_t key = 0; key < keys; key += LANES) {
        Floats weights = exp_floats(load(scores + key) - largest);
        store(scores + key, weights);
        sum += weights;
    }
    return sum_of_lanes(sum)[0];
}

/* Turns the rows' maxima into their sums. The rows stay unnormalised, since it is cheaper to divide the result. */
static void weigh_rows(const AttentionHead *head, size_t rows, size_t keys, float *totals) {
    for (size_t row = 0; row < rows; row++) {
        float *scores = head->scores + row * head->score_stride;
        totals[row] = exponentiate_row(scores, keys, totals[row]);
        if (UNLIKELY(head->scoring.zeroes_nan_rows && isnan(totals[row]))) {
            memset(scores, 0, keys * sizeof *scores);
            totals[row] = 1;
        }
    }
}

static void divide_rows(const Gemm *mixing, const float *sums) {
    for (size_t row = 0; row < mixing->rows; row++) {
        float *result = mixing->c + row * mixing->c_stride, factor = 1 / sums[row];
        size_t j = 0, size = mixing->columns;
        for (; j + LANES <= size; j += LANES) store(result + j, load(result + j) * factor);
        if (j < size) store_first(result + j, load_first(result + j, size - j) * factor, size - j);
    }
}

/* ---- Skipping hidden keys ----
 * Causal and padding masks hide the last keys. Where a bound on the scores proves that their weights are exactly zero,
 * and the values are finite, leaving them out changes no bit of the result. */

/* As bits, among which a NaN is above infinity. */
INLINE Ints larger_magnitude(Ints largest, Floats x) {
    Ints magnitude = (Ints)absolute(x);
    return (Ints)blend(magnitude > largest, (Floats)magnitude, (Floats)largest);
}

static float largest_magnitude(const float *x, size_t rows, size_t stride, size_t count) {
    Ints largest = {0};
    for (; rows; rows--, x += stride)
        for (size_t i = 0; i < count; i += LANES)
            largest = larger_magnitude(largest, load_up_to(x + i, MIN(count - i, LANES)));
    return maximum_of_lanes((Floats)largest)[0];
}

/* No scaled score is beyond this either way. It is not finite if no key may be skipped. */
static float bound_scores(const AttentionHead *head) {
    if (!(head->mask.data || head->bias.data) || head->keys <= PANEL_COLUMNS || head->query.column_stride != 1 ||
        head->key.reading != B_REPACKED || head->value.reading != B_REPACKED || head->key.is_one_row ||
        !isfinite(largest_magnitude(head->value.scratch, 1, 0, head->keys * round_up(head->value_size, LANES))))
        return INFINITY;
    float query = largest_magnitude(head->query.data, head->queries, head->query.row_stride, head->key_size);
    float key = largest_magnitude(head->key.scratch, 1, 0, head->key_size * round_up(head->keys, LANES));
    return query * key * (float)head->key_size * 1.1f * fabsf(head->scoring.scale);
}

/* The keys, in whole panels, after which every masked score of these rows is below `ceiling`. */
static size_t count_visible_keys(const AttentionHead *head, size_t first, size_t rows, float bound, float ceiling) {
    size_t visible = PANEL_COLUMNS;
    for (size_t query = first + rows; query-- > first;) {
        Masking by = masking_of(head, query);
        for (size_t key = (head->keys - 1) / LANES * LANES; key >= visible; key -= LANES)
            if (any_lane(~(masked(splat(bound), &by, key, MIN(head->keys - key, LANES)) < ceiling)))
                visible = round_up(key + 1, PANEL_COLUMNS);
    }
    return MIN(visible, head->keys);
}

/* ---- The head ---- */

/* Gives the smallest of the rows' maxima. */
static float score_rows(const AttentionHead *head, Gemm *scoring, size_t first, float *out_maxima) {
    KERNEL_TABLE(float_product_kernels).multiply(scoring, &head->key);
    float least = INFINITY;
    for (size_t row = 0; row < scoring->rows; row++) {
        out_maxima[row] = adjust_row(masking_of(head, first + row), head->scoring.scale,
                                     head->scores + row * head->score_stride, scoring->columns);
        least = MIN(least, out_maxima[row]);
    }
    return least;
}

static void attend(const AttentionHead *head) {
    const FloatProductKernels *kernels = &KERNEL_TABLE(float_product_kernels);
    Gemm scoring = {.columns = head->keys,
                    .depth = head->key_size,
                    .a_row_stride = head->query.row_stride,
                    .a_depth_stride = head->query.column_stride,
                    .c = head->scores,
                    .c_stride = head->score_stride};
    Gemm mixing = {.columns = head->value_size,
                   .depth = head->keys,
                   .a = head->scores,
                   .a_row_stride = head->score_stride,
                   .a_depth_stride = 1,
                   .packed_depth = head->keys,
                   .c_stride = head->result_stride};
    kernels->prepare(&scoring, &head->key);
    kernels->prepare(&mixing, &head->value);

    /* A score below the ceiling has no weight in a row whose maximum is above the floor: exp(-104) rounds to zero. */
    float totals[MAX_CHUNK_ROWS] = {0};
    float bound = bound_scores(head), floor = -bound - 100, ceiling = 2 * floor - 10;
    for (size_t first = 0; first < head->queries; first += head->chunk_rows) {
        size_t rows = scoring.rows = mixing.rows = MIN(head->queries - first, head->chunk_rows);
        scoring.a = row_of(&head->query, first);
        scoring.columns = isfinite(bound) ? count_visible_keys(head, first, rows, bound, ceiling) : head->keys;
        while (!(score_rows(head, &scoring, first, totals) > floor) && scoring.columns < head->keys)
            scoring.columns = head->keys; /* a row sees no key, so the hidden ones count after all */
        weigh_rows(head, rows, scoring.columns, totals);

        mixing.depth = scoring.columns;
        mixing.c = head->result + first * head->result_stride;
        kernels->multiply(&mixing, &head->value);
        divide_rows(&mixing, totals);
    }
}

const AttentionKernels KERNEL_TABLE(attention_kernels) = {attend};
