/* minige inspect */
#include "command.h"

#include <stdlib.h>
#include <string.h>

static GEReport chosen_report(const Arguments *arguments) {
    const char *stage = flag_text(arguments, FLAG_DOT);
    if (stage && arguments->flags[FLAG_PLAN].count) refuse("give either --plan or --dot");
    if (!stage) return arguments->flags[FLAG_PLAN].count ? GE_REPORT_PLAN : GE_REPORT_SUMMARY;
    if (strcmp(stage, "before") != 0 && strcmp(stage, "after") != 0)
        refuse("--dot takes before or after, got '%s'", stage);
    return strcmp(stage, "before") ? GE_REPORT_DOT_AFTER : GE_REPORT_DOT_BEFORE;
}

/* Only a run compiles what depends on values. */
static GEStatus compile(Model *model) {
    GETensorDesc *descs = allocate(model->input_count, sizeof *descs);
    GEStatus status = GE_SUCCESS;
    for (size_t i = 0; i < model->input_count; i++) {
        if (!model->inputs[i]) model->inputs[i] = make_up_input(&model->input_ports[i]);
        descs[i] = *GETensorGetTensorDesc(model->inputs[i]);
    }
    GECompiledGraphSummary summary;
    if (GESessionBuildGraph(model->session, GRAPH_ID, descs, model->input_count) ||
        GESessionGetCompiledGraphSummary(model->session, GRAPH_ID, &summary) || !summary.is_static)
        status = GESessionRunGraph(model->session, GRAPH_ID, model->inputs, model->input_count, model->outputs,
                                   model->output_count);
    free(descs);
    return status;
}

static void print_optimizations(void) {
    size_t count = GEGetOptimizationList(NULL, 0);
    const char **names = allocate(count, sizeof *names);
    GEGetOptimizationList(names, count);
    fputs("\n--option ge.optimizationSwitch=NAME:off takes:\n ", stdout);
    for (size_t i = 0; i < count; i++) printf(" %s%s", names[i], i + 1 == count ? "\n" : i % 5 == 4 ? "\n " : "");
    free((void *)names);
}

/* A model that does not compile is still shown, as far as it got. */
static int inspect(const Arguments *arguments) {
    GEReport report = chosen_report(arguments);
    Model model = model_open(arguments);
    load_tensors(arguments->flags[FLAG_INPUT], "input", model.input_ports, model.input_count, model.inputs);
    GEStatus status = compile(&model);
    if (status) complain("%s", GEGetErrorMsg());
    check(GESessionPrintReport(model.session, GRAPH_ID, report, stdout));
    if (report == GE_REPORT_SUMMARY) print_optimizations();
    model_close(&model);
    return status ? EXIT_REFUSED : EXIT_SUCCESS;
}

const Command inspect_command = {"inspect", "Show a model: its operators, work and memory, its plan, or a picture.",
                                 "MODEL", TAKES(INPUT) | TAKES(PLAN) | TAKES(DOT) | TAKES(THREADS), inspect};
