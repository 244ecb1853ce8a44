#include "differences.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { FORWARD, BACKWARD, MOST_PROBES = 24 };

typedef struct {
    const Case *test;
    bool is_linear, is_double; /* is_double: every fed floating-point input is */
    GESession *session;
    Array arrays[MAX_CASE_PORTS];
    GEFormat formats[MAX_CASE_PORTS];
    GEOperator *variables[MAX_CASE_PORTS];
    size_t fed_count, variable_count, fed_position[MAX_CASE_PORTS]; /* of each variable */
} Check;

void set_result(GEGraph *graph, GEOperator *result) {
    GEGraphAddNode(graph, "Identity", "result", GE_OPERATORS(result), NULL);
}

static bool is_real(GEDataType dtype) { return GE_DTYPE(dtype) & GE_DTYPES_FLOAT; }

static Array make_values(const CaseInput *input) {
    Array array = array_new(input->desc.dtype, input->desc.shape);
    bool has_range = input->low || input->high;
    double low = has_range ? input->low : -2, high = has_range ? input->high : 2;
    for (size_t i = 0; i < array.count; i++) {
        Real value = is_real(array.dtype) ? random_real(low, high) : (Real)random_integer((int64_t)low, (int64_t)high);
        array.values[i] = round_to_dtype(array.dtype, input->values ? input->values[i] : value);
    }
    return array;
}

static GEOperator *add_input(Check *check, GEGraph *graph, const CaseInput *input) {
    if (input->is_omitted) return NULL;
    Array array = make_values(input);
    if (input->is_const) {
        GETensor *tensor = array_to_tensor(&array, input->desc.format);
        GEOperator *constant = GEGraphAddConst(graph, NULL, &input->desc, GETensorGetData(tensor));
        GETensorDestroy(tensor);
        array_free(&array);
        return constant;
    }
    GEOperator *data = GEGraphAddData(graph, NULL, NULL);
    if (is_real(array.dtype)) {
        check->is_double &= array.dtype == GE_DT_DOUBLE;
        check->fed_position[check->variable_count] = check->fed_count;
        check->variables[check->variable_count++] = data;
    }
    check->arrays[check->fed_count] = array;
    check->formats[check->fed_count++] = input->desc.format;
    return data;
}

/* Each element is weighted by the sine of its number, so the weights need no shape. */
static GEOperator *add_weighted_sum(GEGraph *graph, GEOperator *op, size_t output) {
    GEOperator *y = GEGraphAddNode(graph, "Cast", NULL, NULL, 0, GE_ATTRS(GE_INT("dst_type", GE_DT_DOUBLE)));
    GEOperatorSetInputByIndex(y, 0, 0, op, output);
    GEOperator *axis = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT32), &(int32_t){0});
    GEOperator *all = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT32, 1), &(int32_t){-1});
    y = GEGraphAddNode(graph, "Reshape", NULL, GE_OPERATORS(y, all), NULL);
    GEOperator *weights = GEGraphAddNode(graph, "OnesLike", NULL, GE_OPERATORS(y), NULL);
    weights = GEGraphAddNode(graph, "Cumsum", NULL, GE_OPERATORS(weights, axis), NULL);
    weights = GEGraphAddNode(graph, "Adds", NULL, GE_OPERATORS(weights), GE_ATTRS(GE_FLOAT("value", (float)output)));
    weights = GEGraphAddNode(graph, "Sin", NULL, GE_OPERATORS(weights), NULL);
    y = GEGraphAddNode(graph, "Mul", NULL, GE_OPERATORS(y, weights), NULL);
    return GEGraphAddNode(graph, "ReduceSum", NULL, GE_OPERATORS(y, axis), NULL);
}

static GEOperator *add_loss(Check *check, GEGraph *graph) {
    const Case *test = check->test;
    GEOperator *inputs[MAX_CASE_PORTS];
    size_t count = 0;
    for (; test->inputs[count].desc.shape.rank || test->inputs[count].desc.format; count++)
        inputs[count] = add_input(check, graph, &test->inputs[count]);
    if (test->build) test->build(test, graph, inputs);
    GEOperator *op = test->build ? GEGraphFindOpByName(graph, "result")
                                 : GEGraphAddNode(graph, test->type, "result", inputs, count, test->attrs);
    assert_ok(GEGraphGetStatus(graph));
    if (test->dynamic_outputs)
        GEOperatorCreateDynamicOutput(op, GEGetOpInfo(test->type)->outputs->name, test->dynamic_outputs);
    /* The last of several outputs is left out, so its gradient is zero. */
    GEOperator *loss = add_weighted_sum(graph, op, 0);
    for (size_t i = 1; i + 1 < test->dynamic_outputs; i++)
        loss = GEGraphAddNode(graph, "Add", NULL, GE_OPERATORS(loss, add_weighted_sum(graph, op, i)), NULL);
    return loss;
}

static GEStatus run(const Check *check, uint32_t graph, GETensor **outputs, size_t count) {
    GETensor *fed[MAX_CASE_PORTS];
    for (size_t i = 0; i < check->fed_count; i++) {
        Array array = check->arrays[i];
        if (graph == FORWARD && !check->is_linear && is_real(array.dtype)) array.dtype = GE_DT_DOUBLE;
        fed[i] = array_to_tensor(&array, check->formats[i]);
    }
    GEStatus status = GESessionRunGraph(check->session, graph, fed, check->fed_count, outputs, count);
    for (size_t i = 0; i < check->fed_count; i++) GETensorDestroy(fed[i]);
    return status;
}

/* `element` is one of the fed values. */
static double loss_after_step(const Check *check, Real *element, double step) {
    Real before = *element;
    GETensor *loss = NULL;
    *element += step;
    assert_ok(run(check, FORWARD, &loss, 1));
    *element = before;
    double result = *(double *)GETensorGetData(loss);
    GETensorDestroy(loss);
    return result;
}

static void compare(const Check *check, size_t position, const GETensor *gradient) {
    const Array *x = &check->arrays[position];
    Array got = array_from_tensor(gradient);
    assert_int_equal(got.dtype, x->dtype);
    assert_true(GEShapeEqual(&got.shape, &x->shape));
    double step = check->is_linear ? 16 : 0x1p-20, tolerance = check->is_double ? 1e-6 : 1e-4;
    for (size_t probe = 0; probe < x->count && probe < MOST_PROBES; probe++) {
        size_t i = x->count <= MOST_PROBES ? probe : (size_t)random_integer(0, (int64_t)x->count - 1);
        double rise = loss_after_step(check, &x->values[i], step) - loss_after_step(check, &x->values[i], -step);
        double want = rise / (2 * step);
        if (!(fabs((double)got.values[i] - want) <= tolerance * fmax(1, fabs(want))))
            fail_msg("%s: the gradient of element %zu of fed input %zu %s is %.9Lg, but differences give %.9g",
                     check->test->type, i, position, GEShapeToString(&x->shape).text, got.values[i], want);
    }
    array_free(&got);
}

void check_gradients(const Case *test, bool is_linear) {
    Check check = {test, is_linear, true, GESessionCreate(NULL)};
    GEGraph *graph = GEGraphCreate(test->type);
    GEOperator *loss = add_loss(&check, graph), *gradients[MAX_CASE_PORTS];
    GEGraphSetOutputs(graph, &loss, 1);
    assert_ok(GESessionAddGraph(check.session, FORWARD, graph, NULL));
    assert_ok(GEGraphAddGradients(graph, loss, check.variables, check.variable_count, gradients));
    GEGraphSetOutputs(graph, gradients, check.variable_count);
    assert_ok(GESessionAddGraph(check.session, BACKWARD, graph, NULL));
    GEGraphDestroy(graph);

    GETensor *results[MAX_CASE_PORTS] = {0};
    GEStatus status = run(&check, BACKWARD, results, check.variable_count);
    if (test->error)
        assert_fails(status, test->error);
    else
        assert_ok(status);
    for (size_t i = 0; !status && i < check.variable_count; i++) compare(&check, check.fed_position[i], results[i]);
    for (size_t i = 0; i < check.fed_count; i++) array_free(&check.arrays[i]), GETensorDestroy(results[i]);
    GESessionDestroy(check.session);
}
