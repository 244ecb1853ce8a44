/* What the expansions of ONNX's operators share. All of these take NULL and give NULL after a failure. */
#pragma once

#include "ops/elementwise/element.h"
#include "ops/movement/layout.h"
#include "ops/onnx/dtype.h"

/* A formula of several steps is computed in float32 and rounded once. */
static inline GEValue *widened(GEContext *context, GEValue *x) {
    return x && dtype_in(x->dtype, GE_DTYPES_HALF) ? add_cast(context, x, GE_DT_FLOAT) : x;
}

static inline GEStatus set_output_as(GEContext *context, size_t output, GEValue *value, GEDataType dtype) {
    return GEContextSetOutput(context, output, add_cast(context, value, dtype));
}

static inline GEValue *with_scalar(GEContext *context, const char *type, GEValue *x, double scalar) {
    return GE_APPLY(context, type, x, add_scalar_like(context, x, scalar));
}

/* x * scale + shift */
static inline GEValue *add_affine(GEContext *context, GEValue *x, double scale, double shift) {
    return with_scalar(context, "Add", with_scalar(context, "Mul", x, scale), shift);
}

/* Applies a GE reduction to every element, which gives a scalar. */
static inline GEValue *reduce_whole(GEContext *context, const char *type, GEValue *x) {
    if (!x) return NULL;
    return GE_APPLY(context, type, add_reshape(context, x, &GE_SHAPE((int64_t)x->elements)), ADD_INTEGERS(context, 0));
}

/* The doubles 0, 1, ..., count - 1. */
static inline GEValue *add_iota(GEContext *context, int64_t count) {
    return add_cast(context, add_sequence(context, 0, 1, count), GE_DT_DOUBLE);
}

/* An attribute that holds one of ONNX's numbers for data types. */
static inline GEStatus attr_onnx_dtype(const GEContext *context, const char *name, GEDataType *out_dtype) {
    int64_t number = GEContextGetInt(context, name);
    *out_dtype = onnx_dtype(number);
    REQUIRE(context, *out_dtype != GE_DT_UNDEFINED, "%s names ONNX data type %lld, which is not supported", name,
            (long long)number);
    return GE_SUCCESS;
}
