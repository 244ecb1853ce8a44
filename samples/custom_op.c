/* An operator of your own, with all four hooks: RowNorm gives the length of each row of a matrix, times `scale`. */
#include "sample.h"

#include <math.h>

typedef struct {
    size_t rows, columns, rows_per_block;
    float scale;
} Tiling;

static GEStatus infer_data_type(GEContext *context) { return GEContextSetOutputDataType(context, 0, GE_DT_FLOAT); }

static GEStatus infer_shape(GEContext *context) {
    const GEShape *x = GEContextGetInputShape(context, 0);
    if (x->rank != 2) return GEContextFail(context, "expected a matrix, got %s", GEShapeToString(x).text);
    *GEContextGetOutputShape(context, 0) = GE_SHAPE(x->dims[0]);
    return GE_SUCCESS;
}

/* A block is as many rows as fit the first-level cache. */
static GEStatus tiling(GEContext *context) {
    const GEShape *x = GEContextGetInputShape(context, 0);
    Tiling plan = {(size_t)x->dims[0], (size_t)x->dims[1], .scale = GEContextGetFloat(context, "scale")};
    plan.rows_per_block = 1 + GEContextGetPlatformInfo(context)->l1_bytes / (1 + plan.columns * sizeof(float));
    GEContextSetBlockDim(context, (plan.rows + plan.rows_per_block - 1) / plan.rows_per_block);
    return GEContextSetTilingData(context, &plan, sizeof plan);
}

static GEStatus kernel(GEContext *context, size_t block) {
    const Tiling *plan = GEContextGetTilingData(context);
    const float *x = GEContextGetInputData(context, 0);
    float *y = GEContextGetOutputData(context, 0);
    size_t first = block * plan->rows_per_block;
    for (size_t row = first; row < first + plan->rows_per_block && row < plan->rows; row++) {
        float sum = 0;
        for (size_t i = row * plan->columns; i < (row + 1) * plan->columns; i++) sum += x[i] * x[i];
        y[row] = plan->scale * sqrtf(sum);
    }
    return GE_SUCCESS;
}

static const GEOpDef row_norm =
    GE_OP_DEF("RowNorm", .inputs = "x", .outputs = "y", .attrs = "scale: Float = 1", .dtypes = GE_DTYPE(GE_DT_FLOAT),
              .infer_data_type = infer_data_type, .infer_shape = infer_shape, .tiling = tiling, .kernel = kernel);

int main(void) {
    CHECK(GERegisterOp(&row_norm));
    CHECK(GEInitialize(NULL));
    GEGraph *graph = GEGraphCreate("custom");
    GEOperator *x = GEGraphAddData(graph, "x", NULL);
    GEOperator *norm = GEGraphAddNode(graph, "RowNorm", "norm", &x, 1, GE_ATTRS(GE_FLOAT("scale", 2)));
    GEGraphSetOutputs(graph, &norm, 1);

    float rows[3][2] = {{3, 4}, {5, 12}, {8, 15}};
    GETensor *input = GETensorCreate(&GE_DESC(GE_DT_FLOAT, 3, 2), rows, sizeof rows), *output = NULL;
    GESession *session = GESessionCreate(NULL);
    CHECK(GESessionAddGraph(session, 0, graph, NULL));
    CHECK(GESessionRunGraph(session, 0, &input, 1, &output, 1));

    const float *y = GETensorGetData(output);
    bool matches = y[0] == 10 && y[1] == 26 && y[2] == 34;
    printf("%s  %g %g %g\n", matches ? "PASS" : "FAIL", y[0], y[1], y[2]);

    GETensorDestroy(input);
    GETensorDestroy(output);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
    CHECK(GEFinalize());
    return matches ? 0 : 1;
}
