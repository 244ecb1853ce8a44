/* The two ways in which expansions move elements. Both give a view where nothing has to move. */
#pragma once

#include "ops/support.h"

/* Axis i of the result is axis perm[i] of x. A permutation of a permutation becomes one, or none.
 *
 * This is also how layouts carry: an operator that prefers channels last permutes its input there and its result back,
 * and those that can work in any order of axes move the permutation past themselves, until two cancel. */
GEValue *add_permute(GEContext *context, GEValue *x, const int64_t *perm);

/* If `value` is a permutation of another, returns that one and stores the permutation. Else NULL. */
GEValue *permutation_source(const GEValue *value, int64_t *out_perm);

/* Element (i, j, ...) of the result is element offset + i * strides[0] + j * strides[1] + ... of x. Strides may be
 * zero or negative. */
GEValue *add_strided(GEContext *context, GEValue *x, const GEShape *shape, const int64_t *strides, int64_t offset);
