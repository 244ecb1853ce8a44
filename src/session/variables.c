/* A session's variables, found by name. */
#include "base/error.h"
#include "base/names.h"
#include "session/session.h"

static Variable *find_variable(const GESession *session, const char *name) {
    Variable *variable;
    HASH_FIND_STR(session->variables, name, variable);
    return variable;
}

static GEStatus find_or_add(GESession *session, const char *name, Variable **out_variable) {
    if ((*out_variable = find_variable(session, name))) return GE_SUCCESS;
    size_t length = strlen(name);
    Variable *variable = memory_allocate(1, sizeof *variable + length + 1);
    if (!variable) return GE_MEMALLOC_FAILED;
    memcpy(variable->name, name, length + 1);
    HASH_ADD_KEYPTR(hh, session->variables, variable->name, length, variable);
    if (HASH_STATUS(variable)) {
        memory_free(variable);
        return GE_MEMALLOC_FAILED;
    }
    *out_variable = variable;
    return GE_SUCCESS;
}

/* Copies values[i], unless it is NULL, into variables[i]: all of them, or none. */
static GEStatus store_all(Variable *const *variables, const GETensor *const *values, size_t count) {
    GETensor **copies = NEW(GETensor *, count);
    GEStatus status = copies ? GE_SUCCESS : GE_MEMALLOC_FAILED;
    for (size_t i = 0; !status && i < count; i++)
        if (values[i] && !(copies[i] = GETensorClone(values[i]))) status = GE_MEMALLOC_FAILED;
    for (size_t i = 0; copies && i < count; i++) {
        if (!copies[i]) continue;
        GETensorDestroy(status ? copies[i] : variables[i]->tensor);
        if (!status) variables[i]->tensor = copies[i];
    }
    memory_free(copies);
    return status;
}

GEStatus session_bind_variables(GESession *session, LoadedGraph *graph) {
    size_t count = graph->store.variables.count;
    if (!count) return GE_SUCCESS;
    const GETensor **first_values = ARENA_NEW(&graph->store.arena, const GETensor *, count);
    if (!first_values) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < count; i++) {
        TRY(find_or_add(session, graph->store.variables.items[i].port.name, &graph->variables[i]));
        if (!graph->variables[i]->tensor) first_values[i] = graph->store.variables.items[i].first_value;
    }
    return store_all(graph->variables, first_values, count);
}

void session_free_variables(GESession *session) {
    Variable *variable = session->variables;
    HASH_CLEAR(hh, session->variables);
    for (Variable *next; variable; variable = next) {
        next = variable->hh.next;
        GETensorDestroy(variable->tensor);
        memory_free(variable);
    }
}

static GEStatus find_written(const GESession *session, const char *name, const GETensor **out_value) {
    if (!name) return INVALID("a variable's name is NULL");
    const Variable *variable = find_variable(session, name);
    if (variable && (*out_value = variable->tensor)) return GE_SUCCESS;
    if (variable) return INVALID("Variable %s was never written", name);
    NearNames near = {name};
    for (variable = session->variables; variable; variable = variable->hh.next) near_names_offer(&near, variable->name);
    error_set("no variable is named %s", name);
    near_names_report(&near);
    return GE_PARAM_INVALID;
}

typedef struct {
    const char *const *names;
    GETensor **values;
    size_t count;
    GEStatus (*visit)(const char *const *names, GETensor *const *values, size_t count, void *user);
    void *user;
} Request;

static GEStatus get_variables(GESession *session, const Request *request, Arena *arena) {
    SlotGuard guard;
    const GETensor **found = ARENA_NEW(arena, const GETensor *, request->count);
    TRY(found ? slot_guard_init(&guard, arena, 0, request->count) : GE_MEMALLOC_FAILED);
    slot_guard_begin(&guard, NULL, request->values);
    for (size_t i = 0; i < request->count; i++) {
        TRY(find_written(session, request->names[i], &found[i]));
        slot_guard_note(&guard, i, request->values[i], found[i]->size);
    }
    GEStatus status = slot_guard_check(&guard);
    for (size_t i = 0; !status && i < request->count; i++)
        if ((status = tensor_copy_to_slot(&request->values[i], found[i])))
            error_prefix("the slot for Variable %s", request->names[i]);
    return slot_guard_end(&guard, request->values, status);
}

static GEStatus set_variables(GESession *session, const Request *request, Arena *arena) {
    Variable **variables = ARENA_NEW(arena, Variable *, request->count);
    if (!variables) return GE_MEMALLOC_FAILED;
    for (size_t i = 0; i < request->count; i++) {
        if (!request->names[i] || !request->values[i]) return INVALID("variable %zu has a NULL name or value", i);
        TRY(find_or_add(session, request->names[i], &variables[i]));
    }
    return store_all(variables, (const GETensor *const *)request->values, request->count);
}

static GEStatus visit_variables(GESession *session, const Request *request, Arena *arena) {
    const char **names = ARENA_NEW(arena, const char *, HASH_COUNT(session->variables));
    GETensor **values = ARENA_NEW(arena, GETensor *, HASH_COUNT(session->variables));
    if (!names || !values) return GE_MEMALLOC_FAILED;
    size_t count = 0;
    for (const Variable *variable = session->variables; variable; variable = variable->hh.next)
        if (variable->tensor) names[count++] = variable->name;
    sort_names(names, count);
    for (size_t i = 0; i < count; i++) TRY(find_written(session, names[i], (const GETensor **)&values[i]));
    return request->visit(names, values, count, request->user);
}

static GEStatus serve(GESession *session, const Request *request, int (*lock)(pthread_rwlock_t *),
                      GEStatus (*action)(GESession *, const Request *, Arena *)) {
    if (request->count && (!request->names || !request->values))
        return INVALID("the list of names or of values is NULL");
    Arena arena = {0};
    TRY(session_enter(session));
    lock(&session->values_lock);
    GEStatus status = action(session, request, &arena);
    pthread_rwlock_unlock(&session->values_lock);
    session_leave(session);
    arena_free(&arena);
    return status;
}

GEStatus GESessionGetVariables(GESession *session, const char *const *names, GETensor **values, size_t count) {
    return serve(session, &(Request){names, values, count}, pthread_rwlock_rdlock, get_variables);
}

GEStatus GESessionSetVariables(GESession *session, const char *const *names, GETensor *const *values, size_t count) {
    return serve(session, &(Request){names, (GETensor **)values, count}, pthread_rwlock_wrlock, set_variables);
}

GEStatus session_visit_variables(GESession *session,
                                 GEStatus (*visit)(const char *const *names, GETensor *const *values, size_t count,
                                                   void *user),
                                 void *user) {
    return serve(session, &(Request){.visit = visit, .user = user}, pthread_rwlock_rdlock, visit_variables);
}
