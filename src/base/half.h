/* float16 and bf16, one value at a time. Narrowing rounds to nearest even. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float bf16_to_float(uint16_t half) { return float_from_bits((uint32_t)half << 16); }

static inline uint16_t bf16_from_float(float value) {
    uint32_t bits = float_bits(value);
    return (uint16_t)((value != value ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static inline float float16_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = (uint32_t)(half & 0x7FFF) << 13;
    /* The product rebiases the exponent, and normalises a subnormal. */
    uint32_t finite = float_bits(float_from_bits(magnitude) * 0x1p112f);
    return float_from_bits(sign | (magnitude >= 0x0F800000 ? magnitude | 0x7F800000 : finite));
}

static inline uint16_t float16_from_float(float value) {
    uint32_t bits = float_bits(value), sign = bits >> 16 & 0x8000, magnitude = bits & 0x7FFFFFFF;
    /* Adding 0.5 lets the hardware round a subnormal into the low bits. */
    uint32_t subnormal = float_bits(float_from_bits(magnitude) + 0.5f) - float_bits(0.5f);
    uint32_t normal = (magnitude - (112u << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    uint32_t special = magnitude > 0x7F800000 ? 0x7E00 : 0x7C00;
    return (uint16_t)(sign | (magnitude >= 0x47800000 ? special : magnitude < 0x38800000 ? subnormal : normal));
}

/* Rounds to odd, so that narrowing the result further rounds as if from the double itself. */
static inline float float_rounded_to_odd(double value) {
    float nearest = (float)value;
    uint32_t overshot = __builtin_fabs((double)nearest) > __builtin_fabs(value);
    return (double)nearest == value || value != value ? nearest : float_from_bits((float_bits(nearest) - overshot) | 1);
}
