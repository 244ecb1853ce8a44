/* ONNX's numbers for data types. */
#pragma once

#include "base/base.h"

#include <ge/tensor.h>

/* GE_DT_UNDEFINED for a type that no tensor can hold. */
static inline GEDataType onnx_dtype(int64_t number) {
    static const GEDataType dtypes[] = {GE_DT_UNDEFINED, GE_DT_FLOAT,  GE_DT_UINT8,  GE_DT_INT8,      GE_DT_UINT16,
                                        GE_DT_INT16,     GE_DT_INT32,  GE_DT_INT64,  GE_DT_UNDEFINED, GE_DT_BOOL,
                                        GE_DT_FLOAT16,   GE_DT_DOUBLE, GE_DT_UINT32, GE_DT_UINT64,    GE_DT_UNDEFINED,
                                        GE_DT_UNDEFINED, GE_DT_BF16};
    return (uint64_t)number < COUNT_OF(dtypes) ? dtypes[number] : GE_DT_UNDEFINED;
}
