/* The main job: build a graph of z = x * log(1 + y), run it in a session, and compare with a plain loop. */
#include "sample.h"

#include <math.h>

static GEGraph *build_graph(void) {
    GEGraph *graph = GEGraphCreate("xlog1py");
    GEOperator *x = GEGraphAddOp(graph, "Data", "x");
    GEOperator *y = GEGraphAddOp(graph, "Data", "y");
    GEOperator *z = GEGraphAddOp(graph, "Xlog1py", "z");
    GEOperatorSetInput(z, "x", x, NULL);
    GEOperatorSetInput(z, "y", y, NULL);
    GEGraphSetInputs(graph, (GEOperator *[]){x, y}, 2);
    GEGraphSetOutputs(graph, &z, 1);
    return graph; /* AddGraph reports any mistake made above */
}

/* A tensor of first, first + step, first + 2 * step, ... */
static GETensor *ramp(GETensorDesc desc, float first, float step) {
    GETensor *tensor = GETensorCreate(&desc, NULL, 0);
    float *values = GETensorGetData(tensor);
    for (size_t i = 0; i < GETensorGetSize(tensor) / sizeof(float); i++) values[i] = first + step * (float)i;
    return tensor;
}

/* The element of `tensor` that broadcasting puts at position `i` of `shape`. */
static double element(const GETensor *tensor, const GEShape *shape, int64_t i) {
    const GEShape *own = &GETensorGetTensorDesc(tensor)->shape;
    int64_t offset = 0, stride = 1;
    for (int back = 1; back <= own->rank; back++) {
        int64_t dim = own->dims[own->rank - back];
        offset += i % dim * stride;
        stride *= dim;
        i /= shape->dims[shape->rank - back];
    }
    return ((const float *)GETensorGetData(tensor))[offset];
}

static bool run_case(GESession *session, const char *name, GETensor *x, GETensor *y) {
    GETensor *z = NULL;
    CHECK(GESessionRunGraph(session, 0, (GETensor *[]){x, y}, 2, &z, 1));

    const GEShape *shape = &GETensorGetTensorDesc(z)->shape;
    bool matches = GEShapeEqual(shape, &GETensorGetTensorDesc(y)->shape);
    for (int64_t i = 0; i < GEShapeGetShapeSize(shape); i++) {
        double expected = element(x, shape, i) * log1p(element(y, shape, i));
        matches &= fabs(element(z, shape, i) - expected) <= 1e-6 * fabs(expected);
    }
    printf("%s  %-12s z %s\n", matches ? "PASS" : "FAIL", name, GEShapeToString(shape).text);
    GETensorDestroy(x);
    GETensorDestroy(y);
    GETensorDestroy(z);
    return matches;
}

int main(void) {
    CHECK(GEInitialize(NULL));
    GESession *session = GESessionCreate(NULL);
    GEGraph *graph = build_graph();
    CHECK(GESessionAddGraph(session, 0, graph, NULL));
    GEGraphDestroy(graph);

    GETensorDesc small = GE_DESC(GE_DT_FLOAT, 1, 2, 4, 4), square = GE_DESC(GE_DT_FLOAT, 1, 1, 8, 8);
    bool passed = run_case(session, "same shape", ramp(small, 1, 0.5f), ramp(small, 0.001f, 0.25f));
    passed &= run_case(session, "broadcast", ramp(GE_DESC(GE_DT_FLOAT, 1, 2, 1, 4), -3, 1), ramp(small, -0.5f, 0.1f));
    passed &= run_case(session, "x all zero", ramp(square, 0, 0), ramp(square, 1, 1));
    passed &= run_case(session, "one x", ramp(GE_DESC(GE_DT_FLOAT, 1), 2.5f, 0),
                       ramp(GE_DESC(GE_DT_FLOAT, 4, 8, 16, 16), 1e-6f, 0.01f));

    GECompiledGraphSummary summary;
    CHECK(GESessionGetCompiledGraphSummary(session, 0, &summary));
    printf("Ran on the %s vector kernels (%zu threads available).\n", summary.isa, summary.threads);
    GESessionDestroy(session);
    CHECK(GEFinalize());
    return passed ? 0 : 1;
}
