/* _Attention: two float32 products with a softmax between them, whose scores never leave the cache. */
#pragma once

#include "kernels/matmul/attention.h"
#include "ops/matmul/operand.h"

enum { ATTENTION_QUERY, ATTENTION_KEY, ATTENTION_VALUE, ATTENTION_MASK, ATTENTION_BIAS, ATTENTION_INPUTS };

typedef struct {
    GEShape shape; /* [batch..., queries, value size] */
    int64_t keys, key_size;
    Operand inputs[ATTENTION_INPUTS]; /* the key is [batch..., key size, keys]; mask and bias are optional */
    Scoring scoring;
} Attention;

/* The result is a permutation of the node's, which has its axes in the order in which the query has them in memory.
 * So the permutation that joins the heads again cancels. */
GEValue *add_fused_attention(GEContext *context, const Attention *attention);
