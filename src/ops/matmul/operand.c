#include "ops/matmul/operand.h"

#include <string.h>

enum { MAX_MOVES = 8 };

/* Where the elements of a permuted or sliced value come from, with adjacent axes merged, innermost first. */
typedef struct {
    GEValue *source;
    size_t offset;
    int rank;
    int64_t sizes[GE_MAX_RANK], strides[GE_MAX_RANK];
} Move;

static void append_axis(Move *move, int64_t size, int64_t stride) {
    if (size == 1) return;
    if (move->rank && stride == move->sizes[move->rank - 1] * move->strides[move->rank - 1]) {
        move->sizes[move->rank - 1] *= size;
        return;
    }
    move->sizes[move->rank] = size;
    move->strides[move->rank++] = stride;
}

static bool read_move(const GEValue *value, Move *out_move) {
    int64_t perm[GE_MAX_RANK], dense[GE_MAX_RANK];
    const Node *slice = produced_by(value, "_Strided");
    *out_move = (Move){slice ? slice->inputs[0] : permutation_source(value, perm)};
    if (!out_move->source) return false;
    dense_strides(out_move->source->shape, dense);
    if (slice) out_move->offset = (size_t)node_attr(slice, "offset")->integer;
    for (int axis = value->shape->rank - 1; axis >= 0; axis--) {
        int64_t stride = slice ? node_attr(slice, "strides")->integers[axis] : dense[perm[axis]];
        if (stride <= 0 && dim_of(value, axis) != 1) return false;
        append_axis(out_move, dim_of(value, axis), stride);
    }
    return true;
}

/* Turns a distance in the move's result into one in its source. `reach` adds up how far `steps` of them go along each
 * axis: the answer holds as long as none runs over into the next. */
static int64_t distance_before(const Move *move, int64_t distance, int64_t steps, int64_t *reach) {
    int64_t before = 0;
    for (int axis = 0; axis < move->rank; axis++) {
        int64_t along = distance % move->sizes[axis];
        distance /= move->sizes[axis];
        reach[axis] += along * steps;
        before += along * move->strides[axis];
    }
    return before;
}

/* Addresses the move's source instead of its result, if strides can say that. */
static bool undo_move(const Move *move, const GEShape *shape, Operand *operand, size_t *offset) {
    int64_t reach[GE_MAX_RANK] = {0};
    operand->source = move->source;
    *offset = move->offset + (size_t)distance_before(move, (int64_t)*offset, 1, reach);
    for (int axis = 0; axis < shape->rank; axis++)
        operand->strides[axis] = distance_before(move, operand->strides[axis], shape->dims[axis] - 1, reach);
    for (int axis = 0; axis < move->rank; axis++)
        if (reach[axis] >= move->sizes[axis]) return false;
    return true;
}

Operand dense_operand(GEValue *value, int rank) {
    Operand operand = {value};
    if (!value) return operand;
    int64_t *strides = operand.strides + rank - value->shape->rank;
    dense_strides(value->shape, strides);
    for (int axis = 0; axis < value->shape->rank; axis++)
        if (dim_of(value, axis) == 1) strides[axis] = 0;
    return operand;
}

Operand look_through_moves(GEContext *context, Operand operand, const GEShape *shape) {
    size_t offset = 0;
    for (int moves = 0; moves < MAX_MOVES; moves++) {
        size_t view_offset;
        Move move;
        if (!read_move(view_source(operand.source, &view_offset), &move)) break;
        Operand before = operand;
        size_t offset_before = offset + view_offset;
        if (!undo_move(&move, shape, &before, &offset_before)) break;

        /* With neither rows nor columns contiguous, a copy is faster than a gather. */
        if (before.strides[shape->rank - 2] != 1 && before.strides[shape->rank - 1] != 1) break;
        operand = before;
        offset = offset_before;
    }
    if (offset)
        operand.source =
            add_view(context, operand.source, &GE_SHAPE((int64_t)(operand.source->elements - offset)), offset);
    return operand;
}

bool reshape_batches(Operand *operand, const GEShape *from, const GEShape *to) {
    Move batches = {0};
    for (int axis = from->rank - 3; axis >= 0; axis--) append_axis(&batches, from->dims[axis], operand->strides[axis]);
    GEShape batch_shape = *to;
    batch_shape.rank -= 2;
    Operand reshaped = {0};
    dense_strides(&batch_shape, reshaped.strides);
    for (int axis = 0; axis < batch_shape.rank; axis++)
        if (to->dims[axis] == 1) reshaped.strides[axis] = 0;
    if (!undo_move(&batches, &batch_shape, &reshaped, &(size_t){0})) return false;
    reshaped.source = operand->source;
    memcpy(reshaped.strides + to->rank - 2, operand->strides + from->rank - 2, 2 * sizeof *reshaped.strides);
    *operand = reshaped;
    return true;
}

Operand node_strides(const Node *node, const char *name) {
    Operand operand = {0};
    const GEAttr *strides = node_attr(node, name);
    memcpy(operand.strides, strides->integers, strides->count * sizeof *strides->integers);
    return operand;
}

Operand node_operand(const Node *node, size_t position) {
    Operand operand = node_strides(node, node->op->info.inputs[position].name);
    operand.source = node->inputs[position];
    return operand;
}

Matrix operand_matrix(const Operand *operand, int rank, size_t rows, size_t columns) {
    return (Matrix){NULL, rows == 1 ? 1 : (size_t)operand->strides[rank - 2],
                    columns == 1 ? 1 : (size_t)operand->strides[rank - 1]};
}

GEShape attr_shape(const GEContext *context, const char *name) {
    Integers dims = attr_integers(context, name);
    GEShape shape = {.rank = (int)dims.count};
    memcpy(shape.dims, dims.items, dims.count * sizeof *dims.items);
    return shape;
}

GEStatus infer_from_attr(GEContext *context) {
    *GEContextGetOutputShape(context, 0) = attr_shape(context, "shape");
    return GE_SUCCESS;
}

Batches plan_batches(const GEShape *shape, const Operand *operands, size_t count) {
    Batches batches = {.count = shape_product(shape, 0, shape->rank - 2)};
    for (int axis = shape->rank - 3; axis >= 0; axis--) {
        if (shape->dims[axis] == 1) continue;
        bool continues = batches.rank > 0;
        for (size_t i = 0; continues && i < count; i++)
            continues = (size_t)operands[i].strides[axis] ==
                        batches.axes[batches.rank - 1].size * batches.axes[batches.rank - 1].strides[i];
        if (!continues) {
            for (size_t i = 0; i < count; i++)
                batches.axes[batches.rank].strides[i] = (size_t)operands[i].strides[axis];
            batches.axes[batches.rank++].size = 1;
        }
        batches.axes[batches.rank - 1].size *= (size_t)shape->dims[axis];
    }
    return batches;
}

void drop_innermost_batch_axis(Batches *batches) {
    batches->count /= batches->axes[0].size;
    memmove(batches->axes, batches->axes + 1, --batches->rank * sizeof *batches->axes);
}
