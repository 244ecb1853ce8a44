/* Graphviz pictures. To stay readable they leave out constants, whose shapes stand in the boxes that read them. */
#include "compiler/passes.h"
#include "debug/listing.h"

enum { LONGEST_NAME = 40, MOST_TYPES = 5 };

/* What gives a value: a box, by its number, or nothing that is drawn (0). */
typedef struct {
    size_t box;
    const GEShape *shape; /* NULL if it is not known */
    bool is_weight;
} End;

typedef struct {
    const LoadedGraph *graph;
    FILE *stream;
    bool shows_steps;
    Arena arena;
    size_t box_count, folded_count;
    End *slots, *variables;
} Picture;

static const char *colour_of(const char *type) {
    static const struct {
        const char *colour, *words[8];
    } families[] = {
        {"#bcd7f5", {"Conv", "MatMul", "Gemm", "Attention", "Einsum", "LSTM", "GRU"}},
        {"#c9e8c4", {"Norm", "Softmax", "Reduce", "Pool"}},
        {"#e6e6e6", {"Transpose", "Permute", "Strided", "Reshape", "queeze", "Copy", "Identity"}},
    };
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const char *const *word = families[i].words; *word; word++)
            if (strstr(type, *word)) return families[i].colour;
    return "#fde9b8";
}

static const char *plain_type(const char *type) {
    return strncmp(type, "Onnx", 4) ? type + (type[0] == '_') : type + 4;
}

/* Leaves the label open after its first line. */
static size_t open_box(Picture *picture, const char *type) {
    fprintf(picture->stream, "n%zu [fillcolor=\"%s\", label=\"", ++picture->box_count, colour_of(type));
    put_text(picture->stream, type, AS_DOT);
    return picture->box_count;
}

static void put_name_line(const Picture *picture, const char *name) {
    fputs("\\n", picture->stream);
    put_short_text(picture->stream, name, LONGEST_NAME, AS_DOT);
}

static size_t draw_port(Picture *picture, const char *name, const char *shape) {
    fprintf(picture->stream, "n%zu [shape=%s, fillcolor=white, label=\"", ++picture->box_count, shape);
    put_short_text(picture->stream, name, LONGEST_NAME, AS_DOT);
    fputs("\"]\n", picture->stream);
    return picture->box_count;
}

static void draw_edge(const Picture *picture, End from, size_t to) {
    if (!from.box || from.box == to) return;
    fprintf(picture->stream, "n%zu -> n%zu [label=\" %s\"]\n", from.box, to,
            from.shape ? GEShapeToString(from.shape).text : "");
}

static End end_of(const Picture *picture, const End *inputs, Source source) {
    return (source.kind == FROM_INPUT  ? inputs
            : source.kind == FROM_SLOT ? picture->slots
                                       : picture->variables)[source.index];
}

static size_t draw_node(Picture *picture, const ProgramNode *node, const End *values) {
    size_t box = open_box(picture, plain_type(node->op->def.type));
    put_name_line(picture, node->name);
    for (size_t i = 0, shown = 0; i < node->input_count && shown < MOST_TYPES; i++) {
        const End *input = node->inputs[i] == NONE ? NULL : &values[node->inputs[i]];
        if (input && input->is_weight && input->shape->rank)
            fprintf(picture->stream, "%s%s", shown++ ? " " : "\\n", GEShapeToString(input->shape).text);
    }
    fputs("\", tooltip=\"", picture->stream);
    put_text(picture->stream, node->name, AS_DOT);
    fputs("\"]\n", picture->stream);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NONE) draw_edge(picture, values[node->inputs[i]], box);
    return box;
}

/* `values` starts with the segment's inputs. */
static GEStatus draw_nodes(Picture *picture, const Segment *segment, const Plan *plan, End *values, End *out_results) {
    for (size_t i = 0; i < segment->constants.count; i++)
        values[segment->constants.items[i].value] = (End){0, &segment->constants.items[i].tensor->desc.shape, true};
    for (size_t n = 0; n < segment->nodes.count; n++) {
        const ProgramNode *node = segment->nodes.items[n];
        const Node *source = plan ? plan->sources[n] : NULL;
        bool is_hidden = source && source_is_folded(plan, source);
        size_t box = is_hidden ? 0 : draw_node(picture, node, values);
        picture->folded_count += is_hidden;
        for (size_t i = 0; i < node->output_count; i++) {
            const GEValue *output = source ? &source->outputs[i] : NULL;
            values[node->first_output + i] = (End){box, output ? output->shape : NULL,
                                                   is_hidden && output && dtype_in(output->dtype, GE_DTYPES_FLOAT)};
        }
    }
    for (size_t i = 0; i < segment->outputs.count; i++)
        if (segment->outputs.items[i].value != NONE) out_results[i] = values[segment->outputs.items[i].value];
    return GE_SUCCESS;
}

static void draw_step(Picture *picture, const ListedStep *listed) {
    FILE *stream = picture->stream;
    size_t count = listed->nodes.count;
    open_box(picture, kernel_name(listed->step));
    if (listed->flops) fprintf(stream, ", %s", amount(listed->flops, "FLOP").text);
    if (count) put_name_line(picture, listed->nodes.items[0].name);
    for (size_t i = 1; i < MIN(count, MOST_TYPES + 1); i++) {
        fputs(i > 1 ? " + " : "\\n+ ", stream);
        put_text(stream, plain_type(listed->nodes.items[i].type), AS_DOT);
    }
    if (count > MOST_TYPES + 1) fprintf(stream, " + %zu more", count - MOST_TYPES - 1);
    fputs("\", tooltip=\"", stream);
    put_node_names(stream, listed->nodes, 32, AS_DOT);
    fputs("\"]\n", stream);
}

static GEStatus draw_steps(Picture *picture, const Segment *segment, Plan *plan, const End *values, End *out_results) {
    ListedStep *steps;
    TRY(list_steps(plan, &picture->arena, &steps));
    size_t first_box = picture->box_count + 1, first_output = BASE_FIRST_INPUT + segment->inputs.count;
    for (size_t n = 0; n < 3 * plan->step_count; n++) {
        const Node *node = STEP_NODES(plan->steps[n / 3])[n % 3];
        size_t box = first_box + n / 3;
        if (n % 3 == 0) draw_step(picture, &steps[n / 3]);
        for (size_t i = 0; node && i < node->input_count; i++) {
            GEValue *input = node->inputs[i];
            if (!input) continue;
            const ListedStep *before = step_of(plan, input);
            size_t number = input->location.base - BASE_FIRST_INPUT;
            if (before)
                draw_edge(picture, (End){first_box + (size_t)(before - steps), input->shape}, box);
            else if (number < segment->inputs.count)
                draw_edge(picture, values[segment->inputs.items[number].value], box);
        }
        /* Of the steps that work in place on an output's memory, the last gives it. */
        for (size_t i = 0; node && i < node->output_count; i++) {
            size_t output = node->outputs[i].location.base - first_output;
            if (output < segment->outputs.count) out_results[output] = (End){box, &plan->outputs[output].desc.shape};
        }
    }
    return GE_SUCCESS;
}

static GEStatus draw_program(Picture *picture, const Program *program);

static GEStatus draw_control(Picture *picture, const Control *control, const End *inputs) {
    const ProgramNode *node = control->node;
    size_t box = open_box(picture, node->op->def.type);
    put_name_line(picture, node->name);
    fputs("\", shape=hexagon]\n", picture->stream);
    for (size_t i = 0; i < node->input_count; i++) draw_edge(picture, end_of(picture, inputs, control->inputs[i]), box);
    for (size_t i = 0; i < node->output_count; i++) picture->slots[control->first_slot + i] = (End){box};
    for (size_t i = 0; i < node->subgraph_count; i++) {
        size_t first = picture->box_count + 1;
        fprintf(picture->stream, "subgraph cluster%zu_%zu {\nstyle=dashed\nlabel=\"%s\"\n", box, i,
                node->op->info.subgraphs[MIN(i, node->op->info.subgraph_count - 1)].name);
        TRY(draw_program(picture, node->subgraphs[i]));
        fputs("}\n", picture->stream);
        if (picture->box_count >= first)
            fprintf(picture->stream, "n%zu -> n%zu [style=dashed, lhead=cluster%zu_%zu]\n", box, first, box, i);
    }
    return GE_SUCCESS;
}

static GEStatus draw_segment(Picture *picture, const Segment *segment, const End *inputs, End *out_results) {
    Plan *plan = picture->graph->cached_plans[segment->number];
    End *values = ARENA_NEW(&picture->arena, End, segment->value_count);
    if (!values) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < segment->inputs.count; i++) {
        End *value = &values[segment->inputs.items[i].value];
        *value = end_of(picture, inputs, segment->inputs.items[i].source);
        if (plan) value->shape = &plan->inputs[i].desc.shape;
    }
    TRY(plan && picture->shows_steps ? draw_steps(picture, segment, plan, values, out_results)
                                     : draw_nodes(picture, segment, plan, values, out_results));
    for (size_t i = 0; i < segment->controls.count; i++)
        TRY(draw_control(picture, &segment->controls.items[i], inputs));
    return GE_SUCCESS;
}

static GEStatus draw_program(Picture *picture, const Program *program) {
    End *inputs = ARENA_NEW(&picture->arena, End, program->input_count);
    End *outputs = ARENA_NEW(&picture->arena, End, program->output_count);
    if (!inputs || !outputs) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < program->input_count; i++)
        if (*program->inputs[i].name) inputs[i].box = draw_port(picture, program->inputs[i].name, "ellipse");
    for (size_t i = 0; i < program->segment_count; i++) {
        const Segment *segment = &program->segments[i];
        TRY(draw_segment(picture, segment, inputs,
                         i + 1 < program->segment_count ? picture->slots + segment->first_slot : outputs));
    }
    for (size_t i = 0; i < program->output_count; i++)
        draw_edge(picture, outputs[i], draw_port(picture, program->outputs[i].name, "ellipse"));
    return GE_SUCCESS;
}

static GEStatus draw_graph(Picture *picture) {
    const ProgramStore *store = &picture->graph->store;
    picture->slots = ARENA_NEW(&picture->arena, End, store->slot_count);
    picture->variables = ARENA_NEW(&picture->arena, End, store->variables.count);
    if (!picture->slots || !picture->variables) return GE_MEMALLOC_FAILED;
    fputs("strict digraph {\ngraph [fontname=Helvetica, labelloc=t, compound=true, ranksep=0.2, nodesep=0.3, "
          "nslimit=20]\n"
          "node [fontname=Helvetica, fontsize=10, shape=box, style=\"filled,rounded\", color=gray50, height=0.3]\n"
          "edge [fontname=Helvetica, fontsize=9, fontcolor=gray30, color=gray40, arrowsize=0.6]\n",
          picture->stream);
    for (size_t i = 0; i < store->variables.count; i++)
        picture->variables[i].box = draw_port(picture, store->variables.items[i].port.name, "cylinder");
    TRY(draw_program(picture, picture->graph->program));
    fprintf(picture->stream, "label=\"%s optimisation", picture->shows_steps ? "After" : "Before");
    if (picture->folded_count)
        fprintf(picture->stream, "\\n(without %zu nodes that give constants)", picture->folded_count);
    fputs("\"\n}\n", picture->stream);
    return GE_SUCCESS;
}

static GEStatus print_dot(Picture picture) {
    GEStatus status = draw_graph(&picture);
    arena_free(&picture.arena);
    return status;
}

GEStatus print_dot_before(const LoadedGraph *graph, FILE *stream) { return print_dot((Picture){graph, stream, false}); }
GEStatus print_dot_after(const LoadedGraph *graph, FILE *stream) { return print_dot((Picture){graph, stream, true}); }
