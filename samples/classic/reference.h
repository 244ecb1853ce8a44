/* Plain loops that the convolution samples check themselves against. */
#pragma once

#include "sample.h"

#include <math.h>

static inline float *floats_of(const GETensor *tensor) { return GETensorGetData(tensor); }
static inline size_t count_of(const GETensor *tensor) { return GETensorGetSize(tensor) / sizeof(float); }

/* A tensor of four dims in NCHW or NHWC, filled with a fixed pattern between -scale and scale. */
static inline GETensor *patterned(GEFormat format, int64_t n, int64_t c, int64_t h, int64_t w, float scale) {
    GETensorDesc desc = format == GE_FORMAT_NCHW ? GE_DESC(GE_DT_FLOAT, n, c, h, w) : GE_DESC(GE_DT_FLOAT, n, h, w, c);
    desc.format = format;
    GETensor *tensor = GETensorCreate(&desc, NULL, 0);
    for (size_t i = 0; i < count_of(tensor); i++) floats_of(tensor)[i] = scale * sinf((float)(i * i % 1009));
    return tensor;
}

typedef struct {
    int64_t n, c, h, w;
} Index;

static inline Index extent_of(const GETensor *tensor) {
    const GETensorDesc *desc = GETensorGetTensorDesc(tensor);
    const int64_t *dims = desc->shape.dims;
    return desc->format == GE_FORMAT_NCHW ? (Index){dims[0], dims[1], dims[2], dims[3]}
                                          : (Index){dims[0], dims[3], dims[1], dims[2]};
}

static inline float *at(const GETensor *tensor, int64_t n, int64_t c, int64_t h, int64_t w) {
    Index size = extent_of(tensor);
    bool is_nchw = GETensorGetTensorDesc(tensor)->format == GE_FORMAT_NCHW;
    return floats_of(tensor) +
           (is_nchw ? ((n * size.c + c) * size.h + h) * size.w + w : ((n * size.h + h) * size.w + w) * size.c + c);
}

typedef enum { INTO_OUTPUT, INTO_FILTER } Direction;

/* A convolution of stride 1 pairs elements of x, the filter and y. This adds x * filter to y, or x * y to the filter,
 * which is the filter's gradient. */
static inline void convolve(const GETensor *x, GETensor *filter, GETensor *y, int64_t pad, Direction direction) {
    Index in = extent_of(x), window = extent_of(filter), out = extent_of(y);
    for (int64_t i = 0; i < (int64_t)count_of(y); i++) {
        int64_t w = i % out.w, h = i / out.w % out.h, k = i / out.w / out.h % out.c, n = i / out.w / out.h / out.c;
        for (int64_t j = 0; j < window.c * window.h * window.w; j++) {
            int64_t s = j % window.w, r = j / window.w % window.h, c = j / window.w / window.h;
            int64_t row = h + r - pad, column = w + s - pad;
            if (row < 0 || row >= in.h || column < 0 || column >= in.w) continue;
            float value = *at(x, n, c, row, column), *weight = at(filter, k, c, r, s), *result = at(y, n, k, h, w);
            if (direction == INTO_OUTPUT) *result += value * *weight;
            if (direction == INTO_FILTER) *weight += value * *result;
        }
    }
}
