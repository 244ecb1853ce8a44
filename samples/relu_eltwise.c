/* Two inputs and two outputs: with t = relu(a) + relu(b), the graph gives t + t and t * t, all in one fused pass. */
#include "sample.h"

#include <math.h>

enum { PRODUCT, SUM, COUNT = 3 * 8 * 8 };

static GEOperator *eltwise(GEGraph *graph, int mode, GEOperator *a, GEOperator *b) {
    return GEGraphAddNode(graph, "Eltwise", NULL, GE_OPERATORS(a, b), GE_ATTRS(GE_INT("N", 2), GE_INT("mode", mode)));
}

int main(void) {
    GETensorDesc desc = GE_DESC(GE_DT_FLOAT, 1, 3, 8, 8);
    GEGraph *graph = GEGraphCreate("relu_eltwise");
    GEOperator *a = GEGraphAddData(graph, "a", &desc), *b = GEGraphAddData(graph, "b", &desc);
    GEOperator *total = eltwise(graph, SUM, GEGraphAddNode(graph, "Relu", NULL, &a, 1, NULL),
                                GEGraphAddNode(graph, "Relu", NULL, &b, 1, NULL));
    GEGraphSetOutputs(graph, GE_OPERATORS(eltwise(graph, SUM, total, total), eltwise(graph, PRODUCT, total, total)));

    CHECK(GEInitialize(NULL));
    GESession *session = GESessionCreate(NULL);
    CHECK(GESessionAddGraph(session, 0, graph, NULL));

    /* Wrapped tensors let the engine read and write the program's own arrays. */
    float arrays[4][COUNT];
    GETensor *tensors[4];
    for (int i = 0; i < 4; i++) tensors[i] = GETensorWrap(&desc, arrays[i], sizeof arrays[i], NULL, NULL);
    for (int i = 0; i < COUNT; i++) {
        arrays[0][i] = (float)(i % 7 - 3);
        arrays[1][i] = (float)(i % 5 - 2);
    }
    CHECK(GESessionRunGraph(session, 0, tensors, 2, tensors + 2, 2));

    bool matches = true;
    for (int i = 0; i < COUNT; i++) {
        float t = fmaxf(arrays[0][i], 0) + fmaxf(arrays[1][i], 0);
        matches &= arrays[2][i] == t + t && arrays[3][i] == t * t;
    }
    printf("%s  both outputs\n", matches ? "PASS" : "FAIL");

    for (int i = 0; i < 4; i++) GETensorDestroy(tensors[i]);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
    CHECK(GEFinalize());
    return matches ? 0 : 1;
}
