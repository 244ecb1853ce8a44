/* The process's worker threads. They start when a job first needs them, and again in a forked child. */
#pragma once

#include "base/base.h"

enum { MAX_THREADS = 256 };

/* `thread` is below the job's thread count, and no two running calls of a job share it. */
typedef GEStatus (*PoolTask)(void *argument, size_t index, size_t thread);

/* Calls task for every index below `count`, on the caller and up to threads - 1 workers; on the caller alone if the
 * pool is busy or no worker can start. Returns a failure of some call, with its message, and may then skip others. */
GEStatus pool_run(PoolTask task, void *argument, size_t count, size_t threads);

/* Ends the workers. No job may be running. */
void pool_stop(void);
