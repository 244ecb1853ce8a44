/* Repeatable random numbers. */
#pragma once

#include "base/base.h"

/* SplitMix64: the number at `position` of the stream that starts from `key`. */
INLINE uint64_t random_bits(uint64_t key, uint64_t position) {
    uint64_t bits = key + (position + 1) * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}
