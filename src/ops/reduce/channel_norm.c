/* The normalisations that have weights for each channel. */
#include "ops/movement/layout.h"
#include "ops/reduce/reduction.h"

/* Inputs [first, end) must each have `count` elements, unless they are omitted. */
static GEStatus require_per_channel(GEContext *context, size_t first, size_t end, int64_t count) {
    for (size_t position = first; position < end; position++) {
        const GEValue *value = input(context, position);
        REQUIRE(context, !value || value->elements == (size_t)count,
                "%s must have %lld elements, one for each channel, but has shape %s",
                node_input_name(context->node, position), (long long)count, SHAPE_TEXT(value->shape));
    }
    return GE_SUCCESS;
}

/* An input as a vector in the dtype that input 0 is computed in, or NULL if it is omitted. */
static GEValue *add_channel_vector(GEContext *context, size_t position) {
    GEValue *value = input(context, position);
    if (!value) return NULL;
    return add_cast(context, add_flat(context, value), compute_dtype(input(context, 0)->dtype));
}

/* ---- BatchNorm ---- */

/* Vectors; scale and offset may be NULL. */
typedef struct {
    GEValue *scale, *offset, *mean, *variance;
} BatchParameters;

static BatchParameters add_batch_parameters(GEContext *context) {
    return (BatchParameters){add_channel_vector(context, 1), add_channel_vector(context, 2),
                             add_channel_vector(context, 3), add_channel_vector(context, 4)};
}

/* One product and one sum for each element: the form that a convolution absorbs into its weights. */
static GEValue *add_batch_inference(GEContext *context, GEValue *x, int axis, const BatchParameters *parameters) {
    if (!x) return NULL;
    GEValue *factor = add_inverse_deviation(context, parameters->variance, GEContextGetFloat(context, "epsilon"));
    if (parameters->scale) factor = ELEMENT(context, MUL, factor, parameters->scale);
    GEValue *shift = ELEMENT(context, MUL, parameters->mean, factor);
    shift = parameters->offset ? ELEMENT(context, SUB, parameters->offset, shift) : ELEMENT(context, NEG, shift);
    GEValue *scaled =
        ELEMENT(context, MUL, add_widened(context, x), add_along_axis(context, factor, axis, x->shape->rank));
    return ELEMENT(context, ADD, scaled, add_along_axis(context, shift, axis, x->shape->rank));
}

/* Normalises by the batch's own statistics, and gives those as vectors. */
static Normalized add_batch_training(GEContext *context, GEValue *x, int axis, const BatchParameters *parameters) {
    int rank = x->shape->rank;
    Normalized result = add_normalized(context, x,
                                       &(NormalizeOptions){axes_between(0, rank) & ~axis_bit(axis),
                                                           GEContextGetFloat(context, "epsilon"), true,
                                                           add_along_axis(context, parameters->scale, axis, rank),
                                                           add_along_axis(context, parameters->offset, axis, rank)});
    return (Normalized){result.y, add_flat(context, result.mean), add_flat(context, result.variance)};
}

static GEValue *add_times(GEContext *context, GEValue *x, double factor) {
    return ELEMENT(context, MUL, x, add_scalar_like(context, x, factor));
}

static GEValue *add_moving_average(GEContext *context, GEValue *old, GEValue *current, double share_of_current) {
    if (!old || share_of_current == 1) return current;
    return ELEMENT(context, ADD, add_times(context, old, 1 - share_of_current),
                   add_times(context, current, share_of_current));
}

static GEStatus set_outputs(GEContext *context, size_t first, GEValue *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) TRY(GEContextSetOutput(context, first + i, values[i]));
    return GE_SUCCESS;
}

static GEStatus expand_batch_norm(GEContext *context) {
    GEValue *x = input(context, 0);
    int axis;
    TRY(find_channel_axis(context, input(context, 0)->shape, GEContextGetStr(context, "data_format"), &axis));
    TRY(require_per_channel(context, 1, 5, x->shape->dims[axis]));
    BatchParameters given = add_batch_parameters(context);
    TRY(GEContextSetOutput(context, 5, add_flat(context, GEContextAddScalar(context, GE_DT_FLOAT, 0))));
    if (!GEContextGetBool(context, "is_training")) {
        REQUIRE(context, input(context, 3) && input(context, 4),
                "mean and variance are needed unless is_training is set");
        TRY(set_output_in_input_dtype(context, 0, add_batch_inference(context, x, axis, &given)));
        return set_outputs(context, 1, GE_VALUES(given.mean, given.variance, given.mean, given.variance));
    }
    Normalized batch = add_batch_training(context, x, axis, &given);
    double count = (double)reduced_count(x->shape, ~axis_bit(axis));
    double share = GEContextGetFloat(context, "exponential_avg_factor");
    GEValue *unbiased = add_times(context, batch.variance, count / MAX(count - 1, 1));
    TRY(set_output_in_input_dtype(context, 0, batch.y));
    return set_outputs(
        context, 1,
        GE_VALUES(add_moving_average(context, given.mean, batch.mean, share),
                  add_moving_average(context, given.variance, unbiased, share), batch.mean,
                  add_inverse_deviation(context, batch.variance, GEContextGetFloat(context, "epsilon"))));
}

/* As in Caffe, the statistics are stored multiplied by `momentum`, and a momentum of 0 makes them 0. */
static GEStatus expand_bn_inference(GEContext *context) {
    GEValue *x = input(context, 0);
    int axis;
    TRY(find_channel_axis(context, input(context, 0)->shape, NULL, &axis));
    TRY(require_per_channel(context, 1, 3, x->shape->dims[axis]));
    TRY(require_per_channel(context, input(context, 3)->elements == 1 ? 4 : 3, 6, x->shape->dims[axis]));
    GEValue *momentum = add_channel_vector(context, 3), *zero = add_scalar_like(context, momentum, 0);
    GEValue *factor = ELEMENT(context, SELECT, ELEMENT(context, EQUAL, momentum, zero), zero,
                              ELEMENT(context, DIV, add_scalar_like(context, momentum, 1), momentum));
    BatchParameters parameters = {add_channel_vector(context, 4), add_channel_vector(context, 5),
                                  ELEMENT(context, MUL, add_channel_vector(context, 1), factor),
                                  ELEMENT(context, MUL, add_channel_vector(context, 2), factor)};
    return set_output_in_input_dtype(context, 0, add_batch_inference(context, x, axis, &parameters));
}

static GEStatus expand_onnx_batch_norm(GEContext *context) {
    GEValue *x = input(context, 0);
    const GEShape *shape = x->shape;
    REQUIRE(context, shape->rank, "X must not be a scalar");
    /* Without `spatial`, every element of an image is a channel. */
    if (shape->rank == 1 || !GEContextGetInt(context, "spatial"))
        x = add_reshape(context, x, &GE_SHAPE(shape->dims[0], (int64_t)shape_product(shape, 1, shape->rank)));
    TRY_ADDED(context);
    TRY(require_per_channel(context, 1, 5, x->shape->dims[1]));
    BatchParameters given = add_batch_parameters(context);
    if (!GEContextGetInt(context, "training_mode"))
        return set_output_in_input_dtype(context, 0,
                                         add_reshape(context, add_batch_inference(context, x, 1, &given), shape));
    Normalized batch = add_batch_training(context, x, 1, &given);
    double share = 1 - (double)GEContextGetFloat(context, "momentum");
    GEDataType dtype = input(context, 3)->dtype;
    TRY(set_output_in_input_dtype(context, 0, add_reshape(context, batch.y, shape)));
    return set_outputs(
        context, 1,
        GE_VALUES(add_cast(context, add_moving_average(context, given.mean, batch.mean, share), dtype),
                  add_cast(context, add_moving_average(context, given.variance, batch.variance, share), dtype)));
}

/* ---- GroupNorm, of which InstanceNorm is the case of one channel in each group ---- */

/* Inputs 1 and 2 are weights for each channel or for each group. The statistics have shape [batch, groups]. */
static GEStatus group_norm(GEContext *context, int channel_axis, int64_t groups, double epsilon,
                           Normalized *out_result) {
    Stored stored = as_stored(input(context, 0));
    if (stored.perm[0] != 0) stored = as_is(input(context, 0));
    const GEShape *shape = stored.source->shape;
    int axis = (int)stored.perm[channel_axis];
    int64_t channels = shape->dims[axis];
    REQUIRE(context, groups >= 1 ? channels % groups == 0 : groups == 0 && channels == 0,
            "%lld channels do not divide into %lld groups", (long long)channels, (long long)groups);
    bool is_per_group = opset_of(context) < 21 && input(context, 1)->elements == (size_t)groups;
    TRY(require_per_channel(context, 1, 3, is_per_group ? groups : channels));

    int64_t members = channels / MAX(groups, 1);
    GEShape grouped = GE_SHAPE(shape->dims[0], (int64_t)shape_product(shape, 1, axis), groups, members,
                               (int64_t)shape_product(shape, axis + 1, shape->rank));
    GEShape weights = GE_SHAPE(groups, is_per_group ? 1 : members, 1);
    Normalized result = add_normalized(context, add_reshape(context, stored.source, &grouped),
                                       &(NormalizeOptions){axis_bit(1) | axis_bit(3) | axis_bit(4), epsilon, true,
                                                           add_reshape(context, input(context, 1), &weights),
                                                           add_reshape(context, input(context, 2), &weights)});
    GEValue *y = add_reshape(context, add_cast(context, result.y, stored.source->dtype), shape);
    GEShape statistics = GE_SHAPE(shape->dims[0], groups);
    *out_result = (Normalized){add_permute(context, y, stored.perm), add_reshape(context, result.mean, &statistics),
                               add_reshape(context, result.variance, &statistics)};
    return GEContextSetOutput(context, 0, out_result->y);
}

static GEStatus expand_group_norm(GEContext *context) {
    int axis;
    TRY(find_channel_axis(context, input(context, 0)->shape, GEContextGetStr(context, "data_format"), &axis));
    Normalized result;
    TRY(group_norm(context, axis, GEContextGetInt(context, "num_groups"), GEContextGetFloat(context, "eps"), &result));
    TRY(set_output_in_input_dtype(context, 1, result.mean));
    return set_output_in_input_dtype(context, 2, result.variance);
}

static GEStatus expand_instance_norm(GEContext *context) {
    int axis;
    TRY(find_channel_axis(context, input(context, 0)->shape, NULL, &axis));
    GEShape shape = *input(context, 0)->shape;
    Normalized result;
    TRY(group_norm(context, axis, shape.dims[axis], GEContextGetFloat(context, "epsilon"), &result));
    for (int other = 1; other < shape.rank; other++)
        if (other != axis) shape.dims[other] = 1;
    GEDataType dtype = input(context, 1)->dtype;
    return set_outputs(context, 1,
                       GE_VALUES(add_reshape(context, add_cast(context, result.mean, dtype), &shape),
                                 add_reshape(context, add_cast(context, result.variance, dtype), &shape)));
}

static GEStatus expand_onnx_group_norm(GEContext *context) {
    int axis;
    TRY(find_channel_axis(context, input(context, 0)->shape, NULL, &axis));
    const GEAttr *groups = GEContextGetAttr(context, "num_groups");
    Normalized result;
    return group_norm(context, axis, groups ? groups->integer : input(context, 0)->shape->dims[axis],
                      GEContextGetFloat(context, "epsilon"), &result);
}

const GEOpDef channel_norm_ops[] = {
    GE_OP_DEF("BatchNorm", .summary = "Normalises each channel by the batch's statistics, or by the given ones.",
              .inputs = "x, scale, offset, mean?, variance?",
              .outputs = "y, batch_mean, batch_variance, reserve_space_1, reserve_space_2, reserve_space_3",
              .attrs = "epsilon: Float = 1e-4, data_format: String = \"NHWC\", is_training: Bool = true, "
                       "exponential_avg_factor: Float = 1",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_batch_norm),
    GE_OP_DEF("BNInference", .summary = "Normalises each channel by mean / momentum and variance / momentum.",
              .inputs = "x, mean, variance, momentum, scale?, offset?", .outputs = "y",
              .attrs = "epsilon: Float = 1e-5, use_global_stats: Bool = true, mode: Int = 1", .dtypes = GE_DTYPES_FLOAT,
              .expand = expand_bn_inference),
    GE_OP_DEF("InstanceNorm", .summary = "Normalises each channel of each image.", .inputs = "x, gamma, beta",
              .outputs = "y, mean, variance", .attrs = "data_format: String = \"NDHWC\", epsilon: Float = 1e-6",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_instance_norm),
    GE_OP_DEF("GroupNorm", .summary = "Normalises each group of channels of each image.", .inputs = "x, gamma, beta",
              .outputs = "y, mean, variance",
              .attrs = "num_groups: Int, data_format: String = \"NCHW\", eps: Float = 1e-4, is_training: Bool = true",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_group_norm),
    GE_OP_DEF("OnnxBatchNormalization", .summary = "ONNX BatchNormalization, for inference and for training.",
              .inputs = "X, scale, B, input_mean, input_var", .outputs = "Y, running_mean, running_var",
              .attrs = "epsilon: Float = 1e-5, momentum: Float = 0.9, training_mode: Int = 0, spatial: Int = 1",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_onnx_batch_norm),
    GE_OP_DEF("OnnxInstanceNormalization", .summary = "ONNX InstanceNormalization: each channel of each image.",
              .inputs = "input, scale, B", .outputs = "output", .attrs = "epsilon: Float = 1e-5",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_onnx_group_norm),
    GE_OP_DEF("OnnxGroupNormalization", .summary = "ONNX GroupNormalization: each group of channels of each image.",
              .inputs = "X, scale, bias", .outputs = "Y",
              .attrs = "epsilon: Float = 1e-5, num_groups: Int, stash_type: Int = 1", .dtypes = GE_DTYPES_FLOAT,
              .expand = expand_onnx_group_norm),
    {0}};
