/* If, Loop and Scan. */
#include "writer.h"

#define FLAG(value) VALUES(GE_DESC(GE_DT_BOOL), value)
#define COUNT(value) VALUES(GE_DESC(GE_DT_INT64), value)
#define NUMBER(value) VALUES(GE_DESC(GE_DT_FLOAT), value)
#define MATRIX(rows, columns, ...) VALUES(GE_DESC(GE_DT_FLOAT, rows, columns), __VA_ARGS__)

static void branches_capture_values_and_constants(void **state) {
    Bytes model = MODEL(inputs_named("c,a,b"), FLOAT_WEIGHT("ten", 10), NODE("Mul", "a,ten", "big"),
                        NODE("If", "c", "t", GRAPH_ATTR("then_branch", NODE("Add", "big,ten", "r"), outputs_named("r")),
                             GRAPH_ATTR("else_branch", outputs_named("b"))),
                        NODE("Sub", "t,ten", "y"), outputs_named("y"));
    check_model(model, ALL(FLAG(true), VECTOR(1, 2), VECTOR(5)), ALL(VECTOR(10, 20)));
    check_model(model, ALL(FLAG(false), VECTOR(1, 2), VECTOR(5)), ALL(VECTOR(-5)));
    /* GE would take [false] as true. */
    check_model(model, ALL(VALUES(GE_DESC(GE_DT_BOOL, 1), false), VECTOR(1, 2), VECTOR(5)), ALL(VECTOR(-5)));
    check_run_fails(parse(model), ALL(VALUES(GE_DESC(GE_DT_BOOL, 2), false, false), VECTOR(1), VECTOR(5)), "[2]");
}

/* Exporters guard with If what would not even infer in the other case. */
static void the_branch_not_taken_may_be_invalid(void **state) {
    check_model(MODEL(inputs_named("x"), INT_WEIGHT("one", 1), NODE("Size", "x", "n"), NODE("Equal", "n,one", "c"),
                      NODE("If", "c", "y",
                           GRAPH_ATTR("then_branch", NODE("Constant", "", "zero", ONE_INT_ATTR("value_ints", 0)),
                                      NODE("Squeeze", "x,zero", "r"), outputs_named("r")),
                           GRAPH_ATTR("else_branch", outputs_named("x"))),
                      outputs_named("y")),
                ALL(VECTOR(1, 2)), ALL(VECTOR(1, 2)));
}

/* Adds `step` to a sum while that stays below 10, and stacks the sums and the iteration numbers. */
static Bytes summing_loop(const char *inputs) {
    return MODEL(inputs_named("trips,go,start,step"), FLOAT_WEIGHT("limit", 10),
                 NODE("Loop", inputs, "total,sums,numbers",
                      GRAPH_ATTR("body", inputs_named("i,c,sum"), NODE("Add", "sum,step", "next"),
                                 NODE("Less", "next,limit", "more"), outputs_named("more,next"),
                                 TYPED_OUTPUT("next", ONNX_FLOAT, GE_SHAPE(1)), TYPED_OUTPUT("i", ONNX_INT64, SCALAR))),
                 outputs_named("total,sums,numbers"));
}

static void loops_end_by_count_or_condition(void **state) {
    const Values *two = ALL(VECTOR(9), MATRIX(2, 1, 5, 9), VALUES(GE_DESC(GE_DT_INT64, 2), 0, 1));
    const Values *three = ALL(VECTOR(13), MATRIX(3, 1, 5, 9, 13), VALUES(GE_DESC(GE_DT_INT64, 3), 0, 1, 2));
    const Values *none = ALL(VECTOR(1), MATRIX(0, 1, 0), VALUES(GE_DESC(GE_DT_INT64, 0), 0));
    check_model(summing_loop("trips,go,start"), ALL(COUNT(2), FLAG(true), VECTOR(1), NUMBER(4)), two);
    check_model(summing_loop("trips,go,start"), ALL(COUNT(INT64_MAX), FLAG(true), VECTOR(1), NUMBER(4)), three);
    check_model(summing_loop(",go,start"), ALL(COUNT(0), FLAG(true), VECTOR(1), NUMBER(4)), three);
    check_model(summing_loop("trips,,start"), ALL(COUNT(2), FLAG(false), VECTOR(1), NUMBER(4)), two);
    check_model(summing_loop("trips,go,start"), ALL(COUNT(0), FLAG(true), VECTOR(1), NUMBER(4)), none);
    check_model(summing_loop("trips,go,start"), ALL(COUNT(5), FLAG(false), VECTOR(1), NUMBER(4)), none);
}

static void a_loop_value_may_grow(void **state) {
    check_model(
        MODEL(inputs_named("trips,x"),
              NODE("Loop", "trips,,x", "y",
                   GRAPH_ATTR("body", inputs_named("i,c,list"), NODE("Neg", "list", "minus"),
                              NODE("Concat", "list,minus", "next", INT_ATTR("axis", 0)), outputs_named("c,next"))),
              outputs_named("y")),
        ALL(COUNT(3), VECTOR(1)), ALL(VECTOR(1, -1, -1, 1, -1, 1, 1, -1)));
}

static void each_pass_draws_new_random_numbers(void **state) {
    Bytes body = GRAPH_ATTR("body", inputs_named("i,c"), NODE("RandomUniform", "", "draw", ONE_INT_ATTR("shape", 1)),
                            outputs_named("c,draw"));
    check_model(MODEL(INT_WEIGHT("trips", 2), NODE("Loop", "trips,", "draws", body), NODE("Split", "draws", "a,b"),
                      NODE("Equal", "a,b", "same"), outputs_named("same")),
                NULL, ALL(VALUES(GE_DESC(GE_DT_BOOL, 1, 1), false)));
}

static void captures_reach_through_nested_bodies_and_functions(void **state) {
    Bytes choose = NODE("If", "first", "next", GRAPH_ATTR("then_branch", NODE("Mul", "v,k", "r"), outputs_named("r")),
                        GRAPH_ATTR("else_branch", NODE("Add", "v,k", "r"), outputs_named("r")));
    Bytes body = GRAPH_ATTR("body", inputs_named("i,c,v"), INT_WEIGHT("zero", 0), NODE("Equal", "i,zero", "first"),
                            choose, outputs_named("c,next"));
    check_model(JOIN(MODEL(inputs_named("trips,x,factor"), NODE("local.F", "trips,x,factor", "a"),
                           NODE("local.F", "trips,a,x", "y"), outputs_named("y")),
                     FUNCTION("F", "n,start,k", "end", FUNCTION_NODE("Loop", "n,,start", "end", body))),
                ALL(COUNT(3), NUMBER(2), NUMBER(5)), ALL(NUMBER((2 * 5 + 5 + 5) * 2 + 2 + 2)));
}

static Bytes running_sum(int opset, const char *inputs, Bytes attrs) {
    return MODEL_OF_OPSET(
        opset, inputs_named("start,x"),
        NODE("Scan", inputs, "total,sums", INT_ATTR("num_scan_inputs", 1), attrs,
             GRAPH_ATTR("body", inputs_named("sum,item"), NODE("Add", "sum,item", "next"), outputs_named("next,next"))),
        outputs_named("total,sums"));
}

static void scans_follow_axes_and_directions(void **state) {
    const Values *inputs = ALL(VECTOR(0, 100), MATRIX(2, 3, 1, 2, 3, 4, 5, 6));
    Bytes by_column = ONE_INT_ATTR("scan_input_axes", -1);
    check_model(running_sum(17, "start,x", by_column), inputs,
                ALL(VECTOR(6, 115), MATRIX(3, 2, 1, 104, 3, 109, 6, 115)));
    check_model(running_sum(17, "start,x",
                            JOIN(by_column, ONE_INT_ATTR("scan_input_directions", 1),
                                 ONE_INT_ATTR("scan_output_axes", 1), ONE_INT_ATTR("scan_output_directions", 1))),
                inputs, ALL(VECTOR(6, 115), MATRIX(2, 3, 6, 5, 3, 115, 111, 106)));
    check_model(running_sum(8, ",start,x", ONE_INT_ATTR("directions", 1)), inputs,
                ALL(VECTOR(6, 115), MATRIX(2, 3, 3, 5, 6, 106, 111, 115)));
    check_run_fails(parse(running_sum(8, ",start,x", NOTHING)), ALL(VECTOR(0), MATRIX(2, 1, 1, 2)), "lengths 1 and 2");
}

static void malformed_control_flow_is_refused(void **state) {
    Bytes gives_x = outputs_named("x");
    const struct {
        Bytes node;
        const char *text;
    } rows[] = {
        {NODE("If", "x", "y", GRAPH_ATTR("then_branch", gives_x)), "'else_branch' must be a graph"},
        {NODE("If", "x", "y,z", GRAPH_ATTR("then_branch", gives_x), GRAPH_ATTR("else_branch", gives_x)),
         "a branch has 1 outputs"},
        {NODE("Loop", "x,x,x", "y", GRAPH_ATTR("body", inputs_named("i"), gives_x)), "must have 3 inputs"},
        {NODE("Loop", "x,x", "y", GRAPH_ATTR("body", inputs_named("i,c"), gives_x)), "gives 0 results"},
        {NODE("Scan", "x", "y", INT_ATTR("num_scan_inputs", 2), GRAPH_ATTR("body", gives_x)), "num_scan_inputs"},
        {NODE("Loop", "x,x", "", GRAPH_ATTR("body", inputs_named("i,c"), NODE("Not", "c", "y"), outputs_named("y"))),
         "'y' is not"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_refused(parse(MODEL(inputs_named("x"), rows[i].node, outputs_named("y"))), rows[i].text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(branches_capture_values_and_constants),
        cmocka_unit_test(the_branch_not_taken_may_be_invalid),
        cmocka_unit_test(loops_end_by_count_or_condition),
        cmocka_unit_test(a_loop_value_may_grow),
        cmocka_unit_test(each_pass_draws_new_random_numbers),
        cmocka_unit_test(captures_reach_through_nested_bodies_and_functions),
        cmocka_unit_test(scans_follow_axes_and_directions),
        cmocka_unit_test(malformed_control_flow_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, stop_onnx_tests);
}
