/* What the tests of reports and dumps share. They run in a scratch folder. */
#pragma once

#include "scratch.h"
#undef FLOATS
#include "../engine/fixture.h"

#define NAMED(type, name, ...) GEGraphAddNode(graph, type, name, GE_OPERATORS(__VA_ARGS__), NULL)

/* Adds the current graph with these options, and starts a new one. */
GEStatus add_graph_with(uint32_t id, const GEOption *options);
#define ADD_WITH(id, ...) add_graph_with(id, (const GEOption[]){__VA_ARGS__, {0}})

/* The warnings since the last call. */
const char *take_warnings(void);

/* A While node "loop" that halves x until it is at most 1, in a node named "half". */
GEOperator *add_halving_loop(GEOperator *x);

size_t count_files(const char *pattern);
size_t count_occurrences(const char *text, const char *part);
#define assert_contains(text, part) assert_contains_at(text, part, __LINE__)
void assert_contains_at(const char *text, const char *part, int line);
