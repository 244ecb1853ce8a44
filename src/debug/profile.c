/* The profile: totals for each step, and what each thread did when. */
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/pool.h"
#include "debug/observer.h"

#include <cJSON.h>
#include <inttypes.h>

/* The trace keeps its first events; the totals go on. */
enum { MOST_EVENTS = 1 << 16, MOST_NAMES_SHOWN = 4 };

/* A step, over all the plans that have it in the same place. */
typedef struct {
    const char *kernel;
    UserNodes nodes;
    uint32_t segment;
    size_t step, calls;
    double nanoseconds, flops, bytes;
    UT_hash_handle hh;
} Row;

typedef struct StepWatch {
    Row *row;
    double flops, bytes;
} StepWatch;

/* The blocks that one thread ran in one stage. */
typedef struct {
    const Row *row;
    pthread_t thread;
    int64_t start, end;
    size_t blocks;
} Event;

typedef struct Lane {
    Event event;
    char padding[CACHE_LINE];
} Lane;

struct Profile {
    pthread_mutex_t lock;
    Arena arena;
    const char *folder; /* NULL: the current one, unless the program has read the profile */
    bool was_read;
    Row *rows;
    LIST(Event) events;
    size_t run_count;
    int64_t start;
};

static GEStatus read_folder(Profile *profile, const char *text) {
    cJSON *json = cJSON_Parse(text);
    const cJSON *output = cJSON_GetObjectItemCaseSensitive(json, "output");
    GEStatus status = GE_SUCCESS;
    if (!cJSON_IsObject(json) || (output && !(cJSON_IsString(output) && *output->valuestring)))
        status =
            INVALID("option ge.exec.profilingOptions is '%s': expected JSON such as {\"output\": \"folder\"}", text);
    else if (output && !(profile->folder = arena_copy_string(&profile->arena, output->valuestring)))
        status = GE_MEMALLOC_FAILED;
    cJSON_Delete(json);
    return status;
}

GEStatus profile_create(const Options *options, Profile **out_profile) {
    Profile *profile = *out_profile = NEW(Profile, 1);
    if (!profile) return GE_MEMALLOC_FAILED;
    pthread_mutex_init(&profile->lock, NULL);
    profile->start = nanoseconds_now();
    return options->profiling_options ? read_folder(profile, options->profiling_options) : GE_SUCCESS;
}

static GEStatus save_file(const LoadedGraph *graph, GEReport report, const char *extension) {
    const char *folder = graph->observer->profile->folder;
    char name[80];
    snprintf(name, sizeof name, "profile_session%" PRIu64 "_graph%u.%s", (uint64_t)graph->observer->session_id,
             graph->id, extension);
    return save_report(graph, report, folder ? folder : ".", name);
}

void profile_destroy(const LoadedGraph *graph) {
    Profile *profile = graph->observer->profile;
    if (profile->run_count && (profile->folder || !profile->was_read) &&
        (save_file(graph, GE_REPORT_PROFILE, "txt") || save_file(graph, GE_REPORT_TRACE, "json")))
        LOG(GE_LOG_WARNING, "the profile of graph %u is lost: %s", graph->id, GEGetErrorMsg());
    HASH_CLEAR(hh, profile->rows);
    arena_free(&profile->arena);
    pthread_mutex_destroy(&profile->lock);
    memory_free(profile);
}

void profile_reset(Profile *profile) {
    pthread_mutex_lock(&profile->lock);
    for (Row *row = profile->rows; row; row = row->hh.next) {
        row->calls = 0;
        row->nanoseconds = row->flops = row->bytes = 0;
    }
    profile->events.count = profile->run_count = 0;
    pthread_mutex_unlock(&profile->lock);
}

/* ---- Measuring ---- */

/* A row outlives its plans. Names and types live as long as the graph, so their addresses tell rows apart. */
static GEStatus find_row(Profile *profile, uint32_t segment, size_t step, const ListedStep *listed, Row **out_row) {
    size_t count = listed->nodes.count;
    uintptr_t key[] = {segment, step, (uintptr_t)listed->step->op, (uintptr_t)listed->step->name, count};
    unsigned hash = (unsigned)(segment * 1021 + step);
    HASH_FIND_BYHASHVALUE(hh, profile->rows, key, sizeof key, hash, *out_row);
    if (*out_row) return GE_SUCCESS;
    Row *row = *out_row = ARENA_NEW(&profile->arena, Row, 1);
    UserNode *names = arena_copy(&profile->arena, listed->nodes.items, count, sizeof *names);
    const void *kept_key = arena_copy(&profile->arena, key, 1, sizeof key);
    if (!row || !names || !kept_key) return GE_MEMALLOC_FAILED;
    *row = (Row){kernel_name(listed->step), {names, count}, segment, step};
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, profile->rows, kept_key, sizeof key, hash, row);
    return HASH_STATUS(row);
}

GEStatus profile_add_plan(Profile *profile, const Segment *segment, Plan *plan) {
    Arena scratch = {0};
    ListedStep *steps = NULL;
    plan->watches = ARENA_NEW(&plan->ir.arena, StepWatch, plan->step_count);
    GEStatus status = plan->watches ? list_steps(plan, &scratch, &steps) : GE_MEMALLOC_FAILED;
    pthread_mutex_lock(&profile->lock);
    for (size_t i = 0; !status && i < plan->step_count; i++) {
        plan->watches[i] = (StepWatch){NULL, steps[i].flops, steps[i].bytes};
        status = find_row(profile, segment->number, i, &steps[i], &plan->watches[i].row);
    }
    pthread_mutex_unlock(&profile->lock);
    arena_free(&scratch);
    return status;
}

typedef struct {
    GEContext context;
    Lane *lanes;
} TimedStage;

static GEStatus run_timed_block(void *argument, size_t block, size_t thread) {
    TimedStage *stage = argument;
    Event *event = &stage->lanes[thread].event;
    if (!event->blocks++) event->thread = pthread_self(), event->start = nanoseconds_now();
    GEStatus status = node_run_block(&stage->context, block, thread);
    event->end = nanoseconds_now();
    return status;
}

GEStatus profile_run_step(Watch *watch, Plan *plan, size_t step, const Memory *memory) {
    Profile *profile = watch->graph->observer->profile;
    Node *node = plan->steps[step];
    size_t threads = plan->ir.platform.core_count, stage_count = node->launch->stage_count;
    if (!watch->lanes && !(watch->lanes = ARENA_NEW(&watch->arena, Lane, MAX_STAGES * threads)))
        return GE_MEMALLOC_FAILED;
    TimedStage stage = {launch_context(&plan->ir, node, memory), watch->lanes};
    int64_t start = nanoseconds_now();
    for (; stage.context.stage < stage_count; stage.context.stage++, stage.lanes += threads)
        TRY(pool_run(run_timed_block, &stage, node->launch->blocks[stage.context.stage], threads));
    int64_t end = nanoseconds_now();

    const StepWatch *cost = &plan->watches[step];
    GEStatus status = GE_SUCCESS;
    pthread_mutex_lock(&profile->lock);
    cost->row->calls++;
    cost->row->nanoseconds += (double)(end - start);
    cost->row->flops += cost->flops;
    cost->row->bytes += cost->bytes;
    for (Lane *lane = watch->lanes; lane < stage.lanes; lane++) {
        lane->event.row = cost->row;
        if (lane->event.blocks && profile->events.count < MOST_EVENTS && !status)
            status = LIST_PUSH(&profile->arena, profile->events, lane->event);
        lane->event.blocks = 0;
    }
    pthread_mutex_unlock(&profile->lock);
    return status;
}

void profile_count_run(Profile *profile) {
    pthread_mutex_lock(&profile->lock);
    profile->run_count++;
    pthread_mutex_unlock(&profile->lock);
}

/* ---- Printing ---- */

static void print_figures(FILE *stream, const Row *row, const Row *total, size_t run_count) {
    double nanoseconds = MAX(row->nanoseconds, 1);
    fprintf(stream, "%10.1f %5.1f%% ", row->nanoseconds / 1000 / (double)MAX(run_count, 1),
            100 * row->nanoseconds / MAX(total->nanoseconds, 1));
    fprintf(stream, row->flops ? "%8.1f " : "       - ", row->flops / nanoseconds);
    fprintf(stream, "%7.1f ", row->bytes / nanoseconds);
}

static int by_time(const Row *a, const Row *b) {
    return (a->nanoseconds < b->nanoseconds) - (a->nanoseconds > b->nanoseconds);
}

GEStatus print_profile(const LoadedGraph *graph, FILE *stream) {
    Profile *profile = graph->observer->profile;
    pthread_mutex_lock(&profile->lock);
    profile->was_read = true;
    HASH_SORT(profile->rows, by_time);
    Row total = {0};
    for (const Row *row = profile->rows; row; row = row->hh.next) {
        total.nanoseconds += row->nanoseconds;
        total.flops += row->flops;
        total.bytes += row->bytes;
    }
    fprintf(stream, "%10s %6s %8s %7s %6s  %-12s %s\n", "us a run", "share", "GFLOP/s", "GB/s", "step", "kernel",
            "nodes");
    for (const Row *row = profile->rows; row; row = row->hh.next) {
        if (!row->calls) continue;
        char step[48];
        int length = graph->store.segment_count > 1 ? sprintf(step, "%u.", row->segment) : 0;
        sprintf(step + length, "%zu", row->step);
        print_figures(stream, row, &total, profile->run_count);
        fprintf(stream, "%6s  %-12s ", step, row->kernel);
        put_node_names(stream, row->nodes, MOST_NAMES_SHOWN, AS_PLAIN);
        fputc('\n', stream);
    }
    print_figures(stream, &total, &total, profile->run_count);
    fprintf(stream, "%6s  mean of %zu runs\n", "all", profile->run_count);
    pthread_mutex_unlock(&profile->lock);
    return GE_SUCCESS;
}

/* In whole numbers, which no locale changes. */
static void put_microseconds(FILE *stream, const char *key, int64_t nanoseconds) {
    fprintf(stream, "\"%s\":%" PRId64 ".%03" PRId64 ",", key, nanoseconds / 1000, nanoseconds % 1000);
}

static void print_event(FILE *stream, const Event *event, size_t lane, int64_t start) {
    fprintf(stream, ",\n{\"ph\":\"X\",\"pid\":0,\"tid\":%zu,", lane);
    put_microseconds(stream, "ts", event->start - start);
    put_microseconds(stream, "dur", event->end - event->start);
    fputs("\"name\":\"", stream);
    put_node_names(stream, event->row->nodes, MOST_NAMES_SHOWN, AS_JSON);
    fputs("\",\"cat\":\"", stream);
    put_text(stream, event->row->kernel, AS_JSON);
    fprintf(stream, "\",\"args\":{\"step\":%zu,\"blocks\":%zu}}", event->row->step, event->blocks);
}

GEStatus print_trace(const LoadedGraph *graph, FILE *stream) {
    static const char title[] =
        "{\"ph\":\"M\",\"pid\":0,\"tid\":%zu,\"name\":\"%s_name\",\"args\":{\"name\":\"%s %zu\"}}";
    Profile *profile = graph->observer->profile;
    Arena arena = {0};
    LIST(pthread_t) threads = {0};
    GEStatus status = GE_SUCCESS;
    pthread_mutex_lock(&profile->lock);
    profile->was_read = true;
    fputs("{\"traceEvents\":[\n", stream);
    fprintf(stream, title, (size_t)0, "process", "graph", (size_t)graph->id);
    for (size_t i = 0; !status && i < profile->events.count; i++) {
        const Event *event = &profile->events.items[i];
        size_t lane = 0;
        while (lane < threads.count && !pthread_equal(threads.items[lane], event->thread)) lane++;
        if (lane == threads.count) {
            status = LIST_PUSH(&arena, threads, event->thread);
            fputs(",\n", stream);
            fprintf(stream, title, lane, "thread", "thread", lane);
        }
        print_event(stream, event, lane, profile->start);
    }
    fputs("\n]}\n", stream);
    pthread_mutex_unlock(&profile->lock);
    arena_free(&arena);
    return status;
}
