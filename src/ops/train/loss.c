/* Losses, and their gradient rules. */
#include "ops/elementwise/formula.h"
#include "ops/movement/positions.h"
#include "ops/train/gradient.h"

enum { CLASS_AXIS = 1 };

/* ---- Softmax cross-entropy ---- */

static GEValue *add_log_probabilities(GEContext *context) {
    const GEShape *shape = input(context, 0)->shape;
    REQUIRE_OR_NULL(context, shape->rank == 2, "features must be [batch, classes], got %s", SHAPE_TEXT(shape));
    return add_softmax(context, input(context, 0), axis_bit(CLASS_AXIS), true);
}

static GEValue *add_labels(GEContext *context) {
    return add_broadcast(context, add_widened(context, input(context, 1)), input(context, 0)->shape);
}

static GEValue *add_row_sums(GEContext *context, GEValue *x) {
    return x ? add_reduction(context, x, FOLD_SUM, axis_bit(CLASS_AXIS)) : NULL;
}

static GEStatus set_cross_entropy(GEContext *context, GEValue *log_p, GEValue *expected_log_p, GEValue *labels) {
    TRY(set_output_in_input_dtype(context, 0, add_flat(context, OP(NEG, expected_log_p))));
    return set_output_in_input_dtype(context, 1, OP(SUB, OP(EXP, log_p), labels));
}

/* A class with a label of 0 adds nothing, even if its logit is minus infinity. */
static GEStatus expand_cross_entropy(GEContext *context) {
    TRY(require_same_dtype(context, 1, 0));
    GEValue *log_p = add_log_probabilities(context), *labels = add_labels(context);
    return set_cross_entropy(context, log_p, add_row_sums(context, GE_APPLY(context, "MulNoNan", log_p, labels)),
                             labels);
}

static GEStatus expand_sparse_cross_entropy(GEContext *context) {
    GEValue *log_p = add_log_probabilities(context);
    TRY_ADDED(context);
    int64_t batch = dim_of(log_p, 0), classes = dim_of(log_p, CLASS_AXIS);
    TRY(require_dtype(context, 1, GE_DTYPES_INDEX));
    TRY(require_shape(context, 1, &GE_SHAPE(batch)));
    GEValue *labels = add_checked_indices(context, RESHAPE(context, input(context, 1), batch, 1), classes, 1, false);
    GEDataType narrow = classes <= INT32_MAX ? GE_DT_INT32 : GE_DT_INT64;
    GEValue *is_label = OP(EQUAL, add_cast(context, labels, narrow), add_counting(context, narrow, classes));
    GEValue *zero = add_scalar_like(context, log_p, 0), *one = add_scalar_like(context, log_p, 1);
    return set_cross_entropy(context, log_p, add_row_sums(context, OP(SELECT, is_label, log_p, zero)),
                             OP(SELECT, is_label, one, zero));
}

static GEValue *add_incoming_column(GEContext *context) { return add_along_axis(context, add_incoming(context), 0, 2); }

/* Output `backprop` is the gradient only where a row's labels add up to 1. */
static GEStatus cross_entropy_gradient(GEContext *context) {
    GEValue *dy = add_incoming_column(context), *log_p = add_log_probabilities(context), *labels = add_labels(context);
    GEValue *expected = OP(MUL, OP(EXP, log_p), add_row_sums(context, labels));
    TRY(GEContextSetInputGradient(context, 0, OP(MUL, OP(SUB, expected, labels), dy)));
    return GEContextSetInputGradient(context, 1, OP(MUL, OP(NEG, log_p), dy));
}

static GEStatus sparse_cross_entropy_gradient(GEContext *context) {
    GEValue *backprop = add_widened(context, GEContextGetOutput(context, 1));
    return GEContextSetInputGradient(context, 0, OP(MUL, backprop, add_incoming_column(context)));
}

/* ---- Losses for each element ---- */

FORMULA(sigmoid_cross_entropy) {
    return OP(ADD, OP(SUB, OP(RELU, x[0]), OP(MUL, x[0], x[1])), OP(LOG1P, OP(EXP, OP(NEG, OP(ABS, x[0])))));
}

static GEStatus sigmoid_cross_entropy_gradient(GEContext *context) {
    GEValue *dy = add_incoming(context);
    TRY_ADDED(context);
    GEValue *logits = add_cast(context, input(context, 0), dy->dtype);
    GEValue *error = OP(SUB, OP(SIGMOID, logits), add_cast(context, input(context, 1), dy->dtype));
    TRY(GEContextSetInputGradient(context, 0, OP(MUL, error, dy)));
    return GEContextSetInputGradient(context, 1, OP(MUL, OP(NEG, logits), dy));
}

static GEStatus infer_smooth_l1(GEContext *context) {
    float sigma = GEContextGetFloat(context, "sigma");
    REQUIRE(context, sigma >= 0, "sigma must not be negative, got %g", sigma);
    return GEInferShapeBroadcast(context);
}

FORMULA(smooth_l1) {
    GEValue *distance = OP(ABS, OP(SUB, x[0], x[1])), *half = NUMBER(0.5);
    GEValue *near = OP(DIV, OP(MUL, OP(MUL, distance, distance), half), ATTR("sigma"));
    return OP(SELECT, OP(LESS, distance, ATTR("sigma")), near, OP(SUB, distance, OP(MUL, ATTR("sigma"), half)));
}

FORMULA(smooth_l1_grad) {
    GEValue *error = OP(SUB, x[0], x[1]);
    if (GEContextGetFloat(context, "sigma") == 0) return OP(MUL, GE_APPLY(context, "Sign", error), x[2]);
    return OP(MUL, OP(MIN, OP(MAX, OP(DIV, error, ATTR("sigma")), NUMBER(-1)), NUMBER(1)), x[2]);
}

static GEStatus smooth_l1_gradient(GEContext *context) {
    GEValue *dy = GEContextGetOutputGradient(context, 0);
    GEValue *dx = add_relative(context, &(Relative){"SmoothL1LossGrad", {input(context, 0), input(context, 1), dy}});
    TRY(GEContextSetInputGradient(context, 0, dx));
    return GEContextSetInputGradient(context, 1, GE_APPLY(context, "Neg", dx));
}

/* ---- L2Loss ---- */

static GEStatus expand_l2(GEContext *context) {
    GEValue *x = add_flat(context, add_widened(context, input(context, 0)));
    TRY_ADDED(context);
    GEValue *sum = add_without_axes(context, add_reduction(context, OP(MUL, x, x), FOLD_SUM, axis_bit(0)), axis_bit(0));
    return set_output_in_input_dtype(context, 0, add_scaled(context, sum, 0.5));
}

static GEStatus l2_gradient(GEContext *context) {
    return GEContextSetInputGradient(context, 0,
                                     OP(MUL, add_widened(context, input(context, 0)), add_incoming(context)));
}

#define LOSS(type, text, ins, outs, ...)                                                                               \
    GE_OP_DEF(type, .summary = text, .inputs = ins, .outputs = outs, .dtypes = GE_DTYPES_FLOAT, __VA_ARGS__)
#define SMOOTH_L1 .attrs = "sigma: Float = 1", .infer_shape = infer_smooth_l1

const GEOpDef loss_ops[] = {
    LOSS("SoftmaxCrossEntropyWithLogits", "Each row's cross-entropy with a distribution, and softmax - labels.",
         "features, labels", "loss, backprop", .expand = expand_cross_entropy, .gradient = cross_entropy_gradient),
    LOSS("SparseSoftmaxCrossEntropyWithLogits", "Each row's cross-entropy with a class number, and its gradient.",
         "features, labels", "loss, backprop", .expand = expand_sparse_cross_entropy,
         .gradient = sparse_cross_entropy_gradient),
    LOSS("SigmoidCrossEntropyWithLogits", "The binary cross-entropy of sigmoid(predict) with target.",
         "predict, target", "loss", .infer_shape = GEInferShapeBroadcast, .expand = expand_sigmoid_cross_entropy,
         .gradient = sigmoid_cross_entropy_gradient),
    LOSS("SmoothL1Loss", "d * d / (2 * sigma) for a distance d below sigma, else d - sigma / 2.", "predict, label",
         "loss", SMOOTH_L1, .expand = expand_smooth_l1, .gradient = smooth_l1_gradient),
    LOSS("SmoothL1LossGrad", "The gradient of SmoothL1Loss with respect to predict.", "predict, label, dout",
         "gradient", SMOOTH_L1, .expand = expand_smooth_l1_grad),
    LOSS("L2Loss", "Half the sum of all squares.", "x", "y", .expand = expand_l2, .gradient = l2_gradient),
    {0},
};
