/* Reading ONNX models and tensors. */
#ifndef GE_ONNX_H
#define GE_ONNX_H

#include <ge/graph.h>

GE_BEGIN_DECLS

/* Inputs and outputs keep their names and order; an input that has an initializer is a constant. The option
 * ge.inputShape ("image:1,3,224,224;ids:-1,128") replaces the shapes that inputs declare.
 *
 * The weights of a model of 8 MB or more stay in its files until a session needs them. Those files may be deleted or
 * replaced meanwhile, but compiling fails if they are written to. */
GE_API GEGraph *GEGraphParseOnnx(const char *path, const GEOption *options);

/* Copies what it needs from `data`. The model cannot have external weights. */
GE_API GEGraph *GEGraphParseOnnxFromMem(const void *data, size_t bytes, const GEOption *options);

/* Reads a file that holds one TensorProto, such as the input_0.pb of an ONNX test case. */
GE_API GETensor *GETensorParseOnnx(const char *path);

GE_END_DECLS

#endif
