/* Reductions, and what is built on them, for expansions.
 *
 * Results keep the reduced axes as 1, and have the dtype that the engine computes x in. */
#pragma once

#include "kernels/reduce/fold.h"
#include "ops/elementwise/element.h"

/* The elements that a reduction over `axes` folds into one. */
size_t reduced_count(const GEShape *shape, uint32_t axes);

/* If the axes that are longer than 1 are all in `axes` from some axis on, and none before it, that axis. Else -1. */
int first_trailing_axis(const GEShape *shape, uint32_t axes);

/* A value as it lies in memory: axis i of the value is axis perm[i] of `source`. An operator that can work on any axes
 * works on the source and permutes its result, so that a channels-last layout carries through it. */
typedef struct {
    GEValue *source;
    int64_t perm[GE_MAX_RANK];
} Stored;

Stored as_stored(GEValue *x);
Stored as_is(GEValue *x); /* x itself, even if it is a permutation */
uint32_t stored_axes(const Stored *stored, uint32_t axes);

/* The scalar that folding no elements of `dtype` gives. */
GEValue *add_identity(GEContext *context, GEDataType dtype, FoldOperation operation);

GEValue *add_reduction(GEContext *context, GEValue *x, FoldOperation operation, uint32_t axes);
GEValue *add_mean(GEContext *context, GEValue *x, uint32_t axes);

/* The attribute p of a p-norm. */
GEStatus attr_norm_order(const GEContext *context, int64_t *out_p);

/* The p-th root of a sum of add_norm_term is the p-norm. */
GEValue *add_norm_term(GEContext *context, GEValue *x, int64_t p);
GEValue *add_norm_root(GEContext *context, GEValue *sum, int64_t p);

GEValue *add_softmax(GEContext *context, GEValue *x, uint32_t axes, bool is_log);

typedef struct {
    uint32_t axes;
    double epsilon;
    bool is_centered;      /* else the mean counts as zero */
    GEValue *gamma, *beta; /* these broadcast to x, or are NULL */
} NormalizeOptions;

typedef struct {
    GEValue *y, *mean, *variance;
} Normalized;

/* y = (x - mean) / sqrt(variance + epsilon) * gamma + beta */
Normalized add_normalized(GEContext *context, GEValue *x, const NormalizeOptions *options);

/* 1 / sqrt(variance + epsilon) */
GEValue *add_inverse_deviation(GEContext *context, GEValue *variance, double epsilon);

/* The axes of ONNX's Softmax, LogSoftmax and Hardmax, whose meaning changed in opset 13. */
GEStatus find_onnx_softmax_axes(GEContext *context, uint32_t *out_axes);
