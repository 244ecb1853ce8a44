#include "debug/listing.h"

#include "compiler/passes.h"
#include "ops/conv/internal.h"
#include "ops/elementwise/engine.h"

static GEStatus visit_program(const LoadedGraph *graph, const Program *program, SegmentVisitor visit, void *user) {
    for (const Segment *segment = program->segments; segment < program->segments + program->segment_count; segment++) {
        TRY(visit(segment, graph->cached_plans[segment->number], user));
        for (size_t i = 0; i < segment->controls.count; i++) {
            const ProgramNode *node = segment->controls.items[i].node;
            for (size_t j = 0; j < node->subgraph_count; j++)
                TRY(visit_program(graph, node->subgraphs[j], visit, user));
        }
    }
    return GE_SUCCESS;
}

GEStatus visit_segments(const LoadedGraph *graph, SegmentVisitor visit, void *user) {
    return visit_program(graph, graph->program, visit, user);
}

/* ---- Cost ---- */

static bool has_type(const Node *node, const char *type) { return !strcmp(node->op->def.type, type); }

static double integer_attr(const Node *node, const char *name) {
    const GEAttr *attr = node_attr(node, name);
    return attr ? (double)attr->integer : 0;
}

static double conv_flops(const Node *node) {
    size_t count = node_attr(node, "convs")->count * sizeof(int64_t) / sizeof(Conv);
    double flops = 0;
    for (const Conv *conv = convs_of(node); conv < convs_of(node) + count; conv++) {
        size_t pixels = conv->is_transposed ? (size_t)conv->batch * CONV_PRODUCT(conv, input) : conv_pixels(conv);
        flops += 2.0 * (double)pixels * (double)conv_y_channels(conv) * (double)conv_depth(conv);
    }
    return flops;
}

static double attention_flops(const Node *node) {
    const GEAttr *sizes = node_attr(node, "sizes");
    double value_size = (double)sizes->integers[sizes->count - 1], rows = (double)node->outputs->elements / value_size;
    return 2 * rows * integer_attr(node, "keys") * (integer_attr(node, "key_size") + value_size);
}

/* By the plain formula, where a multiply-add is two and any other function of an element is one. */
static double flops_of(const Node *node) {
    const Group *group = node->payload;
    double elements = node->output_count ? (double)node->outputs->elements : 0, flops = 0;
    for (size_t i = 0; group && i < group->member_count; i++) flops += flops_of(group->members[i].node);
    if (group || node->op->def.type[0] != '_') return flops;
    if (node->op->role == ROLE_ELEMENT) return node->opcode == ELEMENT_COPY ? 0 : elements;
    if (node_attr(node, "convs")) return conv_flops(node);
    if (has_type(node, "_MatMul")) return 2 * elements * integer_attr(node, "depth");
    if (has_type(node, "_ByteMatMul")) return 2 * elements * (double)dim_of(node->inputs[0], -1);
    if (has_type(node, "_Attention")) return attention_flops(node);
    static const struct {
        const char *type;
        int each; /* element of input 0 */
    } passes[] = {{"_Reduce", 1}, {"_Scan", 1}, {"_Pool", 1}, {"_Softmax", 5}, {"_Normalize", 7}};
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        if (has_type(node, passes[i].type)) return passes[i].each * (double)node->inputs[0]->elements;
    return 0;
}

static void measure(const Plan *plan, ListedStep *listed) {
    for (Node *const *part = listed->parts; *part; part++) {
        const Node *node = *part;
        listed->flops += flops_of(node);
        /* A lookup reads only as much of its table as it gives. */
        for (size_t i = 0; i < node->input_count; i++) {
            GEValue *input = !i && has_type(node, "_Gather") ? node->outputs : node->inputs[i];
            bool is_inner = node->inputs[i] && step_of(plan, node->inputs[i]) == listed;
            if (input) listed->bytes += is_inner ? -(double)value_bytes(input) : (double)value_bytes(input);
        }
        for (size_t i = 0; i < node->output_count; i++) listed->bytes += (double)value_bytes(&node->outputs[i]);
    }
}

/* ---- Whose work a step does. A node's note is its ListedStep. ---- */

const ListedStep *step_of(const Plan *plan, GEValue *value) {
    const Node *producer = running_producer(&plan->ir, resolved(value));
    return producer ? producer->note : NULL;
}

static void claim_nodes(ListedStep *listed, Node *step) {
    Node **parts = STEP_NODES(step), **next = listed->parts;
    listed->step = step;
    for (size_t n = 0; n < NODES_PER_STEP; n++) {
        if (!parts[n]) continue;
        const Group *group = parts[n]->payload;
        *next++ = parts[n];
        parts[n]->note = listed;
        for (size_t i = 0; group && i < group->member_count; i++) ((Node *)group->members[i].node)->note = listed;
    }
}

/* The step that a rewrite made of the node. It may stand behind a change of layout. */
static void *heir_of(const Node *node) {
    const Node *heir = node->outputs->replacement->producer;
    while (heir && (heir->op->role == ROLE_VIEW || has_type(heir, "_Permute")) && heir->inputs[0]->producer &&
           heir->inputs[0]->producer->origin == node->origin)
        heir = heir->inputs[0]->producer;
    return heir ? heir->note : NULL;
}

static bool is_absorbed(const Node *node) { return node && !node->is_live && !node->outputs->is_constant; }

/* What a rewrite absorbed belongs to the step that replaced it, or that replaced its reader. */
static void claim_absorbed_nodes(Node **nodes, size_t count) {
    for (size_t n = count; n--;) {
        Node *node = nodes[n];
        if (!is_absorbed(node)) continue;
        if (node->outputs->replacement) node->note = heir_of(node);
        for (size_t i = 0; node->note && i < node->input_count; i++) {
            Node *before = node->inputs[i] ? node->inputs[i]->producer : NULL;
            if (is_absorbed(before)) before->note = node->note;
        }
    }
}

static GEStatus add_node(Arena *arena, ListedStep *listed, const Node *source) {
    /* The nodes of one origin lie together, unless a rewrite has moved them a little. */
    enum { FARTHEST_MOVE = 64 };
    for (size_t i = listed->nodes.count, back = 0; i-- && back < FARTHEST_MOVE; back++)
        if (listed->nodes.items[i].name == source->name) return GE_SUCCESS;
    return LIST_PUSH(arena, listed->nodes, (UserNode){source->name, source->op->def.type});
}

GEStatus list_steps(Plan *plan, Arena *arena, ListedStep **out_steps) {
    ListedStep *steps = *out_steps = ARENA_NEW(arena, ListedStep, plan->step_count);
    NodeList nodes = {0};
    if (!steps) return GE_MEMALLOC_FAILED;
    FOR_EACH_NODE (node, &plan->ir) {
        node->note = NULL;
        TRY(LIST_PUSH(arena, nodes, node));
    }
    for (size_t i = 0; i < plan->step_count; i++) claim_nodes(&steps[i], plan->steps[i]);
    claim_absorbed_nodes(nodes.items, nodes.count);
    for (size_t n = 0; n < nodes.count; n++) {
        const Node *node = nodes.items[n];
        bool is_layout = !node->is_live && (node->op->role == ROLE_VIEW || has_type(node, "_Permute"));
        if (node->note && !is_layout) TRY(add_node(arena, node->note, node->origin));
    }
    for (size_t i = 0; i < plan->step_count; i++) measure(plan, &steps[i]);
    return GE_SUCCESS;
}

const char *kernel_name(const Node *step) {
    const char *type = step->op->def.type;
    if (step->op->role == ROLE_ELEMENT && step->opcode == ELEMENT_COPY) return "Copy";
    return step->payload || step->op->role == ROLE_ELEMENT ? "Elementwise" : type + (type[0] == '_');
}

void put_node_names(FILE *stream, UserNodes nodes, size_t most, Markup markup) {
    size_t count = nodes.count;
    for (size_t i = 0; i < count; i++) {
        if (i) fputs(" + ", stream);
        if (count > most && i == most - 1) fprintf(stream, "%zu more + ", count - most), i = count - 1;
        put_text(stream, nodes.items[i].name, markup);
    }
}

bool source_is_folded(const Plan *plan, const Node *source) {
    return plan->ir.options->constant_folding && source->output_count && source->outputs->is_constant;
}
