#include "ops/image/plane.h"

enum { LONG_LINE = 64, FEWEST_NARROW_ROWS = 4 };

Images images_at(const GEValue *value, int axis) {
    const GEShape *shape = value->shape;
    return (Images){shape_product(shape, 0, MAX(axis - 1, 0)), axis ? (size_t)shape->dims[axis - 1] : 1,
                    (size_t)shape->dims[axis],
                    shape_product(shape, axis + 1, shape->rank) * element_words(value->dtype)};
}

int take_plane(const GEShape *shape, uint32_t *axes) {
    int axis = 31 - __builtin_clz(*axes);
    bool is_alone = !(*axes & axis_bit(axis) >> 1);
    /* A lone axis of long lines is best as the vertical one, which needs no scratch. */
    if (is_alone && shape_product(shape, axis + 1, shape->rank) >= LONG_LINE) axis++;
    *axes &= ~(axis_bit(axis) | axis_bit(axis) >> 1);
    return axis;
}

PlanePlan plan_plane(GEContext *context, size_t pitch, size_t buffers, size_t vertical_taps, size_t horizontal_taps) {
    int axis = (int)GEContextGetInt(context, "axis");
    PlanePlan plan = {images_at(input(context, 0), axis), images_at(&context->node->outputs[0], axis), pitch};
    size_t rows = plan.y.count * plan.y.height, y_pitch = plan.y.width * plan.y.channels;
    plan.batch = MAX(1, GEContextGetPlatformInfo(context)->l1_bytes / 4 / sizeof(Word) / MAX(pitch, y_pitch));
    if (plan.x.channels < LONG_LINE / 4) plan.batch = round_up(plan.batch, FEWEST_NARROW_ROWS);
    plan.batch = MIN(plan.batch, rows);
    double words = (double)pitch * (double)vertical_taps + (double)y_pitch * (double)(horizontal_taps + 2);
    plan.rows = split_work(context, rows, 5 + 0.03 * words, plan.batch);
    GEContextSetBlockDim(context, split_blocks(plan.rows));
    GEContextSetScratchSize(context, buffers * plan.batch * pitch * sizeof(Word) + CACHE_LINE);
    return plan;
}

void set_plane_shape(GEContext *context, int64_t height, int64_t width) {
    int64_t axis = GEContextGetInt(context, "axis");
    GEShape *shape = GEContextGetOutputShape(context, 0);
    *shape = *input(context, 0)->shape;
    shape->dims[axis] = width;
    if (axis) shape->dims[axis - 1] = height;
}

GEStatus find_height_axis(GEContext *context, const GEShape *shape, const char *usual_format, int *out_axis) {
    REQUIRE(context, shape->rank == 4, "the image must have rank 4, but has shape %s", SHAPE_TEXT(shape));
    int channels;
    TRY(find_channel_axis(context, shape, usual_format, &channels));
    *out_axis = channels == 1 ? 2 : 1;
    return GE_SUCCESS;
}
