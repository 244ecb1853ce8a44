/* If, Case and While. */
#include "fixture.h"

static GEOperator *argument(int64_t index) {
    return GEGraphAddNode(graph, "Data", NULL, NULL, 0, GE_ATTRS(GE_INT("index", index)));
}

/* The graph built so far becomes a subgraph, and a new one starts. */
static GEGraph *finish_subgraph(void) {
    GEGraph *finished = graph;
    graph = GEGraphCreate("outer");
    return finished;
}

static GEOperator *with_subgraphs(GEOperator *op, size_t outputs, const char *first_name, GEGraph *first,
                                  const char *second_name, GEGraph *second) {
    GEOperatorCreateDynamicOutput(op, "output", outputs);
    GEOperatorSetSubgraph(op, first_name, first);
    GEOperatorSetSubgraph(op, second_name, second);
    GEGraphDestroy(first);
    GEGraphDestroy(second);
    return op;
}

static GEGraph *unary_subgraph(const char *type, int64_t index) {
    OUTPUTS(OP(type, argument(index)));
    return finish_subgraph();
}

static void if_picks_a_branch(void **state) {
    GEGraph *negate = unary_subgraph("Neg", 0), *square = unary_subgraph("Square", 1);
    GEOperator *condition = DATA("condition"), *x = DATA("x");
    GEOperator *branch = with_subgraphs(OP("If", condition, OP("Add", x, x), NUMBER(3)), 1, "then_branch", negate,
                                        "else_branch", square);
    OUTPUTS(OP("Add", branch, x));
    assert_ok(add_graph(0));
    assert_ok(RUN(0, SCALAR(1), FLOATS(1, 2)));
    assert_values(results[0], -1, -2);
    assert_ok(RUN(0, SCALAR(0), FLOATS(1, 2)));
    assert_values(results[0], 10, 11);
    assert_ok(RUN(0, INTS(0), FLOATS(5))); /* not a scalar, so it is true */
    assert_values(results[0], -5);
}

static void case_falls_back_to_the_last_branch(void **state) {
    GEGraph *negate = unary_subgraph("Neg", 0), *root = unary_subgraph("Sqrt", 0);
    GEOperator *index = DATA("index");
    OUTPUTS(with_subgraphs(GEGraphAddNode(graph, "Case", "pick", GE_OPERATORS(index, DATA("x")), NULL), 1, "branches0",
                           negate, "branches1", root));
    assert_ok(add_graph(0));
    for (int32_t i = -1; i < 3; i++) {
        assert_ok(RUN(0, SCALAR(i), FLOATS(9)));
        assert_values(results[0], i ? 3 : -9);
    }
    assert_ok(RUN(0, SCALAR(0), INTS(9))); /* the branch that is not taken is never compiled */
    assert_fails(RUN(0, SCALAR(1), INTS(9)), "Case pick: Sqrt");
    assert_fails(RUN(0, FLOATS(1), INTS(9)), "branch_index must be one integer");
}

/* (count, value, factor) becomes (count - 1, value * factor, factor) while count is positive; each value is stacked. */
static GEOperator *add_power_loop(GEOperator *(*make_factor)(void)) {
    OUTPUTS(OP("Greater", argument(0), INTEGER(0)));
    GEGraph *condition = finish_subgraph();
    GEOperator *factor = argument(2), *product = OP("Mul", argument(1), factor);
    OUTPUTS(OP("Sub", argument(0), INTEGER(1)), product, factor, product);
    GEGraph *body = finish_subgraph();
    GEOperator *count = DATA("count"), *value = DATA("value");
    GEOperator *loop = GEGraphAddNode(graph, "While", "loop", GE_OPERATORS(count, value, make_factor()),
                                      GE_ATTRS(GE_INT("_stacked_outputs", 1)));
    return with_subgraphs(loop, 4, "cond", condition, "body", body);
}

static GEOperator *two(void) { return NUMBER(2); }

static void while_loops(void **state) {
    GEOperator *loop = add_power_loop(two);
    OUTPUTS(loop);
    assert_ok(add_graph(0));
    assert_ok(RUN(0, SCALAR(3), FLOATS(1, 5)));
    assert_values(results[0], 0);
    assert_values(results[1], 8, 40);
    assert_values(results[2], 2);
    assert_values(results[3], 2, 10, 4, 20, 8, 40);
    assert_ok(RUN(0, SCALAR(0), FLOATS(7)));
    assert_values(results[1], 7);
    assert_int_equal(GETensorGetSize(results[3]), 0);
}

static GEOperator *variable_factor(void) {
    GEOperator *factor = GEGraphAddVariable(graph, "factor", NULL);
    OP("Assign", factor, OP("Add", factor, NUMBER(1)));
    return factor;
}

static void writes_wait_for_loops(void **state) {
    GEOperator *loop = add_power_loop(variable_factor);
    GEGraphAddOutput(graph, loop, 1, NULL);
    GEGraphAddOutput(graph, GEGraphFindOpByName(graph, "factor"), 0, NULL);
    assert_ok(add_graph(0));
    assert_ok(GESessionSetVariables(session, (const char *[]){"factor"}, (GETensor *[]){FLOATS(2, 2)}, 1));
    assert_fails(RUN(0, SCALAR(2), FLOATS(1, 1, 1)), "While loop: Mul");
    for (int factor = 2; factor < 4; factor++) {
        assert_ok(RUN(0, SCALAR(2), FLOATS(1)));
        assert_values(results[0], factor * factor, factor * factor);
        assert_values(results[1], factor, factor);
    }
}

static void subgraphs_are_checked(void **state) {
    GEGraph *first = unary_subgraph("Neg", 0), *second = unary_subgraph("Neg", 1);
    OUTPUTS(with_subgraphs(OP("If", DATA("c"), DATA("x")), 1, "then_branch", first, "else_branch", second));
    assert_fails(add_graph(0), "else_branch: Data");

    first = unary_subgraph("Neg", 0), second = unary_subgraph("Neg", 0);
    OUTPUTS(with_subgraphs(OP("If", DATA("c"), DATA("x")), 2, "then_branch", first, "else_branch", second));
    assert_fails(add_graph(0), "expected 2 outputs from a subgraph, got 1");
    assert_fails(GEOperatorSetSubgraph(GEGraphAddOp(graph, "If", NULL), "then_branch", graph), "cannot hold itself");
}

static void shared_subgraphs_count_at_each_use(void **state) {
    OUTPUTS(argument(0));
    for (int depth = 0; depth < 30; depth++) {
        GEGraph *inner = finish_subgraph();
        GEOperator *x = argument(0), *branch = OP("If", x, x);
        GEOperatorCreateDynamicOutput(branch, "output", 1);
        GEOperatorSetSubgraph(branch, "then_branch", inner);
        GEOperatorSetSubgraph(branch, "else_branch", inner);
        GEGraphDestroy(inner);
        OUTPUTS(branch);
    }
    assert_fails(add_graph(0), "can have at most 16777216 tensors");
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(if_picks_a_branch),     TEST(case_falls_back_to_the_last_branch),
                                       TEST(while_loops),           TEST(writes_wait_for_loops),
                                       TEST(subgraphs_are_checked), TEST(shared_subgraphs_count_at_each_use)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
