/* One case: a graph of one node, run for one core, for many, and on real threads, and compared with the reference. */
#include "debug/check/trial.h"

#include <ge/tensor_file.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_REAL_THREADS = 3 };

typedef struct {
    const Subject *subject;
    const Case *test;
    Arena arena;
    GEGraph *graph;
    GETensor **inputs; /* by position; NULL for an omitted one */
    LIST(GETensor *) fed;
    size_t input_count, output_count;
} Trial;

/* A run of the graph, and what it left. */
typedef struct {
    LoadedGraph *graph;
    GETensor **outputs;
} Outcome;

/* A Variable is named after its position. */
static GEStatus add_input(Trial *trial, size_t position, GEOperator **out_source) {
    const ExampleInput *input = &example_of(trial->subject, trial->test)->inputs.items[position];
    const GEPortInfo *port = case_port(trial->subject, trial->test, position);
    if (!port) return INVALID("expected at most %zu inputs in an example", position);
    if (input->is_omitted) return GE_SUCCESS;
    GETensor *tensor = trial->inputs[position] = case_input(trial->subject, trial->test, position);
    const char *name = arena_format(&trial->arena, "%zu", position);
    if (!tensor || !name) return GE_MEMALLOC_FAILED;
    if (port->is_written) return *out_source = GEGraphAddVariable(trial->graph, name, &tensor->desc), GE_SUCCESS;
    if (port->is_value || input->is_const || (position && trial->test->has_weights))
        return *out_source = GEGraphAddConst(trial->graph, name, &tensor->desc, tensor->data), GE_SUCCESS;
    *out_source = GEGraphAddData(trial->graph, name, &tensor->desc);
    return LIST_PUSH(&trial->arena, trial->fed, tensor);
}

static GEStatus build_graph(Trial *trial) {
    enum { NEWEST_OPSET = 23 };
    const GEOpInfo *info = trial->subject->info;
    const Example *example = example_of(trial->subject, trial->test);
    GEOperator **sources = ARENA_NEW(&trial->arena, GEOperator *, example->inputs.count);
    GEAttr *attrs;
    trial->inputs = ARENA_NEW(&trial->arena, GETensor *, example->inputs.count);
    trial->graph = GEGraphCreate("check");
    if (!sources || !trial->inputs || !trial->graph) return GE_MEMALLOC_FAILED;
    trial->input_count = example->inputs.count;
    for (size_t i = 0; i < trial->input_count; i++) TRY(add_input(trial, i, &sources[i]));
    TRY(case_attrs(trial->subject, trial->test, &trial->arena, &attrs));
    GEOperator *op = GEGraphAddNode(trial->graph, info->def->type, "checked", sources, trial->input_count, NULL);
    if (!strncmp(info->def->type, "Onnx", 4)) GEOperatorSetAttrInt(op, "_opset", NEWEST_OPSET);
    for (; attrs->name; attrs++) GEOperatorSetAttr(op, *attrs);
    for (size_t port = 0; port < info->output_count; port++)
        if (info->outputs[port].kind == GE_PORT_DYNAMIC)
            GEOperatorCreateDynamicOutput(op, info->outputs[port].name,
                                          example->output_count ? example->output_count : 2);
    TRY(GEGraphGetStatus(trial->graph));
    trial->output_count = MIN(GEOperatorGetOutputsSize(op), example->output_count ? example->output_count : SIZE_MAX);
    for (size_t i = 0; i < trial->output_count; i++) GEGraphAddOutput(trial->graph, op, i, NULL);
    return trial->output_count ? GEGraphGetStatus(trial->graph) : GEGraphSetTargets(trial->graph, &op, 1);
}

static GEStatus run_graph(Trial *trial, const Case *test, bool is_guarded, Outcome *outcome) {
    Options options = case_options(trial->subject, test);
    guard_verdict()->test = *test;
    if (!(outcome->outputs = ARENA_NEW(&trial->arena, GETensor *, trial->output_count))) return GE_MEMALLOC_FAILED;
    TRY(loaded_graph_create(trial->graph, &options, NULL, &outcome->graph));
    LoadedGraph *graph = outcome->graph;
    for (size_t i = 0; i < graph->store.variables.count; i++) {
        const GETensor *initial = trial->inputs[strtoul(graph->store.variables.items[i].port.name, NULL, 10)];
        Variable *variable = graph->variables[i] = ARENA_NEW(&trial->arena, Variable, 1);
        if (!variable || !(variable->tensor = GETensorClone(initial))) return GE_MEMALLOC_FAILED;
    }
    Frame *frame = graph->idle_frames = frame_create(graph);
    if (!frame) return GE_MEMALLOC_FAILED;
    Watch watch = {.graph = graph, .run_step = check_step};
    frame->watch = is_guarded ? &watch : NULL;
    GEStatus status = run_call(&(Call){graph, frame, graph->program, trial->fed.items}, outcome->outputs);
    frame->watch = NULL;
    return status;
}

static void free_outcome(const Trial *trial, const Outcome *outcome) {
    for (size_t i = 0; outcome->outputs && i < trial->output_count; i++) GETensorDestroy(outcome->outputs[i]);
    if (!outcome->graph) return;
    for (size_t i = 0; i < outcome->graph->store.variables.count; i++)
        if (outcome->graph->variables[i]) GETensorDestroy(outcome->graph->variables[i]->tensor);
    loaded_graph_destroy(outcome->graph);
}

static const char *output_name(const Trial *trial, size_t position) {
    const GEOpInfo *info = trial->subject->info;
    return info->outputs[MIN(position, info->output_count - 1)].name;
}

static void compare_runs(const Trial *trial, const Outcome *got, const Outcome *usual, GEFault fault,
                         const char *usually) {
    for (size_t i = 0; !(trial->subject->info->def->flags & GE_OP_EFFECT) && i < trial->output_count; i++) {
        const GETensor *a = got->outputs[i], *b = usual->outputs[i];
        if (!GEShapeEqual(&a->desc.shape, &b->desc.shape))
            convict(fault, "output %s has another shape %s", output_name(trial, i), usually);
        size_t at = first_difference(a->desc.dtype, a->data, b->data, tensor_elements(a));
        if (at < tensor_elements(a))
            convict(fault, "element %s of output %s is %.9g, but %.9g %s", position_text(&a->desc.shape, at).text,
                    output_name(trial, i), element_get_real(a->desc.dtype, a->data, at),
                    element_get_real(a->desc.dtype, b->data, at), usually);
    }
}

static double default_tolerance(GEDataType dtype) {
    return dtype == GE_DT_FLOAT     ? 1e-4
           : dtype == GE_DT_DOUBLE  ? 1e-10
           : dtype == GE_DT_FLOAT16 ? 4e-3
           : dtype == GE_DT_BF16    ? 3e-2
                                    : 0;
}

/* Sums cancel, so an error is measured against the largest value, and against 1 at least. */
static GEStatus compare_output(const Trial *trial, size_t position, const GETensor *actual, const double *values) {
    GEDataType dtype = actual->desc.dtype;
    GETensor *expected = tensor_allocate(&actual->desc);
    if (!expected) return GE_MEMALLOC_FAILED;
    double largest = 1, tolerance = trial->subject->check.tolerance;
    for (size_t i = 0; i < tensor_elements(actual); i++) {
        if (dtype_in(dtype, GE_DTYPES_INTEGER) && fabs(values[i]) < 0x1p63)
            element_set_integer(dtype, expected->data, i, (int64_t)values[i]); /* overflow wraps */
        else
            element_set_real(dtype, expected->data, i, values[i]);
        if (isfinite(values[i])) largest = fmax(largest, fabs(values[i]));
    }
    tolerance = dtype_in(dtype, GE_DTYPES_HALF) || !tolerance ? fmax(tolerance, default_tolerance(dtype)) : tolerance;
    if (GETensorAllClose(actual, expected, 0, tolerance * largest, NULL))
        convict(GE_FAULT_MISMATCH, "output %s disagrees with the reference: %s", output_name(trial, position),
                GEGetErrorMsg());
    GETensorDestroy(expected);
    return GE_SUCCESS;
}

static GEStatus compare_with_reference(Trial *trial, const Outcome *outcome) {
    const Segment *segment = outcome->graph->program->segments;
    while (!segment->nodes.count) segment++;
    Plan *plan = outcome->graph->cached_plans[segment->number];
    Node *node = plan->sources[0];
    double **inputs = ARENA_NEW(&trial->arena, double *, node->input_count);
    double **outputs = ARENA_NEW(&trial->arena, double *, node->output_count);
    if (!inputs || !outputs) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < trial->input_count; i++) {
        const GETensor *input = trial->inputs[i];
        if (input && !(inputs[i] = ARENA_NEW(&trial->arena, double, tensor_elements(input)))) return GE_MEMALLOC_FAILED;
        for (size_t j = 0; input && j < tensor_elements(input); j++)
            inputs[i][j] = element_get_real(input->desc.dtype, input->data, j);
    }
    bool is_idle = true;
    for (size_t i = 0; i < node->output_count; i++) {
        if (!(outputs[i] = ARENA_NEW(&trial->arena, double, node->outputs[i].elements))) return GE_MEMALLOC_FAILED;
        is_idle &= !node->outputs[i].elements;
    }
    if (is_idle) return GE_SUCCESS;
    trial->subject->check.reference(&(GEContext){&plan->ir, node}, (const double *const *)inputs, outputs);
    for (size_t i = 0; i < trial->output_count; i++) TRY(compare_output(trial, i, outcome->outputs[i], outputs[i]));
    return GE_SUCCESS;
}

/* Once a case has run on one core, a failure is a fault. */
static GEStatus run_again(Trial *trial, bool is_guarded, Outcome *outcome) {
    GEStatus status = run_graph(trial, trial->test, is_guarded, outcome);
    if (status && status != GE_MEMALLOC_FAILED)
        convict(is_guarded ? GE_FAULT_CORE_COUNT : GE_FAULT_ORDER, "it works on one core, but fails on more: %s",
                GEGetErrorMsg());
    return status;
}

static GEStatus run_trial(Trial *trial, Outcome *one, Outcome *many, Outcome *parallel) {
    Case alone = *trial->test;
    alone.extra_cores = 0;
    TRY(build_graph(trial));
    TRY(run_graph(trial, &alone, true, one));
    if (trial->subject->check.reference) TRY(compare_with_reference(trial, one));
    if (!trial->test->extra_cores) return GE_SUCCESS;
    TRY(run_again(trial, true, many));
    compare_runs(trial, many, one, GE_FAULT_CORE_COUNT, "on one core: no result may depend on their number");
    if (trial->test->extra_cores >= MOST_REAL_THREADS) return GE_SUCCESS;
    TRY(run_again(trial, false, parallel));
    compare_runs(trial, parallel, many, GE_FAULT_ORDER, "when the blocks take turns: they race, as for static memory");
    return GE_SUCCESS;
}

GEStatus try_case(const Subject *subject, const Case *test) {
    Trial trial = {subject, test};
    Outcome one = {0}, many = {0}, parallel = {0};
    guard_verdict()->test = *test;
    alarm(subject->check.seconds);
    GEStatus status = run_trial(&trial, &one, &many, &parallel);
    free_outcome(&trial, &parallel);
    free_outcome(&trial, &many);
    free_outcome(&trial, &one);
    for (size_t i = 0; i < trial.input_count; i++) GETensorDestroy(trial.inputs[i]);
    GEGraphDestroy(trial.graph);
    arena_free(&trial.arena);
    return status;
}
