#include "fixture.h"

GESession *session;
GEGraph *graph;
GETensor *results[8];
static GETensor *tensors[512];
static size_t tensor_count;

void start_new_graph(void) {
    GEGraphDestroy(graph);
    graph = GEGraphCreate("test");
}

int set_up(void **state) {
    start_new_graph();
    return GEInitialize(NULL) || !(session = GESessionCreate(NULL));
}

int tear_down(void **state) {
    while (tensor_count) GETensorDestroy(tensors[--tensor_count]);
    GEGraphDestroy(graph);
    graph = NULL;
    GESessionDestroy(session);
    return stop_engine(state);
}

GETensor *kept(GETensor *tensor) {
    assert_true(tensor_count < COUNT_OF(tensors));
    return tensors[tensor_count++] = tensor;
}

GEStatus add_graph(uint32_t id) {
    GEStatus status = GESessionAddGraph(session, id, graph, NULL);
    start_new_graph();
    return status;
}

GEStatus run(uint32_t id, GETensor *const *inputs) {
    size_t input_count = 0, output_count = GESessionGetGraphOutputsSize(session, id);
    while (inputs[input_count]) input_count++;
    for (size_t i = 0; i < COUNT_OF(results); i++) results[i] = NULL;
    GEStatus status = GESessionRunGraph(session, id, inputs, input_count, results, output_count);
    for (size_t i = 0; i < output_count; i++) assert_true(!kept(results[i]) == (status != GE_SUCCESS));
    return status;
}

GECompiledGraphSummary summary_of(uint32_t id) {
    GECompiledGraphSummary summary;
    assert_ok(GESessionGetCompiledGraphSummary(session, id, &summary));
    return summary;
}

void assert_values_at(const GETensor *tensor, const Real *values, size_t count, const char *file, int line) {
    Array got = array_from_tensor(tensor);
    size_t same = 0;
    while (got.count == count && same < count && got.values[same] == values[same]) same++;
    if (got.count != count) print_error("expected %zu values, got %zu\n", count, got.count);
    if (got.count == count && same < count)
        print_error("value %zu is %Lg, expected %Lg\n", same, got.values[same], values[same]);
    array_free(&got);
    if (same < count) _fail(file, line);
}
