/* External weights, and weights that stay in their file. */
#include "writer.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const float weights[] = {9, 1, 2};
static const Bytes weight_bytes = {(const uint8_t *)weights, sizeof weights};

static Bytes external_model(const char *location, const char *offset) {
    return MODEL(INITIALIZER(external_tensor("w", GE_SHAPE(2), location, offset)), outputs_named("w"));
}

static GEGraph *parse_file(const char *path, Bytes model) { return GEGraphParseOnnx(write_file(path, model), NULL); }

static void weights_load_from_the_models_folder(void **state) {
    assert_int_equal(mkdir("plain", 0700) || mkdir("plain/..data", 0700), 0);
    write_file("plain/..data/w.bin", weight_bytes);
    check_graph(parse_file("plain/m.onnx", external_model("..data/w.bin", "4")), NULL, ALL(VECTOR(1, 2)));
    check_graph(parse_file("m.onnx", external_model("./plain/..data/w.bin", "0")), NULL, ALL(VECTOR(9, 1)));
}

static void weights_load_through_a_hubs_links(void **state) {
    assert_int_equal(mkdir("blobs", 0700) || mkdir("snapshot", 0700), 0);
    write_file("blobs/1", external_model("m.onnx_data", "4"));
    write_file("blobs/2", weight_bytes);
    assert_int_equal(symlink("../blobs/1", "snapshot/m.onnx") || symlink("../blobs/2", "snapshot/m.onnx_data"), 0);
    check_graph(GEGraphParseOnnx("snapshot/m.onnx", NULL), NULL, ALL(VECTOR(1, 2)));
}

static void weights_cannot_lie_elsewhere(void **state) {
    assert_int_equal(mkdir("jail", 0700) || mkdir("jail2", 0700) || mkfifo("jail/pipe", 0600), 0);
    assert_int_equal(symlink("../jail2/w.bin", "jail/link") || symlink("../jail2", "jail/door"), 0);
    write_file("jail/w.bin", weight_bytes);
    char *absolute = realpath(write_file("jail2/w.bin", weight_bytes), NULL);
    const char *rows[][3] = {
        {absolute, "0", "must be relative"},
        {"../jail2/w.bin", "0", "must be relative"},
        {"door/../jail2/w.bin", "0", "must be relative"},
        {"link", "0", "leads out"},
        {"door/w.bin", "0", "leads out"},
        {"pipe", "0", "not a regular file"},
        {"missing", "0", "cannot open"},
        {"w.bin", "8", "takes 8 bytes"},
        {"w.bin", "-4", "not an offset"},
        {"w.bin", "9223372036854775807", "takes 8 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_refused(parse_file("jail/m.onnx", external_model(rows[i][0], rows[i][1])), rows[i][2]);
    assert_refused(parse(external_model("jail/w.bin", "0")), "in memory");
    free(absolute);
}

/* Its output is the sum of `count` ones. */
static Bytes summing_model(int64_t count) {
    float *ones = malloc((size_t)count * sizeof *ones);
    for (int64_t i = 0; i < count; i++) ones[i] = 1;
    Bytes model =
        MODEL(INITIALIZER(float_tensor("w", GE_SHAPE(count), ones)), NODE("ReduceSum", "w", "y"), outputs_named("y"));
    free(ones);
    return model;
}

static void a_small_models_file_may_change(void **state) {
    GEGraph *graph = parse_file("small.onnx", summing_model(100000));
    write_file("small.onnx", NOTHING);
    check_graph(graph, NULL, ALL(VECTOR(100000)));
}

static void a_large_models_file_may_go_but_not_change(void **state) {
    enum { COUNT = 2200000 };
    Bytes model = summing_model(COUNT);
    GEGraph *graph = parse_file("large.onnx", model);
    assert_int_equal(unlink("large.onnx"), 0);
    check_graph(graph, NULL, ALL(VECTOR(COUNT)));

    graph = parse_file("large.onnx", model);
    assert_int_equal(truncate("large.onnx", 1000), 0);
    check_run_fails(graph, NULL, "rewritten");
}

static void weights_may_have_more_files_than_can_be_open(void **state) {
    enum { FILES = 600, COUNT = 5000 };
    static float values[COUNT] = {1};
    Bytes graph = INT_WEIGHT("first", 0);
    for (int i = 0; i < FILES; i++) {
        const char *name = formatted("w%d", i), *inputs = i ? formatted("sum%d,%s", i, name) : name;
        write_bytes(name, values, sizeof values);
        graph = JOIN(graph, INITIALIZER(external_tensor(name, GE_SHAPE(COUNT), name, "0")),
                     NODE("Sum", inputs, formatted("sum%d", i + 1)));
    }
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FILES / 2, usual.rlim_max}), 0);
    GEGraph *parsed =
        parse_file("many.onnx", MODEL(graph, NODE("Gather", formatted("sum%d,first", FILES), "y"), outputs_named("y")));
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    check_graph(parsed, NULL, ALL(VALUES(GE_DESC(GE_DT_FLOAT), FILES)));
}

static void a_small_model_cannot_load_its_weights_without_end(void **state) {
    static float values[1 << 20];
    write_bytes("shared.bin", values, sizeof values);
    Bytes weights_again = INITIALIZER(external_tensor("w", GE_SHAPE(COUNT_OF(values)), "shared.bin", "0"));
    for (int i = 0; i < 14; i++) weights_again = JOIN(weights_again, weights_again);
    assert_refused(parse_file("again.onnx", MODEL(weights_again, outputs_named("w"))), "512 MB more than their files");
}

static void tensor_files(void **state) {
    GETensor *tensor = GETensorParseOnnx(write_file("t.pb", float_tensor("", GE_SHAPE(1, 3), weights)));
    assert_matches(tensor, &(Array){GE_DT_FLOAT, GE_SHAPE(1, 3), 3, (Real[]){9, 1, 2}}, 0, 1, "t.pb");
    GETensorDestroy(tensor);
    assert_refused(GETensorParseOnnx(write_file("t.pb", tensor_head("", ONNX_STRING, SCALAR))), "data type string");
    assert_refused(GETensorParseOnnx(write_file("t.pb", NOTHING)), "t.pb");
    assert_refused(GETensorParseOnnx("missing.pb"), "missing.pb");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_load_from_the_models_folder),
        cmocka_unit_test(weights_load_through_a_hubs_links),
        cmocka_unit_test(weights_cannot_lie_elsewhere),
        cmocka_unit_test(a_small_models_file_may_change),
        cmocka_unit_test(a_large_models_file_may_go_but_not_change),
        cmocka_unit_test(weights_may_have_more_files_than_can_be_open),
        cmocka_unit_test(a_small_model_cannot_load_its_weights_without_end),
        cmocka_unit_test(tensor_files),
    };
    return cmocka_run_group_tests(tests, enter_scratch, stop_onnx_tests);
}
