#include "bench.h"

#include "timing.h"

#include <stdio.h>
#include <string.h>

static size_t result_bytes(const GEGraph *graph, GETensor *const *inputs, size_t count) {
    GESession *session = GESessionCreate(NULL);
    GETensor *result = NULL;
    must(GESessionAddGraph(session, 0, graph, NULL));
    must(GESessionRunGraph(session, 0, inputs, count, &result, 1));
    size_t bytes = GETensorGetSize(result);
    GETensorDestroy(result);
    GESessionDestroy(session);
    return bytes;
}

static void print_timing(const Timing *row, const GEOption *options) {
    GEGraph *graph = GEGraphCreate(row->type);
    GEOperator *sources[3] = {0};
    GETensor *inputs[3] = {0};
    size_t count = 0, bytes = 0;
    for (GETensorDesc desc = row->x; desc.shape.rank; desc.shape = count < 3 ? row->others[count - 1] : (GEShape){0}) {
        sources[count] = GEGraphAddOp(graph, "Data", NULL);
        inputs[count] = random_tensor(&desc, 0, 9);
        bytes += GETensorGetSize(inputs[count++]);
    }
    if (row->list.rank)
        sources[1] = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT64, row->list.rank), row->list.dims);
    must(GEGraphAddOutput(graph,
                          GEGraphAddNode(graph, row->type, NULL, sources,
                                         sources[2]   ? 3
                                         : sources[1] ? 2
                                                      : 1,
                                         row->attrs),
                          0, NULL));
    bytes += result_bytes(graph, inputs, count);
    double seconds = time_graph(graph, options, inputs, count, 0.02);
    printf("%-24s %-8s %-18s %-10s %9.1f us %7.1f GB/s\n", row->type, GEDataTypeName(row->x.dtype),
           GEShapeToString(&row->x.shape).text, row->list.rank ? GEShapeToString(&row->list).text : "", seconds * 1e6,
           (double)bytes / seconds / 1e9);
    while (count) GETensorDestroy(inputs[--count]);
    GEGraphDestroy(graph);
}

void print_timings(const Timing *rows, size_t count, int argc, char **argv) {
    must(GEInitialize(NULL));
    for (const Timing *row = rows; row < rows + count; row++)
        if (argc < 2 || strstr(row->type, argv[1]))
            print_timing(row, argc > 2 ? (GEOption[]){{"minige.isa", argv[2]}, {0}} : NULL);
    must(GEFinalize());
}
