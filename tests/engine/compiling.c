/* What the compiler does to a graph, seen through the summary and through a kernel that counts its calls. */
#include "fixture.h"

#include <string.h>

static int calls;

static GEStatus count_and_copy(GEContext *context, size_t block) {
    calls++;
    memmove(GEContextGetOutputData(context, 0), GEContextGetInputData(context, 0),
            (size_t)GEShapeGetShapeSize(GEContextGetInputShape(context, 0)) * sizeof(float));
    return GE_SUCCESS;
}

#define COUNTING(type, ...)                                                                                            \
    GE_OP_DEF(type, .inputs = "x", .outputs = "y", .infer_shape = GEInferShapeSameAsInput, .kernel = count_and_copy,   \
              __VA_ARGS__)
static const GEOpDef counting_ops[] = {COUNTING("Count", .flags = 0), COUNTING("CountAlways", .flags = GE_OP_EFFECT)};

static GETensor *zeros(int64_t count) { return kept(GETensorCreate(&GE_DESC(GE_DT_FLOAT, count), NULL, 0)); }

static int calls_in_three_runs(const GEOption *options) {
    calls = 0;
    assert_ok(GESessionAddGraph(session, 0, graph, options));
    for (int i = 0; i < 3; i++) assert_ok(RUN(0, FLOATS(1, 2)));
    assert_ok(GESessionRemoveGraph(session, 0));
    return calls;
}

static void dead_nodes_do_not_run(void **state) {
    GEOperator *x = DATA("x"), *dead = OP("Count", x), *y = OP("Neg", x);
    OUTPUTS(y);
    assert_int_equal(calls_in_three_runs(NULL), 0);
    GEGraphSetTargets(graph, &dead, 1);
    assert_int_equal(calls_in_three_runs(NULL), 3);
    GEGraphSetTargets(graph, NULL, 0);
    GEOperator *gate = GEGraphAddOp(graph, "NoOp", NULL);
    GEOperatorAddControlInput(gate, dead);
    GEOperatorAddControlInput(y, gate);
    assert_int_equal(calls_in_three_runs(NULL), 3);
}

static void constants_fold(void **state) {
    OUTPUTS(OP("Mul", DATA("x"), OP("Count", OP("Add", NUMBER(1), NUMBER(2)))));
    assert_int_equal(calls_in_three_runs(NULL), 1);
    assert_values(results[0], 3, 6);
    assert_int_equal(calls_in_three_runs((GEOption[]){{"ge.oo.constantFolding", "false"}, {0}}), 3);
    assert_values(results[0], 3, 6);
}

static void a_constant_target_is_computed(void **state) {
    GEGraphSetTargets(graph, GE_OPERATORS(OP("RealDiv", INTEGER(1), INTEGER(0))));
    assert_ok(add_graph(0));
    assert_fails(RUN(0, NULL), "division by zero");
}

static void twins_merge_and_effects_do_not(void **state) {
    GEOperator *x = DATA("x");
    OUTPUTS(OP("Count", OP("Add", x, NUMBER(1))), OP("Count", OP("Add", x, NUMBER(1))));
    assert_int_equal(calls_in_three_runs(NULL), 3);
    assert_values(results[1], 2, 3);
    assert_int_equal(calls_in_three_runs((GEOption[]){{"ge.optimizationSwitch", "CommonSubexpressions:off"}, {0}}), 6);
    OP("CountAlways", NUMBER(1));
    OP("CountAlways", NUMBER(1));
    assert_int_equal(calls_in_three_runs(NULL), 9);
}

static void fusion_can_be_turned_off(void **state) {
    GEOperator *x = DATA("x");
    OUTPUTS(OP("Swish", OP("Relu", OP("Add", x, x))));
    assert_ok(GESessionAddGraph(session, 1, graph, (GEOption[]){{"ge.oo.level", "O1"}, {0}}));
    assert_ok(add_graph(0));
    for (uint32_t id = 0; id < 2; id++) assert_ok(GESessionBuildGraph(session, id, &GE_DESC(GE_DT_FLOAT, 100), 1));
    assert_int_equal(summary_of(0).step_count, 1);
    assert_int_equal(summary_of(0).feature_memory_size, 0);
    assert_int_equal(summary_of(1).step_count, 3);
}

static void the_arena_is_shared_by_lifetime(void **state) {
    GEOperator *y = DATA("x");
    for (int i = 0; i < 20; i++) y = OP("Neg", OP("Count", y));
    OUTPUTS(y);
    assert_ok(GESessionAddGraph(session, 1, graph, (GEOption[]){{"ge.exec.disableReuseMemory", "1"}, {0}}));
    assert_ok(add_graph(0));
    for (uint32_t id = 0; id < 2; id++) assert_ok(RUN(id, zeros(1024)));
    assert_int_equal(summary_of(0).feature_memory_size, 2 * 4096);
    assert_int_equal(summary_of(1).feature_memory_size, 39 * 4096);
}

static void plans_are_cached_and_share_their_weights(void **state) {
    GEOperator *weight = OP("Count", GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_FLOAT, 500, 1), NULL));
    OUTPUTS(OP("Add", DATA("x"), weight));
    assert_ok(GESessionAddGraph(session, 0, graph, (GEOption[]){{"minige.planCacheSize", "3"}, {0}}));
    assert_int_equal(GESessionGetCompiledGraphSummary(session, 0, &(GECompiledGraphSummary){0}), GE_GRAPH_NOT_BUILT);
    assert_fails(GESessionCompileGraph(session, 0), "Data x: compiling needs its full desc");
    calls = 0;
    for (int64_t length = 1; length <= 10; length++) {
        assert_ok(RUN(0, zeros(length)));
        assert_ok(RUN(0, zeros(1)));
        assert_int_equal(summary_of(0).plan_count, length < 3 ? length : 3);
    }
    assert_int_equal(calls, 1);
    assert_int_equal(summary_of(0).const_memory_size, 2000);
}

static void compiling_ahead_gives_the_output_descs(void **state) {
    GEOperator *x = GEGraphAddData(graph, "x", &GE_DESC(GE_DT_FLOAT, 2, 1)),
               *y = GEGraphAddData(graph, "y", &GE_DESC(GE_DT_FLOAT, 3));
    OUTPUTS(GEGraphAddNode(graph, "Less", "less", GE_OPERATORS(x, y), NULL));
    assert_ok(add_graph(0));
    assert_ok(GESessionCompileGraph(session, 0));
    GEGraphPort port;
    assert_ok(GESessionGetGraphOutput(session, 0, 0, &port));
    assert_string_equal(port.name, "less");
    assert_true(port.desc.dtype == GE_DT_BOOL && GEShapeEqual(&port.desc.shape, &GE_SHAPE(2, 3)) &&
                summary_of(0).is_static);
}

static void formats_label_results(void **state) {
    GEOperator *x = DATA("x"), *relabelled = OP("Neg", x);
    GETensorDesc desc = GE_DESC(GE_DT_FLOAT, 1, 1, 1, 2);
    desc.format = GE_FORMAT_HWCN;
    GEOperatorUpdateOutputDesc(relabelled, "y", &desc);
    OUTPUTS(OP("Add", NUMBER(1), x), relabelled, OP("Relu", relabelled));
    assert_ok(add_graph(0));
    desc.format = GE_FORMAT_NHWC;
    assert_ok(RUN(0, kept(GETensorCreate(&desc, NULL, 0))));
    for (int i = 0; i < 3; i++)
        assert_int_equal(GETensorGetTensorDesc(results[i])->format, i ? GE_FORMAT_HWCN : GE_FORMAT_NHWC);
}

static void a_result_too_large_is_an_error(void **state) {
    OUTPUTS(OP("Add", DATA("x"), DATA("y")));
    assert_ok(add_graph(0));
    GETensorDesc descs[] = {GE_DESC(GE_DT_FLOAT, INT64_C(1) << 40, 1), GE_DESC(GE_DT_FLOAT, INT64_C(1) << 40)};
    assert_fails(GESessionBuildGraph(session, 0, descs, 2), "overflows");
    assert_ok(RUN(0, FLOATS(1), FLOATS(2)));
}

int main(void) {
    for (size_t i = 0; i < COUNT_OF(counting_ops); i++)
        if (GERegisterOp(&counting_ops[i])) return 1;
    const struct CMUnitTest tests[] = {
        TEST(dead_nodes_do_not_run),
        TEST(constants_fold),
        TEST(a_constant_target_is_computed),
        TEST(twins_merge_and_effects_do_not),
        TEST(fusion_can_be_turned_off),
        TEST(the_arena_is_shared_by_lifetime),
        TEST(plans_are_cached_and_share_their_weights),
        TEST(compiling_ahead_gives_the_output_descs),
        TEST(formats_label_results),
        TEST(a_result_too_large_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
