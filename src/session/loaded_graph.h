/* A graph in a session: its program, its plans, and the frames that runs use. */
#pragma once

#include "compiler/plan.h"
#include "session/slots.h"

#include <pthread.h>

typedef struct {
    GETensor *tensor; /* NULL until it is written */
    UT_hash_handle hh;
    char name[];
} Variable;

/* All that one run changes. It is kept for the next run, which then allocates nothing. */
typedef struct Frame {
    Arena arena;
    Plan **plans;         /* by segment: the last one used */
    GETensor **slots;     /* tensors that cross segments */
    GETensor **arguments; /* what control nodes pass to their subgraphs; borrowed */
    GETensor **tensors;   /* by base; borrowed */
    char **bases;
    char *memory; /* the plan's arena, then the threads' scratch */
    size_t memory_bytes;
    SlotGuard guard;
    struct Watch *watch; /* while a run is observed step by step */
    struct Frame *next;
} Frame;

typedef struct {
    uint32_t id;
    ProgramStore store;
    Program *program;
    Options options;
    Variable **variables;
    struct Observer *observer; /* NULL unless some means of debugging is on */

    pthread_mutex_t compile_lock; /* guards the caches */
    Plan **cached_plans;          /* by segment: a list, most recently used first */
    ConstantCache constants;

    Frame *idle_frames;
    size_t calls, background;
    bool is_leaving;
    UT_hash_handle hh;
} LoadedGraph;

GEStatus loaded_graph_create(const GEGraph *source, const Options *inherited, const GEOption *options,
                             LoadedGraph **out_graph);
void loaded_graph_destroy(LoadedGraph *graph);

Frame *frame_create(const LoadedGraph *graph);

/* Makes frame->plans hold the segment's plan for the inputs in frame->tensors, from the cache or compiled now. */
GEStatus frame_find_plan(LoadedGraph *graph, Frame *frame, const Program *program, const Segment *segment);
