/* A convolution by the plain formula. */
#include "kernels/conv/methods.h"
#include "kernels/conv/regions.h"

/* What all of a block's regions share. */
static Gemm block_product(const ConvCall *call, const ConvBlock *block) {
    const Conv *conv = call->conv;
    size_t output = block_output(conv, block), channels = conv_y_channels(conv), depth = conv_depth(conv);
    return (Gemm){
        .columns = block->end_column - block->first_column,
        .depth = (size_t)conv->inputs,
        .a = call->x + block_input(conv, block),
        .a_row_stride = conv_x_channels(conv),
        .a_depth_stride = 1,
        .b = call->filter + (block->product * round_up(conv_columns(conv), LANES) + block->first_column) * depth,
        .packed_depth = depth,
        .is_b_cold = true,
        .c = call->y + output,
        .c_stride = channels,
        .finish = {call->bias ? call->bias + output : NULL, call->residual ? call->residual + output : NULL, channels,
                   call->clamp},
        .lane_group = (size_t)conv->lane_group,
    };
}

static void *method_scratch(const ConvCall *call, const ConvBlock *block) {
    return (char *)call->scratch + conv_offset_bytes(block->end_pixel - block->first_pixel, conv_taps(call->conv));
}

static void unpack_columns(const ConvCall *call, const ConvBlock *block) {
    Gemm gemm = block_product(call, block);
    float *to = method_scratch(call, block);
    for (size_t column = 0; column < gemm.columns; column++)
        for (size_t k = 0; k < gemm.packed_depth; k++) *to++ = gemm.b[k * LANES + column];
}

/* `whole` has all the taps, a stretch each. */
static void multiply_paired(const ConvCall *call, const ConvBlock *block, const Gemm *whole) {
    const PairedKernels *paired = &KERNEL_TABLE(paired_kernels);
    size_t stretch = whole->depth, parts = paired_parts(whole->packed_depth, stretch),
           columns = round_up(conv_columns(call->conv), LANES);
    const float *first_panel = whole->b - block->first_column * whole->packed_depth;
    const float *measures = call->measures + block->product * parts * columns + block->first_column;
    Gemm part = *whole;
    part.tap_offsets = part.tap_depths = NULL;
    for (size_t i = 0; i < parts; i++, measures += columns, part.accumulate = true) {
        size_t start = paired_part_start(stretch, i), end = paired_part_start(stretch, i + 1);
        part.a = whole->a + (whole->tap_offsets ? whole->tap_offsets[start / stretch] : 0) + start % stretch;
        part.first_depth = start;
        part.depth = end - start;
        part.finish = i + 1 == parts ? whole->finish : (GemmFinish){0};
        part.b_coming = i + 1 == parts ? NULL : whole->b + end * PANEL_COLUMNS;
        float mean_square = paired->sample((Matrix){first_panel + start * PANEL_COLUMNS, PANEL_COLUMNS, 1}, part.depth);
        paired->multiply(&part, mean_square, measures, method_scratch(call, block));
    }
}

static void convolve_region(const Region *region, const void *call) {
    const Conv *conv = region->conv;
    const Span *wide = &region->spans[CONV_WIDTH];
    bool are_taps_adjacent = conv->groups == 1 && wide->tap_step == 1 && wide->tap_input_step == 1;
    size_t run = are_taps_adjacent && conv->method != CONV_BY_PIXELS ? (size_t)wide->taps : 1;
    size_t *tap_offsets = spare_offsets(region), *tap_depths = tap_offsets + conv_taps(conv);

    Gemm gemm = block_product(call, region->block);
    gemm.rows = region->pixels;
    gemm.row_offsets = region->x_offsets;
    gemm.c_row_offsets = region->y_offsets;
    gemm.taps = list_taps(region, run, tap_offsets, tap_depths);
    gemm.tap_offsets = tap_offsets;
    gemm.tap_depths = tap_depths;
    gemm.depth *= run;
    bool is_border = gemm.taps * run < conv_taps(conv); /* which has too few pixels to pay for pairing */
    if (conv->method == CONV_BY_DOTS)
        conv_multiply_dots(&gemm, method_scratch(call, region->block));
    else if (conv->method == CONV_BY_PIXELS)
        conv_multiply_pixels(conv, &gemm);
    else if (conv->method == CONV_BY_PAIRS && !is_border)
        multiply_paired(call, region->block, &gemm);
    else
        gemm_multiply(&gemm);
}

static void convolve_pointwise(const ConvCall *call, const ConvBlock *block) {
    Gemm gemm = block_product(call, block);
    gemm.rows = block->end_pixel - block->first_pixel;
    gemm.a += block->first_pixel * gemm.a_row_stride;
    gemm.c += block->first_pixel * gemm.c_stride;
    if (call->residual) gemm.finish.residual += block->first_pixel * gemm.c_stride;
    if (call->conv->method == CONV_BY_PAIRS)
        multiply_paired(call, block, &gemm);
    else
        gemm_multiply(&gemm);
}

void conv_convolve(const ConvCall *call, const ConvBlock *block) {
    if (call->conv->method == CONV_BY_DOTS) {
        unpack_columns(call, block);
    } else if (call->conv->method != CONV_BY_PIXELS && conv_is_pointwise(call->conv)) {
        convolve_pointwise(call, block);
        return;
    }
    ConvBlock part = *block;
    part.first_column = conv_slide_depthwise(call, block);

    /* Every region reads the filter, so take no more of it at a time than stays in cache, unless that means scaling the
     * input again for each part. */
    size_t step = round_up(GEMM_PIECE_FLOATS / (conv_depth(call->conv) + 1) + 1, PANEL_COLUMNS);
    if (call->conv->method == CONV_BY_PAIRS) step = block->end_column;
    for (; part.first_column < block->end_column; part.first_column += step) {
        part.end_column = MIN(part.first_column + step, block->end_column);
        Region region = region_in(call->conv, &part, conv_y_channels(call->conv), call->scratch);
        for_each_region(&region, convolve_region, call);
    }
}

const ConvKernels KERNEL_TABLE(conv_kernels) = {conv_convolve, conv_convolve_plane, conv_add_filter_gradient, conv_add};
