/* Rewrites that need to know who else reads a value. (Those that do not belong in an operator's expand hook.)
 *
 * The driver visits the live nodes in order, so a rule sees its inputs already rewritten, with `uses` up to date.
 * Nodes that a rule adds are visited next. Constant nodes are not visited. */
#pragma once

#include "ops/elementwise/element.h"

typedef struct {
    const char *name; /* for ge.optimizationSwitch; several rules may share one */
    const char *type; /* of the node that ends the pattern; "_Element" is any engine operation */

    /* Returns what replaces output 0 of context->node, with its shape and dtype, or NULL to leave it. It adds nodes as
     * an expand hook does. */
    GEValue *(*apply)(GEContext *context);
} Rule;

/* Each array ends with {0}. */
extern const Rule conv_rules[], matmul_rules[], reduce_rules[], movement_rules[];

/* All of them, then NULL. */
extern const Rule *const rule_sets[];
