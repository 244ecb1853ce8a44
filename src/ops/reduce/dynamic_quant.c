/* Symmetric int8 quantisation with a scale for each row. */
#include "ops/reduce/reduction.h"

/* group_index holds the row at which each expert's rows end, so a row's expert is the number of ends up to it. */
static GEValue *add_expert_scales(GEContext *context, GEValue *scales, GEValue *ends, const GEShape *shape) {
    int64_t rows = (int64_t)shape_product(shape, 0, shape->rank - 1);
    GEValue *row = add_along_axis(context, add_counting(context, GE_DT_INT64, rows), 0, 2);
    GEValue *has_ended = GE_APPLY(context, "LessEqual", add_cast(context, add_flat(context, ends), GE_DT_INT64), row);
    GEValue *experts = add_reduction(context, add_cast(context, has_ended, GE_DT_INT32), FOLD_SUM, axis_bit(1));
    return add_reshape(context, GE_APPLY(context, "GatherV2", scales, experts, add_integer(context, 0)), shape);
}

static GEStatus expand_dynamic_quant(GEContext *context) {
    GEValue *x = input(context, 0), *smooth = input(context, 1), *ends = input(context, 2);
    const GEShape *shape = x->shape;
    int last = shape->rank - 1;
    int64_t dst_type = GEContextGetInt(context, "dst_type");
    REQUIRE(context, last >= 0, "x must not be a scalar");
    REQUIRE(context, dst_type == GE_DT_INT8, "dst_type must be 2 (int8), not %lld", (long long)dst_type);
    REQUIRE(context, smooth || !ends, "group_index needs smooth_scales");
    x = add_widened(context, x);
    if (smooth) {
        GEShape wanted = ends ? GE_SHAPE((int64_t)ends->elements, shape->dims[last]) : GE_SHAPE(shape->dims[last]);
        REQUIRE(context, GEShapeEqual(smooth->shape, &wanted), "smooth_scales must have shape %s, not %s",
                SHAPE_TEXT(&wanted), SHAPE_TEXT(smooth->shape));
        smooth = add_cast(context, smooth, compute_dtype(input(context, 0)->dtype));
        x = ELEMENT(context, MUL, x, ends ? add_expert_scales(context, smooth, ends, shape) : smooth);
    }
    GEValue *peak = add_reduction(context, ELEMENT(context, ABS, x), FOLD_MAX, axis_bit(last));
    GEValue *scale = ELEMENT(context, DIV, peak, add_scalar_like(context, x, INT8_MAX));
    TRY(GEContextSetOutput(context, 0,
                           add_cast(context, ELEMENT(context, RINT, ELEMENT(context, DIV, x, scale)), GE_DT_INT8)));
    return GEContextSetOutput(context, 1,
                              add_without_axes(context, add_cast(context, scale, GE_DT_FLOAT), axis_bit(last)));
}

const GEOpDef dynamic_quant_ops[] = {
    GE_OP_DEF("DynamicQuant",
              .summary = "Rounds each row to int8, with the scale that maps its largest magnitude to 127.",
              .inputs = "x, smooth_scales?, group_index?", .outputs = "y, scale", .attrs = "dst_type: Int = 2",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_dynamic_quant),
    {0}};
