/* What watches a graph for dumps, checks and profiles. The layer above provides it. Only observer_create is called for
 * a graph that has no observer. */
#pragma once

#include "ir/launch.h"
#include "session/executor.h"

typedef GEStatus (*Action)(const Call *call, GETensor **outputs);

/* Sets graph->observer if the options or the environment ask for one. */
GEStatus observer_create(LoadedGraph *graph);
void observer_destroy(LoadedGraph *graph);

/* Follows each compilation, which ended with `status`, under the graph's compile lock. */
GEStatus observe_plan(LoadedGraph *graph, const Segment *segment, Plan *plan, GEStatus status);

/* Does the action, with frame->watch set if it is a run whose steps must be observed. */
GEStatus observe_action(const Call *call, uint64_t session_id, Action action, bool is_run, GETensor **outputs);

/* While frame->watch is set: runs the steps, and follows a control node. */
GEStatus observe_steps(const Call *call, Plan *plan, const Memory *memory);
GEStatus observe_control(const Call *call, const Control *control);
