/* What can be asked about a graph in a session. */
#include "base/error.h"
#include "base/platform.h"
#include "session/session.h"

static size_t count_ports(GESession *session, uint32_t graph_id, bool are_inputs) {
    LoadedGraph *graph;
    if (session_enter_graph(session, graph_id, &graph, NULL)) return 0;
    size_t count = are_inputs ? graph->program->input_count : graph->program->output_count;
    session_leave_graph(session, graph, NULL);
    return count;
}

size_t GESessionGetGraphInputsSize(GESession *session, uint32_t graph_id) {
    return count_ports(session, graph_id, true);
}
size_t GESessionGetGraphOutputsSize(GESession *session, uint32_t graph_id) {
    return count_ports(session, graph_id, false);
}

static GEStatus describe_port(LoadedGraph *graph, bool is_input, size_t index, GEGraphPort *out_port) {
    const Program *program = graph->program;
    size_t count = is_input ? program->input_count : program->output_count;
    if (!out_port) return INVALID("the place for the port is NULL");
    if (index >= count)
        return INVALID("graph %u has %zu %s, so there is no number %zu", graph->id, count,
                       is_input ? "inputs" : "outputs", index);
    const ProgramPort *port = is_input ? &program->inputs[index] : &program->outputs[index];
    *out_port = (GEGraphPort){port->name, port->desc};
    pthread_mutex_lock(&graph->compile_lock);
    const Plan *plan = graph->cached_plans[program->segments[program->segment_count - 1].number];
    if (plan && !is_input) out_port->desc = plan->outputs[index].desc;
    pthread_mutex_unlock(&graph->compile_lock);
    return GE_SUCCESS;
}

static GEStatus get_port(GESession *session, uint32_t graph_id, bool is_input, size_t index, GEGraphPort *out_port) {
    LoadedGraph *graph;
    TRY(session_enter_graph(session, graph_id, &graph, NULL));
    GEStatus status = describe_port(graph, is_input, index, out_port);
    session_leave_graph(session, graph, NULL);
    return status;
}

GEStatus GESessionGetGraphInput(GESession *session, uint32_t graph_id, size_t index, GEGraphPort *out_port) {
    return get_port(session, graph_id, true, index, out_port);
}

GEStatus GESessionGetGraphOutput(GESession *session, uint32_t graph_id, size_t index, GEGraphPort *out_port) {
    return get_port(session, graph_id, false, index, out_port);
}

static GECompiledGraphSummary summarise(const LoadedGraph *graph) {
    GEPlatformInfo platform = platform_describe(&graph->options);
    GECompiledGraphSummary summary = {graph->program->segment_count == 1, .isa = isa_name(platform.isa),
                                      .threads = platform.core_count};
    for (size_t i = 0; i < graph->store.segment_count; i++) {
        const Plan *plan = graph->cached_plans[i];
        if (!plan) continue;
        summary.step_count += plan->step_count;
        summary.const_memory_size += plan->constant_bytes;
        summary.feature_memory_size = MAX(summary.feature_memory_size, plan->arena_bytes);
        for (; plan; plan = plan->next) summary.plan_count++;
    }
    const Segment *first = graph->program->segments;
    for (size_t i = 0; i < first->inputs.count; i++) summary.is_static &= !first->inputs.items[i].is_keyed;
    return summary;
}

GEStatus GESessionGetCompiledGraphSummary(GESession *session, uint32_t graph_id, GECompiledGraphSummary *out_summary) {
    LoadedGraph *graph;
    if (!out_summary) return INVALID("the place for the summary is NULL");
    TRY(session_enter_graph(session, graph_id, &graph, NULL));
    pthread_mutex_lock(&graph->compile_lock);
    *out_summary = summarise(graph);
    pthread_mutex_unlock(&graph->compile_lock);
    session_leave_graph(session, graph, NULL);
    return out_summary->plan_count ? GE_SUCCESS
                                   : FAIL(GE_GRAPH_NOT_BUILT, "graph %u has not been compiled or run yet", graph_id);
}
