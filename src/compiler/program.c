/* The snapshot of a graph's nodes, ports and subgraphs. */
#include "base/error.h"
#include "compiler/draft.h"
#include "graph/attr.h"
#include "ops/aipp/aipp.h"
#include "ops/train/collective.h"

enum { MOST_VALUES = 1 << 24 };

static GEStatus create(const GEGraph *graph, const Options *options, ProgramStore *store, const ProgramNode *parent,
                       size_t subgraph_number, Program **out_program);

static GEStatus too_large(void) {
    return INVALID("a graph and its subgraphs can have at most %d tensors", MOST_VALUES);
}

/* The outputs of a While that stack a result of each iteration, after the loop values. */
static size_t stacked_output_count(const ProgramNode *node) {
    const GEAttr *attr = attr_find(node->attrs, node->attr_count, "_stacked_outputs");
    return attr && attr->type == GE_ATTR_INT ? MIN((size_t)attr->integer, node->output_count) : 0;
}

/* The first input of an If or a Case only chooses the subgraph. */
static size_t passed_input_count(const ProgramNode *node) { return node->input_count - (node->op->role != ROLE_WHILE); }

static GEStatus copy_attrs(ProgramStore *store, ProgramNode *node, const GEAttr *attrs, size_t count) {
    if (!count) return GE_SUCCESS;
    GEAttr *copies = arena_copy(&store->arena, attrs, count, sizeof *attrs);
    if (!copies) return GE_MEMALLOC_FAILED;
    node->attrs = copies;
    node->attr_count = (uint32_t)count;
    for (GEAttr *attr = copies; attr < copies + count; attr++) {
        TRY(attr_copy_contents(attr, &store->arena));
        if (attr->type != GE_ATTR_TENSOR) continue;
        /* Hooks read a Tensor attribute directly, so only a Const's may stay in its file. */
        TRY(LIST_RESERVE(&store->arena, store->tensors, store->tensors.count + 1));
        GETensor *tensor = node->op->role == ROLE_CONST ? tensor_retain(attr->tensor) : tensor_load(attr->tensor);
        if (!tensor) return GE_FAILED;
        attr->tensor = store->tensors.items[store->tensors.count++] = tensor;
    }
    return GE_SUCCESS;
}

static GEStatus declare_format(Draft *draft, ProgramNode *node, size_t position, GEFormat format) {
    if (format == GE_FORMAT_ND) return GE_SUCCESS;
    if (!node->formats)
        node->formats = new_formats(&draft->program->store->arena, node->input_count, node->output_count);
    if (!node->formats) return GE_MEMALLOC_FAILED;
    node->formats[position] = format;
    if (position >= node->input_count)
        draft->values.items[node->first_output + position - node->input_count].format = format;
    return GE_SUCCESS;
}

static GEStatus start_node(Draft *draft, const Op *op, const char *name, size_t input_count, size_t output_count,
                           ProgramNode **out_node) {
    ProgramStore *store = draft->program->store;
    ProgramNode *node = *out_node = &draft->nodes[draft->node_count++];
    *node = (ProgramNode){op,
                          arena_copy_string(&store->arena, name),
                          ARENA_NEW(&store->arena, uint32_t, input_count),
                          (uint32_t)input_count,
                          (uint32_t)(output_count + op->hidden_outputs),
                          (uint32_t)draft->values.count};
    if (!node->name || !node->inputs) return GE_MEMALLOC_FAILED;
    if ((store->value_total += MAX(node->output_count, 1)) > MOST_VALUES) return too_large();
    for (size_t i = 0; i < node->output_count; i++)
        TRY(LIST_PUSH(&draft->scratch, draft->values,
                      (DraftValue){(uint32_t)draft->node_count - 1, NONE, NONE, GE_FORMAT_ND}));
    return GE_SUCCESS;
}

static uint32_t value_of(const Draft *draft, Endpoint endpoint) {
    return draft->nodes[draft->node_of[endpoint.op->index]].first_output + (uint32_t)endpoint_position(endpoint);
}

static GEStatus copy_inputs(Draft *draft, const GEOperator *op, ProgramNode *node) {
    const GEOpInfo *info = &node->op->info;
    uint32_t position = 0, *starts = NULL;
    for (size_t port = 0; port < info->input_count && !starts; port++) {
        if (info->inputs[port].kind != GE_PORT_DYNAMIC) continue;
        node->port_starts = starts = ARENA_NEW(&draft->program->store->arena, uint32_t, info->input_count + 1);
        if (!starts) return GE_MEMALLOC_FAILED;
    }
    for (size_t port = 0; port < info->input_count; port++) {
        for (size_t member = 0; member < op->inputs[port].count; member++, position++) {
            const InputSlot *slot = &op->inputs[port].items[member];
            node->inputs[position] = slot->source.op ? value_of(draft, slot->source) : NONE;
            if (!slot->source.op && info->inputs[port].kind == GE_PORT_OPTIONAL) continue;
            if (!slot->source.op && info->inputs[port].kind == GE_PORT_DYNAMIC)
                return INVALID("input %s is missing member %zu", info->inputs[port].name, member);
            if (!slot->source.op) return INVALID("input %s is missing", info->inputs[port].name);
            bool is_declared = slot->desc && slot->desc->format != GE_FORMAT_ND;
            TRY(declare_format(draft, node, position,
                               is_declared ? slot->desc->format : draft->values.items[node->inputs[position]].format));
        }
        if (starts) starts[port + 1] = position;
    }
    return GE_SUCCESS;
}

static GEStatus copy_output_formats(Draft *draft, const GEOperator *op, ProgramNode *node) {
    size_t position = node->input_count;
    if (node->op->role == ROLE_DATA || node->op->role == ROLE_VARIABLE)
        return declare_format(draft, node, position, operator_declared_desc(op).format);
    for (size_t port = 0; port < node->op->info.output_count; port++) {
        for (size_t member = 0; member < op->outputs[port].count; member++, position++) {
            const GETensorDesc *desc = op->outputs[port].items[member];
            if (desc) TRY(declare_format(draft, node, position, desc->format));
        }
    }
    return GE_SUCCESS;
}

static GEStatus check_subgraph(const ProgramNode *node, const Program *subgraph, size_t number) {
    size_t passed = passed_input_count(node), stacked = stacked_output_count(node);
    size_t results = node->op->role == ROLE_WHILE && number == WHILE_CONDITION ? 1 : node->output_count;
    if (node->op->role == ROLE_WHILE && node->output_count != passed + stacked)
        return INVALID("expected as many outputs as its %zu inputs, got %zu", passed, node->output_count - stacked);
    if (subgraph->input_count > passed)
        return INVALID("a subgraph takes %zu inputs, but the node passes %zu", subgraph->input_count, passed);
    if (subgraph->output_count != results)
        return INVALID("expected %zu outputs from a subgraph, got %zu", results, subgraph->output_count);
    return GE_SUCCESS;
}

static GEStatus copy_subgraphs(Draft *draft, const GEOperator *op, ProgramNode *node) {
    ProgramStore *store = draft->program->store;
    const GEOpInfo *info = &node->op->info;
    size_t count = 0;
    for (size_t port = 0; port < info->subgraph_count; port++) count += op->subgraphs[port].count;
    if (!count) return INVALID("it has no subgraph");
    if (!(node->subgraphs = ARENA_NEW(&store->arena, Program *, count))) return GE_MEMALLOC_FAILED;
    for (size_t port = 0; port < info->subgraph_count; port++) {
        for (size_t member = 0; member < op->subgraphs[port].count; member++) {
            const GEGraph *graph = op->subgraphs[port].items[member];
            size_t number = node->subgraph_count++;
            if (!graph) return INVALID("subgraph %s is missing", info->subgraphs[port].name);
            GEStatus status = create(graph, NULL, store, node, number, &node->subgraphs[number]);
            if (!status) status = check_subgraph(node, node->subgraphs[number], number);
            if (status) return FAIL_WITHIN(status, "%s", info->subgraphs[port].name);
        }
    }
    return GE_SUCCESS;
}

static GEStatus add_variable(Draft *draft, const GEOperator *op, const ProgramNode *node, bool is_nested) {
    ProgramStore *store = draft->program->store;
    if (is_nested) return INVALID("a subgraph cannot hold a Variable: pass its value in as an input");
    const GEAttr *first = attr_find(node->attrs, node->attr_count, "value");
    ProgramVariable variable = {{node->name, operator_declared_desc(op)}, first ? first->tensor : NULL};
    if (first && !desc_accepts(&variable.port.desc, &first->tensor->desc))
        return INVALID("it is declared as %s, but its value is %s", desc_to_string(&variable.port.desc).text,
                       desc_to_string(&first->tensor->desc).text);
    draft->values.items[node->first_output].variable = (uint32_t)store->variables.count;
    return LIST_PUSH(&store->arena, store->variables, variable);
}

static GEStatus add_node(Draft *draft, const GEOperator *op, bool is_nested) {
    const Op *type = registry_latest(op->op);
    ProgramNode *node;
    draft->node_of[op->index] = (uint32_t)draft->node_count;
    draft->drafts[draft->node_count].source = op;
    if (is_source(type) && GEOperatorGetInputSource(op, 0, NULL)) return INVALID("its input x must stay unconnected");
    TRY(start_node(draft, type, op->name, is_source(type) ? 0 : GEOperatorGetInputsSize(op),
                   GEOperatorGetOutputsSize(op), &node));
    if (!is_source(type)) TRY(copy_inputs(draft, op, node));
    TRY(copy_output_formats(draft, op, node));
    TRY(copy_attrs(draft->program->store, node, op->attrs.items, op->attrs.count));
    TRY(attr_check_required(&type->info, node->attrs, node->attr_count));
    for (size_t i = 0; i < op->controls.count; i++)
        draft->nodes[draft->node_of[op->controls.items[i]->index]].is_kept = true;
    draft->program->store->has_collectives |= op_is_collective(type);
    if (type->role == ROLE_VARIABLE) return add_variable(draft, op, node, is_nested);
    return is_control(type) ? copy_subgraphs(draft, op, node) : GE_SUCCESS;
}

/* The readers of the Data node that was just added get an Aipp node's output instead, and it takes the raw image. */
static GEStatus add_preprocessing(Draft *draft, const GEOperator *data, const AippInput *aipp, ProgramPort *port) {
    const Op *type = registry_find("Aipp");
    const char *name = arena_format(&draft->scratch, "%s_aipp", data->name);
    GEAttr *attrs = ARENA_NEW(&draft->scratch, GEAttr, aipp->attr_count + 3);
    if (!type || !name || !attrs) return GE_MEMALLOC_FAILED;
    size_t count = aipp->attr_count;
    memcpy(attrs, aipp->attrs, count * sizeof *attrs);
    attrs[count++] = GE_INT("_model_dtype", port->desc.dtype);
    attrs[count++] = GE_INT("_model_format", port->desc.format);
    if (port->desc.shape.rank >= 0)
        attrs[count++] = GE_INT_LIST("_model_shape", port->desc.shape.dims, port->desc.shape.rank);

    ProgramNode *node;
    uint32_t image = draft->nodes[draft->node_count - 1].first_output;
    draft->node_of[data->index] = (uint32_t)draft->node_count;
    TRY(start_node(draft, type, name, type->info.input_count, 1, &node));
    for (size_t i = 0; i < node->input_count; i++) node->inputs[i] = i ? NONE : image;
    TRY(declare_format(draft, node, node->input_count, port->desc.format));
    TRY(copy_attrs(draft->program->store, node, attrs, count));
    port->desc = UNKNOWN_DESC;
    return GE_SUCCESS;
}

/* Gives each Data operator's input number, by operator index. A subgraph need not have a node for every input. */
static GEStatus copy_input_ports(Draft *draft, size_t passed, uint32_t *out_numbers) {
    Program *program = draft->program;
    size_t count = MAX(GEGraphGetInputsSize(draft->graph), passed);
    GEOperator **ops = ARENA_NEW(&draft->scratch, GEOperator *, count);
    program->inputs = ARENA_NEW(&program->store->arena, ProgramPort, count);
    TRY(ops && program->inputs ? graph_order_inputs(draft->graph, ops, count) : GE_MEMALLOC_FAILED);
    for (uint32_t i = 0; i < count; i++) {
        program->inputs[i] = (ProgramPort){"", UNKNOWN_DESC};
        if (!ops[i]) continue;
        program->inputs[i] =
            (ProgramPort){arena_copy_string(&program->store->arena, ops[i]->name), operator_declared_desc(ops[i])};
        if (!program->inputs[i].name) return GE_MEMALLOC_FAILED;
        program->input_count = i + 1;
        out_numbers[ops[i]->index] = i;
    }
    return GE_SUCCESS;
}

static GEStatus plan_preprocessing(Draft *draft, const Options *options, AippInput **out_plans) {
    const Program *program = draft->program;
    if (!options || !options->insert_op_file || options->training) return GE_SUCCESS;
    const char **names = ARENA_NEW(&draft->scratch, const char *, program->input_count);
    *out_plans = ARENA_NEW(&draft->scratch, AippInput, program->input_count);
    if (!names || !*out_plans) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < program->input_count; i++) names[i] = program->inputs[i].name;
    return aipp_plan_inputs(options->insert_op_file, names, program->input_count, *out_plans, &draft->scratch);
}

static GEStatus add_nodes(Draft *draft, const Options *options, const ProgramNode *parent) {
    Program *program = draft->program;
    uint32_t *numbers = ARENA_NEW(&draft->scratch, uint32_t, draft->graph->ops.count);
    AippInput *aipp = NULL;
    size_t passed = parent ? passed_input_count(parent) : 0;
    TRY(numbers ? copy_input_ports(draft, passed, numbers) : GE_MEMALLOC_FAILED);
    TRY(plan_preprocessing(draft, options, &aipp));

    size_t most_nodes = draft->order_count + (aipp ? program->input_count : 0);
    draft->nodes = ARENA_NEW(&program->store->arena, ProgramNode, most_nodes);
    draft->drafts = ARENA_NEW(&draft->scratch, DraftNode, most_nodes);
    draft->node_of = ARENA_NEW(&draft->scratch, uint32_t, draft->graph->ops.count);
    if (!draft->nodes || !draft->drafts || !draft->node_of) return GE_MEMALLOC_FAILED;
    TRY(LIST_RESERVE(&draft->scratch, draft->values, most_nodes));
    for (size_t i = 0; i < draft->order_count; i++) {
        const GEOperator *op = draft->order[i];
        uint32_t number = draft->drafts[draft->node_count].input_index = numbers[op->index];
        TRY(operator_blame(op, add_node(draft, op, parent != NULL)));
        if (aipp && op->op->role == ROLE_DATA && aipp[number].attr_count)
            TRY(add_preprocessing(draft, op, &aipp[number], &program->inputs[number]));
    }
    for (size_t i = 0; i < draft->graph->targets.count; i++)
        draft->nodes[draft->node_of[draft->graph->targets.items[i]->index]].is_kept = true;
    return GE_SUCCESS;
}

static GEStatus add_output(Draft *draft, Endpoint source, const char *name) {
    Program *program = draft->program;
    const GETensorDesc *declared = source.op->outputs[source.port].items[source.member];
    uint32_t value = value_of(draft, source);
    if (name || GEOperatorGetOutputsSize(source.op) == 1)
        name = arena_copy_string(&program->store->arena, name ? name : source.op->name);
    else
        name = arena_format(&program->store->arena, "%s:%zu", source.op->name, endpoint_position(source));
    draft->outputs[program->output_count] = (SegmentOutput){value, draft->values.items[value].format};
    program->outputs[program->output_count++] = (ProgramPort){name, declared ? *declared : UNKNOWN_DESC};
    return name ? GE_SUCCESS : GE_MEMALLOC_FAILED;
}

static GEStatus add_outputs(Draft *draft) {
    const GEGraph *graph = draft->graph;
    size_t count = GEGraphGetOutputsSize(graph);
    draft->outputs = ARENA_NEW(&draft->scratch, SegmentOutput, count);
    draft->program->outputs = ARENA_NEW(&draft->program->store->arena, ProgramPort, count);
    if (!draft->outputs || !draft->program->outputs) return GE_MEMALLOC_FAILED;
    for (const GraphOutput *output = graph->outputs.items; output < graph->outputs.items + graph->outputs.count;
         output++) {
        Endpoint source = output->source;
        for (size_t i = 0; i < (output->is_whole ? GEOperatorGetOutputsSize(source.op) : 1); i++) {
            if (output->is_whole) TRY(operator_get_endpoint(source.op, i, &source));
            TRY(add_output(draft, source, output->name));
        }
    }
    for (size_t i = 0; i < graph->ops.count; i++) {
        const GEOperator *save = graph->ops.items[i];
        for (size_t j = 0; j < operator_saved_count(save); j++)
            TRY(add_output(draft, save->inputs[0].items[j].source, NULL));
    }
    return GE_SUCCESS;
}

static void drop_untouched_loop_values(Draft *draft, size_t loop_values) {
    for (size_t i = 0; i < MIN(loop_values, draft->program->output_count); i++) {
        uint32_t producer = draft->values.items[draft->outputs[i].value].producer;
        if (draft->nodes[producer].op->role == ROLE_DATA && draft->drafts[producer].input_index == i)
            draft->outputs[i].value = NONE;
    }
}

static GEStatus create(const GEGraph *graph, const Options *options, ProgramStore *store, const ProgramNode *parent,
                       size_t subgraph_number, Program **out_program) {
    TRY(GEGraphGetStatus(graph));
    if (graph->nested_ops > MOST_VALUES) return too_large();
    Draft draft = {graph, ARENA_NEW(&store->arena, Program, 1)};
    if (!(*out_program = draft.program)) return GE_MEMALLOC_FAILED;
    draft.program->store = store;
    GEStatus status = order_operators(&draft);
    if (!status) status = add_nodes(&draft, options, parent);
    if (!status) status = add_outputs(&draft);
    if (!status) status = resolve_versions(&draft);
    if (!status && parent && parent->op->role == ROLE_WHILE && subgraph_number == WHILE_BODY)
        drop_untouched_loop_values(&draft, parent->input_count);
    if (!status) status = cut_into_segments(&draft);
    arena_free(&draft.scratch);
    return status;
}

GEStatus program_create(const GEGraph *graph, const Options *options, ProgramStore *store, Program **out_program) {
    return create(graph, options, store, NULL, 0, out_program);
}

void program_store_free(ProgramStore *store) {
    for (size_t i = 0; i < store->tensors.count; i++) GETensorDestroy(store->tensors.items[i]);
    arena_free(&store->arena);
}
