/* Resizing: every mode is a table of taps for each axis. */
#include "ops/image/plane.h"
#include "ops/image/taps.h"
#include "ops/movement/layout.h"

#include <float.h>
#include <math.h>

/* These three follow the order of their names in read_method. A mode is also the radius of its filter. */
typedef enum { NEAREST, LINEAR, CUBIC } Mode;
typedef enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, CENTERED, CROP } Transform;
typedef enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, CEIL_IF_SHRINKING } NearestMode;

typedef struct {
    Mode mode;
    Transform transform;
    NearestMode nearest;
    double cubic_a, outside_value;
    bool excludes_outside, antialiases;
} Method;

/* `from` inputs make `to` outputs. The ratio is kept as two numbers so that whole positions come out exactly. */
typedef struct {
    const Method *method;
    int64_t length, outputs;
    double from, to;
    double crop_start, crop_end;
} AxisMap;

static void map_unchanged(const Method *method, const GEShape *shape, AxisMap *out_maps) {
    for (int axis = 0; axis < GE_MAX_RANK; axis++) {
        int64_t length = axis < shape->rank ? shape->dims[axis] : 1;
        out_maps[axis] = (AxisMap){method, length, length, 1, 1, 0, 1};
    }
}

static GEStatus set_size(GEContext *context, AxisMap *map, int64_t size) {
    REQUIRE(context, size >= 0, "a size must not be negative, but is %lld", (long long)size);
    map->outputs = size;
    map->from = (double)map->length;
    map->to = (double)size;
    return GE_SUCCESS;
}

/* The size is rounded down. */
static GEStatus set_scale(GEContext *context, AxisMap *map, double to, double from, double size) {
    REQUIRE(context, to > 0 && size <= INT32_MAX, "a scale must be positive and give at most %d elements, but is %g",
            INT32_MAX, to / from);
    map->outputs = (int64_t)size;
    map->from = from;
    map->to = to;
    return GE_SUCCESS;
}

static double source_position(const AxisMap *map, int64_t output) {
    double at = (double)output, last = (double)map->length - 1, exact_size = (double)map->length * map->to / map->from;
    double centre = (at + 0.5) * map->from / map->to, crop = map->crop_end - map->crop_start;
    switch (map->method->transform) {
    case HALF_PIXEL: return centre - 0.5;
    case SYMMETRIC: return (double)map->length / 2 * (1 - (double)map->outputs / exact_size) + centre - 0.5;
    case PYTORCH: return map->outputs > 1 ? centre - 0.5 : 0;
    case ALIGN_CORNERS: return map->outputs > 1 ? at * last / (exact_size - 1) : 0;
    case ASYMMETRIC: return at * map->from / map->to;
    case CENTERED: return centre;
    default: return map->crop_start * last + (map->outputs > 1 ? at * crop * last / (exact_size - 1) : crop * last / 2);
    }
}

/* Only a crop leaves the image by more than a pixel, and its outputs there are replaced. */
static double bounded_position(const AxisMap *map, int64_t output) {
    return fmin(fmax(source_position(map, output), -1), (double)map->length);
}

static int64_t find_nearest(const void *state, int64_t output, double *out_weights) {
    const AxisMap *map = state;
    double position = bounded_position(map, output);
    switch (map->method->nearest) {
    case PREFER_FLOOR: return (int64_t)ceil(position - 0.5);
    case PREFER_CEIL: return (int64_t)floor(position + 0.5);
    case FLOOR: return (int64_t)floor(position);
    case CEIL: return (int64_t)ceil(position);
    default: return (int64_t)(map->to < map->from ? ceil(position) : floor(position));
    }
}

/* Antialiasing stretches the filter by the factor that the axis shrinks by. */
static double filter_stretch(const AxisMap *map) { return map->method->antialiases ? fmax(map->from / map->to, 1) : 1; }

static int64_t filter_radius(const AxisMap *map) {
    return (int64_t)ceil((double)map->method->mode * filter_stretch(map));
}

static double filter_weight(const Method *method, double distance) {
    double a = method->cubic_a, d = fabs(distance);
    if (d >= (double)method->mode || d == 1) return 0;
    if (method->mode == LINEAR) return 1 - d;
    return d < 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

static int64_t weigh_neighbours(const void *state, int64_t output, double *out_weights) {
    const AxisMap *map = state;
    double position = bounded_position(map, output), stretch = filter_stretch(map), total = 0;
    int64_t taps = 2 * filter_radius(map), first = (int64_t)floor(position) - taps / 2 + 1;
    for (int64_t tap = 0; tap < taps; tap++) {
        bool is_left_out = map->method->excludes_outside && (first + tap < 0 || first + tap >= map->length);
        total += out_weights[tap] =
            is_left_out ? 0 : filter_weight(map->method, ((double)(first + tap) - position) / stretch);
    }
    for (int64_t tap = 0; tap < taps && total != 0; tap++) out_weights[tap] /= total;
    return first;
}

static GEValue *add_extrapolation(GEContext *context, GEValue *y, const AxisMap *map, int axis) {
    if (!y) return NULL;
    bool *is_inside = NEW(bool, (size_t)map->outputs);
    if (!is_inside) return ir_record(context->ir, GE_MEMALLOC_FAILED), NULL;
    for (int64_t output = 0; output < map->outputs; output++) {
        double position = source_position(map, output);
        is_inside[output] = position >= 0 && position <= (double)map->length - 1;
    }
    GEValue *mask = GEContextAddConst(context, &GE_DESC(GE_DT_BOOL, map->outputs), is_inside);
    memory_free(is_inside);
    return GE_APPLY(context, "SelectV2", add_along_axis(context, mask, axis, y->shape->rank), y,
                    add_scalar_like(context, y, map->method->outside_value));
}

/* Interpolated integers are rounded, and kept in range where a cubic overshoots. */
static GEValue *add_rounded(GEContext *context, GEValue *y, GEDataType dtype) {
    if (!y || !is_float(y) || dtype_in(dtype, GE_DTYPES_FLOAT)) return add_cast(context, y, dtype);
    bool is_signed = dtype_in(dtype, GE_DTYPES_SIGNED);
    double range = ldexp(1, 8 * (int)dtype_size(dtype) - is_signed);
    y = ELEMENT(context, MAX, ELEMENT(context, RINT, y), add_scalar_like(context, y, is_signed ? -range : 0));
    return add_cast(context, ELEMENT(context, MIN, y, add_scalar_like(context, y, floor(nextafter(range, 0)))), dtype);
}

static bool is_unchanged(const AxisMap *map) {
    return map->from == map->to && map->crop_start == 0 && map->crop_end == 1;
}

static GEStatus resize(GEContext *context, const Method *method, const AxisMap *maps, GEDataType result_dtype) {
    GEValue *x = input(context, 0);
    GEShape shape = *x->shape;
    for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = maps[axis].outputs;
    if (!GEShapeGetShapeSize(&shape)) return set_output_like(context, 0, add_zeros(context, result_dtype, &shape), 0);
    REQUIRE(context, x->elements, "the empty shape %s cannot be resized to %s", SHAPE_TEXT(x->shape),
            SHAPE_TEXT(&shape));

    GEDataType dtype = compute_dtype(x->dtype);
    if (method->mode != NEAREST && !dtype_in(dtype, GE_DTYPES_FLOAT))
        dtype = dtype_size(x->dtype) <= 2 ? GE_DT_FLOAT : GE_DT_DOUBLE;
    AxisTaps taps[GE_MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        const AxisMap *map = &maps[axis];
        if (!is_unchanged(map))
            TRY(add_taps(context, dtype, map->length, map->outputs, 2 * filter_radius(map),
                         method->mode == NEAREST ? find_nearest : weigh_neighbours, map, &taps[axis]));
    }
    GEValue *y = add_resampled(context, add_cast(context, x, dtype), taps);
    for (int axis = 0; axis < shape.rank; axis++)
        if (method->transform == CROP && taps[axis].first) y = add_extrapolation(context, y, &maps[axis], axis);
    return set_output_like(context, 0, add_rounded(context, y, result_dtype), 0);
}

/* ---- ResizeBilinearV2 and ResizeNearestNeighborV2 ---- */

static GEStatus expand_resize_v2(GEContext *context) {
    GEValue *x = input(context, 0);
    bool aligns_corners = GEContextGetBool(context, "align_corners");
    bool has_half_pixels = GEContextGetBool(context, "half_pixel_centers");
    REQUIRE(context, !aligns_corners || !has_half_pixels, "align_corners and half_pixel_centers exclude each other");
    Method method = {(Mode)variant_of(context), aligns_corners ? ALIGN_CORNERS : ASYMMETRIC,
                     aligns_corners ? PREFER_CEIL : FLOOR};
    if (has_half_pixels) method.transform = method.mode == NEAREST ? CENTERED : HALF_PIXEL;
    GEDataType dtype = method.mode == NEAREST ? x->dtype : (GEDataType)GEContextGetInt(context, "dtype");
    REQUIRE(context, method.mode == NEAREST || dtype_in(dtype, GE_DTYPES_NUMBER), "dtype must be a number type, not %s",
            GEDataTypeName(dtype));

    int height_axis;
    Integers size;
    TRY(find_height_axis(context, x->shape, "NHWC", &height_axis));
    TRY(read_integers(context, 1, &size));
    REQUIRE(context, size.count == 2, "size must hold a height and a width, not %zu entries", size.count);
    AxisMap maps[GE_MAX_RANK];
    map_unchanged(&method, x->shape, maps);
    for (int i = 0; i < 2; i++) TRY(set_size(context, &maps[height_axis + i], size.items[i]));
    return resize(context, &method, maps, dtype);
}

/* ---- Resize and Upsample, with ONNX's meaning ---- */

typedef struct {
    int count, axes[GE_MAX_RANK];
} AxisList;

static GEStatus read_axes(GEContext *context, AxisList *out_list) {
    int rank = input(context, 0)->shape->rank;
    Integers given = attr_integers(context, "axes");
    size_t count = given.count ? given.count : (size_t)rank;
    out_list->count = (int)count;
    return resolve_axis_list(context, given, count, rank, out_list->axes);
}

static bool is_given(const GEContext *context, size_t position) {
    return input(context, position) && input(context, position)->elements;
}

static GEStatus read_reals(GEContext *context, size_t position, const char *name, int count, double *out_reals) {
    const GETensor *tensor = GEContextGetInputTensor(context, position);
    TRY_ADDED(context);
    size_t given = tensor ? input(context, position)->elements : 0;
    REQUIRE(context, given == (size_t)count, "%s must have %d entries, not %zu", name, count, given);
    for (size_t i = 0; i < given; i++)
        out_reals[i] = element_get_real(input(context, position)->dtype, GETensorGetData(tensor), i);
    return GE_SUCCESS;
}

/* A float32 scale stands for any number that rounds to it: 0.7 lies just below 7 / 10, and still makes 7 of 10. */
static GEStatus apply_scale(GEContext *context, AxisMap *map, double scale) {
    double size = (double)map->length * scale, whole = rint(size);
    bool is_whole = whole >= 1 && whole < 1 / FLT_EPSILON && (float)size == (float)whole;
    return is_whole ? set_size(context, map, (int64_t)whole) : set_scale(context, map, scale, 1, size);
}

static GEStatus read_scales(GEContext *context, size_t position, const AxisList *list, AxisMap *maps) {
    double scales[GE_MAX_RANK];
    size_t count = 0;
    const float *listed = GEContextGetListFloat(context, "scales", &count);
    if (count == (size_t)list->count)
        for (size_t i = 0; i < count; i++) scales[i] = listed[i];
    else
        TRY(read_reals(context, position, "scales", list->count, scales));
    for (int i = 0; i < list->count; i++) TRY(apply_scale(context, &maps[list->axes[i]], scales[i]));
    return GE_SUCCESS;
}

static GEStatus read_sizes(GEContext *context, size_t position, const AxisList *list, AxisMap *maps) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    int policy = STRETCH;
    if (GEContextIsAttrSet(context, "keep_aspect_ratio_policy"))
        TRY(attr_choice(context, "keep_aspect_ratio_policy", CHOICES("stretch", "not_larger", "not_smaller"), &policy));
    Integers sizes;
    TRY(read_integers(context, position, &sizes));
    REQUIRE(context, sizes.count == (size_t)list->count, "sizes must have %d entries, not %zu", list->count,
            sizes.count);
    AxisMap chosen = {0};
    for (int i = 0; i < list->count; i++) {
        AxisMap *map = &maps[list->axes[i]];
        TRY(set_size(context, map, sizes.items[i]));
        if (!i || (map->to * chosen.from < chosen.to * map->from) == (policy == NOT_LARGER)) chosen = *map;
    }
    for (int i = 0; i < list->count && policy != STRETCH; i++) {
        AxisMap *map = &maps[list->axes[i]];
        TRY(set_scale(context, map, chosen.to, chosen.from, (double)map->length * chosen.to / chosen.from + 0.5));
    }
    return GE_SUCCESS;
}

static GEStatus read_crop(GEContext *context, size_t position, const AxisList *list, AxisMap *maps) {
    double roi[2 * GE_MAX_RANK];
    TRY(read_reals(context, position, "roi", 2 * list->count, roi));
    for (int i = 0; i < list->count; i++) {
        REQUIRE(context, isfinite(roi[i]) && isfinite(roi[list->count + i]), "roi must be finite");
        maps[list->axes[i]].crop_start = roi[i];
        maps[list->axes[i]].crop_end = roi[list->count + i];
    }
    return GE_SUCCESS;
}

static GEStatus read_method(GEContext *context, bool is_early, Method *out_method) {
    int mode, transform = ASYMMETRIC, nearest = CEIL_IF_SHRINKING;
    TRY(attr_choice(context, "mode", CHOICES("nearest", "linear", "cubic"), &mode));
    if (!is_early) {
        TRY(attr_choice(context, "coordinate_transformation_mode",
                        CHOICES("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
                        &transform));
        TRY(attr_choice(context, "nearest_mode", CHOICES("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
                        &nearest));
    }
    *out_method = (Method){(Mode)mode,
                           (Transform)transform,
                           (NearestMode)nearest,
                           GEContextGetFloat(context, "cubic_coeff_a"),
                           GEContextGetFloat(context, "extrapolation_value"),
                           GEContextGetInt(context, "exclude_outside"),
                           GEContextGetInt(context, "antialias")};
    return GE_SUCCESS;
}

enum { IS_UPSAMPLE = 1 };

/* Upsample, and Resize before opset 11, have only a mode and scales, which are their second input. */
static GEStatus expand_resize(GEContext *context) {
    enum { ROI = 1, SCALES, SIZES };
    bool is_early = variant_of(context) == IS_UPSAMPLE || opset_of(context) < 11;
    Method method;
    AxisList list;
    AxisMap maps[GE_MAX_RANK];
    TRY(read_method(context, is_early, &method));
    TRY(read_axes(context, &list));
    map_unchanged(&method, input(context, 0)->shape, maps);
    REQUIRE(context, is_early || is_given(context, SCALES) != is_given(context, SIZES),
            "exactly one of scales and sizes is needed");
    REQUIRE(context, !is_early || (!is_given(context, SCALES) && !is_given(context, SIZES)),
            "before opset 11 it takes two inputs");
    REQUIRE(context, !GEContextIsAttrSet(context, "scales") || !is_given(context, 1),
            "scales must be an attribute or an input, not both");
    TRY(is_given(context, SIZES) ? read_sizes(context, SIZES, &list, maps)
                                 : read_scales(context, is_early ? 1 : SCALES, &list, maps));
    if (method.transform == CROP) TRY(read_crop(context, ROI, &list, maps));
    return resize(context, &method, maps, input(context, 0)->dtype);
}

#define CORNER_ATTRS "align_corners: Bool = false, half_pixel_centers: Bool = false, "
#define RESIZE_ATTRS                                                                                                   \
    "coordinate_transformation_mode: String = \"half_pixel\", cubic_coeff_a: Float = -0.75, "                          \
    "exclude_outside: Int = 0, extrapolation_value: Float = 0, mode: String = \"nearest\", "                           \
    "nearest_mode: String = \"round_prefer_floor\""
#define RESIZE(type, ...)                                                                                              \
    GE_OP_DEF(type, .inputs = "x, roi?, scales?, sizes?", .outputs = "y", .value_inputs = "roi, scales, sizes",        \
              .dtypes = GE_DTYPES_ALL, .expand = expand_resize, __VA_ARGS__)

const GEOpDef resize_ops[] = {
    GE_OP_DEF("ResizeBilinearV2", .summary = "Resizes images by linear interpolation.", .inputs = "x, size",
              .outputs = "y", .attrs = CORNER_ATTRS "dtype: Type = DT_FLOAT, scales: ListFloat = [0, 0]",
              .value_inputs = "size", .dtypes = GE_DTYPES_NUMBER, .variant = LINEAR, .expand = expand_resize_v2),
    GE_OP_DEF("ResizeNearestNeighborV2", .summary = "Resizes images by taking the nearest pixel.", .inputs = "x, size",
              .outputs = "y", .attrs = CORNER_ATTRS "scales: ListFloat = [0, 0]", .value_inputs = "size",
              .dtypes = GE_DTYPES_ALL, .variant = NEAREST, .expand = expand_resize_v2),
    RESIZE("Resize", .summary = "Resizes any axes by the nearest element, or by linear or cubic interpolation.",
           .attrs = RESIZE_ATTRS),
    RESIZE("OnnxResize", .summary = "ONNX Resize: nearest, linear or cubic, with antialiasing and cropping.",
           .attrs =
               RESIZE_ATTRS ", antialias: Int = 0, axes: ListInt?, keep_aspect_ratio_policy: String = \"stretch\""),
    GE_OP_DEF("OnnxUpsample", .summary = "ONNX Upsample: the forerunner of Resize.", .inputs = "X, scales?",
              .outputs = "Y", .attrs = "mode: String = \"nearest\", scales: ListFloat?", .value_inputs = "scales",
              .dtypes = GE_DTYPES_ALL, .variant = IS_UPSAMPLE, .expand = expand_resize),
    {0}};
