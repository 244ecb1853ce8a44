/* Reductions, the positions of extremes, scans and top-k, against plain loops. */
#include "support.h"

#include <string.h>

static const char *const types[] = {"ReduceSum",  "ReduceMean", "ReduceMax", "ReduceMin",
                                    "ReduceProd", "ReduceAll",  "ReduceAny"};

static bool is_a(const Case *test, const char *word) { return strstr(test->type, word) != NULL; }

static uint32_t axes_in(const Array *list, int rank) {
    uint32_t axes = 0;
    for (size_t i = 0; i < list->count; i++) axes |= 1u << ((int)list->values[i] + rank) % rank;
    return axes;
}

static uint64_t bits_of(Real value) { return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value; }

static Real fold(const Case *test, GEDataType dtype, Real total, Real value) {
    if (is_a(test, "Max")) return larger(total, value);
    if (is_a(test, "Min")) return smaller(total, value);
    if (is_a(test, "All")) return total != 0 && value != 0;
    if (is_a(test, "Any")) return total != 0 || value != 0;
    if (is_float(dtype) || is_a(test, "Mean")) return is_a(test, "Prod") ? total * value : total + value;
    return round_to_dtype(
        dtype, (Real)(is_a(test, "Prod") ? bits_of(total) * bits_of(value) : bits_of(total) + bits_of(value)));
}

static Real identity(const Case *test) {
    return is_a(test, "Max") ? -INFINITY : is_a(test, "Min") ? INFINITY : is_a(test, "Prod") || is_a(test, "All");
}

static void reduce(const Case *test, const Array *inputs, Array *outputs) {
    const Array *x = &inputs[0];
    uint32_t axes = axes_in(&inputs[1], x->shape.rank);
    if (!axes && !int_attr(test, "noop_with_empty_axes", true)) axes = UINT32_MAX;
    GEDataType dtype = is_a(test, "All") || is_a(test, "Any") ? GE_DT_BOOL : x->dtype;
    Array y = outputs[0] = array_new(dtype, collapsed(x->shape, axes, int_attr(test, "keep_dims", false)));
    for (size_t i = 0; i < y.count; i++) y.values[i] = identity(test);
    for (size_t i = 0; i < x->count; i++) {
        Real *total = &y.values[group_of(&x->shape, axes, i)];
        *total = fold(test, dtype, *total, x->values[i]);
    }
    for (size_t i = 0; i < y.count; i++)
        y.values[i] =
            round_to_dtype(dtype, is_a(test, "Mean") ? y.values[i] / ((Real)x->count / (Real)y.count) : y.values[i]);
}

static void reductions_match_on_random_geometries(void **state) {
    random_seed(1);
    for (int trial = 0; trial < 400; trial++) {
        int rank = (int)random_integer(1, 4);
        Real axes[GE_MAX_RANK];
        size_t count = 0;
        for (int axis = 0; axis < rank; axis++)
            if (chance(2)) axes[count++] = chance(2) ? axis : axis - rank;
        Case test = {PICK(types),
                     {fed(PICK(number_dtypes), shape_around_vectors(rank, 5000)), const_list(GE_DT_INT32, axes, count)},
                     GE_ATTRS(GE_BOOL("keep_dims", chance(2))),
                     .reference = reduce,
                     .tolerance = 5e-5,
                     .build = chance(3) ? build_after_transpose : NULL};
        CaseInput *x = &test.inputs[0];
        if (is_a(&test, "Prod") && is_float(x->desc.dtype)) x->low = 0.98, x->high = 1.02;
        x->has_specials = chance(3) && (is_float(x->desc.dtype) || !is_a(&test, "Mean"));
        check_case(&test);
    }
}

static void long_axes_are_folded_in_chunks(void **state) {
#define POSITIVE(...) {GE_DESC(__VA_ARGS__), .low = 0.1, .high = 0.1001}
    CHECK_CASES({"ReduceSum",
                 {POSITIVE(GE_DT_FLOAT, 1000003), CONST_LIST(GE_DT_INT32, 0)},
                 .reference = reduce,
                 .tolerance = 2e-6},
                {"ReduceMean", {POSITIVE(GE_DT_FLOAT, 2, 40001, 3), CONST_LIST(GE_DT_INT32, 1)}, .reference = reduce},
                {"ReduceMean", {POSITIVE(GE_DT_DOUBLE, 3, 40001), CONST_LIST(GE_DT_INT32, 1)}, .reference = reduce},
                {"ReduceSum", {FED(GE_DT_INT16, 2, 131, 1100), CONST_LIST(GE_DT_INT32, 1)}, .reference = reduce},
                {"ReduceMax", {FED(GE_DT_FLOAT16, 3, 20, 2051), CONST_LIST(GE_DT_INT32, 1)}, .reference = reduce},
                {"ReduceMin", {FED(GE_DT_FLOAT, 30001, 3), CONST_LIST(GE_DT_INT32, 1)}, .reference = reduce},
                {"ReduceMean",
                 {{GE_DESC(GE_DT_UINT16, 32768), .low = 65534, .high = 65535}, CONST_LIST(GE_DT_INT32, 0)},
                 .reference = reduce},
                {"ReduceMean",
                 {{GE_DESC(GE_DT_UINT16, 32769), .low = 65534, .high = 65535}, CONST_LIST(GE_DT_INT32, 0)},
                 .reference = reduce},
                {"ReduceMean", {FED(GE_DT_UINT8, 3, 65, 2100), CONST_LIST(GE_DT_INT32, 1)}, .reference = reduce},
                {"ReduceMax", {FED(GE_DT_BF16, 9, 2, 520), CONST_LIST(GE_DT_INT32, 1)}, .reference = reduce});
}

static void narrow_tensors_are_never_widened_whole(void **state) {
    static const GETensorDesc descs[] = {{{2, {1024, 1024}}, GE_FORMAT_ND, GE_DT_UINT8},
                                         {{2, {1024, 1024}}, GE_FORMAT_ND, GE_DT_FLOAT16}};
    for (size_t round = 0; round < 4 * COUNT_OF(descs); round++) {
        GETensor *x = GETensorCreate(&descs[round / 4], NULL, 0), *y = NULL;
        GEGraph *graph = GEGraphCreate("narrow");
        GEOperator *axis = add_int_list(graph, &(int64_t){(int64_t)round % 2}, 1);
        const char *type = round / 2 % 2 ? "ArgMaxV2" : "ReduceMean";
        GEOperator *op = GEGraphAddNode(graph, type, NULL, GE_OPERATORS(GEGraphAddData(graph, NULL, NULL), axis), NULL);
        assert_ok(GEGraphAddOutput(graph, op, 0, NULL));
        GESession *session = GESessionCreate((GEOption[]){{"minige.threads", "1"}, {0}});
        GECompiledGraphSummary summary;
        assert_ok(GESessionAddGraph(session, 0, graph, NULL));
        assert_ok(GESessionRunGraph(session, 0, &x, 1, &y, 1));
        assert_ok(GESessionGetCompiledGraphSummary(session, 0, &summary));
        assert_in_range(summary.feature_memory_size, 0, GETensorGetSize(x) / 4);
        GESessionDestroy(session);
        GEGraphDestroy(graph);
        GETensorDestroy(x);
        GETensorDestroy(y);
    }
}

static void empty_tensors_and_axes(void **state) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        CHECK_CASES({types[i], {FED(GE_DT_FLOAT, 3, 0), CONST_LIST(GE_DT_INT32, 1)}, .reference = reduce},
                    {types[i], {FED(GE_DT_FLOAT, 3, 0), CONST_LIST(GE_DT_INT32, 0)}, .reference = reduce},
                    {types[i], {FED(GE_DT_FLOAT), WEIGHT(GE_DT_INT32, 0)}, .reference = reduce});
    CHECK_CASES(
        {"ReduceSum",
         {FED(GE_DT_FLOAT, 3, 5), WEIGHT(GE_DT_INT32, 0)},
         GE_ATTRS(GE_BOOL("noop_with_empty_axes", false)),
         .reference = reduce},
        {"ReduceSum", {FED(GE_DT_FLOAT, 3, 5), {GE_DESC(GE_DT_INT64), .values = REALS(-1)}}, .reference = reduce});
}

static void edge_values_come_out_right(void **state) {
    const GEAttr *rows = GE_ATTRS(GE_INTS("axes", 1), GE_INT("keepdims", 0));
#define ROWS(dtype, ...) {GIVEN(GE_DESC(dtype, 2, 2), __VA_ARGS__)}, rows
    CHECK_CASES(
        {"OnnxReduceMax", {FED(GE_DT_INT8, 2, 0)}, rows, EXPECT(RESULT(GE_DESC(GE_DT_INT8, 2), -128, -128))},
        {"OnnxReduceMin", {FED(GE_DT_UINT32, 1, 0)}, rows, EXPECT(RESULT(GE_DESC(GE_DT_UINT32, 1), UINT32_MAX))},
        {"OnnxReduceMean", ROWS(GE_DT_INT32, INT32_MAX, INT32_MAX, -3, 0), EXPECT(RESULT(I32(2), INT32_MAX, -1))},
        {"OnnxReduceL2", ROWS(GE_DT_INT32, 300000, 400000, -5, 12), EXPECT(RESULT(I32(2), 500000, 13))},
        {"OnnxReduceLogSumExp", ROWS(GE_DT_FLOAT, -INFINITY, -INFINITY, INFINITY, 1),
         EXPECT(RESULT(F32(2), -INFINITY, INFINITY))},
        {"OnnxReduceLogSumExp", ROWS(GE_DT_FLOAT, 1000, 1000, -1000, -INFINITY),
         EXPECT(RESULT(F32(2), 1000 + logl(2), -1000))});
}

/* The elements along one axis are `stride` apart. */
typedef struct {
    int axis;
    size_t length, stride, count;
} Lines;

static Lines lines_along(const Array *x, int64_t axis) {
    Lines lines = {(int)(axis + x->shape.rank) % x->shape.rank, .stride = 1};
    lines.length = (size_t)x->shape.dims[lines.axis];
    for (int after = lines.axis + 1; after < x->shape.rank; after++) lines.stride *= (size_t)x->shape.dims[after];
    lines.count = lines.length ? x->count / lines.length : 0;
    return lines;
}

static size_t element_of(const Lines *lines, size_t length, size_t line, size_t index) {
    return (line / lines->stride * length + index) * lines->stride + line % lines->stride;
}

static void locate(const Case *test, const Array *inputs, Array *outputs) {
    Lines lines = lines_along(inputs, inputs[1].values ? (int64_t)inputs[1].values[0] : int_attr(test, "axis", 0));
    outputs[0] = array_new(GE_DT_INT64, collapsed(inputs->shape, 1u << lines.axis, is_a(test, "Onnx")));
    for (size_t line = 0; line < lines.count; line++) {
        Real best = inputs->values[element_of(&lines, lines.length, line, 0)];
        for (size_t i = 1; i < lines.length; i++) {
            Real value = inputs->values[element_of(&lines, lines.length, line, i)];
            bool ties = value == best || (isnan(value) && isnan(best));
            bool wins = isnan(value) || (is_a(test, "Max") ? value > best : value < best);
            if (ties ? int_attr(test, "select_last_index", 0) : wins) best = value, outputs->values[line] = (Real)i;
        }
    }
}

static void scan(const Case *test, const Array *inputs, Array *outputs) {
    Lines lines = lines_along(inputs, (int64_t)inputs[1].values[0]);
    outputs[0] = array_new(inputs->dtype, inputs->shape);
    for (size_t line = 0; line < lines.count; line++) {
        Real total = identity(test);
        for (size_t i = 0; i < lines.length; i++) {
            size_t at = element_of(&lines, lines.length, line, int_attr(test, "reverse", 0) ? lines.length - 1 - i : i);
            Real next = fold(test, inputs->dtype, total, inputs->values[at]);
            outputs->values[at] = round_to_dtype(inputs->dtype, int_attr(test, "exclusive", 0) ? total : next);
            total = next;
        }
    }
}

static bool is_above(Real a, Real b) { return a > b || (isnan(a) && !isnan(b)); }

/* An element's place is the number of those that come before it. */
static void top_k(const Case *test, const Array *inputs, Array *outputs) {
    Lines lines = lines_along(inputs, int_attr(test, "dim", -1));
    size_t k = (size_t)inputs[1].values[0];
    bool largest = int_attr(test, "largest", true);
    GEShape shape = inputs->shape;
    shape.dims[lines.axis] = (int64_t)k;
    outputs[0] = array_new(inputs->dtype, shape);
    outputs[1] = array_new(GE_DT_INT32, shape);
    for (size_t line = 0; line < lines.count; line++) {
        const Real *x = inputs->values + element_of(&lines, lines.length, line, 0);
        for (size_t i = 0; i < lines.length; i++) {
            size_t place = 0;
            for (size_t j = 0; j < lines.length && place < k; j++) {
                Real own = x[i * lines.stride], other = x[j * lines.stride];
                place += is_above(own, other) ? !largest : is_above(other, own) ? largest : j < i;
            }
            if (place == k) continue;
            outputs[0].values[element_of(&lines, k, line, place)] = x[i * lines.stride];
            outputs[1].values[element_of(&lines, k, line, place)] = (Real)i;
        }
    }
}

static void operators_along_one_axis_match(void **state) {
    random_seed(2);
    for (int trial = 0; trial < 120; trial++) {
        int rank = (int)random_integer(1, 3), axis = (int)random_integer(-rank, rank - 1);
        CaseInput x = fed(PICK(number_dtypes), shape_around_vectors(rank, 4000)), factors = x;
        x.has_specials = chance(3);
        if (is_float(x.desc.dtype)) factors.low = 0.98, factors.high = 1.02;
        int64_t length = x.desc.shape.dims[(axis + rank) % rank],
                k = random_integer(0, chance(2) || length < 20 ? length : 20);
        void (*build)(const Case *, GEGraph *, GEOperator *const *) = chance(3) ? build_after_transpose : NULL;
        CHECK_CASES({chance(2) ? "ArgMaxV2" : "ArgMin",
                     {x, CONST_SCALAR(GE_DT_INT32, axis)},
                     .reference = locate,
                     .build = build},
                    {chance(2) ? "OnnxArgMax" : "OnnxArgMin",
                     {x},
                     GE_ATTRS(GE_INT("axis", axis), GE_INT("select_last_index", 1)),
                     .reference = locate},
                    {"Cumsum",
                     {x, CONST_SCALAR(GE_DT_INT32, axis)},
                     GE_ATTRS(GE_BOOL("exclusive", chance(2)), GE_BOOL("reverse", chance(2))),
                     .reference = scan,
                     .build = build,
                     .tolerance = 5e-5},
                    {"OnnxCumProd",
                     {factors, CONST_SCALAR(GE_DT_INT64, axis)},
                     GE_ATTRS(GE_INT("exclusive", chance(2)), GE_INT("reverse", chance(2))),
                     .reference = scan},
                    {"TopKV2",
                     {x, CONST_SCALAR(GE_DT_INT32, k)},
                     GE_ATTRS(GE_INT("dim", axis), GE_BOOL("largest", chance(2))),
                     .reference = top_k,
                     .build = build});
    }
    CHECK_CASES({"Cumsum", {FED(GE_DT_INT32, 5, 2100), CONST_SCALAR(GE_DT_INT32, 0)}, .reference = scan},
                {"Cumsum", {FED(GE_DT_FLOAT, 0, 3), CONST_SCALAR(GE_DT_INT32, 0)}, .reference = scan},
                {"ArgMaxV2", {FED(GE_DT_FLOAT, 0, 3), CONST_SCALAR(GE_DT_INT32, 1)}, .reference = locate},
                {"ArgMaxV2", {FED(GE_DT_FLOAT, 2, 50001), CONST_SCALAR(GE_DT_INT32, 1)}, .reference = locate},
                {"ArgMin", {FED(GE_DT_INT32, 301, 1100), CONST_SCALAR(GE_DT_INT32, 0)}, .reference = locate},
                {"TopKV2", {FED(GE_DT_FLOAT, 0, 3), CONST_SCALAR(GE_DT_INT32, 2)}, .reference = top_k},
                {"TopKV2", {FED(GE_DT_FLOAT, 3, 9001), CONST_SCALAR(GE_DT_INT32, 50)}, .reference = top_k});
}

static void bad_arguments_are_explained(void **state) {
    CHECK_CASES(
        {"ReduceSum", {FED(GE_DT_FLOAT, 2, 3), CONST_LIST(GE_DT_INT32, 2)}, .error = "axis 2"},
        {"ReduceSum", {FED(GE_DT_FLOAT, 2, 3), CONST_LIST(GE_DT_INT32, 1, -1)}, .error = "axis"},
        {"ReduceSum", {FED(GE_DT_BOOL, 2, 3), CONST_LIST(GE_DT_INT32, 1)}, .error = "bool"},
        {"ArgMaxV2", {FED(GE_DT_FLOAT, 2, 0), CONST_SCALAR(GE_DT_INT32, 1)}, .error = "no elements to choose from"},
        {"ArgMin",
         {FED(GE_DT_FLOAT, 2), CONST_SCALAR(GE_DT_INT32, 0)},
         GE_ATTRS(GE_TYPE("dtype", GE_DT_FLOAT)),
         .error = "int32 or int64, not float32"},
        {"Cumsum", {FED(GE_DT_FLOAT), CONST_SCALAR(GE_DT_INT32, 0)}, .error = "axis 0"},
        {"TopKV2", {FED(GE_DT_FLOAT, 2, 3), CONST_SCALAR(GE_DT_INT32, 4)}, .error = "between 0 and 3, not 4"},
        {"TopKV2", {FED(GE_DT_FLOAT, 2, 3), CONST_SCALAR(GE_DT_INT32, -1)}, .error = "between 0 and 3, not -1"},
        {"GlobalAveragePool", {FED(GE_DT_FLOAT, 3)}, .error = "a channel axis"});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reductions_match_on_random_geometries),
                                       cmocka_unit_test(long_axes_are_folded_in_chunks),
                                       cmocka_unit_test(narrow_tensors_are_never_widened_whole),
                                       cmocka_unit_test(empty_tensors_and_axes),
                                       cmocka_unit_test(edge_values_come_out_right),
                                       cmocka_unit_test(operators_along_one_axis_match),
                                       cmocka_unit_test(bad_arguments_are_explained)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
