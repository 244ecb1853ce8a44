#pragma once

#include "base/hash.h"
#include "session/loaded_graph.h"

#include <ge/session.h>

struct GESession {
    uint64_t id;
    Arena arena;
    Options options;

    pthread_mutex_t lock; /* guards the rest, and each graph's counts and idle frames */
    pthread_cond_t became_idle;
    LoadedGraph *graphs;
    size_t calls, background; /* under way */
    bool is_closing;
    void *attachment;
    void (*destroy_attachment)(void *attachment);

    pthread_rwlock_t values_lock; /* guards the variables; taken before `lock` */
    Variable *variables;

    /* The engine's lock guards these. */
    GESession *previous, *next;
    bool is_being_closed, is_closed;
};

/* Keeps the session open, and the graph in it, until the matching leave. A graph comes with an idle frame, if asked
 * for and if there is one, and takes it back. */
GEStatus session_enter(GESession *session);
void session_leave(GESession *session);
GEStatus session_enter_graph(GESession *session, uint32_t graph_id, LoadedGraph **out_graph, Frame **out_frame);
void session_leave_graph(GESession *session, LoadedGraph *graph, Frame *frame);

/* Work that will call GESessionRunGraph later: removing the graph and closing the session wait for it. */
GEStatus session_begin_background(GESession *session, uint32_t graph_id);
void session_end_background(GESession *session, uint32_t graph_id);

/* The place for one object, such as a queue, that `destroy` ends when the session closes. */
void **session_attachment(GESession *session, void (*destroy)(void *attachment));

/* Calls `visit` once with all written variables, sorted by name, while no writer runs. */
GEStatus session_visit_variables(GESession *session,
                                 GEStatus (*visit)(const char *const *names, GETensor *const *values, size_t count,
                                                   void *user),
                                 void *user);

/* Finds or makes the variables that a graph names, and gives unwritten ones their first value. Needs `values_lock`. */
GEStatus session_bind_variables(GESession *session, LoadedGraph *graph);
void session_free_variables(GESession *session);
