#include "base/options.h"

#include "base/error.h"
#include "base/log.h"
#include "base/platform.h"
#include "base/pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct Key Key;
struct Key {
    const char *name;
    size_t offset;
    GEStatus (*parse)(const Key *key, const char *text, int64_t *out_value); /* NULL: the value is a text */
    const char *choices;                                                     /* the value is the position */
    int64_t low, high;
};

static GEStatus parse_number(const Key *key, const char *text, int64_t *out_value) {
    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value < key->low || value > key->high)
        return INVALID("expected a whole number from %" PRId64 " to %" PRId64, key->low, key->high);
    *out_value = value;
    return GE_SUCCESS;
}

static GEStatus parse_choice(const Key *key, const char *text, int64_t *out_value) {
    const char *choice = key->choices;
    for (int64_t position = 0; *choice; position++) {
        size_t length = strcspn(choice, ",");
        if (length == strlen(text) && !strncmp(choice, text, length)) {
            *out_value = position;
            return GE_SUCCESS;
        }
        choice += length + strspn(choice + length, ", ");
    }
    return INVALID("expected one of %s", key->choices);
}

#define NUMBER(name, field, low, high)                                                                                 \
    { name, offsetof(Options, field), parse_number, NULL, low, high }
#define CHOICE(name, field, choices)                                                                                   \
    { name, offsetof(Options, field), parse_choice, choices }
#define TEXT(name, field)                                                                                              \
    { name, offsetof(Options, field) }

static const Key keys[] = {
    NUMBER("minige.threads", threads, 1, MAX_THREADS),
    CHOICE("minige.isa", isa, "baseline, avx2, avx512"),
    NUMBER("minige.planCacheSize", plan_cache_size, 1, 1 << 20),
    CHOICE("ge.oo.level", fusion, "O1, O3"),
    CHOICE("ge.oo.constantFolding", constant_folding, "false, true"),
    CHOICE("ge.exec.disableReuseMemory", no_memory_reuse, "0, 1"),
    CHOICE("ge.graphRunMode", training, "0, 1"),
    NUMBER("minige.l1Bytes", l1_bytes, 1 << 10, 1 << 30),
    NUMBER("minige.l2Bytes", l2_bytes, 1 << 10, 1 << 30),
    NUMBER("minige.l3Bytes", l3_bytes, 1 << 10, 1 << 30),
    CHOICE("ge.exec.enableDump", dumps, "0, 1"),
    CHOICE("ge.exec.dumpMode", dump_mode, "output, input, all"),
    CHOICE("ge.exec.dumpData", dumps_statistics, "tensor, stats"),
    CHOICE("minige.checkFinite", checks_finite, "0, 1"),
    CHOICE("ge.exec.profilingMode", profiles, "0, 1"),
    TEXT("ge.exec.dumpPath", dump_path),
    TEXT("ge.exec.dumpStep", dump_step),
    TEXT("ge.exec.dumpLayer", dump_layer),
    TEXT("ge.exec.profilingOptions", profiling_options),
    TEXT("ge.optimizationSwitch", optimization_switch),
    TEXT("ge.inputShape", input_shape),
    TEXT("ge.insertOpFile", insert_op_file),
    TEXT("ge.opsProtoLibPath", ops_proto_lib_path),
    TEXT("ge.soLoadPath", so_load_path),
    TEXT("ge.exec.rankId", rank_id),
    TEXT("ge.exec.rankTableFile", rank_table_file),
};

Options options_default(void) {
    size_t cpus = platform_cpu_count();
    return (Options){
        .threads = (int64_t)MIN(cpus, MAX_THREADS),
        .isa = GE_ISA_AVX512,
        .plan_cache_size = 32,
        .fusion = true,
        .constant_folding = true,
    };
}

/* Finds the last "name:on" or "name:off" in the list, and checks the form of all. */
static GEStatus read_switches(const char *list, const char *name, bool *out_is_on) {
    while (list && *(list += strspn(list, "; "))) {
        size_t length = strcspn(list, ":;"), end = strcspn(list, ";");
        bool is_on = end == length + 3 && !strncmp(list + length, ":on", 3);
        if (!is_on && !(end == length + 4 && !strncmp(list + length, ":off", 4)))
            return INVALID("option ge.optimizationSwitch: expected NAME:on or NAME:off, got \"%.*s\"", (int)end, list);
        if (length == strlen(name) && !strncmp(list, name, length)) *out_is_on = is_on;
        list += end;
    }
    return GE_SUCCESS;
}

bool options_allow(const Options *options, const char *optimization) {
    bool is_on = true;
    read_switches(options->optimization_switch, optimization, &is_on);
    return is_on;
}

const char *find_listed_name(const char *list, const char *name) {
    size_t length = strlen(name);
    for (const char *at = list; length && (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' ')) return at;
    return NULL;
}

bool options_dump(const Options *options, const char *node_name) {
    return options->dumps && (!options->dump_layer || find_listed_name(options->dump_layer, node_name));
}

static GEStatus apply_one(Options *options, const GEOption *option) {
    if (!*option->key) return INVALID("an option has an empty key");
    for (const Key *key = keys; key < keys + COUNT_OF(keys); key++) {
        if (strcmp(key->name, option->key) != 0) continue;
        void *field = (char *)options + key->offset;
        if (!option->value) return INVALID("option %s has no value", key->name);
        if (!key->parse) *(const char **)field = *option->value ? option->value : NULL;
        if (key->parse && key->parse(key, option->value, field))
            return FAIL_WITHIN(GE_PARAM_INVALID, "option %s is \"%s\"", key->name, option->value);
        return GE_SUCCESS;
    }
    LOG(GE_LOG_WARNING, "option %s has no effect in minige", option->key);
    return GE_SUCCESS;
}

GEStatus options_apply(Options *options, const GEOption *list, Arena *arena) {
    for (; list && list->key; list++) TRY(apply_one(options, list));
    for (const Key *key = keys; key < keys + COUNT_OF(keys); key++) {
        const char **text = (void *)((char *)options + key->offset);
        if (key->parse || !*text) continue;
        *text = arena_copy_string(arena, *text);
        if (!*text) return GE_MEMALLOC_FAILED;
    }
    return read_switches(options->optimization_switch, "", &(bool){0});
}
