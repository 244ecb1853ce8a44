#include "session/slots.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

GEStatus slot_guard_init(SlotGuard *guard, Arena *arena, size_t input_count, size_t output_count) {
    size_t count = input_count + output_count;
    *guard = (SlotGuard){input_count, output_count};
    guard->extents = ARENA_NEW(arena, Extent, count);
    guard->sorted = ARENA_NEW(arena, Extent, count);
    guard->was_null = ARENA_NEW(arena, bool, output_count);
    return guard->extents && guard->sorted && guard->was_null ? GE_SUCCESS : GE_MEMALLOC_FAILED;
}

static void note_extent(SlotGuard *guard, size_t number, const GETensor *tensor, size_t bytes) {
    /* One of the engine's tensors may be reallocated, and an empty tensor still has a desc to overwrite. */
    if (tensor && !tensor->is_wrapped) bytes = tensor->capacity;
    uintptr_t start = bytes && tensor ? (uintptr_t)tensor->data : (uintptr_t)tensor;
    uintptr_t end = tensor ? start + MAX(bytes, 1) : 0;
    Extent *extent = &guard->extents[number];
    if (extent->start == start && extent->end == end) return;
    *extent = (Extent){start, end, number};
    guard->is_checked = false;
}

void slot_guard_begin(SlotGuard *guard, GETensor *const *inputs, GETensor *const *outputs) {
    for (size_t i = 0; i < guard->input_count; i++) note_extent(guard, i, inputs[i], inputs[i]->size);
    for (size_t i = 0; i < guard->output_count; i++) guard->was_null[i] = !outputs[i];
}

void slot_guard_note(SlotGuard *guard, size_t output, const GETensor *slot, size_t bytes) {
    note_extent(guard, guard->input_count + output, slot, slot ? MIN(bytes, slot->capacity) : 0);
}

static int by_start(const void *a, const void *b) {
    uintptr_t first = ((const Extent *)a)->start, second = ((const Extent *)b)->start;
    return (first > second) - (first < second);
}

GEStatus slot_guard_check(SlotGuard *guard) {
    if (guard->is_checked) return GE_SUCCESS;
    size_t count = guard->input_count + guard->output_count;
    memcpy(guard->sorted, guard->extents, count * sizeof(Extent));
    qsort(guard->sorted, count, sizeof(Extent), by_start);
    Extent furthest = {0}, furthest_output = {0};
    for (const Extent *extent = guard->sorted; extent < guard->sorted + count; extent++) {
        bool is_output = extent->number >= guard->input_count;
        const Extent *earlier = is_output ? &furthest : &furthest_output;
        if (extent->start < earlier->end) {
            size_t output = MAX(extent->number, earlier->number) - guard->input_count;
            size_t other = MIN(extent->number, earlier->number);
            bool is_input = other < guard->input_count;
            return INVALID("output slot %zu overlaps %s %zu", output, is_input ? "input" : "output slot",
                           is_input ? other : other - guard->input_count);
        }
        if (extent->end > furthest.end) furthest = *extent;
        if (extent->end > furthest_output.end && is_output) furthest_output = *extent;
    }
    guard->is_checked = true;
    return GE_SUCCESS;
}

GEStatus slot_guard_end(const SlotGuard *guard, GETensor **outputs, GEStatus status) {
    for (size_t i = 0; status && i < guard->output_count; i++) {
        if (!guard->was_null[i]) continue;
        GETensorDestroy(outputs[i]);
        outputs[i] = NULL;
    }
    return status;
}
