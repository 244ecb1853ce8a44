/* Messages and failures. */
#include "command.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>

void print_text(const char *text, FILE *stream) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool starts_c1_control = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0;
        if (starts_c1_control) c++;
        fprintf(stream, starts_c1_control || iscntrl(*c) ? "\\x%02x" : "%c", *c);
    }
}

static void report(const char *format, va_list arguments) {
    char message[4096];
    vsnprintf(message, sizeof message, format, arguments);
    fputs("minige: ", stderr);
    print_text(message, stderr);
    fputc('\n', stderr);
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
}

void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    fflush(stdout);
    _Exit(EXIT_REFUSED);
}

void check(GEStatus status) {
    if (status != GE_SUCCESS) refuse("%s", GEGetErrorMsg());
}

void *checked(void *object) {
    if (!object) refuse("%s", GEGetErrorMsg());
    return object;
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) refuse("out of memory");
    return memory;
}
