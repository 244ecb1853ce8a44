#include "network.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Data ---- */

/* From 0 to 1, by SplitMix64. */
static float draw(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (float)(bits >> 40) * 0x1p-24f;
}

/* A plus, a cross, a square or a diamond. */
static bool is_on_shape(int shape, int x, int y, int radius) {
    int near = abs(x) < abs(y) ? abs(x) : abs(y), far = abs(x) + abs(y) - near;
    return far <= radius && (bool[]){near == 0, near == far, far == radius, near + far == radius}[shape];
}

void draw_examples(uint64_t first, size_t count, float *out_images, int32_t *out_labels) {
    for (uint64_t example = first; example < first + count; example++) {
        uint64_t state = example;
        int shape = *out_labels++ = (int)(draw(&state) * CLASSES), radius = 2 + (int)(draw(&state) * 3);
        int column = radius + (int)(draw(&state) * (float)(SIDE - 2 * radius));
        int row = radius + (int)(draw(&state) * (float)(SIDE - 2 * radius));
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                *out_images++ = (float)is_on_shape(shape, x - column, y - row, radius) + draw(&state) - 0.5f;
    }
}

/* ---- The model ---- */

enum { WEIGHTS = 6 };

typedef struct {
    GEGraph *graph;
    GEOperator *labels, *logits, *weights[WEIGHTS];
    size_t weight_count;
} Model;

#define NODE(type, attrs, ...) GEGraphAddNode(model->graph, type, NULL, GE_OPERATORS(__VA_ARGS__), attrs)

static GEOperator *add_number(Model *model, float value) {
    return GEGraphAddConst(model->graph, NULL, &GE_DESC(GE_DT_FLOAT), &value);
}

static GEOperator *add_axis(Model *model, int32_t axis) {
    return GEGraphAddConst(model->graph, NULL, &GE_DESC(GE_DT_INT32), &axis);
}

/* Its first values lie within `spread` of `centre`, and are the same on every rank. */
static GEOperator *add_variable(Model *model, const char *name, GETensorDesc desc, float centre, float spread) {
    GEOperator *variable = GEGraphAddVariable(model->graph, name, &desc);
    GETensor *value = GETensorCreate(&desc, NULL, 0);
    float *values = GETensorGetData(value);
    uint64_t state = ~(uint64_t)model->weight_count;
    for (size_t i = 0; i < GETensorGetSize(value) / sizeof(float); i++)
        values[i] = centre + spread * (2 * draw(&state) - 1);
    GEOperatorSetAttrTensor(variable, "value", value);
    GETensorDestroy(value);
    return variable;
}

/* The last axis holds the outputs. A bias starts as zeros. */
static GEOperator *add_weight(Model *model, const char *name, GETensorDesc desc) {
    int64_t inputs = GEShapeGetShapeSize(&desc.shape) / desc.shape.dims[desc.shape.rank - 1];
    GEOperator *weight = add_variable(model, name, desc, 0, desc.shape.rank > 1 ? sqrtf(6 / (float)inputs) : 0);
    return model->weights[model->weight_count++] = weight;
}

static GEOperator *add_block(Model *model, GEOperator *x, const char *filter_name, const char *bias_name,
                             int64_t inputs, int64_t outputs, int64_t pool) {
    GEOperator *filter = add_weight(model, filter_name, GE_DESC(GE_DT_FLOAT, 3, 3, inputs, outputs));
    GEOperator *bias = add_weight(model, bias_name, GE_DESC(GE_DT_FLOAT, outputs));
    x = NODE("Conv2D", GE_ATTRS(GE_INTS("strides", 1, 1, 1, 1), GE_INTS("pads", 1, 1, 1, 1)), x, filter, bias);
    x = NODE("Relu", NULL, x);
    return NODE("MaxPool",
                GE_ATTRS(GE_INTS("ksize", 1, pool, pool, 1), GE_INTS("strides", 1, pool, pool, 1),
                         GE_STRING("padding", "VALID")),
                x);
}

static void add_model(Model *model) {
    GEOperator *x = GEGraphAddData(model->graph, "images", &GE_DESC(GE_DT_FLOAT, -1, SIDE, SIDE, 1));
    model->labels = GEGraphAddData(model->graph, "labels", &GE_DESC(GE_DT_INT32, -1));
    x = add_block(model, x, "filter1", "bias1", 1, 16, 2);
    x = add_block(model, x, "filter2", "bias2", 16, 32, SIDE / 2);
    x = NODE("Flatten", NULL, x);
    GEOperator *matrix = add_weight(model, "matrix", GE_DESC(GE_DT_FLOAT, 32, CLASSES));
    GEOperator *bias = add_weight(model, "bias3", GE_DESC(GE_DT_FLOAT, CLASSES));
    model->logits = NODE("MatMul", NULL, x, matrix, bias);
}

GEGraph *build_evaluation(void) {
    Model *model = &(Model){GEGraphCreate("evaluation")};
    add_model(model);
    GEOperator *answers = NODE("ArgMaxV2", NULL, model->logits, add_axis(model, 1));
    GEOperator *is_right = NODE("Equal", NULL, answers, model->labels);
    is_right = NODE("Cast", GE_ATTRS(GE_INT("dst_type", GE_DT_FLOAT)), is_right);
    GEGraphAddOutput(model->graph, NODE("ReduceMean", NULL, is_right, add_axis(model, 0)), 0, "accuracy");
    return model->graph;
}

/* ---- Training ---- */

/* This is all that data-parallel training adds. With one rank it costs nothing. */
static GEOperator *add_sum_of_ranks(Model *model, GEOperator *x) {
    return NODE("HcomAllReduce", GE_ATTRS(GE_STRING("reduction", "sum"), GE_STRING("group", "hccl_world_group")), x);
}

static GEOperator *add_moment(Model *model, GEOperator *weight, const char *suffix) {
    char name[64];
    GETensorDesc desc = {0};
    GEOperatorGetOutputDesc(weight, "y", &desc);
    snprintf(name, sizeof name, "%s/%s", GEOperatorGetName(weight), suffix);
    return add_variable(model, name, desc, 0, 0);
}

GEGraph *build_training(int ranks) {
    Model *model = &(Model){GEGraphCreate("training")};
    add_model(model);
    GEOperator *losses = NODE("SparseSoftmaxCrossEntropyWithLogits", NULL, model->logits, model->labels);
    GEOperator *mean = NODE("ReduceMean", NULL, losses, add_axis(model, 0));
    GEOperator *share = NODE("RealDiv", NULL, mean, add_number(model, (float)ranks));
    GEGraphAddOutput(model->graph, add_sum_of_ranks(model, share), 0, "loss");

    GEOperator *gradients[WEIGHTS];
    GEGraphAddGradients(model->graph, share, model->weights, WEIGHTS, gradients);

    /* The count of steps is a variable, so a checkpoint holds all that a resumed run needs. */
    GEOperator *steps = add_variable(model, "steps", GE_DESC(GE_DT_FLOAT), 0, 0), *one = add_number(model, 1);
    GEOperator *step = NODE("Add", NULL, steps, one);
    GEOperator *beta1 = add_number(model, 0.9f), *beta2 = add_number(model, 0.999f);
    GEOperator *power1 = NODE("Pow", NULL, beta1, step), *power2 = NODE("Pow", NULL, beta2, step);
    GEOperator *rate = add_number(model, 0.005f), *epsilon = add_number(model, 1e-6f);
    for (size_t i = 0; i < WEIGHTS; i++) {
        GEOperator *weight = model->weights[i];
        GEOperator *m = add_moment(model, weight, "m"), *v = add_moment(model, weight, "v");
        NODE("ApplyAdam", NULL, weight, m, v, power1, power2, rate, beta1, beta2, epsilon,
             add_sum_of_ranks(model, gradients[i]));
    }
    NODE("AssignAdd", NULL, steps, one);
    return model->graph;
}
