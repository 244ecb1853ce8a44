/* The graphs of a session, and the calls that are under way in them. */
#include "session/session.h"

#include "base/error.h"

#include <utlist.h>

/* On success the session is locked. While background work is pending, a closing session must still run it. */
static GEStatus lock_open_session(GESession *session) {
    if (!session) {
        null_argument("session");
        return GE_SESSION_NOT_EXIST;
    }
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
