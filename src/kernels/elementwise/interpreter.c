#include "kernels/elementwise/machine.h"
#include "kernels/math.h"

enum { PREFETCH_BYTES = 4096 };

INLINE void *locate(const Operand *operands, uint32_t number, size_t position) {
    return (void *)(operands[number].address + position * operands[number].step);
}

INLINE bool call_loop(const Instruction *at, const Operand *operands, size_t position, size_t count) {
    return at->loop(locate(operands, at->y, position), locate(operands, at->a, position),
                    locate(operands, at->b, position), locate(operands, at->c, position), count);
}

#define HAS_SPARE_REGISTERS (VECTOR_REGISTERS >= 4 * STRIP_VECTORS)
#define HAS_CONVERSIONS (LANES > 4) /* the baseline has no instructions for them */

#define EACH(i)                                                                                                        \
    UNROLL                                                                                                             \
    for (size_t i = 0; i < vectors; i++)
#define FETCH(from) (ragged ? load_first(from, ragged) : load((from) + i * LANES))
#define SET_WITH(code, operand, formula, ordering)                                                                     \
    case code:                                                                                                         \
        EACH (i) {                                                                                                     \
            __attribute__((unused)) Floats a = operand;                                                                \
            x[i] = ordering((Floats)(formula));                                                                        \
        }                                                                                                              \
        break
#define UNARY(code, formula) SET_WITH(code, x[i], formula, )
#define SELECT(code, formula) SET_WITH(code, FETCH(first), formula, in_order)
#define B FETCH((const float *)locate(operands, at->b, position))
#if HAS_SPARE_REGISTERS
#define SPARE_FORM(code, formula) SET_WITH(code + FORM_SPARE, spare[i], formula, )
#else
#define SPARE_FORM(code, formula)
#endif
#define BINARY(code, formula)                                                                                          \
    SET_WITH(code, FETCH(first), formula, in_order);                                                                   \
    case code + FORM_SCALAR: {                                                                                         \
        Floats a = repeat_bits(first);                                                                                 \
        EACH (i) x[i] = (Floats)(formula);                                                                             \
    } break;                                                                                                           \
        SPARE_FORM(code, formula)

#define CONVERSIONS(type)                                                                                              \
    SET_WITH(CODE_WIDEN_##type, x[i], widen(CODE_WIDEN_##type, first, i, ragged), in_order);                           \
    case CODE_NARROW_##type:                                                                                           \
        EACH (i) narrow(CODE_NARROW_##type, first, i, ragged, in_order(x[i]));                                         \
        break

INLINE Floats repeat_bits(const float *element) {
    int32_t bits;
    memcpy(&bits, element, sizeof bits);
    return (Floats)(bits + (Ints){0});
}

#if HAS_CONVERSIONS
INLINE size_t stored_size(Code code) { return code == CODE_WIDEN_BOOL || code == CODE_NARROW_BOOL ? 1 : 2; }

/* Vector i of a strip. A ragged one passes through a buffer, so that nothing beyond the tensor is touched. */
INLINE Floats widen(Code code, const void *strip, size_t i, size_t ragged) {
    uint16_t part[LANES] = {0};
    const void *from = (const char *)strip + i * LANES * stored_size(code);
    if (ragged) from = memcpy(part, from, ragged * stored_size(code));
    if (code == CODE_WIDEN_BOOL) return (Floats)((load_bytes(from) != 0) & 1);
    return code == CODE_WIDEN_BF16 ? load_bf16(from) : load_float16(from);
}

INLINE void narrow(Code code, void *strip, size_t i, size_t ragged, Floats x) {
    uint16_t part[LANES];
    void *to = ragged ? (void *)part : (char *)strip + i * LANES * stored_size(code);
    if (code == CODE_NARROW_BOOL) store_bytes(to, ((Ints)x != 0) & 1);
    if (code == CODE_NARROW_BF16) store_bf16(to, x);
    if (code == CODE_NARROW_FLOAT16) store_float16(to, x);
    if (ragged) memcpy(strip, part, ragged * stored_size(code));
}
#endif

/* Strips of `vectors` whole vectors, or one vector of which only `ragged` lanes count. */
INLINE const Instruction *run_strips(const Instruction *program, const Operand *operands, size_t position, size_t end,
                                     size_t vectors, size_t ragged) {
    Floats x[STRIP_VECTORS], spare[STRIP_VECTORS];
    EACH (i) x[i] = spare[i] = splat(0);
    for (; position < end; position += vectors * LANES) {
        for (const Instruction *at = program; at->code != CODE_END; at++) {
            float *first = locate(operands, at->a, position);
            switch (at->code) {
            case CODE_LOOP:
                if (UNLIKELY(!call_loop(at, operands, position, ragged ? ragged : vectors * LANES))) return at;
                EACH (i) x[i] = spare[i] = splat(0); /* so that the registers need not survive the call */
                break;
            case CODE_PREFETCH:
                EACH (i)
                    if (i * VECTOR_BYTES % CACHE_LINE == 0)
                        __builtin_prefetch((char *)first + PREFETCH_BYTES + i * VECTOR_BYTES);
                break;
            case CODE_STREAM:
                if (vectors == STRIP_VECTORS && (uintptr_t)first % VECTOR_BYTES == 0) {
                    EACH (i) store_streaming(first + i * LANES, in_order(x[i]));
                    break;
                }
                __attribute__((fallthrough));
            case CODE_STORE:
                EACH (i) ragged ? store_first(first, x[i], ragged) : store(first + i * LANES, in_order(x[i]));
                break;
            case CODE_KEEP:
                EACH (i) spare[i] = x[i];
                break;
#if HAS_CONVERSIONS
                CONVERSIONS(FLOAT16);
                CONVERSIONS(BF16);
                CONVERSIONS(BOOL);
#endif
                UNARY(CODE_NEG, -a);
                UNARY(CODE_ABS, absolute(a));
                UNARY(CODE_RELU, at_least(a, splat(0)) + 0.0f);
                UNARY(CODE_SQRT, square_root(a));
                UNARY(CODE_EXP, exp_floats(a));
                UNARY(CODE_ERF, erf_floats(a));
                UNARY(CODE_GELU, gelu_floats(a));
                UNARY(CODE_TANH, tanh_floats(a));
                UNARY(CODE_SIGMOID, sigmoid_floats(a));
                UNARY(CODE_LOG, log_floats(a));
                UNARY(CODE_LOG1P, log1p_floats(a));
                SELECT(CODE_SELECT, blend((Ints)x[i], a, B));
                SELECT(CODE_SELECT_THEN, blend((Ints)a, x[i], B));
                SELECT(CODE_SELECT_ELSE, blend((Ints)a, B, x[i]));
                BINARY(CODE_LOAD, a);
                BINARY(CODE_ADD, x[i] + a);
                BINARY(CODE_SUB, x[i] - a);
                BINARY(CODE_SUB_FROM, a - x[i]);
                BINARY(CODE_MUL, x[i] * a);
                BINARY(CODE_DIV, x[i] / a);
                BINARY(CODE_DIV_INTO, a / x[i]);
                BINARY(CODE_MAX, maximum(x[i], a));
                BINARY(CODE_MAX_REVERSED, maximum(a, x[i]));
                BINARY(CODE_MIN, minimum(x[i], a));
                BINARY(CODE_MIN_REVERSED, minimum(a, x[i]));
                BINARY(CODE_AND, (Ints)x[i] & (Ints)a);
                BINARY(CODE_OR, (Ints)x[i] | (Ints)a);
                BINARY(CODE_XOR, (Ints)x[i] ^ (Ints)a);
                BINARY(CODE_EQUAL, x[i] == a);
                BINARY(CODE_NOT_EQUAL, x[i] != a);
                BINARY(CODE_LESS, x[i] < a);
                BINARY(CODE_GREATER, x[i] > a);
                BINARY(CODE_LESS_EQUAL, x[i] <= a);
                BINARY(CODE_GREATER_EQUAL, x[i] >= a);
            default: __builtin_unreachable();
            }
        }
    }
    return NULL;
}

typedef const Instruction *(*Runner)(const Instruction *program, const Operand *operands, size_t start, size_t end);

#define DEFINE_RUNNER(name, vectors, ragged)                                                                           \
    static __attribute__((noinline)) const Instruction *name(const Instruction *program, const Operand *operands,      \
                                                             size_t start, size_t end) {                               \
        return run_strips(program, operands, start, end, vectors, ragged);                                             \
    }
DEFINE_RUNNER(run_eight, STRIP_VECTORS, 0)
DEFINE_RUNNER(run_four, 4, 0)
DEFINE_RUNNER(run_two, 2, 0)
DEFINE_RUNNER(run_one, 1, 0)
DEFINE_RUNNER(run_ragged, 1, end - start)

static const Instruction *run(const Instruction *program, const Operand *operands, size_t start, size_t end) {
    static const Runner runners[] = {run_eight, run_four, run_two, run_one};
    if ((end - start) % (STRIP_VECTORS * LANES) == 0) return run_eight(program, operands, start, end);
    UNROLL
    for (size_t i = 0; i < COUNT_OF(runners); i++) {
        size_t strip = (size_t)STRIP_VECTORS * LANES >> i, count = (end - start) / strip * strip;
        const Instruction *failed = count ? runners[i](program, operands, start, start + count) : NULL;
        if (failed) return failed;
        start += count;
    }
    return start < end ? run_ragged(program, operands, start, end) : NULL;
}

static const Instruction *run_loops(const Instruction *program, const Operand *operands, size_t start, size_t end) {
    for (; start < end; start += LOOP_STRIP)
        for (const Instruction *at = program; at->code != CODE_END; at++)
            if (!call_loop(at, operands, start, MIN(end - start, LOOP_STRIP))) return at;
    return NULL;
}

const MachineKernels KERNEL_TABLE(machine_kernels) = {run, run_loops, HAS_SPARE_REGISTERS, HAS_CONVERSIONS};
