/* A warm training step: its time, its allocations and its memory. */
#include "timing.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

/* This program's allocator counts calls, the library's too, and hands them to glibc's. */
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t bytes);
static atomic_size_t allocations;

static void *counted(void *memory) {
    allocations++;
    return memory;
}

void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t nmemb, size_t size) { return counted(__libc_calloc(nmemb, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return counted(__libc_memalign(alignment, size)); }

int posix_memalign(void **memptr, size_t alignment, size_t size) {
    *memptr = aligned_alloc(alignment, size);
    return *memptr ? 0 : ENOMEM;
}

typedef struct {
    GESession *session;
    GETensor *x, *y;
} Step;

static void run_step(void *argument) {
    Step *step = argument;
    must(GESessionRunGraph(step->session, 0, &step->x, 1, &step->y, 1));
}

static GEGraph *training_graph(const GETensorDesc *filter) {
    GEGraph *graph = GEGraphCreate("train");
    GEOperator *x = GEGraphAddData(graph, "x", NULL), *weight = GEGraphAddVariable(graph, "weight", filter);
    GEOperator *accum = GEGraphAddVariable(graph, "accum", filter), *rate = GEGraphAddVariable(graph, "rate", NULL);
    const GEAttr *attrs = GE_ATTRS(GE_INT_LIST("filter_size", filter->shape.dims, 4), GE_INTS("strides", 1, 1, 1, 1),
                                   GE_INTS("pads", 1, 1, 1, 1));
    GEOperator *y = GEGraphAddNode(graph, "Conv2D", NULL, GE_OPERATORS(x, weight), attrs + 1);
    GEOperator *gradient = GEGraphAddNode(graph, "Conv2DBackpropFilterD", NULL, GE_OPERATORS(x, y), attrs);
    GEGraphAddNode(graph, "ApplyMomentum", NULL, GE_OPERATORS(weight, accum, rate, gradient, rate), NULL);
    GEGraphSetOutputs(graph, &y, 1);
    return graph;
}

static void time_step(int64_t batch, int64_t channels, int64_t size) {
    GETensorDesc input = GE_DESC(GE_DT_FLOAT, batch, channels, size, size);
    GETensorDesc filter = GE_DESC(GE_DT_FLOAT, channels, channels, 3, 3);
    input.format = filter.format = GE_FORMAT_NCHW;
    Step step = {GESessionCreate(NULL), random_tensor(&input, -1, 1)};
    GEGraph *graph = training_graph(&filter);
    /* A rate of 0 keeps the values in range however many steps run. */
    GETensor *weight = random_tensor(&filter, -1, 1), *rate = GETensorCreate(&GE_DESC(GE_DT_FLOAT, 1), NULL, 0);
    must(GESessionAddGraph(step.session, 0, graph, NULL));
    must(GESessionSetVariables(step.session, (const char *[]){"weight", "accum", "rate"},
                               (GETensor *[]){weight, weight, rate}, 3));

    size_t before = allocations;
    run_step(&step);
    size_t cold = allocations - before;
    double seconds = time_calls(run_step, &step, 0.3);
    before = allocations;
    run_step(&step);
    size_t warm = allocations - before;
    GECompiledGraphSummary summary;
    must(GESessionGetCompiledGraphSummary(step.session, 0, &summary));
    printf("training step on %-14s %9.1f us, %zu kernels, %zu allocations (%zu in the first step)\n",
           GEShapeToString(&input.shape).text, seconds * 1e6, summary.step_count, warm, cold);

    GETensorDestroy(weight);
    GETensorDestroy(rate);
    GETensorDestroy(step.x);
    GETensorDestroy(step.y);
    GEGraphDestroy(graph);
    GESessionDestroy(step.session);
}

int main(void) {
    must(GEInitialize(NULL));
    time_step(2, 2, 4);
    time_step(8, 64, 28);
    must(GEFinalize());
    return EXIT_SUCCESS;
}
