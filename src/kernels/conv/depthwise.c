/* Depthwise convolution for the usual windows. It slides along a line, so that each input that it loads serves several
 * outputs. The sums are those of the GEMM tile, which takes all other windows. */
#include "kernels/conv/methods.h"

enum { RUN = 7, MAX_TAPS = 7, MAX_VECTORS = VECTOR_REGISTERS / 16 };

/* Only the level with masks has a second, narrow kernel. The others leave a panel with a ragged end to the tile. */
enum { TAKES_RAGGED_END = VECTOR_BYTES == 64 };

/* Channels that go down the image together: few enough that a line is still in the L1 cache for the next. */
enum { STRIP = 64 };

/* Up to RUN outputs along a line. */
typedef struct {
    ClampVectors clamp;
    const ConvCall *call;
    size_t first_channel, end_channel, taps;
    ptrdiff_t x, x_line; /* the window's corner, on its first line inside the input, and the step to the next */
    size_t y, outputs;
    size_t first_tap, lines;
    uint32_t columns; /* bit i: column i of the window is inside the input, and an output needs it */
} Run;

typedef struct {
    size_t taps, stride;
    size_t channel, vectors, lanes;
} Slice;

typedef Floats Sums[RUN][MAX_VECTORS];

INLINE void add_windows(Sums sums, const Run *run, Slice slice) {
    const ConvCall *call = run->call;
    size_t channels = (size_t)call->conv->groups, panel = slice.channel / PANEL_COLUMNS * PANEL_COLUMNS;
    size_t width = panel_width(channels, panel);
    const float *filter = call->filter + panel * run->taps + run->first_tap * width + slice.channel - panel;
    const float *x = call->x + slice.channel;

    ptrdiff_t corner = run->x;
    for (size_t line = 0; line < run->lines; line++, corner += run->x_line) {
        Floats weights[MAX_TAPS][MAX_VECTORS];
        EACH (k, slice.taps) {
            EACH (v, slice.vectors) weights[k][v] = load(filter + v * LANES);
            ADVANCE(filter, width);
        }
        ptrdiff_t at = corner;
        uint32_t outside = ~run->columns;
        OPAQUE(outside);
        EACH (i, (RUN - 1) * slice.stride + slice.taps) {
            if (!UNLIKELY(outside & 1u << i)) {
                EACH (v, slice.vectors) {
                    Floats value = load_up_to(x + at + v * LANES, slice.lanes);
                    EACH (r, RUN) {
                        size_t k = i - r * slice.stride;
                        if (k < slice.taps) sums[r][v] = multiply_add(value, weights[k][v], sums[r][v]);
                    }
                }
            }
            ADVANCE(at, (ptrdiff_t)channels);
        }
    }
}

INLINE void convolve_slice(const Run *run, Slice slice) {
    Sums sums = {0};
    add_windows(sums, run, slice);

    const ConvCall *call = run->call;
    Floats bias[MAX_VECTORS];
    EACH (v, slice.vectors)
        bias[v] = call->bias ? load_up_to(call->bias + slice.channel + v * LANES, slice.lanes) : splat(0);
    ClampVectors clamp = run->clamp;
    const float *residual = call->residual;
    float *y = call->y;
    size_t at = run->y + slice.channel, outputs = run->outputs, channels = (size_t)call->conv->groups;
    EACH (r, RUN) {
        if (UNLIKELY(r == outputs)) break;
        EACH (v, slice.vectors) {
            Floats value = sums[r][v] + bias[v];
            if (UNLIKELY(residual)) value += load_up_to(residual + at + v * LANES, slice.lanes);
            store_up_to(y + at + v * LANES, clamped(value, clamp), slice.lanes);
        }
        ADVANCE(at, channels);
    }
}

INLINE void convolve_run(const Run *run, size_t taps, size_t stride) {
    size_t channel = run->first_channel;
    for (; channel + MAX_VECTORS * LANES <= run->end_channel; channel += MAX_VECTORS * LANES)
        convolve_slice(run, (Slice){taps, stride, channel, MAX_VECTORS, LANES});
    for (; TAKES_RAGGED_END && channel < run->end_channel; channel += LANES)
        convolve_slice(run, (Slice){taps, stride, channel, 1, MIN(run->end_channel - channel, LANES)});
}

typedef void (*RunKernel)(const Run *run);

#define DEFINE_RUN(taps, stride)                                                                                       \
    static void run_##taps##_##stride(const Run *run) { convolve_run(run, taps, stride); }
#define LIST_RUN(taps, stride) [taps][(stride)-1] = run_##taps##_##stride,
#define WINDOWS(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)

WINDOWS(DEFINE_RUN)
static const RunKernel run_kernels[MAX_TAPS + 1][2] = {WINDOWS(LIST_RUN)};

static void convolve_line(Run *run, RunKernel kernel, int64_t line, int64_t first, int64_t end) {
    const Conv *conv = run->call->conv;
    const ConvAxis *height = &conv->axes[CONV_HEIGHT], *width = &conv->axes[CONV_WIDTH];
    int64_t top = line % height->output * height->stride - height->pad;
    int64_t first_tap = steps_to(top, 0, height->dilation),
            end_tap = MIN(steps_to(top, height->input, height->dilation), height->kernel);
    int64_t x_line = line / height->output * height->input + top + first_tap * height->dilation;
    run->lines = (size_t)MAX(end_tap - first_tap, 0);
    run->first_tap = run->lines ? (size_t)(first_tap * width->kernel) : 0;
    run->x_line = height->dilation * width->input * conv->groups;
    for (int64_t output = first; output < end; output += RUN) {
        int64_t outputs = MIN(end - output, RUN), left = output * width->stride - width->pad;
        run->x = (x_line * width->input + left) * conv->groups;
        run->y = (size_t)((line * width->output + output) * conv->groups);
        run->outputs = (size_t)outputs;
        run->columns = inside_mask(left, width->input, (outputs - 1) * width->stride + width->kernel);
        kernel(run);
    }
}

size_t conv_slide_depthwise(const ConvCall *call, const ConvBlock *block) {
    const Conv *conv = call->conv;
    const ConvAxis *width = &conv->axes[CONV_WIDTH];
    if (conv->lane_group != 1 || !conv_is_planar(conv) || width->dilation != 1 || width->stride > 2 ||
        width->kernel > MAX_TAPS)
        return block->first_column;
    RunKernel kernel = run_kernels[width->kernel][width->stride - 1];
    if (!kernel) return block->first_column;

    size_t end_column = block->end_column;
    if (!TAKES_RAGGED_END && end_column % ((size_t)MAX_VECTORS * LANES)) end_column -= end_column % PANEL_COLUMNS;
    int64_t first = (int64_t)block->first_pixel, end = (int64_t)block->end_pixel;
    for (size_t channel = block->first_column; channel < end_column; channel += STRIP) {
        Run run = {clamp_vectors(call->clamp), call, channel, MIN(channel + STRIP, end_column), conv_taps(conv)};
        for (int64_t line = first / width->output, start = line * width->output; start < end;
             line++, start += width->output)
            convolve_line(&run, kernel, line, MAX(first - start, 0), MIN(end - start, width->output));
    }
    return end_column;
}
