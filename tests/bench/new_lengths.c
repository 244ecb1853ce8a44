/* What a first-seen shape costs: runs a model whose inputs are all int64 [batch, length], such as a sentence encoder,
 * twice at each length up to 128, in a scattered order. */
#include "timing.h"

#include <stdio.h>

enum { LENGTHS = 128, MOST_PORTS = 8 };

static double time_run(GESession *session, GETensor *tokens, GETensor **outputs) {
    GETensor *inputs[MOST_PORTS];
    size_t input_count = GESessionGetGraphInputsSize(session, 0),
           output_count = GESessionGetGraphOutputsSize(session, 0);
    for (size_t i = 0; i < MOST_PORTS; i++) inputs[i] = tokens;
    double start = seconds_now();
    must(GESessionRunGraph(session, 0, inputs, input_count, outputs, output_count));
    return seconds_now() - start;
}

int main(int argc, char **argv) {
    if (argc != 2) return fprintf(stderr, "usage: %s MODEL.onnx\n", argv[0]), 2;
    must(GEInitialize(NULL));
    GEGraph *graph = GEGraphParseOnnx(argv[1], NULL);
    GESession *session = GESessionCreate(NULL);
    must(GESessionAddGraph(session, 0, graph, NULL));
    if (GEGraphGetInputsSize(graph) > MOST_PORTS || GEGraphGetOutputsSize(graph) > MOST_PORTS)
        return fprintf(stderr, "the model has more than %d inputs or outputs\n", MOST_PORTS), 2;

    GETensor *outputs[MOST_PORTS] = {0};
    double first = 0, repeated = 0;
    for (int64_t i = 0; i < LENGTHS; i++) {
        GETensor *tokens = random_tensor(&GE_DESC(GE_DT_INT64, 1, 1 + (64 + 47 * i) % LENGTHS), 1, 1);
        double seconds = time_run(session, tokens, outputs), again = time_run(session, tokens, outputs);
        if (i) first += seconds, repeated += again; /* the very first run also packs the weights */
        GETensorDestroy(tokens);
    }
    printf("first seen %.2f ms, repeated %.2f ms, ratio %.2f\n", first * 1e3 / (LENGTHS - 1),
           repeated * 1e3 / (LENGTHS - 1), first / repeated);
    for (size_t i = 0; i < MOST_PORTS; i++) GETensorDestroy(outputs[i]);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
    return GEFinalize() != GE_SUCCESS;
}
