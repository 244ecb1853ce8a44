/* Looking through a reshape at the strided copy behind it. */
#pragma once

#include "ops/movement/layout.h"

/* One copy that does the work of `producer`, which is a _Permute or _Strided node, then of a reshape to `shape`, and
 * then of a permutation. NULL if there is none. */
GEValue *add_merged_copy(GEContext *context, const Node *producer, const GEShape *shape, const int64_t *perm);
