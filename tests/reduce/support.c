#include "support.h"

GEShape shape_around_vectors(int rank, int64_t most) {
    static const int64_t lengths[] = {1, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 64, 67, 130, 300};
    GEShape shape = {rank};
    do {
        for (int axis = 0; axis < rank; axis++) shape.dims[axis] = PICK(lengths);
    } while (GEShapeGetShapeSize(&shape) > most);
    return shape;
}

GEShape collapsed(GEShape shape, uint32_t axes, bool keeps_dims) {
    GEShape result = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (!(axes >> axis & 1) || keeps_dims) result.dims[result.rank++] = axes >> axis & 1 ? 1 : shape.dims[axis];
    return result;
}

size_t group_of(const GEShape *shape, uint32_t axes, size_t flat) {
    int64_t index[GE_MAX_RANK];
    size_t group = 0;
    unravel(shape, flat, index);
    for (int axis = 0; axis < shape->rank; axis++)
        if (!(axes >> axis & 1)) group = group * (size_t)shape->dims[axis] + (size_t)index[axis];
    return group;
}

void build_after_transpose(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    int rank = test->inputs[0].desc.shape.rank;
    int64_t there[GE_MAX_RANK], back[GE_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        there[axis] = axis == 0 ? 0 : axis % (rank - 1) + 1;
        back[there[axis]] = axis;
    }
    /* The running sum over an axis of 1 changes nothing, but keeps the two transpositions from cancelling. */
    GEOperator *x = GEGraphAddNode(graph, "Transpose", NULL,
                                   GE_OPERATORS(inputs[0], add_int_list(graph, there, (size_t)rank)), NULL);
    x = GEGraphAddNode(graph, "Unsqueeze", NULL, GE_OPERATORS(x), GE_ATTRS(GE_INTS("axes", 0)));
    x = GEGraphAddNode(graph, "Cumsum", NULL, GE_OPERATORS(x, add_int_list(graph, (int64_t[]){0}, 1)), NULL);
    x = GEGraphAddNode(graph, "Squeeze", NULL, GE_OPERATORS(x), GE_ATTRS(GE_INTS("axis", 0)));
    GEOperator *all[MAX_CASE_PORTS] = {
        GEGraphAddNode(graph, "Transpose", NULL, GE_OPERATORS(x, add_int_list(graph, back, (size_t)rank)), NULL)};
    size_t count = 1;
    for (size_t i = 1; i < MAX_CASE_PORTS; i++)
        if ((all[i] = inputs[i])) count = i + 1;
    GEOperator *op = GEGraphAddNode(graph, test->type, NULL, all, count, test->attrs);
    GEGraphSetOutputs(graph, &op, 1);
}
