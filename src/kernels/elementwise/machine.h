/* The elementwise machine. It takes a strip of elements through the whole program before it starts the next, so that a
 * fused group is one pass over memory.
 *
 * Its accumulator is eight vector registers of 4-byte lanes, and the common float32 operations work on that. Any other
 * operation calls a plain loop from one strip-sized slot to another. */
#pragma once

#include "kernels/dispatch.h"
#include "kernels/elementwise/opcode.h"

enum { STRIP_VECTORS = 8, LOOP_STRIP = 512 };

/* Computes `count` elements, possibly in place. Returns false after an integer division by zero. */
typedef bool (*ElementLoop)(void *y, const void *a, const void *b, const void *c, size_t count);

/* With x for the accumulator, and a and b for the operands. */
typedef enum {
    CODE_END,
    CODE_LOOP,     /* y = loop(a, b, c); loses the accumulator */
    CODE_PREFETCH, /* a, some strips ahead */
    CODE_STREAM,   /* a store that bypasses the caches */
    CODE_STORE,
    CODE_KEEP,          /* in the spare registers */
    CODE_WIDEN_FLOAT16, /* x = a, converted */
    CODE_WIDEN_BF16,
    CODE_WIDEN_BOOL,
    CODE_NARROW_FLOAT16, /* a = x, converted */
    CODE_NARROW_BF16,
    CODE_NARROW_BOOL,
    CODE_NEG,
    CODE_ABS,
    CODE_RELU,
    CODE_SQRT,
    CODE_EXP,
    CODE_LOG,
    CODE_LOG1P,
    CODE_ERF,
    CODE_GELU,
    CODE_TANH,
    CODE_SIGMOID,
    CODE_SELECT,      /* x ? a : b */
    CODE_SELECT_THEN, /* a ? x : b */
    CODE_SELECT_ELSE, /* a ? b : x */

    /* Loads are what limits the machine, so these have two more forms. */
    CODE_LOAD,
    CODE_ADD,
    CODE_SUB,
    CODE_SUB_FROM, /* a - x */
    CODE_MUL,
    CODE_DIV,
    CODE_DIV_INTO, /* a / x */
    CODE_MAX,
    CODE_MAX_REVERSED, /* the order decides between -0 and 0 */
    CODE_MIN,
    CODE_MIN_REVERSED,
    CODE_AND,
    CODE_OR,
    CODE_XOR,
    CODE_EQUAL,
    CODE_NOT_EQUAL,
    CODE_LESS,
    CODE_GREATER,
    CODE_LESS_EQUAL,
    CODE_GREATER_EQUAL,

    FORM_SCALAR = CODE_GREATER_EQUAL + 1 - CODE_LOAD, /* added to the code: a is one element */
    FORM_SPARE = 2 * FORM_SCALAR                      /* a is in the spare registers */
} Code;

typedef struct {
    uint32_t code, a, b, c, y; /* all but the code are operand numbers */
    ElementLoop loop;
} Instruction;

/* The strip at element `position` is at address + position * step. A slot's step is 0. */
typedef struct {
    uintptr_t address;
    size_t step;
} Operand;

typedef struct {
    /* Both return NULL, or the instruction that failed. The second is for a program of loops alone. */
    const Instruction *(*run)(const Instruction *program, const Operand *operands, size_t start, size_t end);
    const Instruction *(*run_loops)(const Instruction *program, const Operand *operands, size_t start, size_t end);
    bool has_spare_registers; /* for a second strip, which a loop loses too */
    bool has_conversions;     /* the codes that widen and narrow */
} MachineKernels;
DECLARE_KERNELS(MachineKernels, machine_kernels)

/* By the operands' dtype, then the operation or the result's dtype. NULL where there is none. */
typedef struct {
    const ElementLoop *by_dtype[GE_DT_MAX];
    ElementLoop copy_by_size[9];
} LoopTable;
DECLARE_KERNELS(LoopTable, wide_loops)
DECLARE_KERNELS(LoopTable, narrow_loops)
DECLARE_KERNELS(LoopTable, cast_loops)

/* How a smaller input lies under the flat index of the result: levels, innermost first, that alternate between
 * running through the input and repeating it (stride 0). */
typedef struct {
    size_t size, rank; /* the element's bytes; the number of levels */
    size_t dims[GE_MAX_RANK + 1], strides[GE_MAX_RANK + 1];
    int32_t lanes[32]; /* for a short innermost level: the input element under each position of the two innermost */
    size_t period;     /* the least common multiple of a run, which is the innermost level, and a vector's lanes */
    size_t runs_per_period, lanes_over_run;
} Pattern;

/* These may write up to a vector past the end of `to`. */
typedef struct {
    void (*splat)(void *to, const void *element, size_t size, size_t count);
    void (*expand)(void *to, const void *input, const Pattern *pattern, size_t start, size_t count);
} BroadcastKernels;
DECLARE_KERNELS(BroadcastKernels, broadcast_kernels)
