/* The rules for the caller's output slots: none may overlap an input or another slot, and a failed call leaves the NULL
 * ones NULL. */
#pragma once

#include "base/memory.h"
#include "graph/tensor.h"

typedef struct {
    uintptr_t start, end;
    size_t number; /* the inputs come first */
} Extent;

typedef struct {
    size_t input_count, output_count;
    Extent *extents, *sorted;
    bool is_checked; /* `extents` have passed the check, so the same buffers need none */
    bool *was_null;
} SlotGuard;

GEStatus slot_guard_init(SlotGuard *guard, Arena *arena, size_t input_count, size_t output_count);

/* Call begin, then note for every output, then check before preparing any slot, then end. */
void slot_guard_begin(SlotGuard *guard, GETensor *const *inputs, GETensor *const *outputs);
void slot_guard_note(SlotGuard *guard, size_t output, const GETensor *slot, size_t bytes);
GEStatus slot_guard_check(SlotGuard *guard);
GEStatus slot_guard_end(const SlotGuard *guard, GETensor **outputs, GEStatus status);
