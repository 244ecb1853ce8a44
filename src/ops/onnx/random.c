/* ONNX's random operators. Element i of a draw is a hash of the draw's key and i, so threads can share the work. */
#include "base/random.h"
#include "base/half.h"
#include "ops/onnx/formula.h"

#include <math.h>
#include <stdatomic.h>

/* ---- _FreshKey: another key at each run ---- */

static GEStatus infer_key_shape(GEContext *context) {
    *GEContextGetOutputShape(context, 0) = (GEShape){0};
    return GE_SUCCESS;
}

static GEStatus run_fresh_key(GEContext *context, size_t block) {
    static _Atomic uint64_t draw_count;
    *(uint64_t *)GEContextGetOutputData(context, 0) = random_bits(0, draw_count++);
    return GE_SUCCESS;
}

/* ---- _Uniform: `count` numbers between 0 and 1, and never either ---- */

static GEStatus infer_uniform_dtype(GEContext *context) {
    return GEContextSetOutputDataType(context, 0, (GEDataType)GEContextGetInt(context, "dtype"));
}

static GEStatus infer_uniform_shape(GEContext *context) {
    *GEContextGetOutputShape(context, 0) = GE_SHAPE(GEContextGetInt(context, "count"));
    return GE_SUCCESS;
}

static GEStatus tile_uniform(GEContext *context) {
    Split elements = split_work(context, (size_t)GEContextGetInt(context, "count"), 1, CACHE_LINE);
    return launch_split(context, elements, &elements, sizeof elements);
}

/* Each is an odd multiple of the smallest step that the dtype can take just below 1. */
static GEStatus run_uniform(GEContext *context, size_t block) {
    Range range = split_range(*(const Split *)GEContextGetTilingData(context), block);
    uint64_t key = *(const uint64_t *)GEContextGetInputData(context, 0);
    void *y = GEContextGetOutputData(context, 0);
    if (GEContextGetOutputDataType(context, 0) == GE_DT_DOUBLE) {
        for (size_t i = range.start; i < range.end; i++)
            ((double *)y)[i] = (double)(int64_t)(random_bits(key, i) >> (64 - 53) | 1) * 0x1p-53;
    } else {
        for (size_t i = range.start; i < range.end; i++)
            ((float *)y)[i] = (float)(int32_t)(random_bits(key, i) >> (64 - 24) | 1) * 0x1p-24f;
    }
    return GE_SUCCESS;
}

/* ---- Expansions ---- */

/* The node's `seed`, a Float or an Int, gives the same key at every run. */
static GEValue *add_key(GEContext *context) {
    if (!GEContextIsAttrSet(context, "seed")) return GEContextAddOp(context, "_FreshKey", NULL, 0, NULL);
    const GEAttr *seed = GEContextGetAttr(context, "seed");
    uint64_t bits = seed->type == GE_ATTR_FLOAT ? float_bits(seed->real) : (uint64_t)seed->integer;
    return add_integer(context, (int64_t)random_bits(~bits, 0));
}

/* In the dtype that `dtype` is computed in. */
static GEValue *add_uniform(GEContext *context, GEValue *key, const GEShape *shape, GEDataType dtype) {
    size_t count;
    REQUIRE_OR_NULL(context, shape_get_elements(shape, &count) == GE_SUCCESS,
                    "%s is not a shape that a tensor can have", SHAPE_TEXT(shape));
    const GEAttr *attrs = GE_ATTRS(GE_INT("count", (int64_t)count), GE_TYPE("dtype", compute_dtype(dtype)));
    return add_reshape(context, GEContextAddOp(context, "_Uniform", &key, 1, attrs), shape);
}

/* The Box-Muller transform. */
static GEValue *add_normal(GEContext *context, const GEShape *shape, GEDataType dtype) {
    GEValue *key = add_key(context), *other_key = GE_APPLY(context, "Invert", key);
    GEValue *logs = GE_APPLY(context, "Log", add_uniform(context, key, shape, dtype));
    GEValue *radii = GE_APPLY(context, "Sqrt", with_scalar(context, "Mul", logs, -2));
    GEValue *angles = with_scalar(context, "Mul", add_uniform(context, other_key, shape, dtype), 2 * M_PI);
    return GE_APPLY(context, "Mul", radii, GE_APPLY(context, "Cos", angles));
}

/* Leaves `*dtype` as it is unless the node sets the attribute. */
static GEStatus read_dtype(const GEContext *context, GEDataType *dtype) {
    return GEContextIsAttrSet(context, "dtype") ? attr_onnx_dtype(context, "dtype", dtype) : GE_SUCCESS;
}

enum { UNIFORM, NORMAL };

static GEStatus expand_random(GEContext *context) {
    const GEValue *like = input(context, 0);
    GEDataType dtype = like ? like->dtype : GE_DT_FLOAT;
    TRY(read_dtype(context, &dtype));
    REQUIRE(context, dtype_in(dtype, GE_DTYPES_FLOAT), "dtype must be a float type, got %s", GEDataTypeName(dtype));
    Integers dims = like ? (Integers){like->shape->dims, (size_t)like->shape->rank} : attr_integers(context, "shape");
    REQUIRE(context, dims.count <= GE_MAX_RANK, "shape has %zu dims, and the limit is %d", dims.count, GE_MAX_RANK);
    GEShape shape = {(int)dims.count};
    for (size_t axis = 0; axis < dims.count; axis++) shape.dims[axis] = dims.items[axis];

    bool is_normal = variant_of(context) == NORMAL;
    double shift = GEContextGetFloat(context, is_normal ? "mean" : "low");
    double scale = is_normal ? GEContextGetFloat(context, "scale") : GEContextGetFloat(context, "high") - shift;
    GEValue *draw =
        is_normal ? add_normal(context, &shape, dtype) : add_uniform(context, add_key(context), &shape, dtype);
    return set_output_as(context, 0, add_affine(context, draw, scale, shift), dtype);
}

static GEStatus expand_bernoulli(GEContext *context) {
    GEValue *chances = input(context, 0);
    GEDataType dtype = chances->dtype;
    TRY(read_dtype(context, &dtype));
    GEValue *draw = add_uniform(context, add_key(context), chances->shape, chances->dtype);
    return set_output_as(context, 0, GE_APPLY(context, "Less", draw, add_widened(context, chances)), dtype);
}

/* The class whose score is largest after Gumbel noise is added has the softmax's distribution. */
static GEStatus expand_multinomial(GEContext *context) {
    GEValue *scores = input(context, 0);
    int64_t samples = GEContextGetInt(context, "sample_size");
    GEDataType dtype = GE_DT_INT32;
    TRY(read_dtype(context, &dtype));
    REQUIRE(context, dtype_in(dtype, GE_DTYPES_INDEX), "dtype must be int32 or int64, got %s", GEDataTypeName(dtype));
    REQUIRE(context, scores->shape->rank == 2 && dim_of(scores, 1), "expected scores [batch, classes], got %s",
            SHAPE_TEXT(scores->shape));
    REQUIRE(context, samples >= 0, "sample_size must not be negative, got %lld", (long long)samples);
    int64_t batch = dim_of(scores, 0), classes = dim_of(scores, 1);
    GEValue *draw = add_uniform(context, add_key(context), &GE_SHAPE(batch, samples, classes), scores->dtype);
    GEValue *noise = GE_APPLY(context, "Log", GE_APPLY(context, "Neg", GE_APPLY(context, "Log", draw)));
    GEValue *noisy = GE_APPLY(context, "Sub", RESHAPE(context, add_widened(context, scores), batch, 1, classes), noise);
    return set_output_as(context, 0, GE_APPLY(context, "ArgMaxV2", noisy, add_integer(context, 2)), dtype);
}

static GEStatus expand_dropout(GEContext *context) {
    GEValue *x = input(context, 0), *y = x;
    double ratio = 0.5, is_training = 0;
    TRY(read_real(context, 1, &ratio));
    TRY(read_real(context, 2, &is_training));
    GEValue *keeps = add_broadcast(context, GEContextAddScalar(context, GE_DT_BOOL, true), x->shape);
    if (is_training && ratio != 0) {
        REQUIRE(context, ratio > 0 && ratio < 1, "ratio must be at least 0 and below 1, got %g", ratio);
        keeps = with_scalar(context, "Greater", add_uniform(context, add_key(context), x->shape, GE_DT_FLOAT), ratio);
        y = with_scalar(context, "Mul", add_widened(context, x), 1 / (1 - ratio));
        y = GE_APPLY(context, "Mul", y, add_cast(context, keeps, compute_dtype(x->dtype)));
    }
    TRY(set_output_in_input_dtype(context, 0, y));
    return set_output_as(context, 1, keeps, GEContextGetInt(context, "_opset") < 10 ? x->dtype : GE_DT_BOOL);
}

#define RANDOM(type, text, hook, own_attrs, ...)                                                                       \
    GE_OP_DEF("Onnx" type, .summary = "ONNX " type ": " text, .outputs = "y", .flags = GE_OP_EFFECT, .expand = hook,   \
              .attrs = own_attrs "dtype: Int?, seed: Float?", __VA_ARGS__)
#define UNIFORM_ATTRS "low: Float = 0, high: Float = 1, "
#define NORMAL_ATTRS "mean: Float = 0, scale: Float = 1, "

const GEOpDef onnx_random_ops[] = {
    RANDOM("RandomUniform", "random numbers from low to high.", expand_random, "shape: ListInt, " UNIFORM_ATTRS,
           .variant = UNIFORM),
    RANDOM("RandomUniformLike", "random numbers from low to high, in the shape of x.", expand_random, UNIFORM_ATTRS,
           .inputs = "x", .variant = UNIFORM),
    RANDOM("RandomNormal", "normally distributed numbers.", expand_random, "shape: ListInt, " NORMAL_ATTRS,
           .variant = NORMAL),
    RANDOM("RandomNormalLike", "normally distributed numbers, in the shape of x.", expand_random, NORMAL_ATTRS,
           .inputs = "x", .variant = NORMAL),
    RANDOM("Bernoulli", "1 with the probability x, else 0.", expand_bernoulli, "", .inputs = "x",
           .dtypes = GE_DTYPES_FLOAT),
    RANDOM("Multinomial", "classes drawn by the softmax of each row of x.", expand_multinomial,
           "sample_size: Int = 1, ", .inputs = "x", .dtypes = GE_DTYPES_FLOAT),
    GE_OP_DEF("OnnxDropout",
              .summary = "ONNX Dropout: x; in training mode, with a random share zeroed and the rest scaled up.",
              .inputs = "x, ratio?, training_mode?", .outputs = "y, mask", .attrs = "ratio: Float?, seed: Int?",
              .value_inputs = "ratio, training_mode", .dtypes = GE_DTYPES_FLOAT, .expand = expand_dropout),
    GE_OP_DEF("_FreshKey", .outputs = "key", .flags = GE_OP_EFFECT, .infer_data_type = infer_int64,
              .infer_shape = infer_key_shape, .kernel = run_fresh_key),
    GE_OP_DEF("_Uniform", .inputs = "key", .outputs = "y", .attrs = "count: Int, dtype: Type",
              .infer_data_type = infer_uniform_dtype, .infer_shape = infer_uniform_shape, .tiling = tile_uniform,
              .kernel = run_uniform),
    {0},
};
