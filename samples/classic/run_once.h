/* The ending of the samples that show how to make one graph. */
#pragma once

#include "sample.h"

/* Runs the graph in a session with these options, prints its output and checks it. Destroys what it is given. */
static inline void run_once(GEGraph *graph, const GEOption *options, GETensor *input, GETensor *expected) {
    CHECK(GEInitialize(NULL));
    GESession *session = GESessionCreate(options);
    GETensor *output = NULL;
    CHECK(GESessionAddGraph(session, 0, graph, NULL));
    CHECK(GESessionRunGraph(session, 0, &input, 1, &output, 1));
    CHECK(GETensorPrint(output, stdout));
    CHECK(GETensorAllClose(output, expected, 1e-5, 1e-6, NULL));

    GETensorDestroy(input);
    GETensorDestroy(output);
    GETensorDestroy(expected);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
    CHECK(GEFinalize());
}
