/* Tiling an elementwise node: how each input is read, and what lies where in the scratch. */
#include "ops/elementwise/engine.h"

enum { LONGEST_CHUNK = 2048, WIDEST_ELEMENT = 8 };

static size_t least_common_multiple(size_t a, size_t b) {
    size_t divisor = a;
    for (size_t other = b, rest; other; divisor = other, other = rest) rest = divisor % other;
    return MAX(a / MAX(divisor, 1) * b, 1);
}

static void describe_pattern(const GEValue *value, const GEShape *shape, size_t lanes, Pattern *pattern) {
    size_t stride = 1;
    pattern->size = dtype_size(value->dtype);
    for (int axis = shape->rank - 1, own = value->shape->rank - 1; axis >= 0; axis--, own--) {
        size_t dim = (size_t)shape->dims[axis];
        if (dim == 1) continue;
        bool runs = own >= 0 && value->shape->dims[own] != 1;
        if (pattern->rank && runs == (pattern->strides[pattern->rank - 1] != 0)) {
            pattern->dims[pattern->rank - 1] *= dim;
        } else {
            pattern->dims[pattern->rank] = dim;
            pattern->strides[pattern->rank++] = runs ? stride : 0;
        }
        if (runs) stride *= dim;
    }
    size_t run = MAX(pattern->dims[0], 1);
    pattern->period = least_common_multiple(run, lanes);
    pattern->runs_per_period = pattern->period / run;
    pattern->lanes_over_run = lanes / run;
    for (size_t i = 0; run < lanes && i < COUNT_OF(pattern->lanes); i++)
        pattern->lanes[i] = (int32_t)(pattern->strides[0] ? i % run : i / run);
}

/* A row is read in place if the machine gets whole strips of it, or so many that the ragged end does not matter. */
static int choose_mode(const Engine *engine, const Pattern *pattern) {
    size_t length = pattern->dims[0];
    bool is_long = engine->uses_accumulator ? length >= 6 * engine->strip : length >= engine->strip / 2;
    if (is_long || (length >= 2 * engine->strip && length % (engine->strip / 2) == 0))
        return pattern->strides[0] ? READ_ROW : READ_ROW_SCALAR;
    return READ_BUFFERED;
}

static GEStatus find_broadcasts(GEContext *context, const Group *group, Engine *engine) {
    const Node *node = context->node;
    size_t count = 0;
    for (size_t i = 0; i < node->input_count; i++) count += node->inputs[i]->elements != node->outputs->elements;
    Broadcast *found = ARENA_NEW(&context->ir->scratch, Broadcast, count);
    engine->broadcasts = ARENA_NEW(&context->ir->arena, Broadcast, count);
    if (!found || !engine->broadcasts) return GE_MEMALLOC_FAILED;
    for (uint32_t i = 0, n = 0; i < node->input_count; i++) {
        const GEValue *value = node->inputs[i];
        if (value->elements == node->outputs->elements) continue;
        Pattern *pattern = value->elements > 1 ? ARENA_NEW(&context->ir->arena, Pattern, 1) : NULL;
        if (value->elements > 1 && !pattern) return GE_MEMALLOC_FAILED;
        if (pattern) describe_pattern(value, group->broadcasts[i], context->ir->platform.vector_bytes / 4, pattern);
        found[n++] =
            (Broadcast){i, pattern ? choose_mode(engine, pattern) : READ_SCALAR, 0, dtype_size(value->dtype), pattern};
        engine->scalar_count += !pattern;
    }
    for (unsigned mode = READ_SCALAR; mode <= READ_BUFFERED; mode++)
        for (size_t i = 0; i < count; i++)
            if (found[i].mode == mode) engine->broadcasts[engine->broadcast_count++] = found[i];
    return GE_SUCCESS;
}

/* The buffers should take a small part of the first-level cache. If it can, a chunk holds whole periods of the runs
 * that repeat, so that their buffers are filled once. */
static size_t choose_chunk(const GEContext *context, const Engine *engine) {
    size_t buffers = 1, period = 1;
    for (const Broadcast *each = engine->broadcasts; each < engine->broadcasts + engine->broadcast_count; each++) {
        if (each->mode != READ_BUFFERED) continue;
        buffers++;
        size_t joint = least_common_multiple(period, each->pattern->period);
        if (each->pattern->strides[0] && joint <= LONGEST_CHUNK) period = joint;
    }
    size_t fitting = MIN(context->ir->platform.l1_bytes / 3 / (buffers * sizeof(float)), LONGEST_CHUNK);
    size_t with_strips = least_common_multiple(period, engine->strip);
    size_t unit = with_strips <= LONGEST_CHUNK ? with_strips : period;
    return MAX(fitting / unit, 1) * unit;
}

/* The scratch holds the operands, a cursor for each broadcast input, the slots and the buffers. Returns its size. */
static size_t lay_out_scratch(const GEContext *context, Engine *engine) {
    const Node *node = context->node;
    size_t elements = node->outputs->elements, strip = MIN(engine->strip, round_up(elements, 16));
    engine->chunk = choose_chunk(context, engine);

    engine->cursors_offset = engine->operand_count * sizeof(Operand);
    size_t used = round_up(engine->cursors_offset + engine->broadcast_count * sizeof(Cursor), CACHE_LINE);
    Operand *operand = engine->operands;
    for (size_t i = 0; i < node->input_count; i++) (operand++)->step = dtype_size(node->inputs[i]->dtype);
    for (size_t i = 0; i < node->output_count; i++) (operand++)->step = dtype_size(node->outputs[i].dtype);
    for (size_t i = 0; i < engine->slot_count; i++, used += strip * WIDEST_ELEMENT) (operand++)->address = used;

    for (Broadcast *each = engine->broadcasts; each < engine->broadcasts + engine->broadcast_count; each++) {
        each->buffer_offset = used;
        if (each->mode == READ_BUFFERED) {
            used += round_up(MIN(engine->chunk, elements) * each->size, CACHE_LINE) + CACHE_LINE;
        } else if (each->mode != READ_ROW) {
            engine->operands[each->input].step = 0;
            used += round_up(strip * each->size, CACHE_LINE);
        }
    }
    return used;
}

static bool may_overwrite(const Node *node, size_t output, size_t position) {
    const Engine *engine = node->launch->data;
    const GEValue *from = node->inputs[position], *to = &node->outputs[output];
    return from->elements == to->elements && dtype_size(from->dtype) == dtype_size(to->dtype) &&
           engine->last_read[position] <= engine->stored_at[output];
}

static GEStatus tile_group(GEContext *context, const Group *group) {
    Node *node = context->node;
    Engine engine = {.broadcaster = broadcast_kernels(isa_of(context))};
    TRY(assemble(context, group, &engine));
    const MachineKernels *machine = machine_kernels(isa_of(context));
    engine.run = engine.uses_accumulator ? machine->run : machine->run_loops;
    engine.strip = engine.uses_accumulator ? STRIP_VECTORS * context->ir->platform.vector_bytes / 4 : LOOP_STRIP;
    engine.operand_count = node->input_count + node->output_count + engine.slot_count;
    engine.operands = ARENA_NEW(&context->ir->arena, Operand, engine.operand_count);
    TRY(engine.operands ? find_broadcasts(context, group, &engine) : GE_MEMALLOC_FAILED);
    engine.split = split_work(context, node->outputs->elements, engine.nanoseconds, engine.strip);

    unsigned last = engine.broadcast_count ? engine.broadcasts[engine.broadcast_count - 1].mode : READ_SCALAR;
    GEContextSetTilingKey(context, last == READ_SCALAR ? KEY_FLAT : last <= READ_ROW ? KEY_ROWS : KEY_BUFFERED);
    GEContextSetScratchSize(context, lay_out_scratch(context, &engine));
    GEContextSetBlockDim(context, split_blocks(engine.split));
    node->launch->run_range = engine_run_range;
    node->launch->may_overwrite = may_overwrite;
    return GEContextSetTilingData(context, &engine, sizeof engine);
}

static GEStatus tile_element(GEContext *context) {
    const GEShape *shape = context->node->outputs->shape;
    return tile_group(context, &(Group){&(Member){context->node, {0, 1, 2}}, 1, &(uint32_t){0},
                                        (const GEShape *[]){shape, shape, shape}});
}

static GEStatus tile_fused(GEContext *context) { return tile_group(context, context->node->payload); }

const GEOpDef engine_ops[] = {
    GE_OP_DEF("_Element", .inputs = "x*", .outputs = "y", .tiling = tile_element, .kernel = engine_kernel),
    GE_OP_DEF("_Fused", .inputs = "x*", .outputs = "y*", .tiling = tile_fused, .kernel = engine_kernel),
    {0},
};
