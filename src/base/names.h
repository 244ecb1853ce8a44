#pragma once

#include <stdlib.h>
#include <string.h>

static inline int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
static inline void sort_names(const char **names, size_t count) { qsort(names, count, sizeof *names, compare_names); }
