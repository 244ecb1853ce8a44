/* Graphs that several of these tests run. Each builder may fail, and leaves that in the graph's status. */
#pragma once

#include "harness.h"

enum { FEATURES = 3 };

/* A step of least squares on x [n, FEATURES]. It updates the variables "w", "momentum" and "steps", keeps x in "last",
 * and returns the loss. */
GEGraph *training_graph(void);

/* Adds one to x, `nodes` times in a row. */
GEGraph *chain_graph(size_t nodes);

/* The sum of x + i for each i below `nodes`. */
GEGraph *fan_graph(size_t nodes);

/* Builds, runs and destroys such a graph on a stack of 256 KB, and returns what it gives for x = 1. */
int64_t run_on_small_stack(GEGraph *(*build)(size_t nodes), size_t nodes);
