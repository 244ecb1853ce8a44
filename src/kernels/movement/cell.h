/* Copies of short runs of bytes, with the choice of moves made outside the loop. */
#pragma once

#include "kernels/simd.h"

/* Keeps the compiler from vectorising the loop around it, which for scattered cells only adds code. */
INLINE void stay_scalar(void) { __asm__ volatile(""); }

enum { SHORT_RUN_BYTES = 2048 };

/* A `move` of 0 stands for a call of memcpy. Else the last move overlaps the one before it. */
INLINE void copy_cell(char *to, const char *from, size_t bytes, size_t move) {
    if (!move) {
        memcpy(to, from, bytes);
        return;
    }
    if (move < VECTOR_BYTES) {
        memcpy(to, from, move);
        memcpy(to + bytes - move, from + bytes - move, move);
        return;
    }
    for (size_t done = 0; done + move < bytes; done += move) store(to + done, load(from + done));
    store(to + bytes - move, load(from + bytes - move));
}

/* Calls function(..., bytes, move) with a constant `move`, and with constant `bytes` for the sizes of elements. */
#define WITH_CELL_SIZE(bytes, function, ...)                                                                           \
    ((bytes) > SHORT_RUN_BYTES ? function(__VA_ARGS__, bytes, 0)                                                       \
     : (bytes) >= VECTOR_BYTES ? function(__VA_ARGS__, bytes, VECTOR_BYTES)                                            \
     : (bytes) >= 32           ? function(__VA_ARGS__, bytes, 32)                                                      \
     : (bytes) >= 16           ? function(__VA_ARGS__, bytes, 16)                                                      \
     : (bytes) > 8             ? function(__VA_ARGS__, bytes, 8)                                                       \
     : (bytes) == 8            ? function(__VA_ARGS__, 8, 8)                                                           \
     : (bytes) > 4             ? function(__VA_ARGS__, bytes, 4)                                                       \
     : (bytes) == 4            ? function(__VA_ARGS__, 4, 4)                                                           \
     : (bytes) == 3            ? function(__VA_ARGS__, 3, 2)                                                           \
     : (bytes) == 2            ? function(__VA_ARGS__, 2, 2)                                                           \
     : (bytes) == 1            ? function(__VA_ARGS__, 1, 1)                                                           \
                               : function(__VA_ARGS__, 0, 0))
