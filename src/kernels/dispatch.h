/* Kernels are written once and compiled for each instruction level. Each file exports one table of functions:
 *
 *     DECLARE_KERNELS(CopyKernels, copy_kernels)                  in its header
 *     const CopyKernels KERNEL_TABLE(copy_kernels) = {...};       in its source
 *     copy_kernels(platform->isa)->transpose(...)                 in an operator */
#pragma once

#include "base/base.h"

#include <ge/context.h>

#define KERNEL_TABLE_AT(name, level) name##_##level
#define KERNEL_TABLE_EXPANDED(name, level) KERNEL_TABLE_AT(name, level)
#define KERNEL_TABLE(name) KERNEL_TABLE_EXPANDED(name, KERNEL_LEVEL)

/* Keeps the compiler from writing out every turn of a loop whose length it can bound. */
#define ROLLED _Pragma("GCC unroll 1")

#ifdef HAVE_KERNEL_LEVELS
#define DECLARE_KERNELS(Table, name)                                                                                   \
    extern const Table name##_baseline, name##_avx2, name##_avx512;                                                    \
    static inline const Table *name(GEIsa isa) {                                                                       \
        return isa == GE_ISA_AVX512 ? &name##_avx512 : isa == GE_ISA_AVX2 ? &name##_avx2 : &name##_baseline;           \
    }
#else
#define DECLARE_KERNELS(Table, name)                                                                                   \
    extern const Table name##_baseline;                                                                                \
    static inline const Table *name(GEIsa isa) { return &name##_baseline; }
#endif
