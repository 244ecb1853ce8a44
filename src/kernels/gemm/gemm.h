/* The one float32 matrix product, which serves matmul, convolution, their gradients and attention.
 *
 * Each element of C is one chain of multiply-adds in order of depth, so its bits do not depend on how a caller cuts the
 * rows, the columns or (with `accumulate`) the depth. All strides and offsets count floats. */
#pragma once

#include "kernels/dispatch.h"

typedef enum { CLAMP_NONE, CLAMP_RELU, CLAMP_RANGE } ClampKind;

/* A NaN passes. Relu gives +0 for -0. */
typedef struct {
    ClampKind kind;
    float low, high; /* of CLAMP_RANGE */
} Clamp;

/* What happens to a sum, in this order, before it leaves the registers. {0} is nothing. */
typedef struct {
    const float *bias;     /* one for each column */
    const float *residual; /* a matrix like C, and may be C */
    size_t residual_stride;
    Clamp clamp;
} GemmFinish;

/* C[row][column] = the sum over tap and k of A(row, tap, k) * B[tap * depth + k][column]. */
typedef struct {
    size_t rows, columns, depth;

    /* A is read in place, at a[row * a_row_stride + tap_offsets[tap] + k * a_depth_stride]. */
    const float *a;
    size_t a_row_stride, a_depth_stride;
    const size_t *row_offsets; /* if set, instead of row * a_row_stride */
    const size_t *tap_offsets; /* NULL: one tap, at 0 */
    size_t taps;

    /* B as `pack` left it, from the start of a panel. To use only part of the packed depth, give all of it in
     * `packed_depth`, and the part's start in `first_depth`. */
    const float *b;
    size_t packed_depth, first_depth;
    size_t b_stride;       /* if set, B is a plain matrix instead, whose rows can be read up to a whole vector */
    bool is_b_cold;        /* packed B comes from memory, so fetch each panel during the one before it */
    const float *b_coming; /* with is_b_cold: what to fetch during the last panel; NULL: what follows it */

    float *c;
    size_t c_stride;
    bool accumulate; /* the sums start from C */
    GemmFinish finish;

    /* For convolutions. */
    const size_t *c_row_offsets; /* if set, instead of the strides of C and of the residual */
    const size_t *tap_depths;    /* if set, instead of tap * depth in B */

    /* If set, a power of two up to `lanes`: each run of this many columns has an A of its own, which starts that many
     * floats after the one before. Above 1, it is also the depth, and A's depth stride is 1. */
    size_t lane_group;

    /* Without is_b_cold: other memory to fetch, spread over the whole product. */
    const float *coming;
    size_t coming_floats;
} Gemm;

/* B[k][column] = source[k * depth_stride + column * column_stride] * scale[column]. */
typedef struct {
    const float *source;
    size_t depth, columns, depth_stride, column_stride;
    const float *scale; /* may be NULL */
    size_t taps;        /* if set, the source's depth runs [k][tap], as a filter's does, and is put in order [tap][k] */
} GemmPacking;

/* Packed B is a series of panels of `panel_columns` columns, each with all of the depth, row by row. The last one may
 * be narrower, and is filled with zeros to a whole vector. So the panel that starts at column j is at j * depth, and
 * any run of panels can be packed or multiplied on its own. */
typedef struct {
    size_t lanes, panel_columns;
    size_t tile_rows; /* of a full panel: the best multiple for a block of rows */

    /* Goes panel by panel, down all the rows: give it no more rows than keep A in the L2 cache. */
    void (*multiply)(const Gemm *gemm);
    void (*pack)(const GemmPacking *packing, float *packed);
} GemmKernels;

DECLARE_KERNELS(GemmKernels, gemm_kernels)

static inline size_t gemm_packed_floats(const GemmKernels *kernels, size_t depth, size_t columns) {
    return depth * round_up(columns, kernels->lanes);
}

/* The size of the fewest equal parts, of at most `limit`, that cover `count`. */
static inline size_t even_part(size_t count, size_t limit) { return divide_up(count, MAX(divide_up(count, limit), 1)); }

enum { LINE_FLOATS = CACHE_LINE / sizeof(float) };

/* A stride of at least `count`. An odd number of cache lines keeps rows out of one another's cache sets. */
static inline size_t odd_lines_of_floats(size_t count) { return (divide_up(count, LINE_FLOATS) | 1) * LINE_FLOATS; }
