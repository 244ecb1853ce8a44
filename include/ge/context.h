/* What an operator's hooks can ask and set. The method names are those of GE's contexts.
 *
 * Inputs and outputs are counted by position: a dynamic port takes one for each member, and an omitted optional input
 * keeps its place. A position that holds nothing reads as NULL, 0 or GE_DT_UNDEFINED. */
#ifndef GE_CONTEXT_H
#define GE_CONTEXT_H

#include <ge/log.h>
#include <ge/op.h>

GE_BEGIN_DECLS

/* ---- Every hook ---- */

GE_API const char *GEContextGetNodeName(const GEContext *context);
GE_API const char *GEContextGetNodeType(const GEContext *context);
GE_API const GEOpDef *GEContextGetOpDef(const GEContext *context);

GE_API size_t GEContextGetComputeNodeInputNum(const GEContext *context);
GE_API size_t GEContextGetComputeNodeOutputNum(const GEContext *context);

/* The positions that a port of the prototype takes. */
typedef struct {
    size_t start, count;
} GEInstanceInfo;
GE_API GEInstanceInfo GEContextGetIrInputInstanceInfo(const GEContext *context, size_t port);

GE_API const GEShape *GEContextGetInputShape(const GEContext *context, size_t input);
GE_API GEDataType GEContextGetInputDataType(const GEContext *context, size_t input);
GE_API GEFormat GEContextGetInputFormat(const GEContext *context, size_t input);

/* InferShape edits this in place; later hooks only read it. */
GE_API GEShape *GEContextGetOutputShape(const GEContext *context, size_t output);
GE_API GEDataType GEContextGetOutputDataType(const GEContext *context, size_t output);
GE_API GEFormat GEContextGetOutputFormat(const GEContext *context, size_t output);

/* The value that was set, else the default, else NULL (or zero, or ""). Kernels should get what they need through the
 * tiling data, since these look the name up. */
GE_API const GEAttr *GEContextGetAttr(const GEContext *context, const char *name);
GE_API bool GEContextIsAttrSet(const GEContext *context, const char *name);
GE_API int64_t GEContextGetInt(const GEContext *context, const char *name); /* also a Type */
GE_API float GEContextGetFloat(const GEContext *context, const char *name);
GE_API bool GEContextGetBool(const GEContext *context, const char *name);
GE_API const char *GEContextGetStr(const GEContext *context, const char *name);
GE_API const int64_t *GEContextGetListInt(const GEContext *context, const char *name, size_t *out_count);
GE_API const float *GEContextGetListFloat(const GEContext *context, const char *name, size_t *out_count);

/* Sets the error message, with the node's type and name in front, and returns GE_PARAM_INVALID. */
GE_API GEStatus GEContextFail(const GEContext *context, const char *format, ...) GE_PRINTF(2);

/* A line logged as an error is also the message if the hook then fails. */
GE_API void GEContextLog(const GEContext *context, GELogLevel level, const char *format, ...) GE_PRINTF(3);
#define GE_OP_LOG(context, level, ...)                                                                                 \
    (GEGetLogLevel() <= (level) ? GEContextLog(context, level, __VA_ARGS__) : (void)0)
#define GE_OP_LOGD(context, ...) GE_OP_LOG(context, GE_LOG_DEBUG, __VA_ARGS__)
#define GE_OP_LOGI(context, ...) GE_OP_LOG(context, GE_LOG_INFO, __VA_ARGS__)
#define GE_OP_LOGW(context, ...) GE_OP_LOG(context, GE_LOG_WARNING, __VA_ARGS__)
#define GE_OP_LOGE(context, ...) GEContextLog(context, GE_LOG_ERROR, __VA_ARGS__)

/* ---- Every hook but the kernel ---- */

/* The value of an input, if it is known before the run, else NULL. That of a value input always is. */
GE_API const GETensor *GEContextGetInputTensor(GEContext *context, size_t input);

/* ---- InferDataType and InferShape ---- */

GE_API GEStatus GEContextSetOutputDataType(GEContext *context, size_t output, GEDataType dtype);

/* Unless the user or this call sets it, an output has the format of the first input with its shape, else ND. */
GE_API GEStatus GEContextSetOutputFormat(GEContext *context, size_t output, GEFormat format);

/* Ready-made hooks. */
GE_API GEStatus GEInferShapeSameAsInput(GEContext *context); /* every output has the shape of input 0 */
GE_API GEStatus GEInferShapeBroadcast(GEContext *context);   /* every output has the inputs' broadcast shape */

/* ---- Expand ----
 * Errors stick here too: after a failure every call returns NULL, and the hook's own status does not matter. */

/* A tensor in the graph that is being compiled. */
typedef struct GEValue GEValue;

GE_API const GEShape *GEValueGetShape(const GEValue *value);
GE_API GEDataType GEValueGetDataType(const GEValue *value);

GE_API GEValue *GEContextGetInput(GEContext *context, size_t input);
GE_API GEValue *GEContextAddConst(GEContext *context, const GETensorDesc *desc, const void *data); /* copies */
GE_API GEValue *GEContextAddScalar(GEContext *context, GEDataType dtype, double value);

/* Adds an operator, with its inputs by position, and returns its first output. `attrs` may be NULL. */
GE_API GEValue *GEContextAddOp(GEContext *context, const char *type, GEValue *const *inputs, size_t input_count,
                               const GEAttr *attrs);

/* The same for several outputs. A dynamic output takes those that the other ports leave. */
GE_API GEStatus GEContextAddOpWithOutputs(GEContext *context, const char *type, GEValue *const *inputs,
                                          size_t input_count, const GEAttr *attrs, GEValue **out_outputs,
                                          size_t output_count);

/* GE_APPLY(context, "Mul", a, b) adds an operator with its default attributes. */
#define GE_VALUES(...) ((GEValue *const[]){__VA_ARGS__}), GE_COUNT_OF(GEValue *, __VA_ARGS__)
#define GE_APPLY(context, type, ...) GEContextAddOp(context, type, GE_VALUES(__VA_ARGS__), NULL)

/* The value is converted to the inferred dtype, and must have the inferred shape. */
GE_API GEStatus GEContextSetOutput(GEContext *context, size_t output, GEValue *value);

/* The new value of a written input. An output with the same name gets it too. */
GE_API GEStatus GEContextWriteInput(GEContext *context, size_t input, GEValue *value);

/* ---- TilingParse, Tiling and the kernel ---- */

typedef enum { GE_ISA_BASELINE, GE_ISA_AVX2, GE_ISA_AVX512 } GEIsa;

typedef struct {
    size_t core_count; /* threads that share the blocks; a result's bits must not depend on it */
    GEIsa isa;
    size_t vector_bytes;
    size_t l1_bytes, l2_bytes, l3_bytes;
} GEPlatformInfo;

GE_API const GEPlatformInfo *GEContextGetPlatformInfo(const GEContext *context);
GE_API void *GEContextGetCompileInfo(const GEContext *context);
GE_API uint64_t GEContextGetTilingKey(const GEContext *context);
GE_API size_t GEContextGetBlockDim(const GEContext *context);
GE_API const void *GEContextGetTilingData(const GEContext *context);

/* ---- Tiling ---- */

GE_API void GEContextSetTilingKey(GEContext *context, uint64_t key);
GE_API void GEContextSetBlockDim(GEContext *context, size_t blocks);

/* Copies what the kernel needs to know. */
GE_API GEStatus GEContextSetTilingData(GEContext *context, const void *data, size_t bytes);

/* Adds a stage of blocks that start when those before them have ended. A launch has up to four stages. */
GE_API GEStatus GEContextAddStage(GEContext *context, size_t blocks);

/* All blocks share the workspace; each running block has a scratch of its own. Both are 64-byte aligned and dirty. */
GE_API void GEContextSetWorkspaceSize(GEContext *context, size_t bytes);
GE_API void GEContextSetScratchSize(GEContext *context, size_t bytes);

/* ---- The kernel ----
 * Tensors are dense and row-major, aligned to their element only. A kernel whose outputs are all empty is not run. */

GE_API const void *GEContextGetInputData(const GEContext *context, size_t input);
GE_API void *GEContextGetOutputData(const GEContext *context, size_t output);
GE_API void *GEContextGetWrittenInputData(const GEContext *context, size_t input);
GE_API void *GEContextGetWorkspace(const GEContext *context);
GE_API void *GEContextGetScratch(const GEContext *context);
GE_API size_t GEContextGetStage(const GEContext *context);

/* The real shape of a computed output. One block sets it. */
GE_API GEStatus GEContextSetOutputShape(GEContext *context, size_t output, const GEShape *shape);

/* With GE_OP_TAKES_HEAD, call this exactly once for every element of input 0, before reading it. With
 * GE_OP_TAKES_TAIL, call that exactly once for every element of output 0, when it is final, and leave it alone
 * afterwards. Each runs the fused elementwise work, if any, on a range of elements while they are in cache. */
GE_API void GEContextRunHead(const GEContext *context, size_t start, size_t count);
GE_API void GEContextRunTail(const GEContext *context, size_t start, size_t count);

GE_END_DECLS

#endif
