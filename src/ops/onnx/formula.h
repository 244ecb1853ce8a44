/* What the expansions of ONNX's operators share. All of these take NULL and give NULL after a failure. */
#pragma once

#include "ops/matmul/compose.h"
#include "ops/movement/layout.h"
#include "ops/onnx/dtype.h"

GEStatus set_output_as(GEContext *context, size_t output, GEValue *value, GEDataType dtype);

GEValue *with_scalar(GEContext *context, const char *type, GEValue *x, double scalar);

/* x * scale + shift */
GEValue *add_affine(GEContext *context, GEValue *x, double scale, double shift);

/* Applies a GE reduction to every element, which gives a scalar. */
GEValue *reduce_whole(GEContext *context, const char *type, GEValue *x);

/* An attribute that holds one of ONNX's numbers for data types. */
GEStatus attr_onnx_dtype(const GEContext *context, const char *name, GEDataType *out_dtype);
