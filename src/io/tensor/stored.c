#include "io/tensor/stored.h"

#include "base/error.h"
#include "graph/dtype.h"

#include <string.h>

/* Calls an INLINE function with the element size as a constant. */
#define WITH_SIZE(size, function, ...)                                                                                 \
    ((size) == 1   ? function(1, __VA_ARGS__)                                                                          \
     : (size) == 2 ? function(2, __VA_ARGS__)                                                                          \
     : (size) == 4 ? function(4, __VA_ARGS__)                                                                          \
                   : function(8, __VA_ARGS__))

INLINE void swap_bytes(size_t size, char *data, size_t bytes) {
    for (size_t at = 0; at < bytes; at += size) {
        uint64_t element = 0;
        memcpy(&element, data + at, size);
        element = __builtin_bswap64(element) >> (64 - 8 * size);
        memcpy(data + at, &element, size);
    }
}

/* Strides count elements. */
INLINE void transpose(size_t size, char *to, size_t row_stride, const char *from, size_t column_stride, size_t rows,
                      size_t columns) {
    enum { TILE = 32 };
    for (size_t top = 0; top < rows; top += TILE)
        for (size_t left = 0; left < columns; left += TILE)
            for (size_t row = top; row < MIN(top + TILE, rows); row++)
                for (size_t column = left; column < MIN(left + TILE, columns); column++)
                    memcpy(to + (row * row_stride + column) * size, from + (column * column_stride + row) * size, size);
}

/* The first axis is dense in `from` and the last in `to`, so each plane of those two is one transposition. */
static void reverse_axes(GETensor *to, const GETensor *from) {
    const GEShape *shape = &to->desc.shape;
    size_t size = dtype_size(to->desc.dtype), count = to->size / size;
    size_t rows = (size_t)shape->dims[0], columns = (size_t)shape->dims[shape->rank - 1];
    for (size_t plane = 0; plane < count / rows / columns; plane++) {
        size_t source_plane = 0, rest = plane;
        for (int axis = shape->rank - 2; axis > 0; axis--) {
            size_t dim = (size_t)shape->dims[axis];
            source_plane = source_plane * dim + rest % dim;
            rest /= dim;
        }
        WITH_SIZE(size, transpose, (char *)to->data + plane * columns * size, count / rows,
                  (const char *)from->data + source_plane * rows * size, count / columns, rows, columns);
    }
}

static GETensor *to_row_major(GETensor *tensor) {
    GETensor *result = tensor_allocate(&tensor->desc);
    if (result) reverse_axes(result, tensor);
    GETensorDestroy(tensor);
    return result;
}

GETensor *stored_tensor_read(const SharedFile *file, const StoredTensor *stored) {
    size_t bytes;
    if (desc_get_bytes(&stored->desc, &bytes) != GE_SUCCESS) return NULL;
    if (stored->end - stored->start != bytes)
        return FAIL_NULL("%s takes %zu bytes, but the file holds %zu", desc_to_string(&stored->desc).text, bytes,
                         stored->end - stored->start);

    GETensor *tensor = tensor_allocate(&stored->desc);
    if (!tensor || !bytes) return tensor;
    if (shared_file_read(file, stored->start, tensor->data, bytes) != GE_SUCCESS) {
        GETensorDestroy(tensor);
        return NULL;
    }
    if (stored->desc.dtype == GE_DT_BOOL) /* kernels count on 0 and 1 */
        for (uint8_t *flag = tensor->data, *end = flag + bytes; flag < end; flag++) *flag = *flag != 0;
    if (stored->is_big_endian) WITH_SIZE(dtype_size(stored->desc.dtype), swap_bytes, tensor->data, bytes);
    return stored->is_column_major && stored->desc.shape.rank > 1 ? to_row_major(tensor) : tensor;
}

void write_elements(FILE *stream, const GETensor *tensor) {
    if (tensor->size) fwrite(tensor->data, 1, tensor->size, stream);
}
