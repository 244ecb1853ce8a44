/* A gated dense layer, written with the eager-style builder: (a, b) = split(x * w + bias), y = a * sigmoid(b). */
#include "run_once.h"

#include <ge/es.h>
#include <math.h>

enum { ROWS = 2, DEPTH = 3, WIDTH = 2 };
static const float x[ROWS][DEPTH] = {{1, 2, 3}, {-1, 0.5f, 2}};
static const float w[DEPTH][2 * WIDTH] = {{1, 0, -1, 2}, {0.5f, 1, 0, -2}, {-1, 3, 1, 0.25f}};
static const float bias[2 * WIDTH] = {0.1f, 0.2f, 0.3f, 0.4f};

static GEGraph *gated_layer(void) {
    EsCGraphBuilder *builder = EsCreateGraphBuilder("gated");
    EsCTensorHolder *weights = EsCreateConstFloat(builder, *w, (int64_t[]){DEPTH, 2 * WIDTH}, 2);
    EsCTensorHolder *dense =
        EsMatMul(EsCreateGraphInput(builder, 0), weights, EsCreateVectorFloat(builder, bias, 2 * WIDTH), false, false);
    EsSplitOutput halves = EsSplit(EsCreateScalarInt32(builder, 1), dense, 2, 2);
    if (halves.y) EsSetGraphOutput(EsMul(halves.y[0], EsSigmoid(halves.y[1])), 0);
    GEGraph *graph = EsBuildGraphAndReset(builder); /* NULL if anything above failed */
    EsDestroyGraphBuilder(builder);
    return graph;
}

static GETensor *reference(void) {
    float y[ROWS][WIDTH];
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < WIDTH; column++) {
            float a = bias[column], b = bias[WIDTH + column];
            for (int k = 0; k < DEPTH; k++) a += x[row][k] * w[k][column], b += x[row][k] * w[k][WIDTH + column];
            y[row][column] = a / (1 + expf(-b));
        }
    return GETensorCreate(&GE_DESC(GE_DT_FLOAT, ROWS, WIDTH), y, sizeof y);
}

int main(void) {
    run_once(gated_layer(), NULL, GETensorCreate(&GE_DESC(GE_DT_FLOAT, ROWS, DEPTH), x, sizeof x), reference());
    return 0;
}
