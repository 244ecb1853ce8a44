/* ONNX's DeformConv: samples for each tap of each output, then a matrix product. */
#include "ops/conv/lowering.h"
#include "ops/onnx/sampling.h"

enum { X, FILTER, OFFSETS, BIAS, MASK };

/* Gives the result's spatial dims, and where along each axis each tap of each output lies, as [taps * outputs, 1]. */
static GEStatus place_taps(GEContext *context, GEShape *y, GEValue **out_places) {
    int axes = MIN(y->rank - 2, MAX_AXES);
    int64_t strides[MAX_AXES] = {1, 1, 1}, dilations[MAX_AXES] = {1, 1, 1}, pads[2 * MAX_AXES] = {0};
    if (GEContextIsAttrSet(context, "strides")) TRY(read_settings_list(context, "strides", (size_t)axes, 1, strides));
    if (GEContextIsAttrSet(context, "dilations"))
        TRY(read_settings_list(context, "dilations", (size_t)axes, 1, dilations));
    if (GEContextIsAttrSet(context, "pads")) TRY(read_settings_list(context, "pads", 2 * (size_t)axes, 0, pads));
    GEShape both = {2 * axes};
    for (int axis = 0; axis < axes; axis++) {
        int64_t taps = both.dims[axis] = dim_of(input(context, FILTER), axis + 2);
        int64_t padded = dim_of(input(context, X), axis + 2) + pads[axis] + pads[axes + axis];
        REQUIRE(context, padded > 0 && taps > 0 && taps - 1 <= (padded - 1) / dilations[axis],
                "the filter does not fit the padded input");
        y->dims[axis + 2] = both.dims[axes + axis] = (padded - 1 - (taps - 1) * dilations[axis]) / strides[axis] + 1;
    }
    for (int axis = 0; axis < axes; axis++) {
        GEValue *taps = add_sequence(context, -pads[axis], dilations[axis], both.dims[axis]);
        GEValue *starts = add_sequence(context, 0, strides[axis], both.dims[axes + axis]);
        GEValue *places = GE_APPLY(context, "Add", add_along_axis(context, taps, axis, both.rank),
                                   add_along_axis(context, starts, axes + axis, both.rank));
        out_places[axis] = RESHAPE(context, add_broadcast(context, places, &both), GEShapeGetShapeSize(&both), 1);
    }
    return context->ir->status;
}

static GEStatus expand_deform_conv(GEContext *context) {
    GEValue *x = input(context, X), *filter = input(context, FILTER), *positions[MAX_AXES] = {0};
    TRY(check_sampled_images(context, x->shape));
    int axes = x->shape->rank - 2;
    int64_t batch = dim_of(x, 0), channels = dim_of(x, 1);
    int64_t groups = GEContextGetInt(context, "group"), parts = GEContextGetInt(context, "offset_group");
    REQUIRE(context, groups > 0 && parts > 0 && parts <= channels && channels % groups == 0 && channels % parts == 0,
            "group and offset_group must divide the %lld channels", (long long)channels);
    REQUIRE(context,
            filter->shape->rank == axes + 2 && filter->elements && dim_of(filter, 0) % groups == 0 &&
                dim_of(filter, 1) == channels / groups,
            "the filter %s does not suit the input %s in %lld groups", SHAPE_TEXT(filter->shape), SHAPE_TEXT(x->shape),
            (long long)groups);
    GEShape shape = *x->shape, images = *x->shape;
    TRY(place_taps(context, &shape, positions));
    int64_t taps = (int64_t)shape_product(filter->shape, 2, axes + 2),
            outputs = (int64_t)shape_product(&shape, 2, axes + 2);
    shape.dims[1] = parts * taps;
    TRY(require_shape(context, MASK, &shape));
    shape.dims[1] *= axes;
    TRY(require_shape(context, OFFSETS, &shape));
    shape.dims[1] = dim_of(filter, 0);
    TRY(require_shape(context, BIAS, &GE_SHAPE(shape.dims[1])));

    /* Each group of channels that shares its offsets is an image of its own. */
    images.dims[0] *= parts;
    images.dims[1] /= parts;
    GEShape points = GE_SHAPE(batch * parts, taps * outputs, 1);
    GEValue *offsets =
        RESHAPE(context, add_widened(context, input(context, OFFSETS)), batch * parts, taps, axes, outputs);
    for (int axis = 0; axis < axes; axis++)
        positions[axis] = GE_APPLY(context, "Add", positions[axis],
                                   add_reshape(context, add_axis_slice(context, offsets, 2, axis, 1), &points));
    GEValue *samples = add_samples(context, &(Sampler){LINEAR, OUTSIDE_ZERO},
                                   add_reshape(context, add_widened(context, x), &images), positions);
    if (input(context, MASK))
        samples = GE_APPLY(context, "Mul", samples, add_reshape(context, input(context, MASK), &points));

    int64_t depth = channels / groups * taps;
    GEValue *y = add_matmul(context, RESHAPE(context, filter, groups, shape.dims[1] / groups, depth),
                            RESHAPE(context, PERMUTE(context, samples, 0, 2, 1), batch, groups, depth, outputs));
    y = add_reshape(context, y, &shape);
    if (input(context, BIAS))
        y = GE_APPLY(context, "Add", y, add_along_axis(context, input(context, BIAS), 1, shape.rank));
    return set_output_in_input_dtype(context, 0, y);
}

const GEOpDef onnx_deform_conv_ops[] = {
    GE_OP_DEF("OnnxDeformConv",
              .summary = "ONNX DeformConv: a convolution whose taps are moved by offsets, and weighted by a mask.",
              .inputs = "x, w, offset, b?, mask?", .outputs = "y",
              .attrs = "dilations: ListInt?, group: Int = 1, kernel_shape: ListInt?, offset_group: Int = 1, "
                       "pads: ListInt?, strides: ListInt?",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_deform_conv),
    {0},
};
