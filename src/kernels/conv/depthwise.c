/* Depthwise convolution for the usual windows. It slides along a line, so that each input that it loads serves several
 * outputs. The sums are those of the GEMM tile, which takes all other windows. */
#include "kernels/conv/conv.h"
#include "kernels/gemm/vectors.h"

enum { RUN = 7, MAX_TAPS = 7 };

/* Up to RUN outputs along a line. */
typedef struct {
    const ConvCall *call;
    size_t first_channel, end_channel;
    ptrdiff_t x, x_line; /* the window's corner, on its first line inside the input, and the step to the next */
    size_t y, outputs;
    size_t first_tap, lines;
    uint32_t columns; /* bit i: column i of the window is inside the input, and an output needs it */
} Run;

INLINE void convolve_vector(const Run *run, size_t channel, size_t lanes, size_t taps, size_t stride,
                            ClampVectors clamp) {
    const ConvCall *call = run->call;
    size_t channels = (size_t)call->conv->groups, panel = channel / PANEL_COLUMNS * PANEL_COLUMNS;
    size_t width = MIN(round_up(channels - panel, LANES), PANEL_COLUMNS);
    const float *filter = call->filter + panel * conv_taps(call->conv) + run->first_tap * width + channel - panel;
    const float *x = call->x + channel;

    Floats sums[RUN] = {0}, weights[MAX_TAPS];
    ptrdiff_t corner = run->x;
    for (size_t line = 0; line < run->lines; line++, corner += run->x_line) {
        EACH (k, taps) {
            weights[k] = load(filter);
            ADVANCE(filter, width);
        }
        ptrdiff_t at = corner;
        uint32_t columns = run->columns;
        OPAQUE(columns);
        EACH (i, (RUN - 1) * stride + taps) {
            if (!UNLIKELY(!(columns >> i & 1))) {
                Floats value = load_up_to(x + at, lanes);
                EACH (r, RUN)
                    if (i - r * stride < taps) sums[r] = multiply_add(value, weights[i - r * stride], sums[r]);
            }
            ADVANCE(at, (ptrdiff_t)channels);
        }
    }

    Floats bias = call->bias ? load_up_to(call->bias + channel, lanes) : splat(-0.0f);
    const float *residual = call->residual;
    float *y = call->y;
    size_t at = run->y + channel, outputs = run->outputs;
    EACH (r, RUN) {
        if (UNLIKELY(r == outputs)) break;
        Floats value = sums[r] + bias;
        if (UNLIKELY(residual)) value += load_up_to(residual + at, lanes);
        store_up_to(y + at, clamped(value, clamp), lanes);
        ADVANCE(at, channels);
    }
}

typedef void (*RunKernel)(const Run *run);

/* The copies tell the compiler that no store changes the arguments. */
#define DEFINE_RUN(taps, stride)                                                                                       \
    static void run_##taps##_##stride(const Run *given) {                                                              \
        Conv conv = *given->call->conv;                                                                                \
        ConvCall call = *given->call;                                                                                  \
        Run run = *given;                                                                                              \
        call.conv = &conv, run.call = &call;                                                                           \
        ClampVectors clamp = clamp_vectors(call.clamp);                                                                \
        size_t channel = run.first_channel;                                                                            \
        for (; channel + LANES <= run.end_channel; channel += LANES)                                                   \
            convolve_vector(&run, channel, LANES, taps, stride, clamp);                                                \
        if (channel < run.end_channel) convolve_vector(&run, channel, run.end_channel - channel, taps, stride, clamp); \
    }
#define LIST_RUN(taps, stride) [taps][(stride)-1] = run_##taps##_##stride,
#define WINDOWS(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1) X(7, 2)

WINDOWS(DEFINE_RUN)
static const RunKernel run_kernels[MAX_TAPS + 1][2] = {WINDOWS(LIST_RUN)};

static void convolve_line(Run run, RunKernel kernel, int64_t line, int64_t first, int64_t end) {
    const Conv *conv = run.call->conv;
    const ConvAxis *height = &conv->axes[CONV_HEIGHT], *width = &conv->axes[CONV_WIDTH];
    int64_t top = line % height->output * height->stride - height->pad;
    int64_t first_tap = steps_to(top, 0, height->dilation),
            end_tap = MIN(steps_to(top, height->input, height->dilation), height->kernel);
    int64_t x_line = line / height->output * height->input + top + first_tap * height->dilation;
    run.lines = (size_t)MAX(end_tap - first_tap, 0);
    run.first_tap = run.lines ? (size_t)(first_tap * width->kernel) : 0;
    run.x_line = height->dilation * width->input * conv->groups;
    for (int64_t output = first; output < end; output += RUN) {
        int64_t outputs = MIN(end - output, RUN), left = output * width->stride - width->pad;
        run.x = (x_line * width->input + left) * conv->groups;
        run.y = (size_t)((line * width->output + output) * conv->groups);
        run.outputs = (size_t)outputs;
        run.columns = inside_mask(left, width->input, (outputs - 1) * width->stride + width->kernel);
        kernel(&run);
    }
}

bool conv_slide_depthwise(const ConvCall *call, const ConvBlock *block) {
    const Conv *conv = call->conv;
    const ConvAxis *width = &conv->axes[CONV_WIDTH];
    if (conv->lane_group != 1 || !conv_is_planar(conv) || width->dilation != 1 || width->stride > 2 ||
        width->kernel > MAX_TAPS)
        return false;
    RunKernel kernel = run_kernels[width->kernel][width->stride - 1];
    if (!kernel) return false;

    int64_t first = (int64_t)block->first_pixel, end = (int64_t)block->end_pixel;
    for (int64_t line = first / width->output, start = line * width->output; start < end;
         line++, start += width->output)
        convolve_line((Run){call, block->first_column, block->end_column}, kernel, line, MAX(first - start, 0),
                      MIN(end - start, width->output));
    return true;
}
