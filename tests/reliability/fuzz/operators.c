/* A few operators of any type, on any inputs and attributes, each fed by new tensors or by earlier results. */
#include "draw.h"

#include <string.h>

enum { MOST_NODES = 4 };

typedef struct {
    Bytes input;
    GEGraph *graph;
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
    for (size_t i = 0; i < info->attr_count; i++)
        if (info->attrs[i].is_required || draw_below(input, 2)) draw_attr(input, op, info->attrs[i].value);
    if (!strncmp(info->def->type, "Onnx", 4)) GEOperatorSetAttrInt(op, "_opset", 26 - (int64_t)draw_below(input, 20));
    for (size_t i = 0; i < info->output_count; i++)
        if (info->outputs[i].kind == GE_PORT_DYNAMIC)
            GEOperatorCreateDynamicOutput(op, info->outputs[i].name, 1 + draw_below(input, 3));
    if (builder->value_count < COUNT_OF(builder->values)) builder->values[builder->value_count++] = op;
    return op;
}

static void build_and_run(Bytes input) {
    static const char *const isas[] = {"avx512", "avx2", "baseline"};
    Builder builder = {input, GEGraphCreate("operators")};
    const char *isa = DRAW_FROM(&builder.input, isas);
    GEOperator *last = NULL;
    for (size_t nodes = 1 + draw_below(&builder.input, MOST_NODES); nodes--;) last = draw_node(&builder);
    size_t count = GEOperatorGetOutputsSize(last);
    count = count ? 1 + draw_below(&builder.input, count) : 0;
    for (size_t i = 0; i < count; i++) GEGraphAddOutput(builder.graph, last, i, NULL);

    GESession *session = GESessionCreate((GEOption[]){{"minige.threads", "1"}, {"minige.isa", isa}, {0}});
    GETensor *outputs[MAX_CASE_PORTS] = {0};
    if (count <= MAX_CASE_PORTS && !GESessionAddGraph(session, 0, builder.graph, NULL)) {
        GEStatus status = GESessionRunGraph(session, 0, builder.fed, builder.fed_count, outputs, count);
        for (size_t i = 0; i < count; i++) PROMISE(status ? !outputs[i] : outputs[i] != NULL);
    }
    for (size_t i = 0; i < MAX_CASE_PORTS; i++) GETensorDestroy(outputs[i]), GETensorDestroy(builder.fed[i]);
    GESessionDestroy(session);
    GEGraphDestroy(builder.graph);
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
