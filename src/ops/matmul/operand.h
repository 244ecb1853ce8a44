/* Batches of matrices that a kernel reads in place, through the permutations, slices and reshapes before it. */
#pragma once

#include "kernels/matmul/float.h"
#include "ops/matmul/compose.h"

/* Element (i, j, ...) is element i * strides[0] + j * strides[1] + ... of `source`. The last two axes are a matrix's.
 * An axis of size 1 has stride 0, so it broadcasts. */
typedef struct {
    GEValue *source; /* NULL: omitted */
    int64_t strides[GE_MAX_RANK];
} Operand;

/* Adds leading axes up to `rank`. */
Operand dense_operand(GEValue *value, int rank);

/* The same elements, read from as early a value as strides allow. */
Operand look_through_moves(GEContext *context, Operand operand, const GEShape *shape);

/* Gives the batch axes another shape of as many items, if strides can say that. */
bool reshape_batches(Operand *operand, const GEShape *from, const GEShape *to);

/* A shape with the same batch axes, and another matrix. */
static inline GEShape with_matrix(const GEShape *shape, int64_t rows, int64_t columns) {
    GEShape result = *shape;
    result.dims[result.rank - 2] = rows;
    result.dims[result.rank - 1] = columns;
    return result;
}

/* Reads back an input of an internal node, whose strides are the attribute of the same name. */
Operand node_operand(const Node *node, size_t position);
Operand node_strides(const Node *node, const char *name); /* with no source */
#define OPERAND_ATTR(name, operand, rank) GE_INT_LIST(name, (operand).strides, rank)

/* With no data yet. A stride that does not matter reads as 1, which is what the fast paths look for. */
Matrix operand_matrix(const Operand *operand, int rank, size_t rows, size_t columns);

GEShape attr_shape(const GEContext *context, const char *name);

/* The InferShape of a node that has the attribute `shape`. */
GEStatus infer_from_attr(GEContext *context);

/* The batch axes of several operands, innermost first, merged where all of them allow it. */
enum { MAX_BATCH_OPERANDS = 6 };
typedef struct {
    size_t count, rank;
    struct {
        size_t size, strides[MAX_BATCH_OPERANDS];
    } axes[GE_MAX_RANK - 2];
} Batches;

Batches plan_batches(const GEShape *shape, const Operand *operands, size_t count);

/* Takes the innermost batch axis away, for a caller that can treat it as more rows. */
void drop_innermost_batch_axis(Batches *batches);

/* Adds where item `index` of each operand starts. */
static inline void add_batch_offsets(const Batches *batches, size_t index, size_t *offsets, size_t count) {
    for (size_t axis = 0; index; axis++) {
        size_t size = batches->axes[axis].size, outer = index < size ? 0 : index / size;
        for (size_t i = 0; i < count; i++) offsets[i] += (index - outer * size) * batches->axes[axis].strides[i];
        index = outer;
    }
}
