/* This thread's error message. */
#pragma once

#include "base/base.h"

#include <stdarg.h>

enum { ERROR_CAPACITY = 2048 };

void error_set(const char *format, ...) GE_PRINTF(1);
void error_set_list(const char *format, va_list arguments);

/* Puts "<text>: " in front of the message, so that an error gains context as it rises. */
void error_prefix(const char *format, ...) GE_PRINTF(1);

/* Counts this thread's messages, so that a caller can tell whether a hook left one. */
unsigned error_serial(void);

/* Set the message, or add to it, and give `status`. Macros, so that analysers see the result. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (GEStatus)(status))
#define FAIL_WITHIN(status, ...) (error_prefix(__VA_ARGS__), (GEStatus)(status))
#define INVALID(...) FAIL(GE_PARAM_INVALID, __VA_ARGS__)
#define FAIL_NULL(...) (error_set(__VA_ARGS__), NULL)

/* Collects the candidates that are nearest to a misspelt name. */
typedef struct {
    const char *wanted;
    const char *names[4];
    size_t distances[4], count;
} NearNames;

void near_names_offer(NearNames *near, const char *candidate);

/* Appends "; did you mean a, b?" to the message, if there is a candidate. */
void near_names_report(const NearNames *near);
