#include "base/error.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_CAPACITY];
static _Thread_local unsigned serial;

const char *GEGetErrorMsg(void) { return message; }
const char *GEGetVersion(void) { return MINIGE_VERSION; }
unsigned error_serial(void) { return serial; }

void error_set_list(const char *format, va_list arguments) {
    char text[ERROR_CAPACITY]; /* an argument may be the message itself */
    if (vsnprintf(text, sizeof text, format, arguments) >= ERROR_CAPACITY) memcpy(text + sizeof text - 4, "...", 4);
    memcpy(message, text, strlen(text) + 1);
    serial++;
}

void error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(format, arguments);
    va_end(arguments);
}

void error_prefix(const char *format, ...) {
    char prefix[ERROR_CAPACITY / 4];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    /* The cause matters more than its context, so it is never pushed out. */
    if (strlen(prefix) + strlen(message) + 3 < ERROR_CAPACITY) error_set("%s: %s", prefix, message);
}

enum { LONGEST_COMPARED = 64 };

static size_t edit_distance(const char *a, const char *b) {
    size_t length = strnlen(b, LONGEST_COMPARED), row[LONGEST_COMPARED + 1];
    for (size_t j = 0; j <= length; j++) row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST_COMPARED; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length; j++) {
            size_t substituted = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(substituted, MIN(row[j], diagonal) + 1);
        }
    }
    return row[length];
}

void near_names_offer(NearNames *near, const char *candidate) {
    size_t distance = edit_distance(near->wanted, candidate), at = near->count;
    if (near->count < COUNT_OF(near->names)) near->count++;
    for (; at > 0 && near->distances[at - 1] > distance; at--) {
        if (at == COUNT_OF(near->names)) continue;
        near->names[at] = near->names[at - 1];
        near->distances[at] = near->distances[at - 1];
    }
    if (at == COUNT_OF(near->names)) return;
    near->names[at] = candidate;
    near->distances[at] = distance;
}

void near_names_report(const NearNames *near) {
    size_t shown = 0;
    for (; shown < near->count && near->distances[shown] <= near->distances[0] + 1; shown++)
        error_set("%s%s%s", message, shown ? ", " : "; did you mean ", near->names[shown]);
    if (shown) error_set("%s?", message);
}
