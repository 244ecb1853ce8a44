/* Searches in images: where a window's maximum lies, and whether a box overlaps those that were kept. */
#pragma once

#include "kernels/reduce/fold.h"

enum { MAX_SPATIAL_RANK = 3 };

/* The cells of a window that lie inside a channels-last image. */
typedef struct {
    size_t counts[MAX_SPATIAL_RANK], strides[MAX_SPATIAL_RANK]; /* strides and channels are in words */
    size_t channels;
    int64_t first_index, index_strides[MAX_SPATIAL_RANK];
} Cells;

/* One row of undilated windows on a channels-last image, each of which has a cell on the image. */
typedef struct {
    size_t lines, channels; /* the image's rows under the windows; channels are in words */
    int64_t width, size, stride, before, count;
    bool overlaps; /* a cell may belong to other windows too */
} WindowRow;

/* A box is these values. A list of boxes has an array for each, `pitch` apart. */
enum { BOX_TOP, BOX_LEFT, BOX_BOTTOM, BOX_RIGHT, BOX_AREA, BOX_VALUES };

typedef struct {
    /* For each channel, the index of the first cell that equals its maximum, as an integer as wide as the elements. */
    void (*find_maxima)(GEDataType dtype, const Cells *cells, const Word *x, const Word *maxima, Word *out_indices);

    /* Adds each window's gradient to y at the window's first maximum in x. y starts as zeros. */
    void (*route_gradients)(GEDataType dtype, const WindowRow *row, const Word *x, const Word *gradients, Word *y);

    /* Whether the intersection over union with any of the `count` boxes exceeds `threshold`. */
    bool (*overlaps)(const float *box, const float *boxes, size_t count, size_t pitch, float threshold);
} SearchKernels;

DECLARE_KERNELS(SearchKernels, search_kernels)
