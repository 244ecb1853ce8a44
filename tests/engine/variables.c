/* Variables: what a reader sees, the order of writes, and runs that fail. */
#include "fixture.h"

#define VARIABLE(name) GEGraphAddVariable(graph, name, NULL)

static void set(const char *name, GETensor *value) { assert_ok(GESessionSetVariables(session, &name, &value, 1)); }

static GETensor *get(const char *name) {
    GETensor *value = NULL;
    assert_ok(GESessionGetVariables(session, &name, &value, 1));
    return kept(value);
}

static GEOperator *after(GEOperator *op, GEOperator *earlier) {
    GEOperatorAddControlInput(op, earlier);
    return op;
}

static void graphs_share_variables_by_name(void **state) {
    OUTPUTS(OP("Neg", VARIABLE("v")));
    assert_ok(add_graph(0));
    assert_fails(RUN(0, NULL), "Variable v is read, but was never written");
    assert_fails(GESessionGetVariables(session, (const char *[]){"v"}, results, 1), "never written");
    assert_fails(GESessionGetVariables(session, (const char *[]){"w"}, results, 1),
                 "no variable is named w; did you mean v");

    OP("Assign", VARIABLE("v"), DATA("x"));
    assert_ok(add_graph(1));
    OP("Save", VARIABLE("v"));
    assert_ok(add_graph(2));
    assert_ok(RUN(1, FLOATS(1, 2)));
    assert_ok(RUN(0, NULL));
    assert_values(results[0], -1, -2);
    assert_ok(RUN(1, FLOATS(3, 4, 5)));
    assert_ok(RUN(2, NULL));
    assert_values(results[0], 3, 4, 5);
    assert_fails(RUN(1, INTS(3)), "the variable holds float32, and the value is int32");
}

static void declarations_are_checked(void **state) {
    GEOperator *v = GEGraphAddVariable(graph, "v", &GE_DESC(GE_DT_FLOAT, 2));
    GEOperatorSetAttrTensor(v, "value", FLOATS(7, 8));
    OUTPUTS(v);
    OP("Assign", v, DATA("x"));
    assert_ok(add_graph(0));
    assert_fails(RUN(0, FLOATS(1)), "Variable v is declared as float32 [2], but is given float32 [1]");
    assert_ok(RUN(0, FLOATS(1, 2)));
    assert_values(results[0], 7, 8);
    set("v", FLOATS(1, 2, 3));
    assert_fails(RUN(0, FLOATS(1, 2)), "but holds float32 [3]");

    OP("Assign", NUMBER(1), NUMBER(2));
    assert_fails(add_graph(1), "must come from a Variable, not from Const");
}

static void readers_see_the_old_value_unless_an_edge_says_otherwise(void **state) {
    set("v", FLOATS(1, 2));
    set("w", FLOATS(0, 0));
    GEOperator *v = VARIABLE("v"), *write = OP("Assign", v, OP("Mul", v, NUMBER(10)));
    GEOperator *other_write = OP("Assign", VARIABLE("w"), DATA("x"));
    OUTPUTS(v, OP("Neg", v), after(OP("Neg", v), write), OP("Add", write, v), OP("Add", other_write, v));
    after(OP("Save", v), write);
    assert_ok(add_graph(0));
    assert_ok(RUN(0, FLOATS(100, 100)));
    assert_values(results[0], 1, 2);
    assert_values(results[1], -1, -2);
    assert_values(results[2], -10, -20);
    assert_values(results[3], 20, 40);
    assert_values(results[4], 101, 102);
    assert_values(results[5], 10, 20);
}

static void two_variables_can_swap(void **state) {
    set("a", FLOATS(1, 2));
    set("b", FLOATS(3, 4));
    GEOperator *a = VARIABLE("a"), *b = VARIABLE("b");
    OP("Assign", a, b);
    OP("Assign", b, a);
    assert_ok(add_graph(0));
    assert_ok(RUN(0, NULL));
    assert_values(get("a"), 3, 4);
    assert_values(get("b"), 1, 2);
}

static void unordered_writers_run_in_creation_order(void **state) {
    set("other", FLOATS(0));
    GEOperator *v = VARIABLE("v"), *first = GEGraphAddOp(graph, "Assign", NULL), *second = OP("Assign", v, NUMBER(2));
    GEOperatorSetInput(first, "ref", v, NULL);
    GEOperatorSetInput(first, "value", OP("Assign", VARIABLE("other"), NUMBER(1)), NULL);
    OUTPUTS(first, second);
    assert_ok(add_graph(0));
    for (int round = 0; round < 2; round++) {
        assert_ok(RUN(0, NULL));
        assert_values(results[0], 1);
        assert_values(results[1], 2);
        assert_values(get("v"), 2);
    }
}

static void a_failed_run_changes_nothing(void **state) {
    set("v", INTS(1));
    set("w", INTS(1));
    GEOperator *x = DATA("x"), *y = DATA("y");
    OP("Assign", VARIABLE("v"), x);
    GEOperator *write = OP("Assign", VARIABLE("w"), x);
    OUTPUTS(OP("RealDiv", x, x), OP("RealDiv", write, y));
    assert_ok(add_graph(0));
    assert_fails(RUN(0, INTS(0), INTS(1)), "division by zero");
    assert_values(get("v"), 1);
    assert_values(get("w"), 1);

    /* Only the write that an edge puts before the failure stays. */
    assert_fails(RUN(0, INTS(6), INTS(0)), "division by zero");
    assert_values(get("v"), 1);
    assert_values(get("w"), 6);
}

static void momentum_is_one_pass_in_place(void **state) {
    for (uint32_t nesterov = 0; nesterov < 2; nesterov++) {
        set("var", FLOATS(10, 20));
        set("accum", FLOATS(2, 4));
        set("rate", FLOATS(0.5f));
        GEOperator *rate = VARIABLE("rate");
        GEGraphAddNode(graph, "ApplyMomentum", NULL,
                       GE_OPERATORS(VARIABLE("var"), VARIABLE("accum"), rate, DATA("grad"), rate),
                       GE_ATTRS(GE_BOOL("use_nesterov", nesterov)));
        assert_ok(add_graph(nesterov));
        assert_fails(RUN(nesterov, FLOATS(1)), "input grad must have the shape of var, [2], got [1]");
        assert_ok(RUN(nesterov, FLOATS(1, 2)));
        assert_values(get("accum"), 2, 4);
        assert_values(get("var"), 9, 18);
        assert_ok(RUN(nesterov, FLOATS(3, 2)));
        assert_values(get("accum"), 4, 4);
        assert_values(get("var"), nesterov ? 6.5 : 7, 16);
        assert_true(summary_of(nesterov).step_count == 1 && summary_of(nesterov).feature_memory_size == 0);
    }
}

static GEStatus add_reversed(GEContext *context, size_t block) {
    float *total = GEContextGetWrittenInputData(context, 0);
    const float *x = GEContextGetInputData(context, 1);
    for (int i = 0; i < 2; i++) total[i] += x[1 - i];
    return GE_SUCCESS;
}

static void a_kernel_may_write_the_variable_that_it_reads(void **state) {
    assert_ok(GERegisterOp(
        &(GEOpDef)GE_OP_DEF("AddReversed", .inputs = "total, x", .written_inputs = "total", .kernel = add_reversed)));
    set("v", FLOATS(1, 10));
    GEOperator *v = VARIABLE("v");
    OP("AddReversed", v, v);
    assert_ok(add_graph(0));
    assert_ok(RUN(0, NULL));
    assert_values(get("v"), 11, 11);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(graphs_share_variables_by_name),
        TEST(declarations_are_checked),
        TEST(readers_see_the_old_value_unless_an_edge_says_otherwise),
        TEST(two_variables_can_swap),
        TEST(unordered_writers_run_in_creation_order),
        TEST(a_failed_run_changes_nothing),
        TEST(momentum_is_one_pass_in_place),
        TEST(a_kernel_may_write_the_variable_that_it_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
