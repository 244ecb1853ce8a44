#include "kernels/conv/winograd.h"

#include "kernels/conv/methods.h"
#include "kernels/conv/winograd_transforms.h"

typedef struct {
    const ConvCall *call;
    const Conv *conv;
    size_t product, side;
    WinogradScratch sizes;
    float *input, *filter, *output; /* transformed */
    Square first;                   /* of the batch */
    size_t squares;
    size_t column, columns; /* of the strip */
} Job;

INLINE Square next_square(const Conv *conv, size_t side, Square square) {
    return winograd_square_at(conv, side, square.image, square.top, square.left + side);
}

INLINE void store_points(float **to, size_t point_stride, const Floats *points, size_t count) {
    EACH (i, count) {
        store(*to, points[i]);
        ADVANCE(*to, point_stride);
    }
}

/* The input under a square. Bit i of a mask tells that row or column i is not padding. */
typedef struct {
    const float *x;
    ptrdiff_t corner, line, pixel;
    uint32_t rows, columns;
} Patch;

INLINE void transform_patch(size_t reach, Patch patch, bool is_whole, size_t lanes, float *to, size_t point_stride) {
    Floats half[MAX_POINTS][MAX_POINTS], line[MAX_POINTS], out[MAX_POINTS];
    EACH (i, reach) {
        ptrdiff_t at = patch.corner;
        EACH (j, reach) {
            if (is_whole)
                line[j] = load(patch.x + at);
            else
                line[j] = patch.rows >> i & patch.columns >> j & 1 ? load_up_to(patch.x + at, lanes) : splat(0);
            ADVANCE(at, patch.pixel);
        }
        transform_input(reach, line, half[i]);
        ADVANCE(patch.corner, patch.line);
    }
    EACH (j, reach) {
        EACH (i, reach) line[i] = half[i][j];
        transform_input(reach, line, out);
        store_points(&to, point_stride, out, reach);
    }
}

INLINE void transform_inputs(const Job *job, size_t reach) {
    const Conv *conv = job->conv;
    const ConvAxis *height = &conv->axes[CONV_HEIGHT], *width = &conv->axes[CONV_WIDTH];
    size_t inputs = (size_t)conv->inputs, point_stride = job->sizes.input_row;
    Patch patch = {job->call->x + job->product * inputs, .pixel = (ptrdiff_t)conv_x_channels(conv)};
    patch.line = patch.pixel * width->input;
    Square square = job->first;
    for (size_t i = 0; i < job->squares; i++, square = next_square(conv, job->side, square)) {
        int64_t top = (int64_t)square.top - height->pad, left = (int64_t)square.left - width->pad;
        patch.corner = ((int64_t)square.image * height->input + top) * patch.line + left * patch.pixel;
        patch.rows = inside_mask(top, height->input, (int64_t)reach);
        patch.columns = inside_mask(left, width->input, (int64_t)reach);
        float *to = job->input + i * job->sizes.input;
        size_t c = 0;
        if ((patch.rows & patch.columns) == (1u << reach) - 1)
            for (; c + LANES <= inputs; c += LANES, patch.corner += LANES)
                transform_patch(reach, patch, true, LANES, to + c, point_stride);
        for (; c < inputs; c += LANES, patch.corner += LANES)
            transform_patch(reach, patch, false, MIN(inputs - c, LANES), to + c, point_stride);
    }
}

/* Reads the lines under a batch in order, which fetches them from another core several times faster than the
 * transform's scattered reads would. It is for small images, where the threads share out channels and so all need every
 * line. */
static void fetch_inputs(const Job *job, size_t first_square) {
    const Conv *conv = job->conv;
    size_t side = job->side;
    if (conv->groups > 1 || conv->inputs < WINOGRAD_STRIP ||
        job->squares < winograd_squares_along(conv, side, CONV_WIDTH))
        return;
    const ConvAxis *height = &conv->axes[CONV_HEIGHT];
    Square first = job->first, last = winograd_square(conv, side, first_square + job->squares - 1);
    int64_t top = (int64_t)first.image * height->input + MAX((int64_t)first.top - height->pad, 0);
    int64_t end = (int64_t)last.image * height->input +
                  MIN((int64_t)(last.top + winograd_reach(conv, side)) - height->pad, height->input);
    int64_t line = conv->axes[CONV_WIDTH].input * conv->inputs;
    for (int64_t at = top * line; at < end * line; at += LINE_FLOATS) (void)((const volatile float *)job->call->x)[at];
}

static const float *filter_panel(const Job *job, size_t column) {
    return job->call->filter +
           (job->product * round_up((size_t)job->conv->outputs, LANES) + column) * conv_depth(job->conv);
}

/* Leaves each point's matrix packed, with `depth` rows. */
INLINE void transform_filters(const Job *job, size_t reach, size_t taps, size_t first_input, size_t depth) {
    size_t point_stride = job->sizes.filter;
    for (size_t column = 0; column < job->columns; column += PANEL_COLUMNS) {
        size_t width = panel_width(job->columns, column), tap_stride = (size_t)job->conv->inputs * width;
        const float *from = filter_panel(job, job->column + column) + first_input * width;
        for (size_t at = 0; at < depth * width; at += LANES) {
            Floats half[MAX_TAPS][MAX_POINTS], line[MAX_TAPS], out[MAX_POINTS];
            EACH (i, taps) {
                EACH (j, taps) line[j] = load(from + at + (i * taps + j) * tap_stride);
                transform_filter(reach, taps, line, half[i]);
            }
            float *to = job->filter + column * depth + at;
            EACH (j, reach) {
                EACH (i, taps) line[i] = half[i][j];
                transform_filter(reach, taps, line, out);
                store_points(&to, point_stride, out, reach);
            }
        }
    }
}

/* While it multiplies, it fetches the filter that will be transformed next. */
static void multiply_points(const Job *job, size_t points, size_t first_input, size_t depth) {
    size_t inputs = (size_t)job->conv->inputs, next_input = first_input + depth, taps = conv_taps(job->conv),
           parts = divide_up(points, taps);
    const float *coming = next_input < inputs ? filter_panel(job, job->column) + next_input * PANEL_COLUMNS
                                              : filter_panel(job, job->column + job->columns);
    Gemm gemm = {
        .rows = job->squares,
        .columns = round_up(job->columns, LANES),
        .depth = depth,
        .a_row_stride = job->sizes.input,
        .a_depth_stride = 1,
        .is_b_cold = depth != inputs,
        .c_stride = job->sizes.output,
        .accumulate = first_input != 0,
    };
    for (size_t point = 0; point < points; point++) {
        gemm.a = job->input + point * job->sizes.input_row + first_input;
        gemm.b = job->filter + point * job->sizes.filter;
        gemm.c = job->output + point * job->sizes.output_row;
        if (gemm.is_b_cold)
            gemm.b_coming = coming + (point % taps * inputs + point / taps * depth / parts) * PANEL_COLUMNS;
        gemm_multiply(&gemm);
    }
}

/* Where the channels of a square go. */
typedef struct {
    float *y;
    const float *bias, *residual;
    size_t line, pixel; /* strides */
    const ClampVectors *clamp;
} Target;

typedef Floats Outputs[MAX_SIDE][MAX_SIDE];

/* Returns a sum of the outputs, which tells whether all are finite. */
INLINE Floats transform_square(size_t reach, size_t side, const float *from, size_t point_stride, Outputs out_y) {
    Floats half[MAX_POINTS][MAX_SIDE], line[MAX_POINTS], total = splat(0);
    EACH (j, reach) {
        EACH (i, reach) {
            line[i] = load(from);
            ADVANCE(from, point_stride);
        }
        transform_output(reach, side, line, half[j]);
    }
    EACH (i, side) {
        EACH (j, reach) line[j] = half[j][i];
        transform_output(reach, side, line, out_y[i]);
        Floats line_total = out_y[i][0];
        EACH (j, side - 1) line_total += out_y[i][j + 1];
        total += line_total;
    }
    return total;
}

INLINE void store_output(Target target, size_t at, size_t lanes, Floats value) {
    if (target.residual) value += load_up_to(target.residual + at, lanes);
    store_up_to(target.y + at, target.clamp ? clamped(value, *target.clamp) : value, lanes);
}

INLINE void store_square(Target target, Square square, size_t side, size_t channel, size_t lanes, Outputs y) {
    Floats bias = target.bias ? load_up_to(target.bias + channel, lanes) : splat(0);
    EACH (i, side) {
        if (UNLIKELY(i == square.height)) break;
        size_t at = i * target.line + channel;
        EACH (j, side) {
            if (UNLIKELY(j == square.width)) break;
            store_output(target, at, lanes, y[i][j] + bias);
            ADVANCE(at, target.pixel);
        }
    }
}

static void redo_square(const Job *job, Square square) {
    for (size_t i = 0; i < square.height; i++) {
        size_t pixel = square.first_pixel + i * (size_t)job->conv->axes[CONV_WIDTH].output;
        conv_convolve(job->call,
                      &(ConvBlock){pixel, pixel + square.width, job->product, job->column, job->column + job->columns});
    }
}

INLINE void transform_outputs(const Job *job, size_t reach, size_t side) {
    const ConvCall *call = job->call;
    const Conv *conv = job->conv;
    size_t channels = conv_y_channels(conv), channel = job->product * (size_t)conv->outputs + job->column;
    size_t line = channels * (size_t)conv->axes[CONV_WIDTH].output, point_stride = job->sizes.output_row;
    ClampVectors clamp = clamp_vectors(call->clamp);
    Square square = job->first;
    for (size_t i = 0; i < job->squares; i++, square = next_square(conv, side, square)) {
        size_t at = square.first_pixel * channels + channel;
        Target target = {
            call->y + at, call->bias ? call->bias + channel : NULL, call->residual ? call->residual + at : NULL, line,
            channels,     call->clamp.kind ? &clamp : NULL};
        bool is_whole = square.height == side && square.width == side;
        Floats total = splat(0);
        for (size_t c = 0; c < job->columns; c += LANES) {
            Outputs y;
            total += transform_square(reach, side, job->output + i * job->sizes.output + c, point_stride, y);
            size_t lanes = MIN(job->columns - c, LANES);
            if (VECTOR_BYTES == 32 && is_whole && lanes == LANES) /* a copy without the tests */
                store_square(target, (Square){.height = side, .width = side}, side, c, LANES, y);
            else
                store_square(target, square, side, c, lanes, y);
        }
        if (UNLIKELY(any_lane(total * 0 != 0))) redo_square(job, square);
    }
}

/* Each transform is unrolled for each algorithm. */
typedef struct {
    void (*inputs)(const Job *job);
    void (*filters)(const Job *job, size_t first_input, size_t depth);
    void (*outputs)(const Job *job);
} Transforms;

static void inputs_4(const Job *job) { transform_inputs(job, 4); }
static void inputs_6(const Job *job) { transform_inputs(job, 6); }

#define DEFINE_TRANSFORMS(side, taps, reach)                                                                           \
    static void filters_##side##_##taps(const Job *job, size_t first_input, size_t depth) {                            \
        transform_filters(job, reach, taps, first_input, depth);                                                       \
    }                                                                                                                  \
    static void outputs_##side##_##taps(const Job *job) { transform_outputs(job, reach, side); }                       \
    static const Transforms transforms_##side##_##taps = {inputs_##reach, filters_##side##_##taps,                     \
                                                          outputs_##side##_##taps};

DEFINE_TRANSFORMS(2, 3, 4)
DEFINE_TRANSFORMS(4, 3, 6)
DEFINE_TRANSFORMS(2, 5, 6)

static void convolve(const ConvCall *call, const WinogradPlan *plan, const ConvBlock *block) {
    size_t points = winograd_points(call->conv, plan->side), inputs = (size_t)call->conv->inputs;
    const Transforms *transforms = plan->side == 4 ? &transforms_4_3 : points == 16 ? &transforms_2_3 : &transforms_2_5;
    Job job = {call, call->conv, block->product, plan->side, winograd_scratch(call->conv, plan)};
    job.input = (float *)((char *)call->scratch + job.sizes.offset_bytes);
    job.filter = job.input + plan->batch * job.sizes.input;
    job.output = job.filter + points * job.sizes.filter;

    bool does_filter_stay = winograd_filter_stays(job.conv, plan, block->end_column - block->first_column);
    for (size_t square = block->first_pixel; square < block->end_pixel; square += job.squares) {
        size_t left = block->end_pixel - square;
        job.squares = MIN(round_up(even_part(left, plan->batch), WINOGRAD_BATCH_STEP), left);
        job.first = winograd_square(job.conv, plan->side, square);
        fetch_inputs(&job, square);
        transforms->inputs(&job);
        for (job.column = block->first_column; job.column < block->end_column; job.column += WINOGRAD_STRIP) {
            job.columns = MIN(block->end_column - job.column, WINOGRAD_STRIP);
            for (size_t first_input = 0; first_input < inputs; first_input += plan->depth) {
                size_t depth = MIN(inputs - first_input, plan->depth);
                if (!does_filter_stay || square == block->first_pixel) transforms->filters(&job, first_input, depth);
                multiply_points(&job, points, first_input, depth);
            }
            transforms->outputs(&job);
        }
    }
}

const WinogradKernels KERNEL_TABLE(winograd_kernels) = {convolve};
