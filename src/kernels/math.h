/* The float32 functions that profiles show, inline; the others come from libmvec. Each is within 4 ulp, follows C at
 * NaN, the infinities and both zeros, and treats its lanes independently. The coefficients are minimax fits. */
#pragma once

#include "kernels/simd.h"

/* The coefficients run from the highest power down. */
INLINE Floats polynomial(Floats x, const float *coefficients, size_t count) {
    Floats sum = splat(coefficients[0]);
    UNROLL
    for (size_t i = 1; i < count; i++) sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}
#define POLYNOMIAL(x, ...) polynomial(x, (const float[]){__VA_ARGS__}, GE_COUNT_OF(float, __VA_ARGS__))

INLINE Floats clamp_between(Floats x, float low, float high) { return at_most(at_least(x, splat(low)), splat(high)); }

/* exp(x) = 2^n * exp(r), with r = x - n * ln 2 between -0.35 and 0.35. */
INLINE Floats exp_floats(Floats x) {
    const float rounder = 0x1.8p23f;
    x = clamp_between(x, -104.0f, 89.0f);
    Floats n = multiply_add(x, splat(1.44269504f), splat(rounder)) - rounder;
    Floats r = multiply_add(n, splat(2.12194440e-4f), multiply_add(n, splat(-0.693359375f), x));
    Floats power = POLYNOMIAL(r, 0.00139047427f, 0.00836888887f, 0.0416669399f, 0.166665182f, 0.49999997f, 1.0f, 1.0f);
    return scale_by_power_of_two(power, n);
}

/* The n for which x / 2^n lies between 2/3 and 4/3, shifted to where a float keeps its exponent. */
INLINE Bits exponent_near_one(Floats x) { return ((Bits)x - 0x3F2AAAABu) & 0xFF800000u; }

/* n * ln 2 + log(1 + f), for f between -1/3 and 1/3. */
INLINE Floats log_from_parts(Bits exponent, Floats f) {
    Floats series = POLYNOMIAL(f, 0.139140517f, -0.153920382f, 0.140200511f, -0.164151609f, 0.200095788f, -0.250078768f,
                               0.33333227f, -0.499999344f);
    Floats n = __builtin_convertvector((Ints)exponent, Floats);
    return multiply_add(n, splat(0.693147181f * 0x1p-23f), multiply_add(series, f * f, f));
}

INLINE Ints is_not_positive_normal(Floats x) { return (Ints)((Bits)x - 0x00800000u >= 0x7F000000u); }

/* Corrects `result` where the logarithm's argument is zero, negative, infinite or NaN. */
INLINE Floats log_at_edges(Floats x, Floats result) {
    Floats edge = blend(x == 0, splat(-__builtin_inff()), blend(x < 0, splat(__builtin_nanf("")), x));
    return blend((x > 0) & (x < __builtin_inff()), result, edge);
}

INLINE Floats log_of_normal(Floats x) {
    Bits exponent = exponent_near_one(x);
    return log_from_parts(exponent, (Floats)((Bits)x - exponent) - 1.0f);
}

static __attribute__((noinline, cold, unused)) Floats log_of_any(Floats x) {
    Floats of_subnormal = log_of_normal(x * 0x1p23f) - 15.9423852f;
    return log_at_edges(x, blend(x < 0x1p-126f, of_subnormal, log_of_normal(x)));
}

INLINE Floats log_floats(Floats x) {
    return UNLIKELY(any_lane(is_not_positive_normal(x))) ? log_of_any(x) : log_of_normal(x);
}

/* f = x / 2^n + (1 / 2^n - 1) never forms 1 + x, so a tiny x keeps all its digits. */
INLINE Floats log1p_floats(Floats x) {
    Floats sum = x + 1.0f;
    Bits exponent = exponent_near_one(sum);
    Floats offset = multiply_add((Floats)((Bits)splat(4.0f) - exponent), splat(0.25f), splat(-1.0f));
    Floats result = blend(x == 0, x, log_from_parts(exponent, (Floats)((Bits)x - exponent) + offset));
    return UNLIKELY(any_lane(is_not_positive_normal(sum))) ? log_at_edges(sum, result) : result;
}

/* These two are odd fractions that reach 1, in float32, where x is clamped. */
INLINE Floats erf_floats(Floats x) {
    x = clamp_between(x, -4.0625f, 4.0625f);
    Floats s = x * x;
    Floats p = POLYNOMIAL(s, 2.05005995e-06f, 0.000284883543f, 0.0037656941f, 0.0527489558f, 0.190408394f, 1.12837911f);
    Floats q = POLYNOMIAL(s, 3.80914753e-05f, 0.00116255262f, 0.0149693713f, 0.114109889f, 0.502077758f, 1.0f);
    return clamp_between(x * p / q, -1.0f, 1.0f);
}

INLINE Floats tanh_floats(Floats x) {
    x = clamp_between(x, -9.375f, 9.375f);
    Floats s = x * x;
    Floats p = POLYNOMIAL(s, 1.33188793e-08f, 2.05833421e-05f, 0.00349402614f, 0.133797109f, 1.0f);
    Floats q = POLYNOMIAL(s, 7.76194042e-07f, 0.000328307913f, 0.0258710403f, 0.467130274f, 1.0f);
    return clamp_between(x * p / q, -1.0f, 1.0f);
}

INLINE Floats gelu_floats(Floats x) { return x * multiply_add(erf_floats(x * 0.707106781f), splat(0.5f), splat(0.5f)); }

INLINE Floats sigmoid_floats(Floats x) {
    Floats small = exp_floats(-absolute(x));
    return blend(x < 0, small, splat(1.0f)) / (small + 1.0f);
}
