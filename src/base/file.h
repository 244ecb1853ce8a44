/* An open file that weights are read from when they are first needed. */
#pragma once

#include "base/base.h"

typedef struct SharedFile SharedFile;

SharedFile *shared_file_open(const char *path); /* a regular file */
SharedFile *shared_file_retain(SharedFile *file);
void shared_file_release(SharedFile *file);
size_t shared_file_size(const SharedFile *file);

/* Fails if the range lies outside the file, or if the file was rewritten since it was opened. */
GEStatus shared_file_read(const SharedFile *file, size_t offset, void *out_data, size_t bytes);
