/* The lifecycle of the engine and of its sessions. */
#include "base/error.h"
#include "base/pool.h"
#include "session/plugins.h"
#include "session/session.h"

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
