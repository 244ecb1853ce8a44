/* ONNX's GridSample, and AffineGrid, which makes its grid. */
#include "ops/onnx/sampling.h"

#include <math.h>

/* The centres of `count` cells on the way from -1 to 1. */
static GEValue *add_coordinates(GEContext *context, int64_t count, bool align_corners) {
    double cells = (double)count, step = align_corners ? 2 / MAX(cells - 1, 1) : 2 / cells;
    return add_affine(context, add_counting(context, GE_DT_DOUBLE, count), step, align_corners ? -1 : step / 2 - 1);
}

static GEStatus expand_affine_grid(GEContext *context) {
    GEValue *theta = add_widened(context, input(context, 0));
    Integers size;
    TRY(read_integers(context, 1, &size));
    REQUIRE(context, size.count == 4 || size.count == 5, "size must have 4 or 5 entries, got %zu", size.count);
    int space = (int)size.count - 2, rank = space + 2;
    GEShape wanted = GE_SHAPE(size.items[0], space, space + 1), column = {rank, {size.items[0], 1, 1, 1, 1}};
    REQUIRE(context, GEShapeEqual(theta->shape, &wanted), "theta must be %s, got %s", SHAPE_TEXT(&wanted),
            SHAPE_TEXT(theta->shape));
    int64_t strides[GE_MAX_RANK] = {(int64_t)space * (space + 1)};
    column.dims[rank - 1] = space;
    strides[rank - 1] = space + 1;

    GEValue *grid = add_strided(context, theta, &column, strides, space);
    for (int axis = 1; axis <= space; axis++) {
        int64_t count = size.items[axis + 1];
        REQUIRE(context, count >= 0, "size must not be negative, got %lld", (long long)count);
        GEValue *coordinates = add_coordinates(context, count, GEContextGetInt(context, "align_corners"));
        coordinates = add_along_axis(context, add_cast(context, coordinates, theta->dtype), axis, rank);
        /* Theta's first column goes with the last axis. */
        GEValue *weights = add_strided(context, theta, &column, strides, space - axis);
        grid = GE_APPLY(context, "Add", grid, GE_APPLY(context, "Mul", weights, coordinates));
    }
    return set_output_in_input_dtype(context, 0, grid);
}

/* ---- Sampling: a weighted sum of gathered pixels, each a row of channels ---- */

enum { MAX_TAPS = 4 };

/* One pixel for each point. Members that are NULL stand for a weight of 1 and for "always". */
typedef struct {
    GEValue *index, *weight, *is_inside;
} Tap;

static GEValue *combined(GEContext *context, const char *type, GEValue *a, GEValue *b) {
    return a && b ? GE_APPLY(context, type, a, b) : a ? a : b;
}

/* Keys's cubic, for distances up to 1 or from 1 to 2. */
static GEValue *cubic_weight(GEContext *context, GEValue *distance, bool is_near) {
    const double a = -0.75;
    const double *terms = is_near ? (const double[]){a + 2, -a - 3, 0, 1} : (const double[]){a, -5 * a, 8 * a, -4 * a};
    GEValue *sum = add_affine(context, distance, terms[0], terms[1]);
    for (int i = 2; i < 4; i++) sum = with_scalar(context, "Add", GE_APPLY(context, "Mul", sum, distance), terms[i]);
    return sum;
}

/* Tap `number` of the points at `position` along an axis of `length` pixels. */
static Tap axis_tap(GEContext *context, const Sampler *sampler, GEValue *position, double length, int number) {
    int step = number - (sampler->interpolation == CUBIC);
    GEValue *pixel = GE_APPLY(context, sampler->interpolation == NEAREST ? "Rint" : "Floor", position);
    GEValue *fraction = GE_APPLY(context, "Sub", position, pixel);
    GEValue *distance = add_affine(context, fraction, step > 0 ? -1 : 1, fabs((double)step));
    Tap tap = {0};
    if (sampler->interpolation == LINEAR) tap.weight = add_affine(context, distance, -1, 1);
    if (sampler->interpolation == CUBIC) tap.weight = cubic_weight(context, distance, step == 0 || step == 1);

    pixel = with_scalar(context, "Add", pixel, step);
    if (sampler->outside == OUTSIDE_REFLECTION && length > 1) {
        double period = 2 * (length - sampler->align_corners);
        pixel = with_scalar(context, "FloorMod", pixel, period);
        pixel = GE_APPLY(context, "Minimum", pixel, add_affine(context, pixel, -1, period - !sampler->align_corners));
    }
    GEValue *inside = with_scalar(context, "Minimum", with_scalar(context, "Maximum", pixel, 0), length - 1);
    if (sampler->outside == OUTSIDE_ZERO) tap.is_inside = GE_APPLY(context, "Equal", inside, pixel);
    tap.index = add_cast(context, inside, GE_DT_INT64);
    return tap;
}

GEValue *add_samples(GEContext *context, const Sampler *sampler, GEValue *x, GEValue *const *positions) {
    if (context->ir->status) return NULL;
    int axes = x->shape->rank - 2, taps_per_axis = 1 << sampler->interpolation;
    int64_t batch = dim_of(x, 0), channels = dim_of(x, 1), channels_last[MAX_AXES + 2] = {0};
    REQUIRE_OR_NULL(context, shape_product(x->shape, 2, axes + 2), "the images %s have no pixels",
                    SHAPE_TEXT(x->shape));
    Tap taps[MAX_AXES][MAX_TAPS] = {0};
    int combinations = 1;
    for (int axis = 0; axis < axes; axis++, combinations *= taps_per_axis) {
        channels_last[axis + 1] = axis + 2;
        for (int i = 0; i < taps_per_axis; i++)
            taps[axis][i] = axis_tap(context, sampler, positions[axis], (double)dim_of(x, axis + 2), i);
    }
    channels_last[axes + 1] = 1;
    GEValue *pixels = add_permute(context, x, channels_last), *sum = NULL;
    pixels = RESHAPE(context, pixels, batch * (int64_t)shape_product(x->shape, 2, axes + 2), channels);
    for (int combination = 0; combination < combinations; combination++) {
        Tap joint = {add_along_axis(context, add_sequence(context, 0, 1, batch), 0, 3)};
        for (int axis = 0, rest = combination; axis < axes; axis++, rest /= taps_per_axis) {
            const Tap *tap = &taps[axis][rest % taps_per_axis];
            GEValue *start = GE_APPLY(context, "Mul", joint.index, add_integer(context, dim_of(x, axis + 2)));
            joint =
                (Tap){GE_APPLY(context, "Add", start, tap->index), combined(context, "Mul", joint.weight, tap->weight),
                      combined(context, "LogicalAnd", joint.is_inside, tap->is_inside)};
        }
        GEValue *term =
            GE_APPLY(context, "GatherV2", pixels, RESHAPE(context, joint.index, batch, dim_of(positions[0], 1)),
                     add_integer(context, 0));
        term = combined(context, "Mul", term, joint.weight);
        if (joint.is_inside)
            term = GE_APPLY(context, "SelectV2", joint.is_inside, term, add_scalar_like(context, x, 0));
        sum = combined(context, "Add", sum, term);
    }
    return sum;
}

GEStatus check_sampled_images(GEContext *context, const GEShape *shape) {
    REQUIRE(context, shape->rank > 2 && shape->rank <= MAX_AXES + 2,
            "the input must have 1 to %d spatial axes, but is %s", MAX_AXES, SHAPE_TEXT(shape));
    return GE_SUCCESS;
}

/* From -1 and 1 at the image's edges to pixels. */
static GEValue *to_pixels(GEContext *context, const Sampler *sampler, GEValue *coordinate, double length) {
    double span = length - sampler->align_corners;
    return add_affine(context, with_scalar(context, "Add", coordinate, 1), span / 2, sampler->align_corners ? 0 : -0.5);
}

static GEStatus expand_grid_sample(GEContext *context) {
    GEValue *x = add_widened(context, input(context, 0)), *grid = add_widened(context, input(context, 1));
    TRY_ADDED(context);
    TRY(check_sampled_images(context, x->shape));
    TRY(require_dtype(context, 1, GE_DTYPES_FLOAT));
    int rank = x->shape->rank, axes = rank - 2, mode, outside;
    REQUIRE(context, grid->shape->rank == rank && dim_of(grid, 0) == dim_of(x, 0) && dim_of(grid, -1) == axes,
            "for the input %s the grid must be [%lld, ..., %d] of the same rank, got %s", SHAPE_TEXT(x->shape),
            (long long)dim_of(x, 0), axes, SHAPE_TEXT(grid->shape));
    TRY(attr_choice(context, "mode", CHOICES("nearest", "linear", "cubic", "bilinear", "bicubic"), &mode));
    TRY(attr_choice(context, "padding_mode", CHOICES("zeros", "border", "reflection"), &outside));
    if (mode > CUBIC) mode -= CUBIC; /* the names before opset 20 */
    Sampler sampler = {(Interpolation)mode, (Outside)outside, GEContextGetInt(context, "align_corners")};

    GEValue *points = RESHAPE(context, grid, dim_of(x, 0), (int64_t)shape_product(grid->shape, 1, rank - 1), axes),
            *positions[MAX_AXES] = {0};
    GEShape shape = *grid->shape;
    int64_t channels_first[MAX_AXES + 2] = {0, rank - 1};
    for (int axis = 0; axis < axes; axis++) { /* a point lists its last axis first */
        positions[axis] = to_pixels(context, &sampler, add_axis_slice(context, points, 2, axes - 1 - axis, 1),
                                    (double)dim_of(x, axis + 2));
        channels_first[axis + 2] = axis + 1;
    }
    shape.dims[rank - 1] = dim_of(x, 1);
    GEValue *samples = add_reshape(context, add_samples(context, &sampler, x, positions), &shape);
    return set_output_in_input_dtype(context, 0, add_permute(context, samples, channels_first));
}

const GEOpDef onnx_sampling_ops[] = {
    GE_OP_DEF("OnnxAffineGrid",
              .summary = "ONNX AffineGrid: the sampling grid that affine matrices give, in two or three dimensions.",
              .inputs = "theta, size", .outputs = "grid", .attrs = "align_corners: Int = 0", .value_inputs = "size",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_affine_grid),
    GE_OP_DEF("OnnxGridSample",
              .summary = "ONNX GridSample: samples images at the points of a grid, along one to three axes.",
              .inputs = "x, grid", .outputs = "y",
              .attrs = "align_corners: Int = 0, mode: String = \"linear\", padding_mode: String = \"zeros\"",
              .dtypes = GE_DTYPES_FLOAT, .expand = expand_grid_sample),
    {0},
};
