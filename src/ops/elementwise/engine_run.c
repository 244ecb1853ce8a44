/* Running an elementwise node: blocks of the flat index, cut into chunks where inputs are broadcast. */
#include "ir/launch.h"
#include "ops/elementwise/engine.h"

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
    if (node->transient) {
        Operand *operand = &operands[node->input_count + (size_t)(node->transient - node->outputs)];
        operand->address = (uintptr_t)context->transient_data - start * operand->step;
    }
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

void engine_run_range(const GEContext *context, size_t start, size_t count) {
    run_elements(context, start, start + count);
}

GEStatus engine_kernel(GEContext *context, size_t block) {
    const Engine *engine = context->node->launch->data;
    Range range = split_range(engine->split, block);
    const Instruction *failed = run_elements(context, range.start, range.end);
    if (engine->bypasses_caches) atomic_thread_fence(memory_order_seq_cst);
    if (!failed) return GE_SUCCESS;
    return node_blame(engine->code_nodes[failed - engine->code], INVALID("integer division by zero"));
}
