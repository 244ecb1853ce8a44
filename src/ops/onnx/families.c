#include <ge/op.h>

const GEOpDef *const onnx_families[] = {NULL};
