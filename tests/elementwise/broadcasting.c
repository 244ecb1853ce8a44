/* Seeded random broadcasts and fused graphs, against node-by-node evaluation on plain arrays. */
#include "harness.h"

#include <math.h>

enum { INPUTS = 4, MOST_NODES = 14, OUTPUTS = 3 };

typedef enum { ADD, SUB, MUL, MAXIMUM, RELU, NEG, LESS, SELECT, CAST, KIND_COUNT } Kind;

typedef struct {
    Kind kind;
    size_t operands[3];
    GEDataType dtype;
} Step;

typedef struct {
    Step steps[MOST_NODES];
    size_t count, outputs[OUTPUTS];
} Recipe;

static size_t operand_count(Kind kind) {
    return kind == SELECT ? 3 : kind == RELU || kind == NEG || kind == CAST ? 1 : 2;
}

static void build(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    static const char *const types[] = {"Add", "Sub", "Mul", "Maximum", "Relu", "Neg", "Less", "SelectV2", "Cast"};
    const Recipe *recipe = test->user;
    GEOperator *ops[INPUTS + MOST_NODES] = {inputs[0], inputs[1], inputs[2], inputs[3]};
    for (size_t n = 0; n < recipe->count; n++) {
        const Step *step = &recipe->steps[n];
        GEOperator *operands[] = {ops[step->operands[0]], ops[step->operands[1]], ops[step->operands[2]]};
        ops[INPUTS + n] = GEGraphAddNode(graph, types[step->kind], NULL, operands, operand_count(step->kind),
                                         step->kind == CAST ? GE_ATTRS(GE_INT("dst_type", step->dtype)) : NULL);
    }
    for (size_t i = 0; i < OUTPUTS; i++) GEGraphAddOutput(graph, ops[recipe->outputs[i]], 0, NULL);
}

static GEShape joint_shape(GEShape a, const GEShape *b) {
    GEShape joint = a.rank >= b->rank ? a : *b;
    const GEShape *other = a.rank >= b->rank ? b : &a;
    for (int i = 1; i <= other->rank; i++)
        if (other->dims[other->rank - i] != 1) joint.dims[joint.rank - i] = other->dims[other->rank - i];
    return joint;
}

static Array evaluate(const Step *step, const Array *values) {
    GEShape shape = {0};
    for (size_t k = 0; k < operand_count(step->kind); k++) shape = joint_shape(shape, &values[step->operands[k]].shape);
    Array y = array_new(step->dtype, shape);
    for (size_t i = 0; i < y.count; i++) {
        Real x[3] = {0};
        for (size_t k = 0; k < operand_count(step->kind); k++)
            x[k] = broadcast_at(&values[step->operands[k]], &shape, i);
        Real results[] = {x[0] + x[1],
                          x[0] - x[1],
                          x[0] * x[1],
                          fmaxl(x[0], x[1]),
                          fmaxl(x[0], 0),
                          -x[0],
                          x[0] < x[1],
                          x[0] != 0 ? x[1] : x[2],
                          x[0]};
        y.values[i] = round_to_dtype(step->dtype, results[step->kind]);
    }
    return y;
}

static void reference(const Case *test, const Array *inputs, Array *outputs) {
    const Recipe *recipe = test->user;
    Array values[INPUTS + MOST_NODES] = {inputs[0], inputs[1], inputs[2], inputs[3]};
    for (size_t n = 0; n < recipe->count; n++) values[INPUTS + n] = evaluate(&recipe->steps[n], values);
    for (size_t i = 0; i < OUTPUTS; i++)
        outputs[i] = evaluate(&(Step){CAST, {recipe->outputs[i]}, values[recipe->outputs[i]].dtype}, values);
    for (size_t n = 0; n < recipe->count; n++) array_free(&values[INPUTS + n]);
}

static const GEDataType dtypes[] = {GE_DT_FLOAT, GE_DT_FLOAT, GE_DT_FLOAT,   GE_DT_DOUBLE, GE_DT_INT32,
                                    GE_DT_INT64, GE_DT_INT16, GE_DT_FLOAT16, GE_DT_BF16};

/* An earlier value of that dtype, mostly a recent one; SIZE_MAX if there is none. */
static size_t pick(const GEDataType *known, size_t count, GEDataType dtype) {
    size_t start = random_integer(0, 1) ? count - 1 : (size_t)random_integer(0, (int64_t)count - 1);
    for (size_t i = 0; i < count; i++)
        if (known[(start + count - i) % count] == dtype) return (start + count - i) % count;
    return SIZE_MAX;
}

/* At most one product, so that values stay in every dtype's range. */
static Recipe random_recipe(GEDataType first) {
    Recipe recipe = {0};
    GEDataType known[INPUTS + MOST_NODES] = {first, first, first, first}, dtype = first;
    bool has_product = false;
    for (size_t wanted = (size_t)random_integer(1, MOST_NODES); recipe.count < wanted;) {
        size_t count = INPUTS + recipe.count;
        Step step = {(Kind)random_integer(0, KIND_COUNT - 1), {0}, dtype};
        for (size_t k = 0; k < 3; k++)
            step.operands[k] = pick(known, count, step.kind == SELECT && !k ? GE_DT_BOOL : dtype);
        if (step.operands[0] == SIZE_MAX || (step.kind == MUL && (has_product || recipe.count > 3))) continue;
        has_product |= step.kind == MUL;
        if (step.kind == LESS) step.dtype = GE_DT_BOOL;
        if (step.kind == CAST) step.dtype = dtype = dtypes[random_integer(0, COUNT_OF(dtypes) - 1)];
        known[count] = step.dtype;
        recipe.steps[recipe.count++] = step;
    }
    for (size_t i = 0; i < OUTPUTS; i++)
        recipe.outputs[i] = (size_t)random_integer(0, (int64_t)(INPUTS + recipe.count) - 1);
    recipe.outputs[0] = INPUTS + recipe.count - 1;
    return recipe;
}

static GEShape random_shape(int64_t most_elements) {
    static const int64_t dims[] = {1, 2, 3, 3, 5, 7, 8, 15, 16, 17, 31, 64, 100, 256, 320, 1031, 4100};
    GEShape shape = {(int)random_integer(0, 5)};
    for (int axis = shape.rank; axis--; most_elements /= shape.dims[axis]) {
        do shape.dims[axis] = dims[random_integer(0, COUNT_OF(dims) - 1)];
        while (shape.dims[axis] > most_elements);
    }
    return shape;
}

static GEShape random_part(const GEShape *whole) {
    GEShape part = {random_integer(0, 3) ? whole->rank : (int)random_integer(0, whole->rank)};
    for (int i = 1; i <= part.rank; i++)
        part.dims[part.rank - i] = random_integer(0, 2) ? whole->dims[whole->rank - i] : 1;
    return part;
}

static void random_graphs(void **state) {
    for (uint64_t seed = 0; seed < 500; seed++) {
        random_seed(seed);
        GEDataType dtype = dtypes[random_integer(0, COUNT_OF(dtypes) - 1)];
        Recipe recipe = random_recipe(dtype);
        GEShape shape = random_shape(seed % 8 ? 3000 : 40000);
        Case test = {.build = build, .reference = reference, .user = &recipe, .tolerance = 1e-13};
        for (size_t i = 0; i < INPUTS; i++)
            test.inputs[i] = (CaseInput){{random_part(&shape), GE_FORMAT_ND, dtype}, .is_const = !random_integer(0, 4)};
        check_case(&test);
    }
}

/* Each way of reading a broadcast input, across several chunks and blocks. */
static void patterns(void **state) {
    Recipe recipe = {{{SUB, {0, 1}}, {ADD, {4, 2}}, {MAXIMUM, {3, 5}}}, 3, {6, 4, 5}};
    const GEShape shapes[] = {GE_SHAPE(2, 3000, 3), GE_SHAPE(3, 70, 64),  GE_SHAPE(2, 5, 1100), GE_SHAPE(3, 11, 320),
                              GE_SHAPE(900, 2, 5),  GE_SHAPE(2, 2, 4200), GE_SHAPE(2, 150, 37)};
    for (const GEShape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        for (size_t d = 2; d < COUNT_OF(dtypes); d++) {
            const int64_t *n = shape->dims;
            GEDataType dtype = recipe.steps[0].dtype = recipe.steps[1].dtype = recipe.steps[2].dtype = dtypes[d];
            CHECK_CASES({.inputs = {FED(dtype, n[0], n[1], n[2]), FED(dtype, n[0], 1, n[2]), FED(dtype, n[0], n[1], 1),
                                    FED(dtype, n[1], 1)},
                         .build = build,
                         .reference = reference,
                         .user = &recipe});
        }
    }
}

static void several_outputs_are_one_pass(void **state) {
    Recipe recipe = {
        {{RELU, {0}}, {LESS, {1, 2}, GE_DT_BOOL}, {SELECT, {5, 4, 3}}, {CAST, {6}, GE_DT_INT16}}, 4, {7, 5, 4}};
    CaseInput x = FED(GE_DT_FLOAT, 50, 3);
    CHECK_CASES({.inputs = {x, x, FED(GE_DT_FLOAT, 3), FED(GE_DT_FLOAT)},
                 .build = build,
                 .reference = reference,
                 .user = &recipe,
                 .max_steps = 1});
}

/* With caches this small, tensors of any size are prefetched and written past them. */
static void streaming(void **state) {
    assert_ok(GEFinalize());
    assert_ok(GEInitialize((GEOption[]){{"minige.l3Bytes", "1024"}, {0}}));
    Recipe recipe = {{{SUB, {0, 1}}, {RELU, {4}}, {ADD, {5, 4}}}, 3, {6, 4, 5}};
    for (int64_t count = 4096; count <= 4097; count++)
        CHECK_CASES(
            {.inputs = {FED(GE_DT_FLOAT, 5, count), FED(GE_DT_FLOAT, count), FED(GE_DT_FLOAT), FED(GE_DT_FLOAT)},
             .build = build,
             .reference = reference,
             .user = &recipe});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs), cmocka_unit_test(patterns),
                                       cmocka_unit_test(several_outputs_are_one_pass), cmocka_unit_test(streaming)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
