/* Data types, shapes and tensors. */
#ifndef GE_TENSOR_H
#define GE_TENSOR_H

#include <ge/status.h>

GE_BEGIN_DECLS

/* The types that minige computes with. The numbers are GE's. A bool is one byte. */
typedef enum {
    GE_DT_FLOAT = 0,
    GE_DT_FLOAT16 = 1,
    GE_DT_INT8 = 2,
    GE_DT_INT32 = 3,
    GE_DT_UINT8 = 4,
    GE_DT_INT16 = 6,
    GE_DT_UINT16 = 7,
    GE_DT_UINT32 = 8,
    GE_DT_INT64 = 9,
    GE_DT_UINT64 = 10,
    GE_DT_DOUBLE = 11,
    GE_DT_BOOL = 12,
    GE_DT_BF16 = 27,
    GE_DT_UNDEFINED = 28,
    /* GE's other types have names only: no tensor can hold them. */
    GE_DT_STRING = 13,
    GE_DT_COMPLEX64 = 16,
    GE_DT_COMPLEX128 = 17,
    GE_DT_QINT8 = 18,
    GE_DT_QINT16 = 19,
    GE_DT_QINT32 = 20,
    GE_DT_QUINT8 = 21,
    GE_DT_QUINT16 = 22,
    GE_DT_RESOURCE = 23,
    GE_DT_VARIANT = 26,
    GE_DT_INT4 = 29,
    GE_DT_COMPLEX32 = 33,
    GE_DT_FLOAT8_E5M2 = 35,
    GE_DT_FLOAT8_E4M3FN = 36,
    GE_DT_MAX = 43
} GEDataType;

/* A format labels bytes. GE packs more than the name into the high bits; the low eight hold the name. */
typedef int32_t GEFormat;
enum {
    GE_FORMAT_NCHW = 0,
    GE_FORMAT_NHWC = 1,
    GE_FORMAT_ND = 2,
    GE_FORMAT_NC1HWC0 = 3,
    GE_FORMAT_FRACTAL_Z = 4,
    GE_FORMAT_CHWN = 14,
    GE_FORMAT_HWCN = 16,
    GE_FORMAT_NDHWC = 27,
    GE_FORMAT_FRACTAL_NZ = 29,
    GE_FORMAT_NCDHW = 30,
    GE_FORMAT_DHWCN = 31,
    GE_FORMAT_NDC1HWC0 = 32,
    GE_FORMAT_CN = 34,
    GE_FORMAT_NC = 35,
    GE_FORMAT_DHWNC = 36,
    GE_FORMAT_RESERVED = 40,
    GE_FORMAT_ALL = 41,
    GE_FORMAT_NULL = 42,
    GE_FORMAT_NCL = 47
};

/* A label: both kinds of tensor live in host memory. */
typedef enum { GE_PLACEMENT_HOST = 0, GE_PLACEMENT_DEVICE = 1 } GEPlacement;

#define GE_MAX_RANK 16
#define GE_UNKNOWN_DIM (-1)
#define GE_UNKNOWN_RANK (-2)

typedef struct {
    int rank;
    int64_t dims[GE_MAX_RANK];
} GEShape;

typedef struct {
    GEShape shape;
    GEFormat format;
    GEDataType dtype;
    GEPlacement placement;
} GETensorDesc;

/* GE_SHAPE(2, 3) is a GEShape. GE_DESC(GE_DT_FLOAT, 2, 3) is an ND GETensorDesc, and GE_DESC(GE_DT_FLOAT) a scalar's.
 * Both are compound literals, so `&GE_DESC(...)` works. */
#define GE_COUNT_OF(type, ...) (sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#define GE_SHAPE(...) ((GEShape){(int)GE_COUNT_OF(int64_t, __VA_ARGS__), {__VA_ARGS__}})
#define GE_DESC(...) GE_DESC_OF_RANK((int)GE_COUNT_OF(int64_t, __VA_ARGS__) - 1, __VA_ARGS__, )
#define GE_DESC_OF_RANK(rank, dtype, ...)                                                                              \
    ((GETensorDesc){{rank, {__VA_ARGS__}}, GE_FORMAT_ND, dtype, GE_PLACEMENT_HOST})

/* Bytes in one element, or -1 for a type that no tensor can hold. */
GE_API int GEGetSizeByDataType(GEDataType dtype);
GE_API const char *GEDataTypeName(GEDataType dtype); /* "float32" */
GE_API const char *GEFormatName(GEFormat format);    /* "NCHW" */

/* The number of elements: 1 for a scalar, -1 if the shape is unknown or the number overflows. */
GE_API int64_t GEShapeGetShapeSize(const GEShape *shape);
GE_API bool GEShapeEqual(const GEShape *a, const GEShape *b);

/* Returned by value, so that `GEShapeToString(shape).text` can be an argument of printf. */
typedef struct {
    char text[GE_MAX_RANK * 21 + 8];
} GEShapeString;
GE_API GEShapeString GEShapeToString(const GEShape *shape); /* "[2,3]" */

typedef struct GETensor GETensor;

/* Copies `data`, whose `bytes` must be what the shape takes. NULL data gives zeros, and `bytes` may then be 0. */
GE_API GETensor *GETensorCreate(const GETensorDesc *desc, const void *data, size_t bytes);

/* Uses `data` without copying it; `bytes` may exceed what the shape takes. GETensorDestroy calls `release`, which may
 * be NULL. A failed call does not. */
GE_API GETensor *GETensorWrap(const GETensorDesc *desc, void *data, size_t bytes,
                              void (*release)(void *data, void *user), void *user);

GE_API GETensor *GETensorClone(const GETensor *tensor);
GE_API const GETensorDesc *GETensorGetTensorDesc(const GETensor *tensor);

/* Relabels the tensor's bytes, of which there must be enough. */
GE_API GEStatus GETensorSetTensorDesc(GETensor *tensor, const GETensorDesc *desc);

GE_API void *GETensorGetData(const GETensor *tensor);
GE_API size_t GETensorGetSize(const GETensor *tensor); /* bytes that the shape takes */
GE_API void GETensorDestroy(GETensor *tensor);

GE_END_DECLS

#endif
