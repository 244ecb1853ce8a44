#include "io/tensor/stored.h"

#include "base/error.h"
#include "graph/dtype.h"
#include "kernels/movement/plane.h"

#include <string.h>

INLINE void swap_bytes(size_t size, char *data, size_t bytes) {
    for (size_t at = 0; at < bytes; at += size) {
        uint64_t element = 0;
        memcpy(&element, data + at, size);
        element = __builtin_bswap64(element) >> (64 - 8 * size);
        memcpy(data + at, &element, size);
    }
}

static void reverse_byte_order(GETensor *tensor) {
    size_t size = dtype_size(tensor->desc.dtype);
    if (size == 2) swap_bytes(2, tensor->data, tensor->size);
    if (size == 4) swap_bytes(4, tensor->data, tensor->size);
    if (size == 8) swap_bytes(8, tensor->data, tensor->size);
}

/* In tiles that stay in cache. Memory is the limit, so the baseline level will do. */
static void transpose(Plane whole, char *to, const char *from) {
    enum { TILE = 64 };
    const PlaneKernels *kernels = plane_kernels(GE_ISA_BASELINE);
    for (size_t top = 0; top < whole.rows.count; top += TILE)
        for (size_t left = 0; left < whole.columns.count; left += TILE) {
            Plane tile = whole;
            tile.rows.count = MIN(whole.rows.count - top, TILE);
            tile.columns.count = MIN(whole.columns.count - left, TILE);
            bool fills_vectors = MIN(tile.rows.count, tile.columns.count) * tile.cell >= kernels->vector_bytes;
            PlaneCopy copy = fills_vectors ? kernels->sized[size_class(tile.cell)].transpose : kernels->any;
            copy(&tile, to + top * (size_t)tile.rows.to + left * tile.cell,
                 from + left * (size_t)tile.columns.from + top * tile.cell);
        }
}

/* The first axis is dense in `from` and the last in `to`, so each plane of those two is one transposition. */
static void reverse_axes(GETensor *to, const GETensor *from) {
    const GEShape *shape = &to->desc.shape;
    size_t size = dtype_size(to->desc.dtype), count = to->size / size;
    size_t rows = (size_t)shape->dims[0], columns = (size_t)shape->dims[shape->rank - 1];
    Plane whole = {.rows = {rows, .from = (ptrdiff_t)size, .to = (ptrdiff_t)(to->size / rows)},
                   .columns = {columns, .from = (ptrdiff_t)(to->size / columns), .to = (ptrdiff_t)size},
                   .cell = size};
    for (size_t plane = 0; plane < count / rows / columns; plane++) {
        size_t source_plane = 0, rest = plane;
        for (int axis = shape->rank - 2; axis > 0; axis--) {
            size_t dim = (size_t)shape->dims[axis];
            source_plane = source_plane * dim + rest % dim;
            rest /= dim;
        }
        transpose(whole, (char *)to->data + plane * columns * size,
                  (const char *)from->data + source_plane * rows * size);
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
    if (stored->is_big_endian) reverse_byte_order(tensor);
    return stored->is_column_major && stored->desc.shape.rank > 1 ? to_row_major(tensor) : tensor;
}

void write_elements(FILE *stream, const GETensor *tensor) {
    if (tensor->size) fwrite(tensor->data, 1, tensor->size, stream);
}
