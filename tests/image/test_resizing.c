/* Resizing against the formulas, one axis at a time. */
#include "../reduce/support.h"

#include <string.h>

typedef struct {
    GEShape output;
    int radius; /* 0 takes the nearest, 1 is linear and 2 cubic */
    bool aligns_corners, has_half_pixels, antialiases;
} Resizing;

static Real filter(int radius, Real distance) {
    Real d = fabsl(distance), a = -0.75L;
    if (radius == 1) return fmaxl(1 - d, 0);
    return d <= 1  ? (a + 2) * d * d * d - (a + 3) * d * d + 1
           : d < 2 ? a * d * d * d - 5 * a * d * d + 8 * a * d - 4 * a
                   : 0;
}

static Real sample(const Resizing *how, const Array *x, int axis, int64_t *index) {
    Real length = (Real)x->shape.dims[axis], size = (Real)how->output.dims[axis],
         half = how->has_half_pixels ? 0.5L : 0;
    Real at = !how->aligns_corners ? ((Real)index[axis] + half) * length / size
              : size > 1           ? (Real)index[axis] * (length - 1) / (size - 1)
                                   : 0;
    if (!how->radius) {
        index[axis] = (int64_t)(how->aligns_corners ? roundl(at) : at);
        return x->values[ravel(&x->shape, index)];
    }
    Real stretch = how->antialiases ? fmaxl(length / size, 1) : 1, sum = 0, total = 0;
    for (int64_t i = (int64_t)(at - 2 * stretch) - 2; (Real)i <= at + 2 * stretch; i++) {
        Real weight = filter(how->radius, ((Real)i - at + half) / stretch);
        index[axis] = (int64_t)fminl(fmaxl((Real)i, 0), length - 1);
        if (weight != 0) sum += weight * x->values[ravel(&x->shape, index)];
        total += weight;
    }
    return sum / total;
}

static void resize(const Case *test, const Array *inputs, Array *outputs) {
    const Resizing *how = test->user;
    Array x = inputs[0];
    for (int axis = 0; axis < x.shape.rank; axis++) {
        GEShape shape = x.shape;
        shape.dims[axis] = how->output.dims[axis];
        Array y = array_new(strstr(test->type, "Bilinear") ? GE_DT_FLOAT : x.dtype, shape);
        for (size_t i = 0; i < y.count; i++) {
            int64_t index[GE_MAX_RANK];
            unravel(&shape, i, index);
            y.values[i] = sample(how, &x, axis, index);
        }
        if (axis) array_free(&x);
        x = y;
    }
    outputs[0] = x;
}

static int64_t random_size(int64_t length) { return chance(3) ? 2 * length : random_integer(1, 2 * length + 3); }

static void images_match_in_both_layouts(void **state) {
    random_seed(1);
    for (int trial = 0; trial < 160; trial++) {
        CaseInput x = fed(PICK(number_dtypes), shape_around_vectors(4, 1500));
        Resizing how = {x.desc.shape, trial % 2, chance(3)};
        how.has_half_pixels = !how.aligns_corners && chance(2);
        x.desc.format = chance(2) ? GE_FORMAT_NCHW : GE_FORMAT_ND;
        x.has_specials = chance(4) && (!how.radius || is_float(x.desc.dtype));
        int64_t *size = how.output.dims + (x.desc.format == GE_FORMAT_NCHW ? 2 : 1);
        for (int i = 0; i < 2; i++) size[i] = random_size(size[i]);
        check_case(&(Case){
            how.radius ? "ResizeBilinearV2" : "ResizeNearestNeighborV2",
            {x, CONST_LIST(GE_DT_INT32, size[0], size[1])},
            GE_ATTRS(GE_BOOL("align_corners", how.aligns_corners), GE_BOOL("half_pixel_centers", how.has_half_pixels)),
            .reference = resize,
            .user = &how});
    }
}

static void any_axes_match(void **state) {
    random_seed(2);
    for (int trial = 0; trial < 100; trial++) {
        int rank = (int)random_integer(1, 5);
        CaseInput x = fed(PICK(float_dtypes), shape_around_vectors(rank, 1000));
        Resizing how = {x.desc.shape, 1 + trial % 2, false, true, chance(2)};
        Real sizes[GE_MAX_RANK];
        for (int axis = 0; axis < rank; axis++) {
            if (chance(2)) how.output.dims[axis] = random_size(how.output.dims[axis]);
            sizes[axis] = (Real)how.output.dims[axis];
        }
        check_case(&(Case){
            "OnnxResize",
            {x, OMITTED, OMITTED, const_list(GE_DT_INT64, sizes, (size_t)rank)},
            GE_ATTRS(GE_STRING("mode", how.radius == 1 ? "linear" : "cubic"), GE_INT("antialias", how.antialiases)),
            .reference = resize,
            .user = &how,
            .build = chance(2) ? build_after_transpose : NULL});
    }
    CHECK_CASES({"Resize",
                 {FED(GE_DT_FLOAT, 2, 5, 61, 67), OMITTED, CONST_LIST(GE_DT_FLOAT, 1, 1, 2, 3)},
                 GE_ATTRS(GE_STRING("mode", "linear")),
                 .reference = resize,
                 .user = &(Resizing){GE_SHAPE(2, 5, 122, 201), 1, false, true}},
                {"Resize",
                 {FED(GE_DT_FLOAT, 0, 3), OMITTED, CONST_LIST(GE_DT_FLOAT, 1, 2)},
                 .reference = resize,
                 .user = &(Resizing){GE_SHAPE(0, 6)}});
}

static void build_permuted(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GEOperator *x = GEGraphAddNode(graph, "Transpose", NULL,
                                   GE_OPERATORS(inputs[0], add_int_list(graph, (int64_t[]){0, 3, 1, 2}, 4)), NULL);
    GEGraphAddOutput(graph, GEGraphAddNode(graph, "Resize", NULL, GE_OPERATORS(x, NULL, inputs[1]), test->attrs), 0,
                     NULL);
}

static void resize_permuted(const Case *test, const Array *inputs, Array *outputs) {
    Array planar = transposed(inputs, REALS(0, 3, 1, 2));
    resize(test, &planar, outputs);
    array_free(&planar);
}

static void enlarging_may_follow_its_permutation(void **state) {
    CHECK_CASES({"Resize",
                 {FED(GE_DT_FLOAT, 2, 5, 7, 21), CONST_LIST(GE_DT_FLOAT, 1, 1, 3, 4)},
                 GE_ATTRS(GE_STRING("mode", "linear")),
                 .reference = resize_permuted,
                 .build = build_permuted,
                 .user = &(Resizing){GE_SHAPE(2, 21, 15, 28), 1, false, true},
                 .max_steps = 2});
}

static void integers_round_and_crops_extrapolate(void **state) {
    CaseInput step = {GE_DESC(GE_DT_UINT8, 2), .values = REALS(0, 255)}, four = CONST_LIST(GE_DT_INT64, 4);
    CHECK_CASES(
        {"Resize",
         {step, OMITTED, OMITTED, four},
         GE_ATTRS(GE_STRING("mode", "cubic")),
         EXPECT(RESULT(GE_DESC(GE_DT_UINT8, 4), 0, 58, 197, 255))},
        {"Resize",
         {step, CONST_LIST(GE_DT_FLOAT, 1.5, 0), OMITTED, four},
         GE_ATTRS(GE_STRING("mode", "linear"), GE_STRING("coordinate_transformation_mode", "tf_crop_and_resize"),
                  GE_FLOAT("extrapolation_value", 7)),
         EXPECT(RESULT(GE_DESC(GE_DT_UINT8, 4), 7, 255, 128, 0))});
}

static void scales_give_the_sizes_that_they_stand_for(void **state) {
    check_case(
        &(Case){"Resize",
                {GIVEN(F32(10), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9), OMITTED, CONST_LIST(GE_DT_FLOAT, 0.7)},
                GE_ATTRS(GE_STRING("coordinate_transformation_mode", "asymmetric"), GE_STRING("nearest_mode", "floor")),
                EXPECT(RESULT(F32(7), 0, 1, 2, 4, 5, 7, 8))});
}

static void strong_shrinking_matches(void **state) {
    for (int round = 0; round < 4; round++)
        check_case(&(Case){
            "OnnxResize",
            {FED(round % 2 ? GE_DT_DOUBLE : GE_DT_FLOAT, 5, 4001), OMITTED, OMITTED, CONST_LIST(GE_DT_INT64, 5, 19)},
            GE_ATTRS(GE_STRING("mode", "linear"), GE_INT("antialias", round / 2)),
            .reference = resize,
            .user = &(Resizing){GE_SHAPE(5, 19), 1, false, true, round / 2}});
}

static void bad_arguments_are_explained(void **state) {
    CaseInput x = FED(GE_DT_FLOAT, 1, 2, 2, 1), line = FED(GE_DT_FLOAT, 4), two = CONST_LIST(GE_DT_FLOAT, 2);
    CHECK_CASES(
        {"ResizeBilinearV2", {x, CONST_LIST(GE_DT_INT32, 4)}, .error = "a height and a width"},
        {"ResizeBilinearV2", {x, CONST_LIST(GE_DT_INT32, 4, -1)}, .error = "must not be negative"},
        {"ResizeBilinearV2", {x, CONST_LIST(GE_DT_INT64, 4, 1e12)}, .error = "past the limits"},
        {"ResizeNearestNeighborV2",
         {x, CONST_LIST(GE_DT_INT32, 4, 4)},
         GE_ATTRS(GE_BOOL("align_corners", true), GE_BOOL("half_pixel_centers", true)),
         .error = "exclude each other"},
        {"Resize", {line}, .error = "exactly one of scales and sizes"},
        {"Resize", {x, OMITTED, two}, .error = "scales must have 4 entries, not 1"},
        {"Resize", {line, OMITTED, CONST_LIST(GE_DT_FLOAT, NAN)}, .error = "a scale must be positive"},
        {"Resize", {line, OMITTED, two}, GE_ATTRS(GE_STRING("mode", "area")), .error = "area"},
        {"Resize", {FED(GE_DT_FLOAT, 0), OMITTED, OMITTED, CONST_LIST(GE_DT_INT64, 2)}, .error = "cannot be resized"});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(images_match_in_both_layouts),
                                       cmocka_unit_test(any_axes_match),
                                       cmocka_unit_test(enlarging_may_follow_its_permutation),
                                       cmocka_unit_test(integers_round_and_crops_extrapolate),
                                       cmocka_unit_test(scales_give_the_sizes_that_they_stand_for),
                                       cmocka_unit_test(strong_shrinking_matches),
                                       cmocka_unit_test(bad_arguments_are_explained)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
