/* Writes ONNX models for the tests. A message is its fields, joined; lists of names are separated by commas. */
#pragma once

#include "scratch.h"

/* Lives until stop_onnx_tests. */
typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

#define NOTHING ((Bytes){0})

Bytes integer_field(int number, int64_t value);
Bytes bytes_field(int number, const void *data, size_t size);
Bytes text_field(int number, const char *text);
Bytes joined(const Bytes *parts, size_t count);
Bytes message_field(int number, Bytes fields);
#define JOIN(...) joined((const Bytes[]){__VA_ARGS__}, GE_COUNT_OF(Bytes, __VA_ARGS__))
#define MESSAGE(number, ...) message_field(number, JOIN(__VA_ARGS__))

enum { ONNX_FLOAT = 1, ONNX_UINT8, ONNX_INT8, ONNX_INT64 = 7, ONNX_STRING, ONNX_BOOL, ONNX_FLOAT16, ONNX_DOUBLE };

/* ---- Tensors ---- */

Bytes tensor_head(const char *name, int type, GEShape shape);
Bytes float_tensor(const char *name, GEShape shape, const float *values);
Bytes external_tensor(const char *name, GEShape shape, const char *location, const char *offset);
#define FLOAT_DATA(...) ((const float[]){__VA_ARGS__})
#define SCALAR ((GEShape){0})

/* ---- Graphs and functions ---- */

Bytes node_fields(const char *type, const char *inputs, const char *outputs); /* "local.F" has a domain */
#define NODE_IN(number, type, inputs, outputs, ...) MESSAGE(number, node_fields(type, inputs, outputs), __VA_ARGS__)
#define NODE(...) NODE_IN(1, __VA_ARGS__, NOTHING)
#define FUNCTION_NODE(...) NODE_IN(7, __VA_ARGS__, NOTHING)

Bytes port_fields(const char *name, int type, GEShape shape); /* a dim of -1 is symbolic */
#define INPUT(name, type, shape) MESSAGE(11, port_fields(name, type, shape))
#define TYPED_OUTPUT(name, type, shape) MESSAGE(12, port_fields(name, type, shape))
Bytes inputs_named(const char *names);
Bytes outputs_named(const char *names);
#define INITIALIZER(...) MESSAGE(5, __VA_ARGS__)
#define FLOAT_WEIGHT(name, value) INITIALIZER(float_tensor(name, SCALAR, FLOAT_DATA(value)))
#define INT_WEIGHT(name, value) INITIALIZER(tensor_head(name, ONNX_INT64, SCALAR), integer_field(7, value))

Bytes float_attr_fields(const char *name, float value);
#define FLOAT_ATTR(name, value) MESSAGE(5, float_attr_fields(name, value))
#define INT_ATTR(name, value) MESSAGE(5, text_field(1, name), integer_field(20, 2), integer_field(3, value))
#define ONE_INT_ATTR(name, value) MESSAGE(5, text_field(1, name), integer_field(20, 7), integer_field(8, value))
#define REFERENCE_ATTR(name, reference) MESSAGE(5, text_field(1, name), text_field(21, reference))
#define GRAPH_ATTR(name, ...) MESSAGE(5, text_field(1, name), integer_field(20, 5), MESSAGE(6, __VA_ARGS__))

Bytes function_fields(const char *name, const char *inputs, const char *outputs); /* in the domain "local" */
#define FUNCTION(name, inputs, outputs, ...) MESSAGE(25, function_fields(name, inputs, outputs), __VA_ARGS__)

/* Join functions to it. */
#define MODEL_OF_OPSET(opset, ...) JOIN(MESSAGE(7, __VA_ARGS__), MESSAGE(8, integer_field(2, opset)))
#define MODEL(...) MODEL_OF_OPSET(17, __VA_ARGS__)

/* ---- Running them ---- */

/* The group fixture that goes with enter_scratch. */
int stop_onnx_tests(void **state);

const char *write_file(const char *path, Bytes content); /* returns the path */
const char *formatted(const char *format, ...) GE_PRINTF(1);

/* A tensor, of any dtype, to feed or to expect. */
typedef struct {
    GETensorDesc desc;
    const Real *values;
} Values;
#define VALUES(desc, ...) ((Values){desc, REALS(__VA_ARGS__)})
#define VECTOR(...) VALUES(GE_DESC(GE_DT_FLOAT, GE_COUNT_OF(Real, __VA_ARGS__)), __VA_ARGS__)
#define ALL(...) ((const Values[]){__VA_ARGS__, {{{0}}}})

/* Runs the graph on `inputs` (NULL for none), compares its outputs, and destroys it. */
void check_graph(GEGraph *graph, const Values *inputs, const Values *outputs);
void check_model(Bytes model, const Values *inputs, const Values *outputs);

/* The import, or else the run, must fail with `text` in its message. */
void check_run_fails(GEGraph *graph, const Values *inputs, const char *text);

GEGraph *parse(Bytes model);
