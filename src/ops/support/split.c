#include "ops/support.h"

/* Handing blocks to a spinning worker costs under a microsecond, and its cache is cold. */
enum { SMALLEST_BLOCK_NANOSECONDS = 2500, BLOCKS_PER_THREAD = 16 };

Split split_work(const GEContext *context, size_t count, double nanoseconds, size_t multiple) {
    size_t threads = MAX(context->ir->platform.core_count, 1);
    double worthwhile = (double)count * nanoseconds / SMALLEST_BLOCK_NANOSECONDS;
    size_t blocks = threads > 1 && worthwhile >= 2 ? (size_t)MIN(worthwhile, (double)(threads * BLOCKS_PER_THREAD)) : 1;
    if (blocks > threads) blocks -= blocks % threads;
    return (Split){count, round_up(MAX(divide_up(count, blocks), 1), MAX(multiple, 1))};
}

GEStatus launch_split(GEContext *context, Split split, const void *data, size_t bytes) {
    GEContextSetBlockDim(context, split_blocks(split));
    return GEContextSetTilingData(context, data, bytes);
}
