#include "plain.h"

#include <math.h>

static bool is_transposed(const Case *test, const char *plain, const char *batched, const char *onnx) {
    return int_attr(test, plain, 0) || int_attr(test, batched, 0) || int_attr(test, onnx, 0);
}

static void product(const Case *test, const Array *inputs, Array *outputs) {
    Array *y = outputs;
    *y = plain_matmul(&inputs[0], &inputs[1], is_transposed(test, "transpose_x1", "adj_x1", "transA"),
                      is_transposed(test, "transpose_x2", "adj_x2", "transB"));
    if (y->dtype == GE_DT_INT8) y->dtype = GE_DT_INT32;
    for (size_t i = 0; i < y->count; i++) {
        Real bias = inputs[2].values ? real_attr(test, "beta", 1) * broadcast_at(&inputs[2], &y->shape, i) : 0;
        y->values[i] = round_to_dtype(y->dtype, real_attr(test, "alpha", 1) * y->values[i] + bias);
    }
}

static CaseInput operand(GEDataType dtype, GEShape batch, int64_t rows, int64_t columns, bool transposed) {
    CaseInput x = {{batch, GE_FORMAT_ND, dtype}};
    x.desc.shape.dims[x.desc.shape.rank++] = transposed ? columns : rows;
    x.desc.shape.dims[x.desc.shape.rank++] = transposed ? rows : columns;
    return x;
}

/* Bits 0 to 2 of `form`: A is transposed, B is transposed, B is constant. */
static void check_product(GEDataType dtype, GEShape a_batch, GEShape b_batch, int64_t rows, int64_t depth,
                          int64_t columns, int64_t form) {
    Case test = {"BatchMatMulV2",
                 {operand(dtype, a_batch, rows, depth, form & 1), operand(dtype, b_batch, depth, columns, form & 2)},
                 GE_ATTRS(GE_BOOL("adj_x1", form & 1), GE_BOOL("adj_x2", form & 2)),
                 .reference = product,
                 .floor = sqrt((double)depth + 1)};
    test.inputs[1].is_const = form & 4;
    if (random_integer(0, 1)) test.inputs[2] = FED(dtype, columns);
    check_case(&test);
}

static int64_t random_size(int64_t largest) {
    return random_integer(1, (int64_t[]){1, 4, 18, largest}[random_integer(0, 3)]);
}

static void random_geometries(void **state) {
    const GEDataType dtypes[] = {F32,           F32,        F32,          F32,         F32,
                                 GE_DT_FLOAT16, GE_DT_BF16, GE_DT_DOUBLE, GE_DT_INT32, GE_DT_INT64};
    random_seed(1);
    for (int round = 0; round < 400; round++) {
        GEShape a_batch = {(int)random_integer(0, 3)}, b_batch = {(int)random_integer(0, 2)};
        for (int i = 1; i <= 3; i++) {
            int64_t size = random_integer(1, 3);
            if (i <= a_batch.rank) a_batch.dims[a_batch.rank - i] = random_integer(0, 2) ? size : 1;
            if (i <= b_batch.rank) b_batch.dims[b_batch.rank - i] = random_integer(0, 2) ? size : 1;
        }
        check_product(dtypes[round % (int)COUNT_OF(dtypes)], a_batch, b_batch, random_size(40), random_size(150),
                      random_size(150), random_integer(0, 7));
    }
}

/* Large enough for several threads, and for several chunks of the rows and the depth. */
static void large_products(void **state) {
    const int64_t sizes[][3] = {{131, 67, 203}, {14, 2500, 70},  {1, 300, 701}, {7, 90, 601},
                                {3, 301, 403},  {1301, 200, 1},  {4500, 9, 5},  {530, 520, 17},
                                {141, 97, 200}, {25, 1030, 321}, {5, 784, 170}, {1, 1002, 140}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (int64_t form = 0; form < 6; form++)
            check_product(form == 5 ? GE_DT_DOUBLE : F32, (GEShape){0}, (GEShape){0}, sizes[i][0], sizes[i][1],
                          sizes[i][2], form);
}

/* Each element against the size of its own terms, so that an error cannot hide behind larger neighbours. */
static void check_against_terms(const Array *a, const Array *b, double tolerance, const char *what) {
    GETensor *inputs[] = {array_to_tensor(a, GE_FORMAT_ND), array_to_tensor(b, GE_FORMAT_ND)}, *output = NULL;
    Array rounded[] = {array_from_tensor(inputs[0]), array_from_tensor(inputs[1])};
    Array want = plain_matmul(&rounded[0], &rounded[1], false, false);
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < rounded[side].count; i++) rounded[side].values[i] = fabsl(rounded[side].values[i]);
    Array terms = plain_matmul(&rounded[0], &rounded[1], false, false);

    GEGraph *graph = GEGraphCreate(what);
    GEOperator *x1 = GEGraphAddData(graph, "a", NULL), *x2 = GEGraphAddData(graph, "b", NULL);
    GEGraphSetOutputs(graph, GE_OPERATORS(GEGraphAddNode(graph, "MatMul", NULL, GE_OPERATORS(x1, x2), NULL)));
    GESession *session = GESessionCreate(NULL);
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_ok(GESessionRunGraph(session, 0, inputs, 2, &output, 1));
    const float *got = GETensorGetData(output);
    for (size_t i = 0; i < want.count; i++) {
        Real value = want.values[i];
        if (isnan(value)   ? isnan(got[i])
            : isinf(value) ? got[i] == value
                           : fabsl(got[i] - value) <= tolerance * terms.values[i])
            continue;
        fail_msg("%s: element %zu is %g, expected %Lg", what, i, got[i], value);
    }
    GESessionDestroy(session);
    GEGraphDestroy(graph);
    GETensorDestroy(inputs[0]), GETensorDestroy(inputs[1]), GETensorDestroy(output);
    array_free(&rounded[0]), array_free(&rounded[1]), array_free(&want), array_free(&terms);
}

enum {
    USUAL,
    POSITIVE,
    SCALED_ROWS,
    SCALED_COLUMNS,
    SCALED_DEPTH,
    HUGE_AND_TINY,
    ZEROS,
    SPECIALS,
    SELECTS_ROWS,
    SELECTS_COLUMNS,
    WHOLE,
    PATTERNS
};

/* `line` is a row of A or a column of B. */
static Real patterned(int pattern, bool is_b, int64_t line, int64_t k) {
    Real x = random_real(-1, 1);
    switch (pattern) {
    case POSITIVE: return fabsl(x) + 3;
    case SCALED_ROWS: return is_b ? x : ldexpl(x, (int)(line * 7 % 90) - 45);
    case SCALED_COLUMNS: return is_b ? ldexpl(x, line < 64 ? (int)line % 3 : (int)line % 40 - 20) : x;
    case SCALED_DEPTH: return ldexpl(x, (int)(k % 3 * 5) * (is_b ? -1 : 1));
    case HUGE_AND_TINY: return ldexpl(x, is_b ? -110 : 120);
    case ZEROS: return line % (is_b ? 100 : 4) == 3 ? 0 : x;
    case SPECIALS: return line % (is_b ? 99 : 9) == 2 && k == line ? (line % 2 ? NAN : INFINITY) : x;
    case SELECTS_ROWS: return is_b ? x : k == line;
    case SELECTS_COLUMNS: return is_b ? k == line : x;
    case WHOLE: return rintl(x * (is_b ? 3 : 9));
    default: return x;
    }
}

/* Where the CPU favours it, products of this size add before they multiply. */
static void awkward_magnitudes(void **state) {
    const int64_t rows = 37, depth = 200, columns = 200;
    Array a = array_new(F32, GE_SHAPE(rows, depth)), b = array_new(F32, GE_SHAPE(depth, columns));
    random_seed(7);
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        for (int64_t k = 0; k < depth; k++) {
            for (int64_t row = 0; row < rows; row++) AT(&a, row, k) = patterned(pattern, false, row, k);
            for (int64_t column = 0; column < columns; column++)
                AT(&b, k, column) = patterned(pattern, true, column, k);
        }
        check_against_terms(&a, &b, pattern >= SELECTS_ROWS ? 0 : 2e-6, (char[]){(char)('A' + pattern), 0});
    }
    array_free(&a);
    array_free(&b);
}

static void vectors_and_empty_operands(void **state) {
    CHECK_CASES({"OnnxMatMul", {FED(F32, 19), FED(F32, 19)}, .reference = product},
                {"OnnxMatMul", {FED(F32, 19), WEIGHT(F32, 2, 19, 5)}, .reference = product},
                {"OnnxMatMul", {FED(F32, 2, 3, 19), WEIGHT(F32, 19)}, .reference = product},
                {"OnnxMatMul", {WEIGHT(F32, 3, 4), WEIGHT(F32, 4, 5)}, .reference = product},
                {"BatchMatMul",
                 {FED(GE_DT_INT32, 4), FED(GE_DT_INT32, 3, 4)},
                 GE_ATTRS(GE_BOOL("adj_x2", true)),
                 .reference = product},
                {"MatMul", {FED(F32, 3, 0), FED(F32, 0, 5), FED(F32, 5)}, .reference = product},
                {"MatMul", {FED(F32, 0, 4), WEIGHT(F32, 4, 5)}, .reference = product},
                {"BatchMatMul", {FED(F32, 0, 2, 4), FED(F32, 4, 5)}, .reference = product});
}

static void special_values_pass(void **state) {
    const Real a[] = {0, 1, 0, 0}, b[] = {INFINITY, NAN, 1, 2, 3, -INFINITY};
    for (int64_t rows = 1; rows <= 2; rows++)
        for (int is_const = 0; is_const < 2; is_const++)
            CHECK_CASES(
                {"MatMul",
                 {{GE_DESC(F32, rows, 2), .values = a}, {GE_DESC(F32, 2, 3), .is_const = is_const, .values = b}},
                 .reference = product});
    CHECK_CASES({"MatMul",
                 {{GE_DESC(GE_DT_INT32, 5, 7), .low = -2e9, .high = 2e9},
                  {GE_DESC(GE_DT_INT32, 7, 9), .low = -1e6, .high = 1e6}},
                 .reference = product});
}

static void gemm(void **state) {
    const GEAttr *scaled = GE_ATTRS(GE_FLOAT("alpha", 0.5f), GE_FLOAT("beta", -2), GE_INT("transB", 1));
    CHECK_CASES(
        {"OnnxGemm", {FED(F32, 3, 7), WEIGHT(F32, 7, 5), WEIGHT(F32, 1, 5)}, .reference = product, .max_steps = 1},
        {"OnnxGemm", {FED(F32, 3, 7), FED(F32, 5, 7), FED(F32, 3, 1)}, scaled, .reference = product},
        {"OnnxGemm", {FED(GE_DT_INT32, 3, 7), FED(GE_DT_INT32, 5, 7), FED(GE_DT_INT32)}, scaled, .reference = product},
        {"OnnxGemm", {FED(F32, 7, 3), FED(F32, 7, 5)}, GE_ATTRS(GE_INT("transA", 1)), .reference = product});
}

static Array centred(const Array *x, const Array *zero, bool is_per_row) {
    Array y = plain_reshape(x, x->shape), per_axis = *zero;
    if (is_per_row && zero->shape.rank == 1) per_axis.shape = GE_SHAPE(zero->shape.dims[0], 1);
    if (zero->count == 1) per_axis.shape.rank = 0;
    for (size_t i = 0; zero->values && i < y.count; i++) y.values[i] -= broadcast_at(&per_axis, &y.shape, i);
    return y;
}

static void integer_product(const Case *test, const Array *inputs, Array *outputs) {
    Array a = centred(&inputs[0], &inputs[2], true), b = centred(&inputs[1], &inputs[3], false);
    outputs[0] = plain_matmul(&a, &b, false, false);
    outputs[0].dtype = GE_DT_INT32;
    array_free(&a);
    array_free(&b);
}

static void qlinear_product(const Case *test, const Array *inputs, Array *outputs) {
    integer_product(test, (Array[]){inputs[0], inputs[3], inputs[2], inputs[5]}, outputs);
    outputs->dtype = inputs[7].dtype;
    Real low = outputs->dtype == GE_DT_INT8 ? -128 : 0;
    for (size_t i = 0; i < outputs->count; i++) {
        Real a_scale = inputs[1].values[i % inputs[1].count]; /* of each row, in the case with a vector for B */
        Real scale = a_scale * inputs[4].values[0] / inputs[6].values[0];
        outputs->values[i] = fminl(fmaxl(rintl(outputs->values[i] * scale) + inputs[7].values[0], low), low + 255);
    }
}

#define HIGH_BYTES(...) ((CaseInput){GE_DESC(GE_DT_UINT8, __VA_ARGS__), .low = 250, .high = 255})

static void quantised_products(void **state) {
    const GEDataType u8 = GE_DT_UINT8, i8 = GE_DT_INT8;
    CHECK_CASES({"MatMulV2", {FED(i8, 5, 300), WEIGHT(i8, 300, 7), FED(GE_DT_INT32, 7)}, .reference = product},
                {"OnnxMatMulInteger", {HIGH_BYTES(30, 601), HIGH_BYTES(601, 130)}, .reference = integer_product},
                {"OnnxMatMulInteger", {HIGH_BYTES(17001), HIGH_BYTES(17001, 2)}, .reference = integer_product},
                {"OnnxMatMulInteger",
                 {FED(u8, 2, 3, 9), WEIGHT(i8, 9, 4), HIGH_BYTES(3), WEIGHT(i8, 4)},
                 .reference = integer_product});
    random_seed(9);
    for (int round = 0; round < 40; round++) {
        GEDataType left = round & 1 ? i8 : u8, right = round & 2 ? i8 : u8;
        int64_t rows = random_integer(1, round % 3 ? 9 : 90), depth = random_integer(1, 70),
                columns = random_integer(1, 200);
        CaseInput a = {GE_DESC(left, 2, rows, depth), .has_specials = true},
                  b = {GE_DESC(right, depth, columns), .has_specials = true, .is_const = round & 4};
        CaseInput a_zeros[] = {OMITTED, FED(left), FED(left, rows)},
                  b_zeros[] = {OMITTED, WEIGHT(right), WEIGHT(right, columns)};
        CHECK_CASES(
            {"OnnxMatMulInteger", {a, b, a_zeros[round % 3], b_zeros[round / 3 % 3]}, .reference = integer_product});
    }
    for (int is_signed = 0; is_signed < 2; is_signed++)
        CHECK_CASES({"OnnxQLinearMatMul",
                     {FED(u8, 2, 5, 30), CONST_SCALAR(F32, 0.5), CONST_SCALAR(u8, 3), WEIGHT(i8, 30, 6),
                      CONST_SCALAR(F32, 0.25), CONST_SCALAR(i8, -1), CONST_SCALAR(F32, 0.25),
                      CONST_SCALAR(is_signed ? i8 : u8, 100)},
                     .reference = qlinear_product});
    CaseInput one = CONST_LIST(F32, 1), zero = CONST_LIST(u8, 0);
    CHECK_CASES(
        {"OnnxQLinearMatMul",
         {FED(u8, 2, 3), CONST_LIST(F32, 0.5, 2), FED(u8, 2), FED(u8, 3), one, zero, one, zero},
         .reference = qlinear_product},
        {"OnnxQLinearMatMul", {FED(u8, 3), one, zero, FED(u8, 3), one, zero, one, zero}, .reference = qlinear_product},
        {"OnnxQLinearMatMul",
         {FED(u8, 2, 3), one, zero, FED(u8, 3, 1), FED(F32, 4), zero, one, zero},
         .error = "b_scale to have one element, or one for each column of [3,1]"},
        {"OnnxMatMulInteger", {FED(u8, 1, 3), FED(u8, 3, 2), FED(u8, 5)}, .error = "one for each row of [1,3]"},
        {"OnnxMatMulInteger", {FED(u8, 2, 3), FED(u8, 3, 9), OMITTED, FED(u8, 3, 1)}, .error = "for each column"});
}

/* Laplace's expansion along `row`, over the columns that are left. */
static Real minor(const Real *matrix, int64_t size, int64_t row, unsigned used) {
    Real sum = row == size, sign = 1;
    for (int64_t column = 0; row < size && column < size; column++) {
        if (used >> column & 1) continue;
        sum += sign * matrix[row * size + column] * minor(matrix, size, row + 1, used | 1u << column);
        sign = -sign;
    }
    return sum;
}

static void determinant(const Case *test, const Array *inputs, Array *outputs) {
    GEShape shape = inputs->shape;
    shape.rank -= 2;
    int64_t size = shape.dims[shape.rank];
    outputs[0] = array_new(inputs->dtype, shape);
    for (size_t i = 0; i < outputs->count; i++)
        outputs->values[i] = minor(inputs->values + (int64_t)i * size * size, size, 0, 0);
}

static void determinants(void **state) {
    CHECK_CASES(
        {"OnnxDet", {FED(F32, 700, 4, 4)}, .reference = determinant},
        {"OnnxDet", {FED(GE_DT_DOUBLE, 7, 7)}, .reference = determinant},
        {"OnnxDet", {FED(F32, 2, 0, 0)}, .reference = determinant},
        {"OnnxDet", {{GE_DESC(F32, 2, 2, 2), .values = REALS(0, 1, 0, 2, 0, 1, 1, 0)}}, .reference = determinant});
}

static void bad_operands(void **state) {
    CHECK_CASES({"MatMul", {FED(F32, 2, 3), FED(F32, 4, 5)}, .error = "inner sizes differ, 3 and 4"},
                {"MatMulV2", {FED(F32, 1, 2, 3), FED(F32, 3, 5)}, .error = "expected two matrices"},
                {"MatMul", {FED(F32, 2, 3), FED(F32, 3, 5), FED(F32, 2)}, .error = "a bias that broadcasts to [2,5]"},
                {"MatMul", {FED(F32, 2, 3), FED(GE_DT_DOUBLE, 3, 5)}, .error = "dtype"},
                {"MatMulV2", {FED(F32, 2, 3), FED(F32, 3, 5)}, GE_ATTRS(GE_INT("offset_x", 1)), .error = "offset_x"},
                {"BatchMatMul", {FED(F32, 2, 2, 3), FED(F32, 3, 3, 5)}, .error = "broadcast"},
                {"OnnxMatMul", {FED(F32), FED(F32, 3)}, .error = "at least one axis"},
                {"OnnxDet", {FED(F32, 2, 3)}, .error = "square"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_geometries),
        cmocka_unit_test(large_products),
        cmocka_unit_test(vectors_and_empty_operands),
        cmocka_unit_test(special_values_pass),
        cmocka_unit_test(gemm),
        cmocka_unit_test(awkward_magnitudes),
        cmocka_unit_test(quantised_products),
        cmocka_unit_test(determinants),
        cmocka_unit_test(bad_operands),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
