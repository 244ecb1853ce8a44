/* GE's gradient operators for activations, biases, softmax and normalisation. */
#include "ops/elementwise/formula.h"
#include "ops/train/gradient.h"

#include <math.h>

/* ---- Activations ---- */

/* GE multiplies by the mask, so a masked NaN or infinity gives NaN. */
static GEValue *masked(GEContext *context, GEValue *const *x, GEValue *is_flat) {
    return OP(SELECT, is_flat, OP(MUL, x[0], NUMBER(0)), x[0]);
}

FORMULA(relu_grad) { return masked(context, x, OP(LESS_EQUAL, x[1], NUMBER(0))); }
FORMULA(relu6_grad) {
    return masked(context, x, OP(OR, OP(LESS_EQUAL, x[1], NUMBER(0)), OP(LESS_EQUAL, NUMBER(6), x[1])));
}
FORMULA(elu_grad) { return OP(MUL, OP(ADD, OP(MIN, x[1], NUMBER(0)), NUMBER(1)), x[0]); }
FORMULA(sigmoid_grad) { return OP(MUL, OP(MUL, OP(SUB, NUMBER(1), x[0]), x[0]), x[1]); }
FORMULA(tanh_grad) { return OP(MUL, OP(SUB, NUMBER(1), OP(MUL, x[0], x[0])), x[1]); }
FORMULA(sqrt_grad) { return OP(DIV, OP(MUL, x[1], NUMBER(0.5)), x[0]); }
FORMULA(rsqrt_grad) { return OP(MUL, OP(MUL, OP(MUL, OP(MUL, x[0], x[0]), x[0]), NUMBER(-0.5)), x[1]); }

/* Gelu is x * s, where s = sigmoid(u) and u is a cubic in x. Far out the slope is 0 or 1, and the cubic would overflow.
 */
FORMULA(gelu_grad) {
    double linear = 2 * sqrt(2 / M_PI), cubic = 0.044715 * linear;
    GEValue *at = OP(MIN, OP(MAX, x[1], NUMBER(-30)), NUMBER(30)), *square = OP(MUL, at, at);
    GEValue *s = OP(SIGMOID, OP(MUL, OP(ADD, OP(MUL, square, NUMBER(cubic)), NUMBER(linear)), at));
    GEValue *x_du = OP(MUL, OP(ADD, OP(MUL, square, NUMBER(3 * cubic)), NUMBER(linear)), at);
    GEValue *slope = OP(MUL, OP(ADD, OP(MUL, OP(SUB, NUMBER(1), s), x_du), NUMBER(1)), s);
    return add_broadcast(context, OP(MUL, slope, x[0]), GEContextGetOutputShape(context, 0));
}

/* ---- Biases and softmax ---- */

static GEValue *add_channel_sums(GEContext *context, GEValue *x, int axis) {
    if (!x) return NULL;
    return add_flat(context, add_reduction(context, x, FOLD_SUM, axes_between(0, x->shape->rank) & ~axis_bit(axis)));
}

static GEStatus expand_bias_add_grad(GEContext *context) {
    int axis;
    TRY(find_bias_axis(context, &axis));
    return set_output_in_input_dtype(context, 0, add_channel_sums(context, input(context, 0), axis));
}

GEStatus find_softmax_axes(const GEContext *context, uint32_t *out_axes) {
    Integers list = attr_integers(context, "axes");
    int rank = input(context, 0)->shape->rank;
    REQUIRE(context, list.count, "axes must name at least one axis");
    return resolve_axes(context, list.items, rank ? list.count : 0, rank, out_axes);
}

GEValue *add_softmax_gradient(GEContext *context, GEValue *y, GEValue *dy, uint32_t axes) {
    y = add_widened(context, y), dy = add_widened(context, dy);
    return OP(MUL, OP(SUB, dy, add_reduction(context, OP(MUL, dy, y), FOLD_SUM, axes)), y);
}

static GEStatus require_alike(const GEContext *context, size_t position, size_t other) {
    TRY(require_same_dtype(context, position, other));
    return require_shape(context, position, input(context, other)->shape);
}

static GEStatus expand_softmax_grad(GEContext *context) {
    uint32_t axes;
    TRY(require_alike(context, 1, 0));
    TRY(find_softmax_axes(context, &axes));
    return set_output_in_input_dtype(context, 0,
                                     add_softmax_gradient(context, input(context, 0), input(context, 1), axes));
}

/* ---- Normalisation ---- */

GEValue *add_normalization_gradient(GEContext *context, GEValue *y, GEValue *dy, GEValue *rstd, uint32_t axes,
                                    bool is_centered) {
    if (context->ir->status) return NULL;
    GEValue *along_y = OP(MUL, y, add_mean(context, OP(MUL, dy, y), axes));
    return OP(MUL, OP(SUB, is_centered ? OP(SUB, dy, add_mean(context, dy, axes)) : dy, along_y), rstd);
}

/* An input in the dtype that input 0 is computed in. */
static GEValue *add_operand(GEContext *context, size_t position) {
    return add_cast(context, input(context, position), compute_dtype(input(context, 0)->dtype));
}

static GEStatus expand_batch_norm_grad(GEContext *context) {
    enum { DY, X, SCALE, MEAN, SPREAD, INPUTS };
    const GEShape *shape = input(context, X)->shape;
    int axis;
    TRY(require_alike(context, DY, X));
    TRY(find_channel_axis(context, shape, GEContextGetStr(context, "data_format"), &axis));
    GEValue *x[INPUTS] = {add_operand(context, DY), add_operand(context, X)};
    for (size_t i = SCALE; i < INPUTS; i++) {
        REQUIRE(context, input(context, i)->elements == (size_t)shape->dims[axis],
                "%s must have one element for each channel of %s, got %s", node_input_name(context->node, i),
                SHAPE_TEXT(shape), SHAPE_TEXT(input(context, i)->shape));
        x[i] = add_along_axis(context, add_flat(context, add_operand(context, i)), axis, shape->rank);
    }
    bool is_training = GEContextGetBool(context, "is_training");
    GEValue *rstd =
        is_training ? x[SPREAD] : add_inverse_deviation(context, x[SPREAD], GEContextGetFloat(context, "epsilon"));
    GEValue *y = OP(MUL, OP(SUB, x[X], x[MEAN]), rstd), *factor = OP(MUL, rstd, x[SCALE]);
    uint32_t axes = axes_between(0, shape->rank) & ~axis_bit(axis);
    TRY(set_output_in_input_dtype(context, 0,
                                  is_training ? add_normalization_gradient(context, y, x[DY], factor, axes, true)
                                              : OP(MUL, x[DY], factor)));
    GEDataType dtype = input(context, SCALE)->dtype;
    TRY(GEContextSetOutput(context, 1, add_cast(context, add_channel_sums(context, OP(MUL, x[DY], y), axis), dtype)));
    TRY(GEContextSetOutput(context, 2, add_cast(context, add_channel_sums(context, x[DY], axis), dtype)));
    TRY(GEContextSetOutput(context, 3, add_zeros(context, dtype, &GE_SHAPE(0))));
    return GEContextSetOutput(context, 4, add_zeros(context, dtype, &GE_SHAPE(0)));
}

/* The normalised axes are those that the statistics lack, or have as 1. */
static GEStatus expand_layer_norm_grad(GEContext *context) {
    enum { DY, X, VARIANCE, MEAN, GAMMA };
    const GEShape *shape = input(context, X)->shape, *given = input(context, MEAN)->shape;
    const GEValue *gamma = input(context, GAMMA);
    TRY(require_alike(context, DY, X));
    TRY(require_shape(context, VARIANCE, given));
    GEShape kept = *shape;
    uint32_t axes = 0;
    for (int axis = shape->rank - 1; axis >= 0 && (axis >= given->rank || given->dims[axis] == 1); axis--)
        axes |= axis_bit(axis), kept.dims[axis] = 1;
    REQUIRE(context, given->rank <= kept.rank && !memcmp(given->dims, kept.dims, given->rank * sizeof *kept.dims),
            "mean must have the leading dims of x, %s, and then ones, got %s", SHAPE_TEXT(shape), SHAPE_TEXT(given));

    double epsilon = dtype_in(input(context, X)->dtype, GE_DTYPES_HALF) ? 1e-5 : 1e-12;
    GEValue *rstd =
        add_inverse_deviation(context, add_reshape(context, add_operand(context, VARIANCE), &kept), epsilon);
    GEValue *dy = add_operand(context, DY), *mean = add_reshape(context, add_operand(context, MEAN), &kept);
    GEValue *y = OP(MUL, OP(SUB, add_operand(context, X), mean), rstd);
    GEValue *sums[] = {add_sum_to_shape(context, OP(MUL, dy, y), gamma->shape),
                       add_sum_to_shape(context, dy, gamma->shape)};
    for (size_t i = 0; i < 2; i++) TRY(GEContextSetOutput(context, 1 + i, add_cast(context, sums[i], gamma->dtype)));
    return set_output_in_input_dtype(
        context, 0, add_normalization_gradient(context, y, OP(MUL, dy, add_operand(context, GAMMA)), rstd, axes, true));
}

#define FLOATS GE_DTYPES_FLOAT
#define COMPLEX_CONJ "complex_conj: Bool = false"

const GEOpDef backward_ops[] = {
    ELEMENTWISE("ReluGrad", "The gradients, times 0 where features <= 0.", "gradients, features", "backprops",
                GE_DTYPES_NUMBER, .expand = expand_relu_grad),
    ELEMENTWISE("Relu6Grad", "The gradients, times 0 where features <= 0 or features >= 6.", "gradients, features",
                "backprops", GE_DTYPES_NUMBER, .expand = expand_relu6_grad),
    ELEMENTWISE("EluGrad", "The gradient of Elu with its default attributes, from its results.", "grads, activations",
                "y", FLOATS, .expand = expand_elu_grad),
    ELEMENTWISE("SigmoidGrad", "dy * y * (1 - y), the gradient of Sigmoid.", "y, dy", "z", FLOATS,
                .attrs = COMPLEX_CONJ, .expand = expand_sigmoid_grad),
    ELEMENTWISE("TanhGrad", "dy * (1 - y * y), the gradient of Tanh.", "y, dy", "z", FLOATS, .attrs = COMPLEX_CONJ,
                .expand = expand_tanh_grad),
    ELEMENTWISE("GeluGrad", "The gradient of Gelu, which is the tanh approximation.", "dy, x, y", "z", FLOATS,
                .expand = expand_gelu_grad),
    ELEMENTWISE("SqrtGrad", "dy / (2 * y), the gradient of Sqrt.", "y, dy", "z", FLOATS, .expand = expand_sqrt_grad),
    ELEMENTWISE("RsqrtGrad", "-dy * y * y * y / 2, the gradient of Rsqrt.", "y, dy", "z", FLOATS,
                .expand = expand_rsqrt_grad),
    GE_OP_DEF("BiasAddGrad", .summary = "The sum of each channel, the gradient of BiasAdd's bias.", .inputs = "x",
              .outputs = "y", .attrs = "data_format: String = \"NHWC\"", .dtypes = GE_DTYPES_NUMBER,
              .expand = expand_bias_add_grad),
    GE_OP_DEF("SoftmaxGrad", .summary = "The gradient of SoftmaxV2, from its result.",
              .inputs = "softmax, grad_softmax", .outputs = "grad_x", .attrs = "axes: ListInt = [-1]", .dtypes = FLOATS,
              .expand = expand_softmax_grad),
    GE_OP_DEF("BatchNormGrad", .summary = "The three gradients of BatchNorm, from its reserve_space outputs.",
              .inputs = "y_backprop, x, scale, reserve_space_1, reserve_space_2, reserve_space_3?",
              .outputs = "x_backprop, scale_backprop, offset_backprop, reserve_space_4, reserve_space_5",
              .attrs = "epsilon: Float = 1e-4, data_format: String = \"NHWC\", is_training: Bool = true, "
                       "output_mask: ListBool = [true, false, false]",
              .dtypes = FLOATS, .expand = expand_batch_norm_grad),
    GE_OP_DEF("LayerNormGrad", .summary = "The gradients of LayerNorm, with an epsilon of 1e-12 (1e-5 for half types).",
              .inputs = "dy, x, variance, mean, gamma", .outputs = "pd_x, pd_gamma, pd_beta", .dtypes = FLOATS,
              .expand = expand_layer_norm_grad),
    {0},
};
