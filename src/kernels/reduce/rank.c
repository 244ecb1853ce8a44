/* Candidates gather in a buffer. Each time it fills, it is sorted and cut down to the best, the worst of which then
 * sets the bar for further candidates, so most of a long row costs only a vector comparison. */
#include "kernels/reduce/rank.h"

#include "base/half.h"
#include "kernels/simd.h"

#include <math.h>

enum { MOST_TO_COUNT = 40, LONGEST_PREVIEW = 2048, DIGIT_VALUES = 256 };

/* The bits of a float or double, whose sign is `sign`, as a key. */
INLINE uint64_t key_of_real(uint64_t bits, uint64_t sign, bool is_nan) {
    uint64_t all = sign | (sign - 1);
    return is_nan ? all : bits ^ ((-(uint64_t)(bits >= sign) & all) | sign);
}

/* Keys are ordered as their elements are. Adding 0 makes -0 equal to +0. */
INLINE uint64_t key_of(GEDataType dtype, const void *x, size_t index) {
    const uint64_t narrow_sign = UINT64_C(1) << 31, sign = UINT64_C(1) << 63;
    switch (dtype) {
    case GE_DT_FLOAT: {
        float value = ((const float *)x)[index] + 0.0f;
        return key_of_real(float_bits(value), narrow_sign, isnan(value));
    }
    case GE_DT_DOUBLE: {
        union {
            double value;
            uint64_t bits;
        } element = {((const double *)x)[index] + 0.0};
        return key_of_real(element.bits, sign, isnan(element.value));
    }
    case GE_DT_INT32: return ((const uint32_t *)x)[index] ^ narrow_sign;
    case GE_DT_INT64: return ((const uint64_t *)x)[index] ^ sign;
    default: return ((const uint64_t *)x)[index];
    }
}

/* An item's place is the number of those that beat it. That needs no branch, which wins for a few items. */
static void sort_by_counting(Ranked *items, Ranked *spare, size_t count) {
    uint64_t keys[MOST_TO_COUNT];
    for (size_t i = 0; i < count; i++) keys[i] = items[i].key, spare[i] = items[i];
    for (size_t i = 0; i < count; i++) {
        size_t place = 0;
        for (size_t j = 0; j < count; j++) place += (keys[j] > keys[i]) | ((keys[j] == keys[i]) & (j < i));
        items[place] = spare[i];
    }
}

/* A radix sort over the bits in which the keys differ. */
static void sort_by_digits(Ranked *items, Ranked *spare, size_t count) {
    Ranked *from = items, *to = spare;
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= items[i].key ^ items->key;
    while (differing) {
        int shift = __builtin_ctzll(differing);
        size_t starts[DIGIT_VALUES] = {0};
        for (size_t i = 0; i < count; i++) starts[from[i].key >> shift & (DIGIT_VALUES - 1)]++;
        for (size_t digit = DIGIT_VALUES, start = 0; digit--;) {
            size_t own = starts[digit];
            starts[digit] = start;
            start += own;
        }
        for (size_t i = 0; i < count; i++) to[starts[from[i].key >> shift & (DIGIT_VALUES - 1)]++] = from[i];
        differing &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
        Ranked *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items) memcpy(items, from, count * sizeof *items);
}

static void sort(Ranked *items, Ranked *spare, size_t count) {
    (count <= MOST_TO_COUNT ? sort_by_counting : sort_by_digits)(items, spare, count);
}

/* Sorts the candidates, equal ones in their order, and returns how many of them stay. */
static __attribute__((noinline)) size_t keep_best(const Ranking *ranking, const void *x, Ranked *candidates,
                                                  size_t count) {
    uint64_t flip = ranking->is_largest_best ? 0 : UINT64_MAX;
    GEDataType dtype = ranking->dtype;
    for (size_t i = 0; i < count; i++) candidates[i].key = key_of(dtype, x, candidates[i].index) ^ flip;
    sort(candidates, candidates + count, count);
    return MIN(count, ranking->wanted);
}

/* The lanes' maxima are distinct elements, so the wanted-th largest of them is a bar that all the best reach. */
INLINE float preview_bar(const Ranking *ranking, const float *x, float sign) {
    Floats maxima = splat(-INFINITY);
    for (size_t at = 0; at + LANES <= ranking->count; at += LANES) maxima = at_least(maxima, load(x + at) * sign);
    Ints reached = {0};
    UNROLL
    for (size_t lane = 0; lane < LANES; lane++) reached -= maxima <= maxima[lane];
    return maximum_of_lanes(blend(reached >= (int32_t)ranking->wanted, maxima, splat(-INFINITY)))[0];
}

static size_t rank_floats(const Ranking *given, const float *x, Ranked *candidates) {
    Ranking ranking = *given;
    float sign = ranking.is_largest_best ? 1 : -1, bar = ranking.floor ? *ranking.floor : -INFINITY;
    if (!ranking.floor && ranking.wanted <= LANES && ranking.count >= LANES && ranking.count <= LONGEST_PREVIEW)
        bar = preview_bar(&ranking, x, sign);
    size_t count = 0, room = rank_room(ranking.wanted);
    bool takes_equal = true;
    for (size_t at = 0; at < ranking.count; at += LANES) {
        size_t present = MIN(LANES, ranking.count - at);
        Floats values = (present == LANES ? load(x + at) : load_first(x + at, present)) * sign;
        Ints enters = ranking.floor ? values > bar : takes_equal ? ~(values < bar) : ~(values <= bar);
        if (!any_lane(enters)) continue;
        enters &= lane_numbers() < (int32_t)present;
        UNROLL
        for (size_t lane = 0; lane < LANES; lane++) {
            candidates[count].index = at + lane;
            count += enters[lane] & 1;
        }
        if (count < room) continue;
        count = keep_best(&ranking, x, candidates, count);
        bar = x[candidates[count - 1].index] * sign;
        takes_equal = false;
    }
    return keep_best(&ranking, x, candidates, count);
}

INLINE size_t rank_as(GEDataType dtype, Ranking ranking, const void *x, Ranked *candidates) {
    uint64_t flip = ranking.is_largest_best ? 0 : UINT64_MAX, bar = 0;
    size_t count = 0, room = rank_room(ranking.wanted);
    for (size_t at = 0; at < ranking.count; at++) {
        if ((key_of(dtype, x, at) ^ flip) <= bar && at >= room) continue;
        candidates[count++].index = at;
        if (count < room) continue;
        count = keep_best(&ranking, x, candidates, count);
        bar = candidates[count - 1].key;
    }
    return keep_best(&ranking, x, candidates, count);
}

static size_t rank(const Ranking *ranking, const void *x, Ranked *scratch) {
    if (!ranking->wanted) return 0;
    switch (ranking->dtype) {
    case GE_DT_FLOAT: return rank_floats(ranking, x, scratch);
    case GE_DT_DOUBLE: return rank_as(GE_DT_DOUBLE, *ranking, x, scratch);
    case GE_DT_INT32: return rank_as(GE_DT_INT32, *ranking, x, scratch);
    case GE_DT_INT64: return rank_as(GE_DT_INT64, *ranking, x, scratch);
    default: return rank_as(GE_DT_UINT64, *ranking, x, scratch);
    }
}

const RankKernels KERNEL_TABLE(rank_kernels) = {rank, sort};
