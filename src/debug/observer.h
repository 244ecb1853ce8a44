/* The parts of the observer. */
#pragma once

#include "debug/listing.h"
#include "session/observer.h"

#include <ge/debug.h>

typedef struct Profile Profile;

/* What DUMP_GE_GRAPH and its relatives ask for. */
typedef struct {
    const char *folder; /* NULL: nothing */
    unsigned chosen;    /* a bit for each kind of file */
} Pictures;

typedef struct Observer {
    _Atomic uint64_t session_id, run_count;
    Profile *profile; /* or NULL */
    Pictures pictures;
    atomic_bool has_new_plans;
    atomic_int picture_count;
} Observer;

/* One run. */
typedef struct Watch {
    Arena arena;
    const LoadedGraph *graph;
    const char *dump_folder; /* NULL if this run is not dumped */
    struct Dumped *dumped;   /* by name */
    FILE *statistics;
    struct Lane *lanes; /* for the profile: one for each thread */
    GEStatus (*run_step)(struct Watch *watch, Plan *plan, size_t step, const Memory *memory); /* NULL: as usual */
} Watch;

/* ---- report.c ---- */

/* Writes `folder`/`name`, and creates the folder if need be. */
GEStatus save_report(const LoadedGraph *graph, GEReport report, const char *folder, const char *name);

GEStatus pictures_from_environment(Arena *arena, Pictures *out_pictures);
void save_pictures(const LoadedGraph *graph);

/* ---- dump.c ---- */

GEStatus dump_check_options(const LoadedGraph *graph);
GEStatus dump_begin(Watch *watch, uint64_t run_number);
void dump_end(Watch *watch);

/* Dumps a node's tensors, the inputs first. Those without a dtype are skipped. */
GEStatus dump_node(Watch *watch, const char *name, const GETensor *tensors, size_t input_count, size_t count);

/* ---- values.c ---- */

typedef struct {
    size_t nans, infinities;
    size_t first_nan, first_infinity;
    double low, high, mean; /* of the finite elements */
} Statistics;
Statistics measure_values(const GETensor *tensor);

/* Fails if an output holds a NaN and no input does, or an infinity and all inputs are finite. */
GEStatus check_finite(const Node *node, const GETensor *tensors);
void warn_unless_finite(const char *name, const GETensor *input);

/* ---- profile.c ---- */

GEStatus profile_create(const Options *options, Profile **out_profile);
void profile_destroy(const LoadedGraph *graph); /* writes the files first */
void profile_reset(Profile *profile);
GEStatus profile_add_plan(Profile *profile, const Segment *segment, Plan *plan);
GEStatus profile_run_step(Watch *watch, Plan *plan, size_t step, const Memory *memory);
void profile_count_run(Profile *profile);
GEStatus print_profile(const LoadedGraph *graph, FILE *stream);
GEStatus print_trace(const LoadedGraph *graph, FILE *stream);

/* ---- switches.c ---- */

void warn_of_unknown_switches(const Options *options);
