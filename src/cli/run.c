/* minige run */
#include "command.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SHOWN_VALUES = 8 };

/* Converts with the engine's own Cast, in a session that has none of the model's options. */
static GETensor *as_doubles(GETensor *tensor) {
    GESession *session = checked(GESessionCreate(NULL));
    GEGraph *graph = GEGraphCreate("summary");
    GEOperator *cast = GEGraphAddNode(graph, "Cast", NULL, GE_OPERATORS(GEGraphAddData(graph, "x", NULL)),
                                      GE_ATTRS(GE_INT("dst_type", GE_DT_DOUBLE)));
    GEGraphSetOutputs(graph, &cast, 1);
    GETensor *doubles = NULL;
    check(GESessionAddGraph(session, GRAPH_ID, graph, NULL));
    check(GESessionRunGraph(session, GRAPH_ID, &tensor, 1, &doubles, 1));
    GESessionDestroy(session);
    GEGraphDestroy(graph);
    return doubles;
}

static void print_values(const double *values, size_t count, bool are_whole) {
    int digits = are_whole ? 17 : 6;
    double low = NAN, high = NAN, sum = 0;
    size_t nan_count = 0;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
        if (isnan(values[i]))
            nan_count++;
        else
            sum += values[i];
    }
    if (count > SHOWN_VALUES)
        printf(", min %.*g, max %.*g, mean %g", digits, low, digits, high, sum / (double)(count - nan_count));
    if (nan_count) printf(", %zu NaN", nan_count);
    for (size_t i = 0; i < count && i < SHOWN_VALUES; i++) printf("%s%.*g", i ? ", " : "\n  ", digits, values[i]);
    puts(count > SHOWN_VALUES ? ", ..." : "");
}

static void summarise_outputs(const Model *model) {
    for (size_t i = 0; i < model->output_count; i++) {
        const GETensorDesc *desc = GETensorGetTensorDesc(model->outputs[i]);
        GETensor *doubles = as_doubles(model->outputs[i]);
        print_port("output", i, model->output_ports[i].name, desc);
        print_values(GETensorGetData(doubles), GETensorGetSize(doubles) / sizeof(double),
                     !(GE_DTYPE(desc->dtype) & GE_DTYPES_FLOAT));
        GETensorDestroy(doubles);
    }
}

static void make_folders(const char *folder) {
    char *path = allocate(strlen(folder) + 1, 1);
    for (size_t length = 1; length <= strlen(folder); length++) {
        path[length - 1] = folder[length - 1];
        if ((!folder[length] || folder[length] == '/') && mkdir(path, 0777) && errno != EEXIST)
            refuse("cannot create %s: %s", path, strerror(errno));
    }
    free(path);
}

static void save_outputs(const Model *model, const char *folder) {
    for (size_t i = 0; i < model->output_count; i++) {
        char *path;
        if (asprintf(&path, "%s/output_%zu.npy", folder, i) < 0) refuse("out of memory");
        check(GETensorSaveToFile(model->outputs[i], path));
        free(path);
    }
}

/* A file without a shape of its own takes that of the result. */
static int compare_outputs(Model *model, Words files, double rtol, double atol) {
    GETensor **expected = allocate(model->output_count, sizeof(GETensor *));
    for (size_t i = 0; i < model->output_count; i++)
        model->output_ports[i].desc = *GETensorGetTensorDesc(model->outputs[i]);
    load_tensors(files, "output", model->output_ports, model->output_count, expected);
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < model->output_count; i++) {
        if (expected[i] && GETensorAllClose(model->outputs[i], expected[i], rtol, atol, NULL) != GE_SUCCESS) {
            complain("output %zu '%s' does not match: %s", i, model->output_ports[i].name, GEGetErrorMsg());
            status = EXIT_MISMATCH;
        }
        GETensorDestroy(expected[i]);
    }
    free(expected);
    return status;
}

static int run(const Arguments *arguments) {
    double rtol = flag_number(arguments, FLAG_RTOL, 1e-3), atol = flag_number(arguments, FLAG_ATOL, 1e-5);
    const char *folder = flag_text(arguments, FLAG_OUTPUT_DIR);
    if (folder && !*folder) refuse("--output-dir is empty");
    Model model = model_open(arguments);
    load_tensors(arguments->flags[FLAG_INPUT], "input", model.input_ports, model.input_count, model.inputs);
    for (size_t i = 0; i < model.input_count; i++) {
        const GEGraphPort *port = &model.input_ports[i];
        if (!model.inputs[i])
            refuse("input %zu '%s' (%s %s) is missing; give it with --input", i, port->name,
                   GEDataTypeName(port->desc.dtype), GEShapeToString(&port->desc.shape).text);
    }
    if (folder) make_folders(folder);
    model_run(&model);
    if (folder)
        save_outputs(&model, folder);
    else
        summarise_outputs(&model);
    int status = compare_outputs(&model, arguments->flags[FLAG_EXPECT], rtol, atol);
    model_close(&model);
    return status;
}

const Command run_command = {
    "run", "Run a model once, and summarise, save or check its outputs.", "MODEL",
    TAKES(INPUT) | TAKES(OUTPUT_DIR) | TAKES(EXPECT) | TAKES(RTOL) | TAKES(ATOL) | TAKES(THREADS), run};
