#include <ge/op.h>

extern const GEOpDef reduction_kernel_ops[], reduce_ops[], arg_extreme_ops[], scan_ops[], top_k_ops[], softmax_ops[],
    normalize_kernel_ops[], layer_norm_ops[], channel_norm_ops[], dynamic_quant_ops[];

const GEOpDef *const reduce_families[] = {
    reduction_kernel_ops, reduce_ops,     arg_extreme_ops,  scan_ops,          top_k_ops, softmax_ops,
    normalize_kernel_ops, layer_norm_ops, channel_norm_ops, dynamic_quant_ops, NULL};
