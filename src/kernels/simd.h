/* Vectors of the level that is being compiled, and the few operations that need intrinsics. */
#pragma once

#include "base/half.h"
#include "kernels/dispatch.h"

#include <string.h>

#if defined(__AVX512F__) && VECTOR_BYTES == 64
#define X86(name) _mm512_##name
#define SIMD_AVX512 1
#elif defined(__AVX2__) && VECTOR_BYTES == 32
#define X86(name) _mm256_##name
#define SIMD_AVX2 1
#elif defined(__SSE2__) && VECTOR_BYTES == 16
#define X86(name) _mm_##name
#define SIMD_SSE2 1
#elif defined(__aarch64__) && VECTOR_BYTES == 16
#define SIMD_NEON 1
#endif

#if defined(SIMD_SSE2)
#include <emmintrin.h>
#elif defined(X86)
#include <immintrin.h>
#elif defined(SIMD_NEON)
#include <arm_neon.h>
#endif

#if VECTOR_BYTES == 64 || defined(SIMD_NEON)
#define VECTOR_REGISTERS 32
#else
#define VECTOR_REGISTERS 16
#endif

#define LANES (VECTOR_BYTES / 4)

/* Given a count, Clang unrolls an inline function partly before it knows the bounds, and the arrays stay in memory.
 * Under a sanitizer, unrolled kernels would take minutes to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define UNROLL
#elif defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

/* For the ends of rows, which take many instructions where the level has no masks. */
#ifdef __OPTIMIZE_SIZE__
#define RAGGED static __attribute__((noinline, unused))
#else
#define RAGGED INLINE
#endif

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t Ints __attribute__((vector_size(VECTOR_BYTES))); /* a comparison gives 0 or -1 in each lane */
typedef uint32_t Bits __attribute__((vector_size(VECTOR_BYTES)));
typedef float UnalignedFloats __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

INLINE Floats load(const void *from) { return *(const UnalignedFloats *)from; }
INLINE void store(void *to, Floats value) { *(UnalignedFloats *)to = value; }
INLINE Floats splat(float value) { return value - (Floats){0}; }

/* Keeps the loads and stores around it in the order written. Compilers shuffle those of an unrolled loop, and the
 * hardware's prefetcher then loses the stream. */
INLINE Floats in_order(Floats value) {
#if defined(X86)
    __asm__ volatile("" : "+v"(value) : : "memory");
#elif defined(SIMD_NEON)
    __asm__ volatile("" : "+w"(value) : : "memory");
#endif
    return value;
}

/* Writes past the caches, without first reading the line. `to` is aligned to a vector; a fence must follow. */
INLINE void store_streaming(void *to, Floats value) {
#ifdef X86
    X86(stream_ps)(to, value);
#else
    store(to, value);
#endif
}

INLINE Ints lane_numbers(void) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (Ints)load(numbers);
}

/* Touch only the first `count` lanes' memory, up to LANES. The other lanes load as zero. */
RAGGED Floats load_first(const void *from, size_t count) {
#if defined(SIMD_AVX512)
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#elif defined(SIMD_AVX2)
    return _mm256_maskload_ps(from, (__m256i)(lane_numbers() < (int32_t)count));
#else
    Floats value = {0};
    UNROLL
    for (size_t i = 0; i < LANES; i++)
        if (i < count) memcpy((char *)&value + 4 * i, (const char *)from + 4 * i, 4);
    return value;
#endif
}

RAGGED void store_first(void *to, Floats value, size_t count) {
#if defined(SIMD_AVX512)
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), value);
#elif defined(SIMD_AVX2)
    _mm256_maskstore_ps(to, (__m256i)(lane_numbers() < (int32_t)count), value);
#else
    UNROLL
    for (size_t i = 0; i < LANES; i++)
        if (i < count) memcpy((char *)to + 4 * i, (char *)&value + 4 * i, 4);
#endif
}

/* `mask` holds 0 or -1 in each lane. */
INLINE Floats blend(Ints mask, Floats if_set, Floats otherwise) {
    return (Floats)((mask & (Ints)if_set) | (~mask & (Ints)otherwise));
}

/* a * b + c, with one rounding where the level has FMA. The compiler never contracts on its own. */
INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(SIMD_AVX512) || defined(SIMD_AVX2)
    return X86(fmadd_ps)(a, b, c);
#elif defined(SIMD_NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

typedef double Doubles __attribute__((vector_size(VECTOR_BYTES)));

INLINE Doubles multiply_add_doubles(Doubles a, Doubles b, Doubles c) {
#if defined(SIMD_AVX512) || defined(SIMD_AVX2)
    return X86(fmadd_pd)(a, b, c);
#elif defined(SIMD_NEON)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

#ifdef X86
/* Adds to each lane the two products of a's and b's int16 halves. */
INLINE Bits add_int16_products(Bits sums, Bits a, Bits b) {
    typedef __typeof__(X86(set1_epi32)(0)) Native;
    return sums + (Bits)X86(madd_epi16)((Native)a, (Native)b);
}
#endif

#ifdef SIMD_AVX512
/* Adds to each lane the four products of a's unsigned and b's signed bytes. Needs VNNI, which the level lacks. */
INLINE Ints add_byte_products(Ints sums, Ints a, Ints b) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}
#endif

/* One instruction each: `x` if it is NaN or equal to the bound, so a NaN in x passes and one in the bound does not. */
INLINE Floats at_least(Floats x, Floats bound) {
#ifdef X86
    return X86(max_ps)(bound, x);
#else
    return blend(bound > x, bound, x);
#endif
}

INLINE Floats at_most(Floats x, Floats bound) {
#ifdef X86
    return X86(min_ps)(bound, x);
#else
    return blend(bound < x, bound, x);
#endif
}

/* A NaN in either operand passes. */
INLINE Floats maximum(Floats a, Floats b) { return blend(b != b, b, at_least(a, b)); }
INLINE Floats minimum(Floats a, Floats b) { return blend(b != b, b, at_most(a, b)); }

INLINE Floats absolute(Floats x) { return (Floats)((Ints)x & INT32_MAX); }

INLINE Floats square_root(Floats x) {
#ifdef X86
    return X86(sqrt_ps)(x);
#else
    for (size_t i = 0; i < LANES; i++) x[i] = __builtin_sqrtf(x[i]);
    return x;
#endif
}

/* x * 2^n, for a whole n between -250 and 250. */
INLINE Floats scale_by_power_of_two(Floats x, Floats n) {
#if defined(SIMD_AVX512)
    return _mm512_scalef_ps(x, n);
#else
    Ints whole = (Ints)((Bits)(n + 0x1.8p23f) - 0x4B400000u), half = whole >> 1;
    return x * (Floats)(((Bits)half + 127) << 23) * (Floats)(((Bits)whole - (Bits)half + 127) << 23);
#endif
}

#ifdef SIMD_AVX512
/* x - floor(x), and 0 for an infinity. On this level, scale_by_power_of_two takes the floor of any n. */
INLINE Floats fraction_of(Floats x) { return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
#endif

/* LANES float16 values. */
INLINE Floats load_float16(const uint16_t *from) {
#if defined(SIMD_AVX512)
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
#elif defined(SIMD_AVX2)
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
#else
    Floats value;
    for (size_t i = 0; i < LANES; i++) value[i] = float16_to_float(from[i]);
    return value;
#endif
}

INLINE void store_float16(uint16_t *to, Floats value) {
#if defined(SIMD_AVX512)
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(SIMD_AVX2)
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#else
    for (size_t i = 0; i < LANES; i++) to[i] = float16_from_float(value[i]);
#endif
}

/* LANES bf16 values. Narrowing rounds as bf16_from_float does. */
typedef uint16_t UnalignedHalves __attribute__((vector_size(2 * LANES), aligned(1), may_alias));

INLINE Floats load_bf16(const uint16_t *from) {
    return (Floats)(__builtin_convertvector(*(const UnalignedHalves *)from, Bits) << 16);
}

INLINE void store_bf16(uint16_t *to, Floats value) {
    Bits bits = (Bits)value, quiet = bits | 0x400000, rounded = bits + 0x7FFF + (bits >> 16 & 1);
    *(UnalignedHalves *)to =
        __builtin_convertvector((Bits)blend(value != value, (Floats)quiet, (Floats)rounded) >> 16, UnalignedHalves);
}

/* LANES unsigned bytes. A stored lane must be below 256. */
INLINE Ints load_bytes(const uint8_t *from) {
#if defined(SIMD_AVX512)
    return (Ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
#elif defined(SIMD_AVX2)
    return (Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
#else
    Ints value;
    for (size_t i = 0; i < LANES; i++) value[i] = from[i];
    return value;
#endif
}

INLINE void store_bytes(uint8_t *to, Ints value) {
#if defined(SIMD_AVX512)
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)value));
#elif defined(SIMD_AVX2)
    __m128i words =
        _mm_packs_epi32(_mm256_castsi256_si128((__m256i)value), _mm256_extracti128_si256((__m256i)value, 1));
    _mm_storel_epi64((void *)to, _mm_packus_epi16(words, words));
#else
    for (size_t i = 0; i < LANES; i++) to[i] = (uint8_t)value[i];
#endif
}

/* Lane i of the result is lane indices[i] of x; every index is below LANES. */
INLINE Floats pick_lanes(Floats x, Ints indices) {
#if defined(SIMD_AVX512)
    return _mm512_permutexvar_ps((__m512i)indices, x);
#elif defined(SIMD_AVX2)
    return _mm256_permutevar8x32_ps(x, (__m256i)indices);
#elif !defined(__clang__)
    return __builtin_shuffle(x, indices);
#else
    Floats picked = {0};
    UNROLL
    for (size_t i = 0; i < LANES; i++) picked[i] = x[indices[i]];
    return picked;
#endif
}

INLINE bool any_lane(Ints mask) {
#if defined(SIMD_AVX512)
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(X86)
    return X86(movemask_ps)((Floats)mask) != 0;
#else
    int32_t any = 0;
    for (size_t i = 0; i < LANES; i++) any |= mask[i];
    return any != 0;
#endif
}

/* These fold the lanes in halves, and leave the result in every lane. */
INLINE Floats sum_of_lanes(Floats x) {
    UNROLL
    for (int32_t half = LANES / 2; half; half /= 2) x += pick_lanes(x, lane_numbers() ^ half);
    return x;
}

INLINE Floats maximum_of_lanes(Floats x) {
    UNROLL
    for (int32_t half = LANES / 2; half; half /= 2) x = maximum(x, pick_lanes(x, lane_numbers() ^ half));
    return x;
}
