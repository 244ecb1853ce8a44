/* Casts from each stored dtype to the one that it is computed in, and from those five to every dtype. */
#include "base/convert.h"
#include "kernels/elementwise/loop.h"

#define WIDEN(from, Stored, to, Wide) UNARY_LOOP(widen_##from, Stored, Wide, CONVERT_TO(to, from##_read(a)))
WIDEN(bf16, uint16_t, f32, float)
WIDEN(flag, uint8_t, i32, int32_t)
WIDEN(i8, int8_t, i32, int32_t)
WIDEN(u8, uint8_t, i32, int32_t)
WIDEN(i16, int16_t, i32, int32_t)
WIDEN(u16, uint16_t, i32, int32_t)
WIDEN(u32, uint32_t, i64, int64_t)

LOOP_SIGNATURE(widen_f16) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) store((float *)y + i, load_float16((const uint16_t *)first + i));
    for (; i < count; i++) ((float *)y)[i] = float16_to_float(((const uint16_t *)first)[i]);
    return true;
}

LOOP_SIGNATURE(narrow_f16) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) store_float16((uint16_t *)y + i, load((const float *)first + i));
    for (; i < count; i++) ((uint16_t *)y)[i] = float16_from_float(((const float *)first)[i]);
    return true;
}

#define CASTS_TO(dtype, name, Stored)                                                                                  \
    UNARY_LOOP(f32_to_##name, float, Stored, CONVERT_TO(name, a))                                                      \
    UNARY_LOOP(f64_to_##name, double, Stored, CONVERT_TO(name, a))                                                     \
    UNARY_LOOP(i32_to_##name, int32_t, Stored, CONVERT_TO(name, a))                                                    \
    UNARY_LOOP(i64_to_##name, int64_t, Stored, CONVERT_TO(name, a))                                                    \
    UNARY_LOOP(u64_to_##name, uint64_t, Stored, CONVERT_TO(name, a))
EACH_DTYPE(CASTS_TO)

#define FROM_F32(dtype, name, Stored) [dtype] = (dtype) == GE_DT_FLOAT16 ? narrow_f16 : f32_to_##name,
#define FROM_F64(dtype, name, Stored) [dtype] = f64_to_##name,
#define FROM_I32(dtype, name, Stored) [dtype] = i32_to_##name,
#define FROM_I64(dtype, name, Stored) [dtype] = i64_to_##name,
#define FROM_U64(dtype, name, Stored) [dtype] = u64_to_##name,
#define TABLE(...)                                                                                                     \
    (const ElementLoop[GE_DT_UNDEFINED]) { __VA_ARGS__ }

const LoopTable KERNEL_TABLE(cast_loops) = {{
    [GE_DT_FLOAT] = TABLE(EACH_DTYPE(FROM_F32)),
    [GE_DT_DOUBLE] = TABLE(EACH_DTYPE(FROM_F64)),
    [GE_DT_INT32] = TABLE(EACH_DTYPE(FROM_I32)),
    [GE_DT_INT64] = TABLE(EACH_DTYPE(FROM_I64)),
    [GE_DT_UINT64] = TABLE(EACH_DTYPE(FROM_U64)),
    [GE_DT_FLOAT16] = TABLE([GE_DT_FLOAT] = widen_f16),
    [GE_DT_BF16] = TABLE([GE_DT_FLOAT] = widen_bf16),
    [GE_DT_BOOL] = TABLE([GE_DT_INT32] = widen_flag),
    [GE_DT_INT8] = TABLE([GE_DT_INT32] = widen_i8),
    [GE_DT_UINT8] = TABLE([GE_DT_INT32] = widen_u8),
    [GE_DT_INT16] = TABLE([GE_DT_INT32] = widen_i16),
    [GE_DT_UINT16] = TABLE([GE_DT_INT32] = widen_u16),
    [GE_DT_UINT32] = TABLE([GE_DT_INT64] = widen_u32),
}};
