/* Convolutions with the work that fuses into them, and Winograd's algorithm, against the plain formula. */
#include "reference.h"

#include <math.h>
#include <string.h>

/* A network is a program of letters, each a step on the result so far. Steps take their operands from the case's
 * inputs, in order.
 *   c  the next convolution       * / + -  arithmetic with an operand
 *   r  Relu      6  Relu6         t  Tanh      s  add the network's input
 *   b  add the Tanh of the first convolution */
typedef struct {
    const char *steps;
    Geometry layers[3];
} Network;

static const char *operator_of(char step) {
    static const char *const types[] = {"Conv2D", "Mul", "RealDiv", "Add",   "Sub",
                                        "Add",    "Add", "Relu",    "Relu6", "Tanh"};
    static const char letters[] = "c*/+-sbr6t";
    return types[strchr(letters, step) - letters];
}

static bool takes_operand(char step) { return strchr("c*/+-", step); }

static void build(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    const Network *network = test->user;
    const Geometry *layer = network->layers;
    GEOperator *result = inputs[0], *branch = NULL, *const *operand = inputs + 1;
    for (const char *step = network->steps; *step; step++) {
        GEOperator *op = GEGraphAddOp(graph, operator_of(*step), NULL);
        GEOperator *second = takes_operand(*step) ? *operand++
                             : *step == 's'       ? inputs[0]
                             : *step == 'b'       ? branch
                                                  : NULL;
        const GEPortInfo *ports = GEGetOpInfo(operator_of(*step))->inputs;
        GEOperatorSetInput(op, ports[0].name, result, NULL);
        if (second) GEOperatorSetInput(op, ports[1].name, second, NULL);
        if (*step == 'c') {
            const GEAttr attrs[] = {CONV_ATTRS(layer)};
            for (size_t i = 0; i < COUNT_OF(attrs); i++) GEOperatorSetAttr(op, attrs[i]);
            layer++;
        }
        result = op;
        if (branch) continue;
        branch = GEGraphAddOp(graph, "Tanh", NULL);
        GEOperatorSetInput(branch, "x", result, NULL);
    }
    GEGraphSetOutputs(graph, &result, 1);
}

static Real apply(char step, Real x, Real operand) {
    switch (step) {
    case '*': return x * operand;
    case '/': return x / operand;
    case '-': return x - operand;
    case 'r': return x < 0 ? 0 : x;
    case '6': return x < 0 ? 0 : x > 6 ? 6 : x;
    case 't': return tanhl(x);
    case 'b': return x + tanhl(operand);
    default: return x + operand;
    }
}

static void reference(const Case *test, const Array *inputs, Array *result) {
    const Network *network = test->user;
    const Geometry *layer = network->layers;
    const Array *operand = inputs + 1;
    Array first = array_new(GE_DT_FLOAT, y_desc(layer).shape);
    add_products(layer, FIND_Y, inputs, operand, &first);
    for (const char *step = network->steps; *step; step++) {
        const Array *second = takes_operand(*step) ? operand++ : *step == 's' ? inputs : *step == 'b' ? &first : NULL;
        if (*step == 'c') {
            Array y = array_new(GE_DT_FLOAT, y_desc(layer).shape);
            add_products(layer++, FIND_Y, step == network->steps ? inputs : result, second, &y);
            if (step != network->steps) array_free(result);
            *result = y;
            continue;
        }
        for (size_t i = 0; i < result->count; i++)
            result->values[i] = apply(*step, result->values[i], second ? broadcast_at(second, &result->shape, i) : 0);
    }
    array_free(&first);
}

/* Weights that keep the results near 1, and operands that are constant along all but the channels. */
static Case network_case(const Network *network, size_t max_steps) {
    Case test = {network->steps, {{x_desc(network->layers)}}, .reference = reference, .build = build, .user = network,
                 .floor = 4,     .max_steps = max_steps};
    const Geometry *layer = network->layers - 1;
    CaseInput *operand = test.inputs + 1;
    for (const char *step = network->steps; *step; step++) {
        if (*step == 'c') {
            layer++;
            double range = 1.5 / sqrt((double)(layer->inputs * layer->taps[0] * layer->taps[1]));
            *operand++ = (CaseInput){filter_desc(layer), .is_const = true, .low = -range, .high = range};
        } else if (takes_operand(*step)) {
            int64_t channels = layer->groups * layer->outputs;
            *operand++ = (CaseInput){layer->image_format == GE_FORMAT_NCHW ? GE_DESC(GE_DT_FLOAT, channels, 1, 1)
                                                                           : GE_DESC(GE_DT_FLOAT, channels),
                                     .is_const = true, .low = 0.5, .high = 2};
        }
    }
    return test;
}

static void check_network(Network network, size_t max_steps) {
    Case test = network_case(&network, max_steps);
    check_case(&test);
}

static Geometry channels_last(Geometry g) {
    g.image_format = GE_FORMAT_NHWC;
    return g;
}

static Geometry depthwise(int64_t batch, int64_t channels, int64_t height, int64_t width, int64_t taps,
                          int64_t stride) {
    Geometry g = channels_last(same_geometry(batch, 1, 1, height, width, taps));
    g.groups = channels;
    g.strides[0] = g.strides[1] = stride;
    set_output_sizes(&g);
    return g;
}

static void epilogues_take_no_step(void **state) {
    static const char *const programs[] = {"c*+r", "c+*-/6", "c*+sr", "cs+6", "cs*", "cr*+", "cr6", "c6r", "c*+t"};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        check_network((Network){programs[i], {channels_last(same_geometry(2, 21, 21, 5, 6, i % 2 ? 1 : 3))}}, 1);
        check_network((Network){programs[i], {depthwise(1, 70, 5, 4, 3, 1)}}, 1);
        check_network((Network){programs[i], {channels_last(same_geometry(2, 3, 3, 6, 13, i % 2 ? 1 : 3))}}, 1);
    }
}

static void layout_carries_between_convolutions(void **state) {
    Geometry g = same_geometry(1, 6, 6, 7, 5, 3);
    check_network((Network){"c*+rc*+tc+", {g, g, g}}, 5); /* three convolutions between two permutations */
}

static void tails_cover_each_element_once(void **state) {
    check_network((Network){"ct", {channels_last(same_geometry(1, 300, 200, 3, 5, 1))}}, 1);
    check_network((Network){"ct", {channels_last(same_geometry(2, 24, 24, 21, 18, 3))}}, 1);
    check_network((Network){"ct", {channels_last(same_geometry(1, 40, 130, 9, 10, 3))}}, 1);
}

static Geometry pointwise_after(const Geometry *g, int64_t outputs) {
    return channels_last(same_geometry(g->batch, g->groups * g->outputs, outputs, g->y[0], g->y[1], 1));
}

static void depthwise_chains_with_its_neighbours(void **state) {
    Geometry middle = depthwise(1, 72, 40, 33, 3, 1);
    Network block = {"c*+6c*+6c+s",
                     {channels_last(same_geometry(1, 5, 72, 40, 33, 1)), middle, pointwise_after(&middle, 5)}};
    check_network(block, 1);

    random_seed(3);
    for (int i = 0; i < 16; i++) {
        Geometry first = channels_last(same_geometry(random_integer(1, 2), 3, random_integer(2, 150),
                                                     random_integer(30, 60), random_integer(10, 40), i % 3 + 1));
        first.strides[1] = first.taps[0] == 3 ? 2 : 1;
        first.before[0] = i % 4 ? 0 : 9; /* lines that lie wholly in the padding */
        set_output_sizes(&first);
        middle =
            depthwise(first.batch, first.outputs, first.y[0], first.y[1], random_integer(1, 5), random_integer(1, 2));
        middle.dilations[0] = random_integer(1, 2);
        middle.before[0] = random_integer(0, 12), middle.after[0] = random_integer(0, 12);
        set_output_sizes(&middle);
        Geometry last = pointwise_after(&middle, random_integer(1, 20));
        check_network(i % 5 ? (Network){"c+rc+ct", {first, middle, last}} : (Network){"c+rc", {middle, last}}, 0);
    }
}

static void lone_depthwise_keeps_its_channels_first(void **state) {
    random_seed(4);
    for (int i = 0; i < 12; i++) {
        int64_t channels = i % 3 ? 2 : 67, height = random_integer(40, i % 3 ? 150 : 44);
        Geometry g = depthwise(random_integer(1, 2), channels, height, random_integer(70, 90),
                               random_integer(1, i % 3 ? 9 : 3), 1);
        g.image_format = GE_FORMAT_NCHW;
        g.dilations[1] = random_integer(1, 3);
        g.before[0] = random_integer(0, 9), g.after[1] = random_integer(0, 20);
        set_output_sizes(&g);
        check_network((Network){i % 2 ? "c" : "c*+6", {g}}, 1);
    }
}

static void infinite_scale_is_not_folded(void **state) {
    Network network = {"c*", {channels_last(same_geometry(1, 5, 2, 3, 3, 1))}};
    Case test = network_case(&network, 0);
    test.inputs[2].values = REALS(INFINITY, 2);
    check_case(&test);
}

static void winograd(void **state) {
    random_seed(1);
    for (int i = 0; i < 14; i++) {
        Geometry g =
            same_geometry(random_integer(1, 2), 0, 0, random_integer(5, 22), random_integer(5, 22), i % 5 == 2 ? 5 : 3);
        g.groups = i % 4 ? 1 : 2;
        g.inputs = random_integer(14, i % 3 ? 40 : 150), g.outputs = random_integer(14, i % 3 == 1 ? 140 : 40);
        for (int axis = 0; axis < 2; axis++)
            g.before[axis] = random_integer(0, 4), g.after[axis] = random_integer(0, 2);
        set_output_sizes(&g);
        check_network((Network){i % 2 ? "c" : "c*+r", {channels_last(g)}}, 1);
    }
    check_network((Network){"c+s6", {channels_last(same_geometry(1, 16, 16, 47, 45, 3))}}, 1);
}

static void wide_and_deep_layers(void **state) {
    Geometry strided = channels_last(same_geometry(1, 70, 140, 21, 23, 3));
    strided.strides[0] = strided.strides[1] = 2;
    set_output_sizes(&strided);
    check_network((Network){"c*+r", {strided}}, 1);
    check_network((Network){"c+r", {channels_last(same_geometry(1, 530, 130, 11, 10, 1))}}, 1);
}

/* The residual is not an input here, so the result can take its memory. */
static void residual_between_layers(void **state) {
    static const int64_t sizes[][2] = {{7, 1}, {20, 3}, {200, 1}, {520, 1}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        Geometry widen = channels_last(same_geometry(1, 2, sizes[i][0], 10, 11, 1));
        Geometry keep = channels_last(same_geometry(1, sizes[i][0], sizes[i][0], 10, 11, sizes[i][1]));
        check_network((Network){"ccbrc", {widen, keep, pointwise_after(&keep, 3)}}, 0);
    }
}

/* They must reach exactly the outputs that the plain formula takes them to. */
static void winograd_keeps_nan_and_infinity_in_place(void **state) {
    enum { SIZE = 24, CHANNELS = 32, COUNT = SIZE * SIZE * CHANNELS };
    static Real values[COUNT];
    random_seed(2);
    for (size_t i = 0; i < COUNT; i++) values[i] = (float)random_real(-1, 1);
    for (int i = 0; i < 9; i++) values[random_integer(0, COUNT - 1)] = REALS(NAN, INFINITY, -INFINITY)[i % 3];
    Network network = {"c+r", {channels_last(same_geometry(1, CHANNELS, CHANNELS, SIZE, SIZE, 3))}};
    Case test = network_case(&network, 1);
    test.inputs[0].values = values;
    check_case(&test);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(epilogues_take_no_step),
        cmocka_unit_test(layout_carries_between_convolutions),
        cmocka_unit_test(tails_cover_each_element_once),
        cmocka_unit_test(depthwise_chains_with_its_neighbours),
        cmocka_unit_test(lone_depthwise_keeps_its_channels_first),
        cmocka_unit_test(infinite_scale_is_not_folded),
        cmocka_unit_test(winograd),
        cmocka_unit_test(wide_and_deep_layers),
        cmocka_unit_test(residual_between_layers),
        cmocka_unit_test(winograd_keeps_nan_and_infinity_in_place),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
