/* Gathers, scatters, and the operators whose shapes depend on values. */
#include "support.h"

#include <math.h>
#include <string.h>

static const char *const reductions[] = {"none", "add", "mul", "max", "min"};

static GEDataType index_dtype_for(int round) { return round % 3 ? GE_DT_INT64 : GE_DT_INT32; }
static int64_t wrapped(Real index, int64_t dim) { return (int64_t)index + (index < 0 ? dim : 0); }

static void append(GEShape *shape, const GEShape *other, int first, int end) {
    for (int axis = first; axis < end; axis++) shape->dims[shape->rank++] = other->dims[axis];
}

static void gather_reference(const Case *test, const Array *inputs, Array *y) {
    const Array *x = &inputs[0], *indices = &inputs[1];
    int axis = (int)inputs[2].values[0], batch = (int)int_attr(test, "batch_dims", 0),
        own = indices->shape.rank - batch;
    GEShape shape = {0};
    append(&shape, &x->shape, 0, axis);
    append(&shape, &indices->shape, batch, indices->shape.rank);
    append(&shape, &x->shape, axis + 1, x->shape.rank);
    *y = array_new(x->dtype, shape);
    int64_t index[GE_MAX_RANK], listed[GE_MAX_RANK], source[GE_MAX_RANK];
    EACH (flat, index, y) {
        for (int i = 0; i < indices->shape.rank; i++) listed[i] = index[i < batch ? i : axis + i - batch];
        for (int i = 0; i < x->shape.rank; i++) source[i] = i < axis ? index[i] : i > axis ? index[i + own - 1] : 0;
        source[axis] = wrapped(*element_at(indices, listed), x->shape.dims[axis]);
        y->values[flat] = *element_at(x, source);
    }
}

#define GATHER_V2(batch)                                                                                               \
    .attrs = GE_ATTRS(GE_INT("batch_dims", batch), GE_BOOL("negative_index_support", true)),                           \
    .reference = gather_reference

static void gathers_slices(void **state) {
    random_seed(1);
    for (int round = 0; round < 80; round++) {
        GEShape shape = random_shape(1, 4, round < 8 ? 20000 : 1500), own = random_shape(0, 2, 24), listed = {0};
        int axis = (int)random_integer(0, shape.rank - 1), batch = (int)random_integer(0, axis);
        append(&listed, &shape, 0, batch);
        append(&listed, &own, 0, own.rank);
        CaseInput indices = random_indices(index_dtype_for(round), listed, -shape.dims[axis], shape.dims[axis] - 1);
        indices.is_const = round % 5 == 0;
        check_case(&(Case){"GatherV2", {random_input(dtype_for(round), shape), indices, AXIS(axis)}, GATHER_V2(batch)});
    }
    CHECK_CASES({"GatherV2", {FED(GE_DT_FLOAT, 3, 9), INDICES(7, 4, 1), AXIS(1)}, GATHER_V2(0), .max_steps = 1},
                {"GatherV2", {FED(GE_DT_FLOAT, 3, 2), INDICES(0, 1, 2), AXIS(0)}, GATHER_V2(0)},
                {"GatherV2", {FED(GE_DT_FLOAT, 3, 2), INDICES(1, 1), AXIS(1)}, GATHER_V2(0)},
                {"GatherV2", {FED(GE_DT_FLOAT, 3, 2), FED(GE_DT_INT32, 0), AXIS(0)}, GATHER_V2(0)});
}

static void negated_gather_reference(const Case *test, const Array *inputs, Array *y) {
    gather_reference(test, inputs, y);
    for (size_t i = 0; i < y->count; i++) y->values[i] = -y->values[i];
}

static void elementwise_work_follows_a_gather(void **state) {
    CaseInput indices = random_indices(GE_DT_INT64, GE_SHAPE(301), 0, 49);
    check_case(&(Case){"GatherV2",
                       {FED(GE_DT_FLOAT, 3, 50, 37), indices, AXIS(1)},
                       GE_ATTRS(GE_INT("batch_dims", 0)),
                       .reference = negated_gather_reference,
                       .build = build_negated,
                       .max_steps = 2});
}

/* The element of inputs[0] that element `flat` of the picked tensor stands for. */
typedef size_t (*Locator)(const Case *test, const Array *inputs, const int64_t *index, size_t flat);

static size_t locate_element(const Case *test, const Array *inputs, const int64_t *index, size_t flat) {
    int64_t source[GE_MAX_RANK];
    int axis = (int)int_attr(test, "dim", int_attr(test, "axis", 0));
    memcpy(source, index, sizeof source);
    source[axis] = wrapped(inputs[1].values[flat], inputs[0].shape.dims[axis]);
    return ravel(&inputs[0].shape, source);
}

static size_t locate_tuple(const Case *test, const Array *inputs, const int64_t *index, size_t flat) {
    const GEShape *shape = &inputs[0].shape;
    int last = inputs[1].shape.rank - 1, length = (int)inputs[1].shape.dims[last];
    int batch = (int)int_attr(test, "batch_dims", 0);
    int64_t listed[GE_MAX_RANK], source[GE_MAX_RANK];
    memcpy(listed, index, sizeof listed);
    for (int axis = 0; axis < shape->rank; axis++) {
        listed[last] = axis - batch;
        source[axis] = axis < batch            ? index[axis]
                       : axis < batch + length ? wrapped(*element_at(&inputs[1], listed), shape->dims[axis])
                                               : index[last + axis - batch - length];
    }
    return ravel(shape, source);
}

typedef struct {
    Locator locate;
    GEShape picked;
} Access;

static void read_reference(const Case *test, const Array *inputs, Array *y) {
    const Access *access = test->user;
    int64_t index[GE_MAX_RANK] = {0};
    *y = array_new(inputs->dtype, access->picked);
    EACH (flat, index, y) y->values[flat] = inputs->values[access->locate(test, inputs, index, flat)];
}

static void write_reference(const Case *test, const Array *inputs, Array *y) {
    const Access *access = test->user;
    const GEAttr *reduction = case_attr(test, "reduction");
    int64_t index[GE_MAX_RANK] = {0};
    *y = array_new(inputs->dtype, inputs->shape);
    memcpy(y->values, inputs->values, y->count * sizeof(Real));
    EACH (flat, index, &inputs[2]) {
        Real *a = &y->values[access->locate(test, inputs, index, flat)], b = inputs[2].values[flat];
        Real results[] = {b, *a + b, *a * b, fmaxl(*a, b), fminl(*a, b)};
        size_t choice = 0;
        while (reduction && strcmp(reduction->string, reductions[choice]) != 0) choice++;
        *a = round_to_dtype(y->dtype, results[choice]);
    }
}

/* Values small enough that long products stay exact or finite. */
static CaseInput updates_for(GEDataType dtype, GEShape shape) { return random_indices(dtype, shape, -1, 1); }

static void elements(void **state) {
    random_seed(2);
    for (int round = 0; round < 60; round++) {
        GEShape shape = random_shape(1, 4, round < 8 ? 40000 : 1500);
        Access access = {locate_element, shape};
        int axis = (int)random_integer(0, shape.rank - 1);
        for (int i = 0; i < shape.rank; i++)
            if (i == axis || random_integer(0, 3) == 0)
                access.picked.dims[i] = random_integer(1, shape.dims[i] + (i == axis));
        CaseInput x = random_input(dtype_for(round), shape);
        CaseInput indices =
            random_indices(index_dtype_for(round), access.picked, -shape.dims[axis], shape.dims[axis] - 1);
        CHECK_CASES({"GatherElements",
                     {x, indices},
                     GE_ATTRS(GE_INT("dim", axis)),
                     .reference = read_reference,
                     .user = &access},
                    {"ScatterElements",
                     {x, indices, updates_for(x.desc.dtype, access.picked)},
                     GE_ATTRS(GE_INT("axis", axis), GE_STRING("reduction", reductions[round % 5])),
                     .reference = write_reference,
                     .user = &access});
    }
}

static void tuples(void **state) {
    random_seed(3);
    for (int round = 0; round < 60; round++) {
        GEShape shape = random_shape(1, 4, round < 8 ? 60000 : 1500), own = random_shape(0, 2, 12), listed = {0};
        int batch = round % 2 ? 0 : (int)random_integer(0, shape.rank - 1),
            end = (int)random_integer(batch + 1, shape.rank);
        int64_t bound = INT64_MAX;
        for (int axis = batch; axis < end; axis++) bound = shape.dims[axis] < bound ? shape.dims[axis] : bound;
        append(&listed, &shape, 0, batch);
        append(&listed, &own, 0, own.rank);
        Access access = {locate_tuple, listed};
        append(&access.picked, &shape, end, shape.rank);
        listed.dims[listed.rank++] = end - batch;
        CaseInput x = random_input(dtype_for(round / 2), shape), updates = updates_for(x.desc.dtype, access.picked);
        CaseInput any = random_indices(GE_DT_INT64, listed, -bound, bound - 1),
                  plain = random_indices(GE_DT_INT32, listed, 0, bound - 1);
        check_case(&(Case){"OnnxGatherND",
                           {x, any},
                           GE_ATTRS(GE_INT("batch_dims", batch)),
                           .reference = read_reference,
                           .user = &access});
        if (batch) continue;
        CHECK_CASES({"GatherNd", {x, plain}, .reference = read_reference, .user = &access},
                    {"TensorScatterUpdate", {x, plain, updates}, .reference = write_reference, .user = &access},
                    {"OnnxScatterND",
                     {x, any, updates},
                     GE_ATTRS(GE_STRING("reduction", reductions[round % 5])),
                     .reference = write_reference,
                     .user = &access});
    }
}

static void special_scatters(void **state) {
    CHECK_CASES({"ScatterElements",
                 {GIVEN(F32(3), NAN, 1, 2), INDICES(0, 1, 1), GIVEN(F32(3), 5, NAN, 7)},
                 GE_ATTRS(GE_STRING("reduction", "max")),
                 EXPECT(RESULT(F32(3), NAN, NAN, 2))},
                {"UnsortedSegmentSum",
                 {GIVEN(F32(3, 2), 1, 2, 3, 4, 5, 6), GIVEN(I64(3), 2, 0, 2), AXIS(3)},
                 EXPECT(RESULT(F32(3, 2), 3, 4, 0, 0, 6, 8))},
                {"OnnxTensorScatter",
                 {GIVEN(F32(2, 3, 1), 1, 2, 3, 4, 5, 6), GIVEN(F32(2, 2, 1), 7, 8, 9, 10), GIVEN(I64(2), 0, 2)},
                 GE_ATTRS(GE_STRING("mode", "circular")),
                 EXPECT(RESULT(F32(2, 3, 1), 7, 8, 3, 10, 5, 9))},
                {"OnnxCol2Im",
                 {GIVEN(F32(1, 2, 3), 1, 2, 3, 10, 20, 30), INDICES(1, 3), INDICES(1, 2)},
                 GE_ATTRS(GE_INTS("pads", 0, 1, 0, 0)),
                 EXPECT(RESULT(F32(1, 1, 1, 3), 12, 23, 30))},
                {"OnnxReverseSequence",
                 {GIVEN(F32(3, 2), 1, 2, 3, 4, 5, 6), GIVEN(I64(2), 3, 2)},
                 EXPECT(RESULT(F32(3, 2), 5, 4, 3, 2, 1, 6))});
}

static void bad_indices(void **state) {
    CaseInput x = FED(GE_DT_FLOAT, 3, 2), one = FED(GE_DT_FLOAT, 1, 2);
    CHECK_CASES({"GatherV2", {x, GIVEN(I64(2), 0, 3), AXIS(0)}, .error = "index 3 is out of range"},
                {"GatherV2", {x, INDICES(-1), AXIS(0)}, .error = "index -1 is out of range"},
                {"OnnxGather", {x, GIVEN(I64(1), INT64_MIN)}, .error = "out of range"},
                {"OnnxGather", {FED(GE_DT_FLOAT, 0, 2), GIVEN(I64(1), 0)}, .error = "out of range"},
                {"OnnxGather", {x, FED(GE_DT_FLOAT, 1)}, .error = "int32 or int64 indices"},
                {"GatherV2",
                 {x, FED(GE_DT_INT32, 2, 1), AXIS(1)},
                 GE_ATTRS(GE_INT("batch_dims", 1)),
                 .error = "batch dim of 3"},
                {"GatherElements", {x, FED(GE_DT_INT32, 1, 3)}, .error = "do not fit"},
                {"GatherNd", {x, GIVEN(I64(1, 2), 0, 2)}, .error = "index 2 is out of range"},
                {"GatherNd", {x, FED(GE_DT_INT32, 1, 3)}, .error = "too long"},
                {"TensorScatterUpdate", {x, GIVEN(I64(1, 1), 3), one}, .error = "index 3 is out of range"},
                {"TensorScatterUpdate", {x, GIVEN(I64(1, 1), 0), x}, .error = "updates of shape [1,2]"},
                {"UnsortedSegmentSum", {one, GIVEN(I64(1), 2), AXIS(2)}, .error = "out of range"},
                {"OnnxReverseSequence", {x, GIVEN(I64(2), 4, 1)}, .error = "out of range"});
}

static GEOperator *add_node(GEGraph *graph, const char *type, const char *name, const char *const *ports) {
    GEOperator *op = GEGraphAddOp(graph, type, NULL);
    GEOperatorSetInput(op, ports[0], GEGraphAddOp(graph, "Variable", name), NULL);
    while (*++ports) GEOperatorSetInput(op, *ports, GEGraphAddOp(graph, "Data", NULL), NULL);
    return op;
}

static void a_failing_index_changes_no_variable(void **state) {
    GEGraph *setter = GEGraphCreate("set"), *updater = GEGraphCreate("update");
    add_node(setter, "Assign", "v", (const char *[]){"ref", "value", NULL});
    add_node(updater, "ScatterNdUpdate", "v", (const char *[]){"var", "indices", "updates", NULL});
    GESession *session = GESessionCreate(NULL);
    assert_ok(GESessionAddGraph(session, 0, setter, NULL));
    assert_ok(GESessionAddGraph(session, 1, updater, NULL));
    GETensor *zeros = GETensorCreate(&F32(3), NULL, 0), *value = NULL;
    GETensor *inputs[] = {GETensorCreate(&I64(2, 1), (int64_t[]){2, 0}, 16),
                          GETensorCreate(&F32(2), (float[]){5, 6}, 8)};
    assert_ok(GESessionRunGraph(session, 0, &zeros, 1, NULL, 0));
    assert_ok(GESessionRunGraph(session, 1, inputs, 2, NULL, 0));
    memcpy(GETensorGetData(inputs[0]), (int64_t[]){1, 3}, 16);
    assert_fails(GESessionRunGraph(session, 1, inputs, 2, NULL, 0), "index 3 is out of range");
    assert_ok(GESessionGetVariables(session, (const char *[]){"v"}, &value, 1));
    assert_memory_equal(GETensorGetData(value), ((float[]){6, 0, 5}), 12);

    GETensor *tensors[] = {zeros, value, inputs[0], inputs[1]};
    for (size_t i = 0; i < COUNT_OF(tensors); i++) GETensorDestroy(tensors[i]);
    GESessionDestroy(session);
    GEGraphDestroy(setter);
    GEGraphDestroy(updater);
}

static int64_t count_non_zero(const Array *x) {
    int64_t count = 0;
    for (size_t i = 0; i < x->count; i++) count += x->values[i] != 0;
    return count;
}

static void non_zero_reference(const Case *test, const Array *x, Array *y) {
    int64_t index[GE_MAX_RANK], count = count_non_zero(x), rank = x->shape.rank, entry = 0;
    bool transposes = int_attr(test, "transpose", 0);
    *y = array_new((GEDataType)int_attr(test, "dtype", 0), transposes ? GE_SHAPE(rank, count) : GE_SHAPE(count, rank));
    EACH (flat, index, x) {
        if (x->values[flat] == 0) continue;
        for (int axis = 0; axis < rank; axis++)
            y->values[transposes ? axis * count + entry : entry * rank + axis] = (Real)index[axis];
        entry++;
    }
}

static void compress_reference(const Case *test, const Array *inputs, Array *y) {
    int axis = (int)int_attr(test, "axis", 0);
    GEShape shape = inputs->shape;
    shape.dims[axis] = count_non_zero(&inputs[1]);
    *y = array_new(inputs->dtype, shape);
    int64_t index[GE_MAX_RANK], done = 0;
    EACH (flat, index, inputs)
        if ((size_t)index[axis] < inputs[1].count && inputs[1].values[index[axis]] != 0)
            y->values[done++] = inputs->values[flat];
}

static void flags(void **state) {
    random_seed(4);
    for (int round = 0; round < 40; round++) {
        GEShape shape = round < 4 ? GE_SHAPE(3, 9001) : random_shape(1, 4, 3000);
        int axis = (int)random_integer(0, shape.rank - 1);
        CaseInput condition = random_indices(GE_DT_BOOL, GE_SHAPE(shape.dims[axis] - round % 2), 0, 1);
        CHECK_CASES({"NonZero",
                     {random_indices(round % 5 ? GE_DT_INT16 : GE_DT_BOOL, shape, 0, 1)},
                     GE_ATTRS(GE_BOOL("transpose", round % 2), GE_TYPE("dtype", index_dtype_for(round))),
                     .reference = non_zero_reference},
                    {"OnnxCompress",
                     {random_input(dtype_for(round), shape), condition},
                     GE_ATTRS(GE_INT("axis", axis)),
                     .reference = compress_reference});
    }
    CHECK_CASES({"NonZero", {GIVEN(F32(4), -0.0, NAN, 0, 0.25)}, EXPECT(RESULT(I64(2, 1), 1, 3))},
                {"NonZero", {FED(GE_DT_FLOAT, 2, 0)}, EXPECT(RESULT(I64(0, 2), 0))});
}

static void unique(void **state) {
    CHECK_CASES({"OnnxUnique",
                 {GIVEN(F32(7), 2, NAN, -1, 0, 2, -0.0, NAN)},
                 EXPECT(RESULT(F32(4), -1, 0, 2, NAN), RESULT(I64(4), 2, 3, 0, 1), RESULT(I64(7), 2, 3, 0, 1, 2, 1, 3),
                        RESULT(I64(4), 1, 2, 2, 2))},
                {"OnnxUnique",
                 {GIVEN(I64(2, 4), 700, -1, 700, 700, 3, 5, 2, 3)},
                 GE_ATTRS(GE_INT("axis", 1), GE_INT("sorted", 0)),
                 EXPECT(RESULT(I64(2, 3), 700, -1, 700, 3, 5, 2), RESULT(I64(3), 0, 1, 2), RESULT(I64(4), 0, 1, 2, 0),
                        RESULT(I64(3), 2, 1, 1))},
                {"OnnxUnique",
                 {FED(GE_DT_FLOAT, 0)},
                 EXPECT(RESULT(F32(0), 0), RESULT(I64(0), 0), RESULT(I64(0), 0), RESULT(I64(0), 0))});
}

static void empty_tensors_with_long_axes_take_no_time(void **state) {
    const int64_t vast = INT64_C(1) << 50;
    CHECK_CASES({"OnnxCompress",
                 {FED(GE_DT_FLOAT, vast, 2, 0), GIVEN(GE_DESC(GE_DT_BOOL, 2), 0, 1)},
                 GE_ATTRS(GE_INT("axis", 1)),
                 EXPECT(RESULT(F32(vast, 1, 0), 0))},
                {"OnnxUnique",
                 {FED(GE_DT_FLOAT, vast, 2, 0)},
                 GE_ATTRS(GE_INT("axis", 1)),
                 EXPECT(RESULT(F32(vast, 1, 0), 0), RESULT(I64(1), 0), RESULT(I64(2), 0, 0), RESULT(I64(1), 2))},
                {"Trilu", {FED(GE_DT_FLOAT, 0, 1 << 25, 1 << 25)}, EXPECT(RESULT(F32(0, 1 << 25, 1 << 25), 0))});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gathers_slices),
        cmocka_unit_test(elementwise_work_follows_a_gather),
        cmocka_unit_test(elements),
        cmocka_unit_test(tuples),
        cmocka_unit_test(special_scatters),
        cmocka_unit_test(bad_indices),
        cmocka_unit_test(a_failing_index_changes_no_variable),
        cmocka_unit_test(flags),
        cmocka_unit_test(unique),
        cmocka_unit_test(empty_tensors_with_long_axes_take_no_time),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
