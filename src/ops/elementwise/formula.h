/* A built-in elementwise operator is a formula and a row. The formula gets its inputs converted to one dtype that the
 * engine computes in, and its result is converted to the operator's dtype. */
#pragma once

#include "ops/elementwise/element.h"

/* x holds the converted inputs; an omitted one is NULL. */
typedef GEValue *(*Formula)(GEContext *context, GEValue *const *x);

/* The dtype that the inputs from `first` on promote to. */
GEStatus promote_inputs(const GEContext *context, size_t first, GEDataType *out_dtype);

GEStatus infer_promoted(GEContext *context);
GEStatus infer_bool(GEContext *context);
GEStatus expand_formula(GEContext *context, Formula formula);

/* The formula of an operator that is one engine operation, which is its variant. */
GEStatus expand_opcode(GEContext *context);

/* The axis of the channels for BiasAdd and BiasAddGrad. */
GEStatus find_bias_axis(const GEContext *context, int *out_axis);

/* FORMULA(swish) { return ...; } defines the hook expand_swish. */
#define FORMULA(name)                                                                                                  \
    static GEValue *name##_formula(GEContext *context, GEValue *const *x);                                             \
    static GEStatus expand_##name(GEContext *context) { return expand_formula(context, name##_formula); }              \
    static GEValue *name##_formula(GEContext *context, GEValue *const *x)

/* Within a formula. */
#define OP(opcode, ...) ELEMENT(context, opcode, __VA_ARGS__)
#define NUMBER(value) add_scalar_like(context, x[0], value)
#define ATTR(name) NUMBER(GEContextGetFloat(context, name))

/* Rows. */
#define ELEMENTWISE(type, text, ins, outs, kinds, ...)                                                                 \
    GE_OP_DEF(type, .summary = text, .inputs = ins, .outputs = outs, .dtypes = kinds,                                  \
              .infer_shape = GEInferShapeBroadcast, __VA_ARGS__)
#define UNARY(type, text, kinds, ...) ELEMENTWISE(type, text, "x", "y", kinds, __VA_ARGS__)
#define BINARY(type, text, kinds, ...)                                                                                 \
    ELEMENTWISE(type, text, "x1, x2", "y", kinds, .infer_data_type = infer_promoted, __VA_ARGS__)
#define OPCODE(opcode) .variant = ELEMENT_##opcode, .expand = expand_opcode
