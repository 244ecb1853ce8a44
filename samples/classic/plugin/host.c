/* Uses an operator that only the plugin in argv[1], or in ASCEND_CUSTOM_OPP_PATH, defines. */
#include "sample.h"

int main(int argc, char **argv) {
    CHECK(GEInitialize((GEOption[]){{"ge.soLoadPath", argc > 1 ? argv[1] : ""}, {0}}));
    GEGraph *graph = GEGraphCreate("ramp");
    GEOperator *data = GEGraphAddData(graph, "x", NULL);
    GEOperator *ramp = GEGraphAddNode(graph, "AddRamp", NULL, &data, 1, GE_ATTRS(GE_FLOAT("step", 10)));
    GEGraphSetOutputs(graph, &ramp, 1);

    GESession *session = GESessionCreate(NULL);
    GETensor *x = GETensorCreate(&GE_DESC(GE_DT_FLOAT, 3), (float[]){1, 2, 3}, 3 * sizeof(float)), *y = NULL;
    CHECK(GESessionAddGraph(session, 0, graph, NULL));
    CHECK(GESessionRunGraph(session, 0, &x, 1, &y, 1));
    CHECK(GETensorPrint(y, stdout));

    GETensorDestroy(x);
    GETensorDestroy(y);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
    CHECK(GEFinalize());
    return 0;
}
