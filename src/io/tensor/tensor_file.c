/* Tensor files: each kind is a header, or none, and then the elements. */
#include "base/error.h"
#include "io/tensor/npy.h"
#include "io/tensor/replace.h"

#include <ge/tensor_file.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* Completes `stored`, which starts as the caller's desc over the whole file. */
typedef GEStatus (*HeaderReader)(const SharedFile *file, StoredTensor *stored);

/* With no header, the file's size can still supply one dim. */
static GEStatus raw_read_header(const SharedFile *file, StoredTensor *stored) {
    GETensorDesc *desc = &stored->desc;
    if (desc->dtype == GE_DT_UNDEFINED || desc->shape.rank == GE_UNKNOWN_RANK)
        return INVALID("a raw file needs a desc with its dtype and its shape");
    for (int axis = 0; axis < desc->shape.rank; axis++) {
        if (desc->shape.dims[axis] != GE_UNKNOWN_DIM) continue;
        GETensorDesc slice = *desc;
        slice.shape.dims[axis] = 1;
        size_t bytes;
        if (desc_get_bytes(&slice, &bytes) != GE_SUCCESS || !bytes || stored->end % bytes)
            return INVALID("the file's %zu bytes do not give one shape for %s", stored->end, desc_to_string(desc).text);
        desc->shape.dims[axis] = (int64_t)(stored->end / bytes);
    }
    return GE_SUCCESS;
}

static GEStatus t_read_header(const SharedFile *file, StoredTensor *stored) {
    uint32_t words[1 + GE_MAX_RANK] = {0};
    TRY(shared_file_read(file, 0, words, MIN(sizeof words, stored->end)));
    if (words[0] > GE_MAX_RANK) return INVALID("expected a rank up to %d, got %" PRIu32, GE_MAX_RANK, words[0]);
    stored->start = (1 + words[0]) * sizeof *words;
    if (stored->start > stored->end) return INVALID("the file ends inside its header");
    stored->desc.shape.rank = (int)words[0];
    for (uint32_t axis = 0; axis < words[0]; axis++) stored->desc.shape.dims[axis] = words[1 + axis];
    if (stored->desc.dtype == GE_DT_UNDEFINED) stored->desc.dtype = GE_DT_FLOAT;
    return GE_SUCCESS;
}

static GEStatus write_raw(FILE *stream, const void *tensor) {
    write_elements(stream, tensor);
    return GE_SUCCESS;
}

static GEStatus write_npy(FILE *stream, const void *tensor) {
    npy_write_header(stream, GETensorGetTensorDesc(tensor));
    return write_raw(stream, tensor);
}

static GEStatus write_t(FILE *stream, const void *tensor) {
    const GEShape *shape = &GETensorGetTensorDesc(tensor)->shape;
    uint32_t words[1 + GE_MAX_RANK] = {(uint32_t)shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] > UINT32_MAX)
            return INVALID("a .t file holds dims below 2^32, got %s", GEShapeToString(shape).text);
        words[1 + axis] = (uint32_t)shape->dims[axis];
    }
    fwrite(words, sizeof *words, 1 + words[0], stream);
    return write_raw(stream, tensor);
}

static GEStatus write_text(FILE *stream, const void *tensor) { return GETensorPrint(tensor, stream); }

typedef struct {
    const char *extension;
    HeaderReader read_header;
    FileWriter write;
} FileKind;

static FileKind kind_of(const char *path) {
    static const FileKind kinds[] = {{".npy", npy_read_header, write_npy},
                                     {".t", t_read_header, write_t},
                                     {".bin", raw_read_header, write_raw},
                                     {".data", NULL, write_text}};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(kinds); i++)
        if (strcasecmp(extension, kinds[i].extension) == 0) return kinds[i];
    return (FileKind){0};
}

static GETensor *read_tensor(const SharedFile *file, const GETensorDesc *wanted, HeaderReader read_header) {
    int rank = wanted->shape.rank;
    if (rank != GE_UNKNOWN_RANK && (rank < 0 || rank > GE_MAX_RANK))
        return FAIL_NULL("expected a desc with a rank up to %d, got %d", GE_MAX_RANK, rank);
    StoredTensor stored = {.desc = *wanted, .end = shared_file_size(file)};
    if (read_header(file, &stored) != GE_SUCCESS) return NULL;
    if (!desc_accepts(wanted, &stored.desc))
        return FAIL_NULL("expected %s, got %s", desc_to_string(wanted).text, desc_to_string(&stored.desc).text);
    return stored_tensor_read(file, &stored);
}

static GETensor *load(const char *path, const GETensorDesc *desc, HeaderReader read_header) {
    if (!path) return FAIL_NULL("the path of a tensor file is NULL");
    if (!read_header) return FAIL_NULL("cannot read '%s': expected a name that ends in .npy, .t or .bin", path);
    SharedFile *file = shared_file_open(path);
    if (!file) return NULL;
    GETensor *tensor = read_tensor(file, desc ? desc : &UNKNOWN_DESC, read_header);
    shared_file_release(file);
    if (!tensor) error_prefix("cannot read '%s'", path);
    return tensor;
}

GETensor *GETensorLoadFromFile(const char *path, const GETensorDesc *desc) {
    return load(path, desc, path ? kind_of(path).read_header : NULL);
}

GETensor *GETensorLoadFromRawFile(const char *path, const GETensorDesc *desc) {
    return load(path, desc, raw_read_header);
}

GEStatus GETensorSaveToFile(const GETensor *tensor, const char *path) {
    if (!tensor || !path) return INVALID("GETensorSaveToFile needs a tensor and a path, got NULL");
    FileWriter write = kind_of(path).write;
    if (!write) return INVALID("cannot write '%s': expected a name that ends in .npy, .t, .bin or .data", path);
    return replace_file(path, write, tensor, false);
}
