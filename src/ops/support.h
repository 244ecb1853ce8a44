/* What the built-in operators' hooks share. */
#pragma once

#include "base/error.h"
#include "ir/node.h"

/* Fails the hook unless the condition holds. */
#define REQUIRE(context, condition, ...)                                                                               \
    do {                                                                                                               \
        if (UNLIKELY(!(condition))) return GEContextFail(context, __VA_ARGS__), GE_PARAM_INVALID;                      \
    } while (0)

/* Returns from an expand hook if something that it added has failed: needed before looking into a new value. */
#define TRY_ADDED(context) TRY((context)->ir->status)

#define SHAPE_TEXT(shape) (GEShapeToString(shape).text)

/* NULL for an omitted input. */
static inline GEValue *input(const GEContext *context, size_t position) {
    return position < context->node->input_count ? context->node->inputs[position] : NULL;
}

static inline int variant_of(const GEContext *context) { return context->node->op->def.variant; }
static inline GEIsa isa_of(const GEContext *context) { return context->ir->platform.isa; }

/* ---- Checking and reading arguments ---- */

/* The product of dims [from, to). */
size_t shape_product(const GEShape *shape, int from, int to);

/* Counts a negative axis from the end, and checks the range. */
GEStatus resolve_axis(const GEContext *context, int64_t axis, int rank, int *out_axis);

/* The same for a list, as a bit for each axis. A repeated axis is an error. */
GEStatus resolve_axes(const GEContext *context, const int64_t *axes, size_t count, int rank, uint32_t *out_mask);

typedef struct {
    const int64_t *items;
    size_t count;
} Integers;

/* The elements of an integer value input; none if it is omitted. They live as long as the plan. */
GEStatus read_integers(GEContext *context, size_t position, Integers *out_integers);

/* A value input of one element. An omitted one leaves the result as it is. */
GEStatus read_integer(GEContext *context, size_t position, int64_t *out_integer);
GEStatus read_real(GEContext *context, size_t position, double *out_real);

Integers attr_integers(const GEContext *context, const char *name);

/* The position of a String attribute's value among `choices`, which end with NULL. */
GEStatus attr_choice(const GEContext *context, const char *name, const char *const *choices, int *out_choice);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

GEStatus require_same_dtype(const GEContext *context, size_t position, size_t other);

/* ---- Expanding. Like GEContextAddOp, these take NULL and give NULL after a failure. ---- */

/* Fails unless an expansion may compute with the value. */
GEStatus check_operand(const GEContext *context, const GEValue *value);

GEValue *add_integers(GEContext *context, const int64_t *values, size_t count); /* an int64 vector */
GEValue *add_integer(GEContext *context, int64_t value);                        /* an int64 scalar */
#define ADD_INTEGERS(context, ...)                                                                                     \
    add_integers(context, (const int64_t[]){__VA_ARGS__}, GE_COUNT_OF(int64_t, __VA_ARGS__))

/* A scalar with the dtype of `like`. */
GEValue *add_scalar_like(GEContext *context, const GEValue *like, double value);

/* The same elements under another shape, or those from element `offset` on. Neither copies. */
GEValue *add_reshape(GEContext *context, GEValue *x, const GEShape *shape);
GEValue *add_view(GEContext *context, GEValue *x, const GEShape *shape, size_t offset);

/* Reshapes x so that it broadcasts against a tensor of `rank` with its first axis at `axis`. */
GEValue *add_along_axis(GEContext *context, GEValue *x, int axis, int rank);

GEValue *add_broadcast(GEContext *context, GEValue *x, const GEShape *shape);

/* Sets an output to `value`, in the dtype of input 0. */
GEStatus set_output_like_input(GEContext *context, size_t output, GEValue *value);

/* ---- Tiling ---- */

/* Items dealt out to blocks in runs. */
typedef struct {
    size_t count, per_block;
} Split;

typedef struct {
    size_t start, end;
} Range;

/* Cuts `count` items of about `nanoseconds` each into blocks of a multiple of `multiple`: one block for work that is
 * too small to share, else a few for each thread. So no result may depend on where the cuts fall. */
Split split_work(const GEContext *context, size_t count, double nanoseconds, size_t multiple);

static inline size_t split_blocks(Split split) { return divide_up(split.count, split.per_block); }

/* Ends a tiling hook: a block for each run of the split, and this tiling data. */
GEStatus launch_split(GEContext *context, Split split, const void *data, size_t bytes);

static inline Range split_range(Split split, size_t block) {
    return (Range){block * split.per_block, MIN((block + 1) * split.per_block, split.count)};
}
