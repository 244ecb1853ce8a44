/* Which ONNX operators exist, and what each becomes. */
#include "base/options.h"
#include "io/onnx/lower.h"

#include <stdio.h>

typedef struct {
    const char *type;
    Lowering lowering;
} Row;

/* These mean the same to GE. */
static const char same_types[] =
    "Abs Acos Acosh Add Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cos Cosh Elu Equal Erf Exp "
    "Floor Greater HardSwish Less Log Mul Neg Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt "
    "Sub Tan Tanh";

/* A type X in neither list becomes the registered operator OnnxX, or "domain.X" outside the default domain. */
static const Row rows[] = {
    {"Constant", {lower_constant}},
    {"Identity", {lower_identity}},
    {"OptionalGetElement", {lower_identity}},
    {"If", {lower_if}},
    {"Loop", {lower_loop}},
    {"Scan", {lower_scan}},
    {"And", {lower_operator, "LogicalAnd"}},
    {"BitwiseNot", {lower_operator, "Invert"}},
    {"Div", {lower_operator, "RealDiv"}},
    {"Gelu", {lower_operator, "GeluV2"}},
    {"GreaterOrEqual", {lower_operator, "GreaterEqual"}},
    {"HardSigmoid", {lower_operator, "HardSigmoid", "alpha", 0.2f}},
    {"IsNaN", {lower_operator, "IsNan"}},
    {"LeakyRelu", {lower_operator, "LeakyRelu", "negative_slope", 0.01f}},
    {"LessOrEqual", {lower_operator, "LessEqual"}},
    {"Not", {lower_operator, "LogicalNot"}},
    {"Or", {lower_operator, "LogicalOr"}},
    {"Swish", {lower_operator, "Swish", "scale", 1}},
    {"Where", {lower_operator, "SelectV2"}},
    {"Xor", {lower_operator, "LogicalXor"}},
    {"ai.onnx.ml.Binarizer", {lower_operator, "OnnxBinarizer"}},
};

static Lowering choose_lowering(const char *type) {
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (!strcmp(rows[i].type, type)) return rows[i].lowering;
    bool is_same = find_listed_name(same_types, type);
    char ge_type[256];
    snprintf(ge_type, sizeof ge_type, "%s%s", is_same || strchr(type, '.') ? "" : "Onnx", type);
    const GEOpInfo *info = GEIsExistOp(ge_type) ? GEGetOpInfo(ge_type) : NULL;
    return info ? (Lowering){lower_operator, info->def->type, .takes_opset = !is_same} : (Lowering){0};
}

static GEStatus set_lowering(Model *model, Symbol *type, Lowering lowering) {
    if (lowering.ge_type) lowering.info = GEGetOpInfo(lowering.ge_type);
    if (lowering.ge_type && !lowering.info) return GE_FAILED;
    if (!lowering.lower) model_refuse(model, type);
    type->lowering = model_allocate(model, 1, sizeof lowering);
    if (type->lowering) *type->lowering = lowering;
    return model->wire.status;
}

static GEStatus survey_graph(Model *model, const OnnxGraph *graph, int depth, size_t *nodes);

static GEStatus survey_attrs(Model *model, const OnnxAttr *attrs, size_t count, int depth, size_t *nodes) {
    for (size_t i = 0; i < count; i++)
        if (attrs[i].graph) TRY(survey_graph(model, attrs[i].graph, depth + 1, nodes));
    return GE_SUCCESS;
}

static GEStatus survey_function(Model *model, Lowering *lowering, int depth) {
    const OnnxFunction *function = lowering->function;
    size_t nodes = 1;
    TRY(survey_graph(model, &function->body, depth + 1, &nodes));
    TRY(survey_attrs(model, function->defaults.items, function->defaults.count, depth + 1, &nodes));
    lowering->function_nodes = nodes;
    return GE_SUCCESS;
}

static GEStatus survey_graph(Model *model, const OnnxGraph *graph, int depth, size_t *nodes) {
    if (depth > MAX_NESTING) return INVALID("subgraphs and function calls are nested more than %d deep", MAX_NESTING);
    for (const OnnxNode *node = graph->nodes; node; node = node->next) {
        if (!node->type->lowering) TRY(set_lowering(model, node->type, choose_lowering(node->type->text)));
        Lowering *lowering = node->type->lowering;
        if (lowering->function && !lowering->function_nodes) TRY(survey_function(model, lowering, depth));
        *nodes += MAX(lowering->function_nodes, 1);
        if (*nodes > MAX_MODEL_NODES) return INVALID("function calls expand to more than %d nodes", MAX_MODEL_NODES);
        if (!node->attr_count) continue;
        TRY(survey_attrs(model, node->attrs, node->attr_count, depth, nodes));
        const OnnxAttr *cast_to = strcmp(node->type->text, "Cast") ? NULL : find_onnx_attr(node, "to");
        if (cast_to && !cast_to->reference && cast_to->value.type == GE_ATTR_INT)
            model_dtype(model, cast_to->value.integer);
    }
    return model->wire.status;
}

GEStatus model_survey(Model *model) {
    for (size_t i = 0; i < model->functions.count; i++) {
        const OnnxFunction *function = &model->functions.items[i];
        TRY(set_lowering(model, function->type, (Lowering){lower_call, .function = function}));
    }
    size_t nodes = 0;
    TRY(survey_graph(model, model->graph, 0, &nodes));
    return model_report_refused(model);
}
