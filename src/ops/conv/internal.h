/* The internal convolution operators. They take float32, with the channels last, and no empty tensors. */
#pragma once

#include "kernels/conv/conv.h"
#include "ops/conv/finish.h"

#define CONV_ATTR(name, conv) GE_INT_LIST(name, (const int64_t *)(conv), sizeof(Conv) / sizeof(int64_t))

/* The Conv that an attribute holds. */
Conv conv_attr(const Node *node, const char *name);

/* ---- _PackFilter ---- */

typedef struct {
    GEValue *matrix; /* [output channel][depth], or the other way round */
    GEValue *scale;  /* of each output channel; may be NULL */
    bool is_depth_first;
    int64_t taps; /* if the depth runs [input][tap], the number of taps, else 1 */
    int64_t products;
} Filter;

GEValue *add_packed_filter(GEContext *context, const Filter *filter);
Filter filter_of(const GEValue *packed);

/* ---- _Conv ---- */

/* y = clamp(conv(x, filter) + bias + residual) */
typedef struct {
    Conv conv;
    GEValue *x, *filter; /* packed */
    GEValue *bias, *residual;
    Clamp clamp;
} Layer;

/* The result has the rank of x. */
GEValue *add_layer(GEContext *context, const Layer *layer);
Layer layer_of(const Node *node);
GEShape conv_output_shape(const Conv *conv, int rank);

/* ---- _ConvFilterGradient ---- */

/* The result is [tap][input][output channel], as a matrix. */
GEValue *add_filter_gradient(GEContext *context, const Conv *conv, GEValue *x, GEValue *y_gradient);
