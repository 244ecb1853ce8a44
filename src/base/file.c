#include "base/file.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct SharedFile {
    atomic_int references;
    int descriptor;
    struct stat opened;
    char path[];
};

SharedFile *shared_file_open(const char *path) {
    size_t path_bytes = strlen(path) + 1;
    SharedFile *file = memory_allocate(1, sizeof *file + path_bytes);
    if (!file) return NULL;
    memcpy(file->path, path, path_bytes);
    file->references = 1;
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block */
    if (file->descriptor < 0 || fstat(file->descriptor, &file->opened))
        error_set("cannot open %s: %s", path, strerror(errno));
    else if (!S_ISREG(file->opened.st_mode))
        error_set("cannot read %s: it is not a regular file", path);
    else
        return file;
    shared_file_release(file);
    return NULL;
}

SharedFile *shared_file_retain(SharedFile *file) {
    file->references++;
    return file;
}

void shared_file_release(SharedFile *file) {
    if (!file || --file->references) return;
    if (file->descriptor >= 0) close(file->descriptor);
    memory_free(file);
}

size_t shared_file_size(const SharedFile *file) { return (size_t)file->opened.st_size; }

static bool is_unchanged(const SharedFile *file) {
    struct stat now;
    return !fstat(file->descriptor, &now) && now.st_size == file->opened.st_size &&
           now.st_mtim.tv_sec == file->opened.st_mtim.tv_sec && now.st_mtim.tv_nsec == file->opened.st_mtim.tv_nsec;
}

GEStatus shared_file_read(const SharedFile *file, size_t offset, void *out_data, size_t bytes) {
    size_t size = shared_file_size(file), done = 0;
    if (offset > size || bytes > size - offset)
        return INVALID("%s has %zu bytes, too few for %zu at offset %zu", file->path, size, bytes, offset);
    while (done < bytes) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(file->descriptor, (char *)out_data + done, bytes - done, (off_t)(offset + done)));
        if (got < 0) return FAIL(GE_FAILED, "cannot read %s: %s", file->path, strerror(errno));
        if (got == 0) break;
        done += (size_t)got;
    }
    if (done < bytes || !is_unchanged(file))
        return FAIL(GE_FAILED, "%s was rewritten after it was opened; load it again", file->path);
    return GE_SUCCESS;
}
