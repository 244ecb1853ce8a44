#pragma once

#include "session/loaded_graph.h"

/* One call of a program: the graph itself, or one of its subgraphs. */
typedef struct {
    LoadedGraph *graph;
    Frame *frame;
    const Program *program;
    GETensor *const *inputs;
} Call;

/* The outermost call, whose output slots are the caller's. */
GEStatus run_call(const Call *call, GETensor **outputs);

GEStatus run_program(const Call *call, GETensor **outputs);
GEStatus run_control(const Call *call, const Control *control);

/* Checks the inputs against what the Data nodes declare. */
GEStatus check_inputs(const Call *call);

/* Leaves the segment's inputs in frame->tensors, and its plan in frame->plans. */
GEStatus prepare_segment(const Call *call, const Segment *segment);

static inline GETensor *find_tensor(const Call *call, Source source) {
    if (source.kind == FROM_INPUT) return call->inputs[source.index];
    return source.kind == FROM_SLOT ? call->frame->slots[source.index] : call->graph->variables[source.index]->tensor;
}
