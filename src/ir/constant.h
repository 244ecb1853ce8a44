/* Constants: literals, and the values that fold. */
#pragma once

#include "ir/ir.h"

/* Folded constants by fingerprint, so that the plans of a graph share them. Packed weights are such constants. */
struct ConstantCache {
    struct CachedConstant *entries;
    bool is_open;
    uint64_t compile_count;
};

/* Drops the constants that no plan holds, or all of them once the cache is no longer open. */
void constant_cache_sweep(ConstantCache *cache);

/* The tensor must outlive the plan. */
GEValue *ir_add_literal(Ir *ir, const GETensor *tensor);

/* Copies the data; NULL gives zeros. */
GEValue *ir_add_content(Ir *ir, const GETensorDesc *desc, const void *data);
