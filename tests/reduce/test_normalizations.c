/* Softmax and the normalisations against their formulas, as operators and as written out in primitives. */
#include "support.h"

#include <string.h>

static Array softmax_over(const Array *x, uint32_t axes, bool is_log) {
    GEShape groups = collapsed(x->shape, axes, true);
    Array y = array_new(x->dtype, x->shape), peaks = array_new(x->dtype, groups), sums = array_new(x->dtype, groups);
    for (size_t i = 0; i < peaks.count; i++) peaks.values[i] = -INFINITY;
    for (int pass = 0; pass < 3; pass++) {
        for (size_t i = 0; i < x->count; i++) {
            size_t group = group_of(&x->shape, axes, i);
            Real shifted = x->values[i] - peaks.values[group];
            if (pass == 0) peaks.values[group] = larger(peaks.values[group], x->values[i]);
            if (pass == 1) sums.values[group] += expl(shifted);
            if (pass == 2)
                y.values[i] = is_log ? shifted - logl(sums.values[group]) : expl(shifted) / sums.values[group];
        }
    }
    array_free(&peaks);
    array_free(&sums);
    return y;
}

static void softmax(const Case *test, const Array *inputs, Array *outputs) {
    const GEAttr *list = case_attr(test, "axes");
    uint32_t axes = list ? 0 : 1u << inputs->shape.rank >> 1;
    for (size_t i = 0; list && i < list->count; i++) axes |= 1u << list->integers[i];
    outputs[0] = softmax_over(inputs, axes, strstr(test->type, "Log"));
    if (int_attr(test, "half_to_float", false)) outputs->dtype = GE_DT_FLOAT;
}

static void softmax_matches_on_random_geometries(void **state) {
    random_seed(3);
    for (int trial = 0; trial < 200; trial++) {
        int rank = (int)random_integer(1, 3);
        int64_t axis = chance(2) ? rank - 1 : random_integer(0, rank - 1), axes[] = {axis, (axis + 1) % rank};
        CaseInput x = fed(PICK(float_dtypes), shape_around_vectors(rank, 4000));
        x.has_specials = chance(4);
        if (chance(4)) x.low = -300, x.high = 300;
        check_case(&(Case){chance(2) ? "SoftmaxV2" : "LogSoftmaxV2",
                           {x},
                           GE_ATTRS(GE_INT_LIST("axes", axes, 1 + (rank > 1 && chance(4)))),
                           .reference = softmax,
                           .build = chance(3) ? build_after_transpose : NULL});
    }
    CHECK_CASES(
        {"SoftmaxV2", {FED(GE_DT_FLOAT, 3, 0)}, .reference = softmax},
        {"SoftmaxV2", {FED(GE_DT_FLOAT)}, .reference = softmax},
        {"SoftmaxV2", {FED(GE_DT_FLOAT, 9001, 3)}, .reference = softmax, .floor = 1e-30},
        {"SoftmaxV2", {FED(GE_DT_FLOAT, 2, 50257)}, .reference = softmax, .floor = 1e-30},
        {"SoftmaxV2", {FED(GE_DT_FLOAT16, 5, 9)}, GE_ATTRS(GE_BOOL("half_to_float", true)), .reference = softmax});
}

typedef struct {
    Array y, mean, variance;
} Moments;

static Moments normalize(const Array *x, uint32_t axes, bool is_centered, Real epsilon) {
    GEShape groups = collapsed(x->shape, axes, true);
    Moments m = {array_new(x->dtype, x->shape), array_new(x->dtype, groups), array_new(x->dtype, groups)};
    Real count = (Real)x->count / (Real)m.mean.count;
    for (int pass = !is_centered; pass < 3; pass++) {
        for (size_t i = 0; i < x->count; i++) {
            size_t group = group_of(&x->shape, axes, i);
            Real deviation = x->values[i] - m.mean.values[group];
            if (pass == 0) m.mean.values[group] += x->values[i] / count;
            if (pass == 1) m.variance.values[group] += deviation * deviation / count;
            if (pass == 2) m.y.values[i] = deviation / sqrtl(m.variance.values[group] + epsilon);
        }
    }
    return m;
}

/* The weights repeat, and each serves `run` elements in a row. */
static void weigh(Array *y, const Array *gamma, const Array *beta, size_t run) {
    for (size_t i = 0; i < y->count; i++)
        y->values[i] =
            y->values[i] * gamma->values[i / run % gamma->count] + (beta ? beta->values[i / run % beta->count] : 0);
}

static void invert_deviations(Array *variance, Real epsilon) {
    for (size_t i = 0; i < variance->count; i++) variance->values[i] = 1 / sqrtl(variance->values[i] + epsilon);
}

static const float epsilon = 0.01f;

static void layer_norm(const Case *test, const Array *inputs, Array *outputs) {
    Moments m = normalize(inputs, UINT32_MAX << int_attr(test, "begin_norm_axis", 0), true, epsilon);
    weigh(&m.y, &inputs[1], &inputs[2], 1);
    if (strstr(test->type, "V3")) invert_deviations(&m.variance, epsilon);
    outputs[0] = m.y, outputs[1] = m.mean, outputs[2] = m.variance;
}

static void rms_norm(const Case *test, const Array *inputs, Array *outputs) {
    bool adds = strstr(test->type, "Add");
    const Array *x = inputs, *gamma = &inputs[1 + adds];
    if (adds) {
        outputs[2] = array_new(x->dtype, x->shape);
        for (size_t i = 0; i < x->count; i++) outputs[2].values[i] = x->values[i] + inputs[1].values[i];
        x = &outputs[2];
    }
    Moments m = normalize(x, UINT32_MAX << (x->shape.rank - gamma->shape.rank), false, epsilon);
    weigh(&m.y, gamma, NULL, 1);
    invert_deviations(&m.variance, epsilon);
    array_free(&m.mean);
    outputs[0] = m.y, outputs[1] = m.variance;
    if (x->dtype != GE_DT_DOUBLE) outputs[1].dtype = GE_DT_FLOAT;
}

static void layer_norms_match_on_random_geometries(void **state) {
    random_seed(4);
    for (int trial = 0; trial < 80; trial++) {
        int rank = (int)random_integer(1, 3), axis = (int)random_integer(0, rank - 1);
        int params_axis = chance(4) ? (int)random_integer(0, rank - 1) : axis;
        CaseInput x = fed(PICK(float_dtypes), shape_around_vectors(rank, 4000));
        CaseInput weight = fed(x.desc.dtype, collapsed(x.desc.shape, (1u << params_axis) - 1, false));
        weight.is_const = chance(2);
        x.has_specials = chance(8);
        CHECK_CASES({chance(2) ? "LayerNorm" : "LayerNormV3",
                     {x, weight, weight},
                     GE_ATTRS(GE_INT("begin_norm_axis", axis), GE_INT("begin_params_axis", params_axis),
                              GE_FLOAT("epsilon", epsilon)),
                     .reference = layer_norm,
                     .build = chance(4) ? build_after_transpose : NULL},
                    {"RmsNorm", {x, weight}, GE_ATTRS(GE_FLOAT("epsilon", epsilon)), .reference = rms_norm},
                    {"AddRmsNorm", {x, x, weight}, GE_ATTRS(GE_FLOAT("epsilon", epsilon)), .reference = rms_norm});
    }
    /* A variance taken as mean(x^2) - mean(x)^2 would lose all its digits here. */
    CHECK_CASES(
        {"LayerNorm",
         {{GE_DESC(GE_DT_FLOAT, 70, 768), .low = 1000, .high = 1001}, FED(GE_DT_FLOAT, 768), FED(GE_DT_FLOAT, 768)},
         GE_ATTRS(GE_INT("begin_norm_axis", 1), GE_FLOAT("epsilon", epsilon)),
         .reference = layer_norm,
         .tolerance = 2e-3},
        {"RmsNorm", {FED(GE_DT_FLOAT, 0, 4), FED(GE_DT_FLOAT, 4)}, .reference = rms_norm});
}

static bool is_channels_last(const Case *test) { return !strcmp(case_attr(test, "data_format")->string, "NHWC"); }

static size_t channel_run(const Case *test, const GEShape *shape) {
    return is_channels_last(test) ? 1 : (size_t)(shape->dims[2] * shape->dims[3]);
}

static void group_norm(const Case *test, const Array *inputs, Array *outputs) {
    int64_t batch = inputs->shape.dims[0], channels = (int64_t)inputs[1].count,
            groups = int_attr(test, "num_groups", channels);
    int64_t run = (int64_t)channel_run(test, &inputs->shape);
    Array x = *inputs;
    x.shape = GE_SHAPE(batch, (int64_t)x.count / batch / channels / run, groups, channels / groups * run);
    Moments m = normalize(&x, 1 << 1 | 1 << 3, true, epsilon);
    weigh(&m.y, &inputs[1], &inputs[2], (size_t)run);
    m.y.shape = inputs->shape;
    m.mean.shape = m.variance.shape = case_attr(test, "num_groups")
                                          ? GE_SHAPE(batch, groups)
                                          : collapsed(inputs->shape, is_channels_last(test) ? 6 : 12, true);
    outputs[0] = m.y, outputs[1] = m.mean, outputs[2] = m.variance;
}

static void batch_norm_training(const Case *test, const Array *inputs, Array *outputs) {
    Moments m = normalize(inputs, is_channels_last(test) ? 7 : 13, true, epsilon);
    weigh(&m.y, &inputs[1], &inputs[2], channel_run(test, &inputs->shape));
    outputs[0] = m.y;
    for (int i = 1; i <= 4; i++) outputs[i] = array_new(inputs[1].dtype, inputs[1].shape);
    Real count = (Real)inputs->count / (Real)m.mean.count, share = real_attr(test, "exponential_avg_factor", 1);
    for (size_t c = 0; c < m.mean.count; c++) {
        outputs[1].values[c] = (1 - share) * inputs[3].values[c] + share * m.mean.values[c];
        outputs[2].values[c] =
            (1 - share) * inputs[4].values[c] + share * m.variance.values[c] * count / fmaxl(count - 1, 1);
        outputs[3].values[c] = m.mean.values[c];
        outputs[4].values[c] = 1 / sqrtl(m.variance.values[c] + epsilon);
    }
    array_free(&m.mean);
    array_free(&m.variance);
}

static Array standardize(const Array *x, const Array *mean, const Array *variance, Real momentum, size_t run) {
    Array y = array_new(x->dtype, x->shape);
    for (size_t i = 0; i < x->count; i++) {
        size_t c = i / run % mean->count;
        y.values[i] = (x->values[i] - mean->values[c] / momentum) / sqrtl(variance->values[c] / momentum + epsilon);
    }
    return y;
}

static void batch_norm_inference(const Case *test, const Array *inputs, Array *outputs) {
    outputs[0] = standardize(inputs, &inputs[3], &inputs[4], 1, channel_run(test, &inputs->shape));
    weigh(outputs, &inputs[1], &inputs[2], channel_run(test, &inputs->shape));
}

static void bn_inference(const Case *test, const Array *inputs, Array *outputs) {
    size_t run = (size_t)(inputs->shape.dims[2] * inputs->shape.dims[3]);
    outputs[0] = standardize(inputs, &inputs[1], &inputs[2], inputs[3].values[0], run);
    if (inputs[4].values) weigh(outputs, &inputs[4], &inputs[5], run);
}

static void channel_norms_match_on_random_geometries(void **state) {
    random_seed(5);
    for (int trial = 0; trial < 40; trial++) {
        bool is_last = chance(2);
        CaseInput x = fed(PICK(float_dtypes), shape_around_vectors(4, 2000));
        int64_t groups = random_integer(1, 3), channels = x.desc.shape.dims[is_last ? 3 : 1] *= groups;
        GEDataType wide = x.desc.dtype == GE_DT_DOUBLE ? GE_DT_DOUBLE : GE_DT_FLOAT;
        CaseInput own = FED(x.desc.dtype, channels), weight = WEIGHT(wide, channels),
                  variance = {GE_DESC(wide, channels), .low = 0.5, .high = 2};
        GEAttr format = GE_STRING("data_format", is_last ? "NHWC" : "NCHW"), small = GE_FLOAT("epsilon", epsilon);
        void (*build)(const Case *, GEGraph *, GEOperator *const *) = chance(2) ? build_after_transpose : NULL;
        CHECK_CASES({"GroupNorm",
                     {x, own, own},
                     GE_ATTRS(format, GE_INT("num_groups", groups), GE_FLOAT("eps", epsilon)),
                     .reference = group_norm,
                     .build = build},
                    {"InstanceNorm", {x, own, own}, GE_ATTRS(format, small), .reference = group_norm, .build = build},
                    {"BatchNorm",
                     {x, weight, weight, weight, variance},
                     GE_ATTRS(format, small, GE_FLOAT("exponential_avg_factor", 0.25f)),
                     .reference = batch_norm_training,
                     .build = build},
                    {"BatchNorm",
                     {x, weight, weight, weight, variance},
                     GE_ATTRS(format, small, GE_BOOL("is_training", false)),
                     .reference = batch_norm_inference});
        if (!is_last)
            CHECK_CASES({"BNInference",
                         {x, weight, variance, CONST_SCALAR(wide, 2), weight, weight},
                         GE_ATTRS(small),
                         .reference = bn_inference},
                        {"BNInference",
                         {x, weight, variance, CONST_SCALAR(wide, 1)},
                         GE_ATTRS(small),
                         .reference = bn_inference});
    }
    CaseInput none = FED(GE_DT_FLOAT, 0);
    check_case(&(Case){"OnnxInstanceNormalization", {FED(GE_DT_FLOAT, 2, 0, 3), none, none}, RESHAPED(2, 0, 3)});
}

/* ---- Written out in primitives ---- */

#define OP(type, ...) GEGraphAddNode(graph, type, NULL, GE_OPERATORS(__VA_ARGS__), NULL)
#define SCALAR(value) GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_FLOAT), &(float){value})

static GEOperator *reduce_rows(GEGraph *graph, const char *type, GEOperator *x) {
    return GEGraphAddNode(graph, type, NULL, GE_OPERATORS(x), GE_ATTRS(GE_INTS("axes", -1)));
}

static void build_layer_norm(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *d = OP("Sub", inputs[0], reduce_rows(graph, "OnnxReduceMean", inputs[0]));
    GEOperator *variance = reduce_rows(graph, "OnnxReduceMean", OP("Pow", d, SCALAR(2)));
    GEOperator *y = OP("RealDiv", d, OP("Sqrt", OP("Add", variance, SCALAR(epsilon))));
    GEGraphAddOutput(graph, OP("Add", OP("Mul", y, inputs[1]), inputs[2]), 0, NULL);
}

static void build_rms_norm(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *variance = reduce_rows(graph, "OnnxReduceMean", OP("Square", inputs[0]));
    GEGraphAddOutput(
        graph, OP("Mul", inputs[1], OP("Mul", OP("Rsqrt", OP("Add", SCALAR(epsilon), variance)), inputs[0])), 0, NULL);
}

static void build_softmax(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *shifted = OP("Sub", inputs[0], reduce_rows(graph, "OnnxReduceMax", inputs[0])),
               *power = OP("Exp", shifted);
    GEOperator *sum = reduce_rows(graph, "OnnxReduceSum", power);
    GEGraphAddOutput(graph, strstr(test->type, "Log") ? OP("Sub", shifted, OP("Log", sum)) : OP("RealDiv", power, sum),
                     0, NULL);
}

static void build_masked_softmax(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEGraphAddOutput(graph, OP("Neg", OP("SoftmaxV2", OP("Add", OP("Mul", inputs[0], SCALAR(0.125f)), inputs[1]))), 0,
                     NULL);
}

static void masked_softmax(const Case *test, const Array *inputs, Array *outputs) {
    Array x = array_new(GE_DT_FLOAT, inputs->shape);
    for (size_t i = 0; i < x.count; i++) x.values[i] = inputs->values[i] / 8 + broadcast_at(&inputs[1], &x.shape, i);
    outputs[0] = softmax_over(&x, 1u << (x.shape.rank - 1), false);
    for (size_t i = 0; i < x.count; i++) outputs->values[i] *= -1;
    array_free(&x);
}

static void groups_become_one_step(void **state) {
    static const int64_t widths[] = {3, 77, 256};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        CaseInput x = FED(GE_DT_FLOAT, 2, 41, widths[i]), weight = WEIGHT(GE_DT_FLOAT, widths[i]);
        CHECK_CASES({"LayerNorm",
                     {x, weight, weight},
                     GE_ATTRS(GE_INT("begin_norm_axis", 2)),
                     .reference = layer_norm,
                     .build = build_layer_norm,
                     .max_steps = 1},
                    {"RmsNorm", {x, weight}, .reference = rms_norm, .build = build_rms_norm, .max_steps = 1},
                    {"Softmax", {x}, .reference = softmax, .build = build_softmax, .max_steps = 1},
                    {"LogSoftmax", {x}, .reference = softmax, .build = build_softmax, .max_steps = 1},
                    {"masked",
                     {x, FED(GE_DT_FLOAT, 2, 1, widths[i])},
                     .reference = masked_softmax,
                     .build = build_masked_softmax,
                     .max_steps = 1});
    }
}

/* ---- Operators of language models ---- */

static void dynamic_quant(const Case *test, const Array *inputs, Array *outputs) {
    size_t width = (size_t)inputs->shape.dims[1];
    outputs[0] = array_new(GE_DT_INT8, inputs->shape);
    outputs[1] = array_new(GE_DT_FLOAT, GE_SHAPE(inputs->shape.dims[0]));
    for (size_t row = 0, expert = 0; row < outputs[1].count; row++) {
        while (inputs[2].values && inputs[2].values[expert] <= (Real)row) expert++;
        Real *y = outputs->values + row * width, peak = 0;
        for (size_t i = 0; i < width; i++) {
            y[i] = inputs->values[row * width + i] * (inputs[1].values ? inputs[1].values[expert * width + i] : 1);
            peak = fmaxl(peak, fabsl(y[i]));
        }
        outputs[1].values[row] = peak / 127;
        for (size_t i = 0; i < width; i++) y[i] = peak == 0 ? 0 : rintl(y[i] * 127 / peak);
    }
}

static void moe_gating(const Case *test, const Array *inputs, Array *outputs) {
    int64_t rows = inputs->shape.dims[0], experts = inputs->shape.dims[1], k = int_attr(test, "k", 0);
    Array weights = softmax_over(inputs, 1 << 1, false);
    for (int i = 0; i < 3; i++) outputs[i] = array_new(i ? GE_DT_INT32 : inputs->dtype, GE_SHAPE(rows, k));
    for (int64_t at = 0; at < rows * k; at++) {
        Real *row = weights.values + at / k * experts;
        int64_t best = 0;
        for (int64_t expert = 1; expert < experts; expert++)
            if (row[expert] > row[best]) best = expert;
        int64_t number = at % k * rows + at / k;
        outputs[0].values[at] = row[best];
        outputs[1].values[at] = (Real)(inputs[1].values && inputs[1].values[at / k] != 0 ? experts : best);
        outputs[2].values[at] = (Real)number;
        row[best] = -1;
    }
    array_free(&weights);
}

static void quantisation_and_gating_match(void **state) {
    random_seed(6);
    CHECK_CASES(
        {"DynamicQuant", {FED(GE_DT_FLOAT16, 5, 19)}, .reference = dynamic_quant},
        {"DynamicQuant", {{GE_DESC(GE_DT_FLOAT, 1, 2), .values = REALS(0, 0)}}, .reference = dynamic_quant},
        {"DynamicQuant", {FED(GE_DT_FLOAT, 5, 19), FED(GE_DT_FLOAT, 19)}, .reference = dynamic_quant},
        {"DynamicQuant",
         {FED(GE_DT_FLOAT, 5, 19), FED(GE_DT_FLOAT, 3, 19), {GE_DESC(GE_DT_INT32, 3), .values = REALS(2, 2, 5)}},
         .reference = dynamic_quant},
        {"MoeGatingTopKSoftmax", {FED(GE_DT_FLOAT, 7, 64)}, GE_ATTRS(GE_INT("k", 8)), .reference = moe_gating},
        {"MoeGatingTopKSoftmax",
         {FED(GE_DT_FLOAT16, 9, 8), FED(GE_DT_BOOL, 9)},
         GE_ATTRS(GE_INT("k", 2)),
         .reference = moe_gating});
}

static void bad_arguments_are_explained(void **state) {
    CaseInput image = FED(GE_DT_FLOAT, 2, 6, 3, 6), six = FED(GE_DT_FLOAT, 6), five = FED(GE_DT_FLOAT, 5);
    CHECK_CASES(
        {"SoftmaxV2", {image}, GE_ATTRS(GE_INTS("axes", 4)), .error = "axis 4"},
        {"SoftmaxV2", {FED(GE_DT_INT32, 3)}, .error = "int32"},
        {"LayerNorm", {image, five, six}, .error = "the scale of shape [5] must broadcast to [2,6,3,6]"},
        {"RmsNorm", {six, FED(GE_DT_FLOAT, 2, 6)}, .error = "must broadcast to [6]"},
        {"BatchNorm", {image, six, five}, .error = "offset must have 6 elements"},
        {"BatchNorm",
         {image, six, six},
         GE_ATTRS(GE_BOOL("is_training", false)),
         .error = "mean and variance are needed"},
        {"BatchNorm", {image, six, six}, GE_ATTRS(GE_STRING("data_format", "HWCN")), .error = "not HWCN"},
        {"GroupNorm", {image, six, six}, GE_ATTRS(GE_INT("num_groups", 4)), .error = "6 channels do not divide into 4"},
        {"GroupNorm", {image, six, six}, GE_ATTRS(GE_INT("num_groups", 0)), .error = "into 0 groups"},
        {"DynamicQuant", {image, five}, .error = "smooth_scales must have shape [6], not [5]"},
        {"MoeGatingTopKSoftmax",
         {image, FED(GE_DT_BOOL, 2)},
         GE_ATTRS(GE_INT("k", 2)),
         .error = "finished must have 36"});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(softmax_matches_on_random_geometries),
                                       cmocka_unit_test(layer_norms_match_on_random_geometries),
                                       cmocka_unit_test(channel_norms_match_on_random_geometries),
                                       cmocka_unit_test(groups_become_one_step),
                                       cmocka_unit_test(quantisation_and_gating_match),
                                       cmocka_unit_test(bad_arguments_are_explained)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
