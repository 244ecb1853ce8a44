#include "kernels/image/resample.h"

#include "kernels/reduce/lanes.h"

INLINE Floats add_product(GEDataType dtype, Floats sum, Floats x, Floats weight) {
    if (dtype == GE_DT_FLOAT) return multiply_add(x, weight, sum);
    return (Floats)((Doubles)sum + (Doubles)x * (Doubles)weight);
}

INLINE void weigh_strip(GEDataType dtype, const Taps *taps, size_t output, const Word *x, size_t stride, Word *y,
                        size_t vectors, size_t words) {
    Floats sums[4] = {0};
    for (size_t tap = 0, at = output; tap < taps->taps; tap++, at += taps->outputs, x += stride) {
        Floats weight = dtype == GE_DT_FLOAT ? splat(((const float *)taps->weights)[at])
                                             : (Floats)(((const double *)taps->weights)[at] - (Doubles){0});
        if (dtype == GE_DT_FLOAT ? weight[0] == 0 : ((Doubles)weight)[0] == 0) continue;
        UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[i] = add_product(dtype, sums[i], load_some(x + i * LANES, words), weight);
    }
    UNROLL
    for (size_t i = 0; i < vectors; i++) store_some(y + i * LANES, sums[i], words);
}

INLINE void weigh_lines(GEDataType dtype, const Taps *taps, size_t output, const Word *x, Word *y, size_t width) {
    size_t at = 0;
    for (; at + 4 * LANES <= width; at += 4 * LANES) weigh_strip(dtype, taps, output, x + at, width, y + at, 4, LANES);
    for (; at + LANES <= width; at += LANES) weigh_strip(dtype, taps, output, x + at, width, y + at, 1, LANES);
    if (at < width) weigh_strip(dtype, taps, output, x + at, width, y + at, 1, width - at);
}

INLINE void across_lines(const Taps *taps, size_t output, const Word *x, Word *y, size_t width) {
    x += (size_t)taps->first[output] * width;
    if (!taps->weights)
        memcpy(y, x, width * sizeof(Word));
    else if (taps->dtype == GE_DT_FLOAT)
        weigh_lines(GE_DT_FLOAT, taps, output, x, y, width);
    else
        weigh_lines(GE_DT_DOUBLE, taps, output, x, y, width);
}

/* Where a vector holds several pixels, which pixel and which channel each lane belongs to. */
typedef struct {
    size_t pixels;
    Ints pixel, channel;
} Packing;

INLINE Packing pack_pixels(size_t channels) {
    Floats quotient = (__builtin_convertvector(lane_numbers(), Floats) + 0.5f) / (float)channels;
    Ints pixel = __builtin_convertvector(quotient, Ints);
    return (Packing){LANES / channels, pixel, lane_numbers() - pixel * (int32_t)channels};
}

enum { ROWS_AT_ONCE = 4 };

typedef struct {
    Ints offsets, weight_lanes;
    size_t output, pixels, span;
} PixelGroup;

/* Picking costs a step for each vector that the offsets span, so far ones are fetched one by one. */
static __attribute__((noinline)) Floats pick_far(const Word *x, Ints offsets, size_t span) {
    Bits picked = {0};
    for (size_t i = 0; i < LANES; i++) picked[i] = (size_t)offsets[i] < span ? x[offsets[i]] : 0;
    return (Floats)picked;
}

INLINE bool is_far(size_t span) { return span > (size_t)32 * LANES; }

/* Far offsets come a row at a time. */
INLINE Floats pick(const Word *x, Ints offsets, size_t span, size_t row_count) {
    return row_count == 1 && is_far(span) ? pick_far(x, offsets, span) : pick_near(x, offsets, span);
}

INLINE void resample_group(GEDataType dtype, const Taps *taps, const PixelRows *rows, const PixelGroup *group,
                           size_t span, const Word *x, Word *y, size_t row_count) {
    size_t words = element_words(dtype);
    Floats sums[ROWS_AT_ONCE] = {0};
    if (!taps->weights) {
        UNROLL
        for (size_t row = 0; row < row_count; row++)
            sums[row] = pick(x + row * rows->pitch, group->offsets, span, row_count);
    }
    for (size_t tap = 0; taps->weights && tap < taps->taps; tap++, x += rows->channels) {
        const Word *weights = taps->weights + (tap * taps->outputs + group->output) * words;
        Floats weight = pick_lanes(load_first(weights, group->pixels * words), group->weight_lanes);
        Ints counts = dtype == GE_DT_FLOAT ? weight != 0 : (Ints)((Doubles)weight != 0);
        UNROLL
        for (size_t row = 0; row < row_count; row++) {
            Floats value = (Floats)((Ints)pick(x + row * rows->pitch, group->offsets, span, row_count) & counts);
            sums[row] = add_product(dtype, sums[row], value, weight);
        }
    }
    UNROLL
    for (size_t row = 0; row < row_count; row++)
        store_part(y + row * taps->outputs * rows->channels, sums[row], group->pixels * rows->channels);
}

INLINE void resample_narrow(GEDataType dtype, Taps taps, PixelRows rows, const Word *x, Word *y) {
    Packing packing = pack_pixels(rows.channels);
    int32_t words = (int32_t)element_words(dtype);
    size_t y_pitch = taps.outputs * rows.channels;
    PixelGroup group = {.weight_lanes = (packing.pixel * words + (packing.channel & (words - 1))) & (LANES - 1)};
    for (; group.output < taps.outputs; group.output += packing.pixels) {
        group.pixels = MIN(packing.pixels, taps.outputs - group.output);
        const int32_t *first = taps.first + group.output;
        int32_t lowest = MIN(first[0], first[group.pixels - 1]), highest = MAX(first[0], first[group.pixels - 1]);
        Ints starts = (Ints)pick_lanes(load_first(first, group.pixels), packing.pixel);
        group.offsets = (starts - lowest) * (int32_t)rows.channels + packing.channel;
        size_t span = (size_t)(highest - lowest + 1) * rows.channels, row = 0;
        const Word *from = x + (size_t)lowest * rows.channels;
        Word *to = y + group.output * rows.channels;
        for (; !is_far(span) && row + ROWS_AT_ONCE <= rows.count; row += ROWS_AT_ONCE) {
            if (dtype == GE_DT_FLOAT && span <= LANES)
                resample_group(dtype, &taps, &rows, &group, LANES, from + row * rows.pitch, to + row * y_pitch,
                               ROWS_AT_ONCE);
            else
                resample_group(dtype, &taps, &rows, &group, span, from + row * rows.pitch, to + row * y_pitch,
                               ROWS_AT_ONCE);
        }
        for (; row < rows.count; row++)
            resample_group(dtype, &taps, &rows, &group, span, from + row * rows.pitch, to + row * y_pitch, 1);
    }
}

static void along_rows(const Taps *taps, const PixelRows *rows, const Word *x, Word *y) {
    if (rows->channels > LANES / 2) {
        Taps own = *taps;
        for (size_t row = 0; row < rows->count; row++)
            for (size_t output = 0; output < own.outputs; output++, y += rows->channels)
                across_lines(&own, output, x + row * rows->pitch, y, rows->channels);
    } else if (element_words(taps->dtype) == 1) {
        resample_narrow(GE_DT_FLOAT, *taps, *rows, x, y);
    } else {
        resample_narrow(GE_DT_DOUBLE, *taps, *rows, x, y);
    }
}

static void subsample(const PixelRows *rows, size_t outputs, size_t step, const Word *x, Word *y) {
    PixelRows own = *rows;
    Packing packing = pack_pixels(own.channels);
    Ints offsets = packing.pixel * (int32_t)(step * own.channels) + packing.channel;
    for (size_t row = 0; row < own.count; row++) {
        for (size_t output = 0; output < outputs; output += packing.pixels) {
            size_t pixels = MIN(packing.pixels, outputs - output), span = ((pixels - 1) * step + 1) * own.channels;
            store_part(y + (row * outputs + output) * own.channels,
                       pick_near(x + row * own.pitch + output * step * own.channels, offsets, span),
                       pixels * own.channels);
        }
    }
}

const ResampleKernels KERNEL_TABLE(resample_kernels) = {across_lines, along_rows, subsample};
