#include "io/tensor/npy.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, VERSION_BYTES = 2, DATA_ALIGNMENT = 64, MAX_HEADER_BYTES = 1 << 20 };

/* NumPy has no bf16: ml_dtypes stores it as two opaque bytes. */
static const char type_codes[GE_DT_MAX][3] = {
    [GE_DT_FLOAT] = "f4",  [GE_DT_FLOAT16] = "f2", [GE_DT_DOUBLE] = "f8", [GE_DT_BF16] = "V2",  [GE_DT_BOOL] = "b1",
    [GE_DT_INT8] = "i1",   [GE_DT_INT16] = "i2",   [GE_DT_INT32] = "i4",  [GE_DT_INT64] = "i8", [GE_DT_UINT8] = "u1",
    [GE_DT_UINT16] = "u2", [GE_DT_UINT32] = "u4",  [GE_DT_UINT64] = "u8",
};

/* ---- The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } ---- */

static void skip_space(char **text) { *text += strspn(*text, " \t\r\n"); }

static bool take(char **text, const char *token) {
    skip_space(text);
    if (strncmp(*text, token, strlen(token)) != 0) return false;
    *text += strlen(token);
    return true;
}

static const char *take_string(char **text) {
    if (!take(text, "'") && !take(text, "\"")) return NULL;
    char *start = *text, *end = strchr(start, start[-1]);
    if (!end) return NULL;
    *end = '\0';
    *text = end + 1;
    return start;
}

static GEStatus damaged(const char *expected, const char *text) {
    return INVALID("the .npy header is damaged: expected %s at \"%.*s\"", expected, (int)MIN(strcspn(text, "\n"), 20),
                   text);
}

static GEStatus parse_dtype(char **text, StoredTensor *stored) {
    const char *descr = take_string(text);
    if (!descr) return INVALID("expected an array of numbers or bools, got one of records");
    stored->is_big_endian = descr[0] == '>';
    const char *code = descr + (strspn(descr, "<>|=") > 0);
    for (int dtype = 0; dtype < GE_DT_MAX; dtype++) {
        if (!code[0] || strcmp(code, type_codes[dtype]) != 0) continue;
        stored->desc.dtype = (GEDataType)dtype;
        return GE_SUCCESS;
    }
    return INVALID("expected floats, integers or bools of up to 8 bytes, got the NumPy dtype '%.20s'", descr);
}

static GEStatus parse_order(char **text, StoredTensor *stored) {
    stored->is_column_major = take(text, "True");
    return stored->is_column_major || take(text, "False") ? GE_SUCCESS : damaged("True or False", *text);
}

static GEStatus parse_shape(char **text, StoredTensor *stored) {
    GEShape *shape = &stored->desc.shape;
    if (!take(text, "(")) return damaged("a shape", *text);
    for (shape->rank = 0; !take(text, ")"); shape->rank++) {
        if (shape->rank == GE_MAX_RANK) return INVALID("the array has more than %d dims", GE_MAX_RANK);
        char *start = *text;
        errno = 0;
        shape->dims[shape->rank] = strtoll(start, text, 10);
        if (*text == start || errno || shape->dims[shape->rank] < 0) return damaged("a dim", start);
        take(text, "L"); /* Python 2 */
        if (!take(text, ",") && **text != ')') return damaged("',' or ')'", *text);
    }
    return GE_SUCCESS;
}

static GEStatus parse_header(char *text, StoredTensor *stored) {
    static const struct {
        const char *key;
        GEStatus (*parse)(char **text, StoredTensor *stored);
    } entries[] = {{"descr", parse_dtype}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    bool is_seen[COUNT_OF(entries)] = {0};

    if (!take(&text, "{")) return damaged("'{'", text);
    while (!take(&text, "}")) {
        const char *key = take_string(&text);
        if (!key || !take(&text, ":")) return damaged("a key", text);
        size_t entry = 0;
        while (entry < COUNT_OF(entries) && strcmp(key, entries[entry].key) != 0) entry++;
        if (entry == COUNT_OF(entries)) return damaged("descr, fortran_order or shape", key);
        TRY(entries[entry].parse(&text, stored));
        is_seen[entry] = true;
        take(&text, ",");
    }
    for (size_t entry = 0; entry < COUNT_OF(entries); entry++)
        if (!is_seen[entry]) return INVALID("the .npy header has no '%s'", entries[entry].key);
    return GE_SUCCESS;
}

GEStatus npy_read_header(const SharedFile *file, StoredTensor *stored) {
    uint8_t prefix[MAGIC_BYTES + VERSION_BYTES + sizeof(uint32_t)] = {0};
    TRY(shared_file_read(file, 0, prefix, MIN(sizeof prefix, stored->end)));
    if (memcmp(prefix, MAGIC, MAGIC_BYTES) != 0) return INVALID("it does not start as a .npy file does");
    int version = prefix[MAGIC_BYTES];
    if (version < 1 || version > 3) return INVALID("expected .npy version 1, 2 or 3, got %d", version);

    size_t length = 0, length_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    memcpy(&length, prefix + MAGIC_BYTES + VERSION_BYTES, length_bytes);
    if (length > MAX_HEADER_BYTES)
        return INVALID("the header has %zu bytes; the limit is %d", length, MAX_HEADER_BYTES);
    stored->start = MAGIC_BYTES + VERSION_BYTES + length_bytes + length;
    if (stored->start > stored->end) return INVALID("the file ends inside its header");

    char *text = NEW(char, length + 1);
    if (!text) return GE_MEMALLOC_FAILED;
    GEStatus status = shared_file_read(file, stored->start - length, text, length);
    if (status == GE_SUCCESS) status = parse_header(text, stored);
    memory_free(text);
    return status;
}

void npy_write_header(FILE *stream, const GETensorDesc *desc) {
    char dict[sizeof(GEShapeString) + 80];
    GEShapeString shape = GEShapeToString(&desc->shape);
    size_t length =
        (size_t)snprintf(dict, sizeof dict, "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                         GEGetSizeByDataType(desc->dtype) == 1 ? '|' : '<', type_codes[desc->dtype],
                         (int)strlen(shape.text) - 2, shape.text + 1, desc->shape.rank == 1 ? "," : "");
    size_t prefix = MAGIC_BYTES + VERSION_BYTES + sizeof(uint16_t);
    int padded = (int)(round_up(prefix + length + 1, DATA_ALIGNMENT) - prefix);
    fprintf(stream, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xFF, padded >> 8, padded - 1, dict);
}
