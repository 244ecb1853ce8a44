/* Times one training step: forward, backward and the optimiser. compare_pytorch.py has the same models.
 *
 *     bench_train_step [mlp|cnn BATCH SECONDS] */
#include "timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 28, CLASSES = 10, MOST_WEIGHTS = 8 };

typedef struct {
    GEGraph *graph;
    GEOperator *weights[MOST_WEIGHTS];
    GETensorDesc descs[MOST_WEIGHTS];
    size_t count;
} Model;

#define NODE(type, attrs, ...) GEGraphAddNode(model->graph, type, NULL, GE_OPERATORS(__VA_ARGS__), attrs)

static GEOperator *add_variable(Model *model, GETensorDesc desc, double spread) {
    GEOperator *variable = GEGraphAddVariable(model->graph, NULL, &desc);
    GETensor *value = random_tensor(&desc, -spread, spread);
    GEOperatorSetAttrTensor(variable, "value", value);
    GETensorDestroy(value);
    return variable;
}

static GEOperator *add_weight(Model *model, GETensorDesc desc, int64_t inputs) {
    model->descs[model->count] = desc;
    return model->weights[model->count++] = add_variable(model, desc, 1 / sqrt((double)inputs));
}

static GEOperator *add_dense(Model *model, GEOperator *x, int64_t inputs, int64_t outputs) {
    GEOperator *matrix = add_weight(model, GE_DESC(GE_DT_FLOAT, inputs, outputs), inputs);
    return NODE("MatMul", NULL, x, matrix, add_weight(model, GE_DESC(GE_DT_FLOAT, outputs), inputs));
}

static GEOperator *add_block(Model *model, GEOperator *x, int64_t inputs, int64_t outputs) {
    GEOperator *filter = add_weight(model, GE_DESC(GE_DT_FLOAT, 3, 3, inputs, outputs), 9 * inputs);
    GEOperator *bias = add_weight(model, GE_DESC(GE_DT_FLOAT, outputs), 9 * inputs);
    x = NODE("Conv2D", GE_ATTRS(GE_INTS("strides", 1, 1, 1, 1), GE_INTS("pads", 1, 1, 1, 1)), x, filter, bias);
    x = NODE("Relu", NULL, x);
    return NODE("MaxPool",
                GE_ATTRS(GE_INTS("ksize", 1, 2, 2, 1), GE_INTS("strides", 1, 2, 2, 1), GE_STRING("padding", "VALID")),
                x);
}

static GEOperator *add_logits(Model *model, GEOperator *x, bool is_cnn) {
    if (is_cnn) x = add_block(model, add_block(model, x, 1, 16), 16, 32);
    x = NODE("Flatten", NULL, x);
    if (is_cnn) return add_dense(model, x, 32 * (SIDE / 4) * (SIDE / 4), CLASSES);
    x = add_dense(model, x, SIDE * SIDE, 256);
    x = add_dense(model, NODE("Relu", NULL, x), 256, 128);
    return add_dense(model, NODE("Relu", NULL, x), 128, CLASSES);
}

static GEGraph *build_step(bool is_cnn) {
    Model *model = &(Model){GEGraphCreate("step")};
    GEOperator *images = GEGraphAddData(model->graph, "images", NULL),
               *labels = GEGraphAddData(model->graph, "labels", NULL);
    GEOperator *logits = add_logits(model, images, is_cnn), *gradients[MOST_WEIGHTS];
    GEOperator *losses = NODE("SparseSoftmaxCrossEntropyWithLogits", NULL, logits, labels);
    GEOperator *loss =
        NODE("ReduceMean", NULL, losses, GEGraphAddConst(model->graph, NULL, &GE_DESC(GE_DT_INT32), &(int32_t){0}));
    GEGraphAddOutput(model->graph, loss, 0, NULL);
    must(GEGraphAddGradients(model->graph, loss, model->weights, model->count, gradients));

    /* A tiny rate keeps the repeated batch from being learnt, which would time denormal numbers. */
    GEOperator *rate = GEGraphAddConst(model->graph, NULL, &GE_DESC(GE_DT_FLOAT), &(float){1e-6f});
    GEOperator *momentum = GEGraphAddConst(model->graph, NULL, &GE_DESC(GE_DT_FLOAT), &(float){0.9f});
    for (size_t i = 0; i < model->count; i++)
        NODE("ApplyMomentum", NULL, model->weights[i], add_variable(model, model->descs[i], 0), rate, gradients[i],
             momentum);
    return model->graph;
}

static void time_step(const char *name, int64_t batch, double seconds) {
    GEGraph *graph = build_step(!strcmp(name, "cnn"));
    GETensor *inputs[] = {random_tensor(&GE_DESC(GE_DT_FLOAT, batch, SIDE, SIDE, 1), -1, 1),
                          GETensorCreate(&GE_DESC(GE_DT_INT32, batch), NULL, 0)};
    for (int32_t i = 0, *labels = GETensorGetData(inputs[1]); i < batch; i++) labels[i] = i % CLASSES;
    printf("%s batch %3d: %8.1f us\n", name, (int)batch, 1e6 * time_graph(graph, NULL, inputs, 2, seconds));
    GETensorDestroy(inputs[0]), GETensorDestroy(inputs[1]), GEGraphDestroy(graph);
}

int main(int argc, char **argv) {
    must(GEInitialize(NULL));
    if (argc == 4) time_step(argv[1], strtol(argv[2], NULL, 10), strtod(argv[3], NULL));
    for (int i = 0; argc != 4 && i < 4; i++) time_step(i / 2 ? "cnn" : "mlp", i % 2 ? 256 : 8, 0.3);
    must(GEFinalize());
    return 0;
}
