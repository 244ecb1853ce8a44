/* softmax(select(mask, query * key * scale, fill) + bias) * value, a few rows of scores at a time. */
#pragma once

#include "kernels/matmul/float.h"

typedef struct {
    float scale, fill;
    bool fills_where_set; /* else the fill goes where the mask is clear */
    bool zeroes_nan_rows; /* probabilities that would be NaN are 0 */
} Scoring;

/* Some queries of one head. */
typedef struct {
    size_t queries, keys, key_size, value_size;
    size_t chunk_rows;
    Matrix query;
    RightSide key, value;
    Matrix mask, bias; /* optional; int32 masks and floats, with a column stride of 0 or 1 */
    Scoring scoring;
    float *scores; /* room for chunk_rows rows of score_stride, which is a multiple of the vector */
    size_t score_stride;
    float *result;
    size_t result_stride;
} AttentionHead;

enum { MAX_CHUNK_ROWS = 48 };

typedef struct {
    void (*attend)(const AttentionHead *head);
} AttentionKernels;

DECLARE_KERNELS(AttentionKernels, attention_kernels)
