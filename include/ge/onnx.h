#ifndef GE_ONNX_H
#define GE_ONNX_H

#include <ge/status.h>

#endif
