/* Trains the network of network.c, alone or data-parallel:
 *
 *     train [STEPS [CHECKPOINT]]
 *     mpirun -n 3 train [STEPS [CHECKPOINT]]
 *
 * It resumes from the checkpoint if there is one. After the usual 600 steps it gets at least 97% of new images right.
 */
#include "network.h"
#include "sample.h"

#include <unistd.h>

enum { TRAINING, EVALUATION };
enum { BATCH = 48, USUAL_STEPS = 600, STEPS_PER_REPORT = 100, TEST_EXAMPLES = 2000 };

static const uint64_t first_test_example = UINT64_C(1) << 40;
static const float promised_accuracy = 0.97f;

static float run_on_examples(GESession *session, uint32_t graph, uint64_t first, int64_t count) {
    GETensor *inputs[] = {GETensorCreate(&GE_DESC(GE_DT_FLOAT, count, SIDE, SIDE, 1), NULL, 0),
                          GETensorCreate(&GE_DESC(GE_DT_INT32, count), NULL, 0)},
             *output = NULL;
    if (inputs[0] && inputs[1])
        draw_examples(first, (size_t)count, GETensorGetData(inputs[0]), GETensorGetData(inputs[1]));
    CHECK(GESessionRunGraph(session, graph, inputs, 2, &output, 1));
    float result = *(float *)GETensorGetData(output);
    GETensorDestroy(inputs[0]), GETensorDestroy(inputs[1]), GETensorDestroy(output);
    return result;
}

static void add_graph(GESession *session, uint32_t id, GEGraph *graph) {
    CHECK(GESessionAddGraph(session, id, graph, NULL));
    GEGraphDestroy(graph);
}

/* Returns the steps that were made before. */
static long resume(GESession *session, const char *checkpoint) {
    if (!checkpoint || access(checkpoint, F_OK)) return 0;
    GETensor *steps = NULL;
    CHECK(GESessionRestoreVariables(session, checkpoint));
    CHECK(GESessionGetVariables(session, (const char *[]){"steps"}, &steps, 1));
    long count = (long)*(float *)GETensorGetData(steps);
    GETensorDestroy(steps);
    return count;
}

int main(int argc, char **argv) {
    char *rest = "";
    long steps = argc > 1 ? strtol(argv[1], &rest, 10) : USUAL_STEPS;
    if (*rest || argc > 3) return fputs("usage: train [STEPS [CHECKPOINT]]\n", stderr), 2;
    const char *checkpoint = argc > 2 ? argv[2] : NULL;
    int rank, ranks;
    CHECK(GEInitialize(NULL));
    CHECK(GEGetRank(&rank, &ranks));
    if (BATCH % ranks) return fprintf(stderr, "the number of ranks must divide the batch of %d\n", BATCH), 1;

    GESession *session = GESessionCreate(NULL);
    add_graph(session, TRAINING, build_training(ranks));
    add_graph(session, EVALUATION, build_evaluation());

    for (long step = resume(session, checkpoint) + 1; step <= steps; step++) {
        int64_t share = BATCH / ranks;
        float loss = run_on_examples(session, TRAINING, (uint64_t)(step * BATCH + rank * share), share);
        if (rank || (step % STEPS_PER_REPORT && step < steps)) continue;
        printf("step %4ld  loss %.6f\n", step, loss);
        if (checkpoint) CHECK(GESessionSaveVariables(session, checkpoint)); /* every rank has the same variables */
    }

    float accuracy = run_on_examples(session, EVALUATION, first_test_example, TEST_EXAMPLES);
    if (!rank) printf("accuracy %.1f%% on %d new images\n", 100 * accuracy, TEST_EXAMPLES);
    GESessionDestroy(session);
    CHECK(GEFinalize());
    return steps >= USUAL_STEPS && accuracy < promised_accuracy;
}
