/* What the kernels around the GEMM tile share. */
#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/simd.h"

enum { PANEL_VECTORS = VECTOR_REGISTERS / 8, PANEL_COLUMNS = PANEL_VECTORS * LANES };

/* The level has no lane shuffle and never pairs, so the kernels for those are not built. */
#define IS_BASELINE (VECTOR_BYTES == 16)

/* The floats in a row of the packed panel that starts at `column`. */
INLINE size_t panel_width(size_t columns, size_t column) {
    return MIN(round_up(columns - column, LANES), PANEL_COLUMNS);
}

/* A deep panel is multiplied in pieces of this size, so that one piece and the next share the L2 cache with A. */
enum { GEMM_PIECE_FLOATS = 48 * 1024 };

#define gemm_multiply KERNEL_TABLE(gemm_multiply)
#define gemm_pack KERNEL_TABLE(gemm_pack)
void gemm_multiply(const Gemm *gemm);
void gemm_pack(const GemmPacking *packing, float *packed);

#define EACH(index, count)                                                                                             \
    UNROLL                                                                                                             \
    for (size_t index = 0; index < (count); index++)

/* Hides where an address or index came from. Without this, the compiler works out every address of an unrolled body
 * ahead of the loop around it, and then keeps them all on the stack. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
#define ADVANCE(pointer, step)                                                                                         \
    do {                                                                                                               \
        (pointer) += (step);                                                                                           \
        OPAQUE(pointer);                                                                                               \
    } while (0)

/* Where masks cost nothing, they beat a branch. */
INLINE bool needs_mask(size_t count) {
#ifdef SIMD_AVX512
    if (!__builtin_constant_p(count)) return true;
#endif
    return UNLIKELY(count < LANES);
}

/* The first `count` lanes, up to LANES, where that is usually all of them. */
INLINE Floats load_up_to(const float *from, size_t count) {
    return needs_mask(count) ? load_first(from, count) : load(from);
}

INLINE void store_up_to(float *to, Floats value, size_t count) {
    if (needs_mask(count))
        store_first(to, value, count);
    else
        store(to, value);
}

/* A clamp without branches. Adding +0 turns -0 into +0, and adding -0 changes nothing. */
typedef struct {
    Floats low, high, zero;
} ClampVectors;

INLINE ClampVectors clamp_vectors(Clamp clamp) {
    bool is_relu = clamp.kind == CLAMP_RELU, is_range = clamp.kind == CLAMP_RANGE;
    float low = is_relu ? 0 : -__builtin_inff();
    return (ClampVectors){splat(is_range ? clamp.low : low), splat(is_range ? clamp.high : __builtin_inff()),
                          splat(is_relu ? 0.0f : -0.0f)};
}

INLINE Floats clamped(Floats x, ClampVectors clamp) { return at_most(at_least(x, clamp.low), clamp.high) + clamp.zero; }
