#include <ge/op.h>

extern const GEOpDef conv_2d_ops[], conv_onnx_ops[], conv_filter_ops[], conv_single_ops[], conv_chain_ops[],
    conv_planes_ops[], conv_gradient_ops[];

const GEOpDef *const conv_families[] = {conv_2d_ops,    conv_onnx_ops,   conv_filter_ops,   conv_single_ops,
                                        conv_chain_ops, conv_planes_ops, conv_gradient_ops, NULL};
