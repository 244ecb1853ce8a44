#include "kernels/matmul/attention.h"

#include "kernels/gemm/vectors.h"
#include "kernels/math.h"

static const float *row_of(const Matrix *matrix, size_t row) {
    return (const float *)matrix->data + row * matrix->row_stride;
}

INLINE Floats load_broadcasting(const float *row, size_t stride, size_t column, size_t count) {
    return stride ? load_up_to(row + column, count) : pick_lanes(load_first(row, 1), (Ints){0});
}

/* What adjusts one row of scores. */
typedef struct {
    const float *mask, *bias;
    size_t mask_stride, bias_stride;
    Floats scale, fill;
    int32_t kept; /* the mask's value where a score stays */
} Adjustment;

INLINE Floats adjusted(const Adjustment *by, const float *scores, size_t key, size_t count) {
    Floats x = load_up_to(scores + key, count) * by->scale;
    if (by->mask) x = blend((Ints)load_broadcasting(by->mask, by->mask_stride, key, count) == by->kept, x, by->fill);
    return by->bias ? x + load_broadcasting(by->bias, by->bias_stride, key, count) : x;
}

/* Scales and masks a row, fills it to a whole vector with -infinity, and gives its maximum. */
INLINE float adjust_row(const Adjustment *by, float *scores, size_t keys) {
    Floats lowest = splat(-__builtin_inff()), largest = lowest;
    size_t key = 0;
    for (; key + LANES <= keys; key += LANES) {
        Floats x = adjusted(by, scores, key, LANES);
        store(scores + key, x);
        largest = at_least(largest, x);
    }
    if (key < keys) {
        Floats x = blend(lane_numbers() < (int32_t)(keys - key), adjusted(by, scores, key, keys - key), lowest);
        store(scores + key, x);
        largest = at_least(largest, x);
    }
    UNROLL
    for (int32_t half = LANES / 2; half; half /= 2)
        largest = at_least(largest, pick_lanes(largest, lane_numbers() ^ half));
    return largest[0];
}

static void adjust_rows(const AttentionHead *head, size_t first, size_t rows, float *out_maxima) {
    Adjustment by = {.mask_stride = head->mask.column_stride,
                     .bias_stride = head->bias.column_stride,
                     .scale = splat(head->scoring.scale),
                     .fill = splat(head->scoring.fill),
                     .kept = head->scoring.fills_where_set ? 0 : -1};
    for (size_t row = 0; row < rows; row++) {
        by.mask = head->mask.data ? row_of(&head->mask, first + row) : NULL;
        by.bias = head->bias.data ? row_of(&head->bias, first + row) : NULL;
        out_maxima[row] = adjust_row(&by, head->scores + row * head->score_stride, head->keys);
    }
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

/* Leaves the rows unnormalised, since it is cheaper to divide the result. */
static void weigh_rows(const AttentionHead *head, size_t first, size_t rows, float *out_sums) {
    adjust_rows(head, first, rows, out_sums);
    for (size_t row = 0; row < rows; row++) {
        float *scores = head->scores + row * head->score_stride;
        out_sums[row] = exponentiate_row(scores, head->keys, out_sums[row]);
        if (UNLIKELY(head->scoring.zeroes_nan_rows && __builtin_isnan(out_sums[row]))) {
            memset(scores, 0, head->keys * sizeof *scores);
            out_sums[row] = 1;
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
                   .c_stride = head->result_stride};
    kernels->prepare(&scoring, &head->key);
    kernels->prepare(&mixing, &head->value);
    for (size_t first = 0; first < head->queries; first += head->chunk_rows) {
        float sums[MAX_CHUNK_ROWS];
        scoring.rows = mixing.rows = MIN(head->queries - first, head->chunk_rows);
        scoring.a = row_of(&head->query, first);
        mixing.c = head->result + first * head->result_stride;
        kernels->multiply(&scoring, &head->key);
        weigh_rows(head, first, scoring.rows, sums);
        kernels->multiply(&mixing, &head->value);
        divide_rows(&mixing, sums);
    }
}

const AttentionKernels KERNEL_TABLE(attention_kernels) = {attend};
