/* What the benchmarks share. They print figures and never judge them. */
#pragma once

#include <ge/ge.h>

double seconds_now(void);

/* The median seconds of a call, over about `budget` seconds. */
double time_calls(void (*call)(void *argument), void *argument, double budget);

/* Exits with the engine's message unless the call succeeded. */
void must(GEStatus status);

/* Seeded values between `low` and `high`. */
GETensor *random_tensor(const GETensorDesc *desc, double low, double high);

/* The median seconds of a warm GESessionRunGraph of `graph`, in a session of its own. */
double time_graph(const GEGraph *graph, const GEOption *options, GETensor *const *inputs, size_t count, double budget);
