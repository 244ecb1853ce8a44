/* Trying cases. This happens in a child process, which ends at the first fault. */
#pragma once

#include "base/error.h"
#include "debug/check/case.h"
#include "debug/observer.h"

/* In memory that the parent shares. */
typedef struct {
    GEOpCheckResult result;
    Case test; /* the latest */
    bool is_finished;
    char message[ERROR_CAPACITY / 2]; /* of the fault, else of a refusal */
} Verdict;

/* ---- guard.c ---- */

/* From now on a crash, or an alarm, is a fault. */
void guard_begin(Verdict *verdict);
Verdict *guard_verdict(void);
_Noreturn void convict(GEFault fault, const char *format, ...) GE_PRINTF(2);
_Noreturn void guard_end(void);

/* A tensor, a workspace or a scratch, with inaccessible memory at one of its ends. */
typedef struct {
    char name[96];
    char *region, *data;
    size_t bytes, padded_bytes, unit; /* unit: of an element, else 1 */
    const GEValue *value;             /* NULL unless it is a tensor */
} Guarded;

enum { MOST_GUARDED = 64, LARGEST_GUARDED = 64 << 20 };

/* Gives `buffer` the region with that number, and takes it from any other. */
GEStatus guard_adopt(Guarded *buffer, size_t number);
void guard_place(Guarded *buffer, bool guards_start);

/* Runs a block. It must touch nothing next to the first `count` regions' buffers. */
GEStatus guard_run_block(GEContext *context, size_t block, size_t count);

/* "block 2 of 5 (tiling key 1)" */
typedef struct {
    char text[192];
} BlockName;
BlockName block_name(const GEContext *context, size_t block);

/* ---- step.c ---- */

/* Runs a step, several times and in several ways, to find its faults. */
GEStatus check_step(Watch *watch, Plan *plan, size_t number, const Memory *memory);

/* The first element whose bits differ, unless both are NaN, or `count`. */
size_t first_difference(GEDataType dtype, const char *a, const char *b, size_t count);

/* ---- trial.c ---- */

/* Returns the operator's error, if it refuses the case. */
GEStatus try_case(const Subject *subject, const Case *test);
