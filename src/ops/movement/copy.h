/* A strided copy of any rank, cut into tiles that fit the cache. */
#pragma once

#include "kernels/movement/plane.h"
#include "ops/support.h"

typedef struct {
    PlaneCopy kernel;
    Plane tile;
    size_t last_rows, last_columns; /* the last tile of each side takes the remainder too */
    size_t tile_count, tile_bytes;
    int rank;
    CopyAxis axes[GE_MAX_RANK + 2]; /* from tile to tile, innermost first: across columns, across rows, the others */
} Copy;

/* The source has these strides, in elements, and the result is dense. The shape must not be empty. */
Copy plan_copy(const GEPlatformInfo *platform, const GEShape *shape, const int64_t *strides, size_t element_size);

void run_copy(const Copy *copy, Range tiles, char *to, const char *from);

/* For split_work: about how long it takes to copy that many bytes. */
static inline double copy_nanoseconds(size_t bytes) { return 1 + (double)bytes / 32; }

/* The bytes to copy at a time, so that source and result both stay in the first cache. */
static inline size_t tile_budget(const GEPlatformInfo *platform) { return platform->l1_bytes / 3; }
