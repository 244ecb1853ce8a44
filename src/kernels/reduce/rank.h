/* The best few elements of a row, in order. Equal elements keep their order, and NaN is the largest value. */
#pragma once

#include "kernels/dispatch.h"

typedef struct {
    uint64_t key; /* larger is better */
    size_t index;
} Ranked;

typedef struct {
    GEDataType dtype; /* float32, double, int32, int64 or uint64 */
    size_t count, wanted;
    bool is_largest_best;
    const float *floor; /* if set, only the float32 elements above it take part, so no NaN */
} Ranking;

/* The candidates that gather before they are sorted. */
static inline size_t rank_room(size_t wanted) { return MAX(3 * wanted, 24); }

/* Twice the candidates, which may overshoot their room by a vector. */
static inline size_t rank_scratch_bytes(const Ranking *ranking) {
    return 2 * (MIN(rank_room(ranking->wanted), ranking->count) + CACHE_LINE / sizeof(float)) * sizeof(Ranked);
}

typedef struct {
    /* Leaves the best at the start of the scratch, and returns their number. */
    size_t (*rank)(const Ranking *ranking, const void *x, Ranked *scratch);

    /* Puts the largest keys first, and equal ones in their order. `spare` has room for the items. */
    void (*sort)(Ranked *items, Ranked *spare, size_t count);
} RankKernels;

DECLARE_KERNELS(RankKernels, rank_kernels)
