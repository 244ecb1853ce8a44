#include "scratch.h"

#include <math.h>

/* ---- Random configs against the plain formula ---- */

enum { YUV420SP, XRGB, RGB, GREY };
static const char *const format_names[] = {"YUV420SP_U8", "XRGB8888_U8", "RGB888_U8", "YUV400_U8"};
static const int pixel_bytes[] = {1, 4, 3, 1};

typedef struct {
    int format, swap_rbuv, swap_ax, csc, channels;
    int source[2], start[2], crop[2], before[2], after[2]; /* height, then width */
    int matrix[3][3], bias[3], mean[4];
    GETensorDesc model;
} Recipe;

static int pick(int low, int high) { return (int)random_integer(low, high); }

static Recipe random_recipe(void) {
    Recipe r = {pick(0, 3), pick(0, 1), pick(0, 1)};
    r.csc = r.format != GREY && pick(0, 1);
    r.channels = r.format == GREY || (r.csc && !pick(0, 3)) ? 1 : r.format == XRGB ? pick(3, 4) : 3;
    int step = r.format == YUV420SP ? 2 : 1, size[2];
    for (int axis = 0; axis < 2; axis++) {
        r.source[axis] = step * pick(1, axis == 0 ? 5 : pick(0, 3) ? 50 : 700);
        r.start[axis] = step * pick(0, (r.source[axis] - 1) / step / 3);
        r.crop[axis] = pick((r.source[axis] - r.start[axis] + 1) / 2, r.source[axis] - r.start[axis]);
        r.before[axis] = pick(0, 2), r.after[axis] = pick(0, 2);
        size[axis] = r.before[axis] + r.crop[axis] + r.after[axis];
    }
    for (int i = 0; i < 9; i++) r.matrix[i / 3][i % 3] = pick(-200, 400);
    for (int c = 0; c < 3; c++) r.bias[c] = pick(0, 128);
    for (int c = 0; c < 4; c++) r.mean[c] = pick(0, 255);
    GEDataType dtype = (GEDataType[]){GE_DT_FLOAT, GE_DT_FLOAT, GE_DT_FLOAT16, GE_DT_UINT8}[pick(0, 3)];
    bool is_nchw = pick(0, 1);
    r.model =
        is_nchw ? GE_DESC(dtype, 2, r.channels, size[0], size[1]) : GE_DESC(dtype, 2, size[0], size[1], r.channels);
    r.model.format = is_nchw ? GE_FORMAT_NCHW : GE_FORMAT_NHWC;
    return r;
}

static void write_recipe(const Recipe *r) {
    FILE *file = fopen("a.cfg", "we");
    fprintf(file, "aipp_op { aipp_mode: static input_format: %s crop: true padding: true padding_value: 9\n",
            format_names[r->format]);
    fprintf(file, "rbuv_swap_switch: %d ax_swap_switch: %d csc_switch: %d\n", r->swap_rbuv, r->swap_ax, r->csc);
    for (int axis = 0; axis < 2; axis++) {
        char letter = "hw"[axis];
        fprintf(file, "src_image_size_%c: %d load_start_pos_%c: %d crop_size_%c: %d\n", letter, r->source[axis], letter,
                r->start[axis], letter, r->crop[axis]);
        fprintf(file, "%s_padding_size: %d %s_padding_size: %d\n", axis ? "left" : "top", r->before[axis],
                axis ? "right" : "bottom", r->after[axis]);
    }
    for (int i = 0; i < 9; i++) fprintf(file, "matrix_r%dc%d: %d\n", i / 3, i % 3, r->matrix[i / 3][i % 3]);
    for (int c = 0; c < 3; c++)
        fprintf(file, "input_bias_%d: %d output_bias_%d: %d\n", c, r->bias[c], c, r->bias[c] / 2);
    for (int c = 0; c < 4; c++)
        fprintf(file, "mean_chn_%d: %d min_chn_%d: 0.5 var_reci_chn_%d: %d.25\n", c, r->mean[c], c, c, c);
    fputs("}", file);
    assert_int_equal(fclose(file), 0);
}

static void swap(Real *a, Real *b) {
    Real old = *a;
    *a = *b, *b = old;
}

static Real reference_channel(const Recipe *r, const Real *image, int y, int x, int c) {
    Real p[4] = {0};
    int bytes = pixel_bytes[r->format];
    for (int i = 0; i < bytes; i++) p[i] = image[(y * r->source[1] + x) * bytes + i];
    for (int i = 0; i < 2 && r->format == YUV420SP; i++)
        p[1 + i] = image[(r->source[0] + y / 2) * r->source[1] + x / 2 * 2 + i];
    for (int i = 0; i < 3 && r->format == XRGB && r->swap_ax; i++) swap(&p[i], &p[i + 1]);
    if (r->swap_rbuv && r->format != GREY) swap(&p[r->format == YUV420SP], &p[2]);
    if (!r->csc || c == 3) return p[c];
    Real sum = 0;
    for (int i = 0; i < 3; i++) sum += r->matrix[c][i] * (p[i] - (r->format == YUV420SP ? r->bias[i] : 0));
    int output_bias = r->format == YUV420SP ? 0 : r->bias[c] / 2;
    return fminl(fmaxl(floorl(sum / 256) + output_bias, 0), 255);
}

static void reference(const Case *test, const Array *inputs, Array *outputs) {
    const Recipe *r = test->user;
    Array *out = outputs;
    *out = array_new(r->model.dtype, r->model.shape);
    int is_nchw = r->model.format == GE_FORMAT_NCHW;
    for (size_t i = 0; i < out->count; i++) {
        int64_t at[4];
        unravel(&out->shape, i, at);
        int c = (int)at[is_nchw ? 1 : 3], y = (int)at[1 + is_nchw] - r->before[0],
            x = (int)at[2 + is_nchw] - r->before[1];
        out->values[i] = 9;
        if (y < 0 || y >= r->crop[0] || x < 0 || x >= r->crop[1]) continue;
        Real value = reference_channel(r, inputs->values + (size_t)at[0] * inputs->count / 2, r->start[0] + y,
                                       r->start[1] + x, c);
        out->values[i] = out->dtype == GE_DT_UINT8 ? value : (value - r->mean[c] - 0.5) * (c + 0.25);
    }
}

static void random_configs(void **state) {
    for (int round = 0; round < 80; round++) {
        Recipe r = random_recipe();
        write_recipe(&r);
        int rows = r.format == YUV420SP ? r.source[0] / 2 * 3 : r.source[0];
        /* The attributes that an inserted node has. */
        CHECK_CASES(
            {"Aipp",
             {{GE_DESC(GE_DT_UINT8, 2, rows, r.source[1], pixel_bytes[r.format]), .low = 0, .high = 255}},
             GE_ATTRS(GE_STRING("aipp_config_path", "a.cfg"), GE_INT_LIST("_model_shape", r.model.shape.dims, 4),
                      GE_INT("_model_dtype", r.model.dtype), GE_INT("_model_format", r.model.format)),
             .reference = reference,
             .user = &r});
    }
}

/* ---- Through ge.insertOpFile ---- */

#define BLOCK(format, lines) "aipp_op {\naipp_mode: static\ninput_format: " format "\n" lines "}\n"

/* Runs `image + 0.5`, where the image declares `model`. */
static GEStatus run_model(const char *config, const char *run_mode, GETensorDesc model, GETensorDesc fed,
                          const void *pixels, GETensor **out_result) {
    write_text("a.cfg", config);
    GEGraph *graph = GEGraphCreate("model");
    GEOperator *image = GEGraphAddData(graph, "image", &model), *offset = GEGraphAddData(graph, "offset", NULL);
    GEOperator *sum = GEGraphAddNode(graph, "Add", NULL, GE_OPERATORS(image, offset), NULL);
    GEGraphSetOutputs(graph, &sum, 1);
    GESession *session =
        GESessionCreate((GEOption[]){{"ge.insertOpFile", "a.cfg"}, {"ge.graphRunMode", run_mode}, {0}});
    GEStatus status = GESessionAddGraph(session, 0, graph, NULL);
    assert_int_equal(remove("a.cfg"), 0);
    GETensor *inputs[] = {GETensorWrap(&fed, (void *)pixels, 64, NULL, NULL), FLOATS(0.5f)};
    if (status == GE_SUCCESS) status = GESessionRunGraph(session, 0, inputs, 2, out_result, 1);
    for (size_t i = 0; i < COUNT_OF(inputs); i++) GETensorDestroy(inputs[i]);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
    return status;
}

static void assert_model_gives(const char *config, const char *run_mode, GETensorDesc model, GETensorDesc fed,
                               const void *pixels, const float *want) {
    GETensor *result = NULL;
    assert_ok(run_model(config, run_mode, model, fed, pixels, &result));
    assert_same_and_destroy(result, GETensorCreate(&model, want, (size_t)GEShapeGetShapeSize(&model.shape) * 4));
}

static void sizes_layouts_and_defaults_come_from_the_model(void **state) {
    const char *typed = "\xEF\xBB\xBF# {\r\naipp_op:{aipp_mode : static, input_format:RGB888_U8;min_chn_1: 1.f\r\n"
                        "related_input_name: 'image' crop: False crop_size_w: 99 resize: false}";
    assert_model_gives(typed, "0", GE_DESC(GE_DT_FLOAT, 1, 3, 1, 2), GE_DESC(GE_DT_UINT8, 1, 1, 2, 3), "\1\2\3\4\5\6",
                       (float[]){1.5f, 4.5f, 1.5f, 4.5f, 3.5f, 6.5f});
    assert_model_gives(typed, "0", GE_DESC(GE_DT_FLOAT, 1, 1, 2, 3), GE_DESC(GE_DT_UINT8, 6), "\1\2\3\4\5\6",
                       (float[]){1.5f, 1.5f, 3.5f, 4.5f, 4.5f, 6.5f});
    /* Red in BT.601 comes out as B, G, R. */
    assert_model_gives(BLOCK("YUV420SP_U8", "csc_switch: true src_image_size_w: 2 src_image_size_h: 2 crop: true"), "0",
                       GE_DESC(GE_DT_FLOAT, 1, 3, 1, 1), GE_DESC(GE_DT_UINT8, 6), "\x52\x52\x52\x52\x5a\xf0",
                       (float[]){0.5f, 0.5f, 255.5f});
}

static void training_does_not_read_the_file(void **state) {
    assert_model_gives("nonsense", "1", GE_DESC(GE_DT_FLOAT, 1), GE_DESC(GE_DT_FLOAT, 1), (float[]){1},
                       (float[]){1.5f});
}

static void an_error_names_its_line(void **state) {
    static const char *const rows[][2] = {
        {"", "line 1: expected aipp_op"},
        {"aipp_op {\naipp_mode: dynamic }", "line 2: aipp_mode: expected static"},
        {"\naipp_op {\naipp_mode: static }", "line 2: this aipp_op has no input_format"},
        {"aipp_op {\naipp_mode: static\n", "line 2: expected an AIPP key or '}', got the end"},
        {BLOCK("RAW10", ""), "line 3: input_format: expected YUV420SP_U8"},
        {BLOCK("RGB888_U8", "\ncsc_swich: true"),
         "line 5: expected an AIPP key or '}', got 'csc_swich'; did you mean csc_switch"},
        {BLOCK("RGB888_U8", "mean_chn_0: 123.7"), "line 4: mean_chn_0: expected an integer"},
        {BLOCK("RGB888_U8", "mean_chn_0: 256"), "line 4: mean_chn_0: expected a value from 0 to 255"},
        {BLOCK("RGB888_U8", "mean_chn_0: 010"), "line 4: mean_chn_0: expected a number with no leading zero"},
        {BLOCK("RGB888_U8", "min_chn_0: 0,5"), "line 4: expected an AIPP key or '}', got '5'"},
        {BLOCK("RGB888_U8", "min_chn_0: nan"), "line 4: min_chn_0: expected a value"},
        {BLOCK("RGB888_U8", "crop: true\ncrop: false"), "line 5: crop was already set on line 4"},
        {BLOCK("RGB888_U8", "resize: true"), "line 4: resize: expected false or 0"},
        {BLOCK("RGB888_U8", "src_image_size_h: 2 src_image_size_w: 2 crop: true\ncrop_size_w: 3"),
         "line 5: crop_size_w 3"},
        {BLOCK("YUV420SP_U8", "src_image_size_h: 3"), "line 4: YUV420SP_U8 needs an even"},
        {BLOCK("RGB888_U8", "related_input_rank: 2"), "line 1: related_input_rank is 2"},
        {BLOCK("RGB888_U8", "related_input_name: \"imag\""), "did you mean image"},
        {BLOCK("RGB888_U8", "") BLOCK("RGB888_U8", ""), "line 5: the input 'image' already has"},
        {BLOCK("RGB888_U8", "src_image_size_w: 1"), "line 1: expected images of shape [N,2,1,3]"},
        {BLOCK("YUV400_U8", ""), "line 1: expected images of shape [N,2,2,1]"},
        {BLOCK("RGB888_U8", "src_image_size_h: 2 src_image_size_w: 2 padding: true top_padding_size: 1"),
         "line 1: the result is [1,3,3,2], but the input declares [1,3,2,2]"},
    };
    GETensorDesc model = GE_DESC(GE_DT_FLOAT, 1, 3, 2, 2);
    model.format = GE_FORMAT_NCHW;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_fails(
            run_model(rows[i][0], "0", model, GE_DESC(GE_DT_UINT8, 1, 2, 2, 3), (char[12]){0}, &(GETensor *){0}),
            rows[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_configs),
        cmocka_unit_test(sizes_layouts_and_defaults_come_from_the_model),
        cmocka_unit_test(training_does_not_read_the_file),
        cmocka_unit_test(an_error_names_its_line),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
