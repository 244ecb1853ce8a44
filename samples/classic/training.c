/* Three graphs share the variables of one session: one initialises them, one trains, one reads them out. */
#include "reference.h"

enum { INIT_GRAPH, TRAIN_GRAPH, CHECKPOINT_GRAPH };
enum { WEIGHT, ACCUM, RATE, VARIABLE_COUNT };
static const char *const names[VARIABLE_COUNT] = {"weight", "accum", "rate"};

static GEOperator *add_variable(GEGraph *graph, GETensor *const *values, int which) {
    return GEGraphAddVariable(graph, names[which], GETensorGetTensorDesc(values[which]));
}

static void add_graph(GESession *session, uint32_t id, GEGraph *graph) {
    CHECK(GESessionAddGraph(session, id, graph, NULL));
    GEGraphDestroy(graph);
}

/* Constant -> Assign <- Variable, with no inputs and no outputs. */
static GEGraph *init_graph(GETensor *const *values) {
    GEGraph *graph = GEGraphCreate("init");
    for (int i = 0; i < VARIABLE_COUNT; i++) {
        GEOperator *constant =
            GEGraphAddNode(graph, "Constant", NULL, NULL, 0, GE_ATTRS(GE_TENSOR("value", values[i])));
        GEGraphAddNode(graph, "Assign", NULL, GE_OPERATORS(add_variable(graph, values, i), constant), NULL);
    }
    return graph;
}

/* A port's format is set by reading its desc, changing it and writing it back. */
static void set_formats(GEOperator *op, const char *second_input, GEFormat format) {
    GETensorDesc desc;
    const char *const inputs[] = {"x", second_input};
    for (int i = 0; i < 2; i++) {
        CHECK(GEOperatorGetInputDesc(op, inputs[i], &desc));
        desc.format = format;
        GEOperatorUpdateInputDesc(op, inputs[i], &desc);
    }
    CHECK(GEOperatorGetOutputDesc(op, "y", &desc));
    desc.format = format;
    GEOperatorUpdateOutputDesc(op, "y", &desc);
}

/* The update feeds no output. It runs because it writes variables. */
static GEGraph *train_graph(GETensor *const *values, GEFormat format) {
    GEGraph *graph = GEGraphCreate("train");
    GEOperator *x = GEGraphAddData(graph, "x", NULL);
    GEOperator *weight = add_variable(graph, values, WEIGHT), *rate = add_variable(graph, values, RATE);
    GEAttr strides = GE_INTS("strides", 1, 1, 1, 1), pads = GE_INTS("pads", 0, 0, 0, 0);
    GEAttr filter_size = GE_INT_LIST("filter_size", GETensorGetTensorDesc(values[WEIGHT])->shape.dims, 4);

    GEOperator *y = GEGraphAddNode(graph, "Conv2D", "y", GE_OPERATORS(x, weight), GE_ATTRS(strides, pads));
    GEOperator *gradient = GEGraphAddNode(graph, "Conv2DBackpropFilterD", "gradient", GE_OPERATORS(x, y),
                                          GE_ATTRS(filter_size, strides, pads));
    set_formats(y, "filter", format);
    set_formats(gradient, "out_backprop", format);
    GEGraphAddNode(graph, "ApplyMomentum", "update",
                   GE_OPERATORS(weight, add_variable(graph, values, ACCUM), rate, gradient, rate), NULL);
    GEGraphSetOutputs(graph, GE_OPERATORS(y));
    return graph;
}

/* Save appends its variables to the outputs. */
static GEGraph *checkpoint_graph(GETensor *const *values) {
    GEGraph *graph = GEGraphCreate("checkpoint");
    GEOperator *save = GEGraphAddOp(graph, "Save", "save");
    for (int i = 0; i < VARIABLE_COUNT; i++)
        GEOperatorSetDynamicInput(save, "tensors", (size_t)i, add_variable(graph, values, i), NULL);
    return graph;
}

/* The same step in plain loops. Returns the convolution's result. */
static GETensor *reference_step(const GETensor *x, GETensor *const *values, GEFormat format) {
    GETensor *y = patterned(format, 2, 4, 4, 6, 0);
    float rate = *floats_of(values[RATE]), *weight = floats_of(values[WEIGHT]), *accum = floats_of(values[ACCUM]);
    convolve(x, values[WEIGHT], y, 0, INTO_OUTPUT);
    for (size_t i = 0; i < count_of(values[ACCUM]); i++) accum[i] *= rate;
    convolve(x, values[ACCUM], y, 0, INTO_FILTER);
    for (size_t i = 0; i < count_of(values[WEIGHT]); i++) weight[i] -= rate * accum[i];
    return y;
}

static void check_and_destroy(GETensor **got, GETensor *const *expected, int count) {
    for (int i = 0; i < count; i++) {
        CHECK(GETensorAllClose(got[i], expected[i], 1e-4, 1e-5, NULL));
        GETensorDestroy(got[i]);
        got[i] = NULL;
    }
}

/* A step that fails says why, and changes no variable. */
static void check_refused(GESession *session, GETensor *x) {
    if (GESessionRunGraph(session, TRAIN_GRAPH, &x, 1, &(GETensor *){0}, 1) == GE_SUCCESS) exit(1);
    printf("refused: %s\n", GEGetErrorMsg());
}

static void train(GEFormat format, const char *path) {
    GETensor *x = patterned(format, 2, 3, 6, 7, 0.5f), *got[VARIABLE_COUNT] = {0};
    GETensor *values[VARIABLE_COUNT] = {patterned(format, 4, 3, 3, 2, 1), patterned(format, 4, 3, 3, 2, 0),
                                        GETensorCreate(&GE_DESC(GE_DT_FLOAT, 1), &(float){0.05f}, sizeof(float))};
    GESession *session = GESessionCreate(NULL);
    add_graph(session, INIT_GRAPH, init_graph(values));
    add_graph(session, TRAIN_GRAPH, train_graph(values, format));
    add_graph(session, CHECKPOINT_GRAPH, checkpoint_graph(values));

    check_refused(session, x); /* the variables have no values yet */
    CHECK(GESessionRunGraph(session, INIT_GRAPH, NULL, 0, NULL, 0));
    GETensor *misfit = patterned(format, 2, 5, 6, 7, 1); /* two channels more than the filter has */
    check_refused(session, misfit);
    GETensorDestroy(misfit);

    for (int step = 0; step < 3; step++) {
        CHECK(GESessionRunGraph(session, TRAIN_GRAPH, &x, 1, got, 1));
        GETensor *expected = reference_step(x, values, format);
        check_and_destroy(got, &expected, 1);
        GETensorDestroy(expected);
    }
    CHECK(GESessionRunGraph(session, CHECKPOINT_GRAPH, NULL, 0, got, VARIABLE_COUNT));
    check_and_destroy(got, values, VARIABLE_COUNT);
    CHECK(GESessionSaveVariables(session, path));
    GESessionDestroy(session);

    session = GESessionCreate(NULL);
    CHECK(GESessionRestoreVariables(session, path));
    CHECK(GESessionGetVariables(session, names, got, VARIABLE_COUNT));
    check_and_destroy(got, values, VARIABLE_COUNT);
    GESessionDestroy(session);

    printf("%s: three steps match the plain loops, and %s holds the result\n", GEFormatName(format), path);
    for (int i = 0; i < VARIABLE_COUNT; i++) GETensorDestroy(values[i]);
    GETensorDestroy(x);
}

int main(void) {
    CHECK(GEInitialize((GEOption[]){{"ge.graphRunMode", "1"}, {0}}));
    train(GE_FORMAT_NCHW, "nchw.safetensors");
    train(GE_FORMAT_NHWC, "nhwc.safetensors");
    CHECK(GEFinalize());
    return 0;
}
