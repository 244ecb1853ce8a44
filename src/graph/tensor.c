#include "graph/tensor.h"

#include "base/error.h"
#include "base/memory.h"
#include "graph/dtype.h"

#include <string.h>

/* Data up to this size shares the tensor's own allocation. */
enum { LARGEST_INLINE_DATA = 4096 };

static void free_buffer(void *data, void *user) { memory_free(data); }

static GETensor *new_tensor(const GETensorDesc *desc, size_t size, size_t extra_bytes) {
    static _Atomic uint64_t last_serial;
    GETensor *tensor = memory_allocate(1, sizeof *tensor + extra_bytes);
    if (!tensor) return NULL;
    *tensor = (GETensor){.desc = *desc, .size = size, .capacity = size, .serial = ++last_serial, .references = 1};
    return tensor;
}

/* `data` is a new buffer of `bytes`, or NULL if there was no memory for one. */
static GEStatus replace_buffer(GETensor *tensor, void *data, size_t bytes) {
    if (!data) return GE_MEMALLOC_FAILED;
    if (tensor->release) tensor->release(tensor->data, tensor->user);
    tensor->data = data;
    tensor->capacity = bytes;
    tensor->release = free_buffer;
    return GE_SUCCESS;
}

static GETensor *allocate_with(void *(*allocate)(size_t bytes), const GETensorDesc *desc) {
    size_t size;
    if (desc_get_bytes(desc, &size)) return NULL;
    bool is_inline = size <= LARGEST_INLINE_DATA;
    GETensor *tensor = new_tensor(desc, size, is_inline ? size + CACHE_LINE : 0);
    if (!tensor) return NULL;
    if (is_inline) tensor->data = (char *)(tensor + 1) + -(uintptr_t)(tensor + 1) % CACHE_LINE;
    if (is_inline || replace_buffer(tensor, allocate(size), size) == GE_SUCCESS) return tensor;
    memory_free(tensor);
    return NULL;
}

GETensor *tensor_allocate(const GETensorDesc *desc) { return allocate_with(memory_allocate_buffer, desc); }
GETensor *tensor_allocate_weights(const GETensorDesc *desc) { return allocate_with(memory_allocate_weights, desc); }

GETensor *GETensorCreate(const GETensorDesc *desc, const void *data, size_t bytes) {
    size_t size;
    if (desc_get_bytes(desc, &size)) return NULL;
    if (bytes != size && (data || bytes))
        return FAIL_NULL("a tensor of %s takes %zu bytes, got %zu", desc_to_string(desc).text, size, bytes);
    GETensor *tensor = tensor_allocate(desc);
    if (tensor && data) memcpy(tensor->data, data, size);
    if (tensor && !data) memset(tensor->data, 0, size);
    return tensor;
}

static GEStatus check_buffer(const GETensorDesc *desc, size_t size, const void *data, size_t capacity) {
    if (capacity < size)
        return INVALID("a tensor of %s takes %zu bytes, got %zu", desc_to_string(desc).text, size, capacity);
    if ((uintptr_t)data & (dtype_size(desc->dtype) - 1))
        return INVALID("%s data must be aligned to %zu bytes", GEDataTypeName(desc->dtype), dtype_size(desc->dtype));
    return GE_SUCCESS;
}

GETensor *GETensorWrap(const GETensorDesc *desc, void *data, size_t bytes, void (*release)(void *data, void *user),
                       void *user) {
    size_t size;
    if (desc_get_bytes(desc, &size) || check_buffer(desc, size, data, bytes)) return NULL;
    if (!data && bytes) return FAIL_NULL("cannot wrap %zu bytes at NULL", bytes);
    GETensor *tensor = new_tensor(desc, size, 0);
    if (!tensor) return NULL;
    tensor->data = data;
    tensor->capacity = bytes;
    tensor->is_wrapped = true;
    tensor->release = release;
    tensor->user = user;
    return tensor;
}

GETensor *tensor_in_file(const GETensorDesc *desc, SharedFile *file, size_t offset) {
    size_t size;
    if (desc_get_bytes(desc, &size)) return NULL;
    GETensor *tensor = new_tensor(desc, size, 0);
    if (!tensor) return NULL;
    tensor->file = shared_file_retain(file);
    tensor->file_offset = offset;
    return tensor;
}

GETensor *GETensorClone(const GETensor *tensor) {
    if (!tensor) return FAIL_NULL("the tensor is NULL");
    if (!tensor->file) return GETensorCreate(&tensor->desc, tensor->data, tensor->size);
    GETensor *copy = tensor_allocate(&tensor->desc);
    if (!copy || !shared_file_read(tensor->file, tensor->file_offset, copy->data, copy->size)) return copy;
    GETensorDestroy(copy);
    return NULL;
}

GETensor *tensor_load(const GETensor *tensor) { return tensor->file ? GETensorClone(tensor) : tensor_retain(tensor); }

GETensor *tensor_retain(const GETensor *tensor) {
    GETensor *shared = (GETensor *)tensor;
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void GETensorDestroy(GETensor *tensor) {
    if (!tensor || --tensor->references) return;
    if (tensor->release) tensor->release(tensor->data, tensor->user);
    shared_file_release(tensor->file);
    memory_free(tensor);
}

const GETensorDesc *GETensorGetTensorDesc(const GETensor *tensor) { return tensor ? &tensor->desc : NULL; }
void *GETensorGetData(const GETensor *tensor) { return tensor ? tensor->data : NULL; }
size_t GETensorGetSize(const GETensor *tensor) { return tensor ? tensor->size : 0; }

size_t tensor_elements(const GETensor *tensor) { return tensor->size / dtype_size(tensor->desc.dtype); }

GEStatus GETensorSetTensorDesc(GETensor *tensor, const GETensorDesc *desc) {
    size_t size;
    if (!tensor) return INVALID("the tensor is NULL");
    TRY(desc_get_bytes(desc, &size));
    TRY(check_buffer(desc, size, tensor->data, tensor->capacity));
    tensor->desc = *desc;
    tensor->size = size;
    return GE_SUCCESS;
}

GEStatus tensor_prepare_slot(GETensor **slot, const GETensorDesc *desc, size_t bytes) {
    GETensor *tensor = *slot;
    if (!tensor) return (*slot = tensor_allocate(desc)) ? GE_SUCCESS : GE_MEMALLOC_FAILED;
    if (tensor->is_wrapped) TRY(check_buffer(desc, bytes, tensor->data, tensor->capacity));
    if (bytes > tensor->capacity) TRY(replace_buffer(tensor, memory_allocate_buffer(bytes), bytes));
    GEPlacement placement = tensor->desc.placement;
    tensor->desc = *desc;
    tensor->desc.placement = placement;
    tensor->size = bytes;
    return GE_SUCCESS;
}

GEStatus tensor_copy_to_slot(GETensor **slot, const GETensor *source) {
    TRY(tensor_prepare_slot(slot, &source->desc, source->size));
    if (source->size) memcpy((*slot)->data, source->data, source->size);
    return GE_SUCCESS;
}
