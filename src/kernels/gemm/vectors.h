/* What the kernels around the GEMM tile share. */
#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/simd.h"

enum { PANEL_VECTORS = VECTOR_REGISTERS / 8, PANEL_COLUMNS = PANEL_VECTORS * LANES };

#define gemm_multiply KERNEL_TABLE(gemm_multiply)
#define gemm_pack KERNEL_TABLE(gemm_pack)
void gemm_multiply(const Gemm *gemm);
void gemm_pack(const GemmPacking *packing, float *packed);

/* A whole vector, or its first `count` lanes if they are fewer. */
INLINE Floats load_up_to(const float *from, size_t count) {
    return UNLIKELY(count < LANES) ? load_first(from, count) : load(from);
}

INLINE void store_up_to(float *to, Floats value, size_t count) {
    if (UNLIKELY(count < LANES))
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
