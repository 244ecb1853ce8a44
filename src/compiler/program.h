/* A program is a graph as a session keeps it: what needs no shapes is decided here, once.
 *
 * It holds the nodes that run, in order, with each write of a variable as a new value. They are cut into segments
 * wherever a shape depends on a value that only the run knows. Given its inputs' descs, and the values of its keyed
 * inputs, every shape in a segment is known, so a segment compiles to a static plan. Most graphs are one segment. */
#pragma once

#include "base/options.h"
#include "graph/graph.h"

#define NONE UINT32_MAX

typedef struct Program Program;

typedef struct {
    const Op *op;
    const char *name;
    uint32_t *inputs; /* value numbers, in the end the segment's own; NONE for an omitted input */
    uint32_t input_count, output_count, first_output;
    const uint32_t *port_starts;
    GEFormat *formats; /* as declared for the inputs (else ND) and the outputs (else FORMAT_UNSET); NULL: none is */
    const GEAttr *attrs;
    uint32_t attr_count;
    bool is_kept;          /* runs even if nothing reads it */
    bool follows_write;    /* by the graph's own edges */
    bool is_second_writer; /* of some variable, or a later one */
    Program **subgraphs;
    uint32_t subgraph_count;
} ProgramNode;

enum { WHILE_CONDITION, WHILE_BODY }; /* among a While's subgraphs */

/* Where a run finds a tensor. */
typedef struct {
    enum { FROM_INPUT, FROM_SLOT, FROM_VARIABLE } kind;
    uint32_t index;
} Source;

typedef struct {
    Source source;
    uint32_t value;
    bool is_keyed; /* its value, not only its desc, selects the plan */
} SegmentInput;

typedef struct {
    const GETensor *tensor;
    uint32_t value;
} SegmentConstant;

typedef struct {
    uint32_t value;  /* NONE: a loop value that passes through untouched */
    GEFormat format; /* as declared, else ND */
} SegmentOutput;

/* An If, Case or While. Its outputs take the slots from `first_slot` on; a loop has as many spare ones after them, and
 * one for its condition. */
typedef struct {
    const ProgramNode *node;
    Source *inputs;
    const bool *is_output_read;
    uint32_t first_slot, first_argument;
} Control;

typedef struct {
    LIST(const ProgramNode *) nodes;
    LIST(SegmentInput) inputs;
    LIST(SegmentConstant) constants;
    LIST(SegmentOutput) outputs; /* the last segment's are the program's; the others' take slots */
    LIST(Control) controls;      /* run after the nodes */
    uint32_t value_count, first_slot;
    uint32_t number; /* among the segments of the program and all its subgraphs */
} Segment;

typedef struct {
    const char *name;
    GETensorDesc desc; /* as declared */
} ProgramPort;

typedef struct {
    ProgramPort port;
    const GETensor *first_value;
} ProgramVariable;

/* What a program and its subgraphs share. */
typedef struct {
    Arena arena;
    LIST(GETensor *) tensors;
    LIST(ProgramVariable) variables;
    bool writes_variables, has_collectives;
    uint32_t segment_count, slot_count, argument_count;
    size_t most_bases; /* that any plan can need */
    size_t value_total;
} ProgramStore;

struct Program {
    ProgramStore *store;
    ProgramPort *inputs, *outputs;
    size_t input_count, output_count;
    Segment *segments;
    size_t segment_count;
};

/* Takes a snapshot of the graph into `store`, which must be freed even after a failure. */
GEStatus program_create(const GEGraph *graph, const Options *options, ProgramStore *store, Program **out_program);
void program_store_free(ProgramStore *store);
