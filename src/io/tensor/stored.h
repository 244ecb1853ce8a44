/* A tensor's elements as a file holds them. */
#pragma once

#include "graph/tensor.h"

#include <stdio.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read and written in the host's byte order");

typedef struct {
    GETensorDesc desc;
    size_t start, end; /* in the file */
    bool is_big_endian, is_column_major;
} StoredTensor;

/* Fails, before it allocates, unless the range has exactly the bytes that the desc takes. */
GETensor *stored_tensor_read(const SharedFile *file, const StoredTensor *stored);

void write_elements(FILE *stream, const GETensor *tensor);
