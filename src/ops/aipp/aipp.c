/* The Aipp operator fits a config to the image and the model, and leaves the work to _AippRows. */
#include "ops/aipp/plan.h"

#include <inttypes.h>

/* An inserted node knows what the Data node declares. One that the user added gives float16, as its prototype says. */
static GEDataType result_dtype(const GEContext *context) {
    if (!GEContextIsAttrSet(context, "_model_dtype")) return GE_DT_FLOAT16;
    GEDataType dtype = (GEDataType)GEContextGetInt(context, "_model_dtype");
    return dtype == GE_DT_UNDEFINED ? GE_DT_FLOAT : dtype;
}

static GEStatus read_config(const GEContext *context, Arena *arena, AippConfig *out_config) {
    const char *path = GEContextGetStr(context, "aipp_config_path");
    const char *text = GEContextIsAttrSet(context, "_config_text") ? GEContextGetStr(context, "_config_text")
                                                                   : aipp_read_text(path, arena);
    if (!text) return GE_PARAM_INVALID;
    AippConfigs configs;
    TRY(aipp_parse(path, text, arena, &configs));
    size_t block = (size_t)GEContextGetInt(context, "_config_block");
    if (block >= configs.count) return INVALID("'%s' has no aipp_op number %zu", path, block);
    *out_config = configs.items[block];
    out_config->input_name = NULL;
    return GE_SUCCESS;
}

static GEStatus fit_axis(AippPlan *plan, int axis, int64_t model_size, const GEShape *fed) {
    AippConfig *config = &plan->config;
    bool is_subsampled = config->format == AIPP_YUV420SP;
    int64_t source = config->source_size[axis] ? config->source_size[axis] : model_size;
    if (source < 0 && fed->rank == 4)
        source = is_subsampled && axis == AXIS_H ? fed->dims[1] / 3 * 2 : fed->dims[1 + axis];
    if (source < 0) return INVALID("src_image_size_%c is needed: the input does not declare its size", "hw"[axis]);
    if (source < 1 || source > AIPP_MAX_SIZE || (is_subsampled && source % 2))
        return INVALID("expected a source size from 1 to %d (even for YUV420SP_U8), got %" PRId64, AIPP_MAX_SIZE,
                       source);

    int64_t padding = config->pad_before[axis] + config->pad_after[axis], room = source - config->crop_start[axis];
    int64_t crop = config->crop_size[axis];
    if (!crop) crop = config->crop && model_size >= 0 ? model_size - padding : room;
    if (crop < 1 || crop > room)
        return INVALID("a crop of %" PRId64 " from %d does not fit the source's %" PRId64, crop,
                       config->crop_start[axis], source);
    config->source_size[axis] = (int32_t)source;
    config->crop_size[axis] = (int32_t)crop;
    plan->size[axis] = (size_t)(crop + padding);
    return GE_SUCCESS;
}

static GEStatus fit_batch(AippPlan *plan, const GEShape *fed) {
    const AippConfig *config = &plan->config;
    int64_t bytes = config->format == AIPP_XRGB8888 ? 4 : config->format == AIPP_RGB888 ? 3 : 1;
    int64_t rows = config->source_size[AXIS_H];
    if (config->format == AIPP_YUV420SP) rows += rows / 2; /* of chroma */
    int64_t width = config->source_size[AXIS_W], count = GEShapeGetShapeSize(fed), each = rows * width * bytes;
    int64_t images = count / each;
    bool fits = fed->rank <= 2 ? count % each == 0
                               : GEShapeEqual(fed, &GE_SHAPE(images, rows, width, bytes)) ||
                                     GEShapeEqual(fed, &GE_SHAPE(rows, width, bytes)) ||
                                     (bytes == 1 && GEShapeEqual(fed, &GE_SHAPE(images, rows, width)));
    if (!fits)
        return INVALID("expected images of shape [N,%" PRId64 ",%" PRId64 ",%" PRId64 "] or their bytes, got %s", rows,
                       width, bytes, SHAPE_TEXT(fed));
    plan->images = (size_t)images;
    plan->image_bytes = (size_t)each;
    plan->recipe.pixel_bytes = (size_t)bytes;
    return GE_SUCCESS;
}

static size_t fit_channels(const AippConfig *config, int64_t wanted) {
    if (config->format == AIPP_YUV400) return 1;
    if (wanted == 1 && (config->csc || config->format == AIPP_YUV420SP)) return 1;
    return wanted == 4 && config->format == AIPP_XRGB8888 ? 4 : 3;
}

static GEStatus fit(AippPlan *plan, const AippConfig *config, const GEShape *fed, const GEShape *model,
                    bool is_planar) {
    *plan = (AippPlan){.config = *config, .is_planar = is_planar};
    TRY(fit_axis(plan, AXIS_H, model->dims[1 + is_planar], fed));
    TRY(fit_axis(plan, AXIS_W, model->dims[2 + is_planar], fed));
    TRY(fit_batch(plan, fed));
    plan->recipe.channels = fit_channels(config, model->dims[is_planar ? 1 : 3]);

    int64_t n = (int64_t)plan->images, c = (int64_t)plan->recipe.channels;
    int64_t h = (int64_t)plan->size[AXIS_H], w = (int64_t)plan->size[AXIS_W];
    plan->shape = is_planar ? GE_SHAPE(n, c, h, w) : GE_SHAPE(n, h, w, c);
    if (desc_accepts(&(GETensorDesc){.shape = *model}, &(GETensorDesc){.shape = plan->shape})) return GE_SUCCESS;
    return INVALID("the result is %s, but the input declares %s", SHAPE_TEXT(&plan->shape), SHAPE_TEXT(model));
}

static GEStatus fit_model(const GEContext *context, const AippConfig *config, AippPlan *plan) {
    GEShape model = GE_SHAPE(-1, -1, -1, -1);
    if (GEContextIsAttrSet(context, "_model_shape")) {
        Integers dims = attr_integers(context, "_model_shape");
        if (dims.count != 4) return INVALID("expected an input that declares 4 dims, got %zu", dims.count);
        memcpy(model.dims, dims.items, 4 * sizeof *dims.items);
    }
    const GEShape *fed = GEContextGetInputShape(context, 0);
    GEFormat format = GEContextIsAttrSet(context, "_model_format") ? (GEFormat)GEContextGetInt(context, "_model_format")
                                                                   : GEContextGetOutputFormat(context, 0);
    format &= 0xFF;
    if (format == GE_FORMAT_NCHW || format == GE_FORMAT_NHWC)
        return fit(plan, config, fed, &model, format == GE_FORMAT_NCHW);

    /* ND is whichever fits, NCHW first. If neither does, the message is about the likelier one. */
    if (fit(plan, config, fed, &model, true) == GE_SUCCESS) return GE_SUCCESS;
    if (fit(plan, config, fed, &model, false) == GE_SUCCESS) return GE_SUCCESS;
    return fit(plan, config, fed, &model, model.dims[3] < 1 || model.dims[3] > 4);
}

static void write_recipe(AippPlan *plan, bool normalises) {
    const AippConfig *config = &plan->config;
    PixelRecipe *recipe = &plan->recipe;
    bool is_yuv = config->format == AIPP_YUV420SP;
    size_t rotation = config->swap_ax && config->format == AIPP_XRGB8888;
    for (size_t c = 0; c < 4; c++) {
        static const size_t swapped[2][4] = {{2, 1, 0, 3}, {0, 2, 1, 3}};
        recipe->order[c] = ((config->swap_rbuv ? swapped[is_yuv][c] : c) + rotation) % 4;
        recipe->offset[c] = normalises ? (float)config->mean[c] + config->min[c] : 0;
        recipe->scale[c] = normalises ? config->scale[c] : 1;
    }
    recipe->converts = config->csc;
    memcpy(recipe->matrix, config->matrix, sizeof recipe->matrix);
    for (size_t row = 0; row < 3; row++) {
        recipe->bias[row] = is_yuv ? 0 : config->output_bias[row] * 256;
        for (size_t c = 0; c < 3 && is_yuv; c++) recipe->bias[row] -= config->matrix[row][c] * config->input_bias[c];
    }
    recipe->plane_stride = plan->is_planar ? plan->size[AXIS_H] * plan->size[AXIS_W] : 1;
}

static GEStatus make_plan(const GEContext *context, AippPlan *plan) {
    GEDataType dtype = result_dtype(context);
    REQUIRE(context, !input(context, 1), "params is for dynamic AIPP, which is not supported");
    REQUIRE(context, dtype_in(dtype, GE_DTYPES_FLOAT | GE_DTYPE(GE_DT_UINT8)),
            "expected an input that declares a float type or uint8, got %s", GEDataTypeName(dtype));
    Arena arena = {0};
    AippConfig config;
    GEStatus status = read_config(context, &arena, &config);
    arena_free(&arena);
    TRY(status);
    status = fit_model(context, &config, plan);
    if (status != GE_SUCCESS) return aipp_fail_at(GEContextGetStr(context, "aipp_config_path"), config.line, status);
    write_recipe(plan, dtype != GE_DT_UINT8);
    return GE_SUCCESS;
}

static GEStatus expand_aipp(GEContext *context) {
    AippPlan plan = {0};
    TRY(make_plan(context, &plan));
    int64_t words[sizeof plan / sizeof(int64_t)];
    memcpy(words, &plan, sizeof plan);
    GEValue *pixels = GEContextAddOp(context, "_AippRows", GE_VALUES(input(context, 0)),
                                     GE_ATTRS(GE_INT_LIST("plan", words, COUNT_OF(words))));
    TRY(GEContextSetOutputFormat(context, 0, plan.is_planar ? GE_FORMAT_NCHW : GE_FORMAT_NHWC));
    return GEContextSetOutput(context, 0, add_cast(context, pixels, result_dtype(context)));
}

const GEOpDef aipp_ops[] = {
    GE_OP_DEF("Aipp", .summary = "Crops, converts, normalises and pads uint8 images as a static AIPP config says.",
              .inputs = "images, params?", .outputs = "features", .attrs = "aipp_config_path: String = \"./aipp.cfg\"",
              .dtypes = GE_DTYPE(GE_DT_UINT8), .expand = expand_aipp),
    {0},
};
