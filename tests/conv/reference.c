#include "reference.h"

void set_output_sizes(Geometry *g) {
    for (int i = 0; i < g->axes; i++)
        g->y[i] = (g->x[i] + g->before[i] + g->after[i] - (g->taps[i] - 1) * g->dilations[i] - 1) / g->strides[i] + 1;
}

Geometry same_geometry(int64_t batch, int64_t inputs, int64_t outputs, int64_t height, int64_t width, int64_t taps) {
    return (Geometry){2,
                      GE_FORMAT_NCHW,
                      GE_FORMAT_NCHW,
                      batch,
                      1,
                      inputs,
                      outputs,
                      {height, width},
                      {height, width},
                      {taps, taps},
                      {1, 1},
                      {1, 1},
                      {taps / 2, taps / 2},
                      {taps / 2, taps / 2}};
}

static void choose_channels(Geometry *g) {
    switch (random_integer(0, 7)) {
    case 0: g->groups = random_integer(2, 70), g->inputs = g->outputs = 1; break;
    case 1: g->groups = random_integer(2, 9), g->inputs = g->outputs = 1 << random_integer(1, 3); break;
    case 2:
        g->groups = random_integer(2, 4), g->inputs = random_integer(1, 3), g->outputs = random_integer(1, 18);
        break;
    case 3: g->groups = 1, g->inputs = random_integer(1, 4), g->outputs = random_integer(1, 140); break;
    case 4:
        g->groups = random_integer(1, 2), g->inputs = random_integer(10, 50), g->outputs = random_integer(1, 4);
        break;
    case 5: g->groups = 1, g->inputs = random_integer(1, 6), g->outputs = random_integer(1, 8); break;
    default: g->groups = 1, g->inputs = random_integer(1, 19), g->outputs = random_integer(1, 19); break;
    }
}

Geometry random_geometry(int axes) {
    static const GEFormat formats[] = {GE_FORMAT_NCHW, GE_FORMAT_NHWC, GE_FORMAT_HWCN};
    Geometry g = {axes};
    g.image_format = formats[random_integer(0, 1)];
    g.filter_format = formats[random_integer(0, 2)];
    g.batch = random_integer(1, 3);
    choose_channels(&g);
    for (int i = 0; i < axes; i++) {
        g.taps[i] = random_integer(1, 6 - axes);
        g.strides[i] = random_integer(0, 1) ? 1 : random_integer(2, 4);
        g.dilations[i] = random_integer(0, 1) ? 1 : random_integer(2, 4);
        g.before[i] = random_integer(0, 3);
        g.after[i] = random_integer(0, 3);
        int64_t least = (g.taps[i] - 1) * g.dilations[i] + 1 - g.before[i] - g.after[i];
        g.x[i] = (least > 1 ? least : 1) + random_integer(0, 27 / (axes * axes));
    }
    set_output_sizes(&g);
    return g;
}

/* Puts the values in the format's order of axes. */
static GEShape arrange(GEFormat format, int axes, int64_t count, int64_t channels, const int64_t *sizes) {
    GEShape shape = {0};
    if (format != GE_FORMAT_HWCN) shape.dims[shape.rank++] = count;
    if (format == GE_FORMAT_NCHW) shape.dims[shape.rank++] = channels;
    for (int i = 0; i < axes; i++) shape.dims[shape.rank++] = sizes[i];
    if (format != GE_FORMAT_NCHW) shape.dims[shape.rank++] = channels;
    if (format == GE_FORMAT_HWCN) shape.dims[shape.rank++] = count;
    return shape;
}

static GETensorDesc desc_of(const Geometry *g, GEFormat format, int64_t count, int64_t channels, const int64_t *sizes) {
    return (GETensorDesc){arrange(format, g->axes, count, channels, sizes), format, g->dtype};
}

GETensorDesc x_desc(const Geometry *g) { return desc_of(g, g->image_format, g->batch, g->groups * g->inputs, g->x); }
GETensorDesc y_desc(const Geometry *g) { return desc_of(g, g->image_format, g->batch, g->groups * g->outputs, g->y); }
GETensorDesc filter_desc(const Geometry *g) {
    return desc_of(g, g->filter_format, g->groups * g->outputs, g->inputs, g->taps);
}

/* An element, and the distances to the next along the format's N and C. */
typedef struct {
    Real *at;
    size_t next_count, next_channel;
} Cursor;

static Cursor cursor_at(const Array *array, GETensorDesc desc, int64_t count, const int64_t *position) {
    static const int64_t origin[3] = {0};
    int axes = desc.shape.rank - 2;
    GEShape here = arrange(desc.format, axes, count, 0, position);
    GEShape one_count = arrange(desc.format, axes, 1, 0, origin),
            one_channel = arrange(desc.format, axes, 0, 1, origin);
    return (Cursor){array->values + ravel(&desc.shape, here.dims), ravel(&desc.shape, one_count.dims),
                    ravel(&desc.shape, one_channel.dims)};
}

static void add_tap(const Geometry *g, Unknown unknown, Cursor x, Cursor filter, Cursor y) {
    for (int64_t output = 0; output < g->groups * g->outputs; output++) {
        const int64_t first_input = output / g->outputs * g->inputs;
        for (int64_t c = 0; c < g->inputs; c++) {
            Real *in = x.at + (first_input + c) * x.next_channel, *out = y.at + output * y.next_channel;
            Real *weight = filter.at + output * filter.next_count + c * filter.next_channel;
            if (unknown == FIND_Y) *out += *in * *weight;
            if (unknown == FIND_X) *in += *out * *weight;
            if (unknown == FIND_FILTER) *weight += *in * *out;
        }
    }
}

void add_products(const Geometry *g, Unknown unknown, const Array *x, const Array *filter, const Array *y) {
    /* Every image, output position and tap. */
    GEShape all = {1 + 2 * g->axes, {g->batch}};
    for (int i = 0; i < g->axes; i++) all.dims[1 + i] = g->y[i], all.dims[1 + g->axes + i] = g->taps[i];
    for (int64_t flat = 0, count = GEShapeGetShapeSize(&all); flat < count; flat++) {
        int64_t index[7], from[3], *to = index + 1, *tap = to + g->axes;
        unravel(&all, (size_t)flat, index);
        bool is_inside = true;
        for (int i = 0; i < g->axes; i++) {
            from[i] = to[i] * g->strides[i] - g->before[i] + tap[i] * g->dilations[i];
            is_inside &= from[i] >= 0 && from[i] < g->x[i];
        }
        if (is_inside)
            add_tap(g, unknown, cursor_at(x, x_desc(g), index[0], from), cursor_at(filter, filter_desc(g), 0, tap),
                    cursor_at(y, y_desc(g), index[0], to));
    }
}

size_t channel_of(const Geometry *g, const Array *image, size_t index) {
    int64_t position[5];
    unravel(&image->shape, index, position);
    return (size_t)position[g->image_format == GE_FORMAT_NCHW ? 1 : g->axes + 1];
}
