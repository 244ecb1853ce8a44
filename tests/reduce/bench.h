/* Times single operators, and gives the rate at which they read and write memory. */
#pragma once

#include <ge/ge.h>

typedef struct {
    const char *type;
    GETensorDesc x;
    GEShape list; /* if it has entries, a constant int64 second input */
    const GEAttr *attrs;
    GEShape others[2]; /* or the shapes of further inputs */
} Timing;

/* An argument picks the rows whose types contain it, and a second caps the instruction level. */
void print_timings(const Timing *rows, size_t count, int argc, char **argv);
