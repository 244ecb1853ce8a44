/* The ranks of the job, and how they keep in step.
 *
 * Before each collective, at the end of each run that has any, and on leaving, every rank states where it is. If the
 * statements differ, all learn of it at once and move no data. So a rank that fails, exits or has other shapes gives
 * the others an error instead of a hang. */
#pragma once

#include "base/options.h"
#include "ops/train/transport.h"

typedef struct {
    int rank, size;
} World;

/* Loads MPI if a launcher started the process. Fails if the options, which may be NULL, describe another world. */
GEStatus world_join(const Options *options, World *out_world);

enum { STATEMENT_BYTES = 504 };

typedef struct {
    uint64_t digest;            /* what must be equal */
    char text[STATEMENT_BYTES]; /* completes "rank 2 ..." */
} Statement;

/* Calls `exchange` if all ranks make the same statement. It returns what the transport does. */
GEStatus world_exchange(const Statement *statement, const char *(*exchange)(const Transport *, void *), void *argument);

/* Ends a run of a graph that has collectives, and returns its final status. */
GEStatus world_end_run(GEStatus status);
