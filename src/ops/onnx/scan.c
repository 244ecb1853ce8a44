/* The parts of ONNX's Scan that need shapes. The importer puts them around a While. */
#include "ops/movement/layout.h"

static GEStatus expand_scan_length(GEContext *context) {
    Integers axes = attr_integers(context, "scan_input_axes");
    int64_t length = 0;
    for (size_t i = 0; i < GEContextGetComputeNodeInputNum(context); i++) {
        const GEShape *shape = input(context, i)->shape;
        int axis;
        TRY(resolve_axis(context, i < axes.count ? axes.items[i] : 0, shape->rank, &axis));
        REQUIRE(context, !i || shape->dims[axis] == length, "scanned inputs have lengths %lld and %lld",
                (long long)length, (long long)shape->dims[axis]);
        length = shape->dims[axis];
    }
    return GEContextSetOutput(context, 0, add_integer(context, length));
}

static GEStatus expand_scan_output(GEContext *context) {
    GEValue *x = input(context, 0);
    int rank = x->shape->rank, axis;
    TRY(resolve_axis(context, GEContextGetInt(context, "axis"), rank, &axis));
    GEShape shape = {rank};
    int64_t strides[GE_MAX_RANK], offset = 0;
    for (int i = 0; i < rank; i++) {
        int from = i == axis ? 0 : i + (i < axis);
        shape.dims[i] = x->shape->dims[from];
        strides[i] = (int64_t)shape_product(x->shape, from + 1, rank);
    }
    if (GEContextGetBool(context, "reverse") && x->elements) {
        offset = (shape.dims[axis] - 1) * strides[axis];
        strides[axis] = -strides[axis];
    }
    return GEContextSetOutput(context, 0, add_strided(context, x, &shape, strides, offset));
}

const GEOpDef onnx_scan_ops[] = {
    GE_OP_DEF("ScanLength", .summary = "The length that the inputs of an ONNX Scan share.", .inputs = "x*",
              .outputs = "y", .attrs = "scan_input_axes: ListInt?", .flags = GE_OP_SHAPE_ONLY,
              .expand = expand_scan_length),
    GE_OP_DEF("ScanOutput", .summary = "Moves the first axis to another place, and may reverse it.", .inputs = "x",
              .outputs = "y", .attrs = "axis: Int = 0, reverse: Bool = false", .expand = expand_scan_output),
    {0},
};
