#include "kernels/image/corners.h"

#include "kernels/reduce/lanes.h"

INLINE void fold_corners(bool keeps_largest, float *y, const Corners *corners, size_t channels) {
    for (size_t at = 0; at < channels; at += LANES) {
        size_t count = channels - at;
        Floats result = load_part(y + at, count);
        for (size_t i = 0; i < COUNT_OF(corners->pixels); i++) {
            Floats term = load_part(corners->pixels[i] + at, count) * corners->weights[i];
            result = keeps_largest ? maximum(result, term) : result + term;
        }
        store_part(y + at, result, count);
    }
}

static void add(float *y, const Corners *corners, size_t channels) { fold_corners(false, y, corners, channels); }
static void keep_largest(float *y, const Corners *corners, size_t channels) {
    fold_corners(true, y, corners, channels);
}

const CornerKernels KERNEL_TABLE(corner_kernels) = {add, keep_largest};
