/* Convolutions by the plain formula, and random geometries to try them on. */
#pragma once

#include "harness.h"

/* A forward convolution from x to y. */
typedef struct {
    int axes;
    GEFormat image_format, filter_format;   /* whose order of axes holds for any number of them */
    int64_t batch, groups, inputs, outputs; /* the channels are those of one group */
    int64_t x[3], y[3], taps[3], strides[3], dilations[3], before[3], after[3];
    GEDataType dtype;
} Geometry;

/* Two axes, NCHW, one group, no stride, and the padding that keeps the size. */
Geometry same_geometry(int64_t batch, int64_t inputs, int64_t outputs, int64_t height, int64_t width, int64_t taps);
Geometry random_geometry(int axes);
void set_output_sizes(Geometry *geometry);

GETensorDesc x_desc(const Geometry *geometry);
GETensorDesc y_desc(const Geometry *geometry);
GETensorDesc filter_desc(const Geometry *geometry);

typedef enum { FIND_Y, FIND_X, FIND_FILTER } Unknown;

/* Adds the products of two of the arrays to the third. */
void add_products(const Geometry *geometry, Unknown unknown, const Array *x, const Array *filter, const Array *y);

/* The channel that a flat index of an image lies in. */
size_t channel_of(const Geometry *geometry, const Array *image, size_t index);

/* The attributes of GE's two-dimensional operators. They live until the end of the enclosing block. */
#define SPATIAL(name, g, values)                                                                                       \
    ((g)->image_format == GE_FORMAT_NCHW ? GE_INTS(name, 1, 1, (values)[0], (values)[1])                               \
                                         : GE_INTS(name, 1, (values)[0], (values)[1], 1))
#define WINDOW_ATTRS(g)                                                                                                \
    SPATIAL("strides", g, (g)->strides), SPATIAL("dilations", g, (g)->dilations),                                      \
        GE_INTS("pads", (g)->before[0], (g)->after[0], (g)->before[1], (g)->after[1])
#define CONV_ATTRS(g) WINDOW_ATTRS(g), GE_INT("groups", (g)->groups)
