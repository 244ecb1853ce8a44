/* TensorProto. */
#include "graph/dtype.h"
#include "io/onnx/model.h"

#include <errno.h>
#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX's bytes are used as they are");

enum { DIMS = 1, DATA_TYPE, SEGMENT, FLOAT_DATA, INT32_DATA, INT64_DATA = 7, NAME, RAW_DATA, DOUBLE_DATA, UINT64_DATA };
enum { EXTERNAL_DATA = 13, DATA_LOCATION, LOCATION_EXTERNAL = 1 };
enum { ENTRY_KEY = 1, ENTRY_VALUE };

/* A weight stays in its file if the model and the weight are both at least this large. */
enum { LARGE_MODEL_BYTES = 8 << 20, LARGE_TENSOR_BYTES = 1 << 10 };

typedef struct {
    GETensorDesc desc;
    size_t bytes;
    int64_t data_type;
    Span last_piece; /* of data that is stored as it lies in memory */
    size_t piece_count, piece_bytes, varint_bytes;
    bool is_external, has_length;
    const Symbol *location;
    Span external;
} Header;

static bool holds_pieces(uint64_t key) {
    return key == BYTES(RAW_DATA) || key == BYTES(FLOAT_DATA) || key == FIXED32(FLOAT_DATA) ||
           key == BYTES(DOUBLE_DATA) || key == FIXED64(DOUBLE_DATA);
}

static bool holds_varints(uint64_t key) {
    uint64_t number = key >> 3;
    return (number == INT32_DATA || number == INT64_DATA || number == UINT64_DATA) &&
           (key == BYTES(number) || key == VARINT(number));
}

static size_t parse_size(Wire *wire, const char *text) {
    char *end;
    errno = 0;
    long long size = strtoll(text, &end, 10);
    if (errno || end == text || *end || size < 0) WIRE_FAIL(wire, "'%.40s' is not an offset or a length", text);
    return (size_t)size;
}

static void parse_external_entry(Model *model, Span entry, Header *header) {
    const Symbol *key = NULL, *value = NULL;
    EACH (field, &model->wire, entry) {
        if (field.key == BYTES(ENTRY_KEY)) key = model_read_symbol(model, field.span);
        if (field.key == BYTES(ENTRY_VALUE)) value = model_read_symbol(model, field.span);
    }
    if (!strcmp(text_of(key), "location")) header->location = value;
    if (!strcmp(text_of(key), "offset")) header->external.offset = parse_size(&model->wire, text_of(value));
    if (!strcmp(text_of(key), "length")) {
        header->external.size = parse_size(&model->wire, text_of(value));
        header->has_length = true;
    }
}

static void parse_header(Model *model, Span message, Header *header, Symbol **out_name) {
    Wire *wire = &model->wire;
    GEShape *shape = &header->desc.shape;
    EACH (field, wire, message) {
        switch (field.key) {
        case VARINT(DIMS):
        case BYTES(DIMS):
            for (int64_t dim; wire_next_integer(wire, &field.span, &dim);) {
                if (shape->rank == GE_MAX_RANK)
                    WIRE_FAIL(wire, "the rank is above the limit of %d", GE_MAX_RANK);
                else
                    shape->dims[shape->rank++] = dim;
            }
            break;
        case VARINT(DATA_TYPE): header->data_type = field.integer; break;
        case BYTES(SEGMENT): model_refuse(model, model_format(model, "tensors in segments")); break;
        case BYTES(NAME): *out_name = model_read_symbol(model, field.span); break;
        case BYTES(EXTERNAL_DATA): parse_external_entry(model, field.span, header); break;
        case VARINT(DATA_LOCATION): header->is_external = field.integer == LOCATION_EXTERNAL; break;
        default:
            if (holds_varints(field.key)) header->varint_bytes += field.span.size;
            if (!holds_pieces(field.key)) break;
            header->last_piece = field.span;
            header->piece_count++;
            header->piece_bytes += field.span.size;
        }
    }
}

static void wrong_size(Model *model, const Header *header, size_t bytes) {
    WIRE_FAIL(&model->wire, "%s takes %zu bytes, but the data has %zu", desc_to_string(&header->desc).text,
              header->bytes, bytes);
}

static bool stays_in_file(const Model *model, const Header *header) {
    return model->file_bytes >= LARGE_MODEL_BYTES && header->bytes >= LARGE_TENSOR_BYTES;
}

/* Tensors may share their bytes, so a small model could otherwise ask for any amount of memory. */
static const GETensor *load_external(Model *model, const Header *header, const SharedFile *file) {
    model->loaded_bytes += header->bytes;
    if (model->loaded_bytes > model->file_bytes + ((size_t)MAX_STRUCTURE_MB << 20)) {
        WIRE_FAIL(&model->wire, "weights that overlap take %d MB more than their files hold", MAX_STRUCTURE_MB);
        return NULL;
    }
    GETensor *tensor = model_own(model, tensor_allocate(&header->desc));
    if (tensor && header->bytes)
        wire_check(&model->wire, shared_file_read(file, header->external.offset, tensor->data, header->bytes));
    return tensor;
}

static const GETensor *read_external(Model *model, const Header *header) {
    bool may_stay_open;
    SharedFile *file = model_open_external(model, header->location, &may_stay_open);
    if (!file) return NULL;
    size_t offset = header->external.offset, available = shared_file_size(file) - MIN(offset, shared_file_size(file));
    if (header->has_length && header->external.size != header->bytes) wrong_size(model, header, header->external.size);
    if (available < header->bytes) wrong_size(model, header, available);
    const GETensor *tensor = NULL;
    if (!model->wire.status)
        tensor = may_stay_open && stays_in_file(model, header)
                     ? model_own(model, tensor_in_file(&header->desc, file, offset))
                     : load_external(model, header, file);
    shared_file_release(file);
    return tensor;
}

/* Joins data that comes in several fields or as varints, whose low bytes are the element's in every type. */
static void gather(Model *model, Span message, const Header *header, char *data) {
    size_t filled = 0, size = dtype_size(header->desc.dtype);
    EACH (field, &model->wire, message) {
        if (holds_pieces(field.key)) {
            if (filled + field.span.size <= header->bytes) wire_copy(&model->wire, field.span, data + filled);
            filled += field.span.size;
        } else if (holds_varints(field.key)) {
            for (int64_t value; wire_next_integer(&model->wire, &field.span, &value); filled += size)
                if (filled + size <= header->bytes) memcpy(data + filled, &value, size);
        }
    }
    if (filled != header->bytes) wrong_size(model, header, filled);
}

static const GETensor *read_inline(Model *model, Span message, const Header *header) {
    Wire *wire = &model->wire;
    size_t most = header->piece_bytes + header->varint_bytes * dtype_size(header->desc.dtype);
    if (most < header->bytes) return wrong_size(model, header, most), NULL;
    bool is_whole = header->piece_count == 1 && !header->varint_bytes && header->piece_bytes == header->bytes;
    if (is_whole && wire->file && stays_in_file(model, header))
        return model_own(model, tensor_in_file(&header->desc, wire->file, header->last_piece.offset));
    GETensor *tensor = model_own(model, tensor_allocate(&header->desc));
    if (tensor && is_whole)
        wire_copy(wire, header->last_piece, tensor->data);
    else if (tensor)
        gather(model, message, header, tensor->data);
    return tensor;
}

const GETensor *model_parse_tensor(Model *model, Span message, Symbol **out_name) {
    if (model->wire.status) return NULL;
    Header header = {.desc.format = GE_FORMAT_ND};
    const GETensor *tensor = NULL;
    *out_name = NULL;
    parse_header(model, message, &header, out_name);
    header.desc.dtype = model_dtype(model, header.data_type);
    if (!model->wire.status && header.desc.dtype != GE_DT_UNDEFINED &&
        wire_check(&model->wire, desc_get_bytes(&header.desc, &header.bytes)))
        tensor = header.is_external ? read_external(model, &header) : read_inline(model, message, &header);
    if (model->wire.status && *out_name) error_prefix("tensor '%.200s'", (*out_name)->text);
    return model->wire.status ? NULL : tensor;
}
