#include "base/log.h"

#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { LEVEL_UNREAD = -1 };

static atomic_int threshold = LEVEL_UNREAD;
/* Recursive, so that a callback may call the library. */
static pthread_mutex_t sink_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static GELogCallback sink;
static void *sink_user;

GELogLevel GEGetLogLevel(void) {
    int level = atomic_load_explicit(&threshold, memory_order_relaxed);
    if (UNLIKELY(level == LEVEL_UNREAD)) {
        const char *text = getenv("ASCEND_GLOBAL_LOG_LEVEL");
        level = text && text[0] >= '0' && text[0] <= '4' && !text[1] ? text[0] - '0' : GE_LOG_WARNING;
        threshold = level;
    }
    return (GELogLevel)level;
}

void GESetLogLevel(GELogLevel level) { threshold = (int)MIN((unsigned)level, GE_LOG_NONE); }

void GESetLogCallback(GELogCallback callback, void *user) {
    pthread_mutex_lock(&sink_lock);
    sink = callback;
    sink_user = user;
    pthread_mutex_unlock(&sink_lock);
}

static void write_to_stderr(GELogLevel level, const char *line) {
    static const char *const names[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
    char clock[32];
    time_t now = time(NULL);
    strftime(clock, sizeof clock, "%F %T", localtime_r(&now, &(struct tm){0}));
    fprintf(stderr, "[%s] minige(%d,%s):%s %s\n", names[level], getpid(), program_invocation_short_name, clock, line);
}

void log_line(GELogLevel level, const char *format, ...) {
    if ((unsigned)level >= GE_LOG_NONE) return;
    char text[ERROR_CAPACITY], line[ERROR_CAPACITY + 8];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t length = 0;
    for (const unsigned char *c = (unsigned char *)text; *c && length < ERROR_CAPACITY; c++)
        length += (size_t)snprintf(line + length, 5, *c < ' ' || *c == 0x7F ? "\\x%02x" : "%c", *c);
    line[length] = '\0';

    pthread_mutex_lock(&sink_lock);
    if (sink)
        sink(level, line, sink_user);
    else
        write_to_stderr(level, line);
    pthread_mutex_unlock(&sink_lock);
}
