/* The internal convolution operators. They take float32, with the channels last, and no empty tensors. */
#pragma once

#include "kernels/conv/conv.h"
#include "ops/conv/finish.h"

/* An attribute that holds some Convs. */
#define CONVS_ATTR(convs, count)                                                                                       \
    GE_INT_LIST("convs", (const int64_t *)(convs), (count) * sizeof(Conv) / sizeof(int64_t))

static inline const Conv *convs_of(const Node *node) { return (const Conv *)node_attr(node, "convs")->integers; }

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

/* What the paired product needs to know of a packed filter. */
GEValue *add_filter_measures(GEContext *context, const Conv *conv, GEValue *packed);

/* ---- _Conv, _ConvChain and _ConvPlanes ---- */

/* y = clamp(conv(x, filter) + bias) */
typedef struct {
    Conv conv;
    Clamp clamp;
    GEValue *filter, *bias; /* the filter is packed */
} Stage;

enum { MAX_CONV_STAGES = 3 };

/* One convolution, or a chain in which each feeds the next. The residual joins the last one's bias. */
typedef struct {
    GEValue *x, *residual;
    Stage stages[MAX_CONV_STAGES];
    size_t count;
} Layer;

static inline Stage *last_stage(Layer *layer) { return &layer->stages[layer->count - 1]; }

/* The result has the rank of x. */
GEValue *add_layer(GEContext *context, const Layer *layer);
GEValue *add_planes_layer(GEContext *context, const Layer *layer); /* x and the result have their channels first */
Layer layer_of(const Node *node);
GEShape conv_output_shape(const Conv *conv, int rank);

/* What the three operators share. Each stage has ports of its own. */
enum { PORT_X, PORT_RESIDUAL, PORT_FILTER, PORT_MEASURES, PORT_BIAS, PORTS_PER_STAGE = 3 };
#define LAYER_DEF(name, ...)                                                                                           \
    GE_OP_DEF(                                                                                                         \
        name,                                                                                                          \
        .inputs =                                                                                                      \
            "x, residual?, filter, measures?, bias?, filter2?, measures2?, bias2?, filter3?, measures3?, bias3?",      \
        .outputs = "y", .attrs = "convs: ListInt, clamps: ListFloat", .flags = GE_OP_TAKES_TAIL, __VA_ARGS__)
GEStatus infer_layer(GEContext *context);

/* The call of one stage as if it were the only one, without the residual. */
ConvCall stage_call(const GEContext *context, const Stage *stage, size_t index);

bool suits_planes(const GEContext *context, const Layer *layer);
bool suits_winograd(const GEContext *context, const Conv *conv);

/* Whether `next` should become another stage of the layer that feeds it. The bits are the same either way. */
bool pays_to_chain(const GEContext *context, Layer *layer, const Conv *next);

/* ---- _ConvFilterGradient ---- */

/* The result is [tap][input][output channel], as a matrix. */
GEValue *add_filter_gradient(GEContext *context, Conv conv, GEValue *x, GEValue *y_gradient);

/* ---- Doubles have no kernel of their own. The caller gives these results their shapes. ---- */

/* The filter is [tap][input][output channel]; if `conv` is transposed, with its taps in reverse. */
GEValue *add_double_conv(GEContext *context, Conv conv, GEValue *x, GEValue *filter);
GEValue *add_double_filter_gradient(GEContext *context, Conv conv, GEValue *x, GEValue *y_gradient);
