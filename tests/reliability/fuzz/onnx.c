/* Imports an ONNX model and runs it. */
#include "target.h"

#include <string.h>
#include <unistd.h>

static bool may_never_end(Bytes model) { return memmem(model.data, model.size, "Loop", 4); }

static void import_and_run(Bytes input) { exercise_graph(parse(input), NULL, may_never_end(input)); }

/* A file is read through a window, and a large one keeps its weights. So the model follows a long doc string, which is
 * a hole in the file: either one that makes the file large, or one that ends just before the window does. */
static void import_file_and_run(Bytes input) {
    enum { DOC_STRING = 6 << 3 | 2, WINDOW = 32 << 10, LARGE_FILE = 8 << 20 };
    long hole = input.size % 2 ? LARGE_FILE : WINDOW - (long)input.size / 2 % WINDOW;
    uint8_t head[] = {DOC_STRING, hole | 0x80, hole >> 7 | 0x80, hole >> 14 | 0x80, hole >> 21};
    unlink("x.onnx");
    FILE *file = fopen("x.onnx", "we");
    PROMISE(file && fwrite(head, sizeof head, 1, file) && !fseek(file, hole, SEEK_CUR));
    PROMISE(fwrite(input.data, 1, input.size, file) == input.size && !fclose(file));
    exercise_graph(GEGraphParseOnnx("x.onnx", NULL), NULL, may_never_end(input));
}

#define MATRIX(name) INPUT(name, ONNX_FLOAT, GE_SHAPE(2, 3))
#define INTS_ATTR(name, a, b)                                                                                          \
    MESSAGE(5, text_field(1, name), integer_field(20, 7), integer_field(8, a), integer_field(8, b))
#define PAIR(name, a, b)                                                                                               \
    INITIALIZER(tensor_head(name, ONNX_INT64, GE_SHAPE(2)), integer_field(7, a), integer_field(7, b))
#define RAW(name, type, shape, bytes)                                                                                  \
    INITIALIZER(tensor_head(name, type, shape), bytes_field(9, (char[bytes]){1}, bytes))

static void make_structures(SeedSink sink) {
    Bytes y = outputs_named("y");
    sink(sum_model);
    sink(MODEL(MATRIX("x"), INPUT("c", ONNX_BOOL, SCALAR), FLOAT_WEIGHT("k", 2),
               NODE("If", "c", "y", GRAPH_ATTR("then_branch", NODE("Mul", "x,k", "r"), outputs_named("r")),
                    GRAPH_ATTR("else_branch", outputs_named("x"))),
               y));
    Bytes step = JOIN(NODE("Add", "s,v", "n"), NODE("Neg", "n", "m"));
    sink(MODEL(MATRIX("v"), INT_WEIGHT("t", 3),
               NODE("Loop", "t,,v", "y,z", GRAPH_ATTR("body", inputs_named("i,c,s"), step, outputs_named("c,n,m"))),
               outputs_named("y,z")));
    sink(MODEL(MATRIX("x"), INPUT("a", ONNX_FLOAT, GE_SHAPE(3)),
               NODE("Scan", "a,x", "y,z", INT_ATTR("num_scan_inputs", 1), ONE_INT_ATTR("scan_input_directions", 1),
                    ONE_INT_ATTR("scan_output_axes", 1),
                    GRAPH_ATTR("body", inputs_named("s,v"), step, outputs_named("n,m"))),
               outputs_named("y,z")));
    sink(JOIN(MODEL(MATRIX("x"), NODE("local.F", "x", "y", FLOAT_ATTR("a", 2)), y),
              FUNCTION("F", "p", "q", FUNCTION_NODE("LeakyRelu", "p", "q", REFERENCE_ATTR("alpha", "a")))));
    sink(MODEL(INITIALIZER(external_tensor("y", GE_SHAPE(2), "w.bin", "0")), y));
    sink(MODEL(RAW("h", ONNX_FLOAT16, GE_SHAPE(2), 4), NODE("Cast", "h", "y", INT_ATTR("to", ONNX_INT8)), y));
    sink(MODEL(NODE("Constant", "", "y", INTS_ATTR("value_ints", 1, 2)), y));
}

static void make_networks(SeedSink sink) {
    Bytes y = outputs_named("y");
    sink(MODEL(
        INPUT("x", ONNX_FLOAT, GE_SHAPE(-1, 2, 6, 6)), RAW("w", ONNX_FLOAT, GE_SHAPE(2, 2, 3, 3), 144),
        RAW("b", ONNX_FLOAT, GE_SHAPE(2), 8),
        NODE("Conv", "x,w,b", "c", INTS_ATTR("strides", 1, 1), INTS_ATTR("dilations", 1, 1), INT_ATTR("group", 1)),
        NODE("BatchNormalization", "c,b,b,b,b", "n"), NODE("Relu", "n", "r"),
        NODE("MaxPool", "r", "p", INTS_ATTR("kernel_shape", 2, 2)), NODE("GlobalAveragePool", "p", "g"),
        NODE("Flatten", "g", "y"), y));
    sink(MODEL(MATRIX("x"), FLOAT_WEIGHT("k", 2), NODE("Transpose", "x", "t", INTS_ATTR("perm", 1, 0)),
               NODE("MatMul", "x,t", "s"), NODE("Div", "s,k", "d"), NODE("Softmax", "d", "p", INT_ATTR("axis", 1)),
               NODE("Gemm", "p,x,k", "a", INT_ATTR("transA", 1)), NODE("LayerNormalization", "a,k", "y"), y));
    sink(MODEL_OF_OPSET(13, MATRIX("x"), PAIR("i", 0, 1), PAIR("e", 2, 2), NODE("Slice", "x,i,e", "s"),
                        NODE("Shape", "s", "h"), NODE("Reshape", "s,h", "r"), NODE("Gather", "r,i", "g"),
                        NODE("Concat", "g,s", "c", INT_ATTR("axis", 0)), NODE("Split", "c,e", "a,b"),
                        NODE("Tile", "a,e", "t"), NODE("NonZero", "t", "n"), NODE("ReduceSum", "n", "y"), y));
}

static void make_layers(SeedSink sink) {
    Bytes y = outputs_named("y"), image = INPUT("x", ONNX_FLOAT, GE_SHAPE(1, 16, 24, 24));
    sink(MODEL(image, RAW("w", ONNX_FLOAT, GE_SHAPE(16, 16, 1, 1), 1024),
               RAW("d", ONNX_FLOAT, GE_SHAPE(16, 1, 3, 3), 576), NODE("Conv", "x,w", "a"),
               NODE("Conv", "a,d", "b", INT_ATTR("group", 16), INTS_ATTR("dilations", 1, 1)),
               NODE("Conv", "b,w", "y", INTS_ATTR("strides", 1, 1)), y));
    sink(MODEL(INPUT("x", ONNX_FLOAT, GE_SHAPE(3, 1, 2)), INPUT("w", ONNX_FLOAT, GE_SHAPE(1, 8, 2)),
               NODE("LSTM", "x,w,w", "y,h", INT_ATTR("hidden_size", 2), INT_ATTR("layout", 0)), y));
    sink(MODEL(INPUT("x", ONNX_FLOAT, GE_SHAPE(2, 2, 4, 4)), INPUT("r", ONNX_FLOAT, GE_SHAPE(2, 4)), PAIR("i", 0, 1),
               NODE("RoiAlign", "x,r,i", "y", INT_ATTR("output_height", 2), INT_ATTR("sampling_ratio", 0)), y));
    sink(MODEL(INPUT("b", ONNX_FLOAT, GE_SHAPE(1, 5, 4)), INPUT("s", ONNX_FLOAT, GE_SHAPE(1, 2, 5)), INT_WEIGHT("k", 3),
               NODE("NonMaxSuppression", "b,s,k", "y", INT_ATTR("center_point_box", 0)), y));
}

static void make_models(SeedSink sink) {
    make_structures(sink);
    make_networks(sink);
    make_layers(sink);
}

const Target onnx_target = {"onnx", import_and_run, make_models};
const Target onnx_file_target = {"onnx_file", import_file_and_run, make_models};
