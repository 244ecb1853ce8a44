/* Graphviz pictures. To stay readable they leave out constants, whose shapes stand in the boxes that read them, and
 * draw only the first few of many parallel branches. */
#include "compiler/passes.h"
#include "debug/listing.h"

enum { LONGEST_NAME = 40, MOST_TYPES = 5, MOST_TOOLTIP_NAMES = 32, MOST_TWINS = 4 };

/* What gives a value: a box, by its number, or nothing that is drawn (0). */
typedef struct {
    size_t box;
    const GEShape *shape; /* NULL if it is not known */
    bool is_weight;
} End;

/* Twins have the same type and the same input boxes. A box is listed among the readers of its newest input. */
typedef struct {
    uint64_t signature;
    size_t newest_reader, next_reader;
    size_t earlier_twins, undrawn_twins;
} Box;

typedef struct {
    const LoadedGraph *graph;
    FILE *stream;
    bool shows_steps;
    Arena arena;
    size_t box_count, folded_count;
    LIST(Box) boxes; /* by number */
    End *slots, *variables;
    LIST(End) inputs; /* of the box that comes next */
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
    if (!from.box) return;
    fprintf(picture->stream, "n%zu -> n%zu [label=\" %s\"]\n", from.box, to,
            from.shape ? GEShapeToString(from.shape).text : "");
}

static End end_of(const Picture *picture, const End *inputs, Source source) {
    return (source.kind == FROM_INPUT  ? inputs
            : source.kind == FROM_SLOT ? picture->slots
                                       : picture->variables)[source.index];
}

/* Finds the box for something of that type with picture->inputs: a twin that stands for it, or the next new one. Once a
 * box stands for several, so do its readers. */
static GEStatus choose_box(Picture *picture, const char *type, size_t *out_box) {
    *out_box = picture->box_count + 1;
    TRY(LIST_RESERVE(&picture->arena, picture->boxes, *out_box + 1));
    Box *boxes = picture->boxes.items;
    uint64_t signature = (uintptr_t)type;
    size_t newest = 0;
    bool follows_several = false;
    for (size_t i = 0; i < picture->inputs.count; i++) {
        size_t input = picture->inputs.items[i].box;
        signature = signature * UINT64_C(0x9E3779B97F4A7C15) + input;
        newest = MAX(newest, input);
        follows_several |= boxes[input].undrawn_twins != 0;
    }
    if (!newest) return GE_SUCCESS;
    size_t twin = boxes[newest].newest_reader;
    while (twin && boxes[twin].signature != signature) twin = boxes[twin].next_reader;
    size_t twins = twin ? boxes[twin].earlier_twins + 1 : 0;
    if (twin && (follows_several || twins == MOST_TWINS)) {
        boxes[ *out_box = twin].undrawn_twins++;
        return GE_SUCCESS;
    }
    boxes[*out_box] = (Box){signature, .next_reader = boxes[newest].newest_reader, .earlier_twins = twins};
    boxes[newest].newest_reader = *out_box;
    return GE_SUCCESS;
}

/* Ends the tooltip of the latest box, and draws its edges. */
static void close_box(const Picture *picture) {
    fputs("\"]\n", picture->stream);
    for (size_t i = 0; i < picture->inputs.count; i++) draw_edge(picture, picture->inputs.items[i], picture->box_count);
}

static GEStatus draw_node(Picture *picture, const ProgramNode *node, const End *values, size_t *out_box) {
    picture->inputs.count = 0;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NONE) TRY(LIST_PUSH(&picture->arena, picture->inputs, values[node->inputs[i]]));
    TRY(choose_box(picture, node->op->def.type, out_box));
    if (*out_box <= picture->box_count) return GE_SUCCESS;
    open_box(picture, plain_type(node->op->def.type));
    put_name_line(picture, node->name);
    for (size_t i = 0, shown = 0; i < picture->inputs.count && shown < MOST_TYPES; i++) {
        const End *input = &picture->inputs.items[i];
        if (input->is_weight && input->shape->rank)
            fprintf(picture->stream, "%s%s", shown++ ? " " : "\\n", GEShapeToString(input->shape).text);
    }
    fputs("\", tooltip=\"", picture->stream);
    put_text(picture->stream, node->name, AS_DOT);
    close_box(picture);
    return GE_SUCCESS;
}

/* `values` starts with the segment's inputs. */
static GEStatus draw_nodes(Picture *picture, const Segment *segment, const Plan *plan, End *values, End *out_results) {
    for (size_t i = 0; i < segment->constants.count; i++)
        values[segment->constants.items[i].value] = (End){0, &segment->constants.items[i].tensor->desc.shape, true};
    for (size_t n = 0; n < segment->nodes.count; n++) {
        const ProgramNode *node = segment->nodes.items[n];
        const Node *source = plan ? plan->sources[n] : NULL;
        bool is_hidden = source && source_is_folded(plan, source);
        size_t box = 0;
        if (!is_hidden) TRY(draw_node(picture, node, values, &box));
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
    put_node_names(stream, listed->nodes, MOST_TOOLTIP_NAMES, AS_DOT);
    close_box(picture);
}

/* Of the steps that work in place on an output's memory, the last gives it. */
static void mark_results(const Segment *segment, const Plan *plan, const ListedStep *listed, size_t box, End *results) {
    for (Node *const *part = listed->parts; *part; part++) {
        for (size_t i = 0; i < (*part)->output_count; i++) {
            size_t output = (*part)->outputs[i].location.base - BASE_FIRST_INPUT - segment->inputs.count;
            if (output < segment->outputs.count) results[output] = (End){box, &plan->outputs[output].desc.shape};
        }
    }
}

static GEStatus draw_steps(Picture *picture, const Segment *segment, Plan *plan, const End *values, End *out_results) {
    ListedStep *steps;
    size_t *boxes = ARENA_NEW(&picture->arena, size_t, plan->step_count);
    TRY(boxes ? list_steps(plan, &picture->arena, &steps) : GE_MEMALLOC_FAILED);
    for (size_t step = 0; step < plan->step_count; step++) {
        const ListedStep *listed = &steps[step];
        picture->inputs.count = 0;
        for (Node *const *part = listed->parts; *part; part++) {
            for (size_t i = 0; i < (*part)->input_count; i++) {
                GEValue *input = (*part)->inputs[i];
                const ListedStep *before = input ? step_of(plan, input) : NULL;
                size_t number = input ? input->location.base - BASE_FIRST_INPUT : SIZE_MAX;
                if (before == listed || (!before && number >= segment->inputs.count)) continue;
                End from =
                    before ? (End){boxes[before - steps], input->shape} : values[segment->inputs.items[number].value];
                TRY(LIST_PUSH(&picture->arena, picture->inputs, from));
            }
        }
        TRY(choose_box(picture, kernel_name(listed->step), &boxes[step]));
        if (boxes[step] > picture->box_count) draw_step(picture, listed);
        mark_results(segment, plan, listed, boxes[step], out_results);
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
    for (size_t box = 0; box < picture->boxes.capacity; box++) {
        size_t others = picture->boxes.items[box].undrawn_twins;
        if (others) fprintf(picture->stream, "n%zu [peripheries=2, xlabel=\"and %zu alike\"]\n", box, others);
    }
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
