/* Writing reports: for a program that asks, and for DUMP_GE_GRAPH. */
#include "base/error.h"
#include "base/log.h"
#include "debug/observer.h"
#include "io/tensor/replace.h"
#include "session/session.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const LoadedGraph *graph;
    GEReport report;
} Request;

static GEStatus write_report(FILE *stream, const void *content) {
    static GEStatus (*const printers[])(const LoadedGraph *, FILE *) = {
        [GE_REPORT_SUMMARY] = print_summary,       [GE_REPORT_PLAN] = print_plan,
        [GE_REPORT_DOT_BEFORE] = print_dot_before, [GE_REPORT_DOT_AFTER] = print_dot_after,
        [GE_REPORT_PROFILE] = print_profile,       [GE_REPORT_TRACE] = print_trace};
    const Request *request = content;
    if ((size_t)request->report >= COUNT_OF(printers)) return INVALID("expected a GEReport, got %d", request->report);
    pthread_mutex_t *lock = (pthread_mutex_t *)&request->graph->compile_lock;
    pthread_mutex_lock(lock);
    GEStatus status = printers[request->report](request->graph, stream);
    pthread_mutex_unlock(lock);
    return status;
}

GEStatus save_report(const LoadedGraph *graph, GEReport report, const char *folder, const char *name) {
    Arena arena = {0};
    const char *path = arena_format(&arena, "%s/%s", folder, name);
    GEStatus status = path ? make_folders(folder, &arena) : GE_MEMALLOC_FAILED;
    if (!status) status = replace_file(path, write_report, &(Request){graph, report}, false);
    arena_free(&arena);
    return status;
}

static GEStatus require_profile(const LoadedGraph *graph) {
    return graph->options.profiles ? GE_SUCCESS
                                   : INVALID("graph %u has no profile: set ge.exec.profilingMode to 1", graph->id);
}

GEStatus GESessionPrintReport(GESession *session, uint32_t graph_id, GEReport report, FILE *stream) {
    LoadedGraph *graph;
    if (!stream) return INVALID("the stream for the report is NULL");
    TRY(session_enter_graph(session, graph_id, &graph, NULL));
    GEStatus status = report == GE_REPORT_PROFILE || report == GE_REPORT_TRACE ? require_profile(graph) : GE_SUCCESS;
    if (!status) status = write_report(stream, &(Request){graph, report});
    session_leave_graph(session, graph, NULL);
    return !status && (fflush(stream) || ferror(stream)) ? FAIL(GE_FAILED, "cannot write the report: %m") : status;
}

GEStatus GESessionResetProfile(GESession *session, uint32_t graph_id) {
    LoadedGraph *graph;
    TRY(session_enter_graph(session, graph_id, &graph, NULL));
    GEStatus status = require_profile(graph);
    if (!status) profile_reset(graph->observer->profile);
    session_leave_graph(session, graph, NULL);
    return status;
}

/* ---- DUMP_GE_GRAPH ---- */

/* A graph whose shapes keep changing must not fill the disk. */
enum { MOST_PICTURES = 32 };

static const struct {
    GEReport report;
    const char *name;
    const char *levels; /* the values of DUMP_GRAPH_LEVEL that ask for it */
    const char *stage;  /* GE's name for it */
} files[] = {
    {GE_REPORT_DOT_BEFORE, "before.dot", "1 2 4", "PreRunBegin"},
    {GE_REPORT_DOT_AFTER, "after.dot", "1 2 3", "Build"},
    {GE_REPORT_PLAN, "plan.txt", "1 2 3", "Build"},
};

/* `level` is a number, or parts of names with bars between. */
static unsigned choose_files(char *level) {
    unsigned chosen = 0;
    for (char *rest = NULL, *part = strtok_r(level, "| ", &rest); part; part = strtok_r(NULL, "| ", &rest))
        for (size_t i = 0; i < COUNT_OF(files); i++)
            if (find_listed_name(files[i].levels, part) || strstr(files[i].name, part) || strstr(files[i].stage, part))
                chosen |= 1u << i;
    return chosen;
}

static const char *variable_or(const char *name, const char *otherwise) {
    const char *value = secure_getenv(name);
    return value && *value ? value : otherwise;
}

GEStatus pictures_from_environment(Arena *arena, Pictures *out_pictures) {
    *out_pictures = (Pictures){0};
    if (!strcmp(variable_or("DUMP_GE_GRAPH", "0"), "0")) return GE_SUCCESS;
    const char *path = variable_or("DUMP_GRAPH_PATH", NULL), *level = variable_or("DUMP_GRAPH_LEVEL", "2");
    const char *folder = path ? arena_format(arena, "%s/pid_%d_deviceid_0", path, getpid()) : ".";
    char *parts = arena_copy_string(arena, level);
    if (!folder || !parts) return GE_MEMALLOC_FAILED;
    *out_pictures = (Pictures){folder, choose_files(parts)};
    if (!out_pictures->chosen)
        LOG(GE_LOG_WARNING, "DUMP_GRAPH_LEVEL is %s, so nothing is dumped: expected 1 to 4, before, after or plan",
            level);
    return GE_SUCCESS;
}

/* The program did not ask for these, so a failure is only a warning, and leaves its own error message alone. */
void save_pictures(const LoadedGraph *graph) {
    static atomic_uint sets_written;
    const Pictures *pictures = &graph->observer->pictures;
    int count = graph->observer->picture_count++;
    if (count == MOST_PICTURES) LOG(GE_LOG_WARNING, "DUMP_GE_GRAPH: graph %u is not dumped any more", graph->id);
    if (count >= MOST_PICTURES) return;
    unsigned number = sets_written++;
    char name[64], message[ERROR_CAPACITY];
    snprintf(message, sizeof message, "%s", GEGetErrorMsg());
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        snprintf(name, sizeof name, "ge_%05u_graph%u_%s", number, graph->id, files[i].name);
        if (!(pictures->chosen >> i & 1) || !save_report(graph, files[i].report, pictures->folder, name)) continue;
        LOG(GE_LOG_WARNING, "DUMP_GE_GRAPH: %s", GEGetErrorMsg());
        error_set("%s", message);
        return;
    }
}
