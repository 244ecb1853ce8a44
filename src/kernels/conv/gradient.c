/* A filter gradient. It has the convolution's offsets, but here the taps give the rows and the pixels the depth. */
#include "kernels/conv/methods.h"
#include "kernels/conv/regions.h"
#include "kernels/movement/transpose.h"

/* A block of the filter gradient at work. */
typedef struct {
    const FilterGradientCall *call;
    const float *y_gradient; /* from the block's first pixel and column */
    size_t y_stride;         /* 0 if it is packed */
} GradientJob;

/* The tile runs faster through evenly spaced pixels than through a list. So if the region's pixels come in whole lines,
 * this lists only the first of each, and returns their length. It also counts the rows of y from the block's first. */
static size_t merge_pixels(const Region *region) {
    const ConvBlock *block = region->block;
    size_t width = (size_t)region->conv->axes[CONV_WIDTH].output;
    bool has_whole_lines = block->first_pixel % width == 0 && block->end_pixel % width == 0;
    bool is_within_line = block->first_pixel / width == (block->end_pixel - 1) / width;
    size_t length = has_whole_lines || is_within_line ? (size_t)region->spans[CONV_WIDTH].count : 1;
    for (size_t line = 0; line * length < region->pixels; line++) {
        region->x_offsets[line] = region->x_offsets[line * length];
        region->y_offsets[line] = region->y_offsets[line * length] - block->first_pixel;
    }
    return length;
}

static void add_region_gradient(const Region *region, const void *argument) {
    const GradientJob *job = argument;
    const FilterGradientCall *call = job->call;
    const Conv *conv = region->conv;
    const ConvBlock *block = region->block;
    size_t *tap_offsets = spare_offsets(region), *tap_depths = tap_offsets + conv_taps(conv);
    size_t *x_rows = tap_depths + conv_taps(conv), *filter_rows = x_rows + (call->end_row - call->first_row);
    size_t taps = list_taps(region, 1, tap_offsets, tap_depths), rows = 0, channels = conv_y_channels(conv);
    for (size_t tap = 0; tap < taps; tap++) {
        size_t end = MIN(tap_depths[tap] + (size_t)conv->inputs, call->end_row);
        for (size_t row = MAX(tap_depths[tap], call->first_row); row < end; row++, rows++) {
            x_rows[rows] = tap_offsets[tap] + row - tap_depths[tap];
            filter_rows[rows] = row * channels;
        }
    }
    size_t depth = merge_pixels(region), step = (size_t)region->spans[CONV_WIDTH].input_step * conv_x_channels(conv);
    gemm_multiply(&(Gemm){
        .rows = rows,
        .columns = block->end_column - block->first_column,
        .depth = depth,
        .a = call->x + block_input(conv, block),
        .a_depth_stride = step,
        .row_offsets = x_rows,
        .tap_offsets = region->x_offsets,
        .taps = region->pixels / depth,
        .b = job->y_gradient,
        .b_stride = job->y_stride,
        .packed_depth = block->end_pixel - block->first_pixel,
        .c = call->filter_gradient + block_output(conv, block),
        .accumulate = true,
        .c_row_offsets = filter_rows,
        .tap_depths = region->y_offsets,
        .lane_group = (size_t)conv->lane_group,
    });
}

/* Some rows of the gradient of a pointwise convolution with one group, which is a plain matrix product. */
static Gemm pointwise_product(const GradientJob *job, const ConvBlock *block, size_t first_row, size_t end_row) {
    const FilterGradientCall *call = job->call;
    size_t inputs = conv_x_channels(call->conv), outputs = conv_y_channels(call->conv);
    return (Gemm){
        .rows = end_row - first_row,
        .columns = block->end_column - block->first_column,
        .depth = block->end_pixel - block->first_pixel,
        .a = call->x + block->first_pixel * inputs + first_row,
        .a_row_stride = 1,
        .a_depth_stride = inputs,
        .b = job->y_gradient,
        .b_stride = job->y_stride,
        .c = call->filter_gradient + first_row * outputs + block->first_column,
        .c_stride = outputs,
        .accumulate = true,
    };
}

/* x and y are each read only once, from memory. So half of the rows fetch the next pixels of each. */
static void add_pointwise_gradient(const GradientJob *job, const ConvBlock *block) {
    const FilterGradientCall *call = job->call;
    size_t cuts[] = {call->first_row, (call->first_row + call->end_row) / 2, call->end_row};
    for (size_t half = 0; half < 2; half++) {
        size_t channels = half ? conv_y_channels(call->conv) : conv_x_channels(call->conv);
        Gemm gemm = pointwise_product(job, block, cuts[half], cuts[half + 1]);
        gemm.coming = (half ? call->y_gradient : call->x) + block->end_pixel * channels;
        gemm.coming_floats = gemm.depth * channels;
        gemm_multiply(&gemm);
    }
}

/* Points the product at a copy of A in which each row is contiguous. Squares at the ends overlap their neighbours. */
static void transpose_rows(Gemm *gemm, size_t first_row, float *copy) {
    size_t channels = gemm->a_depth_stride, start = MIN(first_row, channels - LANES), end = first_row + gemm->rows;
    size_t stride = odd_lines_of_floats(gemm->depth);
    for (size_t k = 0; k < gemm->depth; k += LANES) {
        size_t pixel = MIN(k, gemm->depth - LANES);
        for (size_t row = start; row < end; row += LANES) {
            size_t channel = MIN(row, channels - LANES);
            transpose_square((char *)(copy + (channel - start) * stride + pixel), (ptrdiff_t)(stride * sizeof(float)),
                             (const char *)(gemm->a - first_row + pixel * channels + channel),
                             (ptrdiff_t)(channels * sizeof(float)), sizeof(float));
        }
    }
    gemm->a = copy + (first_row - start) * stride;
    gemm->a_row_stride = stride;
    gemm->a_depth_stride = 1;
}

/* The scratch holds the paired product's own, the transposed rows, and the measures of y. */
static void add_paired_gradient(const GradientJob *job, const ConvBlock *block, char *scratch) {
    const PairedKernels *paired = &KERNEL_TABLE(paired_kernels);
    const FilterGradientCall *call = job->call;
    size_t pixels = block->end_pixel - block->first_pixel, outputs = conv_y_channels(call->conv);
    float *copy = (float *)(scratch + PAIRED_SCRATCH_BYTES),
          *measures = copy + TRANSPOSED_ROWS * odd_lines_of_floats(pixels);
    float mean_square = paired->sample((Matrix){call->y_gradient + block->first_pixel * outputs, outputs, 1}, pixels);
    for (size_t row = call->first_row; row < call->end_row; row += TRANSPOSED_ROWS) {
        Gemm gemm = pointwise_product(job, block, row, MIN(row + TRANSPOSED_ROWS, call->end_row));
        if (row == call->first_row) paired->measure(&gemm, mean_square, measures);
        transpose_rows(&gemm, row, copy);
        paired->multiply(&gemm, mean_square, measures, scratch);
    }
}

void conv_add_filter_gradient(const FilterGradientCall *call, const ConvBlock *block) {
    enum { FEW_ROWS = 12 };
    const Conv *conv = call->conv;
    size_t pixels = block->end_pixel - block->first_pixel, columns = block->end_column - block->first_column;
    size_t rows = call->end_row - call->first_row, channels = conv_y_channels(conv);
    bool is_paired = !IS_BASELINE && conv->method == CONV_BY_PAIRS && pixels >= PAIRED_MIN_DEPTH;
    float *packed = (float *)((char *)call->scratch + conv_offset_bytes(pixels, conv_taps(conv) + rows));
    GradientJob job = {call, call->y_gradient + block->first_pixel * channels + block_output(conv, block), channels};

    /* Packing gains nothing if the channels are one panel already, or if few tiles read them. */
    if (is_paired || columns % LANES || (channels > PANEL_COLUMNS && rows > FEW_ROWS)) {
        gemm_pack(&(GemmPacking){job.y_gradient, pixels, columns, channels, 1}, packed);
        job = (GradientJob){call, packed};
    }
    if (is_paired) {
        add_paired_gradient(&job, block, (char *)(packed + pixels * round_up(columns, LANES)));
    } else if (conv_is_pointwise(conv) && conv->groups == 1 && rows > FEW_ROWS) {
        add_pointwise_gradient(&job, block);
    } else {
        Region region = region_in(conv, block, 1, call->scratch);
        for_each_region(&region, add_region_gradient, &job);
    }
}

void conv_add(float *sums, const float *terms, size_t count) {
    for (size_t i = 0; i < count; i++) sums[i] += terms[i];
}
