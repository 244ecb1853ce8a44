/* Aipp's kernel: swap, crop, colour conversion, normalisation and padding in one pass over the rows. */
#include "ops/aipp/plan.h"

static AippPlan plan_of(const GEContext *context) {
    AippPlan plan;
    memcpy(&plan, attr_integers(context, "plan").items, sizeof plan);
    return plan;
}

static GEStatus infer_float(GEContext *context) { return GEContextSetOutputDataType(context, 0, GE_DT_FLOAT); }

static GEStatus infer_shape(GEContext *context) {
    *GEContextGetOutputShape(context, 0) = plan_of(context).shape;
    return GE_SUCCESS;
}

static GEStatus tile_rows(GEContext *context) {
    AippPlan plan = plan_of(context);
    plan.kernels = pixel_kernels(isa_of(context));
    plan.rows = split_work(context, plan.images * plan.size[AXIS_H], 0.5 * (double)plan.size[AXIS_W], 1);
    return launch_split(context, plan.rows, &plan, sizeof plan);
}

static void fill(float *out, size_t count, float value) {
    for (size_t i = 0; i < count; i++) out[i] = value;
}

static void compute_row(const GEContext *context, const AippPlan *plan, size_t image, size_t y) {
    const AippConfig *config = &plan->config;
    const PixelRecipe *recipe = &plan->recipe;
    size_t planes = plan->is_planar ? recipe->channels : 1, pixel_floats = plan->is_planar ? 1 : recipe->channels;
    size_t row_floats = plan->size[AXIS_W] * pixel_floats,
           start = (image * planes * plan->size[AXIS_H] + y) * row_floats;
    float *out = (float *)GEContextGetOutputData(context, 0) + start;

    size_t top = (size_t)config->pad_before[AXIS_H], left = (size_t)config->pad_before[AXIS_W] * pixel_floats;
    size_t count = y >= top && y - top < (size_t)config->crop_size[AXIS_H] ? (size_t)config->crop_size[AXIS_W] : 0;
    if (count) {
        const uint8_t *source = (const uint8_t *)GEContextGetInputData(context, 0) + image * plan->image_bytes;
        size_t width = (size_t)config->source_size[AXIS_W], height = (size_t)config->source_size[AXIS_H];
        size_t row = (size_t)config->crop_start[AXIS_H] + y - top, x = (size_t)config->crop_start[AXIS_W];
        const uint8_t *chroma = config->format == AIPP_YUV420SP ? source + (height + row / 2) * width + x : NULL;
        plan->kernels->convert(recipe, source + (row * width + x) * recipe->pixel_bytes, chroma, out + left, count);
    }
    size_t right = left + count * pixel_floats;
    for (size_t plane = 0; plane < planes; plane++) {
        size_t offset = plane * recipe->plane_stride;
        fill(out + offset, left, config->pad_value);
        fill(out + offset + right, row_floats - right, config->pad_value);
        GEContextRunTail(context, start + offset, row_floats);
    }
}

static GEStatus compute_rows(GEContext *context, size_t block) {
    const AippPlan *plan = GEContextGetTilingData(context);
    Range rows = split_range(plan->rows, block);
    for (size_t row = rows.start; row < rows.end; row++)
        compute_row(context, plan, row / plan->size[AXIS_H], row % plan->size[AXIS_H]);
    return GE_SUCCESS;
}

const GEOpDef aipp_rows_ops[] = {
    GE_OP_DEF("_AippRows", .inputs = "images", .outputs = "y", .attrs = "plan: ListInt", .flags = GE_OP_TAKES_TAIL,
              .infer_data_type = infer_float, .infer_shape = infer_shape, .tiling = tile_rows, .kernel = compute_rows),
    {0},
};
