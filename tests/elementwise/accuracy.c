/* The inline float32 functions, across every exponent, against libm in long double. */
#include "harness.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { COUNT = 1 << 16 };
static Real sweep[COUNT];

static void fill_sweep(void) {
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t bits = i << 16 | (uint32_t)random_integer(0, 0xFFFF);
        float value;
        memcpy(&value, &bits, sizeof value);
        sweep[i] = value;
    }
}

typedef struct {
    const char *type;
    Real (*function)(Real);
} Function;

static void apply(const Case *test, const Array *inputs, Array *outputs) {
    const Array *x = inputs[1].values ? &inputs[1] : inputs;
    outputs[0] = array_new(GE_DT_FLOAT, x->shape);
    for (size_t i = 0; i < x->count; i++)
        outputs->values[i] =
            ((const Function *)test->user)->function(x->values[i]) * (x == inputs ? 1 : inputs->values[0]);
}

static Real sigmoid(Real x) { return 1 / (1 + expl(-x)); }

static void within_four_ulp(void **state) {
    static const Function functions[] = {{"Exp", expl}, {"Log", logl},   {"Log1p", log1pl},
                                         {"Erf", erfl}, {"Tanh", tanhl}, {"Sigmoid", sigmoid}};
    fill_sweep();
    for (const Function *each = functions; each < functions + COUNT_OF(functions); each++)
        CHECK_CASES({each->type,
                     {{GE_DESC(GE_DT_FLOAT, COUNT), .values = sweep}},
                     .reference = apply,
                     .user = each,
                     .tolerance = 4 * FLT_EPSILON,
                     .floor = FLT_MIN});
    CHECK_CASES({"Xlog1py",
                 {CONST_SCALAR(GE_DT_FLOAT, 3), {GE_DESC(GE_DT_FLOAT, COUNT), .values = sweep}},
                 .reference = apply,
                 .user = &functions[2],
                 .tolerance = 1e-6,
                 .floor = FLT_MIN});
}

static float run_on(const char *type, float x) {
    GEGraph *graph = GEGraphCreate("zero");
    GEGraphAddOutput(graph, GEGraphAddNode(graph, type, NULL, GE_OPERATORS(GEGraphAddData(graph, NULL, NULL)), NULL), 0,
                     NULL);
    GESession *session = GESessionCreate(NULL);
    GETensor *input = GETensorCreate(&GE_DESC(GE_DT_FLOAT), &x, sizeof x), *output = NULL;
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_ok(GESessionRunGraph(session, 0, &input, 1, &output, 1));
    float y = *(float *)GETensorGetData(output);
    GETensorDestroy(input);
    GETensorDestroy(output);
    GESessionDestroy(session);
    GEGraphDestroy(graph);
    return y;
}

static void signed_zeros(void **state) {
    for (const char *const *type = (const char *const[]){"Log1p", "Erf", "Tanh", "Sqrt", "Identity", NULL}; *type;
         type++) {
        assert_true(signbit(run_on(*type, -0.0f)));
        assert_false(signbit(run_on(*type, 0.0f)));
    }
    assert_false(signbit(run_on("Relu", -0.0f)));
    assert_true(signbit(run_on("Neg", 0.0f)));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(within_four_ulp), cmocka_unit_test(signed_zeros)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
