/* The operators of src/ops/onnx, where ONNX's own cases are missing or only small. */
#include "harness.h"

#include <complex.h>
#include <math.h>

static int64_t attr_or(const Case *test, const char *name, int64_t fallback) {
    return case_attr(test, name) ? case_attr(test, name)->integer : fallback;
}

/* Of [batch, samples, parts]. */
static void fourier(const Case *test, const Array *inputs, Array *outputs) {
    bool inverse = attr_or(test, "inverse", 0), onesided = attr_or(test, "onesided", 0),
         is_hermitian = inverse && onesided;
    int64_t batch = inputs[0].shape.dims[0], samples = inputs[0].shape.dims[1], parts = inputs[0].shape.dims[2];
    int64_t length = (int64_t)inputs[1].values[0], bins = onesided && !inverse ? length / 2 + 1 : length;
    outputs[0] = array_new(inputs[0].dtype, GE_SHAPE(batch, bins, is_hermitian ? 1 : 2));
    Real *y = outputs[0].values;
    for (int64_t row = 0; row < batch; row++) {
        for (int64_t k = 0; k < bins; k++) {
            double complex sum = 0;
            for (int64_t i = 0; i < length; i++) {
                int64_t source = is_hermitian && i > length / 2 ? length - i : i;
                if (source >= samples) continue;
                const Real *x = inputs[0].values + (row * samples + source) * parts;
                double complex value = (double)x[0] + I * (double)(parts == 1 ? 0 : source == i ? x[1] : -x[1]);
                sum += value * cexp(I * (inverse ? 2 : -2) * M_PI * (double)(i * k % length) / (double)length);
            }
            if (inverse) sum /= (double)length;
            *y++ = creal(sum);
            if (!is_hermitian) *y++ = cimag(sum);
        }
    }
}

static void transforms_of_any_length(void **state) {
    const int64_t lengths[] = {1, 2, 7, 12, 49, 64, 90, 101};
    for (size_t i = 0; i < 4 * COUNT_OF(lengths); i++) {
        int64_t inverse = i % 2, onesided = i / 2 % 2, parts = onesided && !inverse ? 1 : 2, length = lengths[i / 4];
        CHECK_CASES({"OnnxDFT",
                     {FED(GE_DT_DOUBLE, 3, 40, parts), CONST_SCALAR(GE_DT_INT64, length)},
                     GE_ATTRS(GE_INT("inverse", inverse), GE_INT("onesided", onesided)),
                     .reference = fourier});
    }
    CHECK_CASES({"OnnxDFT", {FED(GE_DT_FLOAT, 301, 30, 1), CONST_SCALAR(GE_DT_INT64, 32)}, .reference = fourier},
                {"OnnxDFT", {FED(GE_DT_FLOAT, 0, 4, 1), CONST_SCALAR(GE_DT_INT64, 4)}, .reference = fourier},
                {"OnnxDFT", {FED(GE_DT_FLOAT, 1, 4, 3)}, .error = "if complex"},
                {"OnnxDFT", {FED(GE_DT_FLOAT, 1, 4, 1), CONST_SCALAR(GE_DT_INT64, 0)}, .error = "dft_length"},
                {"OnnxSTFT",
                 {FED(GE_DT_FLOAT, 1, 4, 1), CONST_SCALAR(GE_DT_INT64, 1), FED(GE_DT_FLOAT, 5)},
                 .error = "longer"});
}

/* By expansion along the rows, over the columns not yet `used`. */
static Real cofactor_sum(const Real *row, int64_t order, unsigned used) {
    if (used == (1u << order) - 1) return 1;
    Real sum = 0, sign = 1;
    for (int64_t column = 0; column < order; column++) {
        if (used >> column & 1) continue;
        sum += sign * row[column] * cofactor_sum(row + order, order, used | 1u << column);
        sign = -sign;
    }
    return sum;
}

static void determinants(const Case *test, const Array *inputs, Array *outputs) {
    int64_t count = inputs[0].shape.dims[0], order = inputs[0].shape.dims[1];
    outputs[0] = array_new(inputs[0].dtype, GE_SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        outputs[0].values[i] = cofactor_sum(inputs[0].values + i * order * order, order, 0);
}

static void determinants_pivot(void **state) {
    CHECK_CASES({"OnnxDet", {FED(GE_DT_FLOAT, 700, 5, 5)}, .reference = determinants},
                {"OnnxDet",
                 {{GE_DESC(GE_DT_DOUBLE, 2, 2, 2), .values = REALS(0, 1, 2, 3, 0, 1, 0, 2)}},
                 .reference = determinants},
                {"OnnxDet", {FED(GE_DT_FLOAT, 2, 0, 0)}, .reference = determinants},
                {"OnnxDet", {FED(GE_DT_FLOAT, 2, 3)}, .error = "square"});
}

static void affine_grid(const Case *test, const Array *inputs, Array *outputs) {
    int space = (int)inputs[1].count - 2;
    GEShape shape = {space + 2, {inputs[0].shape.dims[0]}};
    for (int axis = 1; axis <= space; axis++) shape.dims[axis] = (int64_t)inputs[1].values[axis + 1];
    shape.dims[space + 1] = space;
    outputs[0] = array_new(inputs[0].dtype, shape);
    for (size_t flat = 0; flat < outputs[0].count; flat++) {
        int64_t index[GE_MAX_RANK];
        unravel(&shape, flat, index);
        const Real *row = inputs[0].values + (index[0] * space + index[space + 1]) * (space + 1);
        outputs[0].values[flat] = row[space];
        for (int j = 0; j < space; j++) {
            Real at = index[space - j], cells = shape.dims[space - j];
            outputs[0].values[flat] +=
                row[j] * (attr_or(test, "align_corners", 0) ? 2 * at / (cells - 1) - 1 : (2 * at + 1) / cells - 1);
        }
    }
}

static void affine_grids(void **state) {
    CHECK_CASES(
        {"OnnxAffineGrid", {FED(GE_DT_FLOAT, 2, 2, 3), CONST_LIST(GE_DT_INT64, 2, 1, 5, 7)}, .reference = affine_grid},
        {"OnnxAffineGrid",
         {FED(GE_DT_FLOAT, 1, 3, 4), CONST_LIST(GE_DT_INT64, 1, 1, 2, 3, 4)},
         GE_ATTRS(GE_INT("align_corners", 1)),
         .reference = affine_grid},
        {"OnnxAffineGrid",
         {FED(GE_DT_FLOAT, 1, 2, 2), CONST_LIST(GE_DT_INT64, 1, 1, 5, 7)},
         .error = "theta must be [1,2,3]"});
}

/* Of [rows, 7], in blocks of three columns. */
static void quantize_blocks(const Case *test, const Array *inputs, Array *outputs) {
    outputs[0] = array_new(GE_DT_INT8, inputs[0].shape);
    for (size_t i = 0; i < outputs[0].count; i++) {
        size_t block = i / 7 * 3 + i % 7 / 3;
        Real y = rintf((float)inputs[0].values[i] / (float)inputs[1].values[block]) + inputs[2].values[block];
        outputs[0].values[i] = fminl(fmaxl(y, INT8_MIN), INT8_MAX);
    }
}

/* Of one window that covers the whole input. */
static void integer_dot(const Case *test, const Array *inputs, Array *outputs) {
    outputs[0] = array_new(GE_DT_INT32, GE_SHAPE(1, (int64_t)inputs[3].count, 1, 1));
    for (size_t i = 0; i < inputs[1].count; i++) {
        size_t filter = i / inputs[0].count;
        outputs[0].values[filter] += (inputs[0].values[i % inputs[0].count] - inputs[2].values[0]) *
                                     (inputs[1].values[i] - inputs[3].values[filter]);
    }
}

static void quantisation_saturates_and_sums_exactly(void **state) {
    const GEAttr *blocks = GE_ATTRS(GE_INT("block_size", 3));
    CHECK_CASES(
        {"OnnxQuantizeLinear",
         {FED(GE_DT_FLOAT, 9, 7), {GE_DESC(GE_DT_FLOAT, 9, 3), .low = 0.005, .high = 0.03}, FED(GE_DT_INT8, 9, 3)},
         blocks,
         .reference = quantize_blocks},
        {"OnnxQuantizeLinear", {FED(GE_DT_FLOAT, 9, 7), FED(GE_DT_FLOAT, 9, 2)}, blocks, .error = "[9,3]"},
        {"OnnxConvInteger",
         {{GE_DESC(GE_DT_UINT8, 1, 500, 3, 3), .low = 200, .high = 255},
          {GE_DESC(GE_DT_UINT8, 4, 500, 3, 3), .is_const = true, .low = 200, .high = 255},
          CONST_SCALAR(GE_DT_UINT8, 3),
          CONST_LIST(GE_DT_UINT8, 0, 1, 2, 255)},
         .reference = integer_dot});
}

static void mish(const Case *test, const Array *inputs, Array *outputs) {
    outputs[0] = array_new(inputs[0].dtype, inputs[0].shape);
    for (size_t i = 0; i < inputs[0].count; i++)
        outputs[0].values[i] = inputs[0].values[i] * tanhl(log1pl(expl(inputs[0].values[i])));
}

static void wrapped_to_unsigned(const Case *test, const Array *inputs, Array *outputs) {
    outputs[0] = array_new(GE_DT_UINT16, inputs[0].shape);
    for (size_t i = 0; i < inputs[0].count; i++) outputs[0].values[i] = (uint16_t)(int16_t)inputs[0].values[i];
}

static void elementwise_forms(void **state) {
    CHECK_CASES(
        {"OnnxMish", {{GE_DESC(GE_DT_FLOAT, 1000), .low = -100, .high = 100}}, .reference = mish, .max_steps = 1},
        {"OnnxMish", {FED(GE_DT_FLOAT16, 37)}, .reference = mish},
        {"OnnxBitCast", {FED(GE_DT_INT16, 5, 3)}, GE_ATTRS(GE_INT("to", 4)), .reference = wrapped_to_unsigned},
        {"OnnxBitCast", {FED(GE_DT_INT16, 4)}, GE_ATTRS(GE_INT("to", 1)), .error = "differ in width"},
        {"OnnxClip", {FED(GE_DT_FLOAT, 4), FED(GE_DT_FLOAT, 4)}, .error = "scalar"},
        {"OnnxNegativeLogLikelihoodLoss", {FED(GE_DT_FLOAT, 2, 3), CONST_LIST(GE_DT_INT64, 0, 3)}, .error = "index"},
        {"OnnxNegativeLogLikelihoodLoss",
         {FED(GE_DT_FLOAT, 2, 3), CONST_LIST(GE_DT_INT64, 0)},
         .error = "labels must be [2]"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transforms_of_any_length),
        cmocka_unit_test(determinants_pivot),
        cmocka_unit_test(affine_grids),
        cmocka_unit_test(quantisation_saturates_and_sums_exactly),
        cmocka_unit_test(elementwise_forms),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
