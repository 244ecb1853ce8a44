/* Adds a segment's nodes to the typed graph, and decides where each version of a variable lives. */
#include "base/error.h"
#include "compiler/passes.h"
#include "ir/constant.h"

typedef struct {
    GEValue *value; /* NULL if an expansion gave none */
    GEFormat format;
    const ProgramNode *producer;
    uint32_t variable, write; /* for a version of a variable: which, and the number of its PlanWrite; else NONE */
    GEValue *storage; /* for the same: the value in the variable's memory, which is not a keyed one's constant */
} Lowered;

typedef struct {
    Compilation *compilation;
    Ir *ir;
    Lowered *values;
    size_t next_base;
} Lowering;

static const ProgramPort *variable_port(const Lowering *lowering, uint32_t variable) {
    return &lowering->compilation->program->store->variables.items[variable].port;
}

static GEStatus check_variable(const Lowering *lowering, uint32_t variable, const GETensorDesc *desc,
                               const char *verb) {
    const ProgramPort *port = variable_port(lowering, variable);
    if (desc_accepts(&port->desc, desc)) return GE_SUCCESS;
    return INVALID("Variable %s is declared as %s, but %s %s", port->name, desc_to_string(&port->desc).text, verb,
                   desc_to_string(desc).text);
}

static GEStatus lower_input(Lowering *lowering, size_t number, const GETensor *tensor) {
    const SegmentInput *input = &lowering->compilation->segment->inputs.items[number];
    PlanInput *planned = &lowering->compilation->plan->inputs[number];
    planned->desc = tensor ? tensor->desc : GE_DESC(GE_DT_UNDEFINED);
    GEValue *value = ir_new_input(lowering->ir, &planned->desc, number);
    Lowered *lowered = &lowering->values[input->value];
    uint32_t variable = input->source.kind == FROM_VARIABLE ? input->source.index : NONE;
    *lowered = (Lowered){value, planned->desc.format, .variable = variable, .write = NONE, .storage = value};
    if (!input->is_keyed || !tensor || !value) return lowering->ir->status;
    if (!tensor->data && tensor->size)
        return FAIL(GE_UNSUPPORTED, "the graph's shapes depend on the value of an input, so only a run can compile it");
    lowered->value = ir_add_content(lowering->ir, &tensor->desc, tensor->data);
    if (lowered->value) planned->keyed_value = ir_evaluate(lowering->ir, lowered->value);
    return lowering->ir->status;
}

static GEStatus check_readable(const Lowering *lowering, const Lowered *lowered) {
    if (!lowered->value)
        return FAIL(GE_UNSUPPORTED, "%s %s does not give the output that is read", lowered->producer->op->def.type,
                    lowered->producer->name);
    if (lowered->variable == NONE || lowered->producer) return GE_SUCCESS;
    if (lowered->value->dtype == GE_DT_UNDEFINED)
        return INVALID("Variable %s is read, but was never written", variable_port(lowering, lowered->variable)->name);
    return check_variable(lowering, lowered->variable,
                          &(GETensorDesc){*lowered->value->shape, .dtype = lowered->value->dtype}, "holds");
}

static GEStatus connect_inputs(Lowering *lowering, const ProgramNode *source, Node *node) {
    const Op *op = source->op;
    if (source->formats) {
        TRY(node_add_formats(lowering->ir, node));
        memcpy(node->formats, source->formats, (node->input_count + node->output_count) * sizeof *node->formats);
    }
    for (size_t port = 0; port < op->info.input_count; port++) {
        for (size_t i = PORT_START(source, port); i < PORT_START(source, port + 1); i++) {
            if (source->inputs[i] == NONE) continue;
            const Lowered *lowered = &lowering->values[source->inputs[i]];
            bool is_written = op->info.inputs[port].is_written;
            bool is_replaced = is_written && op->def.flags & GE_OP_OVERWRITES;
            if (!is_replaced) TRY(node_blame(node, check_readable(lowering, lowered)));
            node->inputs[i] = is_written ? lowered->storage : lowered->value;
            if (is_replaced || lowered->format == GE_FORMAT_ND) continue;
            TRY(node_add_formats(lowering->ir, node));
            if (node->formats[i] == GE_FORMAT_ND) node->formats[i] = lowered->format;
        }
    }
    return GE_SUCCESS;
}

static GEStatus record_write(Lowering *lowering, const Node *node, size_t position, const Lowered *old, Lowered *next) {
    Plan *plan = lowering->compilation->plan;
    GEValue *value = next->storage = next->value;
    next->variable = old->variable;
    next->write = old->write;
    if (value == old->storage) {
        *next = *old;
        return GE_SUCCESS;
    }

    if (!(node->op->def.flags & GE_OP_OVERWRITES))
        next->format = GEContextGetInputFormat(&(GEContext){.node = (Node *)node}, position);
    GETensorDesc desc = {*value->shape, next->format, value->dtype};
    TRY(check_variable(lowering, old->variable, &desc, "is given"));
    bool needs_storage = value->dtype != old->storage->dtype || !GEShapeEqual(value->shape, old->storage->shape);
    value->location = needs_storage ? (Location){lowering->next_base++} : old->storage->location;
    if (needs_storage) value->overwrites = NULL;
    if (needs_storage || next->write == NONE) {
        next->write = (uint32_t)plan->writes.count;
        TRY(LIST_PUSH(&lowering->ir->arena, plan->writes,
                      (PlanWrite){old->variable, value->location.base, needs_storage}));
    }
    plan->writes.items[next->write].desc = desc;
    return GE_SUCCESS;
}

/* An expansion leaves the node's own outputs blank. */
static void describe_output(GEValue *output, const GEValue *result) {
    output->shape = result->shape;
    output->elements = result->elements;
    output->dtype = result->dtype;
    output->is_constant = result->is_constant;
}

static GEStatus lower_node(Lowering *lowering, const ProgramNode *source, Node **out_node) {
    Ir *ir = lowering->ir;
    Node **added = ir->end;
    Node *node = *out_node = ir_new_node(ir, source->op, NULL, source->input_count, source->output_count);
    GEValue *few[4], **results = few;
    if (source->output_count > COUNT_OF(few)) results = ARENA_NEW(&ir->scratch, GEValue *, source->output_count);
    if (!node || !results) return GE_MEMALLOC_FAILED;
    node->name = source->name;
    node->port_starts = source->port_starts;
    node->attrs = source->attrs;
    node->attr_count = source->attr_count;
    TRY(connect_inputs(lowering, source, node));

    ir->phase += source->op->writes; /* a write has a phase to itself, an odd one */
    if (source->op->writes && !source->follows_write)
        ir->hoisting = source->is_second_writer ? HOIST_KERNELS : HOIST_ALL;
    TRY(ir_add_node(ir, node, results));
    if (UNLIKELY(ir->options->dumps || ir->options->checks_finite)) TRY(add_observer_taps(ir, node, results, *added));
    ir->hoisting = HOIST_NOTHING;
    ir->phase += source->op->writes;

    Lowered *outputs = &lowering->values[source->first_output];
    for (size_t i = 0; i < source->output_count; i++) {
        outputs[i] =
            (Lowered){results[i], node_output_format(node, i, GEValueGetShape(results[i])), source, NONE, NONE};
        if (results[i]) describe_output(&node->outputs[i], results[i]);
        if (source->is_kept && results[i]) TRY(LIST_PUSH(&ir->scratch, lowering->compilation->wanted, results[i]));
    }
    for (size_t port = 0; source->op->writes && port < source->op->info.input_count; port++) {
        if (!source->op->info.inputs[port].is_written) continue;
        size_t position = PORT_START(source, port);
        Lowered *next = &outputs[op_written_output(source->op, port, node_declared_outputs(node))];
        TRY(node_blame(node,
                       record_write(lowering, node, position, &lowering->values[source->inputs[position]], next)));
    }
    return GE_SUCCESS;
}

static GEStatus lower_output(Lowering *lowering, size_t number) {
    const SegmentOutput *output = &lowering->compilation->segment->outputs.items[number];
    PlanOutput *planned = &lowering->compilation->plan->outputs[number];
    planned->desc = GE_DESC(GE_DT_UNDEFINED);
    if (output->value == NONE) return GE_SUCCESS;
    const Lowered *lowered = &lowering->values[output->value];
    TRY(check_readable(lowering, lowered));
    GEValue *value = lowering->compilation->wanted.items[number] = lowered->value;
    planned->desc =
        (GETensorDesc){*value->shape, output->format == GE_FORMAT_ND ? lowered->format : output->format, value->dtype};
    planned->bytes = value_bytes(value);
    return GE_SUCCESS;
}

GEStatus lower_segment(Compilation *compilation, GETensor *const *inputs) {
    const Segment *segment = compilation->segment;
    Ir *ir = compilation->ir;
    Plan *plan = compilation->plan;
    Lowering lowering = {compilation, ir, ARENA_NEW(&ir->scratch, Lowered, segment->value_count),
                         BASE_FIRST_INPUT + segment->inputs.count + segment->outputs.count};
    plan->inputs = ARENA_NEW(&ir->arena, PlanInput, segment->inputs.count);
    plan->outputs = ARENA_NEW(&ir->arena, PlanOutput, segment->outputs.count);
    plan->sources = ARENA_NEW(&ir->arena, Node *, segment->nodes.count);
    if (!lowering.values || !plan->sources || !plan->inputs || !plan->outputs) return GE_MEMALLOC_FAILED;
    TRY(LIST_RESERVE(&ir->scratch, compilation->wanted, segment->outputs.count));
    compilation->wanted.count = segment->outputs.count;

    for (size_t i = 0; i < segment->inputs.count; i++) TRY(lower_input(&lowering, i, inputs[i]));
    for (size_t i = 0; i < segment->constants.count; i++) {
        const SegmentConstant *constant = &segment->constants.items[i];
        lowering.values[constant->value] =
            (Lowered){ir_add_literal(ir, constant->tensor), constant->tensor->desc.format, NULL, NONE, NONE};
        TRY(ir->status);
    }
    for (size_t i = 0; i < segment->nodes.count; i++)
        TRY(lower_node(&lowering, segment->nodes.items[i], &plan->sources[i]));
    for (size_t i = 0; i < segment->outputs.count; i++) TRY(lower_output(&lowering, i));
    return GE_SUCCESS;
}
