/* Tiling and running an elementwise node: blocks of the flat index, cut into chunks where inputs are broadcast. */
#include "ops/elementwise/engine.h"

#include "ir/launch.h"

enum { LONGEST_CHUNK = 2048, WIDEST_ELEMENT = 8 };

/* Where a broadcast input is during a run, and what its buffer holds. */
typedef struct {
    size_t row, column, count, repeats_until;
    size_t plane_start, plane_end, plane_offset; /* the rows of one plane, and the input's element under the first */
} Cursor;

/* ---- Tiling ---- */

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
    size_t with_strips = least_common_multiple(period, engine->strip),
           unit = with_strips <= LONGEST_CHUNK ? with_strips : period;
    return MAX(fitting / unit, 1) * unit;
}

/* The scratch holds the operands, a cursor for each broadcast input, the slots and the buffers. Returns its size. */
static size_t lay_out_scratch(const GEContext *context, Engine *engine) {
    const Node *node = context->node;
    size_t elements = node->outputs->elements, strip = MIN(engine->strip, round_up(elements, 16));
    engine->chunk = choose_chunk(context, engine);

    engine->cursors_offset = engine->operand_count * sizeof(Operand);
    size_t used = round_up(engine->cursors_offset + engine->broadcast_count * sizeof(Cursor), CACHE_LINE);
    for (size_t i = 0; i < engine->operand_count; i++) {
        bool is_slot = i >= node->input_count + node->output_count;
        const GEValue *value = is_slot                 ? NULL
                               : i < node->input_count ? node->inputs[i]
                                                       : &node->outputs[i - node->input_count];
        engine->operands[i] = is_slot ? (Operand){used, 0} : (Operand){0, dtype_size(value->dtype)};
        if (is_slot) used += strip * WIDEST_ELEMENT;
    }
    for (Broadcast *each = engine->broadcasts; each < engine->broadcasts + engine->broadcast_count; each++) {
        size_t length = each->mode <= READ_ROW_SCALAR ? strip
                        : each->mode == READ_ROW      ? 0
                                                      : MIN(engine->chunk, elements);

        if (each->mode <= READ_ROW_SCALAR) engine->operands[each->input].step = 0;
        each->buffer_offset = used;
        used += round_up(length * each->size, CACHE_LINE) + (each->mode == READ_BUFFERED ? CACHE_LINE : 0);
    }
    return used;
}

static bool may_overwrite(const Node *node, size_t output, size_t position) {
    const Engine *engine = node->launch->data;
    const GEValue *from = node->inputs[position], *to = &node->outputs[output];
    return from->elements == to->elements && dtype_size(from->dtype) == dtype_size(to->dtype) &&
           engine->last_read[position] <= engine->stored_at[output];
}

/* ---- Running ---- */

/* The input's element under the start of a plane, which is the two innermost levels. */
static size_t outer_offset(const Pattern *pattern, size_t number) {
    size_t offset = 0, level = 2;
    for (; level + 1 < pattern->rank; number /= pattern->dims[level++])
        offset += number % pattern->dims[level] * pattern->strides[level];
    return level < pattern->rank ? offset + number * pattern->strides[level] : 0;
}

/* Makes `operand` right for the elements from `position` on, and returns for how many of `count` it is. */
static size_t point_at_chunk(const GEContext *context, const Engine *engine, const Broadcast *each, Operand *operand,
                             Cursor *cursor, size_t position, size_t count) {
    const Pattern *pattern = each->pattern;
    const char *input = value_address(context->node->inputs[each->input], context->bases);
    char *buffer = context->scratch + each->buffer_offset;
    size_t size = each->size, length = pattern->dims[0], column = position - cursor->row * length;
    if (column >= length) {
        cursor->row += column == length ? 1 : column / length;
        column = position - cursor->row * length;
    }
    if (each->mode != READ_BUFFERED || (pattern->strides[0] && count <= length - column)) {
        if (cursor->row >= cursor->plane_end) {
            size_t plane = cursor->row / pattern->dims[1];
            cursor->plane_start = plane * pattern->dims[1];
            cursor->plane_end = cursor->plane_start + pattern->dims[1];
            cursor->plane_offset = outer_offset(pattern, plane);
        }
        size_t offset = cursor->plane_offset + (cursor->row - cursor->plane_start) * pattern->strides[1];
        count = MIN(count, length - column);
        if (!pattern->strides[0])
            engine->broadcaster->splat(buffer, input + offset * size, size, MIN(engine->strip, count));
        operand->address =
            pattern->strides[0] ? (uintptr_t)input + (offset + column - position) * size : (uintptr_t)buffer;
        return count;
    }
    /* While one run repeats, a chunk that starts at the same column finds itself in the buffer. */
    if (column != cursor->column || count > cursor->count || position + count > cursor->repeats_until) {
        size_t plane = length * pattern->dims[1];
        *cursor = (Cursor){cursor->row, column, count, pattern->strides[0] ? (position / plane + 1) * plane : 0};
        engine->broadcaster->expand(buffer, input, pattern, position, count);
    }
    operand->address = (uintptr_t)buffer - position * size;
    return count;
}

static const Instruction *run_in_chunks(const GEContext *context, const Engine *engine, size_t start, size_t end) {
    Operand *operands = (Operand *)context->scratch;
    Cursor *cursors = (Cursor *)(context->scratch + engine->cursors_offset);
    size_t longest = context->node->launch->key == KEY_BUFFERED ? engine->chunk : SIZE_MAX;
    for (size_t i = engine->scalar_count; i < engine->broadcast_count; i++) cursors[i] = (Cursor){0};
    for (size_t count; start < end; start += count) {
        count = MIN(end - start, longest);
        for (size_t i = engine->scalar_count; i < engine->broadcast_count; i++) {
            const Broadcast *each = &engine->broadcasts[i];
            count = point_at_chunk(context, engine, each, &operands[each->input], &cursors[i], start, count);
        }
        const Instruction *failed = engine->run(engine->code, operands, start, start + count);
        if (failed) return failed;
    }
    return NULL;
}

static const Instruction *run_elements(const GEContext *context, size_t start, size_t end) {
    const Node *node = context->node;
    const Engine *engine = node->launch->data;
    Operand *operands = (Operand *)context->scratch;
    size_t number = 0;
    for (size_t i = 0; i < node->input_count; i++, number++)
        operands[number] =
            (Operand){(uintptr_t)value_address(node->inputs[i], context->bases), engine->operands[number].step};
    for (size_t i = 0; i < node->output_count; i++, number++)
        operands[number] =
            (Operand){(uintptr_t)value_address(&node->outputs[i], context->bases), engine->operands[number].step};
    for (; number < engine->operand_count; number++)
        operands[number] = (Operand){(uintptr_t)context->scratch + engine->operands[number].address, 0};
    for (const Broadcast *each = engine->broadcasts; each < engine->broadcasts + engine->scalar_count; each++) {
        char *buffer = context->scratch + each->buffer_offset;
        engine->broadcaster->splat(buffer, value_address(node->inputs[each->input], context->bases), each->size,
                                   MIN(engine->strip, end - start));
        operands[each->input].address = (uintptr_t)buffer;
    }
    return node->launch->key == KEY_FLAT ? engine->run(engine->code, operands, start, end)
                                         : run_in_chunks(context, engine, start, end);
}

/* As a head or tail; the compiler attaches only groups that cannot fail. */
static void run_range(const GEContext *context, size_t start, size_t count) {
    run_elements(context, start, start + count);
}

static GEStatus engine_kernel(GEContext *context, size_t block) {
    const Engine *engine = context->node->launch->data;
    Range range = split_range(engine->split, block);
    const Instruction *failed = run_elements(context, range.start, range.end);
    if (engine->bypasses_caches) atomic_thread_fence(memory_order_seq_cst);
    if (!failed) return GE_SUCCESS;
    return node_blame(engine->code_nodes[failed - engine->code], INVALID("integer division by zero"));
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
    node->launch->run_range = run_range;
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
