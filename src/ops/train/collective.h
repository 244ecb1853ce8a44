/* The collectives. With several ranks each expands into a _Collective node; with one, into nothing. */
#pragma once

#include "ir/node.h"

typedef enum { ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST } CollectiveKind;

/* Whether a graph with this operator must end each run with world_end_run. */
bool op_is_collective(const Op *op);

/* Makes one node of all-reduces that follow each other and do not depend on each other. */
GEStatus batch_all_reduces(Ir *ir);
