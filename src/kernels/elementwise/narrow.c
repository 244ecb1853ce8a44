/* The common operations on bools and on 8- and 16-bit integers as they are stored, which spares them the casts. */
#include "kernels/elementwise/loop.h"

/* These give the same bits for signed and unsigned operands. */
#define WRAPPING(name, Type)                                                                                           \
    BINARY_LOOP(add_##name, Type, Type, a + b)                                                                         \
    BINARY_LOOP(sub_##name, Type, Type, a - b)                                                                         \
    BINARY_LOOP(mul_##name, Type, Type, 1u * a * b)                                                                    \
    BINARY_LOOP(and_##name, Type, Type, (a) & (b))                                                                     \
    BINARY_LOOP(or_##name, Type, Type, a | b)                                                                          \
    BINARY_LOOP(xor_##name, Type, Type, a ^ b)
#define ORDERED(name, Type)                                                                                            \
    BINARY_LOOP(max_##name, Type, Type, MAX(a, b))                                                                     \
    BINARY_LOOP(min_##name, Type, Type, MIN(a, b))
#define SIGNED(name, Type)                                                                                             \
    UNARY_LOOP(neg_##name, Type, Type, -a)                                                                             \
    UNARY_LOOP(abs_##name, Type, Type, a < 0 ? -a : a)                                                                 \
    UNARY_LOOP(relu_##name, Type, Type, MAX(a, 0))

WRAPPING(8, uint8_t)
WRAPPING(16, uint16_t)
ORDERED(u8, uint8_t)
ORDERED(u16, uint16_t)
ORDERED(i8, int8_t)
ORDERED(i16, int16_t)
SIGNED(i8, int8_t)
SIGNED(i16, int16_t)
BINARY_LOOP(and_flag, uint8_t, uint8_t, (a != 0) & (b != 0))
BINARY_LOOP(or_flag, uint8_t, uint8_t, (a | b) != 0)
BINARY_LOOP(xor_flag, uint8_t, uint8_t, (a != 0) ^ (b != 0))

#define BITWISE_ROWS(name) [ELEMENT_AND] = and_##name, [ELEMENT_OR] = or_##name, [ELEMENT_XOR] = xor_##name
#define ROWS(bits, name)                                                                                               \
    BITWISE_ROWS(bits), [ELEMENT_ADD] = add_##bits, [ELEMENT_SUB] = sub_##bits, [ELEMENT_MUL] = mul_##bits,            \
                        [ELEMENT_MAX] = max_##name, [ELEMENT_MIN] = min_##name
#define SIGNED_ROWS(name) [ELEMENT_NEG] = neg_##name, [ELEMENT_ABS] = abs_##name, [ELEMENT_RELU] = relu_##name

static Loops flag_loops = {BITWISE_ROWS(flag)};
static Loops u8_loops = {ROWS(8, u8)};
static Loops u16_loops = {ROWS(16, u16)};
static Loops i8_loops = {ROWS(8, i8), SIGNED_ROWS(i8)};
static Loops i16_loops = {ROWS(16, i16), SIGNED_ROWS(i16)};

const LoopTable KERNEL_TABLE(narrow_loops) = {{[GE_DT_BOOL] = flag_loops,
                                               [GE_DT_UINT8] = u8_loops,
                                               [GE_DT_UINT16] = u16_loops,
                                               [GE_DT_INT8] = i8_loops,
                                               [GE_DT_INT16] = i16_loops}};
