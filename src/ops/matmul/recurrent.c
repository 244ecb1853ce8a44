/* ONNX's recurrent layers, unrolled in time. One product covers the inputs of all steps. */
#include "ops/matmul/compose.h"
#include "ops/movement/positions.h"

#include <strings.h>

enum { X, W, R, BIAS, LENGTHS, INITIAL_HIDDEN, INITIAL_CELL, PEEPHOLES };

/* The variant is the number of gates. */
enum { RNN = 1, GRU = 3, LSTM = 4 };
enum { MAX_STEPS = 1 << 16, MAX_ACTIVATIONS = 3 };

typedef struct {
    const char *name;
    int parameters;
    float alpha, beta;
    const char *alpha_attr; /* of the operator of that name */
} Activation;

enum { SIGMOID, TANH, AFFINE, THRESHOLDED_RELU, SCALED_TANH };
static const Activation known_activations[] = {
    [SIGMOID] = {"Sigmoid"},
    [TANH] = {"Tanh"},
    [AFFINE] = {"Affine", 2, 1, 0},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1},
    [SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    {"Relu"},
    {"LeakyRelu", 1, 0.01f, 0, "negative_slope"},
    {"HardSigmoid", 2, 0.2f, 0.5f, "alpha"},
    {"Elu", 1, 1, 0, "alpha"},
    {"Softsign"},
    {"Softplus"},
};

/* One direction. Gates are the outermost axis of what a step computes, so that each is a view. */
typedef struct {
    GEContext *context;
    int64_t gates, steps, batch, hidden;
    GEValue *lengths; /* checked; NULL if every sequence has all steps */
    const Activation *activations;
    GEValue *inputs;         /* [steps, gates, batch, hidden]: X * W, with the biases that can be added ahead */
    GEValue *weights;        /* [gates, hidden, hidden]: R, transposed */
    GEValue *candidate_bias; /* of a GRU's last gate */
    GEValue *peepholes;      /* [3, 1, hidden] */
    GEValue *h, *c;          /* [1, batch, hidden] */
} Layer;

static size_t activation_count(const GEContext *context) {
    return variant_of(context) == LSTM ? 3 : variant_of(context) == GRU ? 2 : 1;
}

static GEStatus find_activation(const GEContext *context, const char *name, size_t *out_kind) {
    for (*out_kind = 0; *out_kind < COUNT_OF(known_activations); ++*out_kind)
        if (!strcasecmp(name, known_activations[*out_kind].name)) return GE_SUCCESS;
    return GEContextFail(context, "unknown activation \"%s\"", name), GE_PARAM_INVALID;
}

/* Each activation takes as many values from the two lists as it has parameters. */
static GEStatus read_activations(const GEContext *context, size_t directions, Activation *out_activations) {
    size_t each = activation_count(context), alphas_left, betas_left;
    const GEAttr *names = GEContextGetAttr(context, "activations");
    const float *alphas = GEContextGetListFloat(context, "activation_alpha", &alphas_left);
    const float *betas = GEContextGetListFloat(context, "activation_beta", &betas_left);
    REQUIRE(context, !names || names->count >= each * directions, "expected %zu activations, got %zu",
            each * directions, names->count);
    for (size_t i = 0; i < each * directions; i++) {
        size_t kind = each > 1 && i % each == 0 ? SIGMOID : TANH;
        if (names) TRY(find_activation(context, names->strings[i], &kind));
        Activation *activation = &out_activations[i];
        *activation = known_activations[kind];
        if (activation->parameters >= 1 && alphas_left) activation->alpha = *alphas++, alphas_left--;
        if (activation->parameters == 2 && betas_left) activation->beta = *betas++, betas_left--;
    }
    return GE_SUCCESS;
}

static GEValue *add_activation(GEContext *context, const Activation *activation, GEValue *x) {
    if (!x) return NULL;
    if (activation->name == known_activations[AFFINE].name)
        return GE_APPLY(context, "Add", add_scaled(context, x, activation->alpha),
                        add_scalar_like(context, x, activation->beta));
    if (activation->name == known_activations[THRESHOLDED_RELU].name)
        return GE_APPLY(context, "SelectV2",
                        GE_APPLY(context, "Less", x, add_scalar_like(context, x, activation->alpha)),
                        add_scalar_like(context, x, 0), x);
    if (activation->name == known_activations[SCALED_TANH].name)
        return add_scaled(context, GE_APPLY(context, "Tanh", add_scaled(context, x, activation->beta)),
                          activation->alpha);
    GEAttr attrs[3] = {{0}};
    if (activation->parameters >= 1) attrs[0] = GE_FLOAT(activation->alpha_attr, activation->alpha);
    if (activation->parameters == 2) attrs[1] = GE_FLOAT("beta", activation->beta);
    return GEContextAddOp(context, activation->name, &x, 1, attrs);
}

static GEValue *add_gate(const Layer *layer, size_t activation, GEValue *x) {
    GEContext *context = layer->context;
    if (x && GEContextIsAttrSet(context, "clip")) {
        float clip = GEContextGetFloat(context, "clip");
        x = GE_APPLY(context, "ClipByValue", x, add_scalar_like(context, x, -clip), add_scalar_like(context, x, clip));
    }
    return add_activation(context, &layer->activations[activation], x);
}

/* Items [start, start + count) of the outermost axis. */
static GEValue *add_items(GEContext *context, GEValue *x, int64_t start, int64_t count) {
    if (!x) return NULL;
    GEShape shape = *x->shape;
    shape.dims[0] = count;
    return add_view(context, x, &shape, (size_t)start * shape_product(&shape, 1, shape.rank));
}

static GEValue *add_recurrence(const Layer *layer, GEValue *h, int64_t first_gate, int64_t count) {
    return add_matmul(layer->context, h, add_items(layer->context, layer->weights, first_gate, count));
}

static void step_rnn(Layer *layer, GEValue *inputs) {
    layer->h = add_gate(layer, 0, GE_APPLY(layer->context, "Add", add_recurrence(layer, layer->h, 0, 1), inputs));
}

static void step_gru(Layer *layer, GEValue *inputs) {
    GEContext *context = layer->context;
    GEValue *gates = add_gate(
        layer, 0, GE_APPLY(context, "Add", add_recurrence(layer, layer->h, 0, 2), add_items(context, inputs, 0, 2)));
    GEValue *update = add_items(context, gates, 0, 1), *reset = add_items(context, gates, 1, 1);

    bool resets_last = GEContextGetInt(context, "linear_before_reset");
    GEValue *candidate =
        add_recurrence(layer, resets_last ? layer->h : GE_APPLY(context, "Mul", reset, layer->h), 2, 1);
    if (layer->candidate_bias) candidate = GE_APPLY(context, "Add", candidate, layer->candidate_bias);
    if (resets_last) candidate = GE_APPLY(context, "Mul", candidate, reset);
    candidate = add_gate(layer, 1, GE_APPLY(context, "Add", candidate, add_items(context, inputs, 2, 1)));
    GEValue *kept = GE_APPLY(context, "Mul", update, GE_APPLY(context, "Sub", layer->h, candidate));
    layer->h = GE_APPLY(context, "Add", candidate, kept);
}

static GEValue *add_lstm_gate(const Layer *layer, GEValue *sums, int64_t gate) {
    GEContext *context = layer->context;
    GEValue *x = add_items(context, sums, gate, 1);
    if (layer->peepholes)
        x = GE_APPLY(context, "Add", x,
                     GE_APPLY(context, "Mul", add_items(context, layer->peepholes, gate, 1), layer->c));
    return add_gate(layer, 0, x);
}

static void step_lstm(Layer *layer, GEValue *inputs) {
    enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE };
    GEContext *context = layer->context;
    GEValue *sums = GE_APPLY(context, "Add", add_recurrence(layer, layer->h, 0, LSTM), inputs);
    GEValue *admit = add_lstm_gate(layer, sums, INPUT_GATE);
    GEValue *keep = admit && GEContextGetInt(context, "input_forget")
                        ? GE_APPLY(context, "Sub", add_scalar_like(context, admit, 1), admit)
                        : add_lstm_gate(layer, sums, FORGET_GATE);
    GEValue *candidate = add_gate(layer, 1, add_items(context, sums, CELL_GATE, 1));
    layer->c =
        GE_APPLY(context, "Add", GE_APPLY(context, "Mul", keep, layer->c), GE_APPLY(context, "Mul", admit, candidate));
    layer->h = GE_APPLY(context, "Mul", add_lstm_gate(layer, sums, OUTPUT_GATE),
                        add_activation(context, &layer->activations[2], layer->c));
}

static bool is_batch_first(const GEContext *context) { return GEContextGetInt(context, "layout"); }

/* Between the layout of the node and [steps or directions, batch, size]. */
static GEValue *add_layout_change(GEContext *context, GEValue *x) {
    return is_batch_first(context) ? PERMUTE(context, x, 1, 0, 2) : x;
}

static GEValue *add_parameter(GEContext *context, size_t position, int64_t direction, const GEShape *shape) {
    if (!input(context, position)) return NULL;
    return add_reshape(context, add_widened(context, add_items(context, input(context, position), direction, 1)),
                       shape);
}

static GEValue *add_initial_state(const Layer *layer, size_t position, int64_t direction) {
    GEContext *context = layer->context;
    GEValue *state = input(context, position);
    if (state) return add_items(context, add_widened(context, add_layout_change(context, state)), direction, 1);
    return add_zeros(context, compute_dtype(input(context, X)->dtype), &GE_SHAPE(1, layer->batch, layer->hidden));
}

static void prepare_direction(Layer *layer, int64_t direction) {
    GEContext *context = layer->context;
    int64_t gates = layer->gates, hidden = layer->hidden, width = gates * hidden;
    GEValue *weights = add_parameter(context, W, direction, &GE_SHAPE(width, dim_of(input(context, X), 2)));
    GEValue *inputs =
        add_matmul(context, add_layout_change(context, input(context, X)), add_transposed(context, weights));
    if (input(context, BIAS)) {
        GEValue *biases = add_parameter(context, BIAS, direction, &GE_SHAPE(2 * width));
        GEValue *recurrent = add_items(context, biases, width, width);
        if (gates == GRU) {
            layer->candidate_bias = add_items(context, recurrent, 2 * hidden, hidden);
            GEValue *zeros = add_zeros(context, compute_dtype(input(context, X)->dtype), &GE_SHAPE(hidden));
            recurrent = add_concat(context, GE_VALUES(add_items(context, recurrent, 0, 2 * hidden), zeros), 0);
        }
        inputs =
            GE_APPLY(context, "Add", inputs, GE_APPLY(context, "Add", add_items(context, biases, 0, width), recurrent));
    }
    layer->inputs = PERMUTE(context, RESHAPE(context, inputs, layer->steps, layer->batch, gates, hidden), 0, 2, 1, 3);
    layer->weights = add_transposed(context, add_parameter(context, R, direction, &GE_SHAPE(gates, hidden, hidden)));
    layer->peepholes = add_parameter(context, PEEPHOLES, direction, &GE_SHAPE(3, 1, hidden));
    layer->h = add_initial_state(layer, INITIAL_HIDDEN, direction);
    layer->c = gates == LSTM ? add_initial_state(layer, INITIAL_CELL, direction) : NULL;
}

/* Gives the step's output. Past the end of its sequence, a batch item keeps its state and gives zeros. */
static GEValue *add_step(Layer *layer, int64_t step) {
    GEContext *context = layer->context;
    GEValue *h = layer->h, *c = layer->c, *lengths = layer->lengths;
    GEValue *inputs =
        RESHAPE(context, add_items(context, layer->inputs, step, 1), layer->gates, layer->batch, layer->hidden);
    (layer->gates == LSTM ? step_lstm : layer->gates == GRU ? step_gru : step_rnn)(layer, inputs);
    if (!lengths || !layer->h) return layer->h;

    GEValue *is_active = GE_APPLY(context, "Less", add_scalar_like(context, lengths, (double)step),
                                  RESHAPE(context, lengths, layer->batch, 1));
    GEValue *output = GE_APPLY(context, "SelectV2", is_active, layer->h, add_scalar_like(context, layer->h, 0));
    layer->h = GE_APPLY(context, "SelectV2", is_active, layer->h, h);
    if (c) layer->c = GE_APPLY(context, "SelectV2", is_active, layer->c, c);
    return output;
}

static GEStatus measure_layer(GEContext *context, int64_t directions, Layer *out_layer) {
    const GEValue *x = input(context, X), *r = input(context, R);
    REQUIRE(context, x->shape->rank == 3 && r->shape->rank == 3, "expected X and R to have 3 axes, got %s and %s",
            SHAPE_TEXT(x->shape), SHAPE_TEXT(r->shape));
    int64_t gates = variant_of(context), hidden = dim_of(r, 2);
    int64_t steps = dim_of(x, is_batch_first(context)), batch = dim_of(x, !is_batch_first(context));
    REQUIRE(context, steps <= MAX_STEPS, "expected at most %d time steps, got %lld", MAX_STEPS, (long long)steps);
    REQUIRE(context,
            hidden <= INT32_MAX &&
                (!GEContextIsAttrSet(context, "hidden_size") || GEContextGetInt(context, "hidden_size") == hidden),
            "hidden_size %lld does not fit R of shape %s", (long long)GEContextGetInt(context, "hidden_size"),
            SHAPE_TEXT(r->shape));

    GEShape state = is_batch_first(context) ? GE_SHAPE(batch, directions, hidden) : GE_SHAPE(directions, batch, hidden);
    TRY(require_shape(context, W, &GE_SHAPE(directions, gates * hidden, dim_of(x, 2))));
    TRY(require_shape(context, R, &GE_SHAPE(directions, gates * hidden, hidden)));
    TRY(require_shape(context, BIAS, &GE_SHAPE(directions, 2 * gates * hidden)));
    TRY(require_shape(context, LENGTHS, &GE_SHAPE(batch)));
    TRY(require_shape(context, INITIAL_HIDDEN, &state));
    TRY(require_shape(context, INITIAL_CELL, &state));
    TRY(require_shape(context, PEEPHOLES, &GE_SHAPE(directions, 3 * hidden)));
    for (size_t position = W; position <= PEEPHOLES; position++)
        if (input(context, position))
            TRY(position == LENGTHS ? require_dtype(context, position, GE_DTYPES_INDEX)
                                    : require_same_dtype(context, position, X));
    *out_layer = (Layer){context, gates, steps, batch, hidden};
    if (input(context, LENGTHS))
        out_layer->lengths = add_checked_indices(context, input(context, LENGTHS), steps + 1, 1, false);
    return context->ir->status;
}

static GEStatus expand_recurrent(GEContext *context) {
    enum { FORWARD, REVERSE, BIDIRECTIONAL };
    int way;
    TRY(attr_choice(context, "direction", CHOICES("forward", "reverse", "bidirectional"), &way));
    size_t directions = way == BIDIRECTIONAL ? 2 : 1;
    Layer layer;
    Activation activations[2 * MAX_ACTIVATIONS];
    TRY(measure_layer(context, (int64_t)directions, &layer));
    TRY(read_activations(context, directions, activations));

    size_t steps = (size_t)layer.steps;
    GEValue *last_h[2], *last_c[2], **outputs = ARENA_NEW(&context->ir->arena, GEValue *, steps * directions + 1);
    if (!outputs) return GE_MEMALLOC_FAILED;
    for (size_t direction = 0; direction < directions; direction++) {
        layer.activations = activations + direction * activation_count(context);
        prepare_direction(&layer, (int64_t)direction);
        for (size_t i = 0; i < steps; i++) {
            size_t step = way == REVERSE || direction ? steps - 1 - i : i;
            outputs[step * directions + direction] = add_step(&layer, (int64_t)step);
            TRY_ADDED(context);
        }
        last_h[direction] = layer.h;
        last_c[direction] = layer.c;
    }

    GEValue *y = steps ? add_concat(context, outputs, steps * directions, 0) : add_items(context, layer.h, 0, 0);
    y = RESHAPE(context, y, layer.steps, (int64_t)directions, layer.batch, layer.hidden);
    TRY(set_output_in_input_dtype(context, 0, is_batch_first(context) ? PERMUTE(context, y, 2, 0, 1, 3) : y));
    TRY(set_output_in_input_dtype(context, 1, add_layout_change(context, add_concat(context, last_h, directions, 0))));
    if (layer.gates != LSTM) return GE_SUCCESS;
    return set_output_in_input_dtype(context, 2,
                                     add_layout_change(context, add_concat(context, last_c, directions, 0)));
}

#define RECURRENT_INPUTS "X, W, R, B?, sequence_lens?, initial_h?"
#define RECURRENT_ATTRS                                                                                                \
    "activation_alpha: ListFloat?, activation_beta: ListFloat?, activations: ListString?, clip: Float?, "              \
    "direction: String = \"forward\", hidden_size: Int?, layout: Int = 0"

const GEOpDef recurrent_ops[] = {
    GE_OP_DEF("OnnxRNN", .summary = "ONNX RNN: a simple recurrent layer, of up to 65536 time steps.",
              .inputs = RECURRENT_INPUTS, .outputs = "Y, Y_h", .attrs = RECURRENT_ATTRS, .dtypes = GE_DTYPES_FLOAT,
              .variant = RNN, .expand = expand_recurrent),
    GE_OP_DEF("OnnxGRU", .summary = "ONNX GRU: a gated recurrent layer, of up to 65536 time steps.",
              .inputs = RECURRENT_INPUTS, .outputs = "Y, Y_h",
              .attrs = RECURRENT_ATTRS ", linear_before_reset: Int = 0", .dtypes = GE_DTYPES_FLOAT, .variant = GRU,
              .expand = expand_recurrent),
    GE_OP_DEF("OnnxLSTM", .summary = "ONNX LSTM: a long short-term memory layer, of up to 65536 time steps.",
              .inputs = RECURRENT_INPUTS ", initial_c?, P?", .outputs = "Y, Y_h, Y_c",
              .attrs = RECURRENT_ATTRS ", input_forget: Int = 0", .dtypes = GE_DTYPES_FLOAT, .variant = LSTM,
              .expand = expand_recurrent),
    {0},
};
