#include "io/onnx/wire.h"

#include "base/memory.h"

#include <pb_decode.h>

/* What follows a gap is usually the header of the next weight, so a read that jumps takes little. */
enum { MAX_VARINT_BYTES = 10, WINDOW_BYTES = 32 << 10, JUMP_BYTES = 2 << 10 };

Wire wire_from_memory(const void *data, size_t bytes) {
    return (Wire){.window = data, .visible = {0, bytes}, .whole = {0, bytes}};
}

GEStatus wire_open(Wire *out_wire, const char *path) {
    *out_wire = (Wire){.file = shared_file_open(path), .window = (const uint8_t *)""};
    if (!out_wire->file) return out_wire->status = GE_PARAM_INVALID;
    out_wire->whole.size = shared_file_size(out_wire->file);
    return GE_SUCCESS;
}

void wire_close(Wire *wire) {
    shared_file_release(wire->file);
    memory_free(wire->buffer);
}

static bool is_visible(const Wire *wire, Span span) {
    return span.offset >= wire->visible.offset && span.offset + span.size <= wire->visible.offset + wire->visible.size;
}

static GEStatus move_window(Wire *wire, Span span) {
    bool jumps = span.offset > wire->visible.offset + wire->visible.size + JUMP_BYTES;
    size_t size = MIN(MAX(span.size, jumps ? JUMP_BYTES : WINDOW_BYTES), wire->whole.size - span.offset);
    if (size > wire->buffer_size) {
        memory_free(wire->buffer);
        wire->buffer_size = MAX(size, WINDOW_BYTES);
        wire->window = wire->buffer = memory_allocate_buffer(wire->buffer_size);
        if (!wire->buffer) return GE_MEMALLOC_FAILED;
    }
    wire->visible = (Span){span.offset, size};
    return shared_file_read(wire->file, span.offset, wire->buffer, size);
}

const void *wire_view(Wire *wire, Span span) {
    if (wire->status) return NULL;
    if (!span.size) return "";
    if (UNLIKELY(!is_visible(wire, span)) && !wire_check(wire, move_window(wire, span))) return NULL;
    return wire->window + (span.offset - wire->visible.offset);
}

void wire_copy(Wire *wire, Span span, void *out_data) {
    if (wire->status || !span.size) return;
    if (is_visible(wire, span))
        memcpy(out_data, wire->window + (span.offset - wire->visible.offset), span.size);
    else
        wire_check(wire, shared_file_read(wire->file, span.offset, out_data, span.size));
}

static bool damaged(Wire *wire, const Span *rest) {
    WIRE_FAIL(wire, "the data is cut short, damaged or not ONNX (at byte %zu)", rest->offset);
    return false;
}

static Span take(Span *rest, size_t bytes) {
    Span front = {rest->offset, bytes};
    *rest = (Span){rest->offset + bytes, rest->size - bytes};
    return front;
}

bool wire_next_integer(Wire *wire, Span *rest, int64_t *out_integer) {
    size_t size = MIN(rest->size, MAX_VARINT_BYTES);
    const pb_byte_t *bytes = size ? wire_view(wire, (Span){rest->offset, size}) : NULL;
    if (!bytes) return false;
    uint64_t value = bytes[0];
    size_t length = 1;
    if (value >= 0x80) { /* Most keys and lengths are a single byte, which is its own value. */
        pb_istream_t stream = pb_istream_from_buffer(bytes, size);
        if (!pb_decode_varint(&stream, &value)) return damaged(wire, rest);
        length = size - stream.bytes_left;
    }
    take(rest, length);
    *out_integer = (int64_t)value;
    return true;
}

bool wire_next_field(Wire *wire, Span *rest, Field *out_field) {
    int64_t key, length;
    if (!wire_next_integer(wire, rest, &key)) return false;
    if ((uint64_t)key < VARINT(1)) return damaged(wire, rest);
    *out_field = (Field){.key = (uint64_t)key, .span = *rest};
    switch (key & 7) {
    case PB_WT_VARINT:
        if (!wire_next_integer(wire, rest, &out_field->integer)) return damaged(wire, rest);
        out_field->span.size -= rest->size;
        return true;
    case PB_WT_STRING:
        if (!wire_next_integer(wire, rest, &length)) return damaged(wire, rest);
        break;
    case PB_WT_32BIT: length = 4; break;
    case PB_WT_64BIT: length = 8; break;
    default: return damaged(wire, rest);
    }
    if ((uint64_t)length > rest->size) return damaged(wire, rest);
    out_field->span = take(rest, (size_t)length);
    return true;
}
