/* The random operators: their distributions, and when their numbers repeat. */
#include "harness.h"

#include <math.h>

enum { COUNT = 100000 };

/* Runs one operator twice, on `x` unless that is NULL, and gives the first output of each run. */
static void draw_twice(const char *type, const GEAttr *attrs, const GETensor *x, const char *threads,
                       GETensor **out_draws) {
    GEGraph *graph = GEGraphCreate("random");
    GEOperator *like = x ? GEGraphAddConst(graph, "x", GETensorGetTensorDesc(x), GETensorGetData(x)) : NULL;
    GEGraphAddOutput(graph, GEGraphAddNode(graph, type, NULL, &like, x != NULL, attrs), 0, NULL);
    GESession *session = GESessionCreate((GEOption[]){{"minige.threads", threads}, {0}});
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    for (int run = 0; run < 2; run++) {
        out_draws[run] = NULL;
        assert_ok(GESessionRunGraph(session, 0, NULL, 0, &out_draws[run], 1));
    }
    GESessionDestroy(session);
    GEGraphDestroy(graph);
}

static bool are_equal(const GETensor *a, const GETensor *b) { return GETensorAllClose(a, b, 0, 0, NULL) == GE_SUCCESS; }

/* Within five standard deviations. */
static void assert_share(size_t hits, double chance) {
    if (fabs((double)hits - chance * COUNT) > 5 * sqrt(chance * (1 - chance) * COUNT))
        fail_msg("expected a share of %g, got %g", chance, (double)hits / COUNT);
}

/* A value, and the chance that a draw is below it. */
typedef struct {
    double value, chance;
} Quantile;
#define QUANTILES(...) (const Quantile[]){__VA_ARGS__}, sizeof((Quantile[]){__VA_ARGS__}) / sizeof(Quantile)

/* Neighbours, and the same element of two runs, must be independent too. Destroys `x`. */
static void check_distribution(const char *type, const GEAttr *attrs, GETensor *x, GEDataType dtype,
                               const Quantile *quantiles, size_t count) {
    GETensor *draws[2];
    draw_twice(type, attrs, x, "3", draws);
    Array first = array_from_tensor(draws[0]), second = array_from_tensor(draws[1]);
    assert_int_equal(first.dtype, dtype);
    assert_int_equal(first.count, COUNT);
    for (const Quantile *quantile = quantiles; quantile < quantiles + count; quantile++) {
        size_t below = 0, below_in_both = 0, below_with_next = 0;
        for (size_t i = 0; i < COUNT; i++) {
            if (!(first.values[i] < quantile->value)) continue;
            below++;
            below_in_both += second.values[i] < quantile->value;
            below_with_next += first.values[(i + 1) % COUNT] < quantile->value;
        }
        assert_share(below, quantile->chance);
        assert_share(below_in_both, quantile->chance * quantile->chance);
        assert_share(below_with_next, quantile->chance * quantile->chance);
    }
    array_free(&first);
    array_free(&second);
    GETensorDestroy(draws[0]);
    GETensorDestroy(draws[1]);
    GETensorDestroy(x);
}

static GETensor *filled(GEDataType dtype, Real value) {
    Array array = array_new(dtype, GE_SHAPE(COUNT));
    for (size_t i = 0; i < COUNT; i++) array.values[i] = value;
    GETensor *tensor = array_to_tensor(&array, GE_FORMAT_ND);
    array_free(&array);
    return tensor;
}

static void numbers_have_their_distributions(void **state) {
    enum { ONNX_DOUBLE = 11 };
    GEAttr shape = GE_INTS("shape", 4, COUNT / 4);
    check_distribution("OnnxRandomUniform", GE_ATTRS(shape, GE_FLOAT("low", -2), GE_FLOAT("high", 6)), NULL,
                       GE_DT_FLOAT, QUANTILES({-2, 0}, {-1, 0.125}, {4, 0.75}, {6.001, 1}));
    check_distribution("OnnxRandomUniformLike", GE_ATTRS(GE_INT("dtype", ONNX_DOUBLE)), filled(GE_DT_INT8, 0),
                       GE_DT_DOUBLE, QUANTILES({0, 0}, {0.3, 0.3}, {1, 1}));
    check_distribution("OnnxRandomNormal", GE_ATTRS(shape, GE_FLOAT("mean", 1), GE_FLOAT("scale", 2)), NULL,
                       GE_DT_FLOAT, QUANTILES({-3, 0.02275}, {1, 0.5}, {3, 0.84134}, {7, 0.99865}, {INFINITY, 1}));
    check_distribution("OnnxRandomNormalLike", NULL, filled(GE_DT_FLOAT16, 0), GE_DT_FLOAT16,
                       QUANTILES({-1, 0.15866}, {0, 0.5}));
    check_distribution("OnnxBernoulli", NULL, filled(GE_DT_FLOAT, 0.25), GE_DT_FLOAT,
                       QUANTILES({0, 0}, {0.001, 0.75}, {1, 0.75}, {1.001, 1}));
    const float scores[] = {5 + logf(0.2f), -INFINITY, 5 + logf(0.5f), 5 + logf(0.3f)};
    check_distribution("OnnxMultinomial", GE_ATTRS(GE_INT("sample_size", COUNT)),
                       GETensorCreate(&GE_DESC(GE_DT_FLOAT, 1, 4), scores, sizeof scores), GE_DT_INT32,
                       QUANTILES({0, 0}, {1, 0.2}, {2, 0.2}, {3, 0.7}, {4, 1}));
}

static void a_seed_repeats_at_every_run_and_thread_count(void **state) {
    GETensor *draws[6];
    GEAttr shape = GE_INTS("shape", COUNT);
    draw_twice("OnnxRandomNormal", GE_ATTRS(shape, GE_FLOAT("seed", 1)), NULL, "1", draws);
    draw_twice("OnnxRandomNormal", GE_ATTRS(shape, GE_FLOAT("seed", 1)), NULL, "3", draws + 2);
    draw_twice("OnnxRandomNormal", GE_ATTRS(shape, GE_FLOAT("seed", 2)), NULL, "1", draws + 4);
    assert_true(are_equal(draws[0], draws[1]) && are_equal(draws[0], draws[2]) && !are_equal(draws[0], draws[4]));
    for (size_t i = 0; i < COUNT_OF(draws); i++) GETensorDestroy(draws[i]);
}

/* Its constant inputs must not fold it, nor its twin merge with it. */
static void dropout_in_training_mode(void **state) {
    GETensor *x = filled(GE_DT_FLOAT, 3), *outputs[4] = {0};
    GEGraph *graph = GEGraphCreate("dropout");
    GEOperator *inputs[] = {GEGraphAddConst(graph, "x", GETensorGetTensorDesc(x), GETensorGetData(x)),
                            GEGraphAddConst(graph, "ratio", &GE_DESC(GE_DT_FLOAT), &(float){0.25f}),
                            GEGraphAddConst(graph, "training", &GE_DESC(GE_DT_BOOL), &(bool){true})};
    GEGraphSetOutputs(graph, GE_OPERATORS(GEGraphAddNode(graph, "OnnxDropout", NULL, inputs, 3, NULL),
                                          GEGraphAddNode(graph, "OnnxDropout", NULL, inputs, 3, NULL)));
    GESession *session = GESessionCreate(NULL);
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_ok(GESessionRunGraph(session, 0, NULL, 0, outputs, COUNT_OF(outputs)));
    Array y = array_from_tensor(outputs[0]), mask = array_from_tensor(outputs[1]);
    size_t kept = 0;
    for (size_t i = 0; i < COUNT; i++) {
        assert_true(y.values[i] == 4 * mask.values[i]);
        kept += mask.values[i] != 0;
    }
    assert_share(kept, 0.75);
    assert_false(are_equal(outputs[0], outputs[2]));

    array_free(&y);
    array_free(&mask);
    for (size_t i = 0; i < COUNT_OF(outputs); i++) GETensorDestroy(outputs[i]);
    GETensorDestroy(x);
    GESessionDestroy(session);
    GEGraphDestroy(graph);
}

static void empty_like_input(const Case *test, const Array *inputs, Array *outputs) {
    outputs[0] = array_new(inputs[0].dtype, inputs[0].shape);
}

static void edges_and_bad_arguments(void **state) {
    CHECK_CASES({"OnnxRandomNormalLike", {FED(GE_DT_FLOAT, 2, 0)}, .reference = empty_like_input},
                {"OnnxRandomNormalLike", {FED(GE_DT_INT32, 2)}, .error = "float type, got int32"},
                {"OnnxRandomUniform", .attrs = GE_ATTRS(GE_INTS("shape", 2, -1)), .error = "[2,-1] is not a shape"},
                {"OnnxMultinomial", {FED(GE_DT_FLOAT, 2, 0)}, .error = "[batch, classes]"},
                {"OnnxDropout",
                 {FED(GE_DT_FLOAT, 2), CONST_SCALAR(GE_DT_FLOAT, 1), CONST_SCALAR(GE_DT_BOOL, true)},
                 .error = "below 1"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_their_distributions),
        cmocka_unit_test(a_seed_repeats_at_every_run_and_thread_count),
        cmocka_unit_test(dropout_in_training_mode),
        cmocka_unit_test(edges_and_bad_arguments),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
