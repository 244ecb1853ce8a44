/* Cuts a program into segments. A node's stage is the number of its segment: the earliest in which its inputs have
 * known shapes, and in which the values that its own shapes depend on are known before the segment runs. */
#include "compiler/draft.h"
#include "graph/attr.h"

typedef struct {
    uint32_t stage;
    bool is_known;    /* its results follow from shapes and constants, so compiling computes them */
    bool is_constant; /* from constants alone */
} Placement;

typedef struct {
    uint32_t slot;               /* or NONE */
    uint32_t local, local_stage; /* its number in the segment that last used it, and that stage plus one */
    bool is_exported, is_read;
} Route;

typedef LIST(uint32_t) Numbers;

typedef struct {
    Draft *draft;
    ProgramStore *store;
    Placement *placements;
    Route *routes;
    Numbers *members, *exports; /* by stage: node numbers, and value numbers */
    uint32_t last_stage;
} Cutter;

static const ProgramNode *producer_of(const Cutter *cutter, uint32_t value) {
    return &cutter->draft->nodes[cutter->draft->values.items[value].producer];
}

static Placement *placement_of(const Cutter *cutter, uint32_t value) {
    return &cutter->placements[cutter->draft->values.items[value].producer];
}

/* The first stage that can read the value. */
static uint32_t stage_after(const Cutter *cutter, uint32_t value, bool needs_value) {
    const ProgramNode *producer = producer_of(cutter, value);
    const Placement *placement = placement_of(cutter, value);
    size_t output = value - producer->first_output;
    bool is_computed = producer->op->computes_shapes && output < producer->op->info.output_count &&
                       producer->op->info.outputs[output].is_computed;
    bool is_late =
        is_control(producer->op) || is_computed || (needs_value && !placement->is_known && !is_source(producer->op));
    return placement->stage + is_late;
}

static void place_node(Cutter *cutter, size_t number) {
    const ProgramNode *node = &cutter->draft->nodes[number];
    const GEOperator *source = cutter->draft->drafts[number].source;
    const Op *op = node->op;
    bool is_pure = op->role == ROLE_CONST ||
                   (op->role == ROLE_COMPUTE && !op->writes && !op->computes_shapes && !(op->def.flags & GE_OP_EFFECT));
    /* Nothing that can fail, compiling included, may come after a write. Effects keep their order too. */
    Placement placement = {op->writes || op->def.flags & GE_OP_EFFECT ? cutter->last_stage : 0, is_pure, is_pure};
    for (size_t port = 0; node->input_count && port < op->info.input_count; port++) {
        for (size_t i = PORT_START(node, port); i < PORT_START(node, port + 1); i++) {
            if (node->inputs[i] == NONE) continue;
            placement.stage =
                MAX(placement.stage, stage_after(cutter, node->inputs[i], op->info.inputs[port].is_value));
            placement.is_known &= placement_of(cutter, node->inputs[i])->is_known || op->def.flags & GE_OP_SHAPE_ONLY;
            placement.is_constant &= placement_of(cutter, node->inputs[i])->is_constant;
            cutter->routes[node->inputs[i]].is_read = true;
        }
    }
    for (size_t i = 0; source && !is_source(op) && i < source->controls.count; i++) {
        uint32_t before = cutter->draft->node_of[source->controls.items[i]->index];
        placement.stage =
            MAX(placement.stage, cutter->placements[before].stage + is_control(cutter->draft->nodes[before].op));
    }
    cutter->placements[number] = placement;
    cutter->last_stage = MAX(cutter->last_stage, placement.stage + (is_control(op) || op->computes_shapes));
}

/* Work on constants goes with its first reader, where it folds, instead of crossing segments on every run. */
static void delay_constants(Cutter *cutter) {
    const Draft *draft = cutter->draft;
    for (size_t number = 0; number < draft->node_count; number++)
        if (cutter->placements[number].is_constant && !draft->nodes[number].is_kept)
            cutter->placements[number].stage = cutter->last_stage;
    for (size_t number = draft->node_count; number--;) {
        const ProgramNode *node = &draft->nodes[number];
        for (size_t i = 0; i < node->input_count; i++) {
            Placement *read = node->inputs[i] == NONE ? NULL : placement_of(cutter, node->inputs[i]);
            if (read && read->is_constant) read->stage = MIN(read->stage, cutter->placements[number].stage);
        }
    }
}

/* The last stage in which the value is at hand without a slot; NONE if it always is. */
static uint32_t home_stage(const Cutter *cutter, uint32_t value) {
    const DraftValue *read = &cutter->draft->values.items[value];
    if (read->variable != NONE) return read->overwriter == NONE ? NONE : cutter->placements[read->overwriter].stage;
    return is_source(producer_of(cutter, value)->op) ? NONE : placement_of(cutter, value)->stage;
}

static bool is_in_slot(const Cutter *cutter, uint32_t value, uint32_t stage) {
    return home_stage(cutter, value) < stage;
}

/* A control node takes only inputs and slots. */
static GEStatus route_value(Cutter *cutter, uint32_t value, uint32_t stage, bool is_for_control) {
    if (value == NONE || cutter->routes[value].is_exported) return GE_SUCCESS;
    const Op *producer = producer_of(cutter, value)->op;
    if (is_control(producer) || producer->role == ROLE_DATA) return GE_SUCCESS;
    if (!is_for_control && !is_in_slot(cutter, value, stage)) return GE_SUCCESS;
    cutter->routes[value].is_exported = true;
    /* A constant's or a variable's first reader may not be its earliest. */
    uint32_t from = home_stage(cutter, value);
    if (is_for_control && (from == NONE || cutter->draft->values.items[value].variable != NONE))
        from = is_source(producer) ? 0 : placement_of(cutter, value)->stage;
    return LIST_PUSH(&cutter->draft->scratch, cutter->exports[from], value);
}

static GEStatus route_values(Cutter *cutter) {
    Draft *draft = cutter->draft;
    for (int for_controls = 1; for_controls >= 0; for_controls--) {
        for (uint32_t number = 0; number < draft->node_count; number++) {
            const ProgramNode *node = &draft->nodes[number];
            uint32_t stage = cutter->placements[number].stage;
            if (is_source(node->op) || node->op->role == ROLE_SAVE || is_control(node->op) != for_controls) continue;
            TRY(LIST_PUSH(&draft->scratch, cutter->members[stage], number));
            for (size_t i = 0; i < node->input_count; i++)
                TRY(route_value(cutter, node->inputs[i], stage, for_controls));
        }
    }
    for (size_t i = 0; i < draft->program->output_count; i++) {
        if (draft->outputs[i].value != NONE) cutter->routes[draft->outputs[i].value].is_read = true;
        TRY(route_value(cutter, draft->outputs[i].value, cutter->last_stage, false));
    }
    return GE_SUCCESS;
}

static Source source_of(const Cutter *cutter, uint32_t value, bool is_from_slot) {
    const DraftValue *read = &cutter->draft->values.items[value];
    if (producer_of(cutter, value)->op->role == ROLE_DATA)
        return (Source){FROM_INPUT, cutter->draft->drafts[read->producer].input_index};
    return is_from_slot ? (Source){FROM_SLOT, cutter->routes[value].slot} : (Source){FROM_VARIABLE, read->variable};
}

static uint32_t define_local(Cutter *cutter, uint32_t stage, uint32_t value) {
    cutter->routes[value].local_stage = stage + 1;
    return cutter->routes[value].local = cutter->draft->program->segments[stage].value_count++;
}

/* Turns a program's value number into the segment's, bringing the value in if need be. */
static GEStatus localise(Cutter *cutter, uint32_t stage, uint32_t *number) {
    uint32_t value = *number;
    if (value == NONE) return GE_SUCCESS;
    if (cutter->routes[value].local_stage == stage + 1) {
        *number = cutter->routes[value].local;
        return GE_SUCCESS;
    }
    Segment *segment = &cutter->draft->program->segments[stage];
    const ProgramNode *producer = producer_of(cutter, value);
    *number = define_local(cutter, stage, value);
    if (producer->op->role == ROLE_CONST) {
        const GETensor *tensor = attr_find(producer->attrs, producer->attr_count, "value")->tensor;
        return LIST_PUSH(&cutter->store->arena, segment->constants, (SegmentConstant){tensor, *number});
    }
    Source source = source_of(cutter, value, is_in_slot(cutter, value, stage));
    return LIST_PUSH(&cutter->store->arena, segment->inputs, (SegmentInput){source, *number});
}

static GEStatus add_member(Cutter *cutter, uint32_t stage, ProgramNode *node) {
    Segment *segment = &cutter->draft->program->segments[stage];
    for (size_t i = 0; i < node->input_count; i++) TRY(localise(cutter, stage, &node->inputs[i]));
    uint32_t first = node->first_output;
    node->first_output = segment->value_count;
    for (uint32_t i = 0; i < node->output_count; i++) define_local(cutter, stage, first + i);
    return LIST_PUSH(&cutter->store->arena, segment->nodes, node);
}

static GEStatus add_control(Cutter *cutter, uint32_t stage, const ProgramNode *node) {
    ProgramStore *store = cutter->store;
    bool *is_output_read = ARENA_NEW(&store->arena, bool, node->output_count);
    Control control = {node, ARENA_NEW(&store->arena, Source, node->input_count), is_output_read, store->slot_count,
                       store->argument_count};
    if (!control.inputs || !is_output_read) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < node->input_count; i++) control.inputs[i] = source_of(cutter, node->inputs[i], true);
    for (uint32_t i = 0; i < node->output_count; i++) {
        cutter->routes[node->first_output + i].slot = store->slot_count + i;
        is_output_read[i] = cutter->routes[node->first_output + i].is_read;
    }
    store->slot_count += node->op->role == ROLE_WHILE ? 2 * node->output_count + 1 : node->output_count;
    store->argument_count += node->input_count;
    return LIST_PUSH(&store->arena, cutter->draft->program->segments[stage].controls, control);
}

static GEStatus add_outputs(Cutter *cutter, uint32_t stage) {
    Draft *draft = cutter->draft;
    Segment *segment = &draft->program->segments[stage];
    bool is_last = stage == cutter->last_stage;
    segment->first_slot = cutter->store->slot_count;
    for (size_t i = 0; i < (is_last ? draft->program->output_count : cutter->exports[stage].count); i++) {
        SegmentOutput output =
            is_last ? draft->outputs[i] : (SegmentOutput){cutter->exports[stage].items[i], GE_FORMAT_ND};
        if (!is_last) cutter->routes[output.value].slot = cutter->store->slot_count++;
        TRY(localise(cutter, stage, &output.value));
        TRY(LIST_PUSH(&cutter->store->arena, segment->outputs, output));
    }
    return GE_SUCCESS;
}

/* An input is keyed if a value input needs it, directly or through what compiling computes. */
static GEStatus mark_keyed_inputs(Cutter *cutter, Segment *segment) {
    bool *is_needed = ARENA_NEW(&cutter->draft->scratch, bool, segment->value_count);
    if (!is_needed) return GE_MEMALLOC_FAILED;
    for (size_t n = segment->nodes.count; n--;) {
        const ProgramNode *node = segment->nodes.items[n];
        bool needs_all = false;
        for (size_t i = 0; i < node->output_count; i++) needs_all |= is_needed[node->first_output + i];
        needs_all &= !(node->op->def.flags & GE_OP_SHAPE_ONLY);
        for (size_t port = 0; port < node->op->info.input_count; port++)
            for (size_t i = PORT_START(node, port); i < PORT_START(node, port + 1); i++)
                if (node->inputs[i] != NONE)
                    is_needed[node->inputs[i]] |= needs_all || node->op->info.inputs[port].is_value;
    }
    for (size_t i = 0; i < segment->inputs.count; i++)
        segment->inputs.items[i].is_keyed = is_needed[segment->inputs.items[i].value];
    return GE_SUCCESS;
}

static GEStatus build_segment(Cutter *cutter, uint32_t stage) {
    Segment *segment = &cutter->draft->program->segments[stage];
    const Numbers *members = &cutter->members[stage];
    size_t writes = 0;
    segment->number = cutter->store->segment_count++;
    TRY(LIST_RESERVE(&cutter->store->arena, segment->nodes, members->count));
    for (size_t i = 0; i < members->count; i++) {
        ProgramNode *node = &cutter->draft->nodes[members->items[i]];
        writes += node->op->writes ? node->output_count : 0;
        if (!is_control(node->op)) TRY(add_member(cutter, stage, node));
    }
    TRY(add_outputs(cutter, stage));
    for (size_t i = 0; i < members->count; i++) {
        const ProgramNode *node = &cutter->draft->nodes[members->items[i]];
        if (is_control(node->op)) TRY(add_control(cutter, stage, node));
    }
    size_t bases = BASE_FIRST_INPUT + segment->inputs.count + segment->outputs.count + writes;
    cutter->store->most_bases = MAX(cutter->store->most_bases, bases);
    return mark_keyed_inputs(cutter, segment);
}

GEStatus cut_into_segments(Draft *draft) {
    Program *program = draft->program;
    Cutter cutter = {draft, program->store, ARENA_NEW(&draft->scratch, Placement, draft->node_count),
                     ARENA_NEW(&draft->scratch, Route, draft->values.count)};
    if (!cutter.placements || !cutter.routes) return GE_MEMALLOC_FAILED;
    for (size_t number = 0; number < draft->node_count; number++) place_node(&cutter, number);
    if (cutter.last_stage) delay_constants(&cutter);

    program->segment_count = cutter.last_stage + 1;
    program->segments = ARENA_NEW(&program->store->arena, Segment, program->segment_count);
    cutter.members = ARENA_NEW(&draft->scratch, Numbers, program->segment_count);
    cutter.exports = ARENA_NEW(&draft->scratch, Numbers, program->segment_count);
    TRY(program->segments && cutter.members && cutter.exports ? route_values(&cutter) : GE_MEMALLOC_FAILED);
    for (uint32_t stage = 0; stage <= cutter.last_stage; stage++) TRY(build_segment(&cutter, stage));
    return GE_SUCCESS;
}
