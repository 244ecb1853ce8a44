#include "plain.h"

#include <math.h>
#include <string.h>

enum { X, W, R, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES, MAX_HIDDEN = 20 };

/* One batch item in one direction. */
typedef struct {
    const Case *test;
    const Array *inputs;
    int64_t gates, hidden, direction;
    const Real *x;
    Real h[MAX_HIDDEN], c[MAX_HIDDEN];
} Cell;

static int64_t gates_of(const char *type) { return !strcmp(type, "OnnxLSTM") ? 4 : !strcmp(type, "OnnxGRU") ? 3 : 1; }

/* The cases give every alpha as 0.5 and every beta as 0.25. */
static Real activate(const Cell *cell, int64_t slot, Real x) {
    const GEAttr *names = case_attr(cell->test, "activations");
    int64_t each = cell->gates == 1 ? 1 : cell->gates - 1;
    const char *name = names ? names->strings[cell->direction * each + slot] : slot || each == 1 ? "Tanh" : "Sigmoid";
    if (!strcmp(name, "Sigmoid")) return 1 / (1 + expl(-x));
    if (!strcmp(name, "Relu")) return fmaxl(x, 0);
    if (!strcmp(name, "Affine")) return 0.5 * x + 0.25;
    if (!strcmp(name, "LeakyRelu")) return x < 0 ? 0.5 * x : x;
    if (!strcmp(name, "ThresholdedRelu")) return x >= 0.5 ? x : 0;
    if (!strcmp(name, "ScaledTanh")) return 0.5 * tanhl(0.25 * x);
    if (!strcmp(name, "HardSigmoid")) return fminl(fmaxl(0.5 * x + 0.25, 0), 1);
    if (!strcmp(name, "Elu")) return x < 0 ? 0.5 * expm1l(x) : x;
    if (!strcmp(name, "Softsign")) return x / (1 + fabsl(x));
    return !strcmp(name, "Softplus") ? log1pl(expl(x)) : tanhl(x);
}

static Real gate(const Cell *cell, int64_t slot, Real x) {
    Real clip = real_attr(cell->test, "clip", INFINITY);
    return activate(cell, slot, fminl(fmaxl(x, -clip), clip));
}

/* One unit of a gate: v * W + Wb or v * R + Rb. */
static Real linear(const Cell *cell, int weights, const Real *v, int64_t number, int64_t unit) {
    const Array *matrix = &cell->inputs[weights], *bias = &cell->inputs[BIAS];
    int64_t row = number * cell->hidden + unit;
    Real sum = bias->values ? AT(bias, cell->direction, (weights == R) * cell->gates * cell->hidden + row) : 0;
    for (int64_t k = 0; k < matrix->shape.dims[2]; k++) sum += v[k] * AT(matrix, cell->direction, row, k);
    return sum;
}

static Real both(const Cell *cell, int64_t number, int64_t unit) {
    return linear(cell, W, cell->x, number, unit) + linear(cell, R, cell->h, number, unit);
}

static Real peeping_gate(const Cell *cell, int64_t number, int64_t unit, Real c) {
    const Array *peepholes = &cell->inputs[PEEPHOLES];
    return gate(cell, 0,
                both(cell, number, unit) +
                    (peepholes->values ? c * AT(peepholes, cell->direction, number * cell->hidden + unit) : 0));
}

static void advance(Cell *cell) {
    Cell next = *cell;
    Real reset_h[MAX_HIDDEN];
    for (int64_t j = 0; cell->gates == 3 && j < cell->hidden; j++)
        reset_h[j] = gate(cell, 0, both(cell, 1, j)) * cell->h[j];
    for (int64_t j = 0; j < cell->hidden; j++) {
        Real first = peeping_gate(cell, 0, j, cell->c[j]);
        if (cell->gates == 1) {
            next.h[j] = first;
        } else if (cell->gates == 3) {
            Real recurrent = int_attr(cell->test, "linear_before_reset", 0)
                                 ? gate(cell, 0, both(cell, 1, j)) * linear(cell, R, cell->h, 2, j)
                                 : linear(cell, R, reset_h, 2, j);
            next.h[j] = (1 - first) * gate(cell, 1, linear(cell, W, cell->x, 2, j) + recurrent) + first * cell->h[j];
        } else {
            Real forget = int_attr(cell->test, "input_forget", 0) ? 1 - first : peeping_gate(cell, 2, j, cell->c[j]);
            next.c[j] = forget * cell->c[j] + first * gate(cell, 1, both(cell, 3, j));
            next.h[j] = peeping_gate(cell, 1, j, next.c[j]) * activate(cell, 2, next.c[j]);
        }
    }
    *cell = next;
}

static void recurrent(const Case *test, const Array *inputs, Array *outputs) {
    bool is_batch_first = int_attr(test, "layout", 0);
    bool is_reverse = case_attr(test, "direction") && !strcmp(case_attr(test, "direction")->string, "reverse");
    int64_t steps = inputs[X].shape.dims[is_batch_first], batch = inputs[X].shape.dims[!is_batch_first];
    int64_t directions = inputs[R].shape.dims[0], hidden = inputs[R].shape.dims[2], gates = gates_of(test->type);
    outputs[0] = array_new(inputs->dtype, is_batch_first ? GE_SHAPE(batch, steps, directions, hidden)
                                                         : GE_SHAPE(steps, directions, batch, hidden));
    for (int i = 1; i <= 1 + (gates == 4); i++)
        outputs[i] = array_new(inputs->dtype, is_batch_first ? GE_SHAPE(batch, directions, hidden)
                                                             : GE_SHAPE(directions, batch, hidden));

    size_t bytes = (size_t)hidden * sizeof(Real);
    for (int64_t state = 0; state < directions * batch; state++) {
        int64_t d = is_batch_first ? state % directions : state / batch,
                b = is_batch_first ? state / directions : state % batch;
        Cell cell = {test, inputs, gates, hidden, d};
        if (inputs[INITIAL_H].values) memcpy(cell.h, inputs[INITIAL_H].values + state * hidden, bytes);
        if (inputs[INITIAL_C].values) memcpy(cell.c, inputs[INITIAL_C].values + state * hidden, bytes);
        int64_t length = inputs[LENGTHS].values ? (int64_t)inputs[LENGTHS].values[b] : steps;
        for (int64_t i = 0; i < length; i++) {
            int64_t t = is_reverse || d ? length - 1 - i : i;
            cell.x = is_batch_first ? &AT(&inputs[X], b, t, 0) : &AT(&inputs[X], t, b, 0);
            advance(&cell);
            memcpy(is_batch_first ? &AT(outputs, b, t, d, 0) : &AT(outputs, t, d, b, 0), cell.h, bytes);
        }
        memcpy(outputs[1].values + state * hidden, cell.h, bytes);
        if (gates == 4) memcpy(outputs[2].values + state * hidden, cell.c, bytes);
    }
}

#define SMALL(...) ((CaseInput){GE_DESC(F32, __VA_ARGS__), .is_const = random_integer(0, 3), .low = -0.4, .high = 0.4})

static void random_layers(void **state) {
    const char *types[] = {"OnnxRNN", "OnnxGRU", "OnnxLSTM"}, *ways[] = {"forward", "reverse", "bidirectional"};
    const char *known[] = {"Sigmoid",    "Tanh",        "Relu", "Affine",   "LeakyRelu", "ThresholdedRelu",
                           "ScaledTanh", "HardSigmoid", "Elu",  "Softsign", "Softplus"};
    random_seed(6);
    for (int round = 0; round < 90; round++) {
        int64_t gates = gates_of(types[round % 3]), way = round / 3 % 3, directions = 1 + way / 2,
                layout = random_integer(0, 1);
        int64_t steps = random_integer(1, 4), batch = random_integer(1, 3), size = random_integer(1, 9),
                hidden = random_integer(1, MAX_HIDDEN);
        const char *names[6];
        for (size_t i = 0; i < COUNT_OF(names); i++) names[i] = known[random_integer(0, COUNT_OF(known) - 1)];
        GEAttr attrs[8] = {GE_STRING("direction", ways[way]), GE_INT("layout", layout),
                           GE_FLOATS("activation_alpha", 0.5f, 0.5f, 0.5f, 0.5f, 0.5f, 0.5f),
                           GE_FLOATS("activation_beta", 0.25f, 0.25f, 0.25f, 0.25f, 0.25f, 0.25f)},
               *more = attrs + 4;
        if (random_integer(0, 1))
            *more++ = (GEAttr){
                "activations", GE_ATTR_LIST_STRING, (size_t)(directions * (gates - (gates > 1))), {.strings = names}};
        if (random_integer(0, 1)) *more++ = GE_FLOAT("clip", 0.75f);
        if (gates > 1) *more = GE_INT(gates == 3 ? "linear_before_reset" : "input_forget", random_integer(0, 1));

        CaseInput initial = layout ? FED(F32, batch, directions, hidden) : FED(F32, directions, batch, hidden);
        CaseInput optional[] = {SMALL(directions, 2 * gates * hidden),
                                {GE_DESC(GE_DT_INT32, batch), .low = 1, .high = (double)steps},
                                initial,
                                initial,
                                SMALL(directions, 3 * hidden)};
        Case test = {types[round % 3],
                     {layout ? FED(F32, batch, steps, size) : FED(F32, steps, batch, size),
                      SMALL(directions, gates * hidden, size), SMALL(directions, gates * hidden, hidden)},
                     attrs,
                     .reference = recurrent};
        for (int i = 0; i < (gates == 4 ? 5 : 3); i++)
            test.inputs[BIAS + i] = random_integer(0, 1) ? optional[i] : OMITTED;
        check_case(&test);
    }
}

static void long_and_empty_sequences(void **state) {
    CHECK_CASES({"OnnxLSTM", {FED(F32, 1000, 1, 3), SMALL(1, 16, 3), SMALL(1, 16, 4)}, .reference = recurrent},
                {"OnnxGRU", {FED(F32, 0, 2, 3), SMALL(1, 12, 3), SMALL(1, 12, 4)}, .reference = recurrent},
                {"OnnxRNN", {FED(F32, 2, 0, 3), SMALL(1, 4, 3), SMALL(1, 4, 4)}, .reference = recurrent});
}

static void bad_layers(void **state) {
    CaseInput x = FED(F32, 2, 1, 3), w = FED(F32, 1, 4, 3), r = FED(F32, 1, 4, 4);
    GEAttr unknown = {"activations", GE_ATTR_LIST_STRING, 1, {.strings = (const char *[]){"Gelu"}}};
    CHECK_CASES(
        {"OnnxGRU", {x, w, r}, .error = "input W to have shape [1,12,3]"},
        {"OnnxRNN", {x, w, r, FED(F32, 1, 4)}, .error = "input B to have shape [1,8]"},
        {"OnnxRNN", {x, w, r}, GE_ATTRS(GE_INT("hidden_size", 5)), .error = "hidden_size 5"},
        {"OnnxRNN", {x, w, r}, GE_ATTRS(unknown), .error = "unknown activation \"Gelu\""},
        {"OnnxRNN", {x, w, r, OMITTED, CONST_LIST(GE_DT_INT32, 3)}, .error = "3 is out of range: expected 0 to 2"},
        {"OnnxRNN", {x, w, r, OMITTED, CONST_LIST(GE_DT_INT32, -1)}, .error = "-1 is out of range"},
        {"OnnxRNN", {FED(F32, 70000, 0, 3), w, r}, .error = "at most 65536 time steps"});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_layers), cmocka_unit_test(long_and_empty_sequences),
                                       cmocka_unit_test(bad_layers)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
