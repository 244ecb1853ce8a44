/* Summaries, plans, pictures, profiles and the names of rewrites. */
#include "support.h"

#include <cJSON.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define PROFILED                                                                                                       \
    { "ge.exec.profilingMode", "1" }
#define ODD_NAME "a/\"b\".\\N&lt;\n卷积\xff"

/* Valid until the next call. */
static const char *report(uint32_t id, GEReport kind) {
    static char text[1 << 20];
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert_ok(GESessionPrintReport(session, id, kind, stream));
    fclose(stream);
    return text;
}

static GETensor *zeros(GETensorDesc desc) { return kept(GETensorCreate(&desc, NULL, 0)); }

/* relu(x * -w + bias), where -w folds. */
static void build_layer(const char *last_name) {
    GEOperator *w = GEGraphAddConst(graph, "w", &GE_DESC(GE_DT_FLOAT, 10, 20), NULL);
    GEOperator *bias = GEGraphAddConst(graph, "bias", &GE_DESC(GE_DT_FLOAT, 20), NULL);
    GEOperator *product = NAMED("MatMul", "product", DATA("x"), NAMED("Neg", "folds", w));
    OUTPUTS(NAMED("Relu", last_name, NAMED("Add", "biased", product, bias)));
}

static void the_summary_and_the_plan_name_the_users_nodes(void **state) {
    build_layer("y");
    assert_ok(add_graph(0));
    assert_contains(report(0, GE_REPORT_SUMMARY), "4 nodes are not compiled yet");
    assert_ok(RUN(0, zeros(GE_DESC(GE_DT_FLOAT, 5, 10))));
    const char *summary = report(0, GE_REPORT_SUMMARY);
    assert_contains(summary, "input 0 'x': float32 [5,10]\noutput 0 'y': float32 [5,20]\n");
    assert_contains(summary, "1  Neg (1 folded)\n");
    assert_contains(summary, "work:     2 kFLOP\nweights:  880 B");
    assert_contains(report(0, GE_REPORT_PLAN),
                    "1   output 0     2 kFLOP  float32 [5,20]             product + biased + y\n");
    assert_fails(GESessionPrintReport(session, 0, (GEReport)77, stdout), "expected a GEReport");
    assert_fails(GESessionPrintReport(session, 0, GE_REPORT_TRACE, stdout), "ge.exec.profilingMode");
    assert_fails(GESessionPrintReport(session, 1, GE_REPORT_PLAN, stdout), "no graph with id 1");
}

static void products_of_bytes_count_as_work(void **state) {
    OUTPUTS(OP("OnnxMatMulInteger", DATA("x"), GEGraphAddConst(graph, "w", &GE_DESC(GE_DT_INT8, 200, 50), NULL)));
    assert_ok(add_graph(0));
    assert_ok(RUN(0, zeros(GE_DESC(GE_DT_UINT8, 100, 200))));
    assert_contains(report(0, GE_REPORT_SUMMARY), "MatMul (2 MFLOP)");
}

static void pictures_keep_names_as_text(void **state) {
    build_layer(ODD_NAME);
    assert_ok(add_graph(0));
    assert_int_equal(count_occurrences(report(0, GE_REPORT_DOT_BEFORE), " -> "), 5);
    assert_ok(RUN(0, zeros(GE_DESC(GE_DT_FLOAT, 5, 10))));
    const char *before = report(0, GE_REPORT_DOT_BEFORE);
    assert_contains(before, "label=\"Relu\\na/\\\"b\\\".\\\\N&amp;lt;\\\\x0a卷积\\\\xff\"");
    assert_contains(before, "label=\"MatMul\\nproduct\\n[10,20]\"");
    assert_int_equal(count_occurrences(before, " -> "), 4);
    const char *after = report(0, GE_REPORT_DOT_AFTER);
    assert_contains(after, "label=\"MatMul, 2 kFLOP\\nproduct\\n+ Add + Relu\"");
    assert_contains(after, "n1 -> n2 [label=\" [5,10]\"]\n");
    assert_contains(after, "n2 -> n3 [label=\" [5,20]\"]\n");
}

static void many_parallel_branches_share_boxes(void **state) {
    GEOperator *x = DATA("x"), *branches[30];
    for (size_t i = 0; i < COUNT_OF(branches); i++) branches[i] = OP("Cumsum", OP("Add", x, NUMBER(i + 1)), INTEGER(0));
    OUTPUTS(GEGraphAddNode(graph, "Pack", NULL, branches, COUNT_OF(branches), GE_ATTRS(GE_INT("N", 30))));
    assert_ok(add_graph(0));
    assert_ok(RUN(0, FLOATS(1, 2)));
    for (GEReport kind = GE_REPORT_DOT_BEFORE; kind <= GE_REPORT_DOT_AFTER; kind++) {
        const char *picture = report(0, kind);
        assert_int_equal(count_occurrences(picture, "n1 -> "), 4);
        assert_int_equal(count_occurrences(picture, "\\nCumsum"), 4);
        assert_int_equal(count_occurrences(picture, "and 26 alike"), 2);
    }
}

static void subgraphs_are_shown(void **state) {
    OUTPUTS(OP("Neg", add_halving_loop(DATA("x"))));
    assert_ok(ADD_WITH(0, PROFILED));
    assert_ok(RUN(0, zeros(GE_DESC(GE_DT_FLOAT))));
    const char *plan = report(0, GE_REPORT_PLAN);
    assert_contains(plan, "While loop, whose subgraphs start at segments 0, 1\n");
    assert_contains(plan, "segment 1\n      1 nodes, not compiled yet\n");
    const char *after = report(0, GE_REPORT_DOT_AFTER);
    assert_int_equal(count_occurrences(after, "subgraph cluster"), 2);
    assert_contains(after, "Mul\\nhalf");
    assert_contains(report(0, GE_REPORT_PROFILE), "0.0  Elementwise  Greater");
}

static void the_environment_asks_for_pictures(void **state) {
    setenv("DUMP_GE_GRAPH", "2", 1);
    setenv("DUMP_GRAPH_PATH", "pictures/here", 1);
    build_layer("y");
    assert_ok(add_graph(7));
    unsetenv("DUMP_GE_GRAPH");
    for (int i = 0; i < 2; i++) assert_ok(RUN(7, zeros(GE_DESC(GE_DT_FLOAT, 5, 10))));
    assert_int_equal(count_files("pictures/here/pid_*/ge_*_graph7_*"), 3);
    assert_fails(RUN(7, zeros(GE_DESC(GE_DT_FLOAT, 5, 11))), "MatMul product");
    assert_int_equal(count_files("pictures/here/pid_*/*before.dot"), 2);
}

static void the_level_chooses_the_files(void **state) {
    static const char *const rows[][2] = {
        {"1", "abp"}, {"3", "ap"}, {"4", "b"}, {"PreRunBegin|AfterInfershape", "b"}, {"plan|before", "bp"}, {"7", ""}};
    for (uint32_t id = 0; id < COUNT_OF(rows); id++) {
        setenv("DUMP_GE_GRAPH", "1", 1);
        setenv("DUMP_GRAPH_PATH", "levels", 1);
        setenv("DUMP_GRAPH_LEVEL", rows[id][0], 1);
        take_warnings();
        OUTPUTS(OP("Neg", DATA("x")));
        assert_ok(add_graph(id));
        unsetenv("DUMP_GE_GRAPH"), unsetenv("DUMP_GRAPH_LEVEL");
        assert_int_equal(count_occurrences(take_warnings(), "nothing is dumped"), !*rows[id][1]);
        assert_ok(RUN(id, FLOATS(1)));
        for (const char *initial = "abp"; *initial; initial++) {
            char pattern[64];
            snprintf(pattern, sizeof pattern, "levels/*/*graph%u_%c*", id, *initial);
            assert_int_equal(count_files(pattern), strchr(rows[id][1], *initial) != NULL);
        }
    }
}

static void *run_layer(void *input) {
    GETensor *output = NULL;
    GEStatus status = GE_SUCCESS;
    for (int i = 0; i < 10 && !status; i++)
        status = GESessionRunGraph(session, 0, (GETensor *[]){input}, 1, &output, 1);
    GETensorDestroy(output);
    return status ? input : NULL;
}

static void the_trace_has_a_lane_for_each_thread(void **state) {
    build_layer(ODD_NAME);
    assert_ok(ADD_WITH(0, PROFILED, {"minige.threads", "1"}, {"minige.planCacheSize", "1"}));
    assert_ok(RUN(0, zeros(GE_DESC(GE_DT_FLOAT, 3, 10))));
    assert_ok(GESessionResetProfile(session, 0));
    pthread_t other;
    void *failure;
    assert_int_equal(pthread_create(&other, NULL, run_layer, zeros(GE_DESC(GE_DT_FLOAT, 4, 10))), 0);
    assert_null(run_layer(zeros(GE_DESC(GE_DT_FLOAT, 5, 10))));
    pthread_join(other, &failure);
    assert_null(failure);

    const char *table = report(0, GE_REPORT_PROFILE);
    assert_contains(table, "0  MatMul       product + biased + a/\"b\".\\N&lt;\\x0a卷积\\xff\n");
    assert_contains(table, "mean of 20 runs");
    assert_int_equal(count_occurrences(table, "100.0%"), 2);

    cJSON *trace = cJSON_Parse(report(0, GE_REPORT_TRACE)), *event;
    int counts[2] = {0};
    cJSON_ArrayForEach(event, cJSON_GetObjectItem(trace, "traceEvents")) {
        if (!cJSON_GetObjectItem(event, "dur")) continue;
        assert_string_equal(cJSON_GetObjectItem(event, "name")->valuestring,
                            "product + biased + a/\"b\".\\N&lt;\\x0a卷积\\xff");
        assert_in_range(cJSON_GetObjectItem(event, "tid")->valueint, 0, 1);
        counts[cJSON_GetObjectItem(event, "tid")->valueint]++;
    }
    cJSON_Delete(trace);
    assert_int_equal(counts[0], 10);
    assert_int_equal(counts[1], 10);
    assert_ok(GESessionRemoveGraph(session, 0));
    assert_int_equal(count_files("profile_*"), 0);
}

/* Each of its two blocks waits for the other to start. */
static pthread_barrier_t meeting;
static GEStatus two_blocks(GEContext *context) { return GEContextSetBlockDim(context, 2), GE_SUCCESS; }
static GEStatus meet(GEContext *context, size_t block) { return pthread_barrier_wait(&meeting), GE_SUCCESS; }

static void the_profile_is_saved_with_the_workers_lanes(void **state) {
    char path[80], text[2048];
    assert_ok(GERegisterOp(
        &(GEOpDef)GE_OP_DEF("Meet", .inputs = "x", .flags = GE_OP_EFFECT, .tiling = two_blocks, .kernel = meet)));
    pthread_barrier_init(&meeting, NULL, 2);
    OP("Meet", DATA("x"));
    assert_ok(ADD_WITH(3, PROFILED, {"minige.threads", "2"},
                       {"ge.exec.profilingOptions", "{\"output\": \"a/b\", \"aicpu\": \"on\"}"}));
    assert_ok(RUN(3, FLOATS(1)));
    assert_ok(GESessionRemoveGraph(session, 3));
    snprintf(path, sizeof path, "a/b/profile_session%d_graph3.json", (int)GESessionGetSessionId(session));
    read_bytes(path, text, sizeof text);
    assert_int_equal(count_occurrences(text, "thread_name"), 2);
    assert_int_equal(count_files("a/b/*.txt"), 1);
    build_layer("y");
    assert_fails(ADD_WITH(0, PROFILED, {"ge.exec.profilingOptions", "{\"output\": 3}"}), "expected JSON such as");
}

static void rewrites_have_names(void **state) {
    const char *names[64];
    char all_off[2048] = "";
    size_t count = GEGetOptimizationList(names, COUNT_OF(names));
    assert_int_equal(GEGetOptimizationList(NULL, 0), count);
    for (size_t i = 0; i < count; i++) snprintf(all_off + strlen(all_off), 64, "%s:off;", names[i]);
    take_warnings();
    build_layer("y");
    assert_ok(ADD_WITH(0, {"ge.optimizationSwitch", all_off}));
    assert_ok(RUN(0, zeros(GE_DESC(GE_DT_FLOAT, 5, 10))));
    assert_int_equal(summary_of(0).step_count, 3);
    assert_string_equal(take_warnings(), "");
    build_layer("y");
    assert_ok(ADD_WITH(1, {"ge.optimizationSwitch", "Attention:off; winograt:off"}));
    assert_string_equal(take_warnings(),
                        "ge.optimizationSwitch: there is no optimisation named winograt; did you mean Winograd?\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_summary_and_the_plan_name_the_users_nodes),
        TEST(products_of_bytes_count_as_work),
        TEST(pictures_keep_names_as_text),
        TEST(many_parallel_branches_share_boxes),
        TEST(subgraphs_are_shown),
        TEST(the_level_chooses_the_files),
        TEST(the_environment_asks_for_pictures),
        TEST(the_trace_has_a_lane_for_each_thread),
        TEST(the_profile_is_saved_with_the_workers_lanes),
        TEST(rewrites_have_names),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
