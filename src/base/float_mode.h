/* Runs use the default floating-point mode (round to nearest, no flush to zero, no traps), whatever the caller's. */
#pragma once

#if defined(__x86_64__)
/* fenv.h would also save the x87 state, which costs more than a small run. */
typedef unsigned FloatMode;
enum { DEFAULT_FLOAT_MODE = 0x1F80, FLOAT_STATUS_BITS = 0x3F };

static inline FloatMode float_mode_enter(void) {
    FloatMode saved = __builtin_ia32_stmxcsr();
    if ((saved & ~FLOAT_STATUS_BITS) != DEFAULT_FLOAT_MODE) __builtin_ia32_ldmxcsr(DEFAULT_FLOAT_MODE);
    return saved;
}

static inline void float_mode_leave(const FloatMode *saved) {
    if (__builtin_ia32_stmxcsr() != *saved) __builtin_ia32_ldmxcsr(*saved);
}
#else
#include <fenv.h>
typedef fenv_t FloatMode;

static inline FloatMode float_mode_enter(void) {
    FloatMode saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void float_mode_leave(const FloatMode *saved) { fesetenv(saved); }
#endif
