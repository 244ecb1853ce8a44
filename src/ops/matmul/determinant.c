#include "kernels/matmul/other.h"
#include "ops/support.h"

#include <string.h>

static GEStatus expand_determinant(GEContext *context) {
    GEValue *x = input(context, 0);
    REQUIRE(context, x->shape->rank >= 2 && dim_of(x, -1) == dim_of(x, -2), "expected square matrices, got %s",
            SHAPE_TEXT(x->shape));
    return set_output_in_input_dtype(context, 0, GE_APPLY(context, "_Determinant", add_cast(context, x, GE_DT_DOUBLE)));
}

static GEStatus infer_determinant(GEContext *context) {
    GEShape *shape = GEContextGetOutputShape(context, 0);
    *shape = *input(context, 0)->shape;
    shape->rank -= 2;
    return GE_SUCCESS;
}

static GEStatus tile_determinant(GEContext *context) {
    size_t size = (size_t)dim_of(input(context, 0), -1);
    Split split = split_work(context, context->node->outputs[0].elements,
                             10 + (double)(size * size) * (1 + (double)size / 16), 1);
    GEContextSetScratchSize(context, size * size * sizeof(double));
    return launch_split(context, split, &split, sizeof split);
}

static GEStatus run_determinant(GEContext *context, size_t block) {
    Range range = split_range(*(const Split *)GEContextGetTilingData(context), block);
    size_t size = (size_t)dim_of(input(context, 0), -1);
    const double *x = GEContextGetInputData(context, 0);
    double *y = GEContextGetOutputData(context, 0), *matrix = GEContextGetScratch(context);
    for (size_t i = range.start; i < range.end; i++) {
        if (size) memcpy(matrix, x + i * size * size, size * size * sizeof *x);
        y[i] = other_product_kernels(isa_of(context))->determinant(matrix, size);
    }
    return GE_SUCCESS;
}

const GEOpDef determinant_ops[] = {
    GE_OP_DEF("OnnxDet", .summary = "ONNX Det: the determinant of each matrix in the last two axes.", .inputs = "X",
              .outputs = "Y", .dtypes = GE_DTYPES_FLOAT, .expand = expand_determinant),
    GE_OP_DEF("_Determinant", .inputs = "x", .outputs = "y", .infer_shape = infer_determinant,
              .tiling = tile_determinant, .kernel = run_determinant),
    {0},
};
