/* The training operators against plain formulas. rules.c checks the gradient operators that rules use. */
#include "differences.h"

#include <math.h>
#include <string.h>

#define SPECIAL(...) ((CaseInput){GE_DESC(GE_DT_FLOAT, __VA_ARGS__), .has_specials = true})

/* ---- Elementwise ---- */

typedef Real (*Formula)(const Real *x);

static void by_formula(const Case *test, const Array *inputs, Array *outputs) {
    outputs[0] = array_new(inputs->dtype, inputs->shape);
    for (size_t i = 0; i < inputs->count; i++) {
        Real x[3] = {0};
        for (size_t k = 0; k < GEGetOpInfo(test->type)->input_count; k++)
            x[k] = broadcast_at(&inputs[k], &inputs->shape, i);
        outputs->values[i] = ((Formula)test->user)(x);
    }
}

static Real gelu(Real x) { return x / 2 * (1 + tanhl(sqrtl(2 / M_PIl) * (x + 0.044715L * x * x * x))); }

static Real relu_grad(const Real *x) { return x[0] * !(x[1] <= 0); }
static Real relu6_grad(const Real *x) { return x[0] * !(x[1] <= 0 || x[1] >= 6); }
static Real elu_grad(const Real *x) { return x[1] > 0 ? x[0] : x[0] * (x[1] + 1); }
static Real gelu_grad(const Real *x) { return x[0] * (gelu(x[1] + 1e-6L) - gelu(x[1] - 1e-6L)) / 2e-6L; }
static Real huber(const Real *x) { return fabsl(x[0] - x[1]) < 2 ? powl(x[0] - x[1], 2) / 4 : fabsl(x[0] - x[1]) - 1; }
static Real binary_entropy(const Real *x) { return x[1] * log1pl(expl(-x[0])) + (1 - x[1]) * log1pl(expl(x[0])); }

#define FORMULA(name) .reference = by_formula, .user = (name)

static void elementwise(void **state) {
    CaseInput wide = {GE_DESC(GE_DT_FLOAT, 70), .low = -200, .high = 200};
    CHECK_CASES({"ReluGrad", {SPECIAL(300), SPECIAL(300)}, FORMULA(relu_grad), .max_steps = 1},
                {"ReluGrad", {FED(GE_DT_INT8, 3, 40), FED(GE_DT_INT8, 40)}, FORMULA(relu_grad)},
                {"Relu6Grad", {FED(GE_DT_INT32, 99), FED(GE_DT_INT32, 99)}, FORMULA(relu6_grad)},
                {"EluGrad", {FED(GE_DT_FLOAT16, 70), FED(GE_DT_FLOAT16, 70)}, FORMULA(elu_grad)},
                {"GeluGrad", {F(70), F(70), F(70)}, FORMULA(gelu_grad), .max_steps = 1},
                {"GeluGrad", {F(70), wide, F(70)}, FORMULA(gelu_grad)},
                {"SmoothL1Loss", {F(70), F(70)}, GE_ATTRS(GE_FLOAT("sigma", 2)), FORMULA(huber)},
                {"SmoothL1Loss", {F(3), F(3)}, GE_ATTRS(GE_FLOAT("sigma", -1)), .error = "sigma must not be negative"},
                {"SigmoidCrossEntropyWithLogits", {wide, F(70)}, FORMULA(binary_entropy), .tolerance = 1e-4});
}

/* ---- Losses that sum ---- */

static void cross_entropy(const Case *test, const Array *inputs, Array *outputs) {
    size_t rows = (size_t)inputs->shape.dims[0], classes = (size_t)inputs->shape.dims[1];
    outputs[0] = array_new(inputs->dtype, GE_SHAPE((int64_t)rows));
    outputs[1] = array_new(inputs->dtype, inputs->shape);
    for (size_t row = 0; row < rows; row++) {
        const Real *logits = inputs->values + row * classes;
        Real sum = 0;
        for (size_t i = 0; i < classes; i++) sum += expl(logits[i]);
        for (size_t i = 0; i < classes; i++) {
            Real label = inputs[1].shape.rank == 1 ? inputs[1].values[row] == i : inputs[1].values[row * classes + i];
            if (label) outputs[0].values[row] += label * (logl(sum) - logits[i]);
            outputs[1].values[row * classes + i] = expl(logits[i]) / sum - label;
        }
    }
}

static void half_squares(const Case *test, const Array *inputs, Array *outputs) {
    outputs[0] = array_new(inputs->dtype, (GEShape){0});
    for (size_t i = 0; i < inputs->count; i++) outputs->values[0] += inputs->values[i] * inputs->values[i] / 2;
}

static void losses(void **state) {
    const char *dense = "SoftmaxCrossEntropyWithLogits", *sparse = "SparseSoftmaxCrossEntropyWithLogits";
    CaseInput masked = {GE_DESC(GE_DT_FLOAT, 1, 3), .values = REALS(1, -INFINITY, 1000)};
    CHECK_CASES({dense, {F(9, 37), {GE_DESC(GE_DT_FLOAT, 9, 37), .high = 0.1}}, .reference = cross_entropy},
                {dense, {masked, {GE_DESC(GE_DT_FLOAT, 1, 3), .values = REALS(1, 0, 0)}}, .reference = cross_entropy},
                {sparse, {masked, CONST_LIST(GE_DT_INT64, 0)}, .reference = cross_entropy},
                {sparse, {FED(GE_DT_BF16, 9, 37), INDICES(0, 36, 9)}, .reference = cross_entropy},
                {sparse, {F(0, 3), INDICES(0, 2, 0)}, .reference = cross_entropy},
                {sparse, {F(2, 3), INDICES(3, 3, 2)}, .error = "3"},
                {sparse, {F(2, 3), INDICES(0, 2, 3)}, .error = "[2]"},
                {dense, {F(6), F(6)}, .error = "[batch, classes]"}, {dense, {F(2, 3), F(2, 4)}, .error = "broadcast"},
                {"L2Loss", {F(7, 33)}, .reference = half_squares}, {"L2Loss", {F()}, .reference = half_squares},
                {"L2Loss", {F(0)}, .reference = half_squares});
}

/* ---- Gradient operators that no rule uses: they must agree with the rule, which rules.c has checked ---- */

static GEOperator *add_difference(GEGraph *graph, GEOperator *a, size_t output, GEOperator *b) {
    GEOperator *difference = GEGraphAddNode(graph, "Sub", NULL, GE_OPERATORS(a, b), NULL);
    GEOperatorSetInputByIndex(difference, 0, 0, a, output);
    return difference;
}

/* The inputs are dy and then the forward operator's. */
static void build_against_rule(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    size_t count = GEGetOpInfo(test->user)->input_count;
    GEOperator *y = GEGraphAddNode(graph, test->user, NULL, inputs + 1, count, test->attrs), *want[3];
    GEOperator *axes = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT32, 3), (int32_t[]){0, 1, 2});
    GEOperator *weighted = GEGraphAddNode(graph, "Mul", NULL, GE_OPERATORS(y, inputs[0]), NULL);
    GEGraphAddGradients(graph, GEGraphAddNode(graph, "ReduceSum", NULL, GE_OPERATORS(weighted, axes), NULL), inputs + 1,
                        count, want);
    GEOperator *got;
    if (count == 3) {
        got = GEGraphAddNode(graph, test->type, NULL, GE_OPERATORS(inputs[0], inputs[1], y, y, inputs[2]), NULL);
        GEOperatorSetInput(got, "variance", y, "variance");
        GEOperatorSetInput(got, "mean", y, "mean");
    } else {
        bool is_elu = !strcmp(test->user, "Elu");
        got = GEGraphAddNode(graph, test->type, NULL, GE_OPERATORS(is_elu ? inputs[0] : y, is_elu ? y : inputs[0]),
                             test->attrs);
    }
    for (size_t i = 0; i < count; i++) GEGraphAddOutput(graph, add_difference(graph, got, i, want[i]), 0, NULL);
}

static void no_differences(const Case *test, const Array *inputs, Array *outputs) {
    for (size_t i = 0; i < GEGetOpInfo(test->user)->input_count; i++)
        outputs[i] = array_new(inputs->dtype, inputs[1 + i].shape);
}

#define AGAINST(forward) .build = build_against_rule, .reference = no_differences, .user = (forward)

static void against_rules(void **state) {
    CHECK_CASES({"EluGrad", {F(2, 3, 9), F(2, 3, 9)}, AGAINST("Elu")},
                {"SoftmaxGrad", {F(2, 3, 9), F(2, 3, 9)}, GE_ATTRS(GE_INTS("axes", 1)), AGAINST("SoftmaxV2")},
                {"LayerNormGrad",
                 {F(2, 3, 19), F(2, 3, 19), F(19), F(19)},
                 GE_ATTRS(GE_INT("begin_norm_axis", 2)),
                 AGAINST("LayerNorm")},
                {"LayerNormGrad",
                 {F(2, 3, 5), F(2, 3, 5), F(3, 5), F(3, 5)},
                 GE_ATTRS(GE_INT("begin_norm_axis", 1)),
                 AGAINST("LayerNorm")},
                {"LayerNormGrad", {F(2, 3), F(2, 3), F(3), F(3), F(3)}, .error = "leading dims"},
                {"LayerNormGrad", {F(2, 3), F(2, 3), F(2, 1), F(2, 1), F(4)}, .error = "[4]"},
                {"BatchNormGrad", {F(2, 3), F(2, 3), F(3), F(2), F(3)}, .error = "one element for each channel"},
                {"SoftmaxGrad", {F(2, 3), F(3, 2)}, .error = "[3,2]"}, {"BiasAddGrad", {F()}, .error = "scalar"});
}

/* ---- The float32 kernel of the max-pooling gradient must agree with double, which rules.c has checked ---- */

static GEOperator *add_unpooled(GEGraph *graph, const Case *test, GEOperator *x, GEDataType dtype) {
    x = GEGraphAddNode(graph, "Cast", NULL, &x, 1, GE_ATTRS(GE_INT("dst_type", dtype)));
    GEOperator *y = GEGraphAddNode(graph, "MaxPoolV3", NULL, &x, 1, test->attrs);
    GEOperator *dx = GEGraphAddNode(graph, "MaxPoolV3Grad", NULL, GE_OPERATORS(x, y, y), test->attrs);
    return GEGraphAddNode(graph, "Adds", NULL, &dx, 1, GE_ATTRS(GE_FLOAT("value", 1)));
}

static void build_unpooled(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *wide = add_unpooled(graph, test, *inputs, GE_DT_DOUBLE);
    GEGraphAddOutput(graph, add_difference(graph, add_unpooled(graph, test, *inputs, GE_DT_FLOAT), 0, wide), 0, NULL);
}

static void zeros(const Case *test, const Array *inputs, Array *outputs) {
    *outputs = array_new(GE_DT_DOUBLE, inputs->shape);
}

/* Whole numbers give ties, and exact sums. */
static void unpooling(void **state) {
    for (int round = 0; round < 60; round++) {
        bool is_last = round % 3;
        int64_t sizes[4] = {1, 1, 1, 1}, strides[4] = {1, 1, 1, 1}, pads[4], channels = random_integer(1, 40);
        for (int i = 0, axis = 2 - is_last; i < 2; i++, axis++) {
            sizes[axis] = random_integer(1, 4), strides[axis] = round % 2 ? sizes[axis] : random_integer(1, 4);
            pads[2 * i] = random_integer(0, sizes[axis] - 1), pads[2 * i + 1] = random_integer(0, sizes[axis] - 1);
        }
        int64_t height = random_integer(4, 24), width = random_integer(4, 24);
        CHECK_CASES(
            {"MaxPoolV3Grad",
             {is_last ? FED(GE_DT_INT8, 3, height, width, channels) : FED(GE_DT_INT8, 3, channels, height, width)},
             GE_ATTRS(GE_INT_LIST("ksize", sizes, 4), GE_INT_LIST("strides", strides, 4), GE_INT_LIST("pads", pads, 4),
                      GE_STRING("data_format", is_last ? "NHWC" : "NCHW"), GE_BOOL("ceil_mode", round % 5 < 2)),
             .build = build_unpooled,
             .reference = zeros});
    }
}

/* ---- Optimisers. A step gets one element of each input, in port order, and updates the variables. ---- */

typedef struct {
    const char *type;
    void (*step)(Real *x, bool flag);
    size_t gradient;  /* its position */
    const char *flag; /* an attribute to try both ways */
} Optimiser;

static void assign_add(Real *x, bool flag) { x[0] += x[1]; }
static void assign_sub(Real *x, bool flag) { x[0] -= x[1]; }
static void descent(Real *x, bool flag) { x[0] -= x[1] * x[2]; }

static void momentum(Real *x, bool nesterov) {
    x[1] = x[1] * x[4] + x[3];
    x[0] -= nesterov ? x[2] * x[3] + x[2] * x[4] * x[1] : x[2] * x[1];
}

static void keras_momentum(Real *x, bool nesterov) {
    x[1] = x[1] * x[4] - x[2] * x[3];
    x[0] += nesterov ? x[1] * x[4] - x[2] * x[3] : x[1];
}

static void adam(Real *x, bool nesterov) {
    x[1] += (x[9] - x[1]) * (1 - x[6]);
    x[2] += (x[9] * x[9] - x[2]) * (1 - x[7]);
    x[0] -= x[5] * sqrtl(1 - x[4]) / (1 - x[3]) * (nesterov ? x[6] * x[1] + (1 - x[6]) * x[9] : x[1]) /
            (sqrtl(x[2]) + x[8]);
}

static void adagrad(Real *x, bool updates) {
    if (updates) x[1] += x[3] * x[3];
    x[0] -= x[2] * x[3] / sqrtl(x[1]);
}

static void rms_prop(Real *x, bool flag) {
    x[1] += (x[7] * x[7] - x[1]) * (1 - x[4]);
    x[2] = x[5] * x[2] + x[3] * x[7] / sqrtl(x[1] + x[6]);
    x[0] -= x[2];
}

static void adadelta(Real *x, bool flag) {
    x[1] += (x[6] * x[6] - x[1]) * (1 - x[4]);
    Real update = sqrtl(x[2] + x[5]) / sqrtl(x[1] + x[5]) * x[6];
    x[2] += (update * update - x[2]) * (1 - x[4]);
    x[0] -= x[3] * update;
}

static void step_reference(const Optimiser *optimiser, Array *arrays, size_t count, bool flag) {
    for (size_t i = 0; i < arrays->count; i++) {
        Real x[MAX_CASE_PORTS] = {0};
        for (size_t k = 0; k < count; k++) x[k] = arrays[k].values[arrays[k].count == 1 ? 0 : i];
        optimiser->step(x, flag);
        for (size_t k = 0; k < count; k++)
            arrays[k].values[arrays[k].count == 1 ? 0 : i] = round_to_dtype(arrays->dtype, x[k]);
    }
}

static void check_optimiser(const Optimiser *optimiser, GEDataType dtype, bool flag) {
    const GEOpInfo *info = GEGetOpInfo(optimiser->type);
    GEGraph *graph = GEGraphCreate("step");
    GEOperator *inputs[MAX_CASE_PORTS];
    Array arrays[MAX_CASE_PORTS] = {0};
    for (size_t k = 0; k < info->input_count; k++) {
        bool is_written = info->inputs[k].is_written;
        arrays[k] = array_new(dtype, is_written || k == optimiser->gradient ? GE_SHAPE(7, 301) : GE_SHAPE(1, 1, 1));
        for (size_t i = 0; i < arrays[k].count; i++)
            arrays[k].values[i] = round_to_dtype(dtype, random_real(k == optimiser->gradient ? -0.9 : 0.1, 0.9));
        GETensor *value = array_to_tensor(&arrays[k], GE_FORMAT_ND);
        inputs[k] = GEGraphAddNode(graph, is_written ? "Variable" : "Const", info->inputs[k].name, NULL, 0,
                                   GE_ATTRS(GE_TENSOR("value", value)));
        GETensorDestroy(value);
    }
    GEGraphAddNode(graph, optimiser->type, NULL, inputs, info->input_count, GE_ATTRS(GE_BOOL(optimiser->flag, flag)));
    GESession *session = GESessionCreate(NULL);
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    for (int round = 0; round < 2; round++) {
        assert_ok(GESessionRunGraph(session, 0, NULL, 0, NULL, 0));
        step_reference(optimiser, arrays, info->input_count, flag);
    }
    GECompiledGraphSummary summary;
    assert_ok(GESessionGetCompiledGraphSummary(session, 0, &summary));
    assert_int_equal(summary.step_count, 1);
    assert_int_equal(summary.feature_memory_size, 0);
    for (size_t k = 0; k < info->input_count; k++) {
        GETensor *got = NULL;
        if (info->inputs[k].is_written) assert_ok(GESessionGetVariables(session, &info->inputs[k].name, &got, 1));
        if (got) assert_matches(got, &arrays[k], dtype == GE_DT_FLOAT16 ? 4e-3 : 1e-5, 1, optimiser->type);
        GETensorDestroy(got), array_free(&arrays[k]);
    }
    GESessionDestroy(session), GEGraphDestroy(graph);
}

static void optimisers(void **state) {
    static const Optimiser all[] = {
        {"AssignAdd", assign_add, 1, "use_locking"},
        {"AssignSub", assign_sub, 1, "use_locking"},
        {"ApplyGradientDescent", descent, 2, "use_locking"},
        {"ApplyMomentum", momentum, 3, "use_nesterov"},
        {"ApplyKerasMomentum", keras_momentum, 3, "use_nesterov"},
        {"ApplyAdam", adam, 9, "use_nesterov"},
        {"ApplyAdagrad", adagrad, 3, "update_slots"},
        {"ApplyRMSProp", rms_prop, 7, "use_locking"},
        {"ApplyAdadelta", adadelta, 6, "use_locking"},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        check_optimiser(&all[i], GE_DT_FLOAT, false);
        check_optimiser(&all[i], GE_DT_DOUBLE, true);
        check_optimiser(&all[i], GE_DT_FLOAT16, true);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(elementwise), cmocka_unit_test(losses),
                                       cmocka_unit_test(against_rules), cmocka_unit_test(unpooling),
                                       cmocka_unit_test(optimisers)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
