/* The header of NumPy's .npy files. */
#pragma once

#include "io/tensor/stored.h"

/* Sets the dtype, the shape, the start and the order of `stored`. */
GEStatus npy_read_header(const SharedFile *file, StoredTensor *stored);

void npy_write_header(FILE *stream, const GETensorDesc *desc);
