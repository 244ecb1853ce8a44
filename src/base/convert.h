/* What Cast means, one element at a time, in a form that compilers vectorise.
 *
 * A float becomes an integer by truncation: NaN gives 0, and what is out of range gives the nearest integer of the
 * type. Narrowing an integer keeps the low bits. */
#pragma once

#include "base/half.h"

#include <ge/tensor.h>

/* X(dtype, name, the C type that stores it) */
#define EACH_DTYPE(X)                                                                                                  \
    X(GE_DT_FLOAT, f32, float)                                                                                         \
    X(GE_DT_DOUBLE, f64, double)                                                                                       \
    X(GE_DT_FLOAT16, f16, uint16_t)                                                                                    \
    X(GE_DT_BF16, bf16, uint16_t)                                                                                      \
    X(GE_DT_BOOL, flag, uint8_t)                                                                                       \
    X(GE_DT_INT8, i8, int8_t)                                                                                          \
    X(GE_DT_INT16, i16, int16_t)                                                                                       \
    X(GE_DT_INT32, i32, int32_t)                                                                                       \
    X(GE_DT_INT64, i64, int64_t)                                                                                       \
    X(GE_DT_UINT8, u8, uint8_t)                                                                                        \
    X(GE_DT_UINT16, u16, uint16_t)                                                                                     \
    X(GE_DT_UINT32, u32, uint32_t)                                                                                     \
    X(GE_DT_UINT64, u64, uint64_t)

/* name_read gives a stored element as a number of C. */
#define f32_read(x) (x)
#define f64_read(x) (x)
#define f16_read(x) float16_to_float(x)
#define bf16_read(x) bf16_to_float(x)
#define flag_read(x) ((uint8_t)((x) != 0))
#define i8_read(x) (x)
#define i16_read(x) (x)
#define i32_read(x) (x)
#define i64_read(x) (x)
#define u8_read(x) (x)
#define u16_read(x) (x)
#define u32_read(x) (x)
#define u64_read(x) (x)

/* CONVERT_TO(name, x) gives any number of C as a stored element. */
#define CONVERT_TO(name, x) name##_write(x)
#define f32_write(x) ((float)(x))
#define f64_write(x) ((double)(x))
#define f16_write(x) float16_from_float(NARROW_TO_FLOAT(x))
#define bf16_write(x) bf16_from_float(NARROW_TO_FLOAT(x))
#define flag_write(x) ((uint8_t)((x) != 0))
#define i8_write(x) TO_INTEGER(int8_t, x)
#define i16_write(x) TO_INTEGER(int16_t, x)
#define i32_write(x) TO_INTEGER(int32_t, x)
#define i64_write(x) TO_INTEGER(int64_t, x)
#define u8_write(x) TO_INTEGER(uint8_t, x)
#define u16_write(x) TO_INTEGER(uint16_t, x)
#define u32_write(x) TO_INTEGER(uint32_t, x)
#define u64_write(x) TO_INTEGER(uint64_t, x)

#define NARROW_TO_FLOAT(x) _Generic((x), float : (float)(x), default : float_rounded_to_odd((double)(x)))
#define TO_INTEGER(Integer, x)                                                                                         \
    _Generic((x), float                                                                                                \
             : Integer##_from_float((float)(x)), double                                                                \
             : Integer##_from_double((double)(x)), default                                                             \
             : (Integer)(x))

/* As a Real, `highest` may round up to the power of two that is just out of range; >= covers both cases. */
#define DEFINE_FROM_REAL(Integer, Real, lowest, highest)                                                               \
    static inline Integer Integer##_from_##Real(Real x) {                                                              \
        Integer truncated = (Integer)(x > (Real)(lowest) && x < (Real)(highest) ? x : 0);                              \
        return x >= (Real)(highest) ? (highest) : x <= (Real)(lowest) ? (lowest) : truncated;                          \
    }
#define DEFINE_FROM_REALS(Integer, lowest, highest)                                                                    \
    DEFINE_FROM_REAL(Integer, float, lowest, highest) DEFINE_FROM_REAL(Integer, double, lowest, highest)

DEFINE_FROM_REALS(int8_t, INT8_MIN, INT8_MAX)
DEFINE_FROM_REALS(int16_t, INT16_MIN, INT16_MAX)
DEFINE_FROM_REALS(int32_t, INT32_MIN, INT32_MAX)
DEFINE_FROM_REALS(int64_t, INT64_MIN, INT64_MAX)
DEFINE_FROM_REALS(uint8_t, 0, UINT8_MAX)
DEFINE_FROM_REALS(uint16_t, 0, UINT16_MAX)
DEFINE_FROM_REALS(uint32_t, 0, UINT32_MAX)
DEFINE_FROM_REALS(uint64_t, 0, UINT64_MAX)
