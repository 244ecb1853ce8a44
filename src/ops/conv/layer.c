/* A Layer as a node of the graph. */
#include "ops/conv/internal.h"

enum { CLAMP_FLOATS = 3 };

static GEValue *add_layer_as(GEContext *context, const char *type, const Layer *layer) {
    GEValue *inputs[PORT_FILTER + PORTS_PER_STAGE * MAX_CONV_STAGES] = {layer->x, layer->residual};
    Conv convs[MAX_CONV_STAGES];
    float clamps[MAX_CONV_STAGES * CLAMP_FLOATS], *clamp = clamps;
    for (size_t i = 0; i < layer->count; i++) {
        const Stage *stage = &layer->stages[i];
        inputs[PORT_FILTER + PORTS_PER_STAGE * i] = stage->filter;
        inputs[PORT_BIAS + PORTS_PER_STAGE * i] = stage->bias;
        if (stage->conv.method == CONV_BY_PAIRS)
            inputs[PORT_MEASURES + PORTS_PER_STAGE * i] = add_filter_measures(context, &stage->conv, stage->filter);
        convs[i] = stage->conv;
        *clamp++ = (float)stage->clamp.kind, *clamp++ = stage->clamp.low, *clamp++ = stage->clamp.high;
    }
    return GEContextAddOp(context, type, inputs, COUNT_OF(inputs),
                          GE_ATTRS(CONVS_ATTR(convs, layer->count), GE_FLOAT_LIST("clamps", clamps, clamp - clamps)));
}

GEValue *add_layer(GEContext *context, const Layer *layer) {
    return add_layer_as(context, layer->count > 1 ? "_ConvChain" : "_Conv", layer);
}

GEValue *add_planes_layer(GEContext *context, const Layer *layer) {
    return add_layer_as(context, "_ConvPlanes", layer);
}

Layer layer_of(const Node *node) {
    const GEAttr *clamps = node_attr(node, "clamps");
    Layer layer = {node->inputs[PORT_X], node->inputs[PORT_RESIDUAL], .count = clamps->count / CLAMP_FLOATS};
    for (size_t i = 0; i < layer.count; i++) {
        const float *clamp = clamps->reals + CLAMP_FLOATS * i;
        GEValue *const *inputs = node->inputs + PORTS_PER_STAGE * i;
        layer.stages[i] = (Stage){
            convs_of(node)[i], {(ClampKind)clamp[0], clamp[1], clamp[2]}, inputs[PORT_FILTER], inputs[PORT_BIAS]};
    }
    return layer;
}

GEShape conv_output_shape(const Conv *conv, int rank) {
    GEShape shape = {rank, {conv->batch}};
    for (int i = 1; i < rank - 1; i++) shape.dims[i] = conv->axes[CONV_AXES + 1 - rank + i].output;
    shape.dims[rank - 1] = (int64_t)conv_y_channels(conv);
    return shape;
}

GEStatus infer_layer(GEContext *context) {
    Layer layer = layer_of(context->node);
    *GEContextGetOutputShape(context, 0) = conv_output_shape(&last_stage(&layer)->conv, layer.x->shape->rank);
    return GE_SUCCESS;
}

ConvCall stage_call(const GEContext *context, const Stage *stage, size_t index) {
    return (ConvCall){.conv = &stage->conv,
                      .x = GEContextGetInputData(context, PORT_X),
                      .filter = GEContextGetInputData(context, PORT_FILTER + PORTS_PER_STAGE * index),
                      .bias = GEContextGetInputData(context, PORT_BIAS + PORTS_PER_STAGE * index),
                      .measures = GEContextGetInputData(context, PORT_MEASURES + PORTS_PER_STAGE * index),
                      .clamp = stage->clamp,
                      .y = GEContextGetOutputData(context, 0),
                      .scratch = GEContextGetScratch(context)};
}
