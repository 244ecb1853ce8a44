/* Tensors, and building graphs. */
#include "fixture.h"

#include <string.h>

static void count_release(void *data, void *user) { ++*(int *)user; }

static void tensors_check_their_bytes(void **state) {
    float data[7] = {1, 2, 3, 4, 5, 6};
    int releases = 0;
    GETensorDesc desc = GE_DESC(GE_DT_FLOAT, 2, 3);
    assert_refused(GETensorCreate(&desc, data, 20), "float32 [2,3] takes 24 bytes, got 20");
    assert_refused(GETensorCreate(NULL, data, 24), "desc is NULL");
    assert_refused(GETensorCreate(&GE_DESC(GE_DT_FLOAT, 2, -1), NULL, 0), "negative or unknown");
    assert_refused(GETensorCreate(&GE_DESC(GE_DT_FLOAT, INT64_C(1) << 40, INT64_C(1) << 40), NULL, 0), "overflows");
    assert_refused(GETensorCreate(&GE_DESC(GE_DT_FLOAT, INT64_C(1) << 50), NULL, 0), "out of memory");
    assert_refused(GETensorCreate(&GE_DESC(GE_DT_STRING, 2), NULL, 0), "cannot have dtype string");
    assert_refused(GETensorCreate(&(GETensorDesc){{17}}, NULL, 0), "rank from 0 to 16");
    assert_refused(GETensorWrap(&desc, data, 20, count_release, &releases), "takes 24 bytes");
    assert_refused(GETensorWrap(&desc, (char *)data + 1, 24, count_release, &releases), "aligned to 4");
    assert_int_equal(releases, 0);

    GETensor *wrapped = GETensorWrap(&desc, data, sizeof data, count_release, &releases);
    assert_ptr_equal(GETensorGetData(wrapped), data);
    assert_int_equal(GETensorGetSize(wrapped), 24);
    GETensorDestroy(wrapped);
    assert_int_equal(releases, 1);
    assert_values(kept(GETensorCreate(&GE_DESC(GE_DT_INT8), NULL, 0)), 0);
    GETensorDestroy(NULL);
}

static void misspelt_names_list_the_near_ones(void **state) {
    assert_refused(GEGraphAddOp(graph, "Xlog1px", "z"), "no operator type is named Xlog1px; did you mean Xlog1py");
    GEOperator *op = GEGraphAddOp(graph, "Eltwise", "sum"), *x = DATA("x");
    assert_fails(GEOperatorSetAttrInt(op, "mod", 1), "Eltwise sum: no attribute is named mod; did you mean mode");
    assert_fails(GEOperatorSetAttrFloat(op, "mode", 1), "attribute mode has type Int, got Float");
    assert_fails(GEOperatorSetInput(GEGraphAddOp(graph, "Add", NULL), "x", x, NULL), "did you mean x1, x2");
    assert_fails(GEOperatorSetDynamicInput(op, "x", 0, x, "out"), "Data x: no output is named out");
    assert_fails(GEOperatorSetInput(op, "x", x, NULL), "is dynamic");
    assert_ok(GEOperatorSetAttrString(op, "_private", "anything"));
    assert_refused(GEGraphAddOp(graph, "_View", NULL), "internal");
}

static void the_first_error_sticks(void **state) {
    GEOperator *x = DATA("x"), *missing = GEGraphAddOp(graph, "Rleu", "r");
    GEOperatorSetInput(missing, "x", x, NULL);
    GEOperatorSetAttrInt(x, "idx", 0);
    OUTPUTS(missing);
    assert_fails(add_graph(0), "node r: no operator type is named Rleu");

    GEAttr attr;
    x = DATA("x");
    assert_fails(GEOperatorGetAttr(x, "idx", &attr), "no attribute is named idx");
    OUTPUTS(x);
    assert_ok(add_graph(0));
    assert_fails(GESessionAddGraph(session, 1, NULL, NULL), "graph is NULL");
    assert_null(GEGraphAddOp(NULL, "Add", NULL));
    assert_int_not_equal(GEGraphSetOutputs(NULL, NULL, 0), GE_SUCCESS);
}

static void structure_is_checked(void **state) {
    GEGraph *other = GEGraphCreate("other");
    assert_refused(OP("Relu", GEGraphAddData(other, "far", NULL)), "an edge cannot join two graphs");
    GEGraphDestroy(other);
    start_new_graph();
    DATA("x");
    assert_refused(DATA("x"), "another node has that name");

    start_new_graph();
    GEOperator *a = GEGraphAddOp(graph, "Relu", "a"), *b = GEGraphAddNode(graph, "Relu", "b", &a, 1, NULL);
    GEOperatorSetInput(a, "x", b, NULL);
    OUTPUTS(OP("Relu", b));
    assert_fails(add_graph(0), "Relu a: it is part of a cycle");

    GEOperator *sum = GEGraphAddNode(graph, "AddN", "sum", NULL, 0, GE_ATTRS(GE_INT("N", 2)));
    GEOperatorSetDynamicInput(sum, "x", 1, DATA("x"), NULL);
    OUTPUTS(sum);
    assert_fails(add_graph(0), "AddN sum: input x is missing member 0");
}

static void only_what_runs_must_be_complete(void **state) {
    GEOperator *x = DATA("x");
    GEGraphAddOp(graph, "Assign", "alone");
    DATA("unconnected");
    GEOperatorUpdateInputDesc(GEGraphAddOp(graph, "Save", NULL), "tensors0", &GE_DESC(GE_DT_FLOAT));
    GEGraphAddNode(graph, "Add", "dead end", &x, 1, NULL);
    OUTPUTS(OP("Neg", x));
    assert_int_equal(GEGraphGetOutputsSize(graph), 1);
    assert_ok(add_graph(0));
    assert_ok(RUN(0, FLOATS(1, -2)));
    assert_values(results[0], -1, 2);
}

static void inputs_follow_index_then_order(void **state) {
    GEOperator *a = DATA("a"), *b = DATA("b"), *c = DATA("c"), *d = DATA("d");
    GEOperatorSetAttrInt(b, "index", 0);
    GEGraphSetInputs(graph, GE_OPERATORS(d, b));
    OUTPUTS(a, b, c, d);
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_ok(RUN(0, FLOATS(0), FLOATS(1), FLOATS(2), FLOATS(3)));
    for (int i = 0; i < 4; i++) assert_values(results[i], ((Real[]){2, 0, 3, 1})[i]);

    GEGraphPort port;
    assert_ok(GESessionGetGraphInput(session, 0, 1, &port));
    assert_string_equal(port.name, "d");
    GEOperatorSetAttrInt(c, "index", 0);
    assert_fails(GESessionAddGraph(session, 1, graph, NULL), "Data c: index 0 is also that of b");
    GEOperatorSetAttrInt(c, "index", 4);
    assert_fails(GESessionAddGraph(session, 1, graph, NULL), "index must be from 0 to 3, got 4");
}

static void descs_and_attributes_read_back(void **state) {
    GEOperator *op = GEGraphAddOp(graph, "Eltwise", NULL), *x = DATA("x");
    GETensorDesc desc;
    GEAttr attr;
    assert_ok(GEOperatorGetInputDesc(x, "x", &desc));
    assert_true(desc.shape.rank == GE_UNKNOWN_RANK && desc.format == GE_FORMAT_ND && desc.dtype == GE_DT_UNDEFINED);
    assert_ok(GEOperatorUpdateOutputDesc(x, "y", &GE_DESC(GE_DT_INT8, -1, 3)));
    assert_ok(GEOperatorGetOutputDesc(x, "y", &desc));
    assert_string_equal(GEShapeToString(&desc.shape).text, "[-1,3]");

    float weights[] = {2, 3};
    assert_ok(GEOperatorSetAttrListFloat(op, "coeff", weights, 2));
    weights[1] = 0;
    assert_ok(GEOperatorGetAttr(op, "coeff", &attr));
    assert_true(attr.count == 2 && attr.reals[1] == 3);
    assert_ok(GEOperatorGetAttr(op, "mode", &attr));
    assert_int_equal(attr.integer, 1);
    assert_ptr_equal(GEGraphFindOpByName(graph, GEOperatorGetName(op)), op);
}

static void every_operator_parses_and_is_described(void **state) {
    const char *types[1024];
    size_t count = GEGetOpsTypeList(types, COUNT_OF(types));
    assert_in_range(count, 100, COUNT_OF(types));
    for (size_t i = 0; i < count; i++) {
        const GEOpInfo *info = GEGetOpInfo(types[i]);
        if (!info || !info->def->summary) fail_msg("%s: %s", types[i], info ? "no summary" : GEGetErrorMsg());
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(tensors_check_their_bytes),       TEST(misspelt_names_list_the_near_ones),
        TEST(the_first_error_sticks),          TEST(structure_is_checked),
        TEST(only_what_runs_must_be_complete), TEST(inputs_follow_index_then_order),
        TEST(descs_and_attributes_read_back),  TEST(every_operator_parses_and_is_described),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
