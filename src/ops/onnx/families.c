#include <ge/op.h>

extern const GEOpDef onnx_activation_ops[], onnx_arithmetic_ops[], onnx_deform_conv_ops[], onnx_fft_ops[],
    onnx_random_ops[], onnx_roi_align_ops[], onnx_sampling_ops[], onnx_loss_ops[], onnx_quantize_ops[], onnx_scan_ops[],
    onnx_signal_ops[];

const GEOpDef *const onnx_families[] = {onnx_activation_ops, onnx_arithmetic_ops, onnx_deform_conv_ops, onnx_fft_ops,
                                        onnx_random_ops,     onnx_roi_align_ops,  onnx_sampling_ops,    onnx_loss_ops,
                                        onnx_quantize_ops,   onnx_scan_ops,       onnx_signal_ops,      NULL};
