/* 130 chained convolutions share one filter. Number 91 reads number 80, so ten of them are dead. None has a desc: the
 * layout follows from the tensors. */
#include "reference.h"

enum { LENGTH = 130, CHANNELS = 4, SIZE = 8 };

static int source_of(int number) { return number == 91 ? 80 : number - 1; }

static GEGraph *chain_graph(const GETensor *filter) {
    GEGraph *graph = GEGraphCreate("chain");
    GEOperator *weights = GEGraphAddConst(graph, "filter", GETensorGetTensorDesc(filter), GETensorGetData(filter));
    GEOperator *layers[LENGTH + 1] = {GEGraphAddData(graph, "x", NULL)};
    for (int number = 1; number <= LENGTH; number++)
        layers[number] = GEGraphAddNode(graph, "Conv2D", NULL, GE_OPERATORS(layers[source_of(number)], weights),
                                        GE_ATTRS(GE_INTS("strides", 1, 1, 1, 1), GE_INTS("pads", 1, 1, 1, 1)));
    GEGraphSetOutputs(graph, &layers[LENGTH], 1);
    return graph;
}

int main(void) {
    /* Close to the identity, so that the values neither vanish nor overflow. */
    GETensor *filter = patterned(GE_FORMAT_NCHW, CHANNELS, CHANNELS, 3, 3, 0.005f);
    for (int c = 0; c < CHANNELS; c++) *at(filter, c, c, 1, 1) += 1;

    GETensor *expected[LENGTH + 1] = {patterned(GE_FORMAT_NCHW, 1, CHANNELS, SIZE, SIZE, 1)};
    for (int number = 1; number <= LENGTH; number++) {
        expected[number] = patterned(GE_FORMAT_NCHW, 1, CHANNELS, SIZE, SIZE, 0);
        convolve(expected[source_of(number)], filter, expected[number], 1, INTO_OUTPUT);
    }

    CHECK(GEInitialize(NULL));
    GESession *session = GESessionCreate(NULL);
    GEGraph *graph = chain_graph(filter);
    GETensor *y = NULL;
    GECompiledGraphSummary summary;
    CHECK(GESessionAddGraph(session, 0, graph, NULL));
    CHECK(GESessionRunGraph(session, 0, &expected[0], 1, &y, 1));
    CHECK(GETensorAllClose(y, expected[LENGTH], 1e-3, 1e-3, NULL));
    CHECK(GESessionGetCompiledGraphSummary(session, 0, &summary));
    printf("%d convolutions ran as %zu steps in %zu bytes\n", LENGTH, summary.step_count, summary.feature_memory_size);

    for (int number = 0; number <= LENGTH; number++) GETensorDestroy(expected[number]);
    GETensorDestroy(y);
    GETensorDestroy(filter);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
    CHECK(GEFinalize());
    return summary.step_count < LENGTH ? 0 : 1; /* the dead ones did not run */
}
