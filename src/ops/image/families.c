#include <ge/op.h>

extern const GEOpDef window_kernel_ops[], maximum_position_ops[], taps_kernel_ops[], pool_ops[], onnx_pool_ops[],
    resize_ops[], suppression_ops[];

const GEOpDef *const image_families[] = {window_kernel_ops, maximum_position_ops, taps_kernel_ops, pool_ops,
                                         onnx_pool_ops,     resize_ops,           suppression_ops, NULL};
