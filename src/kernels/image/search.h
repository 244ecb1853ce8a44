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

/* A box is these values. A list of boxes has an array for each, `pitch` apart. */
enum { BOX_TOP, BOX_LEFT, BOX_BOTTOM, BOX_RIGHT, BOX_AREA, BOX_VALUES };

typedef struct {
    /* For each channel, the index of the first cell that equals its maximum, as an integer as wide as the elements. */
    void (*find_maxima)(GEDataType dtype, const Cells *cells, const Word *x, const Word *maxima, Word *out_indices);

    /* Whether the intersection over union with any of the `count` boxes exceeds `threshold`. */
    bool (*overlaps)(const float *box, const float *boxes, size_t count, size_t pitch, float threshold);
} SearchKernels;

DECLARE_KERNELS(SearchKernels, search_kernels)
