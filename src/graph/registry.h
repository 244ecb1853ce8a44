/* The registry of operator types. Types whose names start with `_` are internal: only expansions can add them. */
#pragma once

#include "base/memory.h"

#include <ge/op.h>

/* Types that the compiler treats in a way of their own. */
typedef enum {
    ROLE_COMPUTE,
    ROLE_DATA,
    ROLE_CONST,
    ROLE_VARIABLE,
    ROLE_SAVE,
    ROLE_IF,
    ROLE_CASE,
    ROLE_WHILE,
    ROLE_VIEW,   /* its output is a range of its input's memory */
    ROLE_ELEMENT /* one instruction of the elementwise engine */
} Role;

/* Never changed or freed: a later registration makes a successor. */
typedef struct Op {
    GEOpDef def;
    GEOpInfo info;
    Role role;
    bool writes, computes_shapes; /* has a written input; has a computed output */
    size_t hidden_outputs;        /* written inputs that no output is named after */
    const struct Op *_Atomic successor;
} Op;

/* The built-in definitions, which the layer above provides. A family is an array that ends with {0}; a group is an
 * array of families that ends with NULL. */
extern const GEOpDef *const *const builtin_op_groups[];

/* The gradient hook, or NULL, of a built-in type whose definition has none. */
GEHook builtin_gradient(const char *type);

/* An unknown type is an error that lists the near names. */
const Op *registry_find(const char *type);

/* The newest registration of the same type. */
const Op *registry_latest(const Op *op);

/* Where a written input's new value stands among a node's outputs, of which the prototype gives `declared`. */
size_t op_written_output(const Op *op, size_t input_port, size_t declared);

GEStatus prototype_parse(const GEOpDef *def, Arena *arena, GEOpInfo *out_info);
