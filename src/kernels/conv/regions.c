#include "kernels/conv/regions.h"

typedef struct {
    Region *region;
    void (*visit)(const Region *region, const void *argument);
    const void *argument;
    int64_t low[CONV_AXES], high[CONV_AXES]; /* the block lies within these outputs */
    int64_t first_image, end_image;
    bool wants_inner; /* the region that has all the taps, or the others */
} Walk;

static int64_t greatest_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b, b = rest;
    }
    return a;
}

/* The outputs of a transposed convolution that are a stride apart, from `first` on, share their taps. These are taken
 * backwards, so that the input is read forwards. */
static Span transposed_phase(const ConvAxis *axis, int64_t first, int64_t end) {
    int64_t common = greatest_divisor(axis->stride, axis->dilation), period = axis->stride / common;
    Span span = {first,           axis->stride,        steps_to(first, end, axis->stride),
                 .input_step = 1, .tap_step = -period, .tap_input_step = axis->dilation / common};
    for (span.tap = axis->kernel - 1; span.tap >= MAX(axis->kernel - period, 0); span.tap--) {
        int64_t position = first + axis->pad - span.tap * axis->dilation;
        if (position % axis->stride) continue;
        span.input = position / axis->stride;
        span.taps = span.tap / period + 1;
        break;
    }
    return span;
}

static Span forward_phase(const ConvAxis *axis, int64_t first, int64_t end) {
    return (Span){first,         1, end - first, first * axis->stride - axis->pad, axis->stride, 0, 1, axis->kernel,
                  axis->dilation};
}

/* Takes the outputs off the front of `rest` up to where a tap enters or leaves the input, and keeps the taps inside. */
static Span take_span(Span *rest, int64_t input_size) {
    Span span = *rest;
    int64_t step = span.tap_input_step;
    int64_t first = MIN(steps_to(span.input, 0, step), span.taps),
            end = MIN(steps_to(span.input, input_size, step), span.taps);
    int64_t entering = first ? steps_to(span.input + (first - 1) * step, 0, span.input_step) : span.count;
    int64_t leaving = end ? steps_to(span.input + (end - 1) * step, input_size, span.input_step) : span.count;
    span.count = MIN(span.count, MIN(entering, leaving));
    span.taps = end - first;
    span.tap += first * span.tap_step;
    span.input += first * step;
    if (!span.taps) span.input = span.input_step = 0;

    rest->output += span.count * rest->output_step;
    rest->input += span.count * rest->input_step;
    rest->count -= span.count;
    return span;
}

static void list_line(Region *region, int64_t x_line, int64_t y_line) {
    const Conv *conv = region->conv;
    const Span *span = &region->spans[CONV_WIDTH];
    int64_t x = x_line * conv->axes[CONV_WIDTH].input + span->input,
            y = y_line * conv->axes[CONV_WIDTH].output + span->output;
    int64_t first = steps_to(y, (int64_t)region->block->first_pixel, span->output_step);
    int64_t end = MIN(steps_to(y, (int64_t)region->block->end_pixel, span->output_step), span->count);

    size_t x_channels = conv_x_channels(conv), x_step = (size_t)span->input_step * x_channels;
    size_t y_step = (size_t)span->output_step * region->y_stride;
    size_t x_offset = (size_t)x * x_channels + (size_t)first * x_step,
           y_offset = (size_t)y * region->y_stride + (size_t)first * y_step;
    size_t pixel = region->pixels;
    for (int64_t i = first; i < end; i++, pixel++, x_offset += x_step, y_offset += y_step) {
        region->x_offsets[pixel] = x_offset;
        region->y_offsets[pixel] = y_offset;
    }
    region->pixels = pixel;
}

static void visit_region(const Walk *walk) {
    Region *region = walk->region;
    const ConvAxis *axes = region->conv->axes;
    const Span *deep = &region->spans[0], *high = &region->spans[CONV_HEIGHT];
    bool is_inner = (size_t)(deep->taps * high->taps * region->spans[CONV_WIDTH].taps) == conv_taps(region->conv);
    if (is_inner != walk->wants_inner) return;
    region->pixels = 0;
    for (int64_t image = walk->first_image; image < walk->end_image; image++) {
        for (int64_t d = 0; d < deep->count; d++) {
            int64_t x_plane = image * axes[0].input + deep->input + d * deep->input_step;
            int64_t y_plane = image * axes[0].output + deep->output + d * deep->output_step;
            for (int64_t h = 0; h < high->count; h++)
                list_line(region, x_plane * axes[CONV_HEIGHT].input + high->input + h * high->input_step,
                          y_plane * axes[CONV_HEIGHT].output + high->output + h * high->output_step);
        }
    }
    if (region->pixels) walk->visit(region, walk->argument);
}

/* Recurses once for each of the three axes. */
static void walk_axis(const Walk *walk, int index) {
    const Conv *conv = walk->region->conv;
    const ConvAxis *axis = &conv->axes[index];
    int64_t low = walk->low[index], high = walk->high[index];
    int64_t phases = conv->is_transposed ? MIN(axis->stride, high - low) : 1;
    for (int64_t phase = 0; phase < phases; phase++) {
        Span rest = (conv->is_transposed ? transposed_phase : forward_phase)(axis, low + phase, high);
        while (rest.count) {
            walk->region->spans[index] = take_span(&rest, axis->input);
            if (index == CONV_WIDTH)
                visit_region(walk);
            else
                walk_axis(walk, index + 1);
        }
    }
}

void for_each_region(Region *region, void (*visit)(const Region *region, const void *argument), const void *argument) {
    Walk walk = {region, visit, argument};
    int64_t first = (int64_t)region->block->first_pixel, last = (int64_t)region->block->end_pixel - 1;
    for (int i = CONV_AXES - 1; i >= 0; i--) {
        int64_t size = region->conv->axes[i].output;
        bool wraps = first / size != last / size;
        walk.low[i] = wraps ? 0 : first % size;
        walk.high[i] = wraps ? size : last % size + 1;
        first /= size, last /= size;
    }
    walk.first_image = first;
    walk.end_image = last + 1;
    /* The inner region goes first: it alone has the arithmetic to hide fetching the filter. */
    walk.wants_inner = true;
    walk_axis(&walk, 0);
    walk.wants_inner = false;
    walk_axis(&walk, 0);
}

size_t list_taps(const Region *region, size_t run, size_t *out_offsets, size_t *out_depths) {
    const Conv *conv = region->conv;
    const ConvAxis *height = &conv->axes[CONV_HEIGHT], *width = &conv->axes[CONV_WIDTH];
    const Span *deep = &region->spans[0], *high = &region->spans[CONV_HEIGHT], *wide = &region->spans[CONV_WIDTH];
    size_t count = 0;
    for (int64_t d = 0; d < deep->taps; d++) {
        for (int64_t h = 0; h < high->taps; h++) {
            int64_t x_line = d * deep->tap_input_step * height->input + h * high->tap_input_step;
            int64_t tap_line = (deep->tap + d * deep->tap_step) * height->kernel + high->tap + h * high->tap_step;
            for (int64_t w = 0; w < wide->taps; w += (int64_t)run, count++) {
                out_offsets[count] = (size_t)(x_line * width->input + w * wide->tap_input_step) * conv_x_channels(conv);
                out_depths[count] =
                    (size_t)((tap_line * width->kernel + wide->tap + w * wide->tap_step) * conv->inputs);
            }
        }
    }
    return count;
}
