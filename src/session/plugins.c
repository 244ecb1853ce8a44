#include "session/plugins.h"

#include "base/error.h"
#include "base/log.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef GEStatus (*EntryPoint)(void);

/* The plugins that have registered. They are never unloaded, since the registry points into them. */
static Arena started_arena;
static LIST(EntryPoint) started;

static GEStatus start(EntryPoint entry) {
    for (size_t i = 0; i < started.count; i++)
        if (started.items[i] == entry) return GE_SUCCESS;
    TRY(LIST_RESERVE(&started_arena, started, started.count + 1));
    unsigned serial = error_serial();
    GEStatus status = entry();
    if (status != GE_SUCCESS)
        return error_serial() != serial ? status : FAIL(status, "GEPluginInitialize returned %u", status);
    started.items[started.count++] = entry;
    return GE_SUCCESS;
}

/* `path` has a slash, so the loader does not search for it. */
static GEStatus load_library(const char *path) {
    unsigned serial = error_serial();
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return FAIL(GE_FAILED, "cannot load the plugin '%s': %s", path, dlerror());

    /* A library may also register from its constructors, whose only trace of a failure is the message. */
    GEStatus status = error_serial() == serial ? GE_SUCCESS : GE_FAILED;
    EntryPoint entry = (EntryPoint)dlsym(library, "GEPluginInitialize");
    if (!entry) LOG(GE_LOG_WARNING, "the plugin '%s' does not define GEPluginInitialize", path);
    if (entry && status == GE_SUCCESS) status = start(entry);
    return status == GE_SUCCESS ? status : FAIL_WITHIN(status, "plugin '%s'", path);
}

static int is_library(const struct dirent *entry) { return fnmatch("*.so", entry->d_name, FNM_PERIOD) == 0; }
static int by_name(const struct dirent **a, const struct dirent **b) { return strcmp((*a)->d_name, (*b)->d_name); }

static GEStatus load_folder(const char *path, Arena *arena) {
    struct dirent **entries;
    int count = scandir(path, &entries, is_library, by_name);
    if (count < 0) return FAIL(GE_FAILED, "cannot list the plugins in '%s': %m", path);
    if (count == 0) LOG(GE_LOG_WARNING, "the plugin folder '%s' holds no .so file", path);
    GEStatus status = GE_SUCCESS;
    for (int i = 0; i < count; i++) {
        if (status == GE_SUCCESS) {
            const char *library = arena_format(arena, "%s/%s", path, entries[i]->d_name);
            status = library ? load_library(library) : GE_MEMALLOC_FAILED;
        }
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}

static GEStatus load_path(const char *key, const char *path, Arena *arena) {
    struct stat info;
    if (stat(path, &info) != 0) {
        if (errno != ENOENT && errno != ENOTDIR) return FAIL(GE_FAILED, "cannot load the plugin '%s': %m", path);
        LOG(GE_LOG_WARNING, "%s: '%s' does not exist", key, path);
        return GE_SUCCESS;
    }
    if (S_ISDIR(info.st_mode)) return load_folder(path, arena);
    if (!S_ISREG(info.st_mode)) return INVALID("cannot load the plugin '%s': it is not a file or a folder", path);
    if (!strchr(path, '/')) path = arena_format(arena, "./%s", path);
    return path ? load_library(path) : GE_MEMALLOC_FAILED;
}

/* From last to first: the hook that is registered last wins, and the first path has the highest priority. */
static GEStatus load_list(const char *key, const char *list, Arena *arena) {
    if (!list) return GE_SUCCESS;
    char *paths = arena_format(arena, ":%s", list);
    if (!paths) return GE_MEMALLOC_FAILED;
    for (char *colon = strrchr(paths, ':'); colon; colon = strrchr(paths, ':')) {
        *colon = '\0';
        if (colon[1]) TRY(load_path(key, colon + 1, arena));
    }
    return GE_SUCCESS;
}

GEStatus plugins_load(const Options *options) {
    const GEOption lists[] = {{"ge.opsProtoLibPath", options->ops_proto_lib_path},
                              {"ge.soLoadPath", options->so_load_path},
                              {"ASCEND_CUSTOM_OPP_PATH", secure_getenv("ASCEND_CUSTOM_OPP_PATH")}};
    Arena arena = {0};
    GEStatus status = GE_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(lists) && status == GE_SUCCESS; i++)
        status = load_list(lists[i].key, lists[i].value, &arena);
    arena_free(&arena);
    return status;
}
