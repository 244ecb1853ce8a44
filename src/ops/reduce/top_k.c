/* The best k elements along an axis. */
#include "kernels/reduce/rank.h"
#include "ops/movement/layout.h"
#include "ops/reduce/reduction.h"

#include <string.h>

typedef struct {
    const RankKernels *kernels;
    Ranking ranking;
    Split rows;
} TopKTiling;

static GEStatus infer_top_k_dtypes(GEContext *context) {
    TRY(GEContextSetOutputDataType(context, 0, input(context, 0)->dtype));
    return GEContextSetOutputDataType(context, 1, GE_DT_INT64);
}

static GEStatus infer_top_k(GEContext *context) {
    TRY(GEInferShapeSameAsInput(context));
    for (size_t output = 0; output < 2; output++) {
        GEShape *shape = GEContextGetOutputShape(context, output);
        shape->dims[shape->rank - 1] = GEContextGetInt(context, "k");
    }
    return GE_SUCCESS;
}

static GEStatus tile_top_k(GEContext *context) {
    const GEValue *x = input(context, 0);
    size_t width = (size_t)x->shape->dims[x->shape->rank - 1], k = (size_t)GEContextGetInt(context, "k");
    TopKTiling t = {
        rank_kernels(isa_of(context)),
        {x->dtype, width, k, GEContextGetBool(context, "largest")},
        split_work(context, shape_product(x->shape, 0, x->shape->rank - 1), 0.1 * (double)width + 20 * (double)k, 1)};
    GEContextSetScratchSize(context, rank_scratch_bytes(&t.ranking));
    return launch_split(context, t.rows, &t, sizeof t);
}

static GEStatus run_top_k(GEContext *context, size_t block) {
    const TopKTiling *t = GEContextGetTilingData(context);
    size_t size = dtype_size(t->ranking.dtype), k = t->ranking.wanted;
    const char *x = GEContextGetInputData(context, 0);
    char *values = GEContextGetOutputData(context, 0);
    int64_t *indices = GEContextGetOutputData(context, 1);
    Ranked *best = GEContextGetScratch(context);
    Range rows = split_range(t->rows, block);
    for (size_t row = rows.start; row < rows.end; row++) {
        const char *elements = x + row * t->ranking.count * size;
        t->kernels->rank(&t->ranking, elements, best);
        for (size_t i = 0, to = row * k; i < k; i++, to++) {
            indices[to] = (int64_t)best[i].index;
            if (size == 4)
                memcpy(values + to * 4, elements + best[i].index * 4, 4);
            else
                memcpy(values + to * 8, elements + best[i].index * 8, 8);
        }
    }
    return GE_SUCCESS;
}

/* Sets output 0 to the values, and gives their indices. */
static GEStatus top_k(GEContext *context, GEValue *x, int64_t wanted_axis, int64_t k, bool is_largest_best,
                      GEValue **out_indices) {
    int axis, last = x->shape->rank - 1;
    TRY(resolve_axis(context, wanted_axis, x->shape->rank, &axis));
    REQUIRE(context, k >= 0 && k <= x->shape->dims[axis], "k must be between 0 and %lld, not %lld",
            (long long)x->shape->dims[axis], (long long)k);
    Stored swap = as_is(x);
    swap.perm[axis] = last;
    swap.perm[last] = axis;
    GEValue *outputs[2] = {0};
    TRY(GEContextAddOpWithOutputs(context, "_TopK", GE_VALUES(add_widened(context, add_permute(context, x, swap.perm))),
                                  GE_ATTRS(GE_INT("k", k), GE_BOOL("largest", is_largest_best)), outputs, 2));
    *out_indices = add_permute(context, outputs[1], swap.perm);
    GEValue *values = add_cast(context, add_permute(context, outputs[0], swap.perm), input(context, 0)->dtype);
    return set_output_like(context, 0, values, 0);
}

static GEStatus expand_top_k(GEContext *context) {
    int64_t k = 0, dtype = GEContextGetInt(context, "indices_dtype");
    REQUIRE(context, dtype == GE_DT_INT32 || dtype == GE_DT_INT64,
            "indices_dtype must be 3 (int32) or 9 (int64), not %lld", (long long)dtype);
    TRY(read_integer(context, 1, &k));
    GEValue *indices;
    TRY(top_k(context, input(context, 0), GEContextGetInt(context, "dim"), k, GEContextGetBool(context, "largest"),
              &indices));
    return GEContextSetOutput(context, 1, add_cast(context, indices, (GEDataType)dtype));
}

static GEStatus expand_onnx_top_k(GEContext *context) {
    REQUIRE(context, input(context, 1) || GEContextIsAttrSet(context, "k"), "k is needed, as an input or an attribute");
    int64_t k = GEContextGetInt(context, "k");
    TRY(read_integer(context, 1, &k));
    GEValue *indices;
    TRY(top_k(context, input(context, 0), GEContextGetInt(context, "axis"), k, GEContextGetInt(context, "largest"),
              &indices));
    return GEContextSetOutput(context, 1, indices);
}

static GEStatus expand_moe_gating(GEContext *context) {
    GEValue *x = input(context, 0), *finished = input(context, 1), *experts;
    int last = x->shape->rank - 1;
    REQUIRE(context, last >= 0, "x must not be a scalar");
    int64_t k = GEContextGetInt(context, "k"), rows = (int64_t)shape_product(x->shape, 0, last);
    GEValue *weights = add_softmax(context, x, axis_bit(last), false);
    TRY_ADDED(context);
    TRY(top_k(context, weights, last, k, true, &experts));
    experts = add_cast(context, experts, GE_DT_INT32);
    TRY_ADDED(context);
    if (finished) {
        TRY(require_dtype(context, 1, GE_DTYPE(GE_DT_BOOL)));
        REQUIRE(context, finished->elements == (size_t)rows,
                "finished must have %lld elements, one for each row, not %zu", (long long)rows, finished->elements);
        GEShape column = *x->shape;
        column.dims[last] = 1;
        experts = GE_APPLY(context, "SelectV2", add_reshape(context, finished, &column),
                           add_scalar_like(context, experts, (double)x->shape->dims[last]), experts);
    }
    TRY(GEContextSetOutput(context, 1, experts));

    /* The choices are numbered down the columns. */
    GEValue *numbers = add_reshape(context, add_counting(context, GE_DT_INT32, k * rows), &GE_SHAPE(k, rows));
    return GEContextSetOutput(context, 2,
                              add_reshape(context, add_permute(context, numbers, (int64_t[]){1, 0}), experts->shape));
}

const GEOpDef top_k_ops[] = {
    GE_OP_DEF("_TopK", .inputs = "x", .outputs = "values, indices", .attrs = "k: Int, largest: Bool",
              .infer_data_type = infer_top_k_dtypes, .infer_shape = infer_top_k, .tiling = tile_top_k,
              .kernel = run_top_k),
    GE_OP_DEF("TopKV2", .summary = "The k largest or smallest elements along an axis, in order, and their indices.",
              .inputs = "x, k", .outputs = "values, indices",
              .attrs = "sorted: Bool = true, dim: Int = -1, largest: Bool = true, indices_dtype: Int = 3",
              .value_inputs = "k", .dtypes = GE_DTYPES_NUMBER, .expand = expand_top_k),
    GE_OP_DEF("OnnxTopK", .summary = "ONNX TopK: the k largest or smallest elements along an axis, and their indices.",
              .inputs = "X, K?", .outputs = "Values, Indices",
              .attrs = "axis: Int = -1, largest: Int = 1, sorted: Int = 1, k: Int?", .value_inputs = "K",
              .dtypes = GE_DTYPES_NUMBER, .expand = expand_onnx_top_k),
    GE_OP_DEF("MoeGatingTopKSoftmax", .summary = "The k largest softmax weights of each row, and their experts.",
              .inputs = "x, finished?", .outputs = "y, expert_idx, row_idx", .attrs = "k: Int",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_moe_gating),
    {0}};
