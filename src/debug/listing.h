/* A plan's steps in the user's terms. All of this needs the graph's compile lock. */
#pragma once

#include "debug/text.h"
#include "session/loaded_graph.h"

/* Calls `visit` for each segment of the graph and its subgraphs, with its latest plan or NULL. */
typedef GEStatus (*SegmentVisitor)(const Segment *segment, Plan *plan, void *user);
GEStatus visit_segments(const LoadedGraph *graph, SegmentVisitor visit, void *user);

/* The strings live as long as the graph. */
typedef struct {
    const char *name, *type;
} UserNode;
typedef LIST(UserNode) UserNodes;

typedef struct {
    const Node *step;
    Node *parts[4];      /* its head, itself and its tail, as far as it has them, and NULL */
    UserNodes nodes;     /* the user's nodes whose work it does, in their order */
    double flops, bytes; /* bytes: of its inputs and outputs */
} ListedStep;

/* One for each step. Afterwards step_of answers, until the next listing of this plan. */
GEStatus list_steps(Plan *plan, Arena *arena, ListedStep **out_steps);

/* The step that computes the value, or NULL for an input or a constant. */
const ListedStep *step_of(const Plan *plan, GEValue *value);

/* "Conv", "Elementwise" or the type of a user's operator. */
const char *kernel_name(const Node *step);

/* The names of the nodes, joined by " + ". Beyond `most`, the middle ones are only counted. */
void put_node_names(FILE *stream, UserNodes nodes, size_t most, Markup markup);

/* Whether all of a user's node was computed while compiling. */
bool source_is_folded(const Plan *plan, const Node *source);

GEStatus print_summary(const LoadedGraph *graph, FILE *stream);
GEStatus print_plan(const LoadedGraph *graph, FILE *stream);
GEStatus print_dot_before(const LoadedGraph *graph, FILE *stream);
GEStatus print_dot_after(const LoadedGraph *graph, FILE *stream);
