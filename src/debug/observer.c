#include "debug/observer.h"

#include "base/error.h"
#include "base/log.h"
#include "io/tensor/replace.h"
#include "session/session.h"

#include <stdlib.h>
#include <unistd.h>

/* A graph whose shapes keep changing must not fill the disk. */
enum { MOST_PICTURES = 32 };

/* ---- Reports ---- */

typedef struct {
    const LoadedGraph *graph;
    GEReport report;
} Request;

static GEStatus write_report(FILE *stream, const void *content) {
    static GEStatus (*const printers[])(const LoadedGraph *, FILE *) = {
        [GE_REPORT_SUMMARY] = print_summary,       [GE_REPORT_PLAN] = print_plan,
        [GE_REPORT_DOT_BEFORE] = print_dot_before, [GE_REPORT_DOT_AFTER] = print_dot_after,
        [GE_REPORT_PROFILE] = print_profile,       [GE_REPORT_TRACE] = print_trace};
    const Request *request = content;
    if ((size_t)request->report >= COUNT_OF(printers)) return INVALID("expected a GEReport, got %d", request->report);
    pthread_mutex_t *lock = (pthread_mutex_t *)&request->graph->compile_lock;
    pthread_mutex_lock(lock);
    GEStatus status = printers[request->report](request->graph, stream);
    pthread_mutex_unlock(lock);
    return status;
}

GEStatus save_report(const LoadedGraph *graph, GEReport report, const char *folder, const char *name) {
    Arena arena = {0};
    const char *path = arena_format(&arena, "%s/%s", folder, name);
    GEStatus status = path ? make_folders(folder, &arena) : GE_MEMALLOC_FAILED;
    if (!status) status = replace_file(path, write_report, &(Request){graph, report}, false);
    arena_free(&arena);
    return status;
}

static GEStatus require_profile(const LoadedGraph *graph) {
    return graph->options.profiles ? GE_SUCCESS
                                   : INVALID("graph %u has no profile: set ge.exec.profilingMode to 1", graph->id);
}

GEStatus GESessionPrintReport(GESession *session, uint32_t graph_id, GEReport report, FILE *stream) {
    LoadedGraph *graph;
    if (!stream) return INVALID("the stream for the report is NULL");
    TRY(session_enter_graph(session, graph_id, &graph, NULL));
    GEStatus status = report == GE_REPORT_PROFILE || report == GE_REPORT_TRACE ? require_profile(graph) : GE_SUCCESS;
    if (!status) status = write_report(stream, &(Request){graph, report});
    session_leave_graph(session, graph, NULL);
    return !status && (fflush(stream) || ferror(stream)) ? FAIL(GE_FAILED, "cannot write the report: %m") : status;
}

GEStatus GESessionResetProfile(GESession *session, uint32_t graph_id) {
    LoadedGraph *graph;
    TRY(session_enter_graph(session, graph_id, &graph, NULL));
    GEStatus status = require_profile(graph);
    if (!status) profile_reset(graph->observer->profile);
    session_leave_graph(session, graph, NULL);
    return status;
}

/* ---- DUMP_GE_GRAPH ---- */

static bool wants_pictures(void) {
    const char *level = secure_getenv("DUMP_GE_GRAPH");
    return level && *level && strcmp(level, "0") != 0;
}

/* The program did not ask for these, so a failure is only a warning, and leaves its own error message alone. */
static void save_pictures(const LoadedGraph *graph) {
    static const struct {
        GEReport report;
        const char *name;
    } files[] = {
        {GE_REPORT_DOT_BEFORE, "before.dot"}, {GE_REPORT_DOT_AFTER, "after.dot"}, {GE_REPORT_PLAN, "plan.txt"}};
    static atomic_uint files_written;
    int count = graph->observer->picture_count++;
    if (count == MOST_PICTURES) LOG(GE_LOG_WARNING, "DUMP_GE_GRAPH: graph %u is not dumped any more", graph->id);
    if (count >= MOST_PICTURES) return;
    unsigned number = files_written++;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char name[64], message[ERROR_CAPACITY];
        snprintf(name, sizeof name, "ge_%05u_graph%u_%s", number, graph->id, files[i].name);
        snprintf(message, sizeof message, "%s", GEGetErrorMsg());
        if (!save_report(graph, files[i].report, graph->observer->picture_folder, name)) continue;
        LOG(GE_LOG_WARNING, "DUMP_GE_GRAPH: %s", GEGetErrorMsg());
        error_set("%s", message);
        return;
    }
}

/* ---- The hooks ---- */

static bool watches_steps(const Options *options) {
    return options->dumps || options->checks_finite || options->profiles;
}

GEStatus observer_create(LoadedGraph *graph) {
    Arena *arena = &graph->store.arena;
    warn_of_unknown_switches(&graph->options);
    bool draws = wants_pictures();
    if (!draws && !watches_steps(&graph->options)) return GE_SUCCESS;
    Observer *observer = graph->observer = ARENA_NEW(arena, Observer, 1);
    if (!observer) return GE_MEMALLOC_FAILED;
    if (draws) {
        const char *path = secure_getenv("DUMP_GRAPH_PATH");
        observer->picture_folder = path && *path ? arena_format(arena, "%s/pid_%d_deviceid_0", path, getpid()) : ".";
        if (!observer->picture_folder) return GE_MEMALLOC_FAILED;
    }
    if (graph->options.dumps) TRY(dump_check_options(graph));
    return graph->options.profiles ? profile_create(&graph->options, &observer->profile) : GE_SUCCESS;
}

void observer_destroy(LoadedGraph *graph) {
    if (graph->observer->profile) profile_destroy(graph);
}

GEStatus observe_plan(LoadedGraph *graph, const Segment *segment, Plan *plan, GEStatus status) {
    graph->observer->has_new_plans = true;
    return !status && graph->observer->profile ? profile_add_plan(graph->observer->profile, segment, plan) : status;
}

static GEStatus observe_inputs(const Call *call, Watch *watch) {
    const Options *options = &call->graph->options;
    for (size_t i = 0; i < call->program->input_count; i++) {
        const char *name = call->program->inputs[i].name;
        if (options->checks_finite) warn_unless_finite(name, call->inputs[i]);
        if (options_dump(options, name) && options->dump_mode != DUMP_INPUTS)
            TRY(dump_node(watch, name, call->inputs[i], 0, 1));
    }
    return GE_SUCCESS;
}

static GEStatus watch_run(const Call *call, Action action, GETensor **outputs) {
    Observer *observer = call->graph->observer;
    Watch watch = {.graph = call->graph, .run_step = observer->profile ? profile_run_step : NULL};
    call->frame->watch = &watch;
    GEStatus status = dump_begin(&watch, observer->run_count++);
    if (!status) status = observe_inputs(call, &watch);
    if (!status) status = action(call, outputs);
    if (observer->profile) profile_count_run(observer->profile);
    call->frame->watch = NULL;
    dump_end(&watch);
    arena_free(&watch.arena);
    return status;
}

GEStatus observe_action(const Call *call, uint64_t session_id, Action action, bool is_run, GETensor **outputs) {
    Observer *observer = call->graph->observer;
    observer->session_id = session_id;
    GEStatus status =
        is_run && watches_steps(&call->graph->options) ? watch_run(call, action, outputs) : action(call, outputs);
    if (observer->picture_folder && atomic_exchange(&observer->has_new_plans, false)) save_pictures(call->graph);
    return status;
}

/* The value where it lies. A computed one that nobody else reads has no known shape, and is left out. */
static GETensor show_value(const GEValue *value, const Memory *memory) {
    if (!value || (value->is_bounded && value->location.base == BASE_ARENA)) return (GETensor){UNKNOWN_DESC};
    GEShape shape = value->is_bounded ? memory->tensors[value->location.base]->desc.shape : *value->shape;
    return (GETensor){{shape, GE_FORMAT_ND, value->dtype},
                      value_address(value, memory->bases),
                      (size_t)GEShapeGetShapeSize(&shape) * dtype_size(value->dtype)};
}

static GEStatus run_tap(Watch *watch, const Node *tap, const Memory *memory) {
    GETensor *tensors = NEW(GETensor, tap->input_count);
    if (!tensors) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < tap->input_count; i++) tensors[i] = show_value(tap->inputs[i], memory);
    GEStatus status = tap->op == &finite_tap
                          ? check_finite(tap->origin, tensors)
                          : dump_node(watch, tap->name, tensors, tap->origin->input_count, tap->input_count);
    memory_free(tensors);
    return status;
}

GEStatus observe_steps(const Call *call, Plan *plan, const Memory *memory) {
    Watch *watch = call->frame->watch;
    for (size_t i = 0; i < plan->step_count; i++) {
        Node *step = plan->steps[i];
        if (step->op == &dump_tap || step->op == &finite_tap)
            TRY(run_tap(watch, step, memory));
        else
            TRY(watch->run_step ? watch->run_step(watch, plan, i, memory) : node_run(&plan->ir, step, memory));
    }
    return GE_SUCCESS;
}

GEStatus observe_control(const Call *call, const Control *control) {
    const ProgramNode *node = control->node;
    const Options *options = &call->graph->options;
    if (!options_dump(options, node->name)) return GE_SUCCESS;
    size_t count = node->input_count + node->output_count;
    GETensor *tensors = NEW(GETensor, count);
    if (!tensors) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < count; i++) {
        size_t output = i - node->input_count;
        const GETensor *tensor = NULL;
        if (i < node->input_count && options->dump_mode != DUMP_OUTPUTS) tensor = find_tensor(call, control->inputs[i]);
        if (i >= node->input_count && options->dump_mode != DUMP_INPUTS && control->is_output_read[output])
            tensor = call->frame->slots[control->first_slot + output];
        tensors[i] = tensor ? (GETensor){tensor->desc, tensor->data, tensor->size} : (GETensor){UNKNOWN_DESC};
    }
    GEStatus status = dump_node(call->frame->watch, node->name, tensors, node->input_count, count);
    memory_free(tensors);
    return status;
}
