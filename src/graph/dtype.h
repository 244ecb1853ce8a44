/* Facts about data types, and access to single elements off the hot path. */
#pragma once

#include "base/base.h"

#include <ge/op.h>

static inline bool dtype_in(GEDataType dtype, uint64_t set) { return (unsigned)dtype < 64 && (set >> dtype & 1); }
static inline size_t dtype_size(GEDataType dtype) { return (size_t)GEGetSizeByDataType(dtype); }

/* The type that holds both, by PyTorch's rules, or GE_DT_UNDEFINED. */
GEDataType dtype_promote(GEDataType a, GEDataType b);

/* These convert as Cast does. */
double element_get_real(GEDataType from, const void *data, size_t index);
int64_t element_get_integer(GEDataType from, const void *data, size_t index);
void element_set_real(GEDataType to, void *data, size_t index, double value);
void element_set_integer(GEDataType to, void *data, size_t index, int64_t value);
