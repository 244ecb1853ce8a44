/* Cases: examples with sizes, a dtype, values and a platform. */
#pragma once

#include "base/options.h"
#include "debug/check/example.h"

#include <ge/debug.h>

/* The operator under test. */
typedef struct {
    GEOpCheck check; /* with its defaults filled in */
    const GEOpInfo *info;
    Examples examples;
    Options options;
} Subject;

/* The one with the smallest caches. */
enum { SMALLEST_PLATFORM = 1 };

/* Plain data, so that it can pass between processes. Zero is the simplest of each field. */
typedef struct {
    size_t example;
    int64_t sizes[LETTERS];
    GEDataType dtype;
    size_t platform, extra_cores;
    bool has_edge_values, has_weights; /* weights: the inputs after the first are constant */
    uint32_t flipped_attrs;            /* a bit for each Bool attribute that is not at its default */
    uint64_t seed;
} Case;

Case case_generate(const Subject *subject, size_t number);

/* The elements of all its inputs. */
double case_size(const Subject *subject, const Case *test);

Options case_options(const Subject *subject, const Case *test);
GETensor *case_input(const Subject *subject, const Case *test, size_t position);

/* Stores the attributes, with a {0} at the end. */
GEStatus case_attrs(const Subject *subject, const Case *test, Arena *arena, GEAttr **out_attrs);

/* The port of an input position, or NULL if there are too many inputs. */
const GEPortInfo *case_port(const Subject *subject, const Case *test, size_t position);

/* Appends the case to the error message. */
void case_describe(const Subject *subject, const Case *test);

static inline const Example *example_of(const Subject *subject, const Case *test) {
    return &subject->examples.items[test->example];
}
