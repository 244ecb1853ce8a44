/* Sums, products, maxima and minima of float32, double, int32, int64 and uint64. NaN passes through all of them. */
#pragma once

#include "kernels/dispatch.h"

/* These kernels measure memory in words, so that one loop serves elements of one word and of two. */
typedef uint32_t Word;

typedef enum { FOLD_SUM, FOLD_PRODUCT, FOLD_MAX, FOLD_MIN } FoldOperation;

typedef struct {
    FoldOperation operation;
    GEDataType dtype;
} Fold;

INLINE size_t element_words(GEDataType dtype) { return dtype == GE_DT_FLOAT || dtype == GE_DT_INT32 ? 1 : 2; }

/* `count` lines of `width` words, `stride` apart, fold into one line. That is done `repeats` times, with x and y
 * moving on by their steps. No lines give the identity. */
typedef struct {
    size_t count, stride, width;
    size_t repeats, x_step, y_step;
} Lines;

typedef struct {
    /* Each dense row of `width` words gives one element. */
    void (*rows)(Fold fold, const Word *x, Word *y, size_t rows, size_t width);

    void (*lines)(Fold fold, const Word *x, Word *y, const Lines *lines);

    /* Each line of y is the sum or product of the lines of x up to it, or from it on. */
    void (*scan)(Fold fold, const Word *x, Word *y, const Lines *lines, bool reverse);

    /* Divides float32 or double elements in place. */
    void (*divide)(GEDataType dtype, Word *y, size_t width, size_t divisor);
} FoldKernels;

DECLARE_KERNELS(FoldKernels, fold_kernels)
