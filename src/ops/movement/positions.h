/* Gathers and scatters start by turning indices into checked positions. So constant indices are checked once, and a
 * bad index fails the run before anything is written. */
#pragma once

#include "kernels/movement/index.h"
#include "ops/movement/layout.h"

/* Int64 positions within axes [first, end) of a tensor, taken as one axis. The tensor and the positions share their
 * first `batch_rank` axes. */
typedef struct {
    GEValue *positions;
    int batch_rank, first, end;
} Lookup;

/* The indices must lie in [0, bound), or with `wraps` in [-bound, bound). They are multiplied by `stride`. */
GEValue *add_checked_indices(GEContext *context, GEValue *indices, int64_t bound, int64_t stride, bool wraps);

/* The last axis of `indices` holds tuples that index the axes after the batch. */
GEStatus look_up_tuples(GEContext *context, const GEShape *shape, GEValue *indices, int64_t batch_rank, bool wraps,
                        Lookup *out_lookup);

/* Each index replaces its own coordinate on `axis`. */
GEStatus look_up_elements(GEContext *context, const GEShape *shape, GEValue *indices, int axis, Lookup *out_lookup);

/* The shape of what a lookup picks from a tensor. */
GEStatus picked_shape(const GEContext *context, const GEShape *shape, const Lookup *lookup, GEShape *out_shape);

/* Replaces *x with a value in which what the lookup picks is combined with the updates. */
GEStatus scatter_into(GEContext *context, GEValue **x, const Lookup *lookup, GEValue *updates, Combine combine);

/* ---- For _Gather and _Scatter, whose inputs start with the tensor and the positions ---- */

#define LOOKUP_PROTOTYPE "batch_rank: Int, first: Int, end: Int"
#define LOOKUP_ATTRS(lookup)                                                                                           \
    GE_INT("batch_rank", (lookup)->batch_rank), GE_INT("first", (lookup)->first), GE_INT("end", (lookup)->end)

Lookup node_lookup(const GEContext *context);

/* The picks of the whole node, without their positions. */
typedef struct {
    Picks picks;
    size_t rows_per_batch;
} BatchedPicks;

BatchedPicks node_picks(const GEContext *context, Lookup lookup);

/* The picks of the rows from `row` on, at most `limit`, that one call of a kernel can serve. */
Picks picks_from(const BatchedPicks *all, const int64_t *positions, size_t row, size_t limit);
