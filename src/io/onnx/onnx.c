/* The importer's entry points: parse the file, survey its operators, lower the graph. */
#include "base/options.h"
#include "io/onnx/lower.h"

#include <ge/onnx.h>

/* Old exporters list every initializer among the inputs too. */
static void drop_initialized_inputs(OnnxGraph *graph) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (!graph->inputs.items[i].name->value.tensor) graph->inputs.items[kept++] = graph->inputs.items[i];
    graph->inputs.count = kept;
}

static GEStatus lower_main_graph(Importer *importer, OnnxGraph *graph, const char *input_shape) {
    TRY(bind_weights(importer, graph));
    drop_initialized_inputs(graph);
    if (input_shape) TRY(override_input_shapes(graph, input_shape));
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const OnnxPort *port = &graph->inputs.items[i];
        if (GEGraphFindOpByName(importer->graph, port->name->text))
            return INVALID("two inputs are named '%.200s'", port->name->text);
        Value data = add_data(importer, port->name, i);
        TRY(GEGraphGetStatus(importer->graph));
        TRY(GEOperatorUpdateOutputDesc(data.op, "y", &port->desc));
        TRY(bind_name(importer, port->name, data));
    }
    TRY(lower_nodes(importer, graph));
    if (!graph->outputs.count) return INVALID("the graph has no outputs");
    for (size_t i = 0; i < graph->outputs.count; i++) TRY(add_declared_output(importer, &graph->outputs.items[i]));
    return GE_SUCCESS;
}

static GEStatus import(Importer *importer, const GEOption *option_list) {
    Model *model = importer->model;
    Options options = options_default();
    TRY(options_apply(&options, option_list, &model->arena));
    TRY(model_parse(model));
    TRY(model_survey(model));
    importer->call = (Call){++importer->serial, model->opset};
    importer->graph = GEGraphCreate(model->graph->name ? model->graph->name->text : "onnx");
    return importer->graph ? lower_main_graph(importer, model->graph, options.input_shape) : GE_MEMALLOC_FAILED;
}

/* Frees the model. */
static GEGraph *graph_from_model(Model *model, const GEOption *options) {
    Importer importer = {model};
    GEStatus status = import(&importer, options);
    model_free(model);
    if (!status) return importer.graph;
    GEGraphDestroy(importer.graph);
    error_prefix("%.300s", model->path ? model->path : "ONNX model");
    return NULL;
}

GEGraph *GEGraphParseOnnx(const char *path, const GEOption *options) {
    if (!path) return FAIL_NULL("GEGraphParseOnnx: the path is NULL");
    Model model = {.path = path};
    return wire_open(&model.wire, path) ? NULL : graph_from_model(&model, options);
}

GEGraph *GEGraphParseOnnxFromMem(const void *data, size_t bytes, const GEOption *options) {
    if (!data) return FAIL_NULL("GEGraphParseOnnxFromMem: the data is NULL");
    return graph_from_model(&(Model){.wire = wire_from_memory(data, bytes)}, options);
}

GETensor *GETensorParseOnnx(const char *path) {
    if (!path) return FAIL_NULL("GETensorParseOnnx: the path is NULL");
    Model model = {.path = path};
    if (wire_open(&model.wire, path)) return NULL;
    Symbol *name;
    const GETensor *parsed = model_parse_tensor(&model, model.wire.whole, &name);
    bool is_valid = !model.wire.status && !model_report_refused(&model);
    GETensor *tensor = is_valid ? tensor_load(parsed) : NULL;
    model_free(&model);
    if (!tensor) error_prefix("%.300s", path);
    return tensor;
}
