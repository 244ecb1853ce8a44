/* A model that declares float planes is fed a uint8 image: the config file in argv[1] preprocesses it. */
#include "run_once.h"

#include <math.h>

enum { HEIGHT = 6, WIDTH = 8, SIZE = 4 };
static uint8_t pixels[HEIGHT][WIDTH][3];

static GETensor *reference(void) {
    const float mean[3] = {124, 116, 104}, scale[3] = {0.0171f, 0.0175f, 0.0174f};
    float y[3][SIZE][SIZE];
    for (int c = 0; c < 3; c++)
        for (int h = 0; h < SIZE; h++)
            for (int w = 0; w < SIZE; w++)
                y[c][h][w] = tanhf(((float)pixels[1 + h][2 + w][2 - c] - mean[c]) * scale[c]);
    return GETensorCreate(&GE_DESC(GE_DT_FLOAT, 1, 3, SIZE, SIZE), y, sizeof y);
}

int main(int argc, char **argv) {
    GETensorDesc model_input = GE_DESC(GE_DT_FLOAT, 1, 3, SIZE, SIZE);
    model_input.format = GE_FORMAT_NCHW;
    GEGraph *graph = GEGraphCreate("model");
    GEOperator *data = GEGraphAddData(graph, "image", &model_input);
    GEOperator *model = GEGraphAddNode(graph, "Tanh", NULL, &data, 1, NULL);
    GEGraphSetOutputs(graph, &model, 1);

    for (size_t i = 0; i < sizeof pixels; i++) ((uint8_t *)pixels)[i] = (uint8_t)(i * 37);
    GETensor *image = GETensorCreate(&GE_DESC(GE_DT_UINT8, 1, HEIGHT, WIDTH, 3), pixels, sizeof pixels);
    const GEOption options[] = {{"ge.insertOpFile", argc > 1 ? argv[1] : "aipp.cfg"}, {0}};
    run_once(graph, options, image, reference());
    return 0;
}
