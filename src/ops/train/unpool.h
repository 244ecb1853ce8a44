#pragma once

#include "ops/image/window.h"

/* The gradient of max pooling of a float32 image that is not empty, in one pass. Every window must meet the image, and
 * have no dilation. */
GEValue *add_unpooled(GEContext *context, GEValue *x, GEValue *dy, int height_axis, const Windows *windows);
