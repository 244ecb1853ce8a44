/* Dealing work out to blocks, for Tiling. */
#pragma once

#include "base/base.h"

#include <ge/context.h>

/* Items dealt out to blocks in runs. */
typedef struct {
    size_t count, per_block;
} Split;

typedef struct {
    size_t start, end;
} Range;

/* Cuts `count` items of about `nanoseconds` each into blocks of a multiple of `multiple`: one block for work that is
 * too small to share, else a few for each thread. So no result may depend on where the cuts fall. */
Split split_work(const GEContext *context, size_t count, double nanoseconds, size_t multiple);

static inline size_t split_blocks(Split split) { return divide_up(split.count, split.per_block); }

/* Ends a tiling hook: a block for each run of the split, and this tiling data. */
GEStatus launch_split(GEContext *context, Split split, const void *data, size_t bytes);

static inline Range split_range(Split split, size_t block) {
    return (Range){block * split.per_block, MIN((block + 1) * split.per_block, split.count)};
}
