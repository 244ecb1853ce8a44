/* The calls that run or compile a graph. */
#include "base/error.h"
#include "base/float_mode.h"
#include "ops/train/world.h"
#include "session/observer.h"
#include "session/session.h"

GEStatus run_call(const Call *call, GETensor **outputs) {
    slot_guard_begin(&call->frame->guard, call->inputs, outputs);
    return slot_guard_end(&call->frame->guard, outputs, run_program(call, outputs));
}

/* Later segments need values that only a run has. */
static GEStatus compile_first_segment(const Call *call, GETensor **outputs) {
    TRY(check_inputs(call));
    return prepare_segment(call, call->program->segments);
}

static GEStatus check_input_count(const LoadedGraph *graph, const void *inputs, size_t count) {
    if (count != graph->program->input_count)
        return INVALID("graph %u takes %zu inputs, got %zu", graph->id, graph->program->input_count, count);
    return count && !inputs ? INVALID("the list of inputs is NULL") : GE_SUCCESS;
}

static GEStatus check_arguments(const LoadedGraph *graph, GETensor *const *inputs, size_t input_count,
                                GETensor **outputs, size_t output_count) {
    const Program *program = graph->program;
    TRY(check_input_count(graph, inputs, input_count));
    for (size_t i = 0; i < input_count; i++)
        if (!inputs[i]) return INVALID("Data %s: input %zu is NULL", program->inputs[i].name, i);
    if (output_count != program->output_count)
        return INVALID("graph %u has %zu outputs, got %zu slots", graph->id, program->output_count, output_count);
    return output_count && !outputs ? INVALID("the list of output slots is NULL") : GE_SUCCESS;
}

/* Does the action with a frame, the variables locked, and the default floating-point mode. */
static inline GEStatus act(GESession *session, LoadedGraph *graph, Frame **frame, Action action,
                           GETensor *const *inputs, GETensor **outputs) {
    if (!*frame && !(*frame = frame_create(graph))) return GE_MEMALLOC_FAILED;
    bool has_variables = graph->store.variables.count;
    if (has_variables)
        (graph->store.writes_variables ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&session->values_lock);
    FloatMode mode = float_mode_enter();
    Call call = {graph, *frame, graph->program, inputs};
    GEStatus status = UNLIKELY(graph->observer)
                          ? observe_action(&call, session->id, action, action == run_call, outputs)
                          : action(&call, outputs);
    float_mode_leave(&mode);
    if (has_variables) pthread_rwlock_unlock(&session->values_lock);
    return status;
}

GEStatus GESessionRunGraph(GESession *session, uint32_t graph_id, GETensor *const *inputs, size_t input_count,
                           GETensor **outputs, size_t output_count) {
    LoadedGraph *graph;
    Frame *frame;
    TRY(session_enter_graph(session, graph_id, &graph, &frame));
    GEStatus status = check_arguments(graph, inputs, input_count, outputs, output_count);
    if (!status) status = act(session, graph, &frame, run_call, inputs, outputs);
    if (UNLIKELY(graph->store.has_collectives)) status = world_end_run(status);
    session_leave_graph(session, graph, frame);
    return status;
}

/* Tensors with descs and no data: the given descs, or else the declared ones. */
static GEStatus make_stand_ins(const Program *program, const GETensorDesc *descs, Arena *arena,
                               GETensor ***out_inputs) {
    GETensor *tensors = ARENA_NEW(arena, GETensor, program->input_count);
    *out_inputs = ARENA_NEW(arena, GETensor *, program->input_count);
    if (!tensors || !*out_inputs) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < program->input_count; i++) {
        tensors[i].desc = descs ? descs[i] : program->inputs[i].desc;
        (*out_inputs)[i] = &tensors[i];
        GEStatus status = desc_get_bytes(&tensors[i].desc, &tensors[i].size);
        if (status) return FAIL_WITHIN(status, "Data %s: compiling needs its full desc", program->inputs[i].name);
    }
    return GE_SUCCESS;
}

static GEStatus compile_ahead(GESession *session, uint32_t graph_id, bool has_descs, const GETensorDesc *descs,
                              size_t count) {
    LoadedGraph *graph;
    Frame *frame;
    GETensor **inputs;
    Arena arena = {0};
    TRY(session_enter_graph(session, graph_id, &graph, &frame));
    GEStatus status = has_descs ? check_input_count(graph, descs, count) : GE_SUCCESS;
    if (!status) status = make_stand_ins(graph->program, descs, &arena, &inputs);
    if (!status) status = act(session, graph, &frame, compile_first_segment, inputs, NULL);
    session_leave_graph(session, graph, frame);
    arena_free(&arena);
    return status;
}

GEStatus GESessionCompileGraph(GESession *session, uint32_t graph_id) {
    return compile_ahead(session, graph_id, false, NULL, 0);
}

GEStatus GESessionBuildGraph(GESession *session, uint32_t graph_id, const GETensorDesc *inputs, size_t count) {
    return compile_ahead(session, graph_id, true, inputs, count);
}
