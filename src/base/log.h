#pragma once

#include <ge/log.h>

/* Control characters in the text are escaped, so a line stays one line. */
void log_line(GELogLevel level, const char *format, ...) GE_PRINTF(2);

#define LOG(level, ...) (GEGetLogLevel() <= (level) ? log_line(level, __VA_ARGS__) : (void)0)
