/* A few operators of any type, on any inputs and attributes, each fed by new tensors or by earlier results. */
#include "draw.h"
#include "inject.h"

#include <string.h>

enum { MOST_NODES = 4, MOST_GRADIENTS = 4 };

typedef struct {
    Bytes input;
    GEGraph *graph;
    const char *isa;
    GEOperator *values[64];
    GETensor *fed[MAX_CASE_PORTS];
    size_t value_count, fed_count;
} Builder;

static GEOperator *draw_source(Builder *builder, const GEPortInfo *port) {
    enum { FED_TENSOR, CONSTANT, EARLIER, KINDS };
    size_t kind = draw_below(&builder->input, KINDS);
    if (kind == EARLIER && builder->value_count)
        return builder->values[builder->value_count - 1 - draw_below(&builder->input, builder->value_count)];
    GETensor *tensor = draw_tensor(&builder->input, port->is_value ? GE_DT_INT64 : GE_DT_FLOAT);
    if (!tensor) return NULL;
    bool is_fed = kind == FED_TENSOR && !port->is_written && builder->fed_count < MAX_CASE_PORTS;
    const char *type = is_fed ? "Data" : port->is_written ? "Variable" : "Const";
    GEOperator *source =
        GEGraphAddNode(builder->graph, type, NULL, NULL, 0, is_fed ? NULL : GE_ATTRS(GE_TENSOR("value", tensor)));
    if (is_fed)
        builder->fed[builder->fed_count++] = tensor;
    else
        GETensorDestroy(tensor);
    if (builder->value_count < COUNT_OF(builder->values)) builder->values[builder->value_count++] = source;
    return source;
}

static GEOperator *draw_node(Builder *builder) {
    Bytes *input = &builder->input;
    const GEOpInfo *info = draw_type(input);
    GEOperator *op = GEGraphAddOp(builder->graph, info->def->type, NULL);
    for (size_t i = 0; i < info->input_count; i++) {
        const GEPortInfo *port = &info->inputs[i];
        size_t members = port->kind == GE_PORT_REQUIRED ? 1 : draw_below(input, port->kind == GE_PORT_DYNAMIC ? 4 : 2);
        for (size_t member = 0; member < members; member++)
            GEOperatorSetInputByIndex(op, i, member, draw_source(builder, port), 0);
    }
    for (size_t i = 0; i < info->attr_count; i++) {
        bool is_seed = !strcmp(info->attrs[i].value.name, "seed"); /* so that a run can be repeated */
        if (info->attrs[i].is_required || is_seed || draw_below(input, 2)) draw_attr(input, op, info->attrs[i].value);
    }
    if (!strncmp(info->def->type, "Onnx", 4)) GEOperatorSetAttrInt(op, "_opset", 26 - (int64_t)draw_below(input, 20));
    for (size_t i = 0; i < info->output_count; i++)
        if (info->outputs[i].kind == GE_PORT_DYNAMIC)
            GEOperatorCreateDynamicOutput(op, info->outputs[i].name, 1 + draw_below(input, 3));
    if (builder->value_count < COUNT_OF(builder->values)) builder->values[builder->value_count++] = op;
    return op;
}

/* Returns the gradients of the sum of `last` with respect to the first values, in place of its outputs. */
static void add_gradient_outputs(Builder *builder, GEOperator *last) {
    GEGraph *graph = builder->graph;
    GEOperator *no_axes = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT64, 0), NULL);
    GEOperator *loss = GEGraphAddNode(graph, "ReduceSum", NULL, GE_OPERATORS(last, no_axes),
                                      GE_ATTRS(GE_BOOL("noop_with_empty_axes", false)));
    GEOperator *gradients[MOST_GRADIENTS];
    size_t count = builder->value_count < MOST_GRADIENTS ? builder->value_count : MOST_GRADIENTS;
    count = 1 + draw_below(&builder->input, count);
    if (!GEGraphAddGradients(graph, loss, builder->values, count, gradients))
        GEGraphSetOutputs(graph, gradients, count);
}

static Builder draw_graph(Bytes input) {
    static const char *const isas[] = {"avx512", "avx2", "baseline"};
    Builder builder = {input, GEGraphCreate("operators")};
    builder.isa = DRAW_FROM(&builder.input, isas);
    GEOperator *last = NULL;
    for (size_t nodes = 1 + draw_below(&builder.input, MOST_NODES); nodes--;) last = draw_node(&builder);
    size_t count = GEOperatorGetOutputsSize(last);
    count = count ? 1 + draw_below(&builder.input, count) : 0;
    for (size_t i = 0; i < count; i++) GEGraphAddOutput(builder.graph, last, i, NULL);
    if (draw_below(&builder.input, 2)) add_gradient_outputs(&builder, last);
    return builder;
}

static void destroy_all(GETensor **tensors) {
    for (size_t i = 0; i < MAX_CASE_PORTS; i++) GETensorDestroy(tensors[i]);
}

static void free_graph(Builder *builder) {
    destroy_all(builder->fed);
    GEGraphDestroy(builder->graph);
}

/* In a session of its own. Returns whether the run succeeded. */
static bool run(const Builder *builder, const GEOption *options, GETensor **outputs) {
    size_t count = GEGraphGetOutputsSize(builder->graph);
    GESession *session = GESessionCreate((GEOption[]){{"minige.threads", "1"}, {"minige.isa", builder->isa}, {0}});
    bool has_run = count <= MAX_CASE_PORTS && !GESessionAddGraph(session, 0, builder->graph, options) &&
                   !GESessionRunGraph(session, 0, builder->fed, builder->fed_count, outputs, count);
    for (size_t i = 0; has_run && i < count; i++) PROMISE(outputs[i]);
    GESessionDestroy(session);
    return has_run;
}

static void build_and_run(Bytes input) {
    Builder builder = draw_graph(input);
    GETensor *outputs[MAX_CASE_PORTS] = {0};
    if (!run(&builder, NULL, outputs))
        for (size_t i = 0; i < MAX_CASE_PORTS; i++) PROMISE(!outputs[i]);
    destroy_all(outputs);
    free_graph(&builder);
}

/* ---- Results must not depend on what memory held before, nor on how it is shared ---- */

static void compare_with_dirty_run(const Builder *builder, GETensor *const *expected) {
    enum { GARBAGE = 0xFD };
    GETensor *outputs[MAX_CASE_PORTS] = {0};
    for (size_t i = 0; i < MAX_CASE_PORTS && expected[i]; i++)
        if ((outputs[i] = GETensorClone(expected[i])))
            memset(GETensorGetData(outputs[i]), GARBAGE, GETensorGetSize(outputs[i]));
    fill_buffers_with(GARBAGE);
    bool has_run = run(builder, (GEOption[]){{"ge.exec.disableReuseMemory", "1"}, {0}}, outputs);
    PROMISE(has_run || strstr(GEGetErrorMsg(), "out of memory"));
    for (size_t i = 0; has_run && i < MAX_CASE_PORTS && expected[i]; i++)
        PROMISE(!GETensorAllClose(outputs[i], expected[i], 0, 0, NULL));
    destroy_all(outputs);
}

static void check_results(Bytes input) {
    Builder builder = draw_graph(input);
    GETensor *outputs[MAX_CASE_PORTS] = {0};
    fill_buffers_with(1);
    if (run(&builder, NULL, outputs)) compare_with_dirty_run(&builder, outputs);
    fill_buffers_with(0);
    destroy_all(outputs);
    free_graph(&builder);
}

/* Each type alone, with all its required inputs of rank 1, 2, 3 and then 4. */
static void make_single_nodes(SeedSink sink) {
    size_t count;
    const char *const *types = operator_types(&count);
    for (size_t i = 0; i < count; i++) {
        const GEOpInfo *info = GEGetOpInfo(types[i]);
        for (uint8_t rank = 1; rank <= 4; rank++) {
            Bytes seed = JOIN(TEXT("\0\0"), spell_type(types[i]));
            Bytes tensor = JOIN(((Bytes){(uint8_t[]){0, rank, 0, 0, 2, 2, 2, 2}, 4u + rank}), TEXT("\0"));
            Bytes list = {(uint8_t[]){1, 1, 0, 0, rank + 179, rank, 0, 0, 0, 0}, 6u + rank};
            for (const GEPortInfo *port = info->inputs; port < info->inputs + info->input_count; port++) {
                if (port->kind == GE_PORT_OPTIONAL) seed = JOIN(seed, TEXT("\0"));
                if (port->kind == GE_PORT_DYNAMIC) seed = JOIN(seed, TEXT("\2"), tensor, tensor);
                if (port->kind == GE_PORT_REQUIRED) seed = JOIN(seed, port->is_value ? list : tensor);
            }
            sink(JOIN(seed, ((Bytes){(uint8_t[16]){0}, 16})));
        }
    }
}

const Target operators_target = {"operators", build_and_run, make_single_nodes};
const Target results_target = {"results", check_results, make_single_nodes};
