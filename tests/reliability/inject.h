/* Makes the system fail the library. The linker sends the library's calls here (--wrap), so it needs no hooks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum { FAULT_ALLOCATION, FAULT_THREAD, FAULT_FILE, FAULT_KINDS } FaultKind;

/* Lets `successes` calls of that kind pass and fails the next one; if `is_lasting`, all later ones too. */
void fault_arm(FaultKind kind, long successes, bool is_lasting);

/* Returns whether a call has failed since fault_arm. */
bool fault_disarm(FaultKind kind);

/* Larger allocations fail, as they would on a small machine. */
void limit_allocations(size_t bytes);

/* Blocks that the library holds, and their bytes. */
long live_blocks(void);
long live_bytes(void);

/* From now on new tensor buffers start out full of this byte; 0 leaves them as they come. */
void fill_buffers_with(unsigned char byte);
