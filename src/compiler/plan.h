/* A plan: a segment compiled for one set of input descs, as a flat array of steps over one arena. Never changed.
 *
 * Its bases are: the two fixed ones, the segment's inputs, its outputs, then new storage for variables. */
#pragma once

#include "compiler/program.h"
#include "ir/constant_cache.h"

typedef struct {
    GETensorDesc desc; /* an unwritten variable's dtype is GE_DT_UNDEFINED */
    const GETensor *keyed_value;
} PlanInput;

typedef struct {
    GETensorDesc desc; /* the dtype is GE_DT_UNDEFINED for an output that the segment skips */
    size_t bytes;
} PlanOutput;

/* A variable is written where it is, unless its shape changes. */
typedef struct {
    uint32_t variable;
    size_t base;
    bool needs_storage;
    GETensorDesc desc;
} PlanWrite;

typedef struct Plan {
    Ir ir;
    Node **steps;
    size_t step_count;
    Node **sources; /* the user's nodes, one for each of the segment's; their outputs are described, not located */
    struct StepWatch *watches; /* for each step, while the graph is profiled */
    PlanInput *inputs;
    PlanOutput *outputs;
    LIST(PlanWrite) writes;
    size_t arena_bytes, scratch_bytes, constant_bytes;
    size_t scratch_stride; /* the same in every step, so that no thread writes lines that another has in its cache */
    atomic_int references;
    struct Plan *next; /* in the cache */
} Plan;

/* Steps with no kernel, which show tensors to the observer. Being readers, they keep fusion from hiding them. A tap's
 * inputs are the inputs and then the outputs of its origin, or NULL. */
extern const Op dump_tap, finite_tap;

/* `inputs` has a tensor for each input of the segment, or NULL for an unwritten variable. Only keyed ones need data. */
GEStatus plan_compile(const Program *program, const Segment *segment, GETensor *const *inputs, const Options *options,
                      ConstantCache *constants, Plan **out_plan);
void plan_release(Plan *plan);
bool plan_fits(const Plan *plan, const Segment *segment, GETensor *const *inputs);
