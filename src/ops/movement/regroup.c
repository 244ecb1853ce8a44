#include "ops/movement/regroup.h"

#include "ops/movement/layout.h"

/* The axes of a reshaped copy, cut into pieces that each have one stride in the copy's source. */
typedef struct {
    GEShape shape;
    int64_t strides[GE_MAX_RANK];
    int first[GE_MAX_RANK + 1]; /* each axis's first piece, then the number of pieces */
} Pieces;

static bool cut_into_pieces(const GEShape *copied, const int64_t *strides, const GEShape *shape, Pieces *out) {
    int next = 0;
    int64_t left = 1, stride = 0; /* what remains of the source's current run of evenly spaced elements */
    *out = (Pieces){0};
    for (int axis = 0; axis < shape->rank; axis++) {
        for (int64_t wanted = shape->dims[axis]; wanted > 1;) {
            for (; next < copied->rank; next++) {
                if (copied->dims[next] == 1) continue;
                if (left > 1 && stride != strides[next] * copied->dims[next]) break;
                left *= copied->dims[next];
                stride = strides[next];
            }
            int64_t taken = MIN(wanted, left);
            if (MAX(wanted, left) % taken || out->shape.rank == GE_MAX_RANK) return false;
            wanted /= taken;
            left /= taken;
            out->strides[out->shape.rank] = stride * left;
            out->shape.dims[out->shape.rank++] = taken;
        }
        out->first[axis + 1] = out->shape.rank;
    }
    return true;
}

/* The pieces of a node's output under another shape. */
static bool find_pieces(const Node *node, const GEShape *shape, Pieces *out_pieces) {
    int64_t permuted[GE_MAX_RANK];
    const GEAttr *perm = node_attr(node, "perm");
    if (perm) permuted_strides(node->inputs[0]->shape, perm->integers, permuted);
    const int64_t *strides = perm ? permuted : node_attr(node, "strides")->integers;
    return cut_into_pieces(node->outputs[0].shape, strides, shape, out_pieces);
}

/* The positions of the keys from the largest to the smallest. A key of 0 keeps its place. */
static void order_by(const int64_t *keys, int count, int64_t *out_order) {
    for (int i = 0; i < count; i++) out_order[i] = i;
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count && keys[i]; j++) {
            int64_t first = out_order[i], second = out_order[j];
            if (keys[second] > keys[first]) out_order[i] = second, out_order[j] = first;
        }
}

static GEValue *add_pieces(GEContext *context, const Node *node, const Pieces *pieces, const GEShape *shape,
                           const int64_t *perm) {
    GEShape cut = {0}, result = permuted_shape(shape, perm);
    int64_t strides[GE_MAX_RANK], order[GE_MAX_RANK], inverse[GE_MAX_RANK];
    for (int i = 0; i < shape->rank; i++)
        for (int piece = pieces->first[perm[i]]; piece < pieces->first[perm[i] + 1]; piece++) {
            strides[cut.rank] = pieces->strides[piece];
            cut.dims[cut.rank++] = pieces->shape.dims[piece];
        }
    const GEAttr *offset = node_attr(node, "offset");
    if (offset)
        return add_reshape(context, add_strided(context, node->inputs[0], &cut, strides, offset->integer), &result);

    order_by(strides, cut.rank, order);
    invert_permutation(order, cut.rank, inverse);
    GEShape source = permuted_shape(&cut, order);
    return add_reshape(context, add_permute(context, add_reshape(context, node->inputs[0], &source), inverse), &result);
}

GEValue *add_merged_copy(GEContext *context, const Node *producer, const GEShape *shape, const int64_t *perm) {
    Pieces pieces;
    return find_pieces(producer, shape, &pieces) ? add_pieces(context, producer, &pieces, shape, perm) : NULL;
}

/* Each axis's smallest stride, if the pieces of every axis are neighbours in the source. */
static bool find_axis_strides(const Pieces *pieces, const GEShape *shape, int64_t *out_strides) {
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t smallest = 0, span = 0;
        for (int piece = pieces->first[axis]; piece < pieces->first[axis + 1]; piece++) {
            smallest = smallest ? MIN(smallest, pieces->strides[piece]) : pieces->strides[piece];
            span = MAX(span, pieces->strides[piece] * pieces->shape.dims[piece]);
        }
        if (span != smallest * shape->dims[axis]) return false;
        out_strides[axis] = smallest;
    }
    return true;
}

GEValue *add_regrouped(GEContext *context, GEValue *x, const GEShape *shape) {
    if (!x || GEShapeEqual(x->shape, shape)) return x;
    const Node *node = produced_by(x, "_Permute");
    Pieces pieces;
    int64_t strides[GE_MAX_RANK], order[GE_MAX_RANK], inverse[GE_MAX_RANK];
    if (!node || !find_pieces(node, shape, &pieces) || !find_axis_strides(&pieces, shape, strides))
        return add_reshape(context, x, shape);
    order_by(strides, shape->rank, order);
    invert_permutation(order, shape->rank, inverse);
    return add_permute(context, add_pieces(context, node, &pieces, shape, order), inverse);
}
