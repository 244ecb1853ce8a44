/* Small macros that every layer uses. */
#pragma once

#include <ge/status.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Returns from the calling function unless the call succeeds. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        GEStatus try_status = (call);                                                                                  \
        if (UNLIKELY(try_status != GE_SUCCESS)) return try_status;                                                     \
    } while (0)

enum { CACHE_LINE = 64 };

static inline size_t divide_up(size_t n, size_t divisor) { return n / divisor + (n % divisor != 0); }
static inline size_t round_up(size_t n, size_t multiple) { return divide_up(n, multiple) * multiple; }
