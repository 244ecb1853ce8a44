/* The operator interface, as a user's operators meet it. */
#include "fixture.h"

#include <string.h>

static size_t input_size(const GEContext *context) {
    return (size_t)GEShapeGetShapeSize(GEContextGetInputShape(context, 0));
}

/* ---- Share: x / sum(x) * factor, in two stages through the workspace ---- */

static GEStatus share_parse(GEContext *context) {
    *(float *)GEContextGetCompileInfo(context) = GEContextGetFloat(context, "factor");
    return GE_SUCCESS;
}

static GEStatus share_tiling(GEContext *context) {
    GEContextSetTilingKey(context, 42);
    GEContextSetWorkspaceSize(context, sizeof(float));
    GEContextSetScratchSize(context, sizeof(float));
    GEContextAddStage(context, input_size(context));
    return GEContextSetTilingData(context, GEContextGetCompileInfo(context), sizeof(float));
}

static GEStatus share_kernel(GEContext *context, size_t block) {
    const float *x = GEContextGetInputData(context, 0), *factor = GEContextGetTilingData(context);
    float *sum = GEContextGetWorkspace(context), *scratch = GEContextGetScratch(context),
          *y = GEContextGetOutputData(context, 0);
    if (GEContextGetTilingKey(context) != 42) return GE_FAILED;
    if (GEContextGetStage(context) == 0) {
        *sum = 0;
        for (size_t i = 0; i < input_size(context); i++) *sum += x[i];
        return GE_SUCCESS;
    }
    if (x[block] < 0) return GEContextFail(context, "element %zu is negative", block);
    *scratch = x[block] / *sum;
    y[block] = *scratch * *factor;
    return GE_SUCCESS;
}

static void hooks_come_from_separate_registrations(void **state) {
    assert_ok(GERegisterOp(&(GEOpDef)GE_OP_DEF("Share", .compile_info_size = sizeof(float), .tiling_parse = share_parse,
                                               .tiling = share_tiling)));
    assert_null(GEGraphAddOp(graph, "Share", NULL));
    start_new_graph();
    assert_ok(GERegisterOp(&(GEOpDef)GE_OP_DEF("Share", .inputs = "x", .outputs = "y", .attrs = "factor: Float = 8",
                                               .infer_shape = GEInferShapeSameAsInput)));
    OUTPUTS(GEGraphAddNode(graph, "Share", "share", GE_OPERATORS(DATA("x")), NULL));
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_fails(RUN(0, FLOATS(1)), "Share share: the operator has no kernel");

    assert_ok(GERegisterOp(&(GEOpDef)GE_OP_DEF("Share", .kernel = share_kernel)));
    assert_ok(GESessionAddGraph(session, 1, graph, (GEOption[]){{"minige.threads", "3"}, {0}}));
    assert_fails(RUN(1, FLOATS(1, 1, 1, 1, -2)), "Share share: element 4 is negative");
    assert_ok(RUN(1, FLOATS(1, 1, 2, 4)));
    assert_values(results[0], 1, 1, 2, 4);
    assert_fails(GERegisterOp(&(GEOpDef)GE_OP_DEF("Share", .inputs = "x, y")), "already registered with \"x\"");
}

static void prototypes_are_parsed_and_checked(void **state) {
    assert_ok(GERegisterOp(&(GEOpDef)GE_OP_DEF(
        "Every", .inputs = "a, b?, c*", .outputs = "y", .value_inputs = "b",
        .attrs = "i: Int = -3, f: Float = 1e-2, s: String = \"a, b\", t: Type = DT_FLOAT16, l: ListInt = [4, 5], "
                 "flags: ListBool = [false, true], needed: Bool, maybe: ListFloat?")));
    const GEOpInfo *info = GEGetOpInfo("Every");
    const GEAttrInfo *attrs = info->attrs;
    assert_true(info->inputs[1].kind == GE_PORT_OPTIONAL && info->inputs[1].is_value &&
                info->inputs[2].kind == GE_PORT_DYNAMIC);
    assert_true(attrs[0].value.integer == -3 && attrs[1].value.real == 1e-2f &&
                attrs[3].value.integer == GE_DT_FLOAT16);
    assert_string_equal(attrs[2].value.string, "a, b");
    assert_true(attrs[4].value.count == 2 && attrs[4].value.integers[1] == 5 && attrs[5].value.flags[1]);
    assert_true(attrs[6].is_required && !attrs[7].is_required && !attrs[7].has_default);

    assert_fails(GERegisterOp(NULL), "NULL");
    assert_fails(GERegisterOp(&(GEOpDef){.type = "Bad"}), "GEOpDef.size");
    assert_fails(GERegisterOp(&(GEOpDef)GE_OP_DEF("Bad", .inputs = "x y")), "expected a comma at \"y\"");
    assert_fails(GERegisterOp(&(GEOpDef)GE_OP_DEF("Bad", .inputs = "x", .attrs = "n: Integer")), "got Integer");
    assert_fails(GERegisterOp(&(GEOpDef)GE_OP_DEF("Bad", .inputs = "x", .value_inputs = "z")), "no port is named z");
    assert_fails(GERegisterOp(&(GEOpDef)GE_OP_DEF("Data", .kernel = share_kernel)), "part of the engine");
    assert_false(GEIsExistOp("Bad"));
}

/* ---- Formulas ---- */

static GEStatus expand_cube_plus_one(GEContext *context) {
    GEValue *x = GEContextGetInput(context, 0), *one = GEContextAddScalar(context, GEValueGetDataType(x), 1);
    return GEContextSetOutput(
        context, 0, GE_APPLY(context, "Add", GE_APPLY(context, "Mul", GE_APPLY(context, "Square", x), x), one));
}

static GEStatus expand_into_itself(GEContext *context) {
    return GEContextSetOutput(context, 0, GE_APPLY(context, "Endless", GEContextGetInput(context, 0)));
}

static GEStatus expand_misspelt(GEContext *context) {
    return GEContextSetOutput(context, 0,
                              GE_APPLY(context, "Neg", GE_APPLY(context, "Sqaure", GEContextGetInput(context, 0))));
}

static GEStatus fail_silently(GEContext *context) { return 77; }

static GEStatus fail_through_the_log(GEContext *context) {
    GE_OP_LOGE(context, "as GE's hooks do");
    return GE_GRAPH_FAILED;
}

static GEStatus run_unary(const GEOpDef *def) {
    assert_ok(GERegisterOp(def));
    GESessionRemoveGraph(session, 0);
    OUTPUTS(OP("Relu", GEGraphAddNode(graph, def->type, "node", GE_OPERATORS(DATA("x")), NULL)));
    assert_ok(add_graph(0));
    return RUN(0, FLOATS(2, -3));
}

#define RUN_UNARY(type, ...) run_unary(&(GEOpDef)GE_OP_DEF(type, .inputs = "x", .outputs = "y", __VA_ARGS__))

static void a_formula_fuses(void **state) {
    assert_ok(RUN_UNARY("CubePlusOne", .expand = expand_cube_plus_one));
    assert_values(results[0], 9, 0);
    assert_int_equal(summary_of(0).step_count, 1);
}

static void failing_hooks_name_the_node(void **state) {
    assert_fails(RUN_UNARY("Endless", .expand = expand_into_itself), "Endless node: expansions nest more than");
    assert_fails(RUN_UNARY("Misspelt", .expand = expand_misspelt), "Misspelt node: no operator type is named Sqaure");
    assert_fails(RUN_UNARY("Silent", .infer_shape = fail_silently), "Silent node: InferShape failed with status 77");
    GESetLogLevel(GE_LOG_NONE);
    assert_fails(RUN_UNARY("Logging", .infer_data_type = fail_through_the_log), "Logging node: as GE's hooks do");
    GESetLogLevel(GE_LOG_WARNING);
}

/* ---- Shapes that depend on values ---- */

static GEStatus iota_shape(GEContext *context) {
    *GEContextGetOutputShape(context, 0) =
        GE_SHAPE(*(const int32_t *)GETensorGetData(GEContextGetInputTensor(context, 0)));
    return GE_SUCCESS;
}

static GEStatus iota_type(GEContext *context) { return GEContextSetOutputDataType(context, 0, GE_DT_FLOAT); }

static GEStatus iota_kernel(GEContext *context, size_t block) {
    for (int64_t i = 0; i < GEContextGetOutputShape(context, 0)->dims[0]; i++)
        ((float *)GEContextGetOutputData(context, 0))[i] = (float)i;
    return GE_SUCCESS;
}

static GEStatus positives_kernel(GEContext *context, size_t block) {
    const float *x = GEContextGetInputData(context, 0);
    int64_t count = 0;
    for (size_t i = 0; i < input_size(context); i++)
        if (x[i] > 0) ((float *)GEContextGetOutputData(context, 0))[count++] = x[i];
    return GEContextSetOutputShape(context, 0, &GE_SHAPE(count));
}

static void shapes_may_depend_on_values(void **state) {
    assert_ok(GERegisterOp(&(GEOpDef)GE_OP_DEF("Iota", .inputs = "n", .outputs = "y", .value_inputs = "n",
                                               .infer_data_type = iota_type, .infer_shape = iota_shape,
                                               .kernel = iota_kernel)));
    assert_ok(GERegisterOp(&(GEOpDef)GE_OP_DEF("Positives", .inputs = "x", .outputs = "y", .computed_outputs = "y",
                                               .infer_shape = GEInferShapeSameAsInput, .kernel = positives_kernel)));
    GEOperator *n = DATA("n"), *shift = OP("Neg", DATA("shift"));
    GEOperator *positives = OP("Positives", OP("Add", OP("Iota", OP("Add", n, INTEGER(1))), shift));
    OUTPUTS(OP("Iota", n), positives, OP("Mul", positives, shift), OP("Positives", positives));
    assert_ok(add_graph(0));
    assert_ok(RUN(0, SCALAR(3), FLOATS(1)));
    assert_values(results[0], 0, 1, 2);
    assert_values(results[2], -1, -2);
    assert_values(results[3], 1, 2);
    assert_ok(RUN(0, SCALAR(2), FLOATS(5)));
    assert_values(results[0], 0, 1);
    assert_int_equal(GETensorGetSize(results[1]), 0);
    assert_fails(RUN(0, SCALAR(-4), FLOATS(5)), "negative");
    assert_false(summary_of(0).is_static);
}

/* ---- A kernel that takes its elementwise neighbours ---- */

static GEStatus pairs_tiling(GEContext *context) {
    GEContextSetBlockDim(context, input_size(context) / 2);
    return GE_SUCCESS;
}

static GEStatus swap_pairs_kernel(GEContext *context, size_t block) {
    GEContextRunHead(context, 2 * block, 2);
    const float *x = (const float *)GEContextGetInputData(context, 0) + 2 * block;
    memcpy((float *)GEContextGetOutputData(context, 0) + 2 * block, (float[]){x[1], x[0]}, 2 * sizeof *x);
    GEContextRunTail(context, 2 * block, 2);
    return GE_SUCCESS;
}

static void neighbours_fuse_into_a_kernel(void **state) {
    assert_ok(GERegisterOp(&(GEOpDef)GE_OP_DEF(
        "SwapPairs", .inputs = "x", .outputs = "y", .flags = GE_OP_TAKES_HEAD | GE_OP_TAKES_TAIL | GE_OP_IN_PLACE,
        .infer_shape = GEInferShapeSameAsInput, .tiling = pairs_tiling, .kernel = swap_pairs_kernel)));
    GEOperator *x = DATA("x"), *doubled = OP("Add", x, x);
    OUTPUTS(OP("Add", OP("SwapPairs", doubled), x));
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_ok(RUN(0, FLOATS(1, 2, 3, 4)));
    assert_values(results[0], 5, 4, 11, 10);
    assert_true(summary_of(0).step_count == 1 && summary_of(0).feature_memory_size == 0);

    OUTPUTS(OP("Sub", OP("SwapPairs", doubled), doubled), OP("SwapPairs", OP("SwapPairs", doubled)));
    assert_ok(add_graph(1));
    assert_ok(RUN(1, FLOATS(1, 2, 3, 5)));
    assert_values(results[0], 2, -2, 4, -4);
    assert_values(results[1], 2, 4, 6, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(hooks_come_from_separate_registrations),
        TEST(prototypes_are_parsed_and_checked),
        TEST(a_formula_fuses),
        TEST(failing_hooks_name_the_node),
        TEST(shapes_may_depend_on_values),
        TEST(neighbours_fuse_into_a_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
