#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double time_batch(void (*call)(void *), void *argument, size_t count) {
    double start = seconds_now();
    for (size_t i = 0; i < count; i++) call(argument);
    return (seconds_now() - start) / (double)count;
}

/* A sample is a batch long enough to hide the clock's own cost. */
double time_calls(void (*call)(void *argument), void *argument, double budget) {
    double samples[1024];
    size_t count = 0, batch = 1;
    for (double end = seconds_now() + budget / 4; seconds_now() < end;)
        if (time_batch(call, argument, batch) * (double)batch < 2e-4) batch *= 2;
    for (double end = seconds_now() + budget * 3 / 4; count < 1024 && (count < 3 || seconds_now() < end);)
        samples[count++] = time_batch(call, argument, batch);
    qsort(samples, count, sizeof *samples, by_value);
    return samples[count / 2];
}

void must(GEStatus status) {
    if (status == GE_SUCCESS) return;
    fprintf(stderr, "%s\n", GEGetErrorMsg());
    exit(1);
}

GETensor *random_tensor(const GETensorDesc *desc, double low, double high) {
    static unsigned short state[3] = {1, 2, 3};
    GETensor *wide = GETensorCreate(&(GETensorDesc){desc->shape, desc->format, GE_DT_FLOAT}, NULL, 0), *cast = NULL;
    must(wide ? GE_SUCCESS : GE_FAILED);
    float *values = GETensorGetData(wide);
    for (size_t i = 0; i < GETensorGetSize(wide) / sizeof *values; i++)
        values[i] = (float)(low + (high - low) * erand48(state));
    if (desc->dtype == GE_DT_FLOAT) return wide;

    GEGraph *graph = GEGraphCreate("cast");
    GEOperator *x = GEGraphAddData(graph, NULL, NULL);
    GEGraphAddOutput(graph, GEGraphAddNode(graph, "Cast", NULL, &x, 1, GE_ATTRS(GE_TYPE("dst_type", desc->dtype))), 0,
                     NULL);
    GESession *session = GESessionCreate(NULL);
    must(GESessionAddGraph(session, 0, graph, NULL));
    must(GESessionRunGraph(session, 0, &wide, 1, &cast, 1));
    GESessionDestroy(session);
    GEGraphDestroy(graph);
    GETensorDestroy(wide);
    return cast;
}

typedef struct {
    GESession *session;
    GETensor *const *inputs, **outputs;
    size_t input_count, output_count;
} Run;

static void run_graph(void *argument) {
    const Run *run = argument;
    must(GESessionRunGraph(run->session, 0, run->inputs, run->input_count, run->outputs, run->output_count));
}

double time_graph(const GEGraph *graph, const GEOption *options, GETensor *const *inputs, size_t count, double budget) {
    size_t output_count = GEGraphGetOutputsSize(graph);
    Run run = {GESessionCreate(options), inputs, calloc(output_count + 1, sizeof(GETensor *)), count, output_count};
    must(GESessionAddGraph(run.session, 0, graph, NULL));
    run_graph(&run);
    double seconds = time_calls(run_graph, &run, budget);
    for (size_t i = 0; run.outputs && i < output_count; i++) GETensorDestroy(run.outputs[i]);
    free(run.outputs);
    GESessionDestroy(run.session);
    return seconds;
}
