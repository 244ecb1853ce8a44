#include "plain.h"

#include <math.h>
#include <string.h>

GEShape plain_broadcast(const GEShape *a, const GEShape *b) {
    GEShape shape = a->rank > b->rank ? *a : *b;
    const GEShape *other = a->rank > b->rank ? b : a;
    for (int i = 1; i <= other->rank; i++)
        if (shape.dims[shape.rank - i] == 1) shape.dims[shape.rank - i] = other->dims[other->rank - i];
    return shape;
}

typedef struct {
    GEShape batch;
    size_t rows, columns, row_step, column_step;
} Matrices;

static Matrices as_matrices(const GEShape *shape, bool is_transposed, bool is_left) {
    size_t last = (size_t)shape->dims[shape->rank - 1];
    if (shape->rank == 1) return (Matrices){{0}, is_left ? 1 : last, is_left ? last : 1, 1, 1};
    GEShape batch = *shape;
    batch.rank -= 2;
    size_t first = (size_t)shape->dims[batch.rank];
    return is_transposed ? (Matrices){batch, last, first, 1, last} : (Matrices){batch, first, last, last, 1};
}

static const Real *matrix_at(const Array *x, const Matrices *matrices, const GEShape *batch, size_t item) {
    int64_t index[GE_MAX_RANK];
    unravel(batch, item, index);
    size_t flat = 0;
    for (int axis = 0; axis < matrices->batch.rank; axis++) {
        int64_t size = matrices->batch.dims[axis];
        flat = flat * (size_t)size + (size_t)(index[batch->rank - matrices->batch.rank + axis] % size);
    }
    return x->values + flat * matrices->rows * matrices->columns;
}

Array plain_matmul(const Array *a, const Array *b, bool transpose_a, bool transpose_b) {
    Matrices left = as_matrices(&a->shape, transpose_a, true), right = as_matrices(&b->shape, transpose_b, false);
    GEShape batch = plain_broadcast(&left.batch, &right.batch), shape = batch;
    if (a->shape.rank > 1) shape.dims[shape.rank++] = (int64_t)left.rows;
    if (b->shape.rank > 1) shape.dims[shape.rank++] = (int64_t)right.columns;
    Array c = array_new(a->dtype, shape);
    for (size_t at = 0, item = 0; at < c.count; item++) {
        const Real *x = matrix_at(a, &left, &batch, item), *y = matrix_at(b, &right, &batch, item);
        for (size_t i = 0; i < left.rows; i++) {
            for (size_t j = 0; j < right.columns; j++) {
                Real sum = 0;
                for (size_t k = 0; k < left.columns; k++)
                    sum += x[i * left.row_step + k * left.column_step] * y[k * right.row_step + j * right.column_step];
                c.values[at++] = sum;
            }
        }
    }
    return c;
}

Array plain_permute(const Array *x, const int64_t *perm) {
    GEShape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = x->shape.dims[perm[axis]];
    Array y = array_new(x->dtype, shape);
    for (size_t flat = 0; flat < y.count; flat++) {
        int64_t index[GE_MAX_RANK], source[GE_MAX_RANK];
        unravel(&shape, flat, index);
        for (int axis = 0; axis < shape.rank; axis++) source[perm[axis]] = index[axis];
        y.values[flat] = x->values[ravel(&x->shape, source)];
    }
    return y;
}

Array plain_reshape(const Array *x, GEShape shape) {
    Array y = array_new(x->dtype, shape);
    assert_int_equal(y.count, x->count);
    memcpy(y.values, x->values, x->count * sizeof(Real));
    return y;
}

void plain_softmax(Real *row, size_t count) {
    Real largest = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++) largest = fmaxl(largest, row[i]);
    for (size_t i = 0; i < count; i++) sum += row[i] = exp((double)(row[i] - largest));
    for (size_t i = 0; i < count; i++) row[i] /= sum;
}

int64_t int_attr(const Case *test, const char *name, int64_t otherwise) {
    return case_attr(test, name) ? case_attr(test, name)->integer : otherwise;
}

Real real_attr(const Case *test, const char *name, Real otherwise) {
    return case_attr(test, name) ? case_attr(test, name)->real : otherwise;
}
