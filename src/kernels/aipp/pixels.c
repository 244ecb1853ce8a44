/* Each step is a plain loop over planes that stay in L1, with constant strides so that the compiler vectorises it.
 * Unrolled remainders would add half to the code. */
#include "kernels/aipp/pixels.h"

enum { RUN = 512 };

typedef uint8_t Planes[4][RUN];

INLINE void split_channels(size_t channels, const uint8_t *restrict pixels, Planes planes, size_t count) {
    ROLLED
    for (size_t i = 0; i < count; i++)
        for (size_t channel = 0; channel < channels; channel++) planes[channel][i] = pixels[i * channels + channel];
}

static void spread_chroma(const uint8_t *restrict chroma, Planes planes, size_t count) {
    ROLLED
    for (size_t pair = 0; pair < divide_up(count, 2); pair++) {
        planes[1][2 * pair] = planes[1][2 * pair + 1] = chroma[2 * pair];
        planes[2][2 * pair] = planes[2][2 * pair + 1] = chroma[2 * pair + 1];
    }
}

static void mix(const int32_t *weights, int32_t bias, const uint8_t *const *in, uint8_t *restrict out, size_t count) {
    const uint8_t *a = in[0], *b = in[1], *c = in[2];
    int16_t weight_a = (int16_t)weights[0], weight_b = (int16_t)weights[1], weight_c = (int16_t)weights[2];
    ROLLED
    for (size_t i = 0; i < count; i++) {
        int32_t value = (weight_a * a[i] + weight_b * b[i] + weight_c * c[i] + bias) >> 8;
        value = MAX(value, 0);
        out[i] = (uint8_t)MIN(value, UINT8_MAX);
    }
}

/* Interleaves `channels` planes, from `first` on. */
INLINE void normalise(size_t channels, const PixelRecipe *recipe, size_t first, const uint8_t *const *in,
                      float *restrict out, size_t count) {
    ROLLED
    for (size_t i = 0; i < count; i++)
        for (size_t c = 0; c < channels; c++)
            out[i * channels + c] = ((float)in[first + c][i] - recipe->offset[first + c]) * recipe->scale[first + c];
}

static void convert_run(const PixelRecipe *restrict recipe, const uint8_t *pixels, const uint8_t *chroma,
                        float *restrict out, size_t count) {
    _Alignas(CACHE_LINE) Planes source, mixed;
    if (recipe->pixel_bytes == 3) split_channels(3, pixels, source, count);
    if (recipe->pixel_bytes == 4) split_channels(4, pixels, source, count);
    if (chroma) spread_chroma(chroma, source, count);

    const uint8_t *in[4];
    for (size_t c = 0; c < 4; c++) in[c] = source[recipe->order[c]];
    if (recipe->pixel_bytes == 1) in[0] = pixels;
    if (recipe->converts) {
        size_t colours = MIN(recipe->channels, 3);
        for (size_t c = 0; c < colours; c++) mix(recipe->matrix[c], recipe->bias[c], in, mixed[c], count);
        for (size_t c = 0; c < colours; c++) in[c] = mixed[c];
    }

    if (recipe->plane_stride == 1 && recipe->channels == 3)
        normalise(3, recipe, 0, in, out, count);
    else if (recipe->plane_stride == 1 && recipe->channels == 4)
        normalise(4, recipe, 0, in, out, count);
    else
        for (size_t c = 0; c < recipe->channels; c++)
            normalise(1, recipe, c, in, out + c * recipe->plane_stride, count);
}

static void convert(const PixelRecipe *recipe, const uint8_t *pixels, const uint8_t *chroma, float *out, size_t count) {
    size_t pixel_floats = recipe->plane_stride == 1 ? recipe->channels : 1;
    for (size_t done = 0; done < count; done += RUN)
        convert_run(recipe, pixels + done * recipe->pixel_bytes, chroma ? chroma + done : NULL,
                    out + done * pixel_floats, MIN(count - done, RUN));
}

const PixelKernels KERNEL_TABLE(pixel_kernels) = {convert};
