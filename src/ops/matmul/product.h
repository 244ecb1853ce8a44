/* _MatMul, the one internal matrix product. */
#pragma once

#include "kernels/matmul/paired.h"
#include "ops/conv/finish.h"
#include "ops/matmul/operand.h"

typedef struct {
    GEShape shape; /* [batch..., rows, columns] */
    int64_t depth;
    Operand a, b;
    bool is_packed; /* b is a constant that _PackMatrices laid out, and only its batch strides count */

    /* float32 only, and each optional. The bias has one element for each column; the residual is as large as the
     * result. */
    GEValue *bias, *residual;
    Clamp clamp;

    bool skips_zeros; /* A is one contiguous row with many zeros, and the packed weights are finite */
    bool is_plain;    /* it must multiply term by term, so that whole numbers stay exact */
} Product;

enum { PRODUCT_A, PRODUCT_B, PRODUCT_BIAS, PRODUCT_RESIDUAL };

GEValue *add_product(GEContext *context, const Product *product);
Product node_product(const Node *node);

GEStatus tile_product(GEContext *context);
GEStatus run_product(GEContext *context, size_t block);

/* Whether a float32 product with this B uses paired multiplies, given enough rows. */
bool can_pair(const GEContext *context, size_t depth, size_t columns);

/* Packed weights that can pair are followed by their measures: a row like theirs for each chunk of this depth. */
static inline size_t paired_chunk_depth(size_t depth) { return even_part(depth, PAIRED_MAX_DEPTH); }

/* Replaces product->b. The result depends on b alone, so that plans for any number of rows share it. */
void pack_weights(GEContext *context, Product *product);
