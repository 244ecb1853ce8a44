/* What the session calls around compiling and running, if an option or the environment asks to watch a graph. */
#include "debug/observer.h"

static bool watches_steps(const Options *options) {
    return options->dumps || options->checks_finite || options->profiles;
}

GEStatus observer_create(LoadedGraph *graph) {
    warn_of_unknown_switches(&graph->options);
    Pictures pictures;
    TRY(pictures_from_environment(&graph->store.arena, &pictures));
    if (!pictures.folder && !watches_steps(&graph->options)) return GE_SUCCESS;
    Observer *observer = graph->observer = ARENA_NEW(&graph->store.arena, Observer, 1);
    if (!observer) return GE_MEMALLOC_FAILED;
    observer->pictures = pictures;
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
    if (observer->pictures.folder && atomic_exchange(&observer->has_new_plans, false)) save_pictures(call->graph);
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
