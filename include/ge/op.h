/* Operator definitions and their registry. Built-in operators are defined the same way. */
#ifndef GE_OP_H
#define GE_OP_H

#include <ge/attr.h>

GE_BEGIN_DECLS

/* What a hook sees of its node: see <ge/context.h>. */
typedef struct GEContext GEContext;

typedef GEStatus (*GEHook)(GEContext *context);

/* Computes one block. Blocks run in any order, on any thread, so a kernel must be reentrant. */
typedef GEStatus (*GEKernel)(GEContext *context, size_t block);

/* Sets of data types. */
#define GE_DTYPE(dtype) (UINT64_C(1) << (dtype))
#define GE_DTYPES_HALF (GE_DTYPE(GE_DT_FLOAT16) | GE_DTYPE(GE_DT_BF16))
#define GE_DTYPES_FLOAT (GE_DTYPES_HALF | GE_DTYPE(GE_DT_FLOAT) | GE_DTYPE(GE_DT_DOUBLE))
#define GE_DTYPES_INDEX (GE_DTYPE(GE_DT_INT32) | GE_DTYPE(GE_DT_INT64))
#define GE_DTYPES_SIGNED (GE_DTYPES_INDEX | GE_DTYPE(GE_DT_INT8) | GE_DTYPE(GE_DT_INT16))
#define GE_DTYPES_UNSIGNED                                                                                             \
    (GE_DTYPE(GE_DT_UINT8) | GE_DTYPE(GE_DT_UINT16) | GE_DTYPE(GE_DT_UINT32) | GE_DTYPE(GE_DT_UINT64))
#define GE_DTYPES_INTEGER (GE_DTYPES_SIGNED | GE_DTYPES_UNSIGNED)
#define GE_DTYPES_NUMBER (GE_DTYPES_FLOAT | GE_DTYPES_INTEGER)
#define GE_DTYPES_ALL (GE_DTYPES_NUMBER | GE_DTYPE(GE_DT_BOOL))

enum {
    /* Runs on every run, even if nothing reads it; never folded or merged with its twin. */
    GE_OP_EFFECT = 1 << 0,
    /* The engine converts float16 and bf16 inputs to float32 for the kernel, and the results back. */
    GE_OP_HALF_AS_FLOAT = 1 << 1,
    /* The kernel is still right when output 0 has the memory of input 0. */
    GE_OP_IN_PLACE = 1 << 2,
    /* The results depend on the inputs' shapes, not on their values, and `expand` gives them as constants. */
    GE_OP_SHAPE_ONLY = 1 << 3,
    /* The kernel calls GEContextRunHead or GEContextRunTail, so the elementwise work around it can fuse into it. */
    GE_OP_TAKES_HEAD = 1 << 4,
    GE_OP_TAKES_TAIL = 1 << 5,
    /* `expand` replaces its written inputs without reading them, so they may be unwritten and may change shape. */
    GE_OP_OVERWRITES = 1 << 6
};

/* An operator. Only `size` and `type` are always needed; the strings must outlive the library's use.
 *
 * Ports are lists of names. `bias?` is optional and `x*` is dynamic.
 * Attributes are written `axis: Int = -1, pads: ListInt = [0, 0], mode: String = "sum", N: Int, alpha: Float?`:
 * with a default, required, or optional with no default. */
typedef struct {
    size_t size; /* sizeof(GEOpDef), which lets later versions add fields */
    const char *type;
    const char *summary; /* one line of documentation */

    const char *inputs, *outputs, *attrs, *subgraphs;
    const char *value_inputs;     /* inputs whose values the hooks read before the run (InputsDataDependency) */
    const char *written_inputs;   /* variables that it updates; an input named like an output is one already */
    const char *computed_outputs; /* outputs whose shape the kernel sets (OutputShapeDependOnCompute) */
    uint64_t dtypes;              /* of the first input that is not a value input; 0 takes all */
    uint32_t flags;
    int variant; /* free for hooks that serve several operators */

    GEHook infer_data_type; /* default: every output has the dtype of the first input that is not a value input */
    GEHook infer_shape;     /* needed with a kernel; for a computed output it gives the largest possible shape */

    /* Gives the outputs in terms of other operators; elementwise ones then fuse. Without infer_shape, the outputs are
     * whatever it gives. If it gives none, the kernel runs. */
    GEHook expand;

    size_t compile_info_size;
    GEHook tiling_parse; /* fills the compile info before `tiling` reads it */

    /* Plans the launch for concrete shapes; the default is one block. For an operator that expanded into elementwise
     * work the engine plans, and this hook then sees the result. */
    GEHook tiling;
    GEKernel kernel;

    GEHook gradient; /* gives the inputs' gradients from the outputs': see <ge/train.h> */
} GEOpDef;

/* GE_OP_DEF("Scale", .inputs = "x", ...) is an initialiser. */
#define GE_OP_DEF(name, ...)                                                                                           \
    { .size = sizeof(GEOpDef), .type = name, __VA_ARGS__ }

/* Registers a new type, or adds the hooks that are set in `def` to an existing one, for graphs that are added to a
 * session afterwards. Prototype and hooks may come in any order. It copies `def`, and works before GEInitialize. */
GE_API GEStatus GERegisterOp(const GEOpDef *def);

typedef enum { GE_PORT_REQUIRED, GE_PORT_OPTIONAL, GE_PORT_DYNAMIC } GEPortKind;

typedef struct {
    const char *name;
    GEPortKind kind;
    bool is_value, is_written, is_computed;
} GEPortInfo;

typedef struct {
    GEAttr value; /* the name, the type and any default */
    bool is_required, has_default;
} GEAttrInfo;

/* A registered operator, with its prototype parsed. */
typedef struct {
    const GEOpDef *def;
    const GEPortInfo *inputs, *outputs, *subgraphs;
    const GEAttrInfo *attrs;
    size_t input_count, output_count, subgraph_count, attr_count;
} GEOpInfo;

GE_API bool GEIsExistOp(const char *type);

/* Valid for the life of the process. */
GE_API const GEOpInfo *GEGetOpInfo(const char *type);

/* Returns the number of types, and stores their sorted names if `capacity` has room for all. */
GE_API size_t GEGetOpsTypeList(const char **out_types, size_t capacity);

GE_END_DECLS

#endif
