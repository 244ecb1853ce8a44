#pragma once

#include "ops/support.h"

/* Transforms x, [..., samples, 1 or 2], cut or padded to a positive `length`, in double. `onesided` keeps half of the
 * spectrum, or for the inverse takes half and gives real numbers. */
GEValue *add_fourier(GEContext *context, GEValue *x, int64_t length, bool inverse, bool onesided);
