/* Reading and writing cells at listed positions. */
#pragma once

#include "kernels/dispatch.h"

/* How tuples of indices become positions. */
typedef struct {
    int64_t bounds[GE_MAX_RANK], strides[GE_MAX_RANK];
    size_t length;
    bool wraps; /* a negative index counts from the end */
} IndexRule;

/* Each row of a sparse side has `slots` cells, of which `count` are listed. A row of the dense side has just those. */
typedef struct {
    size_t rows, slots, count, cell;
    const int64_t *positions;
    size_t positions_stride; /* from row to row */
} Picks;

typedef enum { COMBINE_NONE, COMBINE_ADD, COMBINE_MUL, COMBINE_MAX, COMBINE_MIN, COMBINE_COUNT } Combine;

/* Applies the listed cells in order, but only those whose position is in [first, end). */
typedef void (*ScatterKernel)(const Picks *picks, char *sparse, const char *dense, size_t first, size_t end);

typedef struct {
    /* False if an index is out of range. */
    bool (*resolve)(const IndexRule *rule, int64_t *positions, const void *indices, size_t index_size, size_t count);
    void (*gather)(const Picks *picks, char *dense, const char *sparse);

    /* Combining needs float32, double, int32, int64 or uint64. */
    ScatterKernel (*scatter)(Combine combine, GEDataType dtype);

    size_t (*count_set)(const uint8_t *flags, size_t count);

    /* Stores the positions of the flags that are set and returns their number. `positions` needs room for `count`. */
    size_t (*list_set)(int64_t *positions, const uint8_t *flags, size_t count);

    /* Stores base + offsets[i], or the base alone if there are no offsets. */
    void (*offset)(int64_t *to, int64_t base, const int64_t *offsets, size_t count);
} IndexKernels;

DECLARE_KERNELS(IndexKernels, index_kernels)
