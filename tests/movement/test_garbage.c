/* Operators get arbitrary inputs and attributes. Each run must succeed, or fail with a message that names the node. */
#include "support.h"

#include <string.h>

// clang-format off
static const char *const types[] = {
    "Shape", "Size", "Rank", "BroadcastGradientArgs", "Reshape", "Flatten", "Squeeze", "SqueezeV3", "Unsqueeze",
    "UnsqueezeV3", "ExpandDims", "Range", "Fill", "ZerosLike", "BroadcastTo", "Expand", "Tile", "OneHot", "Trilu",
    "Transpose", "DepthToSpace", "SpaceToDepth", "TransData", "ConcatV2", "ConcatD", "Pack", "Unpack", "Split",
    "SplitV", "Slice", "StridedSlice", "StridedSliceV2", "StridedSliceGrad", "Pad", "PadV3", "GatherV2",
    "GatherElements", "GatherNd", "ScatterElements", "TensorScatterUpdate", "UnsortedSegmentSum", "NonZero",
    "OnnxShape", "OnnxReshape", "OnnxConstantOfShape", "OnnxTile", "OnnxOneHot", "OnnxEyeLike", "OnnxTranspose",
    "OnnxSplit", "OnnxSlice", "OnnxPad", "OnnxCenterCropPad", "OnnxGather", "OnnxGatherND", "OnnxReverseSequence",
    "OnnxScatterND", "OnnxTensorScatter", "OnnxCol2Im", "OnnxCompress", "OnnxUnique",
};
// clang-format on

static const char *const words[] = {"reflect", "edge",    "circular", "wrap",      "add",
                                    "max",     "CRD",     "NCHW",     "NHWC",      "NDHWC",
                                    "ND",      "NC1HWC0", "NDC1HWC0", "FRACTAL_Z", "FRACTAL_NZ"};

enum { ROUNDS = 1000 };

static int64_t any_integer(void) {
    static const int64_t extremes[] = {
        INT64_MIN, INT64_MIN + 1, INT64_MAX, INT64_C(1) << 61, -(INT64_C(1) << 61), -1, -2, -3, 17};
    return random_integer(0, 5) ? random_integer(0, 2) : PICK(extremes);
}

static GEShape any_shape(int rank) {
    GEShape shape = {rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = rank > 5 ? 1 : random_integer(random_integer(0, 5) > 0, 2);
    return shape;
}

static GEOperator *any_constant(GEGraph *graph, bool is_list, int rank) {
    static const GEDataType dtypes[] = {GE_DT_FLOAT, GE_DT_BOOL, GE_DT_INT8};
    const GEShape lists[] = {{0}, GE_SHAPE(rank), GE_SHAPE(rank), GE_SHAPE(2 * rank), GE_SHAPE(random_integer(0, 3))};
    GEShape shape = is_list ? PICK(lists) : any_shape(random_integer(0, 2) ? rank : (int)random_integer(0, 2));
    Array array = array_new(random_integer(0, is_list ? 30 : 3) ? GE_DT_INT64 : PICK(dtypes), shape);
    for (size_t i = 0; i < array.count; i++) array.values[i] = round_to_dtype(array.dtype, (Real)any_integer());
    GETensor *tensor = array_to_tensor(&array, GE_FORMAT_ND);
    GEOperator *constant = GEGraphAddConst(graph, NULL, GETensorGetTensorDesc(tensor), GETensorGetData(tensor));
    GETensorDestroy(tensor);
    array_free(&array);
    return constant;
}

static void set_any_value(GEOperator *op, GEAttr attr, int rank) {
    int64_t list[2 * GE_MAX_RANK];
    for (size_t i = 0; i < COUNT_OF(list); i++) list[i] = any_integer();
    if (attr.type == GE_ATTR_INT) GEOperatorSetAttrInt(op, attr.name, list[0]);
    if (attr.type == GE_ATTR_BOOL) GEOperatorSetAttrBool(op, attr.name, list[0]);
    if (attr.type == GE_ATTR_STRING) GEOperatorSetAttrString(op, attr.name, PICK(words));
    if (attr.type == GE_ATTR_LIST_INT)
        GEOperatorSetAttrListInt(op, attr.name, list, (size_t)(rank * random_integer(0, 2)));
}

static void run_any(GESession *session, const GEOpInfo *info) {
    GEGraph *graph = GEGraphCreate("garbage");
    GEOperator *op = GEGraphAddOp(graph, info->def->type, "suspect");
    int rank = random_integer(0, 20) ? (int)random_integer(0, 5) : GE_MAX_RANK;
    for (const GEPortInfo *port = info->inputs; port < info->inputs + info->input_count; port++) {
        for (size_t i = 0; port->kind == GE_PORT_DYNAMIC && i < 2; i++)
            GEOperatorSetDynamicInput(op, port->name, i, any_constant(graph, false, rank), NULL);
        if (port->kind == GE_PORT_REQUIRED || (port->kind == GE_PORT_OPTIONAL && random_integer(0, 1)))
            GEOperatorSetInput(op, port->name, any_constant(graph, port->is_value, rank), NULL);
    }
    for (const GEAttrInfo *attr = info->attrs; attr < info->attrs + info->attr_count; attr++)
        if (attr->is_required || random_integer(0, 2) == 0) set_any_value(op, attr->value, rank);
    if (info->outputs->kind == GE_PORT_DYNAMIC) GEOperatorCreateDynamicOutput(op, info->outputs->name, 2);
    assert_ok(GEGraphSetOutputs(graph, &op, 1));

    GETensor *outputs[MAX_CASE_PORTS] = {0};
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    GEStatus status = GESessionRunGraph(session, 0, NULL, 0, outputs, GEGraphGetOutputsSize(graph));
    if (status && !strstr(GEGetErrorMsg(), "suspect") && status != GE_MEMALLOC_FAILED)
        fail_msg("%s: %s", info->def->type, GEGetErrorMsg());
    for (size_t i = 0; i < COUNT_OF(outputs); i++) GETensorDestroy(outputs[i]);
    assert_ok(GESessionRemoveGraph(session, 0));
    GEGraphDestroy(graph);
}

static void garbage_is_run_or_refused(void **state) {
    GESession *session = GESessionCreate(NULL);
    random_seed(1);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (int round = 0; round < ROUNDS; round++) run_any(session, GEGetOpInfo(types[i]));
    GESessionDestroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(garbage_is_run_or_refused)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
