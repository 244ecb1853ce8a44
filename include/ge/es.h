/* ES, GE's eager-style graph builder: every operator is a function from tensors to tensors.
 *
 * A pointer result is NULL after a failure, and a uint32_t one is not 0. Errors stick: every call takes NULL, and
 * EsBuildGraphAndReset reports the first. <ge/es_ops.h>, included below, has Es<Type> for every built-in operator. */
#ifndef GE_ES_H
#define GE_ES_H

#include <ge/graph.h>

GE_BEGIN_DECLS

typedef struct EsCGraphBuilder EsCGraphBuilder;
typedef struct EsCTensorHolder EsCTensorHolder; /* one output of a node; its builder owns it */
typedef GEGraph EsCGraph;
typedef GEOperator EsCNode;
typedef GETensor EsCTensor;
typedef GEDataType C_DataType;
typedef GEFormat C_Format;

/* GE's C names for the constants. */
#define C_DT_FLOAT GE_DT_FLOAT
#define C_DT_FLOAT16 GE_DT_FLOAT16
#define C_DT_BF16 GE_DT_BF16
#define C_DT_DOUBLE GE_DT_DOUBLE
#define C_DT_INT8 GE_DT_INT8
#define C_DT_INT16 GE_DT_INT16
#define C_DT_INT32 GE_DT_INT32
#define C_DT_INT64 GE_DT_INT64
#define C_DT_UINT8 GE_DT_UINT8
#define C_DT_UINT16 GE_DT_UINT16
#define C_DT_UINT32 GE_DT_UINT32
#define C_DT_UINT64 GE_DT_UINT64
#define C_DT_BOOL GE_DT_BOOL
#define C_DT_UNDEFINED GE_DT_UNDEFINED
#define C_FORMAT_NCHW GE_FORMAT_NCHW
#define C_FORMAT_NHWC GE_FORMAT_NHWC
#define C_FORMAT_ND GE_FORMAT_ND
#define C_FORMAT_NC1HWC0 GE_FORMAT_NC1HWC0
#define C_FORMAT_FRACTAL_Z GE_FORMAT_FRACTAL_Z
#define C_FORMAT_FRACTAL_NZ GE_FORMAT_FRACTAL_NZ
#define C_FORMAT_CHWN GE_FORMAT_CHWN
#define C_FORMAT_HWCN GE_FORMAT_HWCN
#define C_FORMAT_NDHWC GE_FORMAT_NDHWC
#define C_FORMAT_NCDHW GE_FORMAT_NCDHW
#define C_FORMAT_DHWCN GE_FORMAT_DHWCN
#define C_FORMAT_NCL GE_FORMAT_NCL

/* Es<Type> takes every attribute. NULL leaves a string, a tensor or a list unset, so it keeps its default. An optional
 * scalar with no default stays unset with one of these, or GE_DT_UNDEFINED. */
#define ES_UNSET_INT INT64_MIN
#define ES_UNSET_FLOAT __builtin_nanf("")
#define ES_UNSET_BOOL (-1)

GE_API EsCGraphBuilder *EsCreateGraphBuilder(const char *name);
GE_API void EsDestroyGraphBuilder(EsCGraphBuilder *builder);

/* Hands over the graph, for GEGraphDestroy. Input and output indices must each count up from 0. The builder can then
 * only be destroyed. */
GE_API EsCGraph *EsBuildGraphAndReset(EsCGraphBuilder *builder);

/* A Data node named input_<index> that takes any tensor. */
GE_API EsCTensorHolder *EsCreateGraphInput(EsCGraphBuilder *builder, int64_t index);

/* `name` and `type` may be NULL, for the above. NULL dims make a scalar. */
GE_API EsCTensorHolder *EsCreateGraphInputWithDetails(EsCGraphBuilder *builder, int64_t index, const char *name,
                                                      const char *type, C_DataType data_type, C_Format format,
                                                      const int64_t *dims, int64_t dim_num);

GE_API EsCTensorHolder *EsCreateVariable(EsCGraphBuilder *builder, int32_t index, const char *name);

/* EsCreateConstFloat, EsCreateVectorFloat and EsCreateScalarFloat, and the same for the other four. They copy. */
#define ES_DECLARE_CONSTANTS(Name, type)                                                                               \
    GE_API EsCTensorHolder *EsCreateConst##Name(EsCGraphBuilder *builder, const type *value, const int64_t *dims,      \
                                                int64_t dim_num);                                                      \
    GE_API EsCTensorHolder *EsCreateVector##Name(EsCGraphBuilder *builder, const type *value, int64_t dim);            \
    GE_API EsCTensorHolder *EsCreateScalar##Name(EsCGraphBuilder *builder, type value)
ES_DECLARE_CONSTANTS(Float, float);
ES_DECLARE_CONSTANTS(Int32, int32_t);
ES_DECLARE_CONSTANTS(Int64, int64_t);
ES_DECLARE_CONSTANTS(UInt32, uint32_t);
ES_DECLARE_CONSTANTS(UInt64, uint64_t);
#undef ES_DECLARE_CONSTANTS

/* These edit the output's desc. A shape makes a tensor that has no dtype yet float32. A symbol that is no number is an
 * unknown dim. */
GE_API uint32_t EsSetDataType(EsCTensorHolder *tensor, C_DataType data_type);
GE_API uint32_t EsSetFormat(EsCTensorHolder *tensor, C_Format format);
GE_API uint32_t EsSetShape(EsCTensorHolder *tensor, const int64_t *dims, int64_t dim_num);
GE_API uint32_t EsSetOriginSymbolShape(EsCTensorHolder *tensor, const char *const *symbols, int64_t dim_num);

GE_API uint32_t EsSetGraphOutput(EsCTensorHolder *tensor, int64_t output_index);
GE_API uint32_t EsAddControlEdge(EsCTensorHolder *dest, EsCTensorHolder **sources, int64_t source_num);
GE_API EsCGraphBuilder *EsGetOwnerBuilder(EsCTensorHolder *tensor);
GE_API EsCNode *EsGetProducer(EsCTensorHolder *tensor); /* valid as long as the graph is */

/* For Tensor attributes. Es<Type> takes over the tensors and the subgraphs that it is given, even if it fails. */
GE_API EsCTensor *EsCreateEsCTensor(const void *data, const int64_t *dims, int64_t dim_num, C_DataType data_type,
                                    C_Format format);
GE_API EsCTensor *EsCreateEsCTensorFromFile(const char *raw_path, const int64_t *dims, int64_t dim_num,
                                            C_DataType data_type, C_Format format);

/* Attributes of any name, which GEOperatorGetAttr reads back. One that the node's type lacks is kept as `_<name>`, a
 * tensor's as `_output<position>.<name>` on its producer, and the graph's as `_<name>` on a NoOp named graph_attrs. */
GE_API uint32_t EsSetInt64AttrForNode(EsCTensorHolder *tensor, const char *name, int64_t value);
GE_API uint32_t EsSetStringAttrForNode(EsCTensorHolder *tensor, const char *name, const char *value);
GE_API uint32_t EsSetBoolAttrForNode(EsCTensorHolder *tensor, const char *name, bool value);
GE_API uint32_t EsSetInt64AttrForTensor(EsCTensorHolder *tensor, const char *name, int64_t value);
GE_API uint32_t EsSetStringAttrForTensor(EsCTensorHolder *tensor, const char *name, const char *value);
GE_API uint32_t EsSetBoolAttrForTensor(EsCTensorHolder *tensor, const char *name, bool value);
GE_API uint32_t EsSetInt64AttrForGraph(EsCGraphBuilder *builder, const char *name, int64_t value);
GE_API uint32_t EsSetStringAttrForGraph(EsCGraphBuilder *builder, const char *name, const char *value);
GE_API uint32_t EsSetBoolAttrForGraph(EsCGraphBuilder *builder, const char *name, bool value);

GE_END_DECLS

#include <ge/es_ops.h>

#endif
