#include "session/loaded_graph.h"

#include "base/log.h"
#include "session/observer.h"

static GEStatus load(LoadedGraph *graph, const GEGraph *source, const GEOption *options) {
    ProgramStore *store = &graph->store;
    TRY(options_apply(&graph->options, options, &store->arena));
    TRY(program_create(source, &graph->options, store, &graph->program));
    graph->variables = ARENA_NEW(&store->arena, Variable *, store->variables.count);
    graph->cached_plans = ARENA_NEW(&store->arena, Plan *, store->segment_count);
    return graph->variables && graph->cached_plans ? observer_create(graph) : GE_MEMALLOC_FAILED;
}

GEStatus loaded_graph_create(const GEGraph *source, const Options *inherited, const GEOption *options,
                             LoadedGraph **out_graph) {
    LoadedGraph *graph = NEW(LoadedGraph, 1);
    if (!graph) return GE_MEMALLOC_FAILED;
    graph->options = *inherited;
    pthread_mutex_init(&graph->compile_lock, NULL);
    GEStatus status = load(graph, source, options);
    if (status) loaded_graph_destroy(graph);
    *out_graph = status ? NULL : graph;
    return status;
}

static void release_plans(Plan *plan) {
    for (Plan *next; plan; plan = next) {
        next = plan->next;
        plan_release(plan);
    }
}

static void frame_destroy(const LoadedGraph *graph, Frame *frame) {
    for (size_t i = 0; frame->plans && i < graph->store.segment_count; i++) plan_release(frame->plans[i]);
    for (size_t i = 0; frame->slots && i < graph->store.slot_count; i++) GETensorDestroy(frame->slots[i]);
    memory_free(frame->memory);
    arena_free(&frame->arena);
    memory_free(frame);
}

void loaded_graph_destroy(LoadedGraph *graph) {
    if (graph->observer) observer_destroy(graph);
    for (Frame *frame = graph->idle_frames, *next; frame; frame = next) {
        next = frame->next;
        frame_destroy(graph, frame);
    }
    for (size_t i = 0; graph->cached_plans && i < graph->store.segment_count; i++)
        release_plans(graph->cached_plans[i]);
    constant_cache_free(&graph->constants);
    program_store_free(&graph->store);
    pthread_mutex_destroy(&graph->compile_lock);
    memory_free(graph);
}

Frame *frame_create(const LoadedGraph *graph) {
    const ProgramStore *store = &graph->store;
    Frame *frame = NEW(Frame, 1);
    if (!frame) return NULL;
    frame->plans = ARENA_NEW(&frame->arena, Plan *, store->segment_count);
    frame->slots = ARENA_NEW(&frame->arena, GETensor *, store->slot_count);
    frame->arguments = ARENA_NEW(&frame->arena, GETensor *, store->argument_count);
    frame->tensors = ARENA_NEW(&frame->arena, GETensor *, store->most_bases);
    frame->bases = ARENA_NEW(&frame->arena, char *, store->most_bases);
    if (frame->plans && frame->slots && frame->arguments && frame->tensors && frame->bases &&
        !slot_guard_init(&frame->guard, &frame->arena, graph->program->input_count, graph->program->output_count))
        return frame;
    frame_destroy(graph, frame);
    return NULL;
}

static GEStatus compile(LoadedGraph *graph, const Program *program, const Segment *segment, GETensor *const *inputs,
                        Plan **out_plan) {
    GEStatus status = plan_compile(program, segment, inputs, &graph->options, &graph->constants, out_plan);
    if (graph->observer) status = observe_plan(graph, segment, *out_plan, status);
    if (status) {
        plan_release(*out_plan);
        constant_cache_sweep(&graph->constants);
        return status;
    }
    LOG(GE_LOG_DEBUG, "graph %u: compiled %zu steps over %zu bytes", graph->id, (*out_plan)->step_count,
        (*out_plan)->arena_bytes);
    return GE_SUCCESS;
}

/* Puts the plan for the inputs at the front of the segment's list. */
static GEStatus find_or_compile(LoadedGraph *graph, const Program *program, const Segment *segment,
                                GETensor *const *inputs) {
    Plan **first = &graph->cached_plans[segment->number], **link = first, **oldest = NULL;
    int64_t count = 0;
    for (; *link && !plan_fits(*link, segment, inputs); link = &(*link)->next, count++) oldest = link;
    Plan *plan = *link;
    if (plan) {
        *link = plan->next;
    } else {
        TRY(compile(graph, program, segment, inputs, &plan));
        /* The oldest plan goes only now, so that the new one has shared its packed weights. */
        if (oldest && count >= graph->options.plan_cache_size) {
            plan_release(*oldest);
            *oldest = NULL;
            constant_cache_sweep(&graph->constants);
        }
    }
    plan->next = *first;
    *first = plan;
    return GE_SUCCESS;
}

GEStatus frame_find_plan(LoadedGraph *graph, Frame *frame, const Program *program, const Segment *segment) {
    GETensor *const *inputs = frame->tensors + BASE_FIRST_INPUT;
    Plan **held = &frame->plans[segment->number];
    if (*held && plan_fits(*held, segment, inputs)) return GE_SUCCESS;
    plan_release(*held);
    pthread_mutex_lock(&graph->compile_lock);
    GEStatus status = find_or_compile(graph, program, segment, inputs);
    *held = status ? NULL : graph->cached_plans[segment->number];
    if (*held) (*held)->references++;
    pthread_mutex_unlock(&graph->compile_lock);
    return status;
}
