/* Gradient rules of reductions, softmax and normalisations. */
#include "ops/elementwise/formula.h"
#include "ops/train/gradient.h"

/* ---- Reductions ---- */

/* A reduction's operands, in the dtype that the engine computes in. The reduced axes of y and dy are kept as 1. */
typedef struct {
    GEValue *x, *y, *dy;
    uint32_t axes;
} Reduced;

static GEStatus find_reduced_axes(GEContext *context, uint32_t *out_axes) {
    const GEShape *x = input(context, 0)->shape, *y = GEContextGetOutputShape(context, 0);
    *out_axes = 0;
    if (x->rank == y->rank) {
        for (int axis = 0; axis < x->rank; axis++) *out_axes |= x->dims[axis] == y->dims[axis] ? 0 : axis_bit(axis);
        return GE_SUCCESS;
    }
    Integers list;
    TRY(read_list(context, 1, "axes", &list));
    *out_axes = axes_between(0, x->rank);
    return list.count ? resolve_axes(context, list.items, list.count, x->rank, out_axes) : GE_SUCCESS;
}

static GEStatus differentiate(GEContext *context, GEValue *(*derivative)(GEContext *, const Reduced *)) {
    GEShape kept = *input(context, 0)->shape;
    Reduced reduced = {add_widened(context, input(context, 0))};
    TRY(find_reduced_axes(context, &reduced.axes));
    for (int axis = 0; axis < kept.rank; axis++)
        if (reduced.axes & axis_bit(axis)) kept.dims[axis] = 1;
    reduced.y = add_reshape(context, add_widened(context, GEContextGetOutput(context, 0)), &kept);
    reduced.dy = add_reshape(context, add_incoming(context), &kept);
    TRY_ADDED(context);
    return GEContextSetInputGradient(context, 0,
                                     add_broadcast(context, derivative(context, &reduced), reduced.x->shape));
}

#define DERIVATIVE(name)                                                                                               \
    static GEValue *name##_derivative(GEContext *context, const Reduced *r);                                           \
    static GEStatus name##_gradient(GEContext *context) { return differentiate(context, name##_derivative); }          \
    static GEValue *name##_derivative(GEContext *context, const Reduced *r)
#define SCALAR(value) add_scalar_like(context, r->x, value)

DERIVATIVE(sum) { return r->dy; }
DERIVATIVE(mean) { return OP(DIV, r->dy, SCALAR((double)reduced_count(r->x->shape, r->axes))); }
DERIVATIVE(l1) { return OP(MUL, GE_APPLY(context, "Sign", r->x), r->dy); }
DERIVATIVE(l2) { return OP(MUL, r->x, GE_APPLY(context, "DivNoNan", r->dy, r->y)); }
DERIVATIVE(sum_square) { return OP(MUL, r->x, OP(ADD, r->dy, r->dy)); }
DERIVATIVE(log_sum_exp) { return OP(MUL, OP(EXP, OP(SUB, r->x, r->y)), r->dy); }

static GEValue *add_count(GEContext *context, const Reduced *r, GEValue *mask) {
    return add_reduction(context, OP(SELECT, mask, SCALAR(1), SCALAR(0)), FOLD_SUM, r->axes);
}

/* Ties share the gradient. */
DERIVATIVE(extreme) {
    GEValue *is_extreme = OP(EQUAL, r->x, r->y);
    return OP(SELECT, is_extreme, OP(DIV, r->dy, add_count(context, r, is_extreme)), SCALAR(0));
}

/* The product of the others, which is zero if any other is. */
DERIVATIVE(product) {
    GEValue *is_zero = OP(EQUAL, r->x, SCALAR(0)), *factor = OP(SELECT, is_zero, SCALAR(1), r->x);
    GEValue *others = OP(DIV, add_reduction(context, factor, FOLD_PRODUCT, r->axes), factor);
    GEValue *no_other_zero = OP(EQUAL, add_count(context, r, is_zero), OP(SELECT, is_zero, SCALAR(1), SCALAR(0)));
    return OP(SELECT, no_other_zero, OP(MUL, others, r->dy), SCALAR(0));
}

static GEStatus cumsum_gradient(GEContext *context) {
    const GEAttr *attrs = GE_ATTRS(GE_BOOL("exclusive", GEContextGetInt(context, "exclusive")),
                                   GE_BOOL("reverse", !GEContextGetInt(context, "reverse")));
    return GEContextSetInputGradient(
        context, 0, GEContextAddOp(context, "Cumsum", GE_VALUES(add_incoming(context), input(context, 1)), attrs));
}

/* ---- Softmax ---- */

static GEStatus find_any_softmax_axes(GEContext *context, uint32_t *out_axes) {
    return GEContextGetAttr(context, "axes") ? find_softmax_axes(context, out_axes)
                                             : find_onnx_softmax_axes(context, out_axes);
}

static GEStatus softmax_gradient(GEContext *context) {
    uint32_t axes;
    TRY(find_any_softmax_axes(context, &axes));
    return GEContextSetInputGradient(
        context, 0, add_softmax_gradient(context, GEContextGetOutput(context, 0), add_incoming(context), axes));
}

static GEStatus log_softmax_gradient(GEContext *context) {
    uint32_t axes;
    TRY(find_any_softmax_axes(context, &axes));
    GEValue *dy = add_incoming(context), *p = OP(EXP, add_widened(context, GEContextGetOutput(context, 0)));
    return GEContextSetInputGradient(context, 0, OP(SUB, dy, OP(MUL, p, add_reduction(context, dy, FOLD_SUM, axes))));
}

/* ---- Normalisations ---- */

/* The inputs at `gamma_position` and after it are the weights that `options` has in a shape that broadcasts to x.
 * Sets their gradients, and returns that of x. Asking for the statistics as the operator did reuses its work. */
static GEValue *differentiate_normalized(GEContext *context, GEValue *x, const NormalizeOptions *options,
                                         size_t gamma_position) {
    x = add_widened(context, x);
    Normalized forward = add_normalized(context, x, options);
    if (context->ir->status || !options->gamma) return NULL;
    GEValue *rstd = add_inverse_deviation(context, forward.variance, options->epsilon);
    GEValue *y = OP(MUL, options->is_centered ? OP(SUB, x, forward.mean) : x, rstd);
    GEValue *dy = add_regrouped(context, add_incoming(context), x->shape);
    set_reshaped_gradient(context, gamma_position, add_sum_to_shape(context, OP(MUL, dy, y), options->gamma->shape));
    if (options->beta)
        set_reshaped_gradient(context, gamma_position + 1, add_sum_to_shape(context, dy, options->beta->shape));
    return add_normalization_gradient(context, y, OP(MUL, dy, add_cast(context, options->gamma, x->dtype)), rstd,
                                      options->axes, options->is_centered);
}

static GEValue *differentiate_layer(GEContext *context, GEValue *x, size_t gamma_position, bool is_centered) {
    GEValue *gamma = input(context, gamma_position);
    const GEAttr *first = GEContextGetAttr(context, "begin_norm_axis");
    if (!first) first = GEContextGetAttr(context, "axis");
    int rank = GEContextGetOutputShape(context, 0)->rank;
    int axis = (int)(first ? first->integer + rank : rank - MAX(gamma->shape->rank, 1)) % rank;
    NormalizeOptions options = {axes_between(axis, rank), GEContextGetFloat(context, "epsilon"), is_centered, gamma,
                                input(context, gamma_position + 1)};
    return differentiate_normalized(context, x, &options, gamma_position);
}

static GEStatus layer_norm_gradient(GEContext *context) {
    return GEContextSetInputGradient(context, 0, differentiate_layer(context, input(context, 0), 1, true));
}

static GEStatus rms_norm_gradient(GEContext *context) {
    return GEContextSetInputGradient(context, 0, differentiate_layer(context, input(context, 0), 1, false));
}

static GEStatus add_rms_norm_gradient(GEContext *context) {
    GEValue *sum =
        GE_APPLY(context, "Add", add_widened(context, input(context, 0)), add_widened(context, input(context, 1)));
    GEValue *dx =
        GE_APPLY(context, "Add", differentiate_layer(context, sum, 2, false), GEContextGetOutputGradient(context, 2));
    TRY(GEContextSetInputGradient(context, 0, dx));
    return GEContextSetInputGradient(context, 1, dx);
}

static GEStatus differentiate_groups(GEContext *context, const char *usual_format, const char *epsilon_name) {
    const GEShape *shape = input(context, 0)->shape;
    const GEAttr *given = GEContextGetAttr(context, "num_groups");
    int axis;
    TRY(find_channel_axis(context, shape, usual_format, &axis));
    int64_t channels = shape->dims[axis], groups = given ? given->integer : channels;
    GEShape weights = GE_SHAPE(groups, (int64_t)input(context, 1)->elements / groups, 1);
    GEValue *x = RESHAPE(context, input(context, 0), shape->dims[0], (int64_t)shape_product(shape, 1, axis), groups,
                         channels / groups, (int64_t)shape_product(shape, axis + 1, shape->rank));
    NormalizeOptions options = {axis_bit(1) | axis_bit(3) | axis_bit(4), GEContextGetFloat(context, epsilon_name), true,
                                add_reshape(context, input(context, 1), &weights),
                                add_reshape(context, input(context, 2), &weights)};
    return set_reshaped_gradient(context, 0, differentiate_normalized(context, x, &options, 1));
}

static GEStatus instance_norm_gradient(GEContext *context) { return differentiate_groups(context, NULL, "epsilon"); }

static GEStatus group_norm_gradient(GEContext *context) {
    return differentiate_groups(context, GEContextGetStr(context, "data_format"), "eps");
}

static GEStatus differentiate_batch(GEContext *context, const char *format, bool is_training) {
    enum { X, SCALE, OFFSET, MEAN, VARIANCE };
    enum { SAVED_MEAN = 3, SAVED_SPREAD, OUTPUTS };
    float epsilon = GEContextGetFloat(context, "epsilon");
    const GEAttr *attrs =
        GE_ATTRS(GE_FLOAT("epsilon", epsilon), GE_STRING("data_format", format), GE_BOOL("is_training", is_training));
    GEValue *forward[OUTPUTS], *gradients[OFFSET + 1];
    TRY(GEContextAddOpWithOutputs(context, "BatchNorm", context->node->inputs, context->node->input_count, attrs,
                                  forward, OUTPUTS));
    TRY(GEContextAddOpWithOutputs(context, "BatchNormGrad",
                                  GE_VALUES(GEContextGetOutputGradient(context, 0), input(context, X),
                                            input(context, SCALE), forward[SAVED_MEAN], forward[SAVED_SPREAD]),
                                  attrs, gradients, COUNT_OF(gradients)));
    for (size_t i = X; i <= OFFSET; i++) TRY(set_reshaped_gradient(context, i, gradients[i]));

    /* In training, y does not depend on the given statistics. */
    GEValue *rstd = add_inverse_deviation(context, forward[SAVED_SPREAD], epsilon);
    GEValue *slope = add_scaled(context, GE_APPLY(context, "Mul", rstd, add_flat(context, input(context, SCALE))),
                                is_training ? 0 : -1);
    TRY(set_reshaped_gradient(context, MEAN, GE_APPLY(context, "Mul", gradients[OFFSET], slope)));
    slope = add_scaled(context, GE_APPLY(context, "Mul", slope, rstd), 0.5);
    return set_reshaped_gradient(context, VARIANCE, GE_APPLY(context, "Mul", gradients[SCALE], slope));
}

static GEStatus batch_norm_gradient(GEContext *context) {
    int axis;
    TRY(find_channel_axis(context, input(context, 0)->shape, GEContextGetStr(context, "data_format"), &axis));
    return differentiate_batch(context, axis == 1 ? "NCHW" : "NHWC", GEContextGetBool(context, "is_training"));
}

static GEStatus onnx_batch_norm_gradient(GEContext *context) {
    return differentiate_batch(context, "NCHW", GEContextGetInt(context, "training_mode"));
}

const GradientRule reduce_gradient_rules[] = {
    {"ReduceSum OnnxReduceSum", sum_gradient},
    {"ReduceMean GlobalAveragePool OnnxReduceMean OnnxGlobalAveragePool", mean_gradient},
    {"ReduceMax ReduceMin OnnxReduceMax OnnxReduceMin OnnxGlobalMaxPool", extreme_gradient},
    {"ReduceProd OnnxReduceProd", product_gradient},
    {"OnnxReduceL1", l1_gradient},
    {"OnnxReduceL2", l2_gradient},
    {"OnnxReduceSumSquare", sum_square_gradient},
    {"OnnxReduceLogSumExp", log_sum_exp_gradient},
    {"Cumsum OnnxCumSum", cumsum_gradient},
    {"SoftmaxV2 OnnxSoftmax", softmax_gradient},
    {"LogSoftmaxV2 OnnxLogSoftmax", log_softmax_gradient},
    {"LayerNorm LayerNormV3 OnnxLayerNormalization", layer_norm_gradient},
    {"RmsNorm OnnxRMSNormalization", rms_norm_gradient},
    {"AddRmsNorm", add_rms_norm_gradient},
    {"InstanceNorm OnnxInstanceNormalization OnnxGroupNormalization", instance_norm_gradient},
    {"GroupNorm", group_norm_gradient},
    {"BatchNorm", batch_norm_gradient},
    {"OnnxBatchNormalization", onnx_batch_norm_gradient},
    {"ReduceAll ReduceAny ArgMaxV2 ArgMin OnnxArgMax OnnxArgMin", GEGradientNone},
    {0},
};
