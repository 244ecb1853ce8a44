#include "graph/dtype.h"

#include "base/convert.h"

static const struct {
    const char *name;
    int size;
} dtypes[GE_DT_MAX] = {
    [GE_DT_FLOAT] = {"float32", 4},
    [GE_DT_FLOAT16] = {"float16", 2},
    [GE_DT_BF16] = {"bf16", 2},
    [GE_DT_DOUBLE] = {"double", 8},
    [GE_DT_BOOL] = {"bool", 1},
    [GE_DT_INT8] = {"int8", 1},
    [GE_DT_INT16] = {"int16", 2},
    [GE_DT_INT32] = {"int32", 4},
    [GE_DT_INT64] = {"int64", 8},
    [GE_DT_UINT8] = {"uint8", 1},
    [GE_DT_UINT16] = {"uint16", 2},
    [GE_DT_UINT32] = {"uint32", 4},
    [GE_DT_UINT64] = {"uint64", 8},
    [GE_DT_UNDEFINED] = {"undefined"},
    [GE_DT_STRING] = {"string"},
    [GE_DT_COMPLEX32] = {"complex32"},
    [GE_DT_COMPLEX64] = {"complex64"},
    [GE_DT_COMPLEX128] = {"complex128"},
    [GE_DT_QINT8] = {"qint8"},
    [GE_DT_QINT16] = {"qint16"},
    [GE_DT_QINT32] = {"qint32"},
    [GE_DT_QUINT8] = {"quint8"},
    [GE_DT_QUINT16] = {"quint16"},
    [GE_DT_RESOURCE] = {"resource"},
    [GE_DT_VARIANT] = {"variant"},
    [GE_DT_INT4] = {"int4"},
    [GE_DT_FLOAT8_E5M2] = {"float8_e5m2"},
    [GE_DT_FLOAT8_E4M3FN] = {"float8_e4m3fn"},
};

int GEGetSizeByDataType(GEDataType dtype) { return dtype_in(dtype, GE_DTYPES_ALL) ? dtypes[dtype].size : -1; }

const char *GEDataTypeName(GEDataType dtype) {
    return (unsigned)dtype < GE_DT_MAX && dtypes[dtype].name ? dtypes[dtype].name : "unknown";
}

GEDataType dtype_promote(GEDataType a, GEDataType b) {
    if (a == b || b == GE_DT_BOOL) return a;
    if (a == GE_DT_BOOL) return b;
    bool is_float = dtype_in(a, GE_DTYPES_FLOAT);
    if (is_float != dtype_in(b, GE_DTYPES_FLOAT)) return is_float ? a : b;
    uint64_t wide_unsigned = GE_DTYPES_UNSIGNED & ~GE_DTYPE(GE_DT_UINT8);
    if (dtype_in(a, wide_unsigned) || dtype_in(b, wide_unsigned)) return GE_DT_UNDEFINED;
    if (dtype_size(a) == dtype_size(b)) return is_float ? GE_DT_FLOAT : GE_DT_INT16;
    return dtype_size(a) > dtype_size(b) ? a : b;
}

#define READ_AS(target, dtype, name, Stored)                                                                           \
    if (from == (dtype)) return CONVERT_TO(target, name##_read(((const Stored *)data)[index]));
#define READ_REAL(...) READ_AS(f64, __VA_ARGS__)
#define READ_INTEGER(...) READ_AS(i64, __VA_ARGS__)
#define WRITE(dtype, name, Stored)                                                                                     \
    if (to == (dtype)) ((Stored *)data)[index] = CONVERT_TO(name, value);

double element_get_real(GEDataType from, const void *data, size_t index) {
    EACH_DTYPE(READ_REAL)
    return 0;
}

int64_t element_get_integer(GEDataType from, const void *data, size_t index) {
    EACH_DTYPE(READ_INTEGER)
    return 0;
}

void element_set_real(GEDataType to, void *data, size_t index, double value) { EACH_DTYPE(WRITE) }
void element_set_integer(GEDataType to, void *data, size_t index, int64_t value) { EACH_DTYPE(WRITE) }
