/* Sets of axes, and where they lie in memory. */
#include "ops/movement/layout.h"
#include "ops/reduce/reduction.h"

size_t reduced_count(const GEShape *shape, uint32_t axes) {
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axes & axis_bit(axis)) count *= (size_t)shape->dims[axis];
    return count;
}

int first_trailing_axis(const GEShape *shape, uint32_t axes) {
    int first = shape->rank;
    for (int axis = shape->rank - 1; axis >= 0 && (axes & axis_bit(axis) || shape->dims[axis] == 1); axis--)
        if (axes & axis_bit(axis)) first = axis;
    return first < shape->rank && reduced_count(shape, axes & axes_between(0, first)) == 1 ? first : -1;
}

Stored as_is(GEValue *x) {
    Stored stored = {x};
    for (int axis = 0; axis < GE_MAX_RANK; axis++) stored.perm[axis] = axis;
    return stored;
}

Stored as_stored(GEValue *x) {
    Stored stored;
    stored.source = permutation_source(x, stored.perm);
    return stored.source ? stored : as_is(x);
}

uint32_t stored_axes(const Stored *stored, uint32_t axes) {
    uint32_t moved = 0;
    for (int axis = 0; axis < stored->source->shape->rank; axis++)
        if (axes & axis_bit(axis)) moved |= axis_bit((int)stored->perm[axis]);
    return moved;
}
