#include "graphs.h"

#include "build.h"

#include <pthread.h>
#include <stdio.h>

#define INTEGER(value) GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT64), &(int64_t){value})

static GEOperator *zero_variable(GEGraph *graph, const char *name, const GETensorDesc *desc) {
    GETensor *zeros = GETensorCreate(desc, NULL, 0);
    GEOperator *variable = GEGraphAddNode(graph, "Variable", name, NULL, 0, GE_ATTRS(GE_TENSOR("value", zeros)));
    GETensorDestroy(zeros);
    return variable;
}

GEGraph *training_graph(void) {
    GEGraph *graph = GEGraphCreate("training");
    const GETensorDesc column = GE_DESC(GE_DT_FLOAT, FEATURES, 1);
    GEOperator *x = GEGraphAddData(graph, "x", &GE_DESC(GE_DT_FLOAT, -1, FEATURES));
    GEOperator *w = zero_variable(graph, "w", &column), *momentum = zero_variable(graph, "momentum", &column);
    GEOperator *error = OP("Sub", OP("MatMul", x, w), NUMBER(1));
    GEOperator *gradient =
        GEGraphAddNode(graph, "MatMul", NULL, GE_OPERATORS(x, error), GE_ATTRS(GE_BOOL("transpose_x1", true)));
    OP("ApplyMomentum", w, momentum, NUMBER(0.01f), gradient, NUMBER(0.5f));
    OP("AssignAdd", zero_variable(graph, "steps", &GE_DESC(GE_DT_INT64)), INTEGER(1));
    OP("Assign", zero_variable(graph, "last", &GE_DESC(GE_DT_FLOAT)), x);
    GEOperator *loss = OP("ReduceMean", OP("Square", error), INTEGER(0));
    GEGraphSetOutputs(graph, &loss, 1);
    return graph;
}

GEGraph *chain_graph(size_t nodes) {
    GEGraph *graph = GEGraphCreate("chain");
    GEOperator *value = GEGraphAddData(graph, "x", NULL), *one = INTEGER(1);
    for (size_t i = 0; i < nodes; i++) value = OP("Add", value, one);
    GEGraphSetOutputs(graph, &value, 1);
    return graph;
}

GEGraph *fan_graph(size_t nodes) {
    GEGraph *graph = GEGraphCreate("fan");
    GEOperator *x = GEGraphAddData(graph, "x", NULL), *sum = GEGraphAddOp(graph, "AddN", NULL);
    for (size_t i = 0; i < nodes; i++) GEOperatorSetDynamicInput(sum, "x", i, OP("Add", x, INTEGER((int64_t)i)), NULL);
    GEOperatorSetAttrInt(sum, "N", (int64_t)nodes);
    GEGraphSetOutputs(graph, &sum, 1);
    return graph;
}

typedef struct {
    GEGraph *(*build)(size_t nodes);
    size_t nodes;
    int64_t result;
} Request;

static void *build_and_run(void *argument) {
    Request *request = argument;
    GESession *session = GESessionCreate(NULL);
    GEGraph *graph = request->build(request->nodes);
    GETensor *x = GETensorCreate(&GE_DESC(GE_DT_INT64), &(int64_t){1}, sizeof(int64_t)), *y = NULL;
    if (GESessionAddGraph(session, 0, graph, NULL) || GESessionRunGraph(session, 0, &x, 1, &y, 1))
        fprintf(stderr, "%s\n", GEGetErrorMsg());
    else
        request->result = *(int64_t *)GETensorGetData(y);
    GETensorDestroy(x);
    GETensorDestroy(y);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
    return NULL;
}

int64_t run_on_small_stack(GEGraph *(*build)(size_t nodes), size_t nodes) {
    Request request = {build, nodes};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
    assert_int_equal(pthread_create(&thread, &attributes, build_and_run, &request), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    return request.result;
}
