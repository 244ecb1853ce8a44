#include "kernels/image/corners.h"

#include "kernels/simd.h"

INLINE void fold_corners(bool keeps_largest, float *y, const Corners *corners, size_t channels) {
    for (size_t at = 0; at < channels; at += LANES) {
        size_t count = channels - at;
        Floats result = count < LANES ? load_first(y + at, count) : load(y + at);
        for (size_t i = 0; i < COUNT_OF(corners->pixels); i++) {
            const float *pixel = corners->pixels[i] + at;
            Floats term = (count < LANES ? load_first(pixel, count) : load(pixel)) * corners->weights[i];
            result = keeps_largest ? maximum(result, term) : result + term;
        }
        if (count < LANES)
            store_first(y + at, result, count);
        else
            store(y + at, result);
    }
}

static void add(float *y, const Corners *corners, size_t channels) { fold_corners(false, y, corners, channels); }
static void keep_largest(float *y, const Corners *corners, size_t channels) {
    fold_corners(true, y, corners, channels);
}

const CornerKernels KERNEL_TABLE(corner_kernels) = {add, keep_largest};
