#include "ir/constant_cache.h"

CachedConstant *constant_cache_find(const ConstantCache *cache, Fingerprint fingerprint) {
    CachedConstant *entry;
    HASH_FIND(hh, cache->entries, &fingerprint, sizeof fingerprint, entry);
    return entry;
}

GEStatus constant_cache_put(ConstantCache *cache, Fingerprint fingerprint, const GETensor *tensor) {
    CachedConstant *entry = constant_cache_find(cache, fingerprint);
    if (!entry) {
        if (!(entry = NEW(CachedConstant, 1))) return GE_MEMALLOC_FAILED;
        *entry = (CachedConstant){fingerprint, NULL, cache->compile_count};
        HASH_ADD(hh, cache->entries, fingerprint, sizeof fingerprint, entry);
        if (HASH_STATUS(entry)) {
            memory_free(entry);
            return GE_MEMALLOC_FAILED;
        }
    }
    if (tensor && !entry->tensor) entry->tensor = tensor_retain(tensor);
    return GE_SUCCESS;
}

/* Newest first, since a view holds on to the older constant that it shows. */
static void drop_entries(ConstantCache *cache, bool keeps_held) {
    CachedConstant *entry = cache->entries ? ELMT_FROM_HH(cache->entries->hh.tbl, cache->entries->hh.tbl->tail) : NULL;
    for (CachedConstant *previous; entry && cache->entries; entry = previous) {
        previous = entry->hh.prev;
        if (keeps_held && (!entry->tensor || entry->tensor->references > 1)) continue;
        HASH_DELETE(hh, cache->entries, entry);
        GETensorDestroy(entry->tensor);
        memory_free(entry);
    }
}

void constant_cache_sweep(ConstantCache *cache) { drop_entries(cache, true); }
void constant_cache_free(ConstantCache *cache) { drop_entries(cache, false); }
