/* Damaged models, and models past the limits. */
#include "writer.h"

#include <stdlib.h>
#include <string.h>

/* Uses every kind of message. The opset comes last, so no part of it is a whole model. */
static Bytes varied_model(void) {
    Bytes branch = JOIN(NODE("local.F", "x", "r", FLOAT_ATTR("slope", 2)), outputs_named("r"));
    Bytes scan = NODE("Scan", "w,t", "y,z", INT_ATTR("num_scan_inputs", 1), ONE_INT_ATTR("scan_output_axes", 0),
                      GRAPH_ATTR("body", inputs_named("s,e"), NODE("Add", "s,e", "n"), outputs_named("n,e")));
    return JOIN(
        FUNCTION("F", "p", "q", FUNCTION_NODE("LeakyRelu", "p", "q", REFERENCE_ATTR("alpha", "slope"))),
        MODEL(INPUT("x", ONNX_FLOAT, GE_SHAPE(-1)), FLOAT_WEIGHT("w", 1), INT_WEIGHT("k", 3),
              NODE("Cast", "k", "c", INT_ATTR("to", ONNX_BOOL)),
              NODE("If", "c", "t", GRAPH_ATTR("then_branch", branch), GRAPH_ATTR("else_branch", outputs_named("x"))),
              scan, TYPED_OUTPUT("y", ONNX_FLOAT, SCALAR)));
}

static void every_truncation_is_refused(void **state) {
    Bytes model = varied_model();
    check_model(model, ALL(VECTOR(-1, 5)), ALL(VALUES(GE_DESC(GE_DT_FLOAT), 4)));
    while (model.size--) {
        assert_refused(parse(JOIN(model)), "cut short");
        assert_refused(GEGraphParseOnnx(write_file("cut.onnx", model), NULL), "cut short");
    }
}

static void damage_gives_an_error_or_a_graph(void **state) {
    Bytes model = varied_model();
    uint8_t *damaged = malloc(model.size);
    GETensor *x = GETensorCreate(&GE_DESC(GE_DT_FLOAT, 2), NULL, 0);
    GESession *session = GESessionCreate(NULL);
    size_t refused = 0, ran = 0;
    random_seed(1);
    for (int round = 0; round < 20000; round++) {
        memcpy(damaged, model.data, model.size);
        for (int64_t changes = random_integer(1, 2); changes--;)
            damaged[random_integer(0, (int64_t)model.size - 1)] ^=
                (uint8_t)(round % 2 ? random_integer(1, 255) : 1 << random_integer(0, 7));
        GEGraph *graph = parse((Bytes){damaged, model.size});
        if (!graph) assert_non_null(strstr(GEGetErrorMsg(), "ONNX model: "));
        refused += !graph;
        if (graph && GESessionAddGraph(session, 0, graph, NULL) == GE_SUCCESS) {
            GETensor *y = NULL;
            ran += GESessionRunGraph(session, 0, &x, 1, &y, 1) == GE_SUCCESS;
            GETensorDestroy(y);
            assert_ok(GESessionRemoveGraph(session, 0));
        }
        GEGraphDestroy(graph);
    }
    assert_true(refused && ran);
    GESessionDestroy(session);
    GETensorDestroy(x);
    free(damaged);
}

static void tensors_must_hold_what_they_claim(void **state) {
    Bytes many_dims = tensor_head("w", ONNX_FLOAT, (GEShape){GE_MAX_RANK});
    const struct {
        Bytes tensor;
        const char *text;
    } rows[] = {
        {tensor_head("w", ONNX_FLOAT, GE_SHAPE(1 << 20, 1 << 20)), "but the data has 0"},
        {tensor_head("w", ONNX_FLOAT, GE_SHAPE(INT64_MAX, INT64_MAX)), "tensor 'w'"},
        {tensor_head("w", ONNX_FLOAT, GE_SHAPE(-1)), "tensor 'w'"},
        {JOIN(tensor_head("w", ONNX_FLOAT, GE_SHAPE(1)), bytes_field(9, "12345", 5)), "but the data has 5"},
        {JOIN(tensor_head("w", ONNX_INT64, GE_SHAPE(2)), integer_field(7, -1)), "but the data has 8"},
        {JOIN(tensor_head("w", ONNX_INT64, GE_SHAPE(1)), bytes_field(7, "\1\2", 2)), "but the data has 16"},
        {JOIN(many_dims, integer_field(1, 1)), "limit of 16"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_refused(parse(MODEL(INITIALIZER(rows[i].tensor), outputs_named("w"))), rows[i].text);
}

static Bytes nested_ifs(int depth) {
    Bytes graph = JOIN(NODE("Neg", "x", "y"), outputs_named("y"));
    while (depth--)
        graph =
            JOIN(NODE("If", "c", "y", GRAPH_ATTR("then_branch", graph), GRAPH_ATTR("else_branch", outputs_named("x"))),
                 outputs_named("y"));
    return MODEL(inputs_named("c,x"), graph);
}

static void subgraphs_nest_to_the_limit(void **state) {
    check_model(nested_ifs(32), ALL(VALUES(GE_DESC(GE_DT_BOOL), true), VECTOR(1)), ALL(VECTOR(-1)));
    assert_refused(parse(nested_ifs(33)), "more than 32 deep");
    assert_refused(parse(nested_ifs(300)), "more than 32 deep");
}

/* Each function calls the next twice, and the last is `leaf`. */
static Bytes doubling_calls(int depth, Bytes leaf) {
    Bytes model = JOIN(MODEL(inputs_named("x"), NODE("local.F0", "x", "y"), outputs_named("y")),
                       FUNCTION(formatted("F%d", depth), "p", "q", leaf));
    for (int i = 0; i < depth; i++) {
        const char *next = formatted("local.F%d", i + 1);
        model = JOIN(model, FUNCTION(formatted("F%d", i), "p", "q", FUNCTION_NODE(next, "p", "t"),
                                     FUNCTION_NODE(next, "t", "q")));
    }
    return model;
}

static void function_calls_cannot_blow_up(void **state) {
    Bytes doubled = FUNCTION_NODE("Add", "p,p", "q");
    check_model(doubling_calls(3, doubled), ALL(VECTOR(1)), ALL(VECTOR(256)));
    assert_refused(parse(doubling_calls(30, doubled)), "more than 1000000 nodes");
    assert_refused(parse(doubling_calls(1, FUNCTION_NODE("local.F0", "p", "q"))), "more than 32 deep");

    static const uint8_t zeros[1 << 20];
    Bytes heavy =
        FUNCTION_NODE("Transpose", "p", "q", MESSAGE(5, text_field(1, "perm"), bytes_field(8, zeros, sizeof zeros)));
    assert_refused(parse(doubling_calls(12, heavy)), "more than 512 MB");
}

static void too_many_nodes_are_refused(void **state) {
    Bytes nodes = NODE("Neg", "", "");
    for (int i = 0; i < 20; i++) nodes = JOIN(nodes, nodes);
    assert_refused(parse(MODEL(nodes)), "more than 1000000 nodes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_is_refused),       cmocka_unit_test(damage_gives_an_error_or_a_graph),
        cmocka_unit_test(tensors_must_hold_what_they_claim), cmocka_unit_test(subgraphs_nest_to_the_limit),
        cmocka_unit_test(function_calls_cannot_blow_up),     cmocka_unit_test(too_many_nodes_are_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, stop_onnx_tests);
}
