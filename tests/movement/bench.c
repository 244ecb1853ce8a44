#include "bench.h"

#include "timing.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    void *to, *from;
    size_t bytes;
} Buffers;

static const double budget = 0.01;

static void copy_bytes(void *argument) {
    const Buffers *buffers = argument;
    memcpy(buffers->to, buffers->from, buffers->bytes);
}

static double time_memcpy(const GETensor *like) {
    GETensor *to = GETensorClone(like);
    must(to ? GE_SUCCESS : GE_MEMALLOC_FAILED);
    double seconds =
        time_calls(copy_bytes, &(Buffers){GETensorGetData(to), GETensorGetData(like), GETensorGetSize(like)}, budget);
    GETensorDestroy(to);
    return seconds;
}

static GEGraph *build(const Row *row, size_t count) {
    GEGraph *graph = GEGraphCreate(row->name);
    GEOperator *inputs[4];
    for (size_t i = 0; i < count; i++) inputs[i] = GEGraphAddData(graph, NULL, NULL);
    if (row->list.rank)
        inputs[count++] = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT64, row->list.rank), row->list.dims);
    GEOperator *op = GEGraphAddNode(graph, row->type, NULL, inputs, count, row->attrs);
    must(GEGraphAddOutput(graph, op, 0, NULL));
    return graph;
}

/* Flags are drawn as bytes, since a cast to bool would set them all. */
static GETensor *make_input(Operand operand) {
    GETensorDesc drawn = operand.desc;
    if (drawn.dtype == GE_DT_BOOL) drawn.dtype = GE_DT_UINT8;
    GETensor *tensor = random_tensor(&drawn, 0, operand.high);
    must(GETensorSetTensorDesc(tensor, &operand.desc));
    return tensor;
}

static void measure(const Row *row, Baseline baseline, const char *isa) {
    GETensor *inputs[3] = {0}, *result = NULL;
    size_t count = 0;
    for (; count < 3 && row->operands[count].high; count++) inputs[count] = make_input(row->operands[count]);
    GEGraph *graph = build(row, count);
    GESession *session = GESessionCreate(NULL);
    must(GESessionAddGraph(session, 0, graph, NULL));
    must(GESessionRunGraph(session, 0, inputs, count, &result, 1));
    GESessionDestroy(session);

    GEOption options[] = {{"minige.threads", "1"}, {isa ? "minige.isa" : NULL, isa}, {0}};
    bool copies_input = baseline != COPY_RESULT && GETensorGetSize(inputs[0]) > GETensorGetSize(result);
    const GETensor *copied = copies_input ? inputs[0] : result;
    double limit = time_memcpy(copied), one = time_graph(graph, options, inputs, count, budget);
    double all = time_graph(graph, options + 1, inputs, count, budget);
    printf("%-32s %9zu %10.2f %10.2f %7.2f %12.2f\n", row->name, GETensorGetSize(copied), limit * 1e6, one * 1e6,
           one / limit, all * 1e6);
    for (size_t i = 0; i < count; i++) GETensorDestroy(inputs[i]);
    GETensorDestroy(result);
    GEGraphDestroy(graph);
}

void time_rows(const Row *rows, size_t count, Baseline baseline, int argc, char **argv) {
    must(GEInitialize(NULL));
    printf("%-32s %9s %10s %10s %7s %12s\n", "times in us", "bytes", "memcpy", "1 thread", "ratio", "all threads");
    for (const Row *row = rows; row < rows + count; row++)
        if (argc < 2 || strstr(row->name, argv[1])) measure(row, baseline, argc > 2 ? argv[2] : NULL);
    must(GEFinalize());
}
