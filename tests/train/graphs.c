/* GEGraphAddGradients on whole graphs, and users' gradient hooks. */
#include "build.h"
#include "differences.h"

#include <string.h>

static GEOperator *add_int(GEGraph *graph, int32_t value) {
    return GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT32), &value);
}

static GEOperator *add_number(GEGraph *graph, const char *type, const char *name, float value) {
    GETensor *tensor = GETensorCreate(&GE_DESC(GE_DT_FLOAT), &value, sizeof value);
    GEOperator *op = GEGraphAddNode(graph, type, name, NULL, 0, GE_ATTRS(GE_TENSOR("value", tensor)));
    GETensorDestroy(tensor);
    return op;
}

/* Runs a graph without inputs for one number, and destroys it. */
static GEStatus run_gradient(GEGraph *graph, GEOperator *loss, GEOperator *variable, float *out_gradient) {
    GEOperator *gradient;
    GETensor *result = NULL;
    GESession *session = GESessionCreate(NULL);
    GEGraphAddGradients(graph, loss, &variable, 1, &gradient);
    GEGraphSetOutputs(graph, &gradient, 1);
    GEStatus status = GESessionAddGraph(session, 0, graph, NULL);
    if (!status) status = GESessionRunGraph(session, 0, NULL, 0, &result, 1);
    if (!status) *out_gradient = *(float *)GETensorGetData(result);
    GETensorDestroy(result), GESessionDestroy(session), GEGraphDestroy(graph);
    return status;
}

static void assert_gradient(GEGraph *graph, GEOperator *loss, GEOperator *variable, float want) {
    float got = 0;
    assert_ok(run_gradient(graph, loss, variable, &got));
    assert_true(got == want);
}

/* ---- Against differences ---- */

static void build_attention(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *x = OP_WITH("GatherV2", NULL, inputs[0], inputs[1], add_int(graph, 0));
    GEOperator *query = OP_WITH("BatchMatMul", NULL, x, inputs[2]);
    GEOperator *weights =
        OP_WITH("SoftmaxV2", NULL, OP_WITH("BatchMatMul", GE_ATTRS(GE_BOOL("adj_x2", true)), query, x));
    GEOperator *sum = OP_WITH("Add", NULL, OP_WITH("BatchMatMul", NULL, weights, x), x);
    set_result(graph, OP_WITH("Gelu", NULL, OP_WITH("RmsNorm", NULL, sum, inputs[3])));
}

/* Comparisons, indices and shapes depend on x, but pass no gradient. */
static void build_steering(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *x = inputs[0], *largest = OP_WITH("ArgMaxV2", NULL, x, add_int(graph, 0));
    GEOperator *peak = OP_WITH("GatherV2", NULL, x, largest, add_int(graph, 0));
    GEOperator *chosen =
        OP_WITH("SelectV2", NULL, OP_WITH("Less", NULL, x, inputs[1]), OP_WITH("Mul", NULL, x, peak), x);
    set_result(graph, OP_WITH("Reshape", NULL, chosen, OP_WITH("Shape", NULL, x)));
}

/* Its shapes are known only halfway through the run. */
static void build_filter(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *y = OP_WITH("Sin", NULL, inputs[0]),
               *places = OP_WITH("NonZero", NULL, OP_WITH("Greater", NULL, y, inputs[1]));
    set_result(graph, OP_WITH("Exp", NULL, OP_WITH("GatherNd", NULL, y, places)));
}

static void build_fed_shape(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    set_result(graph, OP_WITH("SoftmaxV2", NULL, OP_WITH("Reshape", NULL, inputs[0], inputs[1])));
}

static void whole_graphs(void **state) {
    CHECK_GRADIENTS({"attention", {X(5, 4), INDICES(0, 4, 2, 3), X(4, 4), X(4)}, .build = build_attention},
                    {"steering", {X(9), X(9)}, .build = build_steering},
                    {"filter", {X(3, 4), WITHIN(-0.2, 0.2)}, .build = build_filter},
                    {"fed shape", {X(6), {GE_DESC(GE_DT_INT32, 2), .values = REALS(2, 3)}}, .build = build_fed_shape});
}

/* ---- Exact values ---- */

static void stops_and_strangers_give_zero(void **state) {
    GEGraph *graph = GEGraphCreate("stopped");
    GEOperator *w = add_number(graph, "Variable", "w", 3);
    assert_gradient(graph, OP_WITH("Mul", NULL, w, OP_WITH("StopGradient", NULL, w)), w, 3);

    graph = GEGraphCreate("unrelated");
    assert_gradient(graph, add_number(graph, "Variable", "v", 1), add_number(graph, "Variable", "w", 3), 0);

    graph = GEGraphCreate("itself");
    w = add_number(graph, "Variable", "w", 3);
    assert_gradient(graph, w, w, 1);
}

static void a_flat_activation_stops_an_infinite_gradient(void **state) {
    for (int is_capped = 0; is_capped < 2; is_capped++) {
        GEGraph *graph = GEGraphCreate("flat");
        GEOperator *w = add_number(graph, "Variable", "w", -1);
        assert_gradient(graph, OP_WITH("Sqrt", NULL, OP_WITH(is_capped ? "Relu6" : "Relu", NULL, w)), w, 0);
    }
}

/* The loss is its own gradient only if both saw the same draw. */
static void gradient_sees_the_same_random_numbers(void **state) {
    GEGraph *graph = GEGraphCreate("noise");
    GEOperator *w = add_number(graph, "Variable", "w", 1), *gradient;
    GEOperator *loss = OP_WITH("Mul", NULL, w, OP_WITH("OnnxRandomNormalLike", NULL, w));
    GEGraphAddGradients(graph, loss, &w, 1, &gradient);
    assert_gradient(graph, OP_WITH("Mul", NULL, w, OP_WITH("StopGradient", NULL, OP_WITH("Sub", NULL, loss, gradient))),
                    w, 0);
}

static void long_chains_need_no_stack(void **state) {
    GEGraph *graph = GEGraphCreate("chain");
    GEOperator *w = add_number(graph, "Variable", "w", 1), *sum = w;
    for (int i = 1; i < 20000; i++) sum = OP_WITH("Add", NULL, sum, w);
    assert_gradient(graph, sum, w, 20000);
}

static void gradient_sees_what_the_forward_node_saw(void **state) {
    GEGraph *graph = GEGraphCreate("written");
    GEOperator *w = add_number(graph, "Variable", "w", 3), *square = OP_WITH("Square", NULL, w);
    GEOperator *write = OP_WITH("Assign", NULL, w, add_number(graph, "Const", NULL, 100));
    GEOperatorAddControlInput(write, square);
    GEOperator *later = OP_WITH("Square", NULL, w);
    GEOperatorAddControlInput(later, write);
    assert_gradient(graph, OP_WITH("Add", NULL, square, later), w, 206);
}

static void half_types_keep_their_dtype(void **state) {
    GEGraph *graph = GEGraphCreate("half");
    GEOperator *w = add_number(graph, "Variable", "w", 3),
               *half = OP_WITH("Cast", GE_ATTRS(GE_INT("dst_type", GE_DT_FLOAT16)), w);
    assert_gradient(graph, OP_WITH("Mul", NULL, OP_WITH("Relu", NULL, half), half), w, 6);
}

/* ---- Users' hooks ---- */

static GEStatus cube(GEContext *context, size_t block) {
    float x = *(const float *)GEContextGetInputData(context, 0);
    *(float *)GEContextGetOutputData(context, 0) = x * x * x;
    return GE_SUCCESS;
}

static GEStatus cube_gradient(GEContext *context) {
    GEValue *slope = GE_APPLY(context, "RealDiv", GEContextGetOutput(context, 0), GEContextGetInput(context, 0));
    slope =
        GE_APPLY(context, "Mul", slope, GEContextAddScalar(context, GE_DT_FLOAT, GEContextGetFloat(context, "three")));
    return GEContextSetInputGradient(context, 0,
                                     GE_APPLY(context, "Mul", slope, GEContextGetOutputGradient(context, 0)));
}

static GEStatus gives_nothing(GEContext *context) {
    return GEContextGetOutputGradient(context, 0) ? GE_SUCCESS : GE_FAILED;
}

static GEStatus gives_wrong_shape(GEContext *context) {
    GEContextGetOutputGradient(context, 0);
    return GEContextSetInputGradient(context, 0, GEContextAddScalar(context, GE_DT_FLOAT, 1));
}

static GEStatus run_cube(GEHook hook, float *out_gradient) {
    assert_ok(
        GERegisterOp(&(GEOpDef)GE_OP_DEF("Cube", .inputs = "x", .outputs = "y", .attrs = "three: Float",
                                         .infer_shape = GEInferShapeSameAsInput, .kernel = cube, .gradient = hook)));
    GEGraph *graph = GEGraphCreate("cube");
    GEOperator *w = add_number(graph, "Variable", "w", 2), *x = OP_WITH("ExpandDims", NULL, w, add_int(graph, 0));
    return run_gradient(graph, GEGraphAddNode(graph, "Cube", "mine", &x, 1, GE_ATTRS(GE_FLOAT("three", 3))), w,
                        out_gradient);
}

static void users_hooks(void **state) {
    float gradient = 0;
    assert_fails(run_cube(NULL, &gradient),
                 "Cube mine: it lies between the variables and the loss, but has no gradient hook");
    assert_fails(run_cube(gives_nothing, &gradient), "gives no gradient for input x");
    assert_fails(run_cube(gives_wrong_shape, &gradient), "expected a gradient of shape [1]");
    assert_ok(run_cube(cube_gradient, &gradient));
    assert_true(gradient == 12);
}

/* ---- Errors ---- */

static void build_through_statistics(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperatorSetInput(GEGraphAddOp(graph, "Identity", "result"), "x",
                       GEGraphAddNode(graph, "LayerNorm", NULL, inputs, 3, NULL), "variance");
}

static void errors(void **state) {
    float gradient;
    GEGraph *graph = GEGraphCreate("vector");
    GEOperator *w = add_number(graph, "Variable", "w", 3);
    assert_fails(run_gradient(graph, OP_WITH("Pack", GE_ATTRS(GE_INT("N", 2)), w, w), w, &gradient),
                 "one floating-point number, got float32 [2]");

    graph = GEGraphCreate("cycle");
    w = add_number(graph, "Variable", "w", 3);
    GEOperator *sum = OP_WITH("Add", NULL, w, w);
    GEOperatorSetInput(sum, "x2", sum, NULL);
    assert_fails(run_gradient(graph, sum, w, &gradient), "cycle");

    graph = GEGraphCreate("write");
    w = add_number(graph, "Variable", "w", 3);
    assert_fails(run_gradient(graph, OP_WITH("AssignAdd", NULL, w, w), w, &gradient), "writes a variable");

    GEGraph *other = GEGraphCreate("other");
    graph = GEGraphCreate("own");
    assert_fails(
        run_gradient(graph, add_number(graph, "Const", NULL, 1), add_number(other, "Variable", "w", 1), &gradient),
        "belongs to graph other");
    assert_fails(run_gradient(other, NULL, GEGraphGetOp(other, 0), &gradient), "loss");
    CHECK_GRADIENTS(
        {"statistics", {X(4), X(4), X(4)}, .build = build_through_statistics, .error = "depends on output 2"});

    const GEAttr *no_such_input =
        GE_ATTRS(GE_STRING("type", "Neg"), GE_INTS("port_sizes", 1), GE_INT("output_count", 1),
                 GE_INT_LIST("dy_positions", NULL, 0), GE_INTS("dx_positions", 5));
    CHECK_CASES({"Gradient", {X(1), X(1), X(1)}, no_such_input, 1, .error = "Gradient"});
}

/* rules.c checks the other rules. */
static void steps_and_decisions_pass_no_gradient(void **state) {
    static const char *const types[] = {"Equal",
                                        "NotEqual",
                                        "Less",
                                        "LessEqual",
                                        "Greater",
                                        "GreaterEqual",
                                        "IsNan",
                                        "IsInf",
                                        "IsFinite",
                                        "LogicalAnd",
                                        "LogicalOr",
                                        "LogicalXor",
                                        "LogicalNot",
                                        "Round",
                                        "Rint",
                                        "Ceil",
                                        "Trunc",
                                        "FloorDiv",
                                        "TruncateDiv",
                                        "NonZero",
                                        "OnnxNonZero",
                                        "ReduceAll",
                                        "ReduceAny",
                                        "ArgMaxV2",
                                        "ArgMin",
                                        "OnnxArgMax",
                                        "OnnxArgMin",
                                        "OnnxRandomUniformLike",
                                        "OnnxRandomNormalLike",
                                        "OnnxBernoulli",
                                        "OnnxMultinomial"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (GEGetOpInfo(types[i])->def->gradient != GEGradientNone) fail_msg("%s has another rule", types[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_graphs),
        cmocka_unit_test(stops_and_strangers_give_zero),
        cmocka_unit_test(a_flat_activation_stops_an_infinite_gradient),
        cmocka_unit_test(gradient_sees_the_same_random_numbers),
        cmocka_unit_test(long_chains_need_no_stack),
        cmocka_unit_test(gradient_sees_what_the_forward_node_saw),
        cmocka_unit_test(half_types_keep_their_dtype),
        cmocka_unit_test(users_hooks),
        cmocka_unit_test(errors),
        cmocka_unit_test(steps_and_decisions_pass_no_gradient),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
