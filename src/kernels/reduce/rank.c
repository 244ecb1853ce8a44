/* Only elements that beat the worst of the best so far are looked at, which soon leaves a plain vector scan. */
#include "kernels/reduce/rank.h"

#include "kernels/simd.h"

static const uint64_t sign_bit = UINT64_C(1) << 63;

INLINE uint64_t key_of_real(double value) {
    uint64_t bits;
    value += 0.0; /* -0 equals +0 */
    memcpy(&bits, &value, sizeof bits);
    return value != value ? UINT64_MAX : bits ^ ((uint64_t)((int64_t)bits >> 63) | sign_bit);
}

/* Keys are ordered as their elements are. */
INLINE uint64_t key_of(GEDataType dtype, const void *x, size_t index) {
    switch (dtype) {
    case GE_DT_FLOAT: return key_of_real(((const float *)x)[index]);
    case GE_DT_DOUBLE: return key_of_real(((const double *)x)[index]);
    case GE_DT_INT32: return (uint64_t)((const int32_t *)x)[index] ^ sign_bit;
    case GE_DT_INT64: return (uint64_t)((const int64_t *)x)[index] ^ sign_bit;
    default: return ((const uint64_t *)x)[index];
    }
}

/* The first `count` of two sorted runs, `a` first among equals. The choice is made without a branch. */
static void merge(const Ranked *a, size_t a_count, const Ranked *b, size_t b_count, Ranked *out, size_t count) {
    const Ranked *a_end = a + a_count, *b_end = b + b_count, *out_end = out + count;
    while (a < a_end && b < b_end && out < out_end) {
        bool takes_b = b->key > a->key;
        *out++ = *(takes_b ? b : a);
        a += !takes_b;
        b += takes_b;
    }
    for (const Ranked *rest = a < a_end ? a : b; out < out_end;) *out++ = *rest++;
}

/* Returns which of the two buffers holds the sorted items. */
static Ranked *sort(Ranked *items, Ranked *spare, size_t count) {
    for (size_t run = 1; run < count; run *= 2) {
        for (size_t at = 0; at < count; at += 2 * run) {
            size_t first = MIN(run, count - at), second = MIN(run, count - at - first);
            merge(items + at, first, items + at + first, second, spare + at, first + second);
        }
        Ranked *sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}

typedef struct {
    Ranked *best, *pending, *spare, *merged;
    size_t wanted, room, best_count, pending_count;
} Leaders;

static void admit_pending(Leaders *leaders) {
    const Ranked *sorted = sort(leaders->pending, leaders->spare, leaders->pending_count);
    size_t count = MIN(leaders->wanted, leaders->best_count + leaders->pending_count);
    merge(leaders->best, leaders->best_count, sorted, leaders->pending_count, leaders->merged, count);
    memcpy(leaders->best, leaders->merged, count * sizeof(Ranked));
    leaders->best_count = count;
    leaders->pending_count = 0;
}

/* A short list takes a newcomer at once; a long one lets them gather. */
INLINE void admit(Leaders *leaders, Ranked item) {
    if (leaders->wanted > FEWEST_PENDING) {
        leaders->pending[leaders->pending_count++] = item;
        if (leaders->pending_count == leaders->room) admit_pending(leaders);
        return;
    }
    size_t at = leaders->best_count < leaders->wanted ? leaders->best_count++ : leaders->wanted - 1;
    for (; at && leaders->best[at - 1].key < item.key; at--) leaders->best[at] = leaders->best[at - 1];
    leaders->best[at] = item;
}

/* The first vector from `at` on in which an element may beat `bar`. */
INLINE size_t skip_losers(const float *x, size_t at, size_t count, float bar, bool is_largest_best) {
    for (; at + LANES <= count; at += LANES)
        if (any_lane(~(is_largest_best ? load(x + at) <= bar : load(x + at) >= bar))) break;
    return at;
}

INLINE size_t rank_as(GEDataType dtype, Ranking ranking, const void *x, Ranked *scratch) {
    size_t room = MAX(ranking.wanted, FEWEST_PENDING);
    Leaders leaders = {scratch, scratch + room, scratch + 2 * room, scratch + 3 * room, ranking.wanted, room};
    const Ranked *worst = scratch + ranking.wanted - 1;
    const float *floats = x;
    uint64_t flip = ranking.is_largest_best ? 0 : UINT64_MAX;
    for (size_t at = 0; at < ranking.count;) {
        bool is_full = leaders.best_count == ranking.wanted;
        if (dtype == GE_DT_FLOAT && (is_full || ranking.floor))
            at = skip_losers(x, at, ranking.count, is_full ? floats[worst->index] : *ranking.floor,
                             ranking.is_largest_best);
        for (size_t end = MIN(at + LANES, ranking.count); at < end; at++) {
            if (dtype == GE_DT_FLOAT && ranking.floor && !(floats[at] > *ranking.floor)) continue;
            uint64_t key = key_of(dtype, x, at) ^ flip;
            if (leaders.best_count < ranking.wanted || key > worst->key) admit(&leaders, (Ranked){key, at});
        }
    }
    if (leaders.pending_count) admit_pending(&leaders);
    return leaders.best_count;
}

static size_t rank(const Ranking *ranking, const void *x, Ranked *scratch) {
    if (!ranking->wanted) return 0;
    switch (ranking->dtype) {
    case GE_DT_FLOAT: return rank_as(GE_DT_FLOAT, *ranking, x, scratch);
    case GE_DT_DOUBLE: return rank_as(GE_DT_DOUBLE, *ranking, x, scratch);
    case GE_DT_INT32: return rank_as(GE_DT_INT32, *ranking, x, scratch);
    case GE_DT_INT64: return rank_as(GE_DT_INT64, *ranking, x, scratch);
    default: return rank_as(GE_DT_UINT64, *ranking, x, scratch);
    }
}

const RankKernels KERNEL_TABLE(rank_kernels) = {rank};
