/* Looking into graphs, and checking operators. Dumps and the search for NaN need only options: see
 * docs/debug-a-graph.md. */
#ifndef GE_DEBUG_H
#define GE_DEBUG_H

#include <ge/context.h>
#include <ge/session.h>
#include <stdio.h>

GE_BEGIN_DECLS

/* ---- Graphs ---- */

typedef enum {
    GE_REPORT_SUMMARY,    /* inputs, outputs, operator counts, FLOPs and memory */
    GE_REPORT_PLAN,       /* each step with its fused nodes, tiling key, blocks and arena offset */
    GE_REPORT_DOT_BEFORE, /* Graphviz: the user's nodes */
    GE_REPORT_DOT_AFTER,  /* Graphviz: the steps that run */
    GE_REPORT_PROFILE,    /* time, GFLOP/s and GB/s of each step; needs ge.exec.profilingMode */
    GE_REPORT_TRACE       /* the same runs as a Chrome trace, with a lane for each thread */
} GEReport;

/* Shapes and steps are those of the graph's latest compilation. What has not been compiled yet is shown without. */
GE_API GEStatus GESessionPrintReport(GESession *session, uint32_t graph_id, GEReport report, FILE *stream);

/* Forgets the runs so far, such as those that warmed the caches. */
GE_API GEStatus GESessionResetProfile(GESession *session, uint32_t graph_id);

/* Returns the number of names that ge.optimizationSwitch knows, and stores as many as `capacity` has room for. */
GE_API size_t GEGetOptimizationList(const char **out_names, size_t capacity);

/* ---- Operators ---- */

/* The plain formula, on all elements at once and in double whatever the dtypes. The context gives shapes and
 * attributes. An omitted input is NULL, and the outputs start as zeros. */
typedef void (*GEReference)(const GEContext *context, const double *const *inputs, double *const *outputs);

/* How to check an operator. Only `size` and `type` are needed. */
typedef struct {
    size_t size; /* sizeof(GEOpCheck) */
    const char *type;
    GEReference reference;
    double tolerance; /* relative to an output's largest value; the default follows from its dtype */

    /* Valid calls, separated by `|`, for an operator whose inputs cannot be guessed. Letters are sizes that the check
     * varies: "[n,c], int32[k] in 0..n; axis=0". docs/write-an-operator.md has the notation. */
    const char *examples;

    size_t cases;     /* how many to run; the default is 400 */
    uint64_t seed;    /* another seed gives other cases */
    unsigned seconds; /* after which one case counts as hung; the default is 30 */
} GEOpCheck;

#define GE_OP_CHECK(name, ...)                                                                                         \
    { .size = sizeof(GEOpCheck), .type = name, __VA_ARGS__ }

/* Keeps a copy, whose fields every later check of the type takes unless it sets them. The strings must outlive it. */
GE_API GEStatus GERegisterOpCheck(const GEOpCheck *check);

typedef enum {
    GE_FAULT_NONE,
    GE_FAULT_READ_OUTSIDE,  /* of a tensor, the workspace or the scratch */
    GE_FAULT_WRITE_OUTSIDE, /* likewise */
    GE_FAULT_UNWRITTEN,     /* an output element */
    GE_FAULT_OVERLAP,       /* two blocks write one place */
    GE_FAULT_ORDER,         /* the result depends on the order or timing of the blocks */
    GE_FAULT_DIRTY_READ,    /* or on memory that the kernel has not written */
    GE_FAULT_CORE_COUNT,    /* or on the number of cores */
    GE_FAULT_INPUT_CHANGED,
    GE_FAULT_FLAG, /* the kernel does not keep the promise of one of its GE_OP_ flags */
    GE_FAULT_MISMATCH,
    GE_FAULT_CRASH,
    GE_FAULT_HANG
} GEFault;

typedef struct {
    GEFault fault;
    size_t case_count, refused_count; /* cases that ran, and that the operator answered with an error */
    size_t most_blocks;               /* of one launch */
    size_t tiling_key_count;
    uint64_t tiling_keys[32]; /* the first distinct ones of the operator's own kernel, sorted */
    bool has_reference;
} GEOpCheckResult;

/* Runs the operator on generated cases under several pretended platforms, in a child process that may safely crash.
 * A fault gives GE_FAILED, and a message that explains it with the smallest failing case. It needs no session, and
 * no other thread may be inside the library when it starts. `out_result` may be NULL. */
GE_API GEStatus GECheckOp(const GEOpCheck *check, GEOpCheckResult *out_result);

GE_END_DECLS

#endif
