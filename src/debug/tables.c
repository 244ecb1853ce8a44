/* The summary and the plan, as text. */
#include "base/platform.h"
#include "debug/listing.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const char *type;
    size_t count, folded;
    double flops;
    UT_hash_handle hh;
} Tally;

typedef struct {
    Arena arena;
    Tally *operators, *kernels;
    size_t nodes, steps, uncompiled;
    double flops, weight_bytes;
    size_t packed_bytes, arena_bytes, scratch_bytes;
} Survey;

static GEStatus tally(Arena *arena, Tally **table, const char *type, bool is_folded, double flops) {
    Tally *entry;
    HASH_FIND_STR(*table, type, entry);
    if (!entry) {
        if (!(entry = ARENA_NEW(arena, Tally, 1))) return GE_MEMALLOC_FAILED;
        entry->type = type;
        HASH_ADD_KEYPTR(hh, *table, type, strlen(type), entry);
        TRY(HASH_STATUS(entry));
    }
    entry->count++;
    entry->folded += is_folded;
    entry->flops += flops;
    return GE_SUCCESS;
}

static GEStatus survey_segment(const Segment *segment, Plan *plan, void *user) {
    Survey *survey = user;
    survey->nodes += segment->nodes.count + segment->controls.count;
    survey->uncompiled += plan ? 0 : segment->nodes.count;
    for (size_t i = 0; i < segment->nodes.count; i++)
        TRY(tally(&survey->arena, &survey->operators, segment->nodes.items[i]->op->def.type,
                  plan && source_is_folded(plan, plan->sources[i]), 0));
    for (size_t i = 0; i < segment->controls.count; i++)
        TRY(tally(&survey->arena, &survey->operators, segment->controls.items[i].node->op->def.type, false, 0));
    for (size_t i = 0; i < segment->constants.count; i++)
        survey->weight_bytes += (double)segment->constants.items[i].tensor->size;
    if (!plan) return GE_SUCCESS;

    ListedStep *steps;
    TRY(list_steps(plan, &survey->arena, &steps));
    for (size_t i = 0; i < plan->step_count; i++) {
        TRY(tally(&survey->arena, &survey->kernels, kernel_name(steps[i].step), false, steps[i].flops));
        survey->flops += steps[i].flops;
    }
    survey->steps += plan->step_count;
    survey->packed_bytes += plan->constant_bytes;
    survey->arena_bytes = MAX(survey->arena_bytes, plan->arena_bytes);
    survey->scratch_bytes = MAX(survey->scratch_bytes, plan->scratch_bytes);
    return GE_SUCCESS;
}

static int by_count(const Tally *a, const Tally *b) { return (a->count < b->count) - (a->count > b->count); }

static void print_tallies(FILE *stream, Tally **table) {
    HASH_SORT(*table, by_count);
    for (const Tally *entry = *table; entry; entry = entry->hh.next) {
        fprintf(stream, "  %6zu  ", entry->count);
        put_text(stream, entry->type, AS_PLAIN);
        if (entry->folded) fprintf(stream, " (%zu folded)", entry->folded);
        if (entry->flops) fprintf(stream, " (%s)", amount(entry->flops, "FLOP").text);
        fputc('\n', stream);
    }
}

static void print_port(FILE *stream, const char *kind, size_t index, const char *name, const GETensorDesc *desc) {
    fprintf(stream, "%s %zu '", kind, index);
    put_text(stream, name, AS_PLAIN);
    fprintf(stream, "': %s\n", desc_to_string(desc).text);
}

/* As some plan was compiled for it, else as declared. */
static const GETensorDesc *input_desc(const LoadedGraph *graph, size_t index) {
    const Program *program = graph->program;
    for (const Segment *segment = program->segments; segment < program->segments + program->segment_count; segment++) {
        const Plan *plan = graph->cached_plans[segment->number];
        for (size_t i = 0; plan && i < segment->inputs.count; i++) {
            Source source = segment->inputs.items[i].source;
            if (source.kind == FROM_INPUT && source.index == index) return &plan->inputs[i].desc;
        }
    }
    return &program->inputs[index].desc;
}

static void print_survey(const LoadedGraph *graph, Survey *survey, FILE *stream) {
    const Program *program = graph->program;
    const Plan *last = graph->cached_plans[program->segments[program->segment_count - 1].number];
    for (size_t i = 0; i < program->input_count; i++)
        print_port(stream, "input", i, program->inputs[i].name, input_desc(graph, i));
    for (size_t i = 0; i < program->output_count; i++)
        print_port(stream, "output", i, program->outputs[i].name,
                   last ? &last->outputs[i].desc : &program->outputs[i].desc);
    for (size_t i = 0; i < graph->store.variables.count; i++) {
        const ProgramPort *port = &graph->store.variables.items[i].port;
        print_port(stream, "variable", i, port->name, &port->desc);
    }
    fprintf(stream, "\n%zu nodes:\n", survey->nodes);
    print_tallies(stream, &survey->operators);
    fprintf(stream, "\n%zu steps:\n", survey->steps);
    print_tallies(stream, &survey->kernels);
    if (survey->uncompiled)
        fprintf(stream, "  %zu nodes are not compiled yet, and count as no work\n", survey->uncompiled);
    GEPlatformInfo platform = platform_describe(&graph->options);
    fprintf(stream, "\nwork:     %s\n", amount(survey->flops, "FLOP").text);
    fprintf(stream, "weights:  %s, and %s as the steps read them\n", amount(survey->weight_bytes, "B").text,
            amount((double)survey->packed_bytes, "B").text);
    fprintf(stream, "each run: %s of arena, %s of scratch\n", amount((double)survey->arena_bytes, "B").text,
            amount((double)survey->scratch_bytes, "B").text);
    fprintf(stream, "platform: %s, threads %zu\n", isa_name(platform.isa), platform.core_count);
}

GEStatus print_summary(const LoadedGraph *graph, FILE *stream) {
    Survey survey = {0};
    GEStatus status = visit_segments(graph, survey_segment, &survey);
    if (!status) print_survey(graph, &survey, stream);
    HASH_CLEAR(hh, survey.operators);
    HASH_CLEAR(hh, survey.kernels);
    arena_free(&survey.arena);
    return status;
}

typedef struct {
    Arena arena;
    FILE *stream;
    const LoadedGraph *graph;
} PlanPrinter;

static void print_step(FILE *stream, const Segment *segment, size_t number, const ListedStep *listed) {
    const Node *step = listed->step, *last = step->tail ? step->tail : step;
    char blocks[96] = "", place[32] = "-";
    for (size_t stage = 0, length = 0; stage < step->launch->stage_count; stage++)
        length += (size_t)sprintf(blocks + length, "%s%zu", stage ? "+" : "", step->launch->blocks[stage]);
    DescString result = {"-"};
    if (last->output_count) {
        Location location = last->outputs->location;
        size_t output = location.base - BASE_FIRST_INPUT - segment->inputs.count;
        if (location.base == BASE_ARENA)
            sprintf(place, "%zu", location.offset);
        else
            sprintf(place, output < segment->outputs.count ? "output %zu" : "variable", output);
        result = desc_to_string(&(GETensorDesc){*last->outputs->shape, GE_FORMAT_ND, last->outputs->dtype});
    }
    fprintf(stream, "%4zu  %-12s %4" PRIu64 " %8s %10s %11s  %-26s ", number, kernel_name(step), step->launch->key,
            blocks, place, listed->flops ? amount(listed->flops, "FLOP").text : "-", result.text);
    put_node_names(stream, listed->nodes, SIZE_MAX, AS_PLAIN);
    fputc('\n', stream);
}

static GEStatus print_segment(const Segment *segment, Plan *plan, void *user) {
    PlanPrinter *printer = user;
    FILE *stream = printer->stream;
    if (printer->graph->store.segment_count > 1) fprintf(stream, "segment %u\n", segment->number);
    ListedStep *steps = NULL;
    if (plan) TRY(list_steps(plan, &printer->arena, &steps));
    if (!plan) fprintf(stream, "      %zu nodes, not compiled yet\n", segment->nodes.count);
    for (size_t i = 0; plan && i < plan->step_count; i++) print_step(stream, segment, i, &steps[i]);
    for (size_t i = 0; i < segment->controls.count; i++) {
        const ProgramNode *node = segment->controls.items[i].node;
        fprintf(stream, "      %s ", node->op->def.type);
        put_text(stream, node->name, AS_PLAIN);
        for (size_t j = 0; j < node->subgraph_count; j++)
            fprintf(stream, "%s%u", j ? ", " : ", whose subgraphs start at segments ",
                    node->subgraphs[j]->segments->number);
        fputc('\n', stream);
    }
    return GE_SUCCESS;
}

GEStatus print_plan(const LoadedGraph *graph, FILE *stream) {
    PlanPrinter printer = {.stream = stream, .graph = graph};
    fprintf(stream, "%4s  %-12s %4s %8s %10s %11s  %-26s %s\n", "step", "kernel", "key", "blocks", "offset", "work",
            "result", "nodes");
    GEStatus status = visit_segments(graph, print_segment, &printer);
    arena_free(&printer.arena);
    return status;
}
