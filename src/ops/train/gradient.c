/* The Gradient operator, which runs another operator's gradient hook once shapes are known.
 *
 * It adds the forward operator again, on the same inputs. That checks them, and gives the hook every forward result at
 * no cost, since the compiler merges equal nodes. */
#include "ops/train/gradient.h"

#include "graph/attr.h"

#include <inttypes.h>

enum { MOST_PORT_MEMBERS = 1 << 24 };

typedef struct {
    GEValue *value, *gradient;
    bool is_needed; /* an input's gradient, by the graph; an output's, and the hook has yet to ask for it */
} Side;

/* The note of the node that a gradient hook sees. */
typedef struct {
    Side *inputs, *outputs;
} Backward;

static Backward *backward_of(const GEContext *context) {
    return context->results && !context->node->launch ? context->node->note : NULL;
}

static bool takes_gradient(const GEValue *value) { return is_float(value) && value->elements; }

/* ---- What a hook can ask ---- */

static Side *find_output(GEContext *context, size_t output) {
    REQUIRE_OR_NULL(context, backward_of(context), "only a gradient hook can ask for outputs and their gradients");
    REQUIRE_OR_NULL(context, output < context->node->output_count, "there is no output %zu", output);
    return &backward_of(context)->outputs[output];
}

GEValue *GEContextGetOutput(GEContext *context, size_t output) {
    const Side *side = find_output(context, output);
    REQUIRE_OR_NULL(context, !side || side->value, "output %zu is not available to its gradient hook", output);
    return side ? side->value : NULL;
}

GEValue *GEContextGetOutputGradient(GEContext *context, size_t output) {
    Side *side = find_output(context, output);
    if (!side) return NULL;
    side->is_needed = false;
    if (side->gradient) return side->gradient;
    const GEValue *y = GEContextGetOutput(context, output);
    return y ? add_zeros(context, y->dtype, y->shape) : NULL;
}

bool GEContextNeedsInputGradient(const GEContext *context, size_t input) {
    return backward_of(context) && input < context->node->input_count && backward_of(context)->inputs[input].is_needed;
}

GEStatus GEContextSetInputGradient(GEContext *context, size_t input, GEValue *value) {
    if (!backward_of(context) || input >= context->node->input_count)
        return ir_record(context->ir,
                         GEContextFail(context, "there is no input %zu for a gradient hook to set", input));
    Side *side = &backward_of(context)->inputs[input];
    if (!side->is_needed) return context->ir->status;
    TRY(ir_record(context->ir, check_operand(context, value)));
    side->gradient = add_cast(context, add_sum_to_shape(context, value, side->value->shape), side->value->dtype);
    return context->ir->status;
}

GEStatus GEGradientNone(GEContext *context) {
    for (size_t i = 0; i < context->node->input_count; i++) {
        const GEValue *x = input(context, i);
        if (x) TRY(GEContextSetInputGradient(context, i, add_zeros(context, x->dtype, x->shape)));
    }
    for (size_t i = 0; backward_of(context) && i < context->node->output_count; i++)
        backward_of(context)->outputs[i].is_needed = false;
    return GE_SUCCESS;
}

/* ---- Helpers of the built-in rules ---- */

GEValue *add_incoming(GEContext *context) { return add_widened(context, GEContextGetOutputGradient(context, 0)); }

GEValue *add_sum_to_shape(GEContext *context, GEValue *x, const GEShape *shape) {
    if (!x || GEShapeEqual(x->shape, shape)) return x;
    int extra = x->shape->rank - shape->rank;
    uint32_t axes = 0;
    for (int axis = 0; axis < MAX(x->shape->rank, shape->rank); axis++) {
        int64_t dim = extra >= 0 && axis >= extra ? shape->dims[axis - extra] : 1;
        REQUIRE_OR_NULL(context, extra >= 0 && (dim == 1 || dim == dim_of(x, axis)),
                        "expected a gradient of shape %s, or one that this broadcasts to, got %s", SHAPE_TEXT(shape),
                        SHAPE_TEXT(x->shape));
        if (dim != dim_of(x, axis)) axes |= axis_bit(axis);
    }
    return add_reshape(context, add_reduction(context, x, FOLD_SUM, axes), shape);
}

GEStatus set_reshaped_gradient(GEContext *context, size_t position, GEValue *value) {
    TRY_ADDED(context);
    if (!GEContextNeedsInputGradient(context, position)) return GE_SUCCESS;
    return GEContextSetInputGradient(context, position, add_regrouped(context, value, input(context, position)->shape));
}

/* A blank node that shares the attributes of the context's. */
static Node *new_relative(GEContext *context, const Op *op, size_t input_count, size_t output_count) {
    Ir *ir = context->ir;
    Node *node = ir->status ? NULL : ir_new_node(ir, op, context->node->origin, input_count, output_count);
    if (!node) return NULL;
    node->attrs = context->node->attrs;
    node->attr_count = context->node->attr_count;
    return node;
}

GEValue *add_relative(GEContext *context, const Relative *relative) {
    const Op *op = registry_find(relative->type);
    if (!op) return ir_record(context->ir, GE_PARAM_INVALID), NULL;
    Node *node = new_relative(context, op, op->info.input_count, 1);
    if (!node || node_add_formats(context->ir, node)) return NULL;
    memcpy(node->inputs, relative->inputs, node->input_count * sizeof *node->inputs);
    if (relative->formats) memcpy(node->formats, relative->formats, (node->input_count + 1) * sizeof *node->formats);
    GEValue *result;
    return ir_add_node(context->ir, node, &result) ? NULL : result;
}

static GEValue **add_results(Ir *ir, Node *node) {
    GEValue **results = ARENA_NEW(&ir->scratch, GEValue *, node->output_count);
    return ir_record(ir, results ? ir_add_node(ir, node, results) : GE_MEMALLOC_FAILED) ? NULL : results;
}

GEValue **add_with_inputs(GEContext *context, GEValue *const *inputs) {
    const Node *like = context->node;
    Node *node = new_relative(context, like->op, like->input_count, like->output_count);
    if (!node) return NULL;
    memcpy(node->inputs, inputs, node->input_count * sizeof *inputs);
    node->port_starts = like->port_starts;
    node->formats = like->formats;
    return add_results(context->ir, node);
}

/* ---- Rebuilding the forward node ---- */

static bool is_count(int64_t count) { return count >= 0 && count <= MOST_PORT_MEMBERS; }

static GEStatus lay_out_ports(GEContext *context, const GEOpInfo *info, uint32_t *starts) {
    Integers sizes = attr_integers(context, "port_sizes");
    REQUIRE(context, sizes.count == info->input_count, "port_sizes must have %zu entries, got %zu", info->input_count,
            sizes.count);
    size_t given[2] = {0};
    for (size_t port = 0; port < sizes.count; port++) {
        bool is_dynamic = info->inputs[port].kind == GE_PORT_DYNAMIC;
        int64_t size = sizes.items[port];
        REQUIRE(context, is_count(size) && (is_dynamic || size <= 1), "input %s cannot have %" PRId64 " members",
                info->inputs[port].name, size);
        starts[port + 1] = starts[port] + (is_dynamic ? (uint32_t)size : 1);
        given[info->inputs[port].is_value ? GRADIENT_VALUES : GRADIENT_X] += (size_t)size;
    }
    for (size_t port = GRADIENT_X; port <= GRADIENT_VALUES; port++)
        REQUIRE(context, given[port] == GEContextGetIrInputInstanceInfo(context, port).count,
                "port_sizes gives input %s %zu members, but it has %zu", context->node->op->info.inputs[port].name,
                given[port], GEContextGetIrInputInstanceInfo(context, port).count);
    return GE_SUCCESS;
}

static GEStatus connect_forward(GEContext *context, Node *forward) {
    const GEOpInfo *info = &forward->op->info;
    const int64_t *sizes = attr_integers(context, "port_sizes").items;
    size_t next[] = {[GRADIENT_X] = 0, [GRADIENT_VALUES] = PORT_START(context->node, GRADIENT_VALUES)};
    if (context->node->formats) TRY(node_add_formats(context->ir, forward));
    for (size_t port = 0; port < info->input_count; port++) {
        for (size_t i = forward->port_starts[port]; i < forward->port_starts[port] + (size_t)sizes[port]; i++) {
            size_t from = next[info->inputs[port].is_value ? GRADIENT_VALUES : GRADIENT_X]++;
            forward->inputs[i] = input(context, from);
            if (forward->formats) forward->formats[i] = GEContextGetInputFormat(context, from);
        }
    }
    return GE_SUCCESS;
}

static GEStatus restore_attrs(GEContext *context, Node *forward) {
    const Node *node = context->node;
    GEAttr *attrs = ARENA_NEW(&context->ir->arena, GEAttr, node->attr_count);
    if (!attrs) return GE_MEMALLOC_FAILED;
    forward->attrs = attrs;
    for (size_t i = 0, skipped = strlen(FORWARD_ATTR_PREFIX); i < node->attr_count; i++) {
        if (strncmp(node->attrs[i].name, FORWARD_ATTR_PREFIX, skipped) != 0) continue;
        GEAttr *attr = &attrs[forward->attr_count++];
        *attr = node->attrs[i];
        attr->name += skipped;
        TRY(attr_conform(&forward->op->info, attr));
    }
    return GE_SUCCESS;
}

static GEStatus make_forward(GEContext *context, Node **out_forward) {
    const char *type = GEContextGetStr(context, "type");
    const Op *op = registry_find(type);
    if (!op) return GE_PARAM_INVALID;
    REQUIRE(context, op->def.gradient && op->role == ROLE_COMPUTE && !op->writes, "%s has no gradient hook", type);
    int64_t outputs = GEContextGetInt(context, "output_count"), fixed = 0;
    for (size_t port = 0; port < op->info.output_count; port++) fixed += op->info.outputs[port].kind != GE_PORT_DYNAMIC;
    REQUIRE(context, is_count(outputs) && ((size_t)fixed < op->info.output_count ? outputs >= fixed : outputs == fixed),
            "%s cannot have %" PRId64 " outputs", type, outputs);

    uint32_t *starts = ARENA_NEW(&context->ir->arena, uint32_t, op->info.input_count + 1);
    TRY(starts ? lay_out_ports(context, &op->info, starts) : GE_MEMALLOC_FAILED);
    Node *forward = *out_forward =
        ir_new_node(context->ir, op, context->node->origin, starts[op->info.input_count], (size_t)outputs);
    if (!forward) return GE_MEMALLOC_FAILED;
    forward->port_starts = starts;
    TRY(connect_forward(context, forward));
    return restore_attrs(context, forward);
}

/* ---- Running the hook ---- */

static GEStatus read_positions(GEContext *context, const char *name, size_t count, size_t end, Integers *out_list) {
    *out_list = attr_integers(context, name);
    REQUIRE(context, out_list->count == count, "%s must have %zu entries, got %zu", name, count, out_list->count);
    for (size_t i = 0; i < count; i++)
        REQUIRE(context, (uint64_t)out_list->items[i] < end, "the entries of %s must be below %zu, got %" PRId64, name,
                end, out_list->items[i]);
    return GE_SUCCESS;
}

/* With no dy, output 0 is the loss, whose gradient is 1. */
static GEStatus seed(GEContext *context, const Node *forward, Side *loss) {
    const GEValue *value = forward->output_count ? loss->value : NULL;
    REQUIRE(context, value, "without dy, output 0 must be the loss");
    REQUIRE(context, value->elements == 1 && is_float(value), "the loss must be one floating-point number, got %s %s",
            GEDataTypeName(value->dtype), SHAPE_TEXT(value->shape));
    loss->gradient = add_reshape(context, add_scalar_like(context, value, 1), value->shape);
    loss->is_needed = true;
    return context->ir->status;
}

static GEStatus take_output_gradients(GEContext *context, const Node *forward, Side *outputs) {
    GEInstanceInfo given = GEContextGetIrInputInstanceInfo(context, GRADIENT_DY);
    Integers positions;
    TRY(read_positions(context, "dy_positions", given.count, forward->output_count, &positions));
    for (size_t i = 0; i < given.count; i++) {
        Side *side = &outputs[positions.items[i]];
        GEValue *dy = input(context, given.start + i);
        const GEValue *y = side->value;
        if (y && !y->is_bounded)
            REQUIRE(context, y->dtype == dy->dtype && GEShapeEqual(y->shape, dy->shape),
                    "expected a gradient of %s %s, got %s %s", GEDataTypeName(y->dtype), SHAPE_TEXT(y->shape),
                    GEDataTypeName(dy->dtype), SHAPE_TEXT(dy->shape));
        side->gradient = dy;
        side->is_needed = takes_gradient(dy);
    }
    return given.count ? GE_SUCCESS : seed(context, forward, outputs);
}

/* The hook sees a copy of the forward node whose outputs have their shapes, even if it was expanded. */
static GEStatus call_hook(Ir *ir, const Node *forward, Backward *backward) {
    Node seen = *forward;
    GEContext context = {ir, &seen, .results = ARENA_NEW(&ir->scratch, GEValue *, seen.output_count)};
    seen.outputs = arena_copy(&ir->scratch, forward->outputs, seen.output_count, sizeof *seen.outputs);
    seen.launch = NULL;
    seen.note = backward;
    if (!context.results || !seen.outputs) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < seen.output_count; i++) {
        const Side *side = &backward->outputs[i];
        if (side->gradient || side->value) seen.outputs[i] = *(side->gradient ? side->gradient : side->value);
    }
    TRY(node_call(&context, seen.op->def.gradient, "the gradient hook"));
    for (size_t i = 0; i < seen.output_count; i++)
        REQUIRE(&context, !backward->outputs[i].is_needed,
                "the loss depends on output %zu, through which its gradient hook passes no gradient", i);
    for (size_t i = 0; i < seen.input_count; i++)
        REQUIRE(&context, !backward->inputs[i].is_needed || backward->inputs[i].gradient,
                "its gradient hook gives no gradient for input %s", node_input_name(&seen, i));
    return GE_SUCCESS;
}

static GEStatus expand_gradient(GEContext *context) {
    Ir *ir = context->ir;
    Node *forward;
    Integers wanted;
    TRY(make_forward(context, &forward));
    TRY(read_positions(context, "dx_positions", context->node->output_count, forward->input_count, &wanted));
    Backward backward = {ARENA_NEW(&ir->scratch, Side, forward->input_count),
                         ARENA_NEW(&ir->scratch, Side, forward->output_count)};
    if (!backward.inputs || !backward.outputs) return GE_MEMALLOC_FAILED;

    bool has_effect = forward->op->def.flags & GE_OP_EFFECT; /* which must not happen twice */
    GEValue **results = has_effect ? NULL : add_results(ir, forward);
    TRY(has_effect ? node_infer(&(GEContext){ir, forward}) : ir->status);
    for (size_t i = 0; results && i < forward->output_count; i++) backward.outputs[i].value = results[i];
    TRY(take_output_gradients(context, forward, backward.outputs));

    bool has_dy = false, needs_dx = false;
    for (size_t i = 0; i < forward->output_count; i++) has_dy |= backward.outputs[i].is_needed;
    for (size_t i = 0; i < wanted.count; i++) {
        GEValue *x = forward->inputs[wanted.items[i]];
        REQUIRE(context, x, "input %" PRId64 " is omitted, so it has no gradient", wanted.items[i]);
        backward.inputs[wanted.items[i]] = (Side){x, .is_needed = takes_gradient(x)};
        needs_dx |= takes_gradient(x);
    }
    if (has_dy && needs_dx) TRY(call_hook(ir, forward, &backward));

    for (size_t i = 0; i < wanted.count; i++) {
        const Side *side = &backward.inputs[wanted.items[i]];
        GEValue *dx = side->gradient ? side->gradient : add_zeros(context, side->value->dtype, side->value->shape);
        TRY(node_add_formats(ir, context->node));
        TRY(GEContextSetOutputFormat(context, i,
                                     GEContextGetInputFormat(&(GEContext){ir, forward}, (size_t)wanted.items[i])));
        TRY(GEContextSetOutput(context, i, dx));
    }
    return GE_SUCCESS;
}

static GEStatus expand_stop_gradient(GEContext *context) { return GEContextSetOutput(context, 0, input(context, 0)); }

const GEOpDef gradient_ops[] = {
    GE_OP_DEF("Gradient", .summary = "The gradients of the inputs of one operator; GEGraphAddGradients adds these.",
              .inputs = "x*, values*, dy*", .outputs = "dx*", .value_inputs = "values",
              .attrs = "type: String, port_sizes: ListInt, output_count: Int, dy_positions: ListInt, "
                       "dx_positions: ListInt",
              .expand = expand_gradient),
    GE_OP_DEF("StopGradient", .summary = "Its input, through which no gradient passes.", .inputs = "x", .outputs = "y",
              .expand = expand_stop_gradient, .gradient = GEGradientNone),
    {0},
};
