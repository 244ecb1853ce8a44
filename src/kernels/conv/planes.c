/* Depthwise convolution with the channels first: the lanes run along a line of one channel. */
#include "kernels/conv/methods.h"

enum { LINES = PLANE_TILE_LINES };

/* Copies the input under the band into the scratch, with its padding. */
static void pad_band(const ConvCall *call, const PlaneBand *band) {
    const ConvAxis *height = &call->conv->axes[CONV_HEIGHT], *width = &call->conv->axes[CONV_WIDTH];
    size_t stride = padded_line_floats(call->conv), lines = padded_lines(call->conv, band->lines);
    size_t left = (size_t)width->pad, count = MIN((size_t)width->input, stride - left);
    float *to = memset(call->scratch, 0, lines * stride * sizeof(float));
    int64_t line = (int64_t)band->first_line - height->pad;
    for (size_t i = 0; i < lines; i++, line++, to += stride) {
        if (line < 0 || line >= height->input) continue;
        const float *from = call->x + ((int64_t)band->plane * height->input + line) * width->input;
        for (size_t j = 0; j < count; j += LANES) {
            size_t lanes = MIN(count - j, LANES);
            store_up_to(to + left + j, load_up_to(from + j, lanes), lanes);
        }
    }
}

/* Loads are unaligned, and so slow. A ring of them slides down each column of taps, so that one load serves all its
 * lines. The weights are `step` apart. */
INLINE void add_taps(Floats sums[LINES], const Conv *conv, const float *x, const float *weights, size_t step) {
    const ConvAxis *width = &conv->axes[CONV_WIDTH];
    size_t stride = padded_line_floats(conv), down = (size_t)conv->axes[CONV_HEIGHT].kernel,
           across = (size_t)width->kernel;
    for (size_t j = 0; j < across; j++, x += width->dilation) {
        Floats ring[LINES];
        const float *next = x, *weight = weights + j * step;
        EACH (r, LINES - 1) {
            ring[r] = load(next);
            ADVANCE(next, stride);
        }
        for (size_t left = down; left;) {
            EACH (turn, LINES) {
                ring[(turn + LINES - 1) % LINES] = load(next);
                EACH (r, LINES) sums[r] = multiply_add(ring[(turn + r) % LINES], splat(*weight), sums[r]);
                if (!--left) break;
                ADVANCE(next, stride);
                ADVANCE(weight, across * step);
            }
        }
    }
}

void conv_convolve_plane(const ConvCall *call, const PlaneBand *band) {
    const Conv *conv = call->conv;
    size_t channels = (size_t)conv->groups, channel = band->plane % channels,
           panel = channel / PANEL_COLUMNS * PANEL_COLUMNS;
    const float *weights = call->filter + panel * conv_taps(conv) + channel - panel;
    size_t width = (size_t)conv->axes[CONV_WIDTH].output;
    float *y = call->y + band->plane * CONV_PRODUCT(conv, output) + band->first_line * width;
    Floats bias = splat(call->bias ? call->bias[channel] : 0);
    ClampVectors clamp = clamp_vectors(call->clamp);
    pad_band(call, band);

    for (size_t line = 0; line < band->lines; line += LINES) {
        const float *x = (const float *)call->scratch + line * padded_line_floats(conv);
        size_t lines = band->lines - line;
        for (size_t column = 0; column < width; column += LANES) {
            Floats sums[LINES] = {0};
            add_taps(sums, conv, x + column, weights, panel_width(channels, panel));
            EACH (r, LINES) {
                if (r == lines) break;
                store_up_to(y + (line + r) * width + column, clamped(sums[r] + bias, clamp),
                            MIN(width - column, LANES));
            }
        }
    }
}
