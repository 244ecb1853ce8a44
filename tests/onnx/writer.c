#include "writer.h"

#include <pb_encode.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Block {
    struct Block *next;
    uint8_t data[];
} Block;

static Block *blocks;

static uint8_t *allocate(size_t size) {
    Block *block = malloc(sizeof *block + size);
    assert_non_null(block);
    block->next = blocks;
    blocks = block;
    return block->data;
}

const char *formatted(const char *format, ...) {
    enum { CAPACITY = 512 };
    char *text = (char *)allocate(CAPACITY);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, CAPACITY, format, arguments);
    va_end(arguments);
    return text;
}

static Bytes encode_field(int number, pb_wire_type_t type, uint64_t value, const void *data, size_t size) {
    enum { HEAD_BYTES = 20 };
    uint8_t *bytes = allocate(HEAD_BYTES + size);
    pb_ostream_t stream = pb_ostream_from_buffer(bytes, HEAD_BYTES + size);
    assert_true(pb_encode_tag(&stream, type, (uint32_t)number));
    assert_true(type == PB_WT_32BIT || pb_encode_varint(&stream, value));
    assert_true(pb_write(&stream, data, size));
    return (Bytes){bytes, stream.bytes_written};
}

Bytes integer_field(int number, int64_t value) { return encode_field(number, PB_WT_VARINT, (uint64_t)value, "", 0); }
Bytes bytes_field(int number, const void *data, size_t size) {
    return encode_field(number, PB_WT_STRING, size, data, size);
}
Bytes text_field(int number, const char *text) { return bytes_field(number, text, strlen(text)); }
Bytes message_field(int number, Bytes fields) { return bytes_field(number, fields.data, fields.size); }

Bytes joined(const Bytes *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += parts[i].size;
    uint8_t *data = allocate(size), *next = data;
    for (size_t i = 0; i < count; i++)
        if (parts[i].size) next = mempcpy(next, parts[i].data, parts[i].size);
    return (Bytes){data, size};
}

/* One field for each name, wrapped in a message if `wrapper` is not 0. */
static Bytes name_fields(int wrapper, int number, const char *names) {
    Bytes fields = NOTHING;
    for (bool has_more = *names; has_more;) {
        size_t length = strcspn(names, ",");
        Bytes name = bytes_field(number, names, length);
        fields = JOIN(fields, wrapper ? MESSAGE(wrapper, name) : name);
        has_more = names[length];
        names += length + 1;
    }
    return fields;
}

Bytes inputs_named(const char *names) { return name_fields(11, 1, names); }
Bytes outputs_named(const char *names) { return name_fields(12, 1, names); }

Bytes tensor_head(const char *name, int type, GEShape shape) {
    Bytes fields = JOIN(text_field(8, name), integer_field(2, type));
    for (int i = 0; i < shape.rank; i++) fields = JOIN(fields, integer_field(1, shape.dims[i]));
    return fields;
}

Bytes float_tensor(const char *name, GEShape shape, const float *values) {
    return JOIN(tensor_head(name, ONNX_FLOAT, shape),
                bytes_field(9, values, (size_t)GEShapeGetShapeSize(&shape) * sizeof *values));
}

Bytes external_tensor(const char *name, GEShape shape, const char *location, const char *offset) {
    return JOIN(tensor_head(name, ONNX_FLOAT, shape), integer_field(14, 1),
                MESSAGE(13, text_field(1, "location"), text_field(2, location)),
                MESSAGE(13, text_field(1, "offset"), text_field(2, offset)));
}

Bytes node_fields(const char *type, const char *inputs, const char *outputs) {
    const char *dot = strrchr(type, '.');
    return JOIN(name_fields(0, 1, inputs), name_fields(0, 2, outputs), text_field(4, dot ? dot + 1 : type),
                dot ? bytes_field(7, type, (size_t)(dot - type)) : NOTHING);
}

Bytes port_fields(const char *name, int type, GEShape shape) {
    Bytes dims = NOTHING;
    for (int i = 0; i < shape.rank; i++)
        dims = JOIN(dims, MESSAGE(1, shape.dims[i] < 0 ? text_field(2, "n") : integer_field(1, shape.dims[i])));
    return JOIN(text_field(1, name), MESSAGE(2, MESSAGE(1, integer_field(1, type), MESSAGE(2, dims))));
}

Bytes float_attr_fields(const char *name, float value) {
    return JOIN(text_field(1, name), integer_field(20, 1), encode_field(2, PB_WT_32BIT, 0, &value, sizeof value));
}

Bytes function_fields(const char *name, const char *inputs, const char *outputs) {
    return JOIN(text_field(1, name), text_field(10, "local"), name_fields(0, 4, inputs), name_fields(0, 5, outputs));
}

int stop_onnx_tests(void **state) {
    for (Block *next; blocks; blocks = next) {
        next = blocks->next;
        free(blocks);
    }
    return leave_scratch(state);
}

const char *write_file(const char *path, Bytes content) {
    write_bytes(path, content.size ? content.data : (const void *)"", content.size);
    return path;
}

GEGraph *parse(Bytes model) { return GEGraphParseOnnxFromMem(model.data, model.size, NULL); }

static Array array_of(const Values *values) {
    return (Array){values->desc.dtype, values->desc.shape, (size_t)GEShapeGetShapeSize(&values->desc.shape),
                   (Real *)values->values};
}

static GEStatus run_graph(GEGraph *graph, const Values *inputs, GETensor **outputs) {
    if (!graph) return GE_FAILED;
    GETensor *fed[MAX_CASE_PORTS];
    size_t count = 0;
    for (; inputs && inputs[count].values; count++) {
        Array array = array_of(&inputs[count]);
        fed[count] = array_to_tensor(&array, GE_FORMAT_ND);
    }
    GESession *session = GESessionCreate(NULL);
    GEStatus status = GESessionAddGraph(session, 0, graph, NULL);
    size_t output_count = GEGraphGetOutputsSize(graph);
    GEGraphDestroy(graph);
    if (!status) status = GESessionRunGraph(session, 0, fed, count, outputs, output_count);
    GESessionDestroy(session);
    while (count) GETensorDestroy(fed[--count]);
    return status;
}

void check_graph(GEGraph *graph, const Values *inputs, const Values *outputs) {
    GETensor *results[MAX_CASE_PORTS] = {0};
    assert_ok(run_graph(graph, inputs, results));
    for (size_t i = 0; outputs[i].values || results[i]; i++) {
        assert_true(outputs[i].values && results[i]);
        Array want = array_of(&outputs[i]);
        assert_matches(results[i], &want, 1e-6, 1, formatted("output %zu", i));
        GETensorDestroy(results[i]);
    }
}

void check_model(Bytes model, const Values *inputs, const Values *outputs) {
    check_graph(parse(model), inputs, outputs);
}

void check_run_fails(GEGraph *graph, const Values *inputs, const char *text) {
    GETensor *results[MAX_CASE_PORTS] = {0};
    assert_fails(run_graph(graph, inputs, results), text);
}
