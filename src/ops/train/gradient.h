/* What gradient rules and gradient operators share. */
#pragma once

#include "ops/matmul/compose.h"

#include <ge/train.h>

/* The ports of Gradient: the forward node's inputs, its value inputs, and the gradients of its outputs. */
enum { GRADIENT_X, GRADIENT_VALUES, GRADIENT_DY };

/* A Gradient node keeps the attributes of its forward node under these private names. */
#define FORWARD_ATTR_PREFIX "_forward."

/* The gradient hook of some types of other families, which have spaces between. A table ends with {0}. */
typedef struct {
    const char *types;
    GEHook hook;
} GradientRule;

extern const GradientRule elementwise_gradient_rules[], movement_gradient_rules[], reduce_gradient_rules[],
    product_gradient_rules[], image_gradient_rules[];

/* The gradient of output 0, in the dtype that the engine computes it in. */
GEValue *add_incoming(GEContext *context);

/* Sums x over the axes along which `shape` would broadcast to it. */
GEValue *add_sum_to_shape(GEContext *context, GEValue *x, const GEShape *shape);

/* Sets the gradient of an input from a value with as many elements. */
GEStatus set_reshaped_gradient(GEContext *context, size_t position, GEValue *value);

/* The shape of a value as a constant. */
static inline GEValue *add_shape_of(GEContext *context, const GEValue *value) {
    return add_integers(context, value->shape->dims, (size_t)value->shape->rank);
}

/* An operator that has the attributes of the context's node. Unlike others in an expansion, it sees formats. */
typedef struct {
    const char *type;
    GEValue *inputs[5];
    const GEFormat *formats; /* of the inputs, then the output; may be NULL */
} Relative;

GEValue *add_relative(GEContext *context, const Relative *relative);

/* The outputs of the context's node if it had these inputs instead. They live as long as the compilation. */
GEValue **add_with_inputs(GEContext *context, GEValue *const *inputs);

/* The gradient of x, where y = (x - mean) * rstd is normalised over `axes`, given y and its gradient. */
GEValue *add_normalization_gradient(GEContext *context, GEValue *y, GEValue *dy, GEValue *rstd, uint32_t axes,
                                    bool is_centered);

/* The gradient of the logits, given the result of a softmax over `axes` and its gradient. */
GEValue *add_softmax_gradient(GEContext *context, GEValue *y, GEValue *dy, uint32_t axes);

/* The axes that SoftmaxV2's attribute names. */
GEStatus find_softmax_axes(const GEContext *context, uint32_t *out_axes);
