/* ONNX's own test cases, from the folder that is this program's argument. Each must pass, or be refused for something
 * that the documentation lists as not supported. */
#include "harness.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PORTS = 32, EXIT_SKIPPED = 77 };

static const char *data_folder;

typedef struct {
    GETensor *items[MAX_PORTS];
    size_t count;
} Tensors;

static GEStatus load_tensors(const char *folder, const char *kind, Tensors *tensors) {
    for (char path[PATH_MAX]; tensors->count < MAX_PORTS; tensors->count++) {
        snprintf(path, sizeof path, "%s/test_data_set_0/%s_%zu.pb", folder, kind, tensors->count);
        if (access(path, F_OK)) break;
        tensors->items[tensors->count] = GETensorParseOnnx(path);
        if (!tensors->items[tensors->count]) return GE_FAILED;
    }
    return GE_SUCCESS;
}

static GEStatus compare(const GETensor *got, const GETensor *want) {
    GEDataType dtype = GETensorGetTensorDesc(want)->dtype;
    assert_string_equal(GEDataTypeName(GETensorGetTensorDesc(got)->dtype), GEDataTypeName(dtype));
    if (!(GE_DTYPE(dtype) & GE_DTYPES_FLOAT)) return GETensorAllClose(got, want, 0, 0, NULL);
    return GETensorAllClose(got, want, 1e-3, GE_DTYPE(dtype) & GE_DTYPES_HALF ? 1e-3 : 1e-5, NULL);
}

static GEStatus run_case(GESession *session, const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/model.onnx", folder);
    GEGraph *graph = GEGraphParseOnnx(path, NULL);
    if (!graph) return GE_FAILED;
    GEStatus status = GESessionAddGraph(session, 0, graph, NULL);
    GEGraphDestroy(graph);
    if (status) return status;

    Tensors inputs = {0}, wanted = {0}, got = {0};
    status = load_tensors(folder, "input", &inputs);
    if (!status) status = load_tensors(folder, "output", &wanted);
    if (!status) status = GESessionRunGraph(session, 0, inputs.items, inputs.count, got.items, wanted.count);
    for (size_t i = 0; i < MAX_PORTS; i++) {
        if (!status && i < wanted.count) status = compare(got.items[i], wanted.items[i]);
        GETensorDestroy(inputs.items[i]);
        GETensorDestroy(wanted.items[i]);
        GETensorDestroy(got.items[i]);
    }
    assert_ok(GESessionRemoveGraph(session, 0));
    return status;
}

/* Parts of the names of the cases that need what is not supported. */
static const char *const unsupported[] = {
    "STRING", "strnorm", "seq", "_opt", "tfidf", "gradient_of", "adagrad", "adam", "momentum",
};

/* Cases whose files do not hold the tensors that the model declares, or hold NumPy's random numbers. */
static const char *const unusable[] = {
    "bernoulli", "training_dropout", "BFLOAT16", /* labelled as uint16 */
    "test_optional",                             /* OptionalProto */
};

static bool is_among(const char *name, const char *const *parts, size_t count) {
    while (count--)
        if (strstr(name, parts[count])) return true;
    return false;
}

static bool is_fair_refusal(const char *name, const char *group) {
    /* PyTorch's cases are of opset 6, and some set attributes that opset 7 removed. */
    if (!strncmp(group, "pytorch", strlen("pytorch")) && strstr(GEGetErrorMsg(), "no attribute is named")) return true;
    return strstr(GEGetErrorMsg(), "not supported") && is_among(name, unsupported, COUNT_OF(unsupported));
}

static void cases_pass(void **state) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/%s/test_*", data_folder, (const char *)*state);
    glob_t cases;
    assert_int_equal(glob(pattern, 0, NULL, &cases), 0);
    GESession *session = GESessionCreate(NULL);
    size_t passed = 0, failed = 0;
    for (size_t i = 0; i < cases.gl_pathc; i++) {
        const char *name = strrchr(cases.gl_pathv[i], '/') + 1;
        if (is_among(name, unusable, COUNT_OF(unusable)) && !strstr(name, "zero_ratio")) continue;
        if (run_case(session, cases.gl_pathv[i]) == GE_SUCCESS) {
            passed++;
        } else if (!is_fair_refusal(name, *state)) {
            print_error("%s: %s\n", name, GEGetErrorMsg());
            failed++;
        }
    }
    print_message("%zu of %zu cases pass\n", passed, cases.gl_pathc);
    GESessionDestroy(session);
    globfree(&cases);
    assert_int_equal(failed, 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        {"node", cases_pass, .initial_state = "node"},
        {"simple", cases_pass, .initial_state = "simple"},
        {"pytorch-converted", cases_pass, .initial_state = "pytorch-converted"},
        {"pytorch-operator", cases_pass, .initial_state = "pytorch-operator"},
    };
    if (argc != 2 || access(argv[1], F_OK))
        return puts("ONNX's test data is missing: install libonnx-testdata"), EXIT_SKIPPED;
    data_folder = argv[1];
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
