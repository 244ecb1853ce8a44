/* Graphs and their operators. A graph owns its operators.
 *
 * Building errors stick: a building call takes a NULL graph or operator, the graph remembers its first error, and
 * GESessionAddGraph reports it. A failed getter does not stick. */
#ifndef GE_GRAPH_H
#define GE_GRAPH_H

#include <ge/attr.h>

GE_BEGIN_DECLS

typedef struct GEGraph GEGraph;
typedef struct GEOperator GEOperator;

GE_API GEGraph *GEGraphCreate(const char *name);
GE_API void GEGraphDestroy(GEGraph *graph);
GE_API const char *GEGraphGetName(const GEGraph *graph);

/* The first building error, whose text becomes this thread's message, or GE_SUCCESS. */
GE_API GEStatus GEGraphGetStatus(const GEGraph *graph);

/* A NULL name is made up from the type. */
GE_API GEOperator *GEGraphAddOp(GEGraph *graph, const char *type, const char *name);

/* Shorthands for the usual nodes. A NULL desc declares nothing; a Const takes a snapshot of its value. */
GE_API GEOperator *GEGraphAddData(GEGraph *graph, const char *name, const GETensorDesc *desc);
GE_API GEOperator *GEGraphAddVariable(GEGraph *graph, const char *name, const GETensorDesc *desc);
GE_API GEOperator *GEGraphAddConst(GEGraph *graph, const char *name, const GETensorDesc *desc, const void *data);

/* Adds an operator with its inputs in port order (NULL omits an optional one) and its attributes:
 * GEGraphAddNode(graph, "Add", NULL, GE_OPERATORS(a, b), NULL). */
GE_API GEOperator *GEGraphAddNode(GEGraph *graph, const char *type, const char *name, GEOperator *const *inputs,
                                  size_t count, const GEAttr *attrs);
#define GE_OPERATORS(...) ((GEOperator *const[]){__VA_ARGS__}), GE_COUNT_OF(GEOperator *, __VA_ARGS__)

GE_API GEStatus GEGraphSetInputs(GEGraph *graph, GEOperator *const *ops, size_t count);
GE_API GEStatus GEGraphSetOutputs(GEGraph *graph, GEOperator *const *ops, size_t count); /* every port of each */
GE_API GEStatus GEGraphSetTargets(GEGraph *graph, GEOperator *const *ops, size_t count); /* run, not returned */

/* Appends one output of `op`, counted as GEOperatorGetOutputsSize does. A NULL name gives the operator's. */
GE_API GEStatus GEGraphAddOutput(GEGraph *graph, GEOperator *op, size_t output, const char *name);

GE_API size_t GEGraphGetInputsSize(const GEGraph *graph);  /* Data nodes */
GE_API size_t GEGraphGetOutputsSize(const GEGraph *graph); /* tensors that a run returns, Save's included */
GE_API size_t GEGraphGetOpsSize(const GEGraph *graph);
GE_API GEOperator *GEGraphGetOp(const GEGraph *graph, size_t index); /* in order of creation */
GE_API GEOperator *GEGraphFindOpByName(const GEGraph *graph, const char *name);

GE_API const char *GEOperatorGetName(const GEOperator *op);
GE_API const char *GEOperatorGetOpType(const GEOperator *op);
GE_API GEGraph *GEOperatorGetGraph(const GEOperator *op);

/* Positions count the ports in order: a dynamic port takes one for each member, an omitted one keeps its place. */
GE_API size_t GEOperatorGetInputsSize(const GEOperator *op);
GE_API size_t GEOperatorGetOutputsSize(const GEOperator *op);

/* The operator that feeds an input position, or NULL, and the position of its output. */
GE_API GEOperator *GEOperatorGetInputSource(const GEOperator *op, size_t input, size_t *out_output);

/* src_output may be NULL when src has one output; "y1" is member 1 of a dynamic output y. A dynamic input grows as it
 * is set. */
GE_API GEStatus GEOperatorSetInput(GEOperator *op, const char *input, GEOperator *src, const char *src_output);
GE_API GEStatus GEOperatorSetDynamicInput(GEOperator *op, const char *input, size_t index, GEOperator *src,
                                          const char *src_output);

/* Connects by number: member `index` (0 unless it is dynamic) of the prototype's port, to src's output position. */
GE_API GEStatus GEOperatorSetInputByIndex(GEOperator *op, size_t port, size_t index, GEOperator *src,
                                          size_t src_output);

GE_API GEStatus GEOperatorCreateDynamicOutput(GEOperator *op, const char *output, size_t count);
GE_API GEStatus GEOperatorAddControlInput(GEOperator *op, GEOperator *src);

/* Shares `subgraph`: the caller still destroys it, at any time. */
GE_API GEStatus GEOperatorSetSubgraph(GEOperator *op, const char *name, GEGraph *subgraph);
GE_API GEStatus GEOperatorSetDynamicSubgraph(GEOperator *op, const char *name, size_t index, GEGraph *subgraph);

/* A desc that was never set reads as unknown rank, ND and GE_DT_UNDEFINED. */
GE_API GEStatus GEOperatorGetInputDesc(const GEOperator *op, const char *input, GETensorDesc *out_desc);
GE_API GEStatus GEOperatorGetOutputDesc(const GEOperator *op, const char *output, GETensorDesc *out_desc);
GE_API GEStatus GEOperatorUpdateInputDesc(GEOperator *op, const char *input, const GETensorDesc *desc);
GE_API GEStatus GEOperatorUpdateOutputDesc(GEOperator *op, const char *output, const GETensorDesc *desc);

/* All of these copy the value. A name that starts with `_` is private: any operator takes it. */
GE_API GEStatus GEOperatorSetAttr(GEOperator *op, GEAttr attr);
GE_API GEStatus GEOperatorSetAttrInt(GEOperator *op, const char *name, int64_t value);
GE_API GEStatus GEOperatorSetAttrFloat(GEOperator *op, const char *name, float value);
GE_API GEStatus GEOperatorSetAttrBool(GEOperator *op, const char *name, bool value);
GE_API GEStatus GEOperatorSetAttrString(GEOperator *op, const char *name, const char *value);
GE_API GEStatus GEOperatorSetAttrType(GEOperator *op, const char *name, GEDataType value);
GE_API GEStatus GEOperatorSetAttrTensor(GEOperator *op, const char *name, const GETensor *value);
GE_API GEStatus GEOperatorSetAttrListInt(GEOperator *op, const char *name, const int64_t *values, size_t count);
GE_API GEStatus GEOperatorSetAttrListFloat(GEOperator *op, const char *name, const float *values, size_t count);
GE_API GEStatus GEOperatorSetAttrListBool(GEOperator *op, const char *name, const bool *values, size_t count);
GE_API GEStatus GEOperatorSetAttrListString(GEOperator *op, const char *name, const char *const *values, size_t count);

/* The value that was set, else the default. What it points to is valid until the attribute is set again. */
GE_API GEStatus GEOperatorGetAttr(const GEOperator *op, const char *name, GEAttr *out_attr);

GE_END_DECLS

#endif
