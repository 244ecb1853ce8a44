/* Tensor dumps: ge.exec.enableDump and its keys. */
#include "base/error.h"
#include "base/log.h"
#include "debug/observer.h"

#include <ctype.h>
#include <ge/tensor_file.h>
#include <inttypes.h>
#include <stdlib.h>

/* Loops run a node again, and subgraphs may use a name again. */
typedef struct Dumped {
    size_t count;
    UT_hash_handle hh;
} Dumped;

/* Whether a list such as "0|3-5" has the run. No list has them all. */
static GEStatus find_step(const char *list, uint64_t run, bool *out_is_listed) {
    *out_is_listed = !list;
    for (char *at = (char *)list; at; at = *at ? at + 1 : NULL) {
        bool is_valid = isdigit((unsigned char)*at);
        uint64_t first = strtoull(at, &at, 10), last = first;
        if (*at == '-' && isdigit((unsigned char)at[1])) last = strtoull(at + 1, &at, 10);
        if (!is_valid || last < first || (*at && *at != '|'))
            return INVALID("option ge.exec.dumpStep is \"%s\": expected numbers and ranges such as 0|3-5", list);
        *out_is_listed |= first <= run && run <= last;
    }
    return GE_SUCCESS;
}

typedef struct {
    const char *list;
    char *unmatched; /* the list, with the names that were found blanked out */
    NearNames near;
} LayerSearch;

static void offer_name(LayerSearch *search, const char *name) {
    if (search->near.wanted) return near_names_offer(&search->near, name);
    for (const char *at = search->list; (at = find_listed_name(at, name)); at += strlen(name))
        memset(search->unmatched + (at - search->list), ' ', strlen(name));
}

static GEStatus offer_segment(const Segment *segment, Plan *plan, void *search) {
    for (size_t i = 0; i < segment->nodes.count; i++) offer_name(search, segment->nodes.items[i]->name);
    for (size_t i = 0; i < segment->controls.count; i++) offer_name(search, segment->controls.items[i].node->name);
    return GE_SUCCESS;
}

static void offer_all_names(const LoadedGraph *graph, LayerSearch *search) {
    for (size_t i = 0; i < graph->program->input_count; i++) offer_name(search, graph->program->inputs[i].name);
    visit_segments(graph, offer_segment, search);
}

/* An unknown name is only a warning, since a session's option also reaches graphs that it was not meant for. */
GEStatus dump_check_options(const LoadedGraph *graph) {
    TRY(find_step(graph->options.dump_step, 0, &(bool){0}));
    if (!graph->options.dump_layer) return GE_SUCCESS;
    LayerSearch search = {graph->options.dump_layer, memory_copy_string(graph->options.dump_layer)};
    if (!search.unmatched) return GE_MEMALLOC_FAILED;
    offer_all_names(graph, &search);
    for (char *rest = NULL, *name = strtok_r(search.unmatched, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        search.near = (NearNames){name};
        offer_all_names(graph, &search);
        error_set("ge.exec.dumpLayer: the graph computes no node named %s", name);
        near_names_report(&search.near);
        LOG(GE_LOG_WARNING, "%s", GEGetErrorMsg());
    }
    memory_free(search.unmatched);
    return GE_SUCCESS;
}

GEStatus dump_begin(Watch *watch, uint64_t run_number) {
    const Options *options = &watch->graph->options;
    bool is_listed = false;
    if (options->dumps) TRY(find_step(options->dump_step, run_number, &is_listed));
    if (!is_listed) return GE_SUCCESS;
    watch->dump_folder = arena_format(&watch->arena, "%s/session%" PRIu64 "_graph%u/run%" PRIu64,
                                      options->dump_path ? options->dump_path : ".",
                                      (uint64_t)watch->graph->observer->session_id, watch->graph->id, run_number);
    TRY(watch->dump_folder ? make_folders(watch->dump_folder, &watch->arena) : GE_MEMALLOC_FAILED);
    if (!options->dumps_statistics) return GE_SUCCESS;
    const char *path = arena_format(&watch->arena, "%s/statistics.tsv", watch->dump_folder);
    if (!path) return GE_MEMALLOC_FAILED;
    if (!(watch->statistics = fopen(path, "we"))) return FAIL(GE_FAILED, "cannot write '%s': %m", path);
    fputs("tensor\tdtype\tshape\tmin\tmax\tmean\tnans\tinfinities\n", watch->statistics);
    return GE_SUCCESS;
}

void dump_end(Watch *watch) {
    HASH_CLEAR(hh, watch->dumped);
    if (watch->statistics) fclose(watch->statistics);
}

static GEStatus count_dump(Watch *watch, const char *name, size_t *out_count) {
    Dumped *dumped;
    HASH_FIND(hh, watch->dumped, name, strlen(name), dumped);
    if (!dumped) {
        if (!(dumped = ARENA_NEW(&watch->arena, Dumped, 1))) return GE_MEMALLOC_FAILED;
        HASH_ADD_KEYPTR(hh, watch->dumped, name, strlen(name), dumped);
        TRY(HASH_STATUS(dumped));
    }
    *out_count = ++dumped->count;
    return GE_SUCCESS;
}

static GEStatus dump_tensor(Watch *watch, const char *label, const GETensor *tensor) {
    if (watch->statistics) {
        Statistics values = measure_values(tensor);
        fprintf(watch->statistics, "%s\t%s\t%s\t%.9g\t%.9g\t%.9g\t%zu\t%zu\n", label,
                GEDataTypeName(tensor->desc.dtype), GEShapeToString(&tensor->desc.shape).text, values.low, values.high,
                values.mean, values.nans, values.infinities);
        return fflush(watch->statistics) ? FAIL(GE_FAILED, "cannot write in '%s': %m", watch->dump_folder) : GE_SUCCESS;
    }
    Arena arena = {0};
    const char *path = arena_format(&arena, "%s/%s.npy", watch->dump_folder, label);
    GEStatus status = path ? GETensorSaveToFile(tensor, path) : GE_MEMALLOC_FAILED;
    arena_free(&arena);
    return status;
}

GEStatus dump_node(Watch *watch, const char *name, const GETensor *tensors, size_t input_count, size_t count) {
    if (!watch->dump_folder) return GE_SUCCESS;
    size_t occurrence;
    char repeat[24] = "", label[sizeof(FileStem) + 56];
    TRY(count_dump(watch, name, &occurrence));
    if (occurrence > 1) snprintf(repeat, sizeof repeat, "~%zu", occurrence);
    for (size_t i = 0; i < count; i++) {
        if (tensors[i].desc.dtype == GE_DT_UNDEFINED) continue;
        snprintf(label, sizeof label, "%s%s.%s%zu", file_stem(name).text, repeat, i < input_count ? "input" : "output",
                 i < input_count ? i : i - input_count);
        TRY(dump_tensor(watch, label, &tensors[i]));
    }
    return GE_SUCCESS;
}
