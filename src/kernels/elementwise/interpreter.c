#include "kernels/elementwise/machine.h"
#include "kernels/math.h"

INLINE void *locate(const Operand *operands, uint32_t number, size_t position) {
    return (void *)(operands[number].address + position * operands[number].step); // NOLINT(performance-no-int-to-ptr)
}

INLINE bool call_loop(const Instruction *at, const Operand *operands, size_t position, size_t count) {
    return at->loop(locate(operands, at->y, position), locate(operands, at->a, position),
                    locate(operands, at->b, position), locate(operands, at->c, position), count);
}

#define EACH(i)                                                                                                        \
    UNROLL                                                                                                             \
    for (size_t i = 0; i < vectors; i++)
#define FETCH(from) (ragged ? load_first(from, ragged) : load((from) + i * LANES))
#define SET(code, formula)                                                                                             \
    case code:                                                                                                         \
        EACH (i) x[i] = (Floats)(formula);                                                                             \
        break
#define A FETCH(a)
#define B FETCH((const float *)locate(operands, at->b, position))

/* Strips of `vectors` whole vectors, or one vector of which only `ragged` lanes count. */
INLINE const Instruction *run_strips(const Instruction *program, const Operand *operands, size_t position, size_t end,
                                     size_t vectors, size_t ragged) {
    Floats x[STRIP_VECTORS] = {0};
    for (; position < end; position += vectors * LANES) {
        for (const Instruction *at = program; at->code != CODE_END; at++) {
            float *a = locate(operands, at->a, position);
            switch ((Code)at->code) {
            case CODE_LOOP:
                if (UNLIKELY(!call_loop(at, operands, position, ragged ? ragged : vectors * LANES))) return at;
                EACH (i) x[i] = splat(0); /* so that the registers need not survive the call */
                break;
            case CODE_STORE:
                EACH (i) ragged ? store_first(a, x[i], ragged) : store(a + i * LANES, x[i]);
                break;
                SET(CODE_LOAD, A);
                SET(CODE_NEG, -x[i]);
                SET(CODE_ABS, absolute(x[i]));
                SET(CODE_RELU, at_least(x[i], splat(0)) + 0.0f);
                SET(CODE_SQRT, square_root(x[i]));
                SET(CODE_EXP, exp_floats(x[i]));
                SET(CODE_ERF, erf_floats(x[i]));
                SET(CODE_TANH, tanh_floats(x[i]));
                SET(CODE_SIGMOID, sigmoid_floats(x[i]));
                SET(CODE_LOG, log_floats(x[i]));
                SET(CODE_LOG1P, log1p_floats(x[i]));
                SET(CODE_ADD, x[i] + A);
                SET(CODE_SUB, x[i] - A);
                SET(CODE_SUB_FROM, A - x[i]);
                SET(CODE_MUL, x[i] * A);
                SET(CODE_DIV, x[i] / A);
                SET(CODE_DIV_INTO, A / x[i]);
                SET(CODE_MAX, maximum(x[i], A));
                SET(CODE_MAX_REVERSED, maximum(A, x[i]));
                SET(CODE_MIN, minimum(x[i], A));
                SET(CODE_MIN_REVERSED, minimum(A, x[i]));
                SET(CODE_AND, (Ints)x[i] & (Ints)A);
                SET(CODE_OR, (Ints)x[i] | (Ints)A);
                SET(CODE_XOR, (Ints)x[i] ^ (Ints)A);
                SET(CODE_EQUAL, x[i] == A);
                SET(CODE_NOT_EQUAL, x[i] != A);
                SET(CODE_LESS, x[i] < A);
                SET(CODE_GREATER, x[i] > A);
                SET(CODE_LESS_EQUAL, x[i] <= A);
                SET(CODE_GREATER_EQUAL, x[i] >= A);
                SET(CODE_SELECT, blend((Ints)x[i], A, B));
                SET(CODE_SELECT_THEN, blend((Ints)A, x[i], B));
                SET(CODE_SELECT_ELSE, blend((Ints)A, B, x[i]));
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

const MachineKernels KERNEL_TABLE(machine_kernels) = {run, run_loops};
