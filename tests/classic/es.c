#include "scratch.h"

#include <dlfcn.h>
#include <ge/es.h>

/* Builds the graph, destroys the builder, and checks the outputs of one run. Destroys all tensors. */
static void check_run(EsCGraphBuilder *builder, GETensor *const *inputs, size_t input_count, GETensor *const *want,
                      size_t count) {
    GEGraph *graph = EsBuildGraphAndReset(builder);
    EsDestroyGraphBuilder(builder);
    GESession *session = GESessionCreate(NULL);
    GETensor *got[4] = {0};
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_ok(GESessionRunGraph(session, 0, inputs, input_count, got, count));
    for (size_t i = 0; i < count; i++) assert_same_and_destroy(got[i], want[i]);
    for (size_t i = 0; i < input_count; i++) GETensorDestroy(inputs[i]);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
}
#define TENSORS(...) ((GETensor *const[]){__VA_ARGS__}), sizeof((GETensor *[]){__VA_ARGS__}) / sizeof(GETensor *)

static void every_operator_has_a_function(void **state) {
    const char *types[1024];
    size_t count = GEGetOpsTypeList(types, COUNT_OF(types));
    assert_in_range(count, 1, COUNT_OF(types));
    if (!dlsym(RTLD_DEFAULT, "EsCreateGraphBuilder")) skip(); /* a static build */
    for (size_t i = 0; i < count; i++) {
        char name[128];
        snprintf(name, sizeof name, "Es%s", types[i]);
        if (!dlsym(RTLD_DEFAULT, name)) fail_msg("%s is missing", name);
    }
}

static void indices_and_dynamic_ports(void **state) {
    EsCGraphBuilder *builder = EsCreateGraphBuilder(NULL);
    EsCTensorHolder *b = EsCreateGraphInput(builder, 1), *axis = EsCreateScalarInt32(builder, 0);
    EsCTensorHolder *a =
        EsCreateGraphInputWithDetails(builder, 0, "a", NULL, C_DT_FLOAT, C_FORMAT_ND, (int64_t[]){-1}, 1);
    EsSplitOutput parts = EsSplit(axis, EsConcatV2((EsCTensorHolder *[]){a, b, a}, 3, axis, 3), 2, 2);
    assert_int_equal(parts.y_num, 2);
    assert_ok(EsSetFormat(parts.y[1], C_FORMAT_ND));
    assert_ok(EsSetGraphOutput(parts.y[0], 1));
    assert_ok(EsSetGraphOutput(parts.y[1], 0));
    assert_string_equal(GEOperatorGetName(EsGetProducer(b)), "input_1");
    assert_ptr_equal(EsGetOwnerBuilder(b), builder);
    check_run(builder, TENSORS(FLOATS(1), FLOATS(2, 3)), TENSORS(FLOATS(3, 1), FLOATS(1, 2)));
}

static EsCGraph *branch(EsCTensorHolder *(*function)(EsCTensorHolder *)) {
    EsCGraphBuilder *builder = EsCreateGraphBuilder("branch");
    EsSetGraphOutput(function(EsCreateGraphInput(builder, 0)), 0);
    EsCGraph *graph = EsBuildGraphAndReset(builder);
    EsDestroyGraphBuilder(builder);
    return graph;
}

static void subgraphs(void **state) {
    for (int condition = 0; condition < 2; condition++) {
        EsCGraphBuilder *builder = EsCreateGraphBuilder(NULL);
        EsCTensorHolder *x = EsCreateGraphInput(builder, 0);
        EsIfOutput result = EsIf(EsCreateScalarInt32(builder, condition), &x, 1, 1, branch(EsSquare), branch(EsNeg));
        assert_ok(EsSetGraphOutput(result.output[0], 0));
        check_run(builder, TENSORS(FLOATS(3)), TENSORS(FLOATS(condition ? 9 : -3)));
    }
}

static void variables_files_and_control_edges(void **state) {
    write_bytes("weights", (float[]){1, 2}, 8);
    EsCGraphBuilder *builder = EsCreateGraphBuilder(NULL);
    EsCTensorHolder *variable = EsCreateVariable(builder, 0, "v");
    assert_ok(EsSetOriginSymbolShape(variable, (const char *[]){"s0"}, 1));
    EsCTensor *value = EsCreateEsCTensorFromFile("weights", (int64_t[]){2}, 1, C_DT_FLOAT, C_FORMAT_ND);
    EsCTensorHolder *assign = EsAssign(variable, EsConst(builder, value), true, false), *reader = EsNeg(variable);
    assert_ok(EsAddControlEdge(reader, &assign, 1));
    assert_ok(EsSetGraphOutput(reader, 0));
    check_run(builder, NULL, 0, TENSORS(FLOATS(-1, -2)));
}

static GEAttr attr_of(const GEOperator *op, const char *name) {
    GEAttr attr;
    assert_ok(GEOperatorGetAttr(op, name, &attr));
    return attr;
}

static void attributes(void **state) {
    EsCGraphBuilder *builder = EsCreateGraphBuilder(NULL);
    EsCTensorHolder *x = EsCreateGraphInput(builder, 0);
    const int64_t strides[] = {1, 2, 2, 1}, pads[4] = {0};
    EsCTensorHolder *y = EsConv2D(x, x, NULL, NULL, strides, 4, pads, 4, NULL, 0, 2, NULL, 0);
    EsCNode *conv = EsGetProducer(y);
    assert_memory_equal(attr_of(conv, "strides").integers, strides, sizeof strides);
    assert_int_equal(attr_of(conv, "dilations").count, 4);
    assert_int_equal(attr_of(conv, "groups").integer, 2);
    assert_string_equal(attr_of(conv, "data_format").string, "NHWC");

    assert_ok(EsSetInt64AttrForNode(y, "groups", 3) | EsSetStringAttrForNode(y, "note", "text"));
    assert_ok(EsSetBoolAttrForTensor(y, "seen", true) | EsSetInt64AttrForGraph(builder, "version", 7));
    assert_int_equal(attr_of(conv, "groups").integer, 3);
    assert_string_equal(attr_of(conv, "_note").string, "text");
    assert_true(attr_of(conv, "_output0.seen").integer);
    assert_int_equal(attr_of(GEGraphFindOpByName(GEOperatorGetGraph(conv), "graph_attrs"), "_version").integer, 7);
    EsDestroyGraphBuilder(builder);
}

static void an_optional_attribute_can_stay_unset(void **state) {
    EsCGraphBuilder *builder = EsCreateGraphBuilder(NULL);
    EsCTensorHolder *x = EsCreateGraphInput(builder, 0);
    GEAttr attr;
    EsCNode *clip = EsGetProducer(EsOnnxClip(x, NULL, NULL, ES_UNSET_FLOAT, 2));
    assert_fails(GEOperatorGetAttr(clip, "min", &attr), "not set");
    assert_true(attr_of(clip, "max").real == 2);
    assert_fails(GEOperatorGetAttr(EsGetProducer(EsOnnxCompress(x, x, ES_UNSET_INT)), "axis", &attr), "not set");
    EsDestroyGraphBuilder(builder);
}

static void assert_build_fails(EsCGraphBuilder *builder, const char *text) {
    assert_refused(EsBuildGraphAndReset(builder), text);
    EsDestroyGraphBuilder(builder);
}

static void errors_stick(void **state) {
    EsCGraphBuilder *builder = EsCreateGraphBuilder(NULL);
    EsSetGraphOutput(EsNeg(EsAdd(EsCreateGraphInput(builder, 0), NULL)), 0);
    assert_build_fails(builder, "input x2 is NULL");

    builder = EsCreateGraphBuilder(NULL);
    EsSetGraphOutput(EsCreateGraphInput(builder, 1), 0);
    assert_build_fails(builder, "index must be from 0 to 0");

    builder = EsCreateGraphBuilder(NULL);
    EsSetGraphOutput(EsCreateGraphInput(builder, 0), 1);
    assert_build_fails(builder, "none with index 0");

    builder = EsCreateGraphBuilder(NULL);
    EsCTensorHolder *x = EsCreateGraphInput(builder, 0);
    assert_ok(EsSetGraphOutput(x, 0));
    assert_fails(EsSetGraphOutput(x, 0), "already input_0");
    assert_null(EsIf(x, &x, 1, -1, branch(EsNeg), branch(EsNeg)).output);
    assert_refused(EsCreateVectorFloat(builder, NULL, 2), "NULL");

    EsCGraphBuilder *other = EsCreateGraphBuilder("other");
    EsCTensorHolder *y = EsCreateGraphInput(other, 0);
    assert_refused(EsAdd(x, y), "two graphs");
    GEGraphDestroy(EsBuildGraphAndReset(other));
    assert_refused(EsNeg(y), "already been built");
    assert_refused(EsAdd(x, y), "already been built");
    assert_build_fails(other, "already been built");
    assert_build_fails(builder, "already input_0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operator_has_a_function),
        cmocka_unit_test(indices_and_dynamic_ports),
        cmocka_unit_test(subgraphs),
        cmocka_unit_test(variables_files_and_control_edges),
        cmocka_unit_test(attributes),
        cmocka_unit_test(an_optional_attribute_can_stay_unset),
        cmocka_unit_test(errors_stick),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
