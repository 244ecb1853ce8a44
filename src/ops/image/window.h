/* Windows that slide along the axes of a tensor, and pooling over them. */
#pragma once

#include "ops/reduce/reduction.h"

/* Cell k of window i is element i * stride + k * dilation - before, of `length` elements. */
typedef struct {
    int64_t length, size, stride, dilation, before, after;
    int64_t count;
} Window;

enum { WINDOW_FIELDS = sizeof(Window) / sizeof(int64_t) };

typedef struct {
    Window at[GE_MAX_RANK];
} Windows;

/* Windows of one cell, which change nothing. */
Windows unit_windows(const GEShape *shape);

/* Whether a last window that overhangs the padding counts, and whether it must start before the padding. */
typedef enum { ROUND_DOWN, ROUND_UP_INSIDE, ROUND_UP } Rounding;

/* Checks a window, and gives it its count, and its padding if that is automatic. */
GEStatus place_window(GEContext *context, Window *window, AutoPad padding, Rounding rounding);

/* The cells k of window `index` that lie on elements [low, high). */
Range window_cells(const Window *window, int64_t index, int64_t low, int64_t high);

GEShape pooled_shape(const GEShape *shape, const Windows *windows);

/* The maximum or sum of each window, without its padding, in the dtype that the engine computes x in. */
GEValue *add_pool(GEContext *context, GEValue *x, FoldOperation operation, const Windows *windows);

/* The cells of each window, shaped to broadcast to the pooled tensor. */
GEValue *add_cell_counts(GEContext *context, const GEValue *x, const Windows *windows, bool counts_padding);

/* The position within its image and channel, as an integer of some width, of the first maximum of each window of a
 * channels-first x. */
GEValue *add_maximum_positions(GEContext *context, GEValue *x, const Windows *windows, bool is_column_major);

/* Sends each window's gradient to its first maximum. x has rank 4, and every window has a cell on it. */
GEValue *add_maximum_gradient(GEContext *context, GEValue *x, GEValue *gradients, int height_axis,
                              const Windows *windows);
