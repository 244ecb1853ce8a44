/* Each convolution operator against the plain formula. */
#include "reference.h"

#include <math.h>
#include <string.h>

/* What a case computes, and at which inputs it finds x, the filter, y and any bias. */
typedef struct {
    Geometry geometry;
    Unknown unknown;
    int x, filter, y, bias;
} Task;

static void reference(const Case *test, const Array *inputs, Array *outputs) {
    const Task *task = test->user;
    const Geometry *g = &task->geometry;
    Unknown unknown = task->unknown;
    GETensorDesc desc = unknown == FIND_Y ? y_desc(g) : unknown == FIND_X ? x_desc(g) : filter_desc(g);
    outputs[0] = array_new(desc.dtype, desc.shape);
    add_products(g, unknown, unknown == FIND_X ? outputs : &inputs[task->x],
                 unknown == FIND_FILTER ? outputs : &inputs[task->filter],
                 unknown == FIND_Y ? outputs : &inputs[task->y]);
    for (size_t i = 0; task->bias && i < outputs->count; i++)
        outputs->values[i] += inputs[task->bias].values[channel_of(g, outputs, i)];
}

static void check(const char *type, Task task, const GEAttr *attrs, const CaseInput *inputs, size_t count) {
    const Geometry *g = &task.geometry;
    double floor = 20 + 3 * sqrt((double)(g->inputs * g->taps[0])); /* sums grow with their terms */
    Case test = {type, .attrs = attrs, .reference = reference, .user = &task, .floor = floor};
    memcpy(test.inputs, inputs, count * sizeof *inputs);
    check_case(&test);
}

#define INPUTS(...) (const CaseInput[]){__VA_ARGS__}, GE_COUNT_OF(CaseInput, __VA_ARGS__)
#define SIZE_OF(desc)                                                                                                  \
    CONST_LIST(GE_DT_INT32, (desc).shape.dims[0], (desc).shape.dims[1], (desc).shape.dims[2], (desc).shape.dims[3])

static CaseInput fed(GETensorDesc desc) { return (CaseInput){desc}; }
static CaseInput fed_or_const(GETensorDesc desc) { return (CaseInput){desc, .is_const = random_integer(0, 1)}; }
static CaseInput bias_of(int64_t channels) { return fed_or_const(GE_DESC(GE_DT_FLOAT, channels)); }

static void check_forward(Geometry g) {
    check("Conv2D", (Task){g, FIND_Y, 0, 1, .bias = 2}, GE_ATTRS(CONV_ATTRS(&g)),
          INPUTS(fed(x_desc(&g)), fed_or_const(filter_desc(&g)), bias_of(g.groups * g.outputs)));
}

static void check_input_gradient(Geometry g) {
    GETensorDesc x = x_desc(&g);
    check("Conv2DBackpropInput", (Task){g, FIND_X, .filter = 1, .y = 2}, GE_ATTRS(CONV_ATTRS(&g)),
          INPUTS(SIZE_OF(x), fed_or_const(filter_desc(&g)), fed(y_desc(&g))));
}

static void forward(void **state) {
    random_seed(1);
    for (int i = 0; i < 120; i++) check_forward(random_geometry(2));
    check_forward(same_geometry(1, 3100, 70, 3, 3, 1)); /* deeper than one piece of a panel */
    check_forward(same_geometry(1, 350, 20, 2, 3, 3));
    check_forward(same_geometry(2, 5, 7, 41, 67, 1)); /* several blocks of pixels */
    check_forward(same_geometry(1, 3, 33, 47, 53, 5));
}

static void largest_strides_and_dilations(void **state) {
    for (int64_t groups = 1; groups <= 20; groups += 19) {
        Geometry g = same_geometry(2, 20 / groups, 20 / groups, 4, 5, 3);
        g.groups = groups;
        g.dilations[0] = g.before[0] = g.after[0] = g.strides[1] = INT32_MAX;
        set_output_sizes(&g);
        check_forward(g);
        check_input_gradient(g);
    }
}

static void empty_tensors(void **state) {
    check_forward(same_geometry(0, 3, 4, 5, 5, 3));
    check_forward(same_geometry(1, 0, 4, 5, 5, 3));
    check_forward(same_geometry(1, 3, 0, 5, 5, 3));
    check_forward(same_geometry(1, 3, 4, 0, 5, 3));
}

static void half_types(void **state) {
    Geometry g = same_geometry(1, 5, 6, 4, 7, 3);
    g.dtype = GE_DT_FLOAT16;
    check_forward(g);
}

/* `image` and `filter` are the true layouts; the descs say only what the other arguments do. */
static void check_layout(GEFormat image, GEFormat filter, bool is_x_labelled, bool is_filter_labelled,
                         const char *data_format) {
    Geometry g = same_geometry(1, 3, 3, 3, 3, 3);
    g.image_format = image, g.filter_format = filter;
    CaseInput x = fed(x_desc(&g)), weights = fed(filter_desc(&g));
    if (!is_x_labelled) x.desc.format = GE_FORMAT_ND;
    if (!is_filter_labelled) weights.desc.format = GE_FORMAT_ND;
    check("Conv2D", (Task){g, FIND_Y, 0, 1},
          GE_ATTRS(CONV_ATTRS(&g), data_format ? GE_STRING("data_format", data_format) : (GEAttr){0}),
          INPUTS(x, weights));
}

static void layout_of_unlabelled_tensors(void **state) {
    check_layout(GE_FORMAT_NHWC, GE_FORMAT_HWCN, false, false, NULL);
    check_layout(GE_FORMAT_NCHW, GE_FORMAT_NCHW, false, false, "NCHW");
    check_layout(GE_FORMAT_NCHW, GE_FORMAT_NCHW, false, true, NULL);
    check_layout(GE_FORMAT_NHWC, GE_FORMAT_NCHW, false, true, "NHWC");
    check_layout(GE_FORMAT_NHWC, GE_FORMAT_NHWC, false, true, NULL);
    check_layout(GE_FORMAT_NCHW, GE_FORMAT_NCHW, true, false, "NHWC");
    check_layout(GE_FORMAT_NHWC, GE_FORMAT_HWCN, true, false, "NCHW");
}

static void transposed(void **state) {
    random_seed(2);
    for (int i = 0; i < 30; i++) {
        Geometry g = random_geometry(2);
        GETensorDesc x = x_desc(&g);
        CaseInput filter = fed_or_const(filter_desc(&g)), y = fed(y_desc(&g));
        check("Conv2DTranspose", (Task){g, FIND_X, .y = 1, .filter = 2, .bias = 3}, GE_ATTRS(CONV_ATTRS(&g)),
              INPUTS(SIZE_OF(x), y, filter, bias_of(g.groups * g.inputs)));
        if (i % 2)
            check_input_gradient(g);
        else
            check("Conv2DBackpropInputD", (Task){g, FIND_X, .filter = 0, .y = 1},
                  GE_ATTRS(CONV_ATTRS(&g), GE_INT_LIST("input_size", x.shape.dims, 4)), INPUTS(filter, y));
    }
    Geometry g = same_geometry(1, 3, 5, 8, 7, 3);
    g.strides[0] = g.strides[1] = 2;
    set_output_sizes(&g);
    check("Conv2DTranspose", (Task){g, FIND_X, .y = 1, .filter = 2},
          GE_ATTRS(CONV_ATTRS(&g), GE_INTS("output_padding", 0, 0, 1, 0)),
          INPUTS(CONST_LIST(GE_DT_INT64, 0, 0, 0, 0), fed(y_desc(&g)), fed(filter_desc(&g))));
}

/* These run as forward convolutions, by all their methods. */
static void transposed_without_stride(void **state) {
    random_seed(6);
    for (int i = 0; i < 60; i++) {
        Geometry g = random_geometry(2);
        g.strides[0] = g.strides[1] = 1;
        set_output_sizes(&g);
        check_input_gradient(g);
    }
    check_input_gradient(same_geometry(1, 32, 24, 20, 21, 3));
}

/* The layout of a filter gradient is on the desc of its output. */
static void build_filter_gradient(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    GETensorDesc filter = filter_desc(&((const Task *)test->user)->geometry);
    GEOperator *op = GEGraphAddOp(graph, "Conv2DBackpropFilterD", NULL);
    GEOperatorSetInput(op, "x", inputs[0], NULL);
    GEOperatorSetInput(op, "out_backprop", inputs[1], NULL);
    for (const GEAttr *attr = test->attrs; attr->name; attr++) GEOperatorSetAttr(op, *attr);
    GEOperatorSetAttrListInt(op, "filter_size", filter.shape.dims, 4);
    GEOperatorUpdateOutputDesc(op, "y", &filter);
    GEGraphSetOutputs(graph, &op, 1);
}

static void check_filter_gradient(Geometry g) {
    check_case(&(Case){"Conv2DBackpropFilterD",
                       {fed(x_desc(&g)), fed(y_desc(&g))},
                       GE_ATTRS(CONV_ATTRS(&g)),
                       .reference = reference,
                       .build = build_filter_gradient,
                       .user = &(Task){g, FIND_FILTER, 0, .y = 1},
                       .floor = 50});
}

static GEFormat default_filter_format(const Geometry *g) {
    return g->image_format == GE_FORMAT_NCHW ? GE_FORMAT_NCHW : GE_FORMAT_HWCN;
}

static void filter_gradient(void **state) {
    random_seed(3);
    for (int i = 0; i < 60; i++) check_filter_gradient(random_geometry(2));
    check_filter_gradient(same_geometry(3, 8, 20, 23, 29, 3)); /* several runs of several slices */
    check_filter_gradient(same_geometry(1, 70, 130, 17, 19, 1));
    check_filter_gradient(same_geometry(2, 33, 32, 17, 19, 1)); /* y is read in place */
    check_filter_gradient(same_geometry(2, 1, 80, 17, 19, 3));
    check_filter_gradient(same_geometry(2, 133, 200, 23, 27, 1)); /* paired, where the CPU favours it */
    check_filter_gradient(same_geometry(0, 2, 3, 4, 4, 3));
    for (int i = 0; i < 5; i++) {
        Geometry g = random_geometry(2);
        g.filter_format = default_filter_format(&g);
        GETensorDesc filter = filter_desc(&g);
        check("Conv2DBackpropFilter", (Task){g, FIND_FILTER, 0, .y = 2}, GE_ATTRS(CONV_ATTRS(&g)),
              INPUTS(fed(x_desc(&g)), SIZE_OF(filter), fed(y_desc(&g))));
    }
}

static void doubles(void **state) {
    random_seed(7);
    for (int i = 0; i < 40; i++) {
        Geometry g = i ? random_geometry(2) : same_geometry(1, 0, 4, 5, 5, 3);
        g.dtype = GE_DT_DOUBLE;
        check_forward(g);
        check_input_gradient(g);
        check_filter_gradient(g);
    }
}

static void depthwise_gradient_reference(const Case *test, const Array *inputs, Array *outputs) {
    const Geometry *g = &((const Task *)test->user)->geometry;
    reference(test, inputs, outputs);
    outputs->shape = GE_SHAPE(g->taps[0], g->taps[1], g->groups, g->outputs);
}

static void depthwise(void **state) {
    random_seed(4);
    for (int i = 0; i < 15; i++) {
        Geometry g = random_geometry(2);
        g.groups = random_integer(1, 40), g.inputs = 1, g.outputs = i % 3 + 1, g.filter_format = GE_FORMAT_HWCN;
        GETensorDesc x = x_desc(&g), filter = filter_desc(&g);
        filter.shape = GE_SHAPE(g.taps[0], g.taps[1], g.groups, g.outputs);
        check("DepthwiseConv2D", (Task){g, FIND_Y, 0, 1, .bias = 2}, GE_ATTRS(WINDOW_ATTRS(&g)),
              INPUTS(fed(x), fed_or_const(filter), bias_of(g.groups * g.outputs)));
        check("DepthwiseConv2DBackpropInput", (Task){g, FIND_X, .filter = 1, .y = 2}, GE_ATTRS(WINDOW_ATTRS(&g)),
              INPUTS(SIZE_OF(x), fed(filter), fed(y_desc(&g))));
        g.image_format = GE_FORMAT_NHWC;
        check_case(&(Case){"DepthwiseConv2DBackpropFilter",
                           {fed(x_desc(&g)), SIZE_OF(filter), fed(y_desc(&g))},
                           GE_ATTRS(WINDOW_ATTRS(&g)),
                           .reference = depthwise_gradient_reference,
                           .user = &(Task){g, FIND_FILTER, 0, .y = 2},
                           .floor = 20});
    }
}

#define ONNX_ATTRS(g)                                                                                                  \
    GE_INT_LIST("strides", (g).strides, (g).axes), GE_INT_LIST("dilations", (g).dilations, (g).axes),                  \
        GE_INT("group", (g).groups)

static Geometry random_onnx_geometry(int axes) {
    Geometry g = random_geometry(axes);
    g.image_format = g.filter_format = GE_FORMAT_NCHW;
    return g;
}

static void onnx_with_pads(void **state) {
    random_seed(5);
    for (int i = 0; i < 30; i++) {
        Geometry g = random_onnx_geometry(i % 3 + 1);
        g.dtype = i % 4 ? GE_DT_FLOAT : GE_DT_DOUBLE;
        int64_t pads[6], extra[3];
        for (int a = 0; a < g.axes; a++) {
            pads[a] = g.before[a], pads[g.axes + a] = g.after[a];
            extra[a] = (g.x[a] + g.before[a] + g.after[a] - (g.taps[a] - 1) * g.dilations[a] - 1) % g.strides[a];
        }
        GEAttr padding = GE_INT_LIST("pads", pads, 2 * g.axes);
        check("OnnxConv", (Task){g, FIND_Y, 0, 1, .bias = 2}, GE_ATTRS(ONNX_ATTRS(g), padding),
              INPUTS(fed(x_desc(&g)), fed_or_const(filter_desc(&g)), bias_of(g.groups * g.outputs)));
        check("OnnxConvTranspose", (Task){g, FIND_X, .y = 0, .filter = 1},
              GE_ATTRS(ONNX_ATTRS(g), padding, GE_INT_LIST("output_padding", extra, g.axes)),
              INPUTS(fed(y_desc(&g)), fed_or_const(filter_desc(&g))));
    }
}

static void onnx_automatic_pads(void **state) {
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        /* Six inputs at a stride of two give three outputs, with one pad. */
        Geometry g = {1, GE_FORMAT_NCHW, GE_FORMAT_NCHW, 1, 1, 2, 3, {6}, {3}, {3}, {2}, {1}, {!is_upper}, {is_upper}};
        GEAttr mode = GE_STRING("auto_pad", is_upper ? "SAME_UPPER" : "SAME_LOWER");
        CaseInput filter = fed(filter_desc(&g));
        Task reversed = {g, FIND_X, .y = 0, .filter = 1};
        check("OnnxConv", (Task){g, FIND_Y, 0, 1}, GE_ATTRS(ONNX_ATTRS(g), mode), INPUTS(fed(x_desc(&g)), filter));
        check("OnnxConvTranspose", reversed, GE_ATTRS(ONNX_ATTRS(g), mode), INPUTS(fed(y_desc(&g)), filter));
        if (!is_upper)
            check("OnnxConvTranspose", reversed, GE_ATTRS(ONNX_ATTRS(g), GE_INTS("output_shape", 6)),
                  INPUTS(fed(y_desc(&g)), filter));
    }
}

static void bad_arguments(void **state) {
    CaseInput x = FED(GE_DT_FLOAT, 1, 5, 5, 4), filter = FED(GE_DT_FLOAT, 3, 3, 4, 6);
    GEAttr strides = GE_INTS("strides", 1, 1, 1, 1), pads = GE_INTS("pads", 0, 0, 0, 0);
    const GEAttr *plain = GE_ATTRS(strides, pads);
    CHECK_CASES(
        {"Conv2D", {x, FED(GE_DT_FLOAT, 3, 3, 5, 6)}, plain, .error = "takes 5 channels"},
        {"Conv2D", {x, FED(GE_DT_FLOAT, 6, 3, 4, 6)}, plain, .error = "spans 6"},
        {"Conv2D", {x, FED(GE_DT_FLOAT, 0, 3, 4, 6)}, plain, .error = "taps along each axis"},
        {"Conv2D", {x, FED(GE_DT_FLOAT, 3, 4, 6)}, plain, .error = "must have rank 4"},
        {"Conv2D", {x, FED(GE_DT_INT32, 3, 3, 4, 6)}, plain, .error = "int32"},
        {"Conv2D", {x, FED(GE_DT_DOUBLE, 3, 3, 4, 6)}, plain, .error = "the filter must be float32"},
        {"Conv2D", {x, filter, FED(GE_DT_FLOAT, 5)}, plain, .error = "each of 6 output channels"},
        {"Conv2D", {x, filter}, GE_ATTRS(GE_INTS("strides", 1, 0, 1, 1), pads), .error = "strides must be between 1"},
        {"Conv2D", {x, filter}, GE_ATTRS(GE_INTS("strides", 1, 1, 2, 2), pads), .error = "at N and C of NHWC"},
        {"Conv2D", {x, filter}, GE_ATTRS(strides, GE_INTS("pads", 1, 1)), .error = "pads must have 4 entries"},
        {"Conv2D",
         {x, filter},
         GE_ATTRS(strides, GE_INTS("pads", INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX)),
         .error = "too large"},
        {"Conv2D", {x, filter}, GE_ATTRS(strides, pads, GE_INT("groups", 0)), .error = "groups must be"},
        {"Conv2D",
         {x, FED(GE_DT_FLOAT, 3, 3, 1, 6)},
         GE_ATTRS(strides, pads, GE_INT("groups", 4)),
         .error = "multiple of the 4 groups"},
        {"Conv2D", {x, filter}, GE_ATTRS(strides, pads, GE_STRING("data_format", "CHWN")), .error = "data_format"},
        {"DepthwiseConv2D", {x, FED(GE_DT_FLOAT, 3, 3, 2, 1)}, plain, .error = "the input's 4 channels"},
        {"Conv2DBackpropFilterD",
         {x, FED(GE_DT_FLOAT, 1, 4, 3, 6)},
         GE_ATTRS(strides, pads, GE_INTS("filter_size", 3, 3, 4, 6)),
         .error = "gives [1,3,3,6]"},
        {"Conv2DTranspose",
         {CONST_LIST(GE_DT_INT32, 1, 9, 9, 4), FED(GE_DT_FLOAT, 1, 3, 3, 6), filter},
         plain,
         .error = "gives [1,7,7,6]"},
        {"OnnxConv", {FED(GE_DT_FLOAT, 1, 2), FED(GE_DT_FLOAT, 1, 2)}, .error = "1 to 3 spatial axes"},
        {"OnnxConv",
         {FED(GE_DT_FLOAT, 1, 2, 5), FED(GE_DT_FLOAT, 1, 2, 3)},
         GE_ATTRS(GE_INTS("kernel_shape", 2)),
         .error = "kernel_shape"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forward),
        cmocka_unit_test(largest_strides_and_dilations),
        cmocka_unit_test(empty_tensors),
        cmocka_unit_test(half_types),
        cmocka_unit_test(layout_of_unlabelled_tensors),
        cmocka_unit_test(transposed),
        cmocka_unit_test(transposed_without_stride),
        cmocka_unit_test(filter_gradient),
        cmocka_unit_test(doubles),
        cmocka_unit_test(depthwise),
        cmocka_unit_test(onnx_with_pads),
        cmocka_unit_test(onnx_automatic_pads),
        cmocka_unit_test(bad_arguments),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
