/* Users' names as text and as file names, and amounts for people to read. */
#pragma once

#include "base/memory.h"

#include <ge/tensor.h>
#include <stdio.h>

/* Control characters and bytes that are not UTF-8 come out as \xNN. JSON and DOT also get their own escapes, but not
 * the quotes around. */
typedef enum { AS_PLAIN, AS_JSON, AS_DOT } Markup;
void put_text(FILE *stream, const char *text, Markup markup);

/* The same, but a name of more than `longest` bytes keeps only its end. */
void put_short_text(FILE *stream, const char *text, size_t longest, Markup markup);

/* A different file name for each node name. It has no slash or tilde, and starts with no dot. */
typedef struct {
    char text[192];
} FileStem;
FileStem file_stem(const char *name);

/* Creates the folder and those above it. */
GEStatus make_folders(const char *path, Arena *scratch);

/* "1.25 M" and the unit. */
typedef struct {
    char text[32];
} Amount;
Amount amount(double value, const char *unit);
