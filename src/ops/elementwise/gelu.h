/* Models spell GELU out as x * (1 + erf(x / sqrt(2))) / 2. */
#pragma once

#include "ops/elementwise/element.h"

/* A quotient by a constant as a product, which serves as well under a smooth function; any other value as it is. */
GEValue *without_division(GEContext *context, GEValue *x);

/* The x whose GELU is a * b, with its three factors in any order, or NULL. */
GEValue *gelu_argument(GEContext *context, GEValue *a, GEValue *b);
