/* Walks protobuf messages, in memory or through a window on a file, without touching the bytes that it skips.
 * The first failure sticks, and ends every loop over fields. */
#pragma once

#include "base/error.h"
#include "base/file.h"

#include <pb.h>

typedef struct {
    size_t offset, size;
} Span;

typedef struct {
    SharedFile *file; /* NULL if the window holds everything */
    const uint8_t *window;
    uint8_t *buffer;
    size_t buffer_size;
    Span visible, whole;
    GEStatus status;
} Wire;

typedef struct {
    uint64_t key;    /* the number and the wire type: see below */
    int64_t integer; /* of a varint */
    Span span;       /* the payload, so that a single number reads like a packed list of one */
} Field;

#define VARINT(number) ((number) << 3 | PB_WT_VARINT)
#define FIXED32(number) ((number) << 3 | PB_WT_32BIT)
#define FIXED64(number) ((number) << 3 | PB_WT_64BIT)
#define BYTES(number) ((number) << 3 | PB_WT_STRING)

Wire wire_from_memory(const void *data, size_t bytes);
GEStatus wire_open(Wire *out_wire, const char *path);
void wire_close(Wire *wire);

/* Records `status` unless something failed before, and tells whether all is still well. */
static inline bool wire_check(Wire *wire, GEStatus status) {
    if (!wire->status) wire->status = status;
    return !wire->status;
}
#define WIRE_FAIL(wire, ...) ((void)((wire)->status || wire_check(wire, INVALID(__VA_ARGS__))))

/* These take from the front of `*rest`, and give false at its end. */
bool wire_next_field(Wire *wire, Span *rest, Field *out_field);
bool wire_next_integer(Wire *wire, Span *rest, int64_t *out_integer);

#define EACH(field, wire, rest) for (Field field; wire_next_field(wire, &(rest), &field);)

/* Valid until the next call. NULL after a failure. */
const void *wire_view(Wire *wire, Span span);
void wire_copy(Wire *wire, Span span, void *out_data);
