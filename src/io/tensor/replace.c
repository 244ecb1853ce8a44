#include "io/tensor/replace.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char target[PATH_MAX], folder[PATH_MAX], draft[PATH_MAX + 32];
    struct stat old;
    bool exists;
} Replacement;

static GEStatus system_failure(void) { return FAIL(GE_FAILED, "%m"); }

/* A link is followed and a read-only file is respected, as if the file were written in place. */
static GEStatus choose_paths(Replacement *file, const char *path) {
    file->exists = realpath(path, file->target) && stat(file->target, &file->old) == 0;
    if (!file->exists && errno != ENOENT) return system_failure();
    if (!file->exists) snprintf(file->target, sizeof file->target, "%s", path);
    if (file->exists && !S_ISREG(file->old.st_mode)) return INVALID("it is not a regular file");
    if (file->exists && faccessat(AT_FDCWD, file->target, W_OK, AT_EACCESS) != 0) return system_failure();

    uint64_t unique;
    if (getrandom(&unique, sizeof unique, 0) != sizeof unique) return system_failure();
    snprintf(file->draft, sizeof file->draft, "%s", file->target);
    snprintf(file->folder, sizeof file->folder, "%s", dirname(file->draft));
    snprintf(file->draft, sizeof file->draft, "%s/.minige-%016" PRIx64 ".tmp", file->folder, unique);
    return GE_SUCCESS;
}

static GEStatus fill(const Replacement *file, FILE *stream, FileWriter writer, const void *content, bool is_durable) {
    if (file->exists && fchmod(fileno(stream), file->old.st_mode & ACCESSPERMS) != 0) return system_failure();
    TRY(writer(stream, content));
    if (fflush(stream) != 0 || ferror(stream)) return system_failure();
    return is_durable && fsync(fileno(stream)) != 0 ? system_failure() : GE_SUCCESS;
}

static GEStatus sync_folder(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return system_failure();
    /* EINVAL: this file system has nothing to sync. */
    GEStatus status = fsync(folder) != 0 && errno != EINVAL ? system_failure() : GE_SUCCESS;
    close(folder);
    return status;
}

static GEStatus replace(Replacement *file, FileWriter writer, const void *content, bool is_durable) {
    FILE *stream = fopen(file->draft, "wxe");
    if (!stream) return system_failure();
    GEStatus status = fill(file, stream, writer, content, is_durable);
    if (fclose(stream) != 0 && status == GE_SUCCESS) status = system_failure();
    if (status == GE_SUCCESS && rename(file->draft, file->target) != 0) status = system_failure();
    if (status != GE_SUCCESS) unlink(file->draft);
    return status == GE_SUCCESS && is_durable ? sync_folder(file->folder) : status;
}

GEStatus replace_file(const char *path, FileWriter writer, const void *content, bool is_durable) {
    Replacement *file = NEW(Replacement, 1);
    if (!file) return GE_MEMALLOC_FAILED;
    GEStatus status = choose_paths(file, path);
    if (status == GE_SUCCESS) status = replace(file, writer, content, is_durable);
    memory_free(file);
    return status == GE_SUCCESS ? status : FAIL_WITHIN(status, "cannot write '%s'", path);
}
