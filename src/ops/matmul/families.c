#include <ge/op.h>

extern const GEOpDef matmul_ops[], einsum_ops[], transformer_ops[], rotary_ops[], recurrent_ops[], determinant_ops[],
    product_ops[], packing_ops[], attention_ops[], byte_product_ops[], quantised_product_ops[];

const GEOpDef *const matmul_families[] = {
    matmul_ops,  einsum_ops,  transformer_ops, rotary_ops,       recurrent_ops,         determinant_ops,
    product_ops, packing_ops, attention_ops,   byte_product_ops, quantised_product_ops, NULL,
};
