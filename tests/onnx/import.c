/* Graphs, names, tensors, options and local functions. */
#include "writer.h"

static Bytes scaled_input(void) {
    return MODEL(INPUT("x:0", ONNX_FLOAT, GE_SHAPE(-1, 2)), INPUT("w", ONNX_FLOAT, SCALAR), FLOAT_WEIGHT("w", 3),
                 NODE("Mul", "x:0,w", "y"), TYPED_OUTPUT("y", ONNX_FLOAT, GE_SHAPE(-1, 2)));
}

static void check_ports(const GEOption *options, const char *input_shape) {
    Bytes model = scaled_input();
    GEGraph *graph = GEGraphParseOnnxFromMem(model.data, model.size, options);
    GESession *session = GESessionCreate(NULL);
    GEGraphPort input, output;
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_int_equal(GESessionGetGraphInputsSize(session, 0), 1);
    assert_ok(GESessionGetGraphInput(session, 0, 0, &input));
    assert_ok(GESessionGetGraphOutput(session, 0, 0, &output));
    assert_string_equal(input.name, "x:0");
    assert_string_equal(GEShapeToString(&input.desc.shape).text, input_shape);
    assert_string_equal(output.name, "y");
    assert_int_equal(output.desc.dtype, GE_DT_FLOAT);
    GESessionDestroy(session);
    GEGraphDestroy(graph);
}

static void ports_keep_names_and_symbolic_dims(void **state) {
    check_ports(NULL, "[-1,2]");
    check_model(scaled_input(), ALL(VALUES(GE_DESC(GE_DT_FLOAT, 2, 2), 1, 2, 3, 4)),
                ALL(VALUES(GE_DESC(GE_DT_FLOAT, 2, 2), 3, 6, 9, 12)));
    check_run_fails(parse(scaled_input()), ALL(VALUES(GE_DESC(GE_DT_FLOAT, 1, 3), 1, 2, 3)), "[-1,2]");
}

static void input_shape_option(void **state) {
    check_ports((GEOption[]){{"ge.inputShape", " x:0 : 5, 2;"}, {0}}, "[5,2]");
    check_ports((GEOption[]){{"ge.inputShape", "x:0:1~8,4"}, {0}}, "[-1,4]");
    const char *bad[][2] = {{"x:1:5,2", "did you mean x:0"}, {"x:0:5", "rank 2"},           {"x:0:5,", "expected dims"},
                            {"x:0:5,two", "expected dims"},  {"x:0:5,-3", "expected dims"}, {"x", "NAME:DIMS"},
                            {"x:0:5,2,w:1", "';' between"}};
    Bytes model = scaled_input();
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(GEGraphParseOnnxFromMem(model.data, model.size, (GEOption[]){{"ge.inputShape", bad[i][0]}, {0}}),
                       bad[i][1]);
}

static void node_names_may_repeat_or_be_empty(void **state) {
    check_model(MODEL(inputs_named("x"), NODE("Neg", "x", "a", text_field(3, "x")),
                      NODE("Add", "a,a", "b", text_field(3, "x")), NODE("Add", "b,a", "c", text_field(3, "x#2")),
                      NODE("Abs", "c", "y"), outputs_named("y")),
                ALL(VECTOR(1, -2)), ALL(VECTOR(3, 6)));
}

static void outputs_may_be_inputs_constants_or_twins(void **state) {
    check_model(MODEL(inputs_named("x"), FLOAT_WEIGHT("w", 7), NODE("Identity", "x", "y"), outputs_named("x,w,y,y")),
                ALL(VECTOR(1, 2)), ALL(VECTOR(1, 2), VALUES(GE_DESC(GE_DT_FLOAT), 7), VECTOR(1, 2), VECTOR(1, 2)));
}

static void every_encoding_of_a_tensor(void **state) {
    const double doubles[] = {0.1, -2};
    check_model(
        MODEL(INITIALIZER(tensor_head("pieces", ONNX_FLOAT, GE_SHAPE(3)), bytes_field(4, FLOAT_DATA(1, 2), 8),
                          bytes_field(4, FLOAT_DATA(3), 4)),
              INITIALIZER(tensor_head("bytes", ONNX_INT8, GE_SHAPE(3)), integer_field(5, -128),
                          bytes_field(5, "\1\177", 2)),
              INITIALIZER(tensor_head("halves", ONNX_FLOAT16, GE_SHAPE(1)), integer_field(5, 0xC100)),
              INITIALIZER(tensor_head("doubles", ONNX_DOUBLE, GE_SHAPE(2)), bytes_field(10, doubles, sizeof doubles)),
              INITIALIZER(tensor_head("empty", ONNX_FLOAT, GE_SHAPE(2, 0))), INT_WEIGHT("long", INT64_MIN),
              NODE("Constant", "", "real", FLOAT_ATTR("value_float", 1.5f)),
              NODE("Constant", "", "list", ONE_INT_ATTR("value_ints", -4)),
              outputs_named("pieces,bytes,halves,doubles,empty,long,real,list")),
        NULL,
        ALL(VECTOR(1, 2, 3), VALUES(GE_DESC(GE_DT_INT8, 3), -128, 1, 127), VALUES(GE_DESC(GE_DT_FLOAT16, 1), -2.5),
            VALUES(GE_DESC(GE_DT_DOUBLE, 2), 0.1, -2), VALUES(GE_DESC(GE_DT_FLOAT, 2, 0), 0),
            VALUES(GE_DESC(GE_DT_INT64), INT64_MIN), VALUES(GE_DESC(GE_DT_FLOAT), 1.5),
            VALUES(GE_DESC(GE_DT_INT64, 1), -4)));
}

static void one_message_lists_all_that_is_unsupported(void **state) {
    Bytes model =
        MODEL(inputs_named("x"), NODE("Foo", "x", "a"), NODE("com.microsoft.Gelu", "a", "b"), NODE("Foo", "b", "c"),
              NODE("If", "c", "d", GRAPH_ATTR("then_branch", NODE("Bar", "", "e"))), NODE("local.F", "d", "f"),
              NODE("Cast", "f", "y", INT_ATTR("to", ONNX_STRING)), outputs_named("y"));
    assert_refused(parse(JOIN(model, FUNCTION("F", "p", "q", FUNCTION_NODE("Baz", "p", "q")),
                              FUNCTION("Unused", "p", "q", FUNCTION_NODE("Never", "p", "q")))),
                   "not supported: Foo, com.microsoft.Gelu, Bar, Baz, data type string");
    assert_refused(parse(MODEL_OF_OPSET(27, inputs_named("x"), outputs_named("x"))), "opset 27");
}

static GEStatus expand_twice(GEContext *context) {
    GEValue *x = GEContextGetInput(context, 0);
    return GEContextSetOutput(context, 0, GE_APPLY(context, "Add", x, x));
}

static void other_domains_use_registered_operators(void **state) {
    assert_ok(
        GERegisterOp(&(GEOpDef)GE_OP_DEF("com.example.Twice", .inputs = "x", .outputs = "y", .expand = expand_twice)));
    check_model(MODEL(inputs_named("x"), NODE("com.example.Twice", "x", "y"), outputs_named("y")), ALL(VECTOR(4)),
                ALL(VECTOR(8)));
}

static void functions_take_attributes_defaults_and_omitted_inputs(void **state) {
    Bytes leaky = FUNCTION("Leaky", "x", "y", FUNCTION_NODE("LeakyRelu", "x", "y", REFERENCE_ATTR("alpha", "slope")));
    Bytes outer = FUNCTION("Outer", "x,low", "y,x", MESSAGE(11, float_attr_fields("by", 0.5f)),
                           FUNCTION_NODE("local.Leaky", "x", "t", REFERENCE_ATTR("slope", "by")),
                           FUNCTION_NODE("Clip", "t,low", "y"));
    Bytes model = MODEL(inputs_named("t"), FLOAT_WEIGHT("low", -150), NODE("local.Outer", "t", "x"),
                        NODE("local.Outer", "t,low", "y,same", FLOAT_ATTR("by", 2)), NODE("local.Leaky", "t", "z"),
                        outputs_named("x,y,z,same"));
    check_model(JOIN(outer, model, leaky), ALL(VECTOR(-100, 1)),
                ALL(VECTOR(-50, 1), VECTOR(-150, 1), VECTOR(-1, 1), VECTOR(-100, 1)));
}

static void functions_see_only_their_inputs(void **state) {
    assert_refused(parse(JOIN(MODEL(inputs_named("x"), NODE("local.F", "x", "y"), outputs_named("y")),
                              FUNCTION("F", "p", "q", FUNCTION_NODE("Add", "p,x", "q")))),
                   "'x' is not an input");
}

static void malformed_nodes_are_named(void **state) {
    const struct {
        Bytes node;
        const char *text;
    } rows[] = {
        {NODE("Neg", "later", "y", text_field(3, "flip")), "Neg flip: 'later' is not"},
        {NODE("Neg", "x,x", "y"), "at most 1 inputs"},
        {NODE("Neg", "x", "y,z"), "at most 1 outputs"},
        {NODE("Neg", "x", "y", INT_ATTR("broadcast", 1)), "broadcast"},
        {NODE("Elu", "x", "y", GRAPH_ATTR("alpha", NOTHING)), "cannot be a graph"},
        {NODE("Constant", "", "y"), "one attribute"},
        {NODE("Neg", "x", "z"), "'y' is not"},
        {JOIN(inputs_named("x"), NODE("Neg", "x", "y")), "two inputs"},
        {NODE("Add", "x", "y"), "x2"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        check_run_fails(parse(MODEL(inputs_named("x"), rows[i].node, outputs_named("y"))), ALL(VECTOR(1)),
                        rows[i].text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ports_keep_names_and_symbolic_dims),
        cmocka_unit_test(input_shape_option),
        cmocka_unit_test(node_names_may_repeat_or_be_empty),
        cmocka_unit_test(outputs_may_be_inputs_constants_or_twins),
        cmocka_unit_test(every_encoding_of_a_tensor),
        cmocka_unit_test(one_message_lists_all_that_is_unsupported),
        cmocka_unit_test(other_domains_use_registered_operators),
        cmocka_unit_test(functions_take_attributes_defaults_and_omitted_inputs),
        cmocka_unit_test(functions_see_only_their_inputs),
        cmocka_unit_test(malformed_nodes_are_named),
    };
    return cmocka_run_group_tests(tests, enter_scratch, stop_onnx_tests);
}
