#include "ops/movement/layout.h"

#include "ops/movement/copy.h"

#include <string.h>

typedef struct {
    Copy copy;
    Split split;
    size_t offset; /* in bytes */
} StridedTiling;

/* Whether the strides visit consecutive elements. */
static bool is_dense(const GEShape *shape, const int64_t *strides) {
    int64_t dense[GE_MAX_RANK];
    dense_strides(shape, dense);
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] != 1 && strides[i] != dense[i]) return false;
    return true;
}

GEValue *permutation_source(const GEValue *value, int64_t *out_perm) {
    Node *node = value ? produced_by(value, "_Permute") : NULL;
    if (!node) return NULL;
    const GEAttr *perm = node_attr(node, "perm");
    memcpy(out_perm, perm->integers, perm->count * sizeof *out_perm);
    return node->inputs[0];
}

GEValue *add_permute(GEContext *context, GEValue *x, const int64_t *perm) {
    if (!x) return NULL;
    int rank = x->shape->rank;
    int64_t inner[GE_MAX_RANK], combined[GE_MAX_RANK], strides[GE_MAX_RANK];
    GEValue *source = permutation_source(x, inner);
    for (int i = 0; i < rank; i++) combined[i] = source ? inner[perm[i]] : perm[i];
    if (source) x = source;

    GEShape shape = permuted_shape(x->shape, combined);
    permuted_strides(x->shape, combined, strides);
    if (!x->elements || is_dense(&shape, strides))
        return GEShapeEqual(&shape, x->shape) ? x : add_reshape(context, x, &shape);
    return GEContextAddOp(context, "_Permute", &x, 1, GE_ATTRS(GE_INT_LIST("perm", combined, rank)));
}

GEValue *add_reordered(GEContext *context, GEValue *x, const char *from, const char *to) {
    int64_t perm[GE_MAX_RANK] = {0};
    for (size_t i = 0; to[i]; i++) perm[i] = strchr(from, to[i]) - from;
    return add_permute(context, x, perm);
}

GEValue *add_strided(GEContext *context, GEValue *x, const GEShape *shape, const int64_t *strides, int64_t offset) {
    if (!x) return NULL;
    if (GEShapeGetShapeSize(shape) == 0) return add_view(context, x, shape, 0);
    if (is_dense(shape, strides)) return add_view(context, x, shape, (size_t)offset);
    return GEContextAddOp(context, "_Strided", &x, 1,
                          GE_ATTRS(GE_INT_LIST("shape", shape->dims, shape->rank),
                                   GE_INT_LIST("strides", strides, shape->rank), GE_INT("offset", offset)));
}

static GEStatus infer_permute(GEContext *context) {
    *GEContextGetOutputShape(context, 0) =
        permuted_shape(input(context, 0)->shape, attr_integers(context, "perm").items);
    return GE_SUCCESS;
}

static GEStatus infer_strided(GEContext *context) {
    Integers dims = attr_integers(context, "shape");
    GEShape *shape = GEContextGetOutputShape(context, 0);
    shape->rank = (int)dims.count;
    memcpy(shape->dims, dims.items, dims.count * sizeof *dims.items);
    return GE_SUCCESS;
}

static GEStatus tile_copy(GEContext *context, const int64_t *strides, int64_t offset) {
    const GEShape *shape = GEContextGetOutputShape(context, 0);
    size_t size = dtype_size(input(context, 0)->dtype);
    StridedTiling tiling = {.copy = plan_copy(GEContextGetPlatformInfo(context), shape, strides, size),
                            .offset = (size_t)offset * size};
    tiling.split = split_work(context, tiling.copy.tile_count, copy_nanoseconds(tiling.copy.tile_bytes), 1);
    return launch_split(context, tiling.split, &tiling, sizeof tiling);
}

static GEStatus tile_permute(GEContext *context) {
    int64_t strides[GE_MAX_RANK];
    permuted_strides(input(context, 0)->shape, attr_integers(context, "perm").items, strides);
    return tile_copy(context, strides, 0);
}

static GEStatus tile_strided(GEContext *context) {
    return tile_copy(context, attr_integers(context, "strides").items, GEContextGetInt(context, "offset"));
}

static GEStatus run_strided(GEContext *context, size_t block) {
    const StridedTiling *tiling = GEContextGetTilingData(context);
    const char *from = GEContextGetInputData(context, 0);
    run_copy(&tiling->copy, split_range(tiling->split, block), GEContextGetOutputData(context, 0),
             from + tiling->offset);
    return GE_SUCCESS;
}

const GEOpDef layout_ops[] = {
    GE_OP_DEF("_Permute", .inputs = "x", .outputs = "y", .attrs = "perm: ListInt", .infer_shape = infer_permute,
              .tiling = tile_permute, .kernel = run_strided),
    GE_OP_DEF("_Strided", .inputs = "x", .outputs = "y", .attrs = "shape: ListInt, strides: ListInt, offset: Int",
              .infer_shape = infer_strided, .tiling = tile_strided, .kernel = run_strided),
    {0},
};
