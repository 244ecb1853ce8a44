/* The engine's lifecycle, and sessions, which compile and run graphs. */
#ifndef GE_SESSION_H
#define GE_SESSION_H

#include <ge/graph.h>

GE_BEGIN_DECLS

/* A second call succeeds and changes nothing. */
GE_API GEStatus GEInitialize(const GEOption *options);

/* Waits for runs and ends every session, which can then only be destroyed. Graphs and tensors live on. */
GE_API GEStatus GEFinalize(void);

typedef struct GESession GESession;

GE_API GESession *GESessionCreate(const GEOption *options);
GE_API void GESessionDestroy(GESession *session);
GE_API uint64_t GESessionGetSessionId(const GESession *session);

/* Takes a snapshot, so the caller may change or destroy its graph. Weights are shared, not copied. */
GE_API GEStatus GESessionAddGraph(GESession *session, uint32_t graph_id, const GEGraph *graph, const GEOption *options);

/* Waits for the graph's runs. */
GE_API GEStatus GESessionRemoveGraph(GESession *session, uint32_t graph_id);

/* inputs[i] feeds the Data node with index i, and is never written. A NULL slot of `outputs` gets a new tensor that the
 * caller owns; a slot that holds a tensor is written in place. Any number of threads may call this at once. */
GE_API GEStatus GESessionRunGraph(GESession *session, uint32_t graph_id, GETensor *const *inputs, size_t input_count,
                                  GETensor **outputs, size_t output_count);

/* Fills the slots of `values` as a run fills its outputs. */
GE_API GEStatus GESessionGetVariables(GESession *session, const char *const *names, GETensor **values, size_t count);

/* Copies `values` into the named variables: all of them, or none. */
GE_API GEStatus GESessionSetVariables(GESession *session, const char *const *names, GETensor *const *values,
                                      size_t count);

/* Compile ahead of the first run: for the descs that the Data nodes declare, or for the given ones. */
GE_API GEStatus GESessionCompileGraph(GESession *session, uint32_t graph_id);
GE_API GEStatus GESessionBuildGraph(GESession *session, uint32_t graph_id, const GETensorDesc *inputs, size_t count);

/* An input or output of an added graph. */
typedef struct {
    const char *name;  /* valid until the graph is removed */
    GETensorDesc desc; /* an input's as declared; an output's as last compiled, else as declared */
} GEGraphPort;

GE_API size_t GESessionGetGraphInputsSize(GESession *session, uint32_t graph_id);
GE_API size_t GESessionGetGraphOutputsSize(GESession *session, uint32_t graph_id);
GE_API GEStatus GESessionGetGraphInput(GESession *session, uint32_t graph_id, size_t index, GEGraphPort *out_port);
GE_API GEStatus GESessionGetGraphOutput(GESession *session, uint32_t graph_id, size_t index, GEGraphPort *out_port);

/* The most recently compiled plan of a graph. */
typedef struct {
    bool is_static;             /* every shape follows from the inputs' shapes */
    size_t step_count;          /* kernel launches in a run */
    size_t const_memory_size;   /* bytes of weights, as packed */
    size_t feature_memory_size; /* bytes of intermediate tensors and workspaces, for each active run */
    size_t plan_count;          /* plans in the cache */
    const char *isa;            /* the kernels' instruction level: "baseline", "avx2" or "avx512" */
    size_t threads;
} GECompiledGraphSummary;

GE_API GEStatus GESessionGetCompiledGraphSummary(GESession *session, uint32_t graph_id,
                                                 GECompiledGraphSummary *out_summary);

GE_END_DECLS

#endif
