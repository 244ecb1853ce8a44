/* Pooling and its gradients against a plain walk over each window. */
#include "../reduce/support.h"

#include <string.h>

/* A window for each axis; those of the batch and the channels have one cell. */
typedef struct {
    GEShape input, output, sizes;
    int64_t strides[5], dilations[5], before[5], after[5];
    int channel_axis;
    bool counts_padding;
} Geometry;

typedef struct {
    Real sum, squares, maximum;
    size_t position, inside, padded; /* of the first maximum; the cells on the image, and on it or its padding */
    size_t cells[5 * 5 * 5];
} Tally;

static Tally tally(const Geometry *g, const Array *x, size_t window) {
    Tally t = {.maximum = -INFINITY};
    int64_t at[GE_MAX_RANK], cell[GE_MAX_RANK];
    unravel(&g->output, window, at);
    for (size_t k = 0; k < (size_t)GEShapeGetShapeSize(&g->sizes); k++) {
        bool is_inside = true, is_padded = true;
        unravel(&g->sizes, k, cell);
        for (int axis = 0; axis < g->input.rank; axis++) {
            cell[axis] = at[axis] * g->strides[axis] + cell[axis] * g->dilations[axis] - g->before[axis];
            is_inside &= cell[axis] >= 0 && cell[axis] < g->input.dims[axis];
            is_padded &= cell[axis] < g->input.dims[axis] + g->after[axis];
        }
        t.padded += is_padded;
        if (!is_inside) continue;
        size_t position = ravel(&g->input, cell);
        Real value = x ? x->values[position] : 0;
        if (!t.inside || value > t.maximum || (isnan(value) && !isnan(t.maximum)))
            t.maximum = value, t.position = position;
        t.cells[t.inside++] = position;
        t.sum += value;
        t.squares += value * value;
    }
    return t;
}

static Real divisor_of(const Case *test, const Tally *t) {
    const Geometry *g = test->user;
    return fmaxl((Real)int_attr(test, "divisor_override", (int64_t)(g->counts_padding ? t->padded : t->inside)), 1);
}

static void pool(const Case *test, const Array *inputs, Array *outputs) {
    const Geometry *g = test->user;
    outputs[0] = array_new(inputs->dtype, g->output);
    if (!strcmp(test->type, "OnnxMaxPool")) outputs[1] = array_new(GE_DT_INT64, g->output);
    for (size_t i = 0; i < outputs->count; i++) {
        Tally t = tally(g, inputs, i);
        outputs->values[i] = strstr(test->type, "Max")  ? t.maximum
                             : strstr(test->type, "Lp") ? sqrtl(t.squares)
                                                        : t.sum / divisor_of(test, &t);
        if (outputs[1].values) outputs[1].values[i] = (Real)t.position;
    }
}

static void pool_gradient(const Case *test, const Array *inputs, Array *outputs) {
    const Geometry *g = test->user;
    bool is_max = strstr(test->type, "Max");
    const Array *gradient = &inputs[is_max ? 2 : 1];
    outputs[0] = array_new(gradient->dtype, g->input);
    for (size_t i = 0; i < gradient->count; i++) {
        Tally t = tally(g, is_max ? inputs : NULL, i);
        if (is_max) outputs->values[t.position] += gradient->values[i];
        for (size_t k = 0; !is_max && k < t.inside; k++)
            outputs->values[t.cells[k]] += gradient->values[i] / divisor_of(test, &t);
    }
}

typedef enum { VALID, SAME, FLOOR, CEIL, CEIL_KEEPING_LAST } Mode;

/* Every window has a cell on the image, unless the last is kept. */
static Geometry random_geometry(int rank, bool is_channels_last, Mode mode, bool dilates) {
    Geometry g = {shape_around_vectors(rank, 3000), .channel_axis = is_channels_last ? rank - 1 : 1};
    g.output = g.sizes = g.input;
    for (int axis = 0; axis < rank; axis++) {
        g.sizes.dims[axis] = g.strides[axis] = g.dilations[axis] = 1;
        if (axis == 0 || axis == g.channel_axis) continue;
        int64_t length = g.input.dims[axis], size = random_integer(1, 5),
                stride = random_integer(1, chance(8) ? 20 : 3);
        if (dilates && length > 8) g.dilations[axis] = random_integer(1, 2);
        if (mode >= FLOOR) g.before[axis] = random_integer(0, size - 1), g.after[axis] = random_integer(0, size - 1);
        if (mode != SAME && size > length + g.before[axis] + g.after[axis])
            size = length, g.before[axis] = g.after[axis] = 0;
        int64_t extent = (size - 1) * g.dilations[axis] + 1, room = length + g.before[axis] + g.after[axis] - extent;
        int64_t count =
            mode == SAME ? (length + stride - 1) / stride : (room + (mode >= CEIL ? stride - 1 : 0)) / stride + 1;
        if (mode == CEIL && (count - 1) * stride >= length + g.before[axis]) count--;
        int64_t missing = (count - 1) * stride + extent - length;
        if (mode == SAME && missing > 0) g.before[axis] = missing / 2, g.after[axis] = missing - missing / 2;
        g.sizes.dims[axis] = size, g.strides[axis] = stride, g.output.dims[axis] = count;
    }
    return g;
}

#define WINDOW(g)                                                                                                      \
    GE_INT_LIST("ksize", (g).sizes.dims, 4), GE_INT_LIST("strides", (g).strides, 4),                                   \
        GE_STRING("data_format", (g).channel_axis == 1 ? "NCHW" : "NHWC")

static Case random_case(const char *type, GEDataType dtype, const Geometry *g, const GEAttr *attrs) {
    Case test = {type,      {fed(dtype, g->input)},
                 attrs,     .reference = pool,
                 .user = g, .build = chance(3) ? build_after_transpose : NULL};
    test.inputs[0].has_specials = chance(4);
    return test;
}

static void check_pool(const char *type, const Geometry *g, const GEAttr *attrs) {
    Case test = random_case(type, strstr(type, "Max") ? PICK(number_dtypes) : PICK(float_dtypes), g, attrs);
    check_case(&test);
}

static void check_max_gradient(const char *type, const Geometry *g, const GEAttr *attrs) {
    Case test = random_case(type, chance(2) ? GE_DT_INT32 : PICK(float_dtypes), g, attrs);
    test.inputs[1] = test.inputs[2] = fed(test.inputs[0].desc.dtype, g->output);
    test.reference = pool_gradient;
    check_case(&test);
}

static void check_average_gradient(const char *type, const Geometry *g, const GEAttr *attrs) {
    const int64_t *dims = g->input.dims;
    CaseInput gradient = fed(PICK(float_dtypes), g->output);
    gradient.has_specials = chance(4);
    check_case(&(Case){type,
                       {CONST_LIST(GE_DT_INT32, dims[0], dims[1], dims[2], dims[3]), gradient},
                       attrs,
                       .reference = pool_gradient,
                       .user = g});
}

static void same_and_valid_pooling_match(void **state) {
    random_seed(1);
    for (int trial = 0; trial < 70; trial++) {
        Mode mode = chance(2) ? SAME : VALID;
        Geometry g = random_geometry(4, chance(2), mode, false);
        const GEAttr *attrs = GE_ATTRS(WINDOW(g), GE_STRING("padding", mode == SAME ? "SAME" : "VALID"));
        check_pool("MaxPool", &g, attrs);
        check_pool("AvgPool", &g, attrs);
        check_max_gradient("MaxPoolGrad", &g, attrs);
        check_average_gradient("AvgPoolGrad", &g, attrs);
    }
}

static void explicit_padding_matches(void **state) {
    random_seed(2);
    for (int trial = 0; trial < 120; trial++) {
        bool is_max = trial % 2, rounds_up = chance(2);
        Geometry g = random_geometry(4, chance(2), !rounds_up ? FLOOR : is_max ? CEIL : CEIL_KEEPING_LAST, false);
        int height = g.channel_axis == 1 ? 2 : 1;
        g.counts_padding = chance(2);
        GEAttr attrs[8] = {
            WINDOW(g), GE_BOOL("ceil_mode", rounds_up),
            GE_INTS("pads", g.before[height], g.after[height], g.before[height + 1], g.after[height + 1])};
        if (is_max) check_max_gradient("MaxPoolV3Grad", &g, attrs);
        if (!is_max) attrs[5] = chance(5) ? GE_INT("divisor_override", 7) : GE_BOOL("exclusive", !g.counts_padding);
        if (!is_max) check_average_gradient("AvgPoolV2Grad", &g, attrs);
        check_pool(is_max ? "MaxPoolV3" : "AvgPoolV2", &g, attrs);
    }
}

static void onnx_pooling_matches_in_one_to_three_dimensions(void **state) {
    static const char *const types[] = {"OnnxMaxPool", "OnnxAveragePool", "OnnxLpPool"};
    random_seed(3);
    for (int trial = 0; trial < 150; trial++) {
        int spatial = (int)random_integer(1, 3);
        Mode mode = PICK(((Mode[]){SAME, FLOOR, CEIL}));
        Geometry g = random_geometry(2 + spatial, false, mode, true);
        int64_t pads[6];
        for (int i = 0; i < spatial; i++) pads[i] = g.before[2 + i], pads[spatial + i] = g.after[2 + i];
        GEAttr attrs[8] = {GE_INT_LIST("kernel_shape", g.sizes.dims + 2, spatial),
                           GE_INT_LIST("strides", g.strides + 2, spatial),
                           GE_INT_LIST("dilations", g.dilations + 2, spatial), GE_INT("ceil_mode", mode == CEIL),
                           mode == SAME ? GE_STRING("auto_pad", "SAME_UPPER") : GE_INT_LIST("pads", pads, 2 * spatial)};
        if (trial % 3 == 1) attrs[5] = GE_INT("count_include_pad", g.counts_padding = chance(2));
        check_pool(types[trial % 3], &g, attrs);
    }
}

static void large_global_and_empty_images(void **state) {
    Geometry large = {GE_SHAPE(2, 57, 57, 67),
                      GE_SHAPE(2, 29, 29, 67),
                      GE_SHAPE(1, 3, 3, 1),
                      {1, 2, 2, 1},
                      {1, 1, 1, 1},
                      {0, 1, 1},
                      {0, 1, 1},
                      3};
    Geometry whole = {GE_SHAPE(2, 9, 7, 7), GE_SHAPE(2, 9, 1, 1), GE_SHAPE(1, 1, 7, 7),
                      {1, 1, 1, 1},         {1, 1, 1, 1},         .channel_axis = 1};
    Geometry empty = large;
    empty.input.dims[0] = empty.output.dims[0] = 0;
    check_pool("MaxPool", &large, GE_ATTRS(WINDOW(large), GE_STRING("padding", "SAME")));
    check_pool("AvgPool", &empty, GE_ATTRS(WINDOW(empty), GE_STRING("padding", "SAME")));
    check_max_gradient("MaxPoolGrad", &empty, GE_ATTRS(WINDOW(empty), GE_STRING("padding", "SAME")));
    check_pool("MaxPoolV3", &whole,
               GE_ATTRS(GE_INTS("ksize", 1, 1, 2, 2), GE_INTS("strides", 1, 1, 2, 2), GE_BOOL("global_pooling", true)));
    check_pool("GlobalAveragePool", &whole, NULL);
}

/* A scratch that held all the padding which these windows imply would take hundreds of gigabytes. */
static void windows_may_reach_far_past_the_image(void **state) {
    Geometry far = {GE_SHAPE(1, 3, 5, 64), GE_SHAPE(1, 2, 2, 64), GE_SHAPE(1, 2, 2, 1),
                    {1, 2, INT32_MAX, 1},  {1, 1, 1, 1},          .channel_axis = 3};
    check_pool("AvgPoolV2", &far, GE_ATTRS(WINDOW(far), GE_BOOL("ceil_mode", true)));
    Geometry dilated = {GE_SHAPE(1, 64, 5), GE_SHAPE(1, 64, 1), GE_SHAPE(1, 1, 2),
                        {1, 1, INT32_MAX},  {1, 1, INT32_MAX},  .channel_axis = 1};
    check_pool("OnnxMaxPool", &dilated,
               GE_ATTRS(GE_INTS("kernel_shape", 2), GE_INTS("strides", INT32_MAX), GE_INTS("dilations", INT32_MAX),
                        GE_INT("ceil_mode", 1)));
}

static void bad_arguments_are_explained(void **state) {
    CaseInput x = FED(GE_DT_FLOAT, 1, 4, 4, 4);
    GEAttr size = GE_INTS("ksize", 1, 1, 2, 2), stride = GE_INTS("strides", 1, 1, 2, 2);
    CHECK_CASES(
        {"MaxPoolV3", {FED(GE_DT_FLOAT, 4, 4)}, GE_ATTRS(size, stride), .error = "rank 4"},
        {"MaxPoolV3", {x}, GE_ATTRS(GE_INTS("ksize", 2, 2), stride), .error = "ksize must have 4 entries, not 2"},
        {"MaxPoolV3", {x}, GE_ATTRS(size, GE_INTS("strides", 1, 1, 0, 1)), .error = "between 1 and"},
        {"MaxPoolV3", {x}, GE_ATTRS(GE_INTS("ksize", 1, 1, 5, 5), stride), .error = "a window of 5 does not fit in 4"},
        {"MaxPoolV3", {x}, GE_ATTRS(size, stride, GE_INTS("pads", 0, -1, 0, 0)), .error = "padding must be between"},
        {"MaxPoolV3",
         {x},
         GE_ATTRS(size, stride, GE_INTS("pads", INT64_MAX, 0, 0, 0)),
         .error = "padding must be between"},
        {"MaxPool", {x}, GE_ATTRS(size, stride, GE_STRING("padding", "SAME")), .error = "the batch and the channels"},
        {"AvgPool", {x}, GE_ATTRS(size, stride, GE_STRING("padding", "FULL")), .error = "FULL"},
        {"MaxPoolV3Grad", {x, x, x}, GE_ATTRS(size, stride), .error = "pooled shape [1,4,2,2]"},
        {"OnnxMaxPool", {x}, GE_ATTRS(GE_INTS("kernel_shape", 2)), .error = "kernel_shape must have 2 entries"},
        {"OnnxLRN", {x}, GE_ATTRS(GE_INT("size", 0)), .error = "between 1 and"});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(same_and_valid_pooling_match),
                                       cmocka_unit_test(explicit_padding_matches),
                                       cmocka_unit_test(onnx_pooling_matches_in_one_to_three_dimensions),
                                       cmocka_unit_test(large_global_and_empty_images),
                                       cmocka_unit_test(windows_may_reach_far_past_the_image),
                                       cmocka_unit_test(bad_arguments_are_explained)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
