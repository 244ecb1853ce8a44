/* The lifecycle of the engine, of sessions, and of the graphs in them. */
#include "session/session.h"

#include "base/error.h"
#include "base/pool.h"
#include "session/plugins.h"

#include <utlist.h>

static struct {
    pthread_mutex_t lock;
    pthread_cond_t session_closed;
    bool is_initialised, is_finalising;
    Arena arena;
    Options options;
    GESession *open_sessions;
    uint64_t session_count;
} engine = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static GEStatus initialise(const GEOption *options) {
    engine.options = options_default();
    TRY(options_apply(&engine.options, options, &engine.arena));
    return plugins_load(&engine.options);
}

static void lock_settled_engine(void) {
    pthread_mutex_lock(&engine.lock);
    while (engine.is_finalising) pthread_cond_wait(&engine.session_closed, &engine.lock);
}

GEStatus GEInitialize(const GEOption *options) {
    lock_settled_engine();
    GEStatus status = engine.is_initialised ? GE_SUCCESS : initialise(options);
    engine.is_initialised = !status;
    if (status) arena_free(&engine.arena);
    pthread_mutex_unlock(&engine.lock);
    return status;
}

/* Waits for the session's calls, and frees all but the handle. Needs the engine's lock, and lets go of it meanwhile. */
static void close_session(GESession *session) {
    session->is_being_closed = true;
    pthread_mutex_unlock(&engine.lock);
    pthread_mutex_lock(&session->lock);
    session->is_closing = true;
    while (session->calls || session->background) pthread_cond_wait(&session->became_idle, &session->lock);
    LoadedGraph *graph = session->graphs;
    HASH_CLEAR(hh, session->graphs);
    pthread_mutex_unlock(&session->lock);

    if (session->attachment) session->destroy_attachment(session->attachment);
    for (LoadedGraph *next; graph; graph = next) {
        next = graph->hh.next;
        loaded_graph_destroy(graph);
    }
    session_free_variables(session);
    pthread_mutex_lock(&engine.lock);
    DL_DELETE2(engine.open_sessions, session, previous, next);
    session->is_closed = true;
    pthread_cond_broadcast(&engine.session_closed);
}

GEStatus GEFinalize(void) {
    lock_settled_engine();
    engine.is_initialised = false;
    engine.is_finalising = true;
    while (engine.open_sessions) {
        if (engine.open_sessions->is_being_closed)
            pthread_cond_wait(&engine.session_closed, &engine.lock);
        else
            close_session(engine.open_sessions);
    }
    pool_stop();
    arena_free(&engine.arena);
    engine.is_finalising = false;
    pthread_cond_broadcast(&engine.session_closed);
    pthread_mutex_unlock(&engine.lock);
    return GE_SUCCESS;
}

static void free_handle(GESession *session) {
    pthread_rwlock_destroy(&session->values_lock);
    pthread_cond_destroy(&session->became_idle);
    pthread_mutex_destroy(&session->lock);
    arena_free(&session->arena);
    memory_free(session);
}

static GEStatus open_session(GESession *session, const GEOption *options) {
    if (!engine.is_initialised) return FAIL(GE_CLI_GE_NOT_INITIALIZED, "GEInitialize must come before GESessionCreate");
    session->options = engine.options;
    TRY(options_apply(&session->options, options, &session->arena));
    session->id = engine.session_count++;
    DL_APPEND2(engine.open_sessions, session, previous, next);
    return GE_SUCCESS;
}

GESession *GESessionCreate(const GEOption *options) {
    GESession *session = NEW(GESession, 1);
    if (!session) return NULL;
    pthread_mutex_init(&session->lock, NULL);
    pthread_cond_init(&session->became_idle, NULL);
    /* A stream of readers must not keep a training step waiting for ever. */
    session->values_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    pthread_mutex_lock(&engine.lock);
    GEStatus status = open_session(session, options);
    pthread_mutex_unlock(&engine.lock);
    if (status) free_handle(session);
    return status ? NULL : session;
}

void GESessionDestroy(GESession *session) {
    if (!session) return;
    pthread_mutex_lock(&engine.lock);
    if (!session->is_being_closed) close_session(session);
    while (!session->is_closed) pthread_cond_wait(&engine.session_closed, &engine.lock);
    pthread_mutex_unlock(&engine.lock);
    free_handle(session);
}

uint64_t GESessionGetSessionId(const GESession *session) { return session ? session->id : 0; }

/* On success the session is locked. While background work is pending, a closing session must still run it. */
static GEStatus lock_open_session(GESession *session) {
    if (!session) return null_argument("session"), GE_SESSION_NOT_EXIST;
    pthread_mutex_lock(&session->lock);
    if (!session->is_closing || session->background) return GE_SUCCESS;
    pthread_mutex_unlock(&session->lock);
    return FAIL(GE_CLI_GE_NOT_INITIALIZED, "the session has ended: after GEFinalize it can only be destroyed");
}

static LoadedGraph *find_graph(const GESession *session, uint32_t graph_id) {
    LoadedGraph *graph;
    HASH_FIND_BYHASHVALUE(hh, session->graphs, &graph_id, sizeof graph_id, graph_id, graph);
    return graph;
}

static GEStatus lock_graph(GESession *session, uint32_t graph_id, LoadedGraph **out_graph) {
    TRY(lock_open_session(session));
    LoadedGraph *graph = *out_graph = find_graph(session, graph_id);
    if (graph && (!graph->is_leaving || graph->background)) return GE_SUCCESS;
    pthread_mutex_unlock(&session->lock);
    return FAIL(GE_GRAPH_GRAPH_NOT_EXIST, "the session has no graph with id %u", graph_id);
}

static void unlock_after_leaving(GESession *session, const LoadedGraph *graph) {
    if (session->is_closing || (graph && graph->is_leaving)) pthread_cond_broadcast(&session->became_idle);
    pthread_mutex_unlock(&session->lock);
}

GEStatus session_enter(GESession *session) {
    TRY(lock_open_session(session));
    session->calls++;
    pthread_mutex_unlock(&session->lock);
    return GE_SUCCESS;
}

void session_leave(GESession *session) {
    pthread_mutex_lock(&session->lock);
    session->calls--;
    unlock_after_leaving(session, NULL);
}

GEStatus session_enter_graph(GESession *session, uint32_t graph_id, LoadedGraph **out_graph, Frame **out_frame) {
    TRY(lock_graph(session, graph_id, out_graph));
    LoadedGraph *graph = *out_graph;
    session->calls++;
    graph->calls++;
    if (out_frame && (*out_frame = graph->idle_frames)) graph->idle_frames = graph->idle_frames->next;
    pthread_mutex_unlock(&session->lock);
    return GE_SUCCESS;
}

void session_leave_graph(GESession *session, LoadedGraph *graph, Frame *frame) {
    pthread_mutex_lock(&session->lock);
    session->calls--;
    graph->calls--;
    if (frame) LL_PREPEND(graph->idle_frames, frame);
    unlock_after_leaving(session, graph);
}

GEStatus session_begin_background(GESession *session, uint32_t graph_id) {
    LoadedGraph *graph;
    TRY(lock_graph(session, graph_id, &graph));
    bool is_ending = session->is_closing || graph->is_leaving;
    session->background += !is_ending;
    graph->background += !is_ending;
    pthread_mutex_unlock(&session->lock);
    return is_ending ? FAIL(GE_GRAPH_GRAPH_NOT_EXIST, "graph %u is being removed", graph_id) : GE_SUCCESS;
}

void session_end_background(GESession *session, uint32_t graph_id) {
    pthread_mutex_lock(&session->lock);
    LoadedGraph *graph = find_graph(session, graph_id);
    session->background--;
    if (graph) graph->background--;
    unlock_after_leaving(session, graph);
}

void **session_attachment(GESession *session, void (*destroy)(void *attachment)) {
    pthread_mutex_lock(&session->lock);
    session->destroy_attachment = destroy;
    pthread_mutex_unlock(&session->lock);
    return &session->attachment;
}

static GEStatus check_id_is_free(const GESession *session, uint32_t graph_id) {
    if (!find_graph(session, graph_id)) return GE_SUCCESS;
    return FAIL(GE_GRAPH_GRAPH_ALREADY_EXIST, "graph id %u is in use; remove that graph first", graph_id);
}

static GEStatus insert_graph(GESession *session, LoadedGraph *graph) {
    bool has_variables = graph->store.variables.count;
    if (has_variables) pthread_rwlock_wrlock(&session->values_lock);
    pthread_mutex_lock(&session->lock);
    GEStatus status = check_id_is_free(session, graph->id);
    if (!status) {
        HASH_ADD_BYHASHVALUE(hh, session->graphs, id, sizeof graph->id, graph->id, graph);
        status = HASH_STATUS(graph);
    }
    if (!status && (status = session_bind_variables(session, graph))) HASH_DELETE(hh, session->graphs, graph);
    pthread_mutex_unlock(&session->lock);
    if (has_variables) pthread_rwlock_unlock(&session->values_lock);
    return status;
}

GEStatus GESessionAddGraph(GESession *session, uint32_t graph_id, const GEGraph *graph, const GEOption *options) {
    LoadedGraph *loaded;
    TRY(session_enter(session));
    GEStatus status = loaded_graph_create(graph, &session->options, options, &loaded);
    if (!status) {
        loaded->id = graph_id;
        if ((status = insert_graph(session, loaded))) loaded_graph_destroy(loaded);
    }
    session_leave(session);
    return status;
}

GEStatus GESessionRemoveGraph(GESession *session, uint32_t graph_id) {
    LoadedGraph *graph;
    TRY(lock_graph(session, graph_id, &graph));
    if (graph->is_leaving) {
        pthread_mutex_unlock(&session->lock);
        return FAIL(GE_GRAPH_GRAPH_NOT_EXIST, "graph %u is already being removed", graph_id);
    }
    graph->is_leaving = true;
    session->calls++;
    while (graph->calls || graph->background) pthread_cond_wait(&session->became_idle, &session->lock);
    HASH_DELETE(hh, session->graphs, graph);
    session->calls--;
    unlock_after_leaving(session, NULL);
    loaded_graph_destroy(graph);
    return GE_SUCCESS;
}
