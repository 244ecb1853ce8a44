/* The lifecycle, options, the log, and the rules for inputs and output slots. */
#include "fixture.h"

#include <fenv.h>
#include <float.h>
#include <stdio.h>
#include <string.h>

static void add_negation(uint32_t id) {
    OUTPUTS(OP("Neg", DATA("x")));
    assert_ok(add_graph(id));
}

static void lifecycle(void **state) {
    GETensor *x = FLOATS(1);
    add_negation(7);
    OUTPUTS(DATA("x"));
    assert_int_equal(GESessionAddGraph(session, 7, graph, NULL), GE_GRAPH_GRAPH_ALREADY_EXIST);
    assert_ok(GEInitialize((GEOption[]){{"minige.threads", "ignored the second time"}, {0}}));
    assert_ok(GESessionRemoveGraph(session, 7));
    assert_int_equal(RUN(7, x), GE_GRAPH_GRAPH_NOT_EXIST);
    assert_fails(GESessionRemoveGraph(session, 7), "no graph with id 7");
    assert_ok(GESessionAddGraph(session, 7, graph, NULL));

    assert_ok(GEFinalize());
    assert_ok(GEFinalize());
    assert_null(GESessionCreate(NULL));
    assert_fails(GE_FAILED, "GEInitialize must come before");
    assert_ok(GEInitialize(NULL));
    assert_int_equal(RUN(7, x), GE_CLI_GE_NOT_INITIALIZED);
    GESessionDestroy(session);
    session = GESessionCreate(NULL);
    assert_ok(add_graph(7));
    assert_ok(RUN(7, x));
    assert_fails(GESessionRunGraph(NULL, 7, &x, 1, results, 1), "session is NULL");
}

static char logged[4096];

static void record(GELogLevel level, const char *message, void *user) {
    size_t length = strlen(logged);
    snprintf(logged + length, sizeof logged - length, "%d %s\n", level, message);
}

static void options(void **state) {
    OUTPUTS(DATA("x"));
    GESetLogCallback(record, NULL);
    logged[0] = '\0';
    assert_ok(GESessionAddGraph(session, 0, graph, (GEOption[]){{"device_id", "0,2,4,6"}, {"a\nb", "c"}, {0}}));
    assert_non_null(strstr(logged, "2 option device_id has no effect"));
    assert_non_null(strstr(logged, "option a\\x0ab has"));
    GESetLogCallback(NULL, NULL);
    const GEOption bad[][2] = {{{"minige.threads", "0"}},
                               {{"minige.threads", "2x"}},
                               {{"ge.oo.level", "O9"}},
                               {{"minige.isa", NULL}},
                               {{"ge.optimizationSwitch", "A:maybe"}}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) assert_fails(GESessionAddGraph(session, 1, graph, bad[i]), bad[i]->key);
    assert_fails(GESessionAddGraph(session, 1, graph, (GEOption[]){{"", "x"}, {0}}), "empty key");

    GESessionDestroy(session);
    session = GESessionCreate((GEOption[]){{"minige.threads", "5"}, {"minige.isa", "baseline"}, {0}});
    assert_ok(GESessionAddGraph(session, 0, graph, (GEOption[]){{"minige.threads", "3"}, {0}}));
    assert_ok(RUN(0, FLOATS(1)));
    assert_int_equal(summary_of(0).threads, 3);
    assert_string_equal(summary_of(0).isa, "baseline");
}

static void threshold_grad_logs_its_hooks(void **state) {
    GEOperator *x = DATA("x");
    OUTPUTS(OP("Neg", GEGraphAddNode(graph, "ThresholdGradV2D", "grad", GE_OPERATORS(x, x),
                                     GE_ATTRS(GE_FLOAT("threshold", 0.25f)))));
    assert_ok(add_graph(0));
    logged[0] = '\0';
    GESetLogCallback(record, NULL);
    GESetLogLevel(GE_LOG_DEBUG);
    assert_ok(RUN(0, FLOATS(0.25f, 1, -1)));
    GESetLogLevel(GE_LOG_WARNING);
    GESetLogCallback(NULL, NULL);
    assert_values(results[0], 0, -1, 0);
    assert_non_null(strstr(logged, "0 ThresholdGradV2D grad: InferShape starts\n"
                                   "1 ThresholdGradV2D grad: the inferred shape is [3]\n"
                                   "0 ThresholdGradV2D grad: InferShape ends\n"
                                   "1 ThresholdGradV2D grad: tiling key 0, 1 blocks, threshold 0.25\n"));
}

static void adding_takes_a_snapshot(void **state) {
    GETensor *weight = FLOATS(1, 2);
    GEOperator *constant = GEGraphAddOp(graph, "Const", "w");
    GEOperatorSetAttrTensor(constant, "value", weight);
    *(float *)GETensorGetData(weight) = 50;
    OUTPUTS(OP("Add", DATA("x"), constant), constant);
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    GEOperatorSetAttrTensor(constant, "value", weight);
    start_new_graph();
    for (int round = 0; round < 2; round++) {
        assert_ok(RUN(0, FLOATS(10)));
        assert_values(results[0], 11, 12);
        *(float *)GETensorGetData(results[1]) = 99; /* an output is never the engine's memory */
    }
}

static void inputs_are_checked(void **state) {
    GEOperator *x = DATA("x");
    GEOperatorUpdateInputDesc(x, "x", &GE_DESC(GE_DT_FLOAT, -1));
    OUTPUTS(OP("Neg", x));
    assert_ok(add_graph(0));
    assert_fails(RUN(0, INTS(1)), "Data x: it is declared as float32 [-1], but input 0 is int32 [1]");
    assert_fails(RUN(0, kept(GETensorCreate(&GE_DESC(GE_DT_FLOAT, 1, 1), NULL, 0))), "but input 0 is float32 [1,1]");
    assert_fails(RUN(0, FLOATS(1), FLOATS(1)), "takes 1 inputs, got 2");
    assert_fails(GESessionRunGraph(session, 0, (GETensor *[]){NULL}, 1, results, 1), "input 0 is NULL");
    assert_fails(GESessionRunGraph(session, 0, NULL, 1, results, 1), "inputs is NULL");
    assert_fails(GESessionRunGraph(session, 0, (GETensor *[]){FLOATS(1)}, 1, results, 2), "has 1 outputs, got 2 slots");
    assert_ok(RUN(0, FLOATS(1, 2, 3)));
    assert_values(results[0], -1, -2, -3);
}

static void slots_are_written_in_place(void **state) {
    add_negation(0);
    GETensorDesc desc = GE_DESC(GE_DT_INT8, 1);
    desc.placement = GE_PLACEMENT_DEVICE;
    GETensor *slot = kept(GETensorCreate(&desc, NULL, 0)), *same = slot, *three = FLOATS(1, 2, 3), *one = FLOATS(4);
    assert_ok(GESessionRunGraph(session, 0, &three, 1, &slot, 1));
    assert_values(same, -1, -2, -3);
    void *data = GETensorGetData(slot);
    assert_ok(GESessionRunGraph(session, 0, &one, 1, &slot, 1));
    assert_values(same, -4);
    assert_ptr_equal(GETensorGetData(slot), data);
    assert_int_equal(GETensorGetTensorDesc(slot)->placement, GE_PLACEMENT_DEVICE);

    float room[2];
    slot = kept(GETensorWrap(&desc, room, sizeof room, NULL, NULL));
    assert_fails(GESessionRunGraph(session, 0, &three, 1, &slot, 1), "takes 12 bytes, got 8");
    assert_ok(GESessionRunGraph(session, 0, &one, 1, &slot, 1));
    assert_true(room[0] == -4);
}

static void slots_must_not_overlap(void **state) {
    GEOperator *x = DATA("x");
    OUTPUTS(OP("Neg", x), x);
    assert_ok(add_graph(0));
    float room[6] = {1, 2};
    GETensor *at[5];
    for (size_t i = 0; i < COUNT_OF(at); i++)
        at[i] = kept(GETensorWrap(&GE_DESC(GE_DT_FLOAT, 2), room + i, 8, NULL, NULL));
    assert_ok(GESessionRunGraph(session, 0, at, 1, (GETensor *[]){at[2], at[4]}, 2));
    assert_memory_equal(room, ((float[]){1, 2, -1, -2, 1, 2}), sizeof room);
    assert_fails(GESessionRunGraph(session, 0, at, 1, (GETensor *[]){at[3], at[4]}, 2),
                 "output slot 1 overlaps output slot 0");
    GETensor *slots[] = {NULL, at[1]}, *own = FLOATS(5);
    assert_fails(GESessionRunGraph(session, 0, at, 1, slots, 2), "output slot 1 overlaps input 0");
    assert_null(slots[0]);
    assert_fails(GESessionRunGraph(session, 0, &own, 1, (GETensor *[]){own, at[0]}, 2),
                 "output slot 0 overlaps input 0");
    assert_values(own, 5);
}

static void runs_use_the_default_rounding(void **state) {
    OUTPUTS(OP("Add", DATA("x"), NUMBER(FLT_EPSILON / 4)));
    assert_ok(add_graph(0));
    fesetround(FE_UPWARD);
    GEStatus status = RUN(0, FLOATS(1));
    volatile float one = 1, afterwards = one + FLT_EPSILON / 4;
    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_values(results[0], 1);
    assert_true(afterwards > 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(lifecycle),
        TEST(options),
        TEST(threshold_grad_logs_its_hooks),
        TEST(adding_takes_a_snapshot),
        TEST(inputs_are_checked),
        TEST(slots_are_written_in_place),
        TEST(slots_must_not_overlap),
        TEST(runs_use_the_default_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
