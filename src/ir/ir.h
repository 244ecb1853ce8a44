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
    Node *producer;   /* NULL for an input or a literal */
    GETensor *tensor; /* a constant's content, once it is known */
    Fingerprint fingerprint;
    size_t uses;          /* readers, counted from the rewriting pass on */
    GEValue *replacement; /* what a rewrite put in its place */
    GEValue *overwrites;  /* the earlier value of the variable whose memory this one takes */
    Location location;
    void *note; /* the current pass's own */
};

enum { MAX_STAGES = 4 };

/* What Tiling decided. */
typedef struct {
    uint64_t key;
    size_t blocks[MAX_STAGES], stage_count;
    void *data, *compile_info;
    size_t workspace_bytes, scratch_bytes;
    size_t workspace_offset; /* in the arena */
    size_t fused_scratch_offset;
} Launch;

struct Node {
    const Op *op;
    const char *name;
    Node *origin; /* the user's node that this one serves; itself, if it is that node */
    GEValue **inputs;
    GEValue *outputs; /* the prototype's, then one for each written input that has none */
    uint32_t input_count, output_count;
    const uint32_t *port_starts; /* the first position of each input port, then the count; NULL: one each */
    GEFormat *formats;           /* of the inputs, then the outputs; NULL: all ND */
    const GEAttr *attrs;
    uint32_t attr_count;
    uint32_t phase; /* changes at each write of a variable; nothing fuses across phases */
    int opcode;     /* of ROLE_ELEMENT */
    bool is_root;   /* runs even if nothing reads it */
    bool is_live;
    Node *next;
    Node *head, *tail; /* elementwise nodes that this one's kernel runs */
    Launch *launch;
    const void *payload; /* a fused node's members */
    void *note;          /* the current pass's own */
};

typedef struct {
    Arena arena;
    GEPlatformInfo platform;
    const Options *options;
    ConstantCache *constants;
    Node *first, **end; /* the nodes in an order that can run, and where the next one goes */
    struct KnownNode *known;
    LIST(GEValue *) holders; /* the values that own a reference to a tensor */
    uint32_t phase;
    int depth;       /* of expansions */
    GEStatus status; /* the first failure */
} Ir;

struct GEContext {
    Ir *ir;
    Node *node;
    GEShape *shapes;    /* while inferring: the outputs' */
    GEValue **results;  /* while expanding: the outputs' */
    char *const *bases; /* while running */
    char *scratch;
    size_t stage;
};

#define FOR_EACH_NODE(node, ir) for (Node *node = (ir)->first; node; node = node->next)

static inline size_t value_bytes(const GEValue *value) { return value->elements * dtype_size(value->dtype); }

/* The node that computes `value` if it has that type, else NULL. */
Node *produced_by(const GEValue *value, const char *type);

/* A node's attribute as set, else the default, else NULL. */
const GEAttr *node_attr(const Node *node, const char *name);

/* The content of a constant value, computed now if need be. NULL if it is not constant, or after a failure. */
const GETensor *ir_evaluate(Ir *ir, GEValue *value);

/* Records the first failure, and returns it. */
GEStatus ir_record(Ir *ir, GEStatus status);
