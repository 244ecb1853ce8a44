/* Graphs as exporters write them. One script both builds a graph and computes its reference. */
#include "plain.h"

#include <math.h>

typedef enum { END, MATMUL, ADD, MUL, DIV, RELU, RELU6, TANH, IS_NAN, SELECT, SOFTMAX, RESHAPE, PERMUTE, SLICE } Kind;

/* An operand is an input's position, or RESULT(n) for that of step n. The last step is the output. */
typedef struct {
    Kind kind;
    int operands[3];
    GEShape list; /* a shape, a permutation, or the start and the count of a slice of the last axis */
} Step;

enum { MAX_SCRIPT = 24, PREVIOUS = -1 };
#define RESULT(step) (MAX_CASE_PORTS + (step))
#define SCRIPT(...)                                                                                                    \
    .reference = interpret, .build = build, .user = (const Step[]) {                                                   \
        __VA_ARGS__, { END }                                                                                           \
    }

static int operand_of(const Step *steps, int step, int operand) {
    return steps[step].operands[operand] == PREVIOUS ? RESULT(step - 1) : steps[step].operands[operand];
}

static GEOperator *add_list(GEGraph *graph, const int64_t *items, int64_t count) {
    return GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT64, count), items);
}

static void build(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    static const struct {
        const char *type;
        size_t operands;
    } forms[] = {{NULL},           {"OnnxMatMul", 2}, {"Add", 2},       {"Mul", 2},   {"RealDiv", 2},
                 {"Relu", 1},      {"Relu6", 1},      {"Tanh", 1},      {"IsNan", 1}, {"SelectV2", 3},
                 {"SoftmaxV2", 1}, {"Reshape", 2},    {"Transpose", 2}, {"Slice", 3}};
    const Step *steps = test->user;
    GEOperator *values[RESULT(MAX_SCRIPT)];
    int step = 0;
    for (; steps[step].kind != END; step++) {
        GEOperator *operands[3];
        for (int i = 0; i < 3; i++) {
            int position = operand_of(steps, step, i);
            operands[i] = position < RESULT(0) ? inputs[position] : values[position];
        }
        Kind kind = steps[step].kind;
        const GEShape *list = &steps[step].list;
        if (kind == RESHAPE || kind == PERMUTE) operands[1] = add_list(graph, list->dims, list->rank);
        if (kind == SLICE) {
            operands[1] = add_list(graph, (int64_t[]){0, 0, list->dims[0]}, 3);
            operands[2] = add_list(graph, (int64_t[]){-1, -1, list->dims[1]}, 3);
        }
        values[RESULT(step)] = GEGraphAddNode(graph, forms[kind].type, NULL, operands, forms[kind].operands, NULL);
    }
    GEGraphSetOutputs(graph, &values[RESULT(step - 1)], 1);
}

static Real element(Kind kind, Real a, Real b, Real c) {
    switch (kind) {
    case ADD: return a + b;
    case MUL: return a * b;
    case DIV: return a / b;
    case RELU: return a < 0 ? 0 : a;
    case RELU6: return a < 0 ? 0 : a > 6 ? 6 : a;
    case TANH: return tanh((double)a);
    case IS_NAN: return isnan(a) != 0;
    case SELECT: return a != 0 ? b : c;
    default: return a;
    }
}

static Array compute(const Step *step, const Array *a, const Array *b, const Array *c) {
    if (step->kind == MATMUL) return plain_matmul(a, b, false, false);
    if (step->kind == RESHAPE) return plain_reshape(a, step->list);
    if (step->kind == PERMUTE) return plain_permute(a, step->list.dims);
    if (step->kind == SLICE) {
        int64_t count = step->list.dims[1];
        Array y = array_new(a->dtype, GE_SHAPE(a->shape.dims[0], a->shape.dims[1], count));
        for (int64_t i = 0; i < (int64_t)y.count; i++)
            y.values[i] = a->values[i / count * a->shape.dims[2] + step->list.dims[0] + i % count];
        return y;
    }
    if (step->kind != SELECT) c = a;
    if (step->kind != SELECT && step->kind > DIV) b = a;
    GEShape shape = plain_broadcast(&a->shape, &b->shape);
    Array y = array_new(b->dtype, plain_broadcast(&shape, &c->shape));
    for (size_t i = 0; i < y.count; i++)
        y.values[i] = element(step->kind, broadcast_at(a, &y.shape, i), broadcast_at(b, &y.shape, i),
                              broadcast_at(c, &y.shape, i));
    size_t width = (size_t)y.shape.dims[y.shape.rank - 1];
    for (size_t i = 0; step->kind == SOFTMAX && i < y.count; i += width) plain_softmax(y.values + i, width);
    return y;
}

static void interpret(const Case *test, const Array *inputs, Array *outputs) {
    const Step *steps = test->user;
    Array values[RESULT(MAX_SCRIPT)];
    for (int i = 0; i < RESULT(0); i++) values[i] = inputs[i];
    int step = 0;
    for (; steps[step].kind != END; step++)
        values[RESULT(step)] = compute(&steps[step], &values[operand_of(steps, step, 0)],
                                       &values[operand_of(steps, step, 1)], &values[operand_of(steps, step, 2)]);
    outputs[0] = values[RESULT(--step)];
    while (step--) array_free(&values[RESULT(step)]);
}

static void finishes_fold(void **state) {
    const int64_t sizes[][3] = {{1, 20, 37}, {2, 20, 37}, {9, 70, 300}, {61, 30, 150}, {33, 20, 1}, {26, 520, 140}};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        int64_t rows = sizes[i / 2][0], depth = sizes[i / 2][1], columns = sizes[i / 2][2];
        CaseInput x = FED(F32, rows, depth), bias = WEIGHT(F32, columns), skip = FED(F32, 1, rows, columns);
        CaseInput w = {GE_DESC(F32, depth, columns), .is_const = i % 2}, turned = FED(F32, columns, depth);
        CHECK_CASES({"residual",
                     {x, w, bias, skip},
                     .max_steps = 1,
                     .floor = 10,
                     SCRIPT({MATMUL, {0, 1}}, {ADD, {2, PREVIOUS}}, {ADD, {PREVIOUS, 3}}, {RELU6, {PREVIOUS}})},
                    {"tail",
                     {x, turned, bias, skip},
                     .max_steps = 1,
                     .floor = 10,
                     SCRIPT({PERMUTE, {1}, GE_SHAPE(1, 0)}, {MATMUL, {0, PREVIOUS}}, {ADD, {PREVIOUS, 2}},
                            {RELU, {PREVIOUS}}, {ADD, {PREVIOUS, 3}}, {TANH, {PREVIOUS}})},
                    {"read twice",
                     {x, w},
                     .floor = 10,
                     SCRIPT({MATMUL, {0, 1}}, {RELU, {PREVIOUS}}, {ADD, {PREVIOUS, RESULT(0)}})});
    }
    CHECK_CASES({"bias for each row",
                 {FED(F32, 5, 3), FED(F32, 3, 5), FED(F32, 5, 1)},
                 SCRIPT({MATMUL, {0, 1}}, {ADD, {PREVIOUS, 2}})},
                {"wider sum",
                 {FED(F32, 1, 3), FED(F32, 3, 5), FED(F32, 4, 5)},
                 SCRIPT({MATMUL, {0, 1}}, {ADD, {PREVIOUS, 2}})});
}

static void zeros_of_a_rectified_row(void **state) {
    for (int has_specials = 0; has_specials < 2; has_specials++) {
        Array weights = array_new(F32, GE_SHAPE(45, 117));
        for (size_t i = 0; i < weights.count; i++)
            weights.values[i] = has_specials && i % 118 == 0 ? INFINITY : random_real(-1, 1);
        CHECK_CASES({"two layers",
                     {FED(F32, 1, 7),
                      WEIGHT(F32, 7, 45),
                      {GE_DESC(F32, 45, 117), .is_const = true, .values = weights.values},
                      WEIGHT(F32, 117)},
                     .max_steps = 2,
                     .floor = 10,
                     SCRIPT({MATMUL, {0, 1}}, {RELU, {PREVIOUS}}, {MATMUL, {PREVIOUS, 2}}, {ADD, {PREVIOUS, 3}})});
        array_free(&weights);
    }
}

static void random_permutations_are_read_in_place(void **state) {
    random_seed(3);
    for (int round = 0; round < 150; round++) {
        GEShape shape = {4}, perm = GE_SHAPE(0, 1, 2, 3), sizes = {4};
        for (int axis = 0; axis < 4; axis++) {
            int64_t other = random_integer(0, axis);
            shape.dims[axis] = random_integer(1, 6);
            perm.dims[axis] = perm.dims[other];
            perm.dims[other] = axis;
        }
        for (int axis = 0; axis < 4; axis++) sizes.dims[axis] = shape.dims[perm.dims[axis]];
        const int64_t *d = sizes.dims;
        GEShape merged[] = {GE_SHAPE(d[0] * d[1], d[2], d[3]), GE_SHAPE(d[0], d[1] * d[2], d[3]),
                            GE_SHAPE(d[0], d[1], d[2] * d[3]), GE_SHAPE(d[1], d[3], d[0] * d[2])};
        GEShape matrices = merged[round % 4];
        CaseInput x = {{shape, GE_FORMAT_ND, F32}};
        CHECK_CASES({"left",
                     {x, FED(F32, matrices.dims[2], 3)},
                     SCRIPT({PERMUTE, {0}, perm}, {RESHAPE, {PREVIOUS}, matrices}, {MATMUL, {PREVIOUS, 1}})},
                    {"right",
                     {x, FED(F32, 2, matrices.dims[1])},
                     SCRIPT({PERMUTE, {0}, perm}, {RESHAPE, {PREVIOUS}, matrices}, {MATMUL, {1, PREVIOUS}})});
    }
}

#define HEADS(x, length, ...)                                                                                          \
    {RESHAPE, {x}, GE_SHAPE(batch, length, heads, size)}, { PERMUTE, {PREVIOUS}, GE_SHAPE(__VA_ARGS__) }
#define QUERY_KEY_VALUE(q, k, v) HEADS(q, queries, 0, 2, 1, 3), HEADS(k, keys, 0, 2, 3, 1), HEADS(v, keys, 0, 2, 1, 3)
#define JOIN_HEADS                                                                                                     \
    {PERMUTE, {PREVIOUS}, GE_SHAPE(0, 2, 1, 3)}, { RESHAPE, {PREVIOUS}, GE_SHAPE(batch, queries, heads *size) }
#define MIX {SOFTMAX, {PREVIOUS}}, {MATMUL, {PREVIOUS, RESULT(5)}}, JOIN_HEADS

static void check_attention(int64_t batch, int64_t heads, int64_t queries, int64_t keys, int64_t size, int style) {
    CaseInput q = FED(F32, batch, queries, heads * size), k = FED(F32, batch, keys, heads * size);
    CaseInput scale = CONST_SCALAR(F32, 0.3), padding = FED(F32, batch, 1, 1, keys);
    const Step scores = {MATMUL, {RESULT(1), RESULT(3)}};
    const Case styles[] = {
        {"bert",
         {q, k, k, CONST_SCALAR(F32, 3), padding},
         .max_steps = 1,
         SCRIPT(QUERY_KEY_VALUE(0, 1, 2), scores, {DIV, {PREVIOUS, 3}}, {ADD, {PREVIOUS, 4}}, MIX)},
        {"gpt-2",
         {q, k, k, scale, padding, WEIGHT(GE_DT_BOOL, queries, keys), CONST_SCALAR(F32, -20)},
         .max_steps = 1,
         SCRIPT(QUERY_KEY_VALUE(0, 1, 2), scores, {MUL, {3, PREVIOUS}}, {SELECT, {5, PREVIOUS, 6}},
                {ADD, {PREVIOUS, 4}}, MIX)},
        {"masked fill, with empty rows",
         {q, k, k, scale, FED(GE_DT_BOOL, batch, 1, queries, 1), CONST_SCALAR(F32, -INFINITY)},
         .max_steps = 2,
         SCRIPT(QUERY_KEY_VALUE(0, 1, 2), scores, {MUL, {PREVIOUS, 3}}, {SELECT, {4, 5, PREVIOUS}}, MIX)},
        {"scaled operands",
         {q, k, k, scale, FED(F32, batch, heads, queries, keys)},
         .max_steps = 1,
         SCRIPT(QUERY_KEY_VALUE(0, 1, 2), {MUL, {RESULT(1), 3}}, {MUL, {RESULT(3), 3}}, {MATMUL, {RESULT(6), PREVIOUS}},
                {ADD, {PREVIOUS, 4}}, MIX)},
        {"guarded",
         {q, k, k, scale, WEIGHT(GE_DT_BOOL, queries, 1), CONST_SCALAR(F32, -INFINITY), CONST_SCALAR(F32, 0)},
         .max_steps = 1,
         SCRIPT(QUERY_KEY_VALUE(0, 1, 2), scores, {MUL, {PREVIOUS, 3}}, {SELECT, {4, PREVIOUS, 5}},
                {SOFTMAX, {PREVIOUS}}, {IS_NAN, {PREVIOUS}}, {SELECT, {PREVIOUS, 6, RESULT(9)}},
                {MATMUL, {PREVIOUS, RESULT(5)}}, JOIN_HEADS)},
        {"one batch axis",
         {q, k, k, scale, padding},
         .max_steps = 5,
         SCRIPT(QUERY_KEY_VALUE(0, 1, 2), {RESHAPE, {RESULT(1)}, GE_SHAPE(batch * heads, queries, size)},
                {RESHAPE, {RESULT(3)}, GE_SHAPE(batch * heads, size, keys)}, {MATMUL, {RESULT(6), PREVIOUS}},
                {MUL, {PREVIOUS, 3}}, {RESHAPE, {PREVIOUS}, GE_SHAPE(batch, heads, queries, keys)},
                {ADD, {PREVIOUS, 4}}, MIX)},
        {"one projection",
         {FED(F32, batch, keys, 2 * heads * size), q, scale},
         .max_steps = 1,
         SCRIPT({SLICE, {0}, GE_SHAPE(0, heads * size)}, {SLICE, {0}, GE_SHAPE(heads * size, heads * size)},
                QUERY_KEY_VALUE(1, RESULT(0), RESULT(1)), {MATMUL, {RESULT(3), RESULT(5)}}, {MUL, {PREVIOUS, 2}},
                {SOFTMAX, {PREVIOUS}}, {MATMUL, {PREVIOUS, RESULT(7)}}, JOIN_HEADS)},
    };
    check_case(&styles[style % (int)COUNT_OF(styles)]);
}

static void attention_fuses(void **state) {
    random_seed(4);
    for (int round = 0; round < 105; round++)
        check_attention(random_integer(1, 2), random_integer(1, 3), random_integer(1, round % 3 ? 14 : 3),
                        random_integer(2, 70), random_integer(2, 36), round);
    for (int style = 0; style < 2; style++) check_attention(1, 2, 101, 150, 16, style);
}

/* A causal mask lets the kernel skip keys, but not if a row sees none, or if a hidden key or value is not finite. */
static void hidden_keys(void **state) {
    enum { LENGTH = 150, SIZE = 4, PLAIN = 0, EMPTY_ROW, NAN_VALUE, HUGE_KEY, TWISTS };
    const int64_t batch = 1, heads = 1, queries = LENGTH, keys = LENGTH, size = SIZE;
    const Real lows[] = {-INFINITY, -0x1p127, -1e4, -20};
    Array mask = array_new(F32, GE_SHAPE(queries, keys)), key = array_new(F32, GE_SHAPE(1, keys, size));
    Array value = array_new(F32, key.shape);
    for (size_t round = 0; round < TWISTS * COUNT_OF(lows); round++) {
        size_t twist = round % TWISTS;
        Real low = lows[round / TWISTS];
        for (size_t i = 0; i < mask.count; i++)
            mask.values[i] = i % LENGTH > i / LENGTH || (twist == EMPTY_ROW && i / LENGTH == 3) ? low : 0;
        for (size_t i = 0; i < key.count; i++)
            key.values[i] = twist == EMPTY_ROW ? 0 : random_real(-1, 1), value.values[i] = random_real(-1, 1);
        if (twist == NAN_VALUE) AT(&value, 0, keys - 1, 0) = NAN;
        if (twist == HUGE_KEY) AT(&key, 0, keys - 1, 0) = 1e7;
        CHECK_CASES({"causal",
                     {{GE_DESC(F32, 1, queries, size), .low = 0.5, .high = 1},
                      {GE_DESC(F32, 1, keys, size), .values = key.values},
                      {GE_DESC(F32, 1, keys, size), .values = value.values},
                      {GE_DESC(F32, queries, keys), .values = mask.values}},
                     .max_steps = 1,
                     SCRIPT(QUERY_KEY_VALUE(0, 1, 2), {MATMUL, {RESULT(1), RESULT(3)}}, {ADD, {PREVIOUS, 3}}, MIX)});
    }
    array_free(&mask), array_free(&key), array_free(&value);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(finishes_fold), cmocka_unit_test(zeros_of_a_rectified_row),
                                       cmocka_unit_test(random_permutations_are_read_in_place),
                                       cmocka_unit_test(attention_fuses), cmocka_unit_test(hidden_keys)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
