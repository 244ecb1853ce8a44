/* uthash, set up to allocate through our door and to survive running out of memory. */
#pragma once

#include "base/memory.h"

#define HASH_NONFATAL_OOM 1
#define uthash_malloc(bytes) memory_allocate(1, bytes)
#define uthash_free(memory, bytes) memory_free(memory)
#include <uthash.h>

/* In a large table every link of a chain misses the cache, and uthash's own threshold lets chains grow to ten. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 5U

/* The status of the HASH_ADD that was just given `item`. */
#define HASH_STATUS(item) ((item)->hh.tbl ? GE_SUCCESS : GE_MEMALLOC_FAILED)
