/* The typed graph that the compiler works on. Every value has a dtype and a concrete shape.
 *
 * Adding a node infers it, expands it, and merges it with an equal node. Nodes that nothing reads are dropped later,
 * and constants are computed only when someone needs them, so an expansion may add freely. */
#pragma once

#include "base/hash.h"
#include "base/options.h"
#include "graph/dtype.h"
#include "graph/registry.h"
#include "graph/tensor.h"

#include <ge/context.h>

typedef struct Node Node;
typedef struct ConstantCache ConstantCache;

/* A 128-bit hash of how a value is computed: equal fingerprints mean equal values. */
typedef struct {
    uint64_t low, high;
} Fingerprint;

/* An address is bases[base] + offset, where a run supplies the bases. */
enum { BASE_ABSOLUTE, BASE_ARENA, BASE_FIRST_INPUT };
typedef struct {
    size_t base, offset;
} Location;

struct GEValue {
    const GEShape *shape;
    size_t elements;
    GEDataType dtype;
    bool is_constant; /* can be computed before the run */
    bool is_bounded;  /* the kernel sets the real shape; `shape` is the largest possible */
    bool is_mask;     /* every element is 0 or -1 */
    bool is_returned; /* its memory is an output of the segment */
    bool is_held;     /* listed in Ir.holders */
    bool is_pinned;   /* someone was given `tensor` */
    Node *producer;   /* NULL for an input or a literal */
    const GETensor *literal;
    GETensor *tensor; /* a constant's content, while it is in memory */
    Fingerprint fingerprint;
    uint32_t pending;     /* readers that the current evaluation has yet to run */
    uint32_t uses;        /* readers, counted from the rewriting pass on */
    uint32_t mark;        /* the current pass's own, like `note` */
    GEValue *replacement; /* what a rewrite put in its place */
    GEValue *overwrites;  /* the earlier value of the variable whose memory this one takes */
    Location location;
    void *note; /* the current pass's own */
};

enum { MAX_STAGES = 4, FORMAT_UNSET = -1 };

/* What Tiling decided. */
typedef struct {
    uint64_t key;
    size_t blocks[MAX_STAGES], stage_count;
    void *data, *compile_info;
    size_t workspace_bytes, scratch_bytes;
    size_t workspace_offset; /* in the arena */
    size_t fused_scratch_offset;
    bool takes_transient_input; /* see run_transient_head */

    /* Optional: computes a range of the elements, as a head or tail; says if an output may take an input's memory. */
    void (*run_range)(const GEContext *context, size_t start, size_t count);
    bool (*may_overwrite)(const Node *node, size_t output, size_t input);
} Launch;

struct Node {
    const Op *op;
    const char *name;
    Node *origin; /* the user's node that this one serves; itself, if it is that node */
    GEValue **inputs;
    GEValue *outputs; /* the prototype's, then one for each written input that has none */
    uint32_t input_count, output_count;
    const uint32_t *port_starts; /* the first position of each input port, then the count; NULL: one each */
    GEFormat *formats;           /* of the inputs, then the outputs; NULL: all ND or unset */
    const GEAttr *attrs;
    uint32_t attr_count;
    uint32_t phase;     /* changes at each write of a variable; nothing fuses across phases */
    int opcode;         /* of ROLE_ELEMENT */
    size_t view_offset; /* of ROLE_VIEW, in elements */
    bool is_root;       /* runs even if nothing reads it */
    bool is_live;
    bool is_attached; /* as another node's head or tail */
    Node *next;
    Node *head, *tail;        /* elementwise nodes that this one's kernel runs */
    const GEValue *transient; /* of a head: the output that only its kernel reads, which has no place in the arena */
    Launch *launch;
    const void *payload; /* a fused node's members */
    void *note;          /* the current pass's own */
};

/* Which steps of a writer's expansion move ahead of all writes, because they can fail. Elementwise work that needs an
 * earlier write must stay, or it could fuse with work that this write needs. */
typedef enum { HOIST_NOTHING, HOIST_KERNELS, HOIST_ALL } Hoisting;

typedef struct {
    Arena arena;
    GEPlatformInfo platform;
    const Options *options;
    ConstantCache *constants;
    Node *first, **end; /* the nodes in an order that can run, and where the next one goes */
    const Op *element_op, *view_op;
    struct Known *known; /* by fingerprint */
    Arena scratch;       /* for what only compiling needs */
    char *evaluation_memory;
    size_t evaluation_bytes;
    GETensor *load_buffer; /* for weights on their way from a file to being packed */
    size_t largest_literal;
    LIST(GEValue *) holders; /* the values that own a reference to a tensor */
    uint32_t phase;
    Hoisting hoisting;
    int depth;       /* of expansions */
    GEStatus status; /* the first failure */
} Ir;

struct GEContext {
    Ir *ir;
    Node *node;
    GEValue **results;  /* while expanding: the outputs' */
    char *const *bases; /* while running */
    GETensor *const *tensors;
    char *scratch;
    size_t stage, scratch_stride;
    void *transient_data; /* of a head: where this range of its transient output goes */
};

#define FOR_EACH_NODE(node, ir) for (Node *node = (ir)->first; node; node = node->next)

static inline size_t value_bytes(const GEValue *value) { return value->elements * dtype_size(value->dtype); }

/* The value whose memory a view shows, or the value itself. Views never stack. */
static inline GEValue *view_source(const GEValue *value, size_t *out_offset) {
    Node *view = value->producer && value->producer->op->role == ROLE_VIEW ? value->producer : NULL;
    *out_offset = view ? view->view_offset : 0;
    return view ? view->inputs[0] : (GEValue *)value;
}

/* The node that computes `value` if it has that type, else NULL. */
Node *produced_by(const GEValue *value, const char *type);

/* A node's attribute as set, else the default, else NULL. */
const GEAttr *node_attr(const Node *node, const char *name);

/* The content of a constant value, computed now if need be. NULL if it is not constant, or after a failure. */
const GETensor *ir_evaluate(Ir *ir, GEValue *value);

/* Records the first failure, and returns it. */
static inline GEStatus ir_record(Ir *ir, GEStatus status) {
    if (!ir->status) ir->status = status;
    return status;
}
