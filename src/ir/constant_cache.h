/* Folded constants by fingerprint, so that the plans of a graph share them. Packed weights are such constants. */
#pragma once

#include "ir/ir.h"

typedef struct {
    Fingerprint fingerprint;
    GETensor *tensor; /* NULL for a weight that is still in its file */
    uint64_t compile; /* that made the entry */
    UT_hash_handle hh;
} CachedConstant;

struct ConstantCache {
    CachedConstant *entries;
    uint64_t compile_count;
};

CachedConstant *constant_cache_find(const ConstantCache *cache, Fingerprint fingerprint);

/* Takes a reference, unless the entry has a tensor already. A NULL tensor only records that this compilation met it. */
GEStatus constant_cache_put(ConstantCache *cache, Fingerprint fingerprint, const GETensor *tensor);

/* Drops the constants that no plan holds. */
void constant_cache_sweep(ConstantCache *cache);

void constant_cache_free(ConstantCache *cache);
