/* Random chains of operators that move elements. One step checks a kernel; several check what carries and merges. */
#include "support.h"

typedef enum { TRANSPOSE, RESHAPE, SLICE, PAD, TILE, CONCAT, KIND_COUNT } Kind;

static const char *const pad_modes[] = {"constant", "reflect", "symmetric", "edge", "circular"};
enum { CONSTANT, REFLECT, SYMMETRIC, EDGE, CIRCULAR, LONGEST_CHAIN = 5 };

typedef struct {
    Kind kind;
    int rank, option;               /* a mode of padding, or an axis */
    Real lists[3][2 * GE_MAX_RANK]; /* the operator's constant inputs */
    GEShape shape;                  /* of the result */
} Step;

typedef struct {
    Step steps[LONGEST_CHAIN];
    int count;
} Chain;

/* Deals the prime factors of the size out to new dims, mostly in their old order. */
static GEShape random_regrouping(const GEShape *old) {
    GEShape shape = GE_SHAPE(1);
    for (int i = 0, backwards = random_integer(0, 5) == 0; i < old->rank; i++)
        for (int64_t rest = old->dims[backwards ? old->rank - 1 - i : i], factor = 2; rest > 1; factor++)
            for (; rest % factor == 0; rest /= factor) {
                while (shape.rank < 6 && random_integer(0, 2) == 0) shape.dims[shape.rank++] = 1;
                shape.dims[shape.rank - 1] *= factor;
            }
    return shape;
}

static void choose_slice(Step *step, int axis, int64_t dim) {
    static const int64_t paces[] = {1, 1, 1, -1, 2, 3, -2};
    int64_t pace = PICK(paces), margin = random_integer(0, 1) * ((dim - 1) / 3);
    int64_t low = random_integer(0, margin), high = dim - 1 - random_integer(0, margin);
    step->lists[0][axis] = (Real)(pace > 0 ? low : high - dim);
    step->lists[1][axis] = (Real)(pace > 0 ? high + 1 : low - 1 - dim);
    step->lists[2][axis] = (Real)pace;
    step->shape.dims[axis] = (high - low) / labs(pace) + 1;
}

static void choose_padding(Step *step, int axis, int64_t dim) {
    for (int side = 0; side < 2; side++) {
        int64_t amount = random_integer(0, 1) ? 0 : random_integer(dim > 2 ? -1 : 0, random_integer(0, 4) ? 2 : 11);
        step->lists[0][2 * axis + side] = (Real)amount;
        step->shape.dims[axis] += amount;
    }
}

static Step random_step(Kind kind, const GEShape *shape) {
    Step step = {kind, shape->rank, (int)random_integer(0, kind == PAD ? CIRCULAR : shape->rank - 1), .shape = *shape};
    if (kind == TRANSPOSE) random_permutation(shape->rank, step.lists[0]);
    if (kind == CONCAT) step.shape.dims[step.option] = 2 * shape->dims[step.option] + 1;
    if (kind == RESHAPE) step.shape = random_regrouping(shape), step.rank = step.shape.rank;
    for (int axis = 0; axis < step.rank; axis++) {
        if (kind == TRANSPOSE) step.shape.dims[axis] = shape->dims[(int)step.lists[0][axis]];
        if (kind == RESHAPE) step.lists[0][axis] = (Real)step.shape.dims[axis];
        if (kind == SLICE) choose_slice(&step, axis, shape->dims[axis]);
        if (kind == PAD) choose_padding(&step, axis, shape->dims[axis]);
        if (kind == TILE) step.shape.dims[axis] *= (int64_t)(step.lists[0][axis] = (Real)random_integer(1, 3));
    }
    return step;
}

/* -1 stands for the constant. */
static int64_t padded_source(const Step *step, int axis, int64_t dim, int64_t index) {
    int64_t before = (int64_t)step->lists[0][2 * axis], after = (int64_t)step->lists[0][2 * axis + 1];
    int64_t low = before < 0 ? -before : 0, high = dim - 1 + (after < 0 ? after : 0);
    for (index -= before; index < low || index > high;) {
        int64_t edge = index < low ? low : high, outwards = index < low ? -1 : 1;
        if (step->option == CONSTANT) return -1;
        if (step->option == EDGE || low == high) return edge;
        if (step->option == CIRCULAR)
            index -= outwards * (high - low + 1);
        else
            index = 2 * edge - index + (step->option == SYMMETRIC ? outwards : 0);
    }
    return index;
}

static int64_t source_of(const Step *step, int axis, int64_t dim, int64_t index) {
    switch (step->kind) {
    case SLICE: return ((int64_t)step->lists[0][axis] + dim) % dim + index * (int64_t)step->lists[2][axis];
    case PAD: return padded_source(step, axis, dim, index);
    case TILE: return index % dim;
    default: return index < dim ? index : index == dim ? 0 : index - dim - 1; /* x, its first slice, and x again */
    }
}

static Array apply_step(const Step *step, const Array *x) {
    if (step->kind == TRANSPOSE) return transposed(x, step->lists[0]);
    Array y = array_new(x->dtype, step->shape);
    int64_t index[GE_MAX_RANK];
    EACH (flat, index, &y) {
        bool is_inside = true;
        for (int axis = 0; axis < step->rank && step->kind != RESHAPE; axis++) {
            index[axis] = source_of(step, axis, x->shape.dims[axis], index[axis]);
            is_inside &= index[axis] >= 0;
        }
        y.values[flat] = step->kind == RESHAPE ? x->values[flat] : is_inside ? *element_at(x, index) : 0;
    }
    return y;
}

static void apply_chain(const Case *test, const Array *inputs, Array *outputs) {
    const Chain *chain = test->user;
    *outputs = apply_step(&chain->steps[0], inputs);
    for (int i = 1; i < chain->count; i++) {
        Array next = apply_step(&chain->steps[i], outputs);
        array_free(outputs);
        *outputs = next;
    }
}

static GEOperator *add_list(GEGraph *graph, const Real *values, int count) {
    int64_t integers[2 * GE_MAX_RANK];
    for (int i = 0; i < count; i++) integers[i] = (int64_t)values[i];
    return add_int_list(graph, integers, (size_t)count);
}

static GEOperator *add_step(GEGraph *graph, GEOperator *x, const Step *step) {
    static const char *const types[] = {"Transpose", "Reshape", "StridedSlice", "PadV3", "Tile"};
    if (step->kind == CONCAT) {
        GEAttr axes = GE_INTS("axes", step->option);
        GEOperator *first =
            GEGraphAddNode(graph, "OnnxSlice", NULL, &x, 1, GE_ATTRS(GE_INTS("starts", 0), GE_INTS("ends", 1), axes));
        return GEGraphAddNode(graph, "ConcatD", NULL, GE_OPERATORS(x, first, x),
                              GE_ATTRS(GE_INT("concat_dim", step->option)));
    }
    GEOperator *inputs[4] = {x};
    size_t lists = step->kind == SLICE ? 3 : 1;
    for (size_t i = 0; i < lists; i++)
        inputs[i + 1] = add_list(graph, step->lists[i], step->rank * (step->kind == PAD ? 2 : 1));
    return GEGraphAddNode(graph, types[step->kind], NULL, inputs, lists + 1,
                          step->kind == PAD ? GE_ATTRS(GE_STRING("mode", pad_modes[step->option])) : NULL);
}

static void build_chain(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    const Chain *chain = test->user;
    GEOperator *x = inputs[0];
    for (int i = 0; i < chain->count; i++) x = add_step(graph, x, &chain->steps[i]);
    assert_ok(GEGraphSetOutputs(graph, &x, 1));
}

static void check_chain(const Chain *chain, GEDataType dtype, GEShape shape, size_t max_steps) {
    check_case(&(Case){"chain",
                       {random_input(dtype, shape)},
                       .reference = apply_chain,
                       .build = build_chain,
                       .user = chain,
                       .max_steps = max_steps});
}

static void check_random_chain(const Kind *kinds, int count, GEDataType dtype, int64_t elements, size_t max_steps) {
    GEShape first = random_shape(1, 5, elements), shape = first;
    Chain chain = {.count = count};
    for (int i = 0; i < count; i++) {
        do chain.steps[i] = random_step(kinds[i], &shape);
        while (GEShapeGetShapeSize(&chain.steps[i].shape) > (8 * elements) << (2 * i));
        shape = chain.steps[i].shape;
    }
    check_chain(&chain, dtype, first, max_steps);
}

static void single_steps(void **state) {
    random_seed(1);
    for (Kind kind = TRANSPOSE; kind < KIND_COUNT; kind++)
        for (int round = 0; round < 64; round++)
            check_random_chain(&kind, 1, dtype_for(round), round < 8 ? 100000 : 3000, 0);
}

static void mixed_steps(void **state) {
    random_seed(2);
    for (int round = 0; round < 300; round++) {
        Kind kinds[LONGEST_CHAIN];
        for (int i = 0; i < LONGEST_CHAIN; i++)
            kinds[i] = (Kind)random_integer(0, random_integer(0, 1) ? RESHAPE : CONCAT);
        check_random_chain(kinds, (int)random_integer(2, LONGEST_CHAIN), dtype_for(round), 500, 0);
    }
}

static void slices_and_transposes_are_one_copy(void **state) {
    random_seed(3);
    for (int round = 0; round < 40; round++)
        check_random_chain((Kind[]){TRANSPOSE, SLICE, TRANSPOSE}, 3, dtype_for(round), 2000, 1);
}

static void matrices_of_every_kernel(void **state) {
    static const int64_t sides[] = {2, 3, 4, 7, 8, 17, 33, 64};
    for (int size = 0; size < 4; size++)
        for (size_t i = 0; i < 2 * COUNT_OF(sides); i++) {
            int64_t rows = i % 2 ? sides[i / 2] : 531, columns = i % 2 ? 531 : sides[i / 2];
            Chain chain = {{{TRANSPOSE, 2, .lists = {{1, 0}}}}, 1};
            check_chain(&chain, dtype_for(size), GE_SHAPE(rows, columns), 1);
        }
}

#define TO_CHANNELS_FIRST                                                                                              \
    {                                                                                                                  \
        TRANSPOSE, 4, .lists = { {0, 3, 1, 2} }                                                                        \
    }
#define TO_CHANNELS_LAST                                                                                               \
    {                                                                                                                  \
        TRANSPOSE, 4, .lists = { {0, 2, 3, 1} }                                                                        \
    }

static void channels_stay_last(void **state) {
    Step shuffle[] = {{RESHAPE, 5, .lists = {{2, 2, 3, 5, 7}}, GE_SHAPE(2, 2, 3, 5, 7)},
                      {TRANSPOSE, 5, .lists = {{0, 2, 1, 3, 4}}},
                      {RESHAPE, 4, .lists = {{2, 6, 5, 7}}, GE_SHAPE(2, 6, 5, 7)}};
    Step pad = {PAD, 4, REFLECT, {{0, 0, 0, 0, 1, 1, 2, 2}}, GE_SHAPE(2, 6, 7, 11)};
    Step concat = {CONCAT, 4, 1, .shape = GE_SHAPE(2, 13, 5, 7)};
    GEShape shape = GE_SHAPE(2, 5, 7, 6);
    check_chain(&(Chain){{TO_CHANNELS_FIRST, shuffle[0], shuffle[1], shuffle[2], TO_CHANNELS_LAST}, 5}, GE_DT_FLOAT,
                shape, 1);
    check_chain(&(Chain){{TO_CHANNELS_FIRST, pad, TO_CHANNELS_LAST}, 3}, GE_DT_FLOAT, shape, 1);
    check_chain(&(Chain){{TO_CHANNELS_FIRST, concat, TO_CHANNELS_LAST}, 3}, GE_DT_FLOAT, shape, 2);
}

static void tiles_at_the_highest_rank(void **state) {
    Step step = {TILE, GE_MAX_RANK, .shape.rank = GE_MAX_RANK};
    GEShape shape = {GE_MAX_RANK};
    for (int axis = 0; axis < GE_MAX_RANK; axis++) {
        shape.dims[axis] = axis % 3 ? 1 : 2;
        step.lists[0][axis] = axis % 5 ? 1 : 2;
        step.shape.dims[axis] = shape.dims[axis] * (int64_t)step.lists[0][axis];
    }
    check_chain(&(Chain){{step}, 1}, GE_DT_FLOAT, shape, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(single_steps),
        cmocka_unit_test(mixed_steps),
        cmocka_unit_test(slices_and_transposes_are_one_copy),
        cmocka_unit_test(matrices_of_every_kernel),
        cmocka_unit_test(channels_stay_last),
        cmocka_unit_test(tiles_at_the_highest_rank),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
