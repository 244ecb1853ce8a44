/* A float32 product with a third fewer multiplies, for CPUs whose adders would otherwise sit idle.
 *
 * Winograd's inner product: a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1, where the last two terms
 * belong to a row and to a column, and so are summed only once. Two thirds of the depth are paired like this and one
 * third is plain, which keeps two adders and two multipliers equally busy.
 *
 * That is accurate only if both operands have one magnitude, so each row of A is first scaled by a power of two. What
 * this cannot cure is left to the plain tile, one row of one panel at a time: NaN, infinities and extreme sizes, rows
 * and columns that are zero or one-hot, columns far from the usual magnitude, and sums that come out too small for
 * their operands. None of these choices depends on how a caller cuts the rows or the panels. */
#pragma once

#include "kernels/matmul/float.h"

enum { PAIRED_MAX_DEPTH = 512, PAIRED_SCRATCH_BYTES = 274 * 1024 };

/* Measuring a row or a column costs as much as multiplying it by a few others, so smaller products do not gain. */
enum { PAIRED_MIN_ROWS = 20, PAIRED_MIN_COLUMNS = 128, PAIRED_MIN_DEPTH = 96 };

/* A `gemm` has a packed B, no taps, rows of A that are contiguous, a limited depth, and a residual with C's stride. */
typedef struct {
    /* The mean square of B, from a sample of its first columns. Every part of one product must get the same. */
    float (*sample)(Matrix b, size_t depth);

    /* Gives a float for each column of B; it reads nothing else of `gemm`. */
    void (*measure)(const Gemm *gemm, float b_mean_square, float *out_measures);

    void (*multiply)(const Gemm *gemm, float b_mean_square, const float *measures, void *scratch);
} PairedKernels;

DECLARE_KERNELS(PairedKernels, paired_kernels)

/* AMD's cores have their adders beside the multipliers, and since Zen 3, the first with VPCLMULQDQ, can feed all four.
 */
static inline bool has_spare_adders(GEIsa isa) {
#ifdef __x86_64__
    return isa >= GE_ISA_AVX2 && __builtin_cpu_is("amd") && __builtin_cpu_supports("vpclmulqdq");
#else
    return false;
#endif
}
