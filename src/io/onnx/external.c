/* Finds the files of external weights, without letting a model read anything outside its folder. */
#include "io/onnx/model.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_EXTERNAL_FILES = 10000, MAX_OPEN_FILES = 256 };

static bool climbs(const char *location) {
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && !strncmp(part, "..", 2)) return true;
        part += length;
    }
    return false;
}

/* With its final slash. */
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Follows the links in the first `length` characters of `base`, followed by `rest`. */
static GEStatus resolve(const char *base, int length, const char *rest, char *out_real) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%.*s%s", length, base, rest) >= PATH_MAX) return INVALID("the path is too long");
    return realpath(path, out_real) ? GE_SUCCESS : INVALID("cannot open %s: %s", path, strerror(errno));
}

static bool lies_in(const char *path, const char *folder, size_t length) {
    if (folder[length - 1] == '/') length--;
    return !strncmp(path, folder, length) && path[length] == '/';
}

/* A hub's cache links both the model and its weights into one other folder, so that folder is allowed as well. */
static GEStatus locate(const char *model_path, const char *location, char *out_real) {
    if (!model_path) return INVALID("a model in memory has no folder to read them from");
    if (location[0] == '/' || climbs(location)) return INVALID("the location must be relative and must not hold '..'");
    char allowed[PATH_MAX];
    TRY(resolve(model_path, folder_length(model_path), location, out_real));
    TRY(resolve(model_path, folder_length(model_path), ".", allowed));
    if (lies_in(out_real, allowed, strlen(allowed))) return GE_SUCCESS;
    TRY(resolve("", 0, model_path, allowed));
    if (lies_in(out_real, allowed, (size_t)folder_length(allowed))) return GE_SUCCESS;
    return INVALID("a link leads out of the model's folder");
}

static GEStatus open_file(Model *model, const Symbol *location, size_t index, SharedFile **out_file) {
    char real[PATH_MAX];
    if (index == MAX_EXTERNAL_FILES) return INVALID("the limit is %d files", MAX_EXTERNAL_FILES);
    TRY(locate(model->path, text_of(location), real));
    TRY(LIST_RESERVE(&model->arena, model->files, index + 1));
    SharedFile *file = *out_file = shared_file_open(real);
    if (!file) return GE_PARAM_INVALID;
    if (index < model->files.count) return GE_SUCCESS;
    model->files.items[model->files.count++] =
        (ExternalFile){location, index < MAX_OPEN_FILES ? shared_file_retain(file) : NULL};
    model->file_bytes += shared_file_size(file);
    return GE_SUCCESS;
}

SharedFile *model_open_external(Model *model, const Symbol *location, bool *out_may_stay_open) {
    size_t index = 0;
    while (index < model->files.count && model->files.items[index].location != location) index++;
    *out_may_stay_open = index < MAX_OPEN_FILES;
    if (index < model->files.count && *out_may_stay_open) return shared_file_retain(model->files.items[index].file);
    SharedFile *file = NULL;
    if (!wire_check(&model->wire, open_file(model, location, index, &file)))
        error_prefix("external weights '%.200s'", text_of(location));
    return file;
}
