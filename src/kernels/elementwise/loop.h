/* Defines an ElementLoop from a formula, for the compiler to vectorise. */
#pragma once

#include "kernels/elementwise/machine.h"
#include "kernels/simd.h"

typedef const ElementLoop Loops[ELEMENT_OPCODE_COUNT];

/* A result lies exactly on an operand or clear of it, so the iterations are independent. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define LOOP_SIGNATURE(name)                                                                                           \
    static bool name(void *y, const void *first, const void *second, const void *third, size_t count)

#define UNARY_LOOP(name, In, Out, formula)                                                                             \
    LOOP_SIGNATURE(name) {                                                                                             \
        INDEPENDENT                                                                                                    \
        for (size_t i = 0; i < count; i++) {                                                                           \
            In a = ((const In *)first)[i];                                                                             \
            ((Out *)y)[i] = (Out)(formula);                                                                            \
        }                                                                                                              \
        return true;                                                                                                   \
    }

/* `fails` is true of operands for which the result, though it must be computable, is an error. */
#define CHECKED_LOOP(name, In, Out, formula, fails)                                                                    \
    LOOP_SIGNATURE(name) {                                                                                             \
        int has_failed = 0;                                                                                            \
        INDEPENDENT                                                                                                    \
        for (size_t i = 0; i < count; i++) {                                                                           \
            In a = ((const In *)first)[i], b = ((const In *)second)[i];                                                \
            has_failed |= (fails);                                                                                     \
            ((Out *)y)[i] = (Out)(formula);                                                                            \
        }                                                                                                              \
        return !has_failed;                                                                                            \
    }

#define BINARY_LOOP(name, In, Out, formula) CHECKED_LOOP(name, In, Out, formula, 0)
