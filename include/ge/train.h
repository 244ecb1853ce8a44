/* Training: automatic gradients, gradient rules, and the ranks of a job. */
#ifndef GE_TRAIN_H
#define GE_TRAIN_H

#include <ge/context.h>
#include <ge/graph.h>

GE_BEGIN_DECLS

/* Adds the gradient of `loss`, which must have one element, with respect to each of `variables`, and stores the
 * operators that give them. A "variable" may be any operator; output 0 counts, as it does for the loss. Its gradient
 * has its shape and dtype, and is zero if the loss does not depend on it.
 *
 * An operator on the way that has no gradient hook is an error, which sticks to the graph like any building error. */
GE_API GEStatus GEGraphAddGradients(GEGraph *graph, GEOperator *loss, GEOperator *const *variables, size_t count,
                                    GEOperator **out_gradients);

/* ---- The gradient hook ----
 * It sees its node as an expand hook does, with concrete shapes, and adds operators in the same way. What it adds for
 * a gradient that nobody needs is dropped. */

/* An output of the node. An operator with an effect cannot ask for one. */
GE_API GEValue *GEContextGetOutput(GEContext *context, size_t output);

/* The gradient of the loss with respect to an output. If the loss depends on an output that the hook never asks
 * about, compiling fails. */
GE_API GEValue *GEContextGetOutputGradient(GEContext *context, size_t output);

/* Whether the hook must give this input's gradient. It never must for a value input, integers or an empty tensor. */
GE_API bool GEContextNeedsInputGradient(const GEContext *context, size_t input);

/* The value is summed over the axes along which the input would broadcast to it, and converted to the input's dtype.
 * The call does nothing for an input whose gradient is not needed. */
GE_API GEStatus GEContextSetInputGradient(GEContext *context, size_t input, GEValue *value);

/* A ready-made hook: no gradient passes the operator, as none passes a comparison. */
GE_API GEStatus GEGradientNone(GEContext *context);

/* ---- Ranks ---- */

/* This process's rank, and the number of ranks: 0 and 1 unless an MPI launcher started it. Either may be NULL. */
GE_API GEStatus GEGetRank(int *out_rank, int *out_rank_size);

GE_END_DECLS

#endif
