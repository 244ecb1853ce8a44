/* ONNX's classification losses. Scores are [batch, classes, ...] and labels [batch, ...]. */
#include "ops/onnx/formula.h"

enum { SCORES, LABELS, WEIGHTS };
enum { REDUCE_NONE, REDUCE_SUM, REDUCE_MEAN };

static GEStatus check_shapes(GEContext *context) {
    const GEShape *scores = input(context, SCORES)->shape, *labels = input(context, LABELS)->shape;
    const GEValue *weights = input(context, WEIGHTS);
    REQUIRE(context, scores->rank >= 2, "scores must be [batch, classes, ...], got %s", SHAPE_TEXT(scores));
    GEShape wanted = {scores->rank - 1, {scores->dims[0]}};
    memcpy(wanted.dims + 1, scores->dims + 2, (size_t)(scores->rank - 2) * sizeof(int64_t));
    REQUIRE(context, GEShapeEqual(labels, &wanted), "labels must be %s, got %s", SHAPE_TEXT(&wanted),
            SHAPE_TEXT(labels));
    REQUIRE(context, !weights || GEShapeEqual(weights->shape, &GE_SHAPE(scores->dims[1])),
            "weights must be [%lld], got %s", (long long)scores->dims[1], SHAPE_TEXT(weights->shape));
    return require_dtype(context, LABELS, GE_DTYPES_INDEX);
}

static GEValue *zero_where(GEContext *context, GEValue *mask, GEValue *x) {
    return mask ? GE_APPLY(context, "SelectV2", mask, add_scalar_like(context, x, 0), x) : x;
}

static GEStatus set_loss(GEContext *context, GEValue *log_probabilities) {
    int reduction;
    TRY(attr_choice(context, "reduction", CHOICES("none", "sum", "mean"), &reduction));
    GEValue *labels = input(context, LABELS), *ignored = NULL;
    const GEShape *shape = labels->shape;
    if (GEContextIsAttrSet(context, "ignore_index"))
        ignored = GE_APPLY(context, "Equal", labels, add_integer(context, GEContextGetInt(context, "ignore_index")));
    labels = zero_where(context, ignored, labels);

    GEShape one_class = *input(context, SCORES)->shape;
    one_class.dims[1] = 1;
    GEValue *picked = GEContextAddOp(context, "GatherElements",
                                     GE_VALUES(log_probabilities, add_reshape(context, labels, &one_class)),
                                     GE_ATTRS(GE_INT("dim", 1)));
    GEValue *loss = GE_APPLY(context, "Neg", add_reshape(context, picked, shape));
    GEValue *weights = add_broadcast(context, add_scalar_like(context, loss, 1), shape);
    if (input(context, WEIGHTS)) {
        weights = GE_APPLY(context, "GatherV2", add_widened(context, input(context, WEIGHTS)), labels,
                           add_integer(context, 0));
        loss = GE_APPLY(context, "Mul", loss, weights);
    }
    loss = zero_where(context, ignored, loss);
    if (reduction != REDUCE_NONE) loss = reduce_whole(context, "ReduceSum", loss);
    if (reduction == REDUCE_MEAN)
        loss = GE_APPLY(context, "RealDiv", loss,
                        reduce_whole(context, "ReduceSum", zero_where(context, ignored, weights)));
    return set_output_in_input_dtype(context, 0, loss);
}

static GEStatus expand_negative_log_likelihood(GEContext *context) {
    TRY(check_shapes(context));
    return set_loss(context, add_widened(context, input(context, SCORES)));
}

static GEStatus expand_cross_entropy(GEContext *context) {
    TRY(check_shapes(context));
    GEValue *scores = input(context, SCORES);
    GEValue *logs =
        GEContextAddOp(context, "LogSoftmaxV2", GE_VALUES(add_widened(context, scores)), GE_ATTRS(GE_INTS("axes", 1)));
    TRY(set_output_as(context, 1, logs, scores->dtype));
    return set_loss(context, logs);
}

#define LOSS                                                                                                           \
    .inputs = "scores, labels, weights?", .attrs = "ignore_index: Int?, reduction: String = \"mean\"",                 \
    .dtypes = GE_DTYPES_FLOAT

const GEOpDef onnx_loss_ops[] = {
    GE_OP_DEF("OnnxNegativeLogLikelihoodLoss",
              .summary = "ONNX NegativeLogLikelihoodLoss: minus the score of each label's class, weighted and reduced.",
              LOSS, .outputs = "loss", .expand = expand_negative_log_likelihood),
    GE_OP_DEF("OnnxSoftmaxCrossEntropyLoss",
              .summary = "ONNX SoftmaxCrossEntropyLoss: the negative log likelihood of the scores' softmax.", LOSS,
              .outputs = "loss, log_prob", .expand = expand_cross_entropy),
    {0},
};
