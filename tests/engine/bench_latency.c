/* The engine's fixed costs: start-up, a warm run of a tiny graph, and compiling a huge one. */
#include "timing.h"

#include <stdio.h>

static GEGraph *xlog1py_graph(void) {
    GEGraph *graph = GEGraphCreate("xlog1py");
    GEOperator *x = GEGraphAddData(graph, "x", NULL), *y = GEGraphAddData(graph, "y", NULL);
    GEGraphAddOutput(graph, GEGraphAddNode(graph, "Xlog1py", "z", GE_OPERATORS(x, y), NULL), 0, NULL);
    return graph;
}

static void run_once(const GEGraph *graph, GETensor *const *inputs, size_t count, double start, const char *what) {
    GESession *session = GESessionCreate(NULL);
    GETensor *output = NULL;
    must(GESessionAddGraph(session, 0, graph, NULL));
    must(GESessionRunGraph(session, 0, inputs, count, &output, 1));
    printf("%-52s %9.3f ms\n", what, (seconds_now() - start) * 1e3);
    GETensorDestroy(output);
    GESessionDestroy(session);
}

static void time_chain(GETensor *input, int nodes) {
    double start = seconds_now();
    GEGraph *graph = GEGraphCreate("chain");
    GEOperator *x = GEGraphAddData(graph, "x", NULL), *last = x;
    for (int i = 0; i < nodes; i++)
        last = i % 2 ? GEGraphAddNode(graph, "Relu", NULL, &last, 1, NULL)
                     : GEGraphAddNode(graph, "Add", NULL, GE_OPERATORS(last, x), NULL);
    GEGraphSetOutputs(graph, &last, 1);
    char what[64];
    snprintf(what, sizeof what, "a chain of %d nodes built, compiled and run", nodes);
    run_once(graph, &input, 1, start, what);
    GEGraphDestroy(graph);
}

int main(void) {
    GETensorDesc desc = GE_DESC(GE_DT_FLOAT, 1, 2, 4, 4);
    GETensor *x = random_tensor(&desc, 0, 2), *y = random_tensor(&desc, 0, 2),
             *row = random_tensor(&GE_DESC(GE_DT_FLOAT, 1, 2, 1, 4), 0, 2);
    double start = seconds_now();
    must(GEInitialize((GEOption[]){{"minige.threads", "2"}, {0}}));
    GEGraph *graph = xlog1py_graph();
    run_once(graph, (GETensor *[]){x, y}, 2, start, "GEInitialize to first result");
    printf("%-52s %9.3f us\n", "a warm Xlog1py on 32 values",
           time_graph(graph, NULL, (GETensor *[]){x, y}, 2, 0.3) * 1e6);
    printf("%-52s %9.3f us\n", "the same, broadcasting x",
           time_graph(graph, NULL, (GETensor *[]){row, y}, 2, 0.3) * 1e6);
    time_chain(x, 10000);
    time_chain(x, 100000);
    GEGraphDestroy(graph);
    GETensorDestroy(x);
    GETensorDestroy(y);
    GETensorDestroy(row);
    return GEFinalize() != GE_SUCCESS;
}
