/* Embeds sentences with all-MiniLM-L6-v2, and says how alike in meaning each is to the first.
 *
 *   hf download Xenova/all-MiniLM-L6-v2 onnx/model.onnx vocab.txt --local-dir minilm
 *   embed minilm/onnx/model.onnx minilm/vocab.txt "A cat sleeps." "The kitten is napping." "Prices rose in May."
 */
#include "wordpiece.h"

#include <ge/ge.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_TOKENS = 256, WIDTH = 384 };

static void check(bool succeeded) {
    if (succeeded) return;
    fprintf(stderr, "embed: %s\n", GEGetErrorMsg());
    exit(EXIT_FAILURE);
}

/* The model gives a vector for each token. Their sum, at unit length, stands for the sentence. */
static void embed(GESession *session, const Vocabulary *vocabulary, const char *sentence, float *embedding) {
    int64_t ids[MAX_TOKENS], mask[MAX_TOKENS];
    size_t count = tokenize(vocabulary, sentence, ids, MAX_TOKENS);
    for (size_t i = 0; i < count; i++) mask[i] = 1;

    /* Any length works: the session compiles for it, and keeps the weights that it has packed. */
    GETensorDesc desc = GE_DESC(GE_DT_INT64, 1, (int64_t)count);
    size_t bytes = count * sizeof *ids;
    GETensor *inputs[] = {GETensorCreate(&desc, ids, bytes), GETensorCreate(&desc, mask, bytes),
                          GETensorCreate(&desc, NULL, 0)};
    GETensor *output = NULL;
    check(GESessionRunGraph(session, 0, inputs, 3, &output, 1) == GE_SUCCESS);
    if (GETensorGetSize(output) != count * WIDTH * sizeof(float)) {
        fprintf(stderr, "embed: the model must give %d numbers a token\n", WIDTH);
        exit(EXIT_FAILURE);
    }

    const float *vectors = GETensorGetData(output);
    float squares = 0;
    for (size_t j = 0; j < WIDTH; j++) {
        embedding[j] = 0;
        for (size_t i = 0; i < count; i++) embedding[j] += vectors[i * WIDTH + j];
        squares += embedding[j] * embedding[j];
    }
    for (size_t j = 0; j < WIDTH; j++) embedding[j] /= sqrtf(squares);
    for (size_t i = 0; i < 3; i++) GETensorDestroy(inputs[i]);
    GETensorDestroy(output);
}

int main(int argc, char **argv) {
    if (argc < 4) return fputs("usage: embed MODEL VOCABULARY SENTENCE...\n", stderr), EXIT_FAILURE;
    Vocabulary vocabulary;
    const char *failure = vocabulary_load(&vocabulary, argv[2]);
    if (failure) return fprintf(stderr, "embed: %s: %s\n", argv[2], failure), EXIT_FAILURE;

    check(GEInitialize(NULL) == GE_SUCCESS);
    GEGraph *graph = GEGraphParseOnnx(argv[1], NULL);
    check(graph);
    GESession *session = GESessionCreate(NULL);
    check(GESessionAddGraph(session, 0, graph, NULL) == GE_SUCCESS);
    GEGraphDestroy(graph);

    float first[WIDTH], other[WIDTH];
    embed(session, &vocabulary, argv[3], first);
    for (int i = 3; i < argc; i++) {
        embed(session, &vocabulary, argv[i], other);
        float similarity = 0;
        for (size_t j = 0; j < WIDTH; j++) similarity += first[j] * other[j];
        printf("%6.3f  %s\n", similarity, argv[i]);
    }

    GESessionDestroy(session);
    GEFinalize();
    vocabulary_free(&vocabulary);
    return EXIT_SUCCESS;
}
