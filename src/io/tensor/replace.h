/* Writing a file so that a failure leaves the old one whole. */
#pragma once

#include "base/base.h"

#include <stdio.h>

/* Need not check its writes: replace_file checks the stream. */
typedef GEStatus (*FileWriter)(FILE *stream, const void *content);

/* Writes a new file beside `path` and renames it. A durable one also survives a power cut. */
GEStatus replace_file(const char *path, FileWriter writer, const void *content, bool is_durable);
