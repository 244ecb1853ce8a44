/* The operations that do not work on the accumulator: other dtypes than float32, and the rarer functions. */
#include "kernels/elementwise/loop.h"

#include <math.h>

/* ---- libmvec's functions, or libm's where there is none ---- */

#if defined(SIMD_AVX512)
#define VECTOR_NAME(lanes, arguments, name) _ZGVeN##lanes##arguments##_##name
#elif defined(SIMD_AVX2)
#define VECTOR_NAME(lanes, arguments, name) _ZGVdN##lanes##arguments##_##name
#elif defined(SIMD_SSE2)
#define VECTOR_NAME(lanes, arguments, name) _ZGVbN##lanes##arguments##_##name
#endif

#ifdef VECTOR_NAME
#if VECTOR_BYTES == 64
#define NAME_FOR_float(arguments, name) VECTOR_NAME(16, arguments, name)
#define NAME_FOR_double(arguments, name) VECTOR_NAME(8, arguments, name)
#elif VECTOR_BYTES == 32
#define NAME_FOR_float(arguments, name) VECTOR_NAME(8, arguments, name)
#define NAME_FOR_double(arguments, name) VECTOR_NAME(4, arguments, name)
#else
#define NAME_FOR_float(arguments, name) VECTOR_NAME(4, arguments, name)
#define NAME_FOR_double(arguments, name) VECTOR_NAME(2, arguments, name)
#endif

/* A vector of doubles travels in the same registers as one of floats. The tail goes through the same function. */
INLINE void map_vectors(Floats (*function)(Floats, Floats), float *y, const float *a, const float *b, size_t words) {
    size_t i = 0;
    for (; i + LANES <= words; i += LANES) store(y + i, function(load(a + i), load(b + i)));
    if (i < words) store_first(y + i, function(load_first(a + i, words - i), load_first(b + i, words - i)), words - i);
}

#define MATH_LOOP(name, Real, function)                                                                                \
    Floats NAME_FOR_##Real(v, function)(Floats, Floats);                                                               \
    LOOP_SIGNATURE(name) {                                                                                             \
        return map_vectors(NAME_FOR_##Real(v, function), y, first, first, count * (sizeof(Real) / 4)), true;           \
    }
#define POW_LOOP(name, Real, function)                                                                                 \
    Floats NAME_FOR_##Real(vv, function)(Floats, Floats);                                                              \
    LOOP_SIGNATURE(name) {                                                                                             \
        return map_vectors(NAME_FOR_##Real(vv, function), y, first, second, count * (sizeof(Real) / 4)), true;         \
    }
#else
#define MATH_LOOP(name, Real, function) UNARY_LOOP(name, Real, Real, function(a))
#define POW_LOOP(name, Real, function) BINARY_LOOP(name, Real, Real, function(a, b))
#endif

#define EACH_CIRCULAR(X) X(SIN, sin) X(COS, cos) X(TAN, tan) X(ASIN, asin) X(ACOS, acos) X(ATAN, atan)
#define EACH_HYPERBOLIC(X) X(SINH, sinh) X(COSH, cosh) X(ASINH, asinh) X(ACOSH, acosh) X(ATANH, atanh)
#define EACH_FUNCTION(X) X(EXPM1, expm1) EACH_CIRCULAR(X) EACH_HYPERBOLIC(X)
#define EACH_ROUNDING(X) X(FLOOR, floor) X(CEIL, ceil) X(TRUNC, trunc) X(RINT, rint)
#define EACH_INLINE_FUNCTION(X) X(EXP, exp) X(LOG, log) X(LOG1P, log1p) X(ERF, erf) X(TANH, tanh)

#define DOUBLE_FUNCTION(OPCODE, name) MATH_LOOP(name##_f64, double, name)
#define FUNCTION(OPCODE, name) MATH_LOOP(name##_f32, float, name##f) DOUBLE_FUNCTION(OPCODE, name)
#define ROUNDING(OPCODE, name)                                                                                         \
    UNARY_LOOP(name##_f32, float, float, name##f(a)) UNARY_LOOP(name##_f64, double, double, name(a))
EACH_FUNCTION(FUNCTION)
EACH_INLINE_FUNCTION(DOUBLE_FUNCTION)
EACH_ROUNDING(ROUNDING)
POW_LOOP(pow_f32, float, powf)
POW_LOOP(pow_f64, double, pow)
BINARY_LOOP(mod_f64, double, double, fmod(a, b))

/* In double, a - trunc(a / b) * b is exact while the quotient has under 29 bits. */
LOOP_SIGNATURE(mod_f32) {
    const float *a = first, *b = second;
    int is_hard = 0;
    for (size_t i = 0; i < count; i++) is_hard |= !(fabsf(a[i]) < fabsf(b[i]) * 0x1p28f) | !(fabsf(b[i]) < INFINITY);
    for (size_t i = 0; is_hard && i < count; i++) ((float *)y)[i] = fmodf(a[i], b[i]);
    if (is_hard) return true;
    INDEPENDENT
    for (size_t i = 0; i < count; i++)
        ((float *)y)[i] = copysignf((float)(a[i] - (double)(int32_t)((double)a[i] / b[i]) * b[i]), a[i]);
    return true;
}

/* ---- Arithmetic. `Wrapping` is the type in which overflow is defined. ---- */

#define ARITHMETIC(name, Type, Wrapping)                                                                               \
    UNARY_LOOP(neg_##name, Type, Type, -(Wrapping)a)                                                                   \
    UNARY_LOOP(relu_##name, Type, Type, a <= 0 ? 0 : a)                                                                \
    BINARY_LOOP(add_##name, Type, Type, (Wrapping)a + (Wrapping)b)                                                     \
    BINARY_LOOP(sub_##name, Type, Type, (Wrapping)a - (Wrapping)b)                                                     \
    BINARY_LOOP(mul_##name, Type, Type, (Wrapping)a *(Wrapping)b)                                                      \
    BINARY_LOOP(max_##name, Type, Type, b > a || __builtin_isnan((double)b) ? b : a)                                   \
    BINARY_LOOP(min_##name, Type, Type, b < a || __builtin_isnan((double)b) ? b : a)                                   \
    BINARY_LOOP(equal_##name, Type, int32_t, -(a == b))                                                                \
    BINARY_LOOP(not_equal_##name, Type, int32_t, -(a != b))                                                            \
    BINARY_LOOP(less_##name, Type, int32_t, -(a < b))                                                                  \
    BINARY_LOOP(less_equal_##name, Type, int32_t, -(a <= b))

ARITHMETIC(f64, double, double)
UNARY_LOOP(abs_f64, double, double, fabs(a))
UNARY_LOOP(sqrt_f64, double, double, sqrt(a))
UNARY_LOOP(sigmoid_f64, double, double, a < 0 ? exp(a) / (1 + exp(a)) : 1 / (1 + exp(-a)))
BINARY_LOOP(div_f64, double, double, a / b)

enum { POWERS_AT_ONCE = 64 };

/* Squares and multiplies all bases for as long as any exponent has bits left, so that the loops are vectors. A negative
 * power truncates to 0, unless the base is 1 or -1; that of 0 is an error. */
#define POWER(name, Type, Wrapping)                                                                                    \
    LOOP_SIGNATURE(pow_##name) {                                                                                       \
        int has_failed = 0;                                                                                            \
        for (size_t start = 0; start < count; start += POWERS_AT_ONCE) {                                               \
            const Type *a = (const Type *)first + start, *b = (const Type *)second + start;                            \
            Wrapping bases[POWERS_AT_ONCE], exponents[POWERS_AT_ONCE], results[POWERS_AT_ONCE], bits = 0;              \
            size_t length = MIN(count - start, POWERS_AT_ONCE);                                                        \
            for (size_t i = 0; i < length; i++) {                                                                      \
                bool is_negative = (b[i] < 1) & (b[i] != 0);                                                           \
                has_failed |= is_negative & (a[i] == 0);                                                               \
                bases[i] = (Wrapping)a[i];                                                                             \
                results[i] = !is_negative | (a[i] == 1) | (a[i] == (Type)-1);                                          \
                bits |= exponents[i] = is_negative ? b[i] & 1 : b[i];                                                  \
            }                                                                                                          \
            for (int bit = 0; bits; bit++, bits >>= 1) {                                                               \
                for (size_t i = 0; i < length; i++) {                                                                  \
                    results[i] *= exponents[i] >> bit & 1 ? bases[i] : 1;                                              \
                    bases[i] *= bases[i];                                                                              \
                }                                                                                                      \
            }                                                                                                          \
            memcpy((Type *)y + start, results, length * sizeof *results);                                              \
        }                                                                                                              \
        return !has_failed;                                                                                            \
    }

#define BITWISE(name, Type, Wrapping, bits)                                                                            \
    BINARY_LOOP(shift_left_##name, Type, Type, (Wrapping)b < (bits) ? (Wrapping)a << b : 0)                            \
    BINARY_LOOP(shift_right_##name, Type, Type, (Wrapping)b < (bits) ? a >> b : a >> ((bits)-1) >> 1)

/* The smallest integer over -1 would trap. A double divides two int32 exactly, and in vectors. */
#define SIGNED(name, Type, Wrapping, Quotient, bits)                                                                   \
    ARITHMETIC(name, Type, Wrapping)                                                                                   \
    BITWISE(name, Type, Wrapping, bits)                                                                                \
    INLINE Wrapping quotient_##name(Type a, Type b) {                                                                  \
        Type quotient = (Type)((Quotient)a / (b == 0 || b == -1 ? 1 : b));                                             \
        return b == -1 ? -(Wrapping)a : (Wrapping)quotient;                                                            \
    }                                                                                                                  \
    UNARY_LOOP(abs_##name, Type, Type, a < 0 ? -(Wrapping)a : (Wrapping)a)                                             \
    CHECKED_LOOP(div_##name, Type, Type, quotient_##name(a, b), b == 0)                                                \
    CHECKED_LOOP(mod_##name, Type, Type, (Wrapping)a - quotient_##name(a, b) * (Wrapping)b, b == 0)                    \
    POWER(name, Type, Wrapping)

SIGNED(i32, int32_t, uint32_t, double, 32)
SIGNED(i64, int64_t, uint64_t, int64_t, 64)
ARITHMETIC(u64, uint64_t, uint64_t)
BITWISE(u64, uint64_t, uint64_t, 64)
UNARY_LOOP(abs_u64, uint64_t, uint64_t, a)
CHECKED_LOOP(div_u64, uint64_t, uint64_t, b ? a / b : 0, b == 0)
CHECKED_LOOP(mod_u64, uint64_t, uint64_t, b ? a % b : 0, b == 0)
POWER(u64, uint64_t, uint64_t)
BINARY_LOOP(and_64, uint64_t, uint64_t, (a) & (b))
BINARY_LOOP(or_64, uint64_t, uint64_t, a | b)
BINARY_LOOP(xor_64, uint64_t, uint64_t, a ^ b)

typedef uint64_t AnyEightBytes __attribute__((may_alias));

LOOP_SIGNATURE(select_64) {
    INDEPENDENT
    for (size_t i = 0; i < count; i++) {
        uint64_t mask = (uint64_t)(int64_t)((const int32_t *)first)[i];
        ((AnyEightBytes *)y)[i] =
            (((const AnyEightBytes *)second)[i] & mask) | (((const AnyEightBytes *)third)[i] & ~mask);
    }
    return true;
}

#define COPY_LOOP(size)                                                                                                \
    LOOP_SIGNATURE(copy_##size) { return memmove(y, first, count * (size)), true; }
COPY_LOOP(1)
COPY_LOOP(2)
COPY_LOOP(4)
COPY_LOOP(8)

#define F32_ROW(OPCODE, name) [ELEMENT_##OPCODE] = name##_f32,
#define F64_ROW(OPCODE, name) [ELEMENT_##OPCODE] = name##_f64,
#define ARITHMETIC_ROWS(type)                                                                                          \
    [ELEMENT_NEG] = neg_##type, [ELEMENT_ABS] = abs_##type, [ELEMENT_RELU] = relu_##type, [ELEMENT_ADD] = add_##type,  \
    [ELEMENT_SUB] = sub_##type, [ELEMENT_MUL] = mul_##type, [ELEMENT_DIV] = div_##type, [ELEMENT_MOD] = mod_##type,    \
    [ELEMENT_POW] = pow_##type, [ELEMENT_MAX] = max_##type, [ELEMENT_MIN] = min_##type,                                \
    [ELEMENT_EQUAL] = equal_##type, [ELEMENT_NOT_EQUAL] = not_equal_##type, [ELEMENT_LESS] = less_##type,              \
    [ELEMENT_LESS_EQUAL] = less_equal_##type
#define SHIFT_ROWS(type) [ELEMENT_SHIFT_LEFT] = shift_left_##type, [ELEMENT_SHIFT_RIGHT] = shift_right_##type
#define WIDE_ROWS [ELEMENT_AND] = and_64, [ELEMENT_OR] = or_64, [ELEMENT_XOR] = xor_64, [ELEMENT_SELECT] = select_64

static Loops f32_loops = {
    [ELEMENT_POW] = pow_f32, [ELEMENT_MOD] = mod_f32, EACH_FUNCTION(F32_ROW) EACH_ROUNDING(F32_ROW)};
static Loops f64_loops = {ARITHMETIC_ROWS(f64), WIDE_ROWS, [ELEMENT_SQRT] = sqrt_f64, [ELEMENT_SIGMOID] = sigmoid_f64,
                          EACH_FUNCTION(F64_ROW) EACH_ROUNDING(F64_ROW) EACH_INLINE_FUNCTION(F64_ROW)};
static Loops i32_loops = {ARITHMETIC_ROWS(i32), SHIFT_ROWS(i32)};
static Loops i64_loops = {ARITHMETIC_ROWS(i64), SHIFT_ROWS(i64), WIDE_ROWS};
static Loops u64_loops = {ARITHMETIC_ROWS(u64), SHIFT_ROWS(u64), WIDE_ROWS};

const LoopTable KERNEL_TABLE(wide_loops) = {
    {[GE_DT_FLOAT] = f32_loops,
     [GE_DT_DOUBLE] = f64_loops,
     [GE_DT_INT32] = i32_loops,
     [GE_DT_INT64] = i64_loops,
     [GE_DT_UINT64] = u64_loops},
    {[1] = copy_1, [2] = copy_2, [4] = copy_4, [8] = copy_8},
};
