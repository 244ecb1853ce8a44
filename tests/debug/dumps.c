/* Tensor dumps, and the search for the first NaN. */
#include "support.h"

#include <math.h>
#include <string.h>

#define DUMP_TO(folder)                                                                                                \
    {"ge.exec.enableDump", "1"}, { "ge.exec.dumpPath", folder }
#define CHECK_FINITE                                                                                                   \
    { "minige.checkFinite", "1" }

static GETensor *dumped(const char *folder, int run, const char *name) {
    char path[512];
    snprintf(path, sizeof path, "%s/session%d_graph0/run%d/%s.npy", folder, (int)GESessionGetSessionId(session), run,
             name);
    GETensor *tensor = GETensorLoadFromFile(path, NULL);
    assert_ok(tensor ? GE_SUCCESS : GE_FAILED);
    return kept(tensor);
}

static GETensor *shaped(GETensor *tensor, GETensorDesc desc) {
    assert_ok(GETensorSetTensorDesc(tensor, &desc));
    return tensor;
}

static GETensor *scalar(float value) { return shaped(FLOATS(value), GE_DESC(GE_DT_FLOAT)); }

static void fused_nodes_are_dumped(void **state) {
    OUTPUTS(NAMED("Neg", "last", NAMED("Add", "sum", NAMED("Square", "square", DATA("x")), NUMBER(1))));
    assert_ok(ADD_WITH(0, DUMP_TO("fused"), {"ge.exec.dumpLayer", "x sum"}, {"ge.exec.dumpMode", "all"},
                       {"ge.exec.dumpStep", "0|2-3"}));
    for (int i = 0; i < 5; i++) assert_ok(RUN(0, FLOATS(i, 3)));
    assert_values(results[0], -17, -10);
    assert_values(dumped("fused", 0, "x.output0"), 0, 3);
    assert_values(dumped("fused", 2, "sum.input0"), 4, 9);
    assert_values(dumped("fused", 2, "sum.input1"), 1);
    assert_values(dumped("fused", 3, "sum.output0"), 10, 10);
    assert_int_equal(count_files("fused/*/run*/*.npy"), 3 * 4);
}

/* The engine would fold the Relu in, and keeps the channels last. */
static void an_absorbed_convolution_is_dumped_in_the_users_layout(void **state) {
    GEOperator *filter = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_FLOAT, 2, 1, 1, 1), (float[]){1, -10});
    GEOperator *conv = GEGraphAddNode(
        graph, "Conv2D", "conv", GE_OPERATORS(DATA("x"), filter),
        GE_ATTRS(GE_INTS("strides", 1, 1, 1, 1), GE_INTS("pads", 0, 0, 0, 0), GE_STRING("data_format", "NCHW")));
    OUTPUTS(OP("Relu", conv));
    assert_ok(ADD_WITH(0, DUMP_TO("conv"), {"ge.exec.dumpLayer", "conv"}));
    assert_ok(RUN(0, shaped(FLOATS(1, 2, 3), GE_DESC(GE_DT_FLOAT, 1, 1, 1, 3))));
    assert_values(dumped("conv", 0, "conv.output0"), 1, 2, 3, -10, -20, -30);
    assert_values(results[0], 1, 2, 3, 0, 0, 0);
}

static void names_stay_in_the_folder_and_apart(void **state) {
    char long_names[2][400] = {{0}};
    for (int i = 0; i < 2; i++) memset(long_names[i], 'n', 398), long_names[i][398] = (char)('0' + i);
    const char *const rows[][2] = {{"../../up", "%2E.%2F..%2Fup"},
                                   {"/etc/x", "%2Fetc%2Fx"},
                                   {"a/b", "a%2Fb"},
                                   {"a%2Fb", "a%252Fb"},
                                   {"a_b", "a_b"},
                                   {"a_b~2", "a_b%7E2"},
                                   {"a_b.output0", "a_b.output0"},
                                   {"..", "%2E."},
                                   {"\"q\" \n", "%22q%22%20%0A"},
                                   {"卷积", "卷积"},
                                   {"\xff", "%FF"},
                                   {long_names[0]},
                                   {long_names[1]}};
    GEOperator *last = DATA("x");
    for (size_t i = 0; i < COUNT_OF(rows); i++) last = NAMED("Add", rows[i][0], last, NUMBER(1));
    OUTPUTS(last);
    assert_ok(ADD_WITH(0, DUMP_TO("names/deep")));
    assert_ok(RUN(0, FLOATS(0)));
    for (size_t i = 0; rows[i][1]; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s.output0", rows[i][1]);
        assert_values(dumped("names/deep", 0, name), i + 1);
    }
    assert_int_equal(count_files("names/deep/session*/run0/*.npy"), COUNT_OF(rows) + 1);
}

static void loops_and_computed_shapes_are_dumped(void **state) {
    OUTPUTS(add_halving_loop(DATA("x")), OP("Neg", NAMED("NonZero", "where", DATA("y"))));
    assert_ok(ADD_WITH(0, DUMP_TO("loop"), {"ge.exec.dumpLayer", "half loop where"}));
    assert_ok(RUN(0, scalar(6), FLOATS(0, 5, 0, 7)));
    assert_values(dumped("loop", 0, "half.output0"), 3);
    assert_values(dumped("loop", 0, "half~3.output0"), 0.75);
    assert_values(dumped("loop", 0, "loop.output0"), 0.75);
    assert_values(dumped("loop", 0, "where.output0"), 1, 3);
}

static void statistics_replace_tensors(void **state) {
    char path[80], text[512];
    OUTPUTS(NAMED("Neg", "=neg\t", DATA("x")));
    assert_ok(ADD_WITH(0, DUMP_TO("stats"), {"ge.exec.dumpData", "stats"}));
    assert_ok(RUN(0, FLOATS(1, NAN, 4, INFINITY)));
    snprintf(path, sizeof path, "stats/session%d_graph0/run0/statistics.tsv", (int)GESessionGetSessionId(session));
    read_bytes(path, text, sizeof text);
    assert_contains(text, "\n%3Dneg%09.output0\tfloat32\t[4]\t-4\t-1\t-2.5\t1\t1\n");
    assert_int_equal(count_files("stats/*/*/*.npy"), 0);
}

static void bad_dump_options_are_reported(void **state) {
    static const char *const steps[] = {"x", "3-1", "1|", "1-", "-1", "1,2"};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        OUTPUTS(OP("Neg", DATA("x")));
        assert_fails(ADD_WITH(0, DUMP_TO("bad"), {"ge.exec.dumpStep", steps[i]}), "such as 0|3-5");
    }
    write_text("file", "");
    take_warnings();
    OUTPUTS(NAMED("Neg", "two words", NAMED("Neg", "minus", DATA("x"))));
    assert_ok(ADD_WITH(0, DUMP_TO("file/below"), {"ge.exec.dumpLayer", "two words minsu"}));
    assert_string_equal(take_warnings(),
                        "ge.exec.dumpLayer: the graph computes no node named minsu; did you mean minus?\n");
    assert_fails(RUN(0, FLOATS(1)), "cannot create the folder 'file/below'");
}

static void the_first_bad_node_is_named(void **state) {
    OUTPUTS(NAMED("Tanh", "hides", NAMED("Exp", "grows", NAMED("Sqrt", "root", DATA("x")))));
    assert_ok(ADD_WITH(0, CHECK_FINITE));
    assert_fails(RUN(0, FLOATS(1, -4, -9)),
                 "Sqrt root: it turns finite inputs into NaN: 2 in output 0 (float32 [3]), the "
                 "first at [1]; input x is float32 [3] from -9 to 1");
    assert_fails(RUN(0, FLOATS(1, 1e6)), "Exp grows: it turns finite inputs into infinity");
    assert_ok(RUN(0, FLOATS(1e3)));
    assert_values(results[0], 1);
    take_warnings();
    assert_ok(RUN(0, FLOATS(NAN)));
    assert_contains(take_warnings(), "Data x: the input already holds NaN");
}

static void a_mask_passes_until_it_makes_a_nan(void **state) {
    GEOperator *mask = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_FLOAT, 2), (float[]){0, -INFINITY});
    GEOperator *scores = OP("Add", DATA("x"), mask);
    OUTPUTS(NAMED("Mul", "weigh", scores, DATA("weight")));
    assert_ok(ADD_WITH(0, CHECK_FINITE));
    assert_ok(RUN(0, FLOATS(1, 2), FLOATS(2)));
    assert_values(results[0], 2, -INFINITY);
    assert_fails(RUN(0, FLOATS(1, 2), FLOATS(0)), "Mul weigh: it turns inputs without NaN into NaN");
}

static void a_bad_update_changes_no_variable(void **state) {
    const char *const names[] = {"w", "v"};
    GETensor *values[2] = {0};
    GEOperator *w = GEGraphAddVariable(graph, "w", NULL), *v = GEGraphAddVariable(graph, "v", NULL);
    OUTPUTS(OP("Neg", NAMED("ApplyMomentum", "step", w, v, NUMBER(4), DATA("gradient"), NUMBER(0))));
    assert_ok(GESessionSetVariables(session, names, (GETensor *[]){FLOATS(9), FLOATS(0)}, 2));
    assert_ok(ADD_WITH(0, CHECK_FINITE, DUMP_TO("update"), {"ge.exec.dumpMode", "all"}));
    assert_ok(RUN(0, FLOATS(1)));
    assert_values(dumped("update", 0, "step.input0"), 9);
    assert_values(dumped("update", 0, "step.output0"), 5);
    assert_fails(RUN(0, FLOATS(3e38f)), "ApplyMomentum step: it turns finite inputs into infinity");
    assert_ok(GESessionGetVariables(session, names, values, 2));
    assert_values(kept(values[0]), 5);
    assert_values(kept(values[1]), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(fused_nodes_are_dumped),
        TEST(an_absorbed_convolution_is_dumped_in_the_users_layout),
        TEST(names_stay_in_the_folder_and_apart),
        TEST(loops_and_computed_shapes_are_dumped),
        TEST(statistics_replace_tensors),
        TEST(bad_dump_options_are_reported),
        TEST(the_first_bad_node_is_named),
        TEST(a_mask_passes_until_it_makes_a_nan),
        TEST(a_bad_update_changes_no_variable),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
