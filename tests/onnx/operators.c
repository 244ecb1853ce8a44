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
    const int64_t lengths[] = {1, 2, 7, 12, 49, 64, 90, 101, 134};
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

/* One channel of one image at a point in pixels, with zeros around the image. */
static Real interpolate(const Array *images, int64_t image, int64_t channel, const Real *point, int axes) {
    size_t pixels = images->count / (size_t)(images->shape.dims[0] * images->shape.dims[1]);
    size_t start = (size_t)(image * images->shape.dims[1] + channel) * pixels;
    Real sum = 0;
    for (size_t flat = start; flat < start + pixels; flat++) {
        int64_t index[GE_MAX_RANK];
        unravel(&images->shape, flat, index);
        Real term = images->values[flat];
        for (int axis = 0; axis < axes; axis++) term *= fmaxl(1 - fabsl(point[axis] - index[axis + 2]), 0);
        sum += term;
    }
    return sum;
}

/* Of a volume, at a grid of [1, 1, 1, points, 3]. */
static void grid_sample(const Case *test, const Array *inputs, Array *outputs) {
    int64_t points = inputs[1].shape.dims[3];
    outputs[0] = array_new(inputs[0].dtype, GE_SHAPE(1, inputs[0].shape.dims[1], 1, 1, points));
    for (int64_t i = 0; i < (int64_t)outputs[0].count; i++) {
        Real point[3];
        for (int axis = 0; axis < 3; axis++)
            point[axis] = ((inputs[1].values[i % points * 3 + 2 - axis] + 1) * inputs[0].shape.dims[axis + 2] - 1) / 2;
        outputs[0].values[i] = interpolate(&inputs[0], 0, i / points, point, 3);
    }
}

/* Along one axis, with a stride of 2, a pad of 1 in front, and an offset group for each of two channels. */
static void deform_conv(const Case *test, const Array *inputs, Array *outputs) {
    int64_t filters = inputs[1].shape.dims[0], taps = inputs[1].shape.dims[2], places = inputs[2].shape.dims[2];
    outputs[0] = array_new(GE_DT_FLOAT, GE_SHAPE(inputs[0].shape.dims[0], filters, places));
    for (size_t flat = 0; flat < outputs[0].count; flat++) {
        int64_t at[3];
        unravel(&outputs[0].shape, flat, at);
        outputs[0].values[flat] = inputs[3].values[at[1]];
        for (int64_t k = 0; k < 2 * taps; k++) {
            int64_t own = (at[0] * 2 * taps + k) * places + at[2];
            Real point = at[2] * 2 - 1 + k % taps + inputs[2].values[own];
            outputs[0].values[flat] += interpolate(&inputs[0], at[0], k / taps, &point, 1) * inputs[4].values[own] *
                                       inputs[1].values[at[1] * 2 * taps + k];
        }
    }
}

/* Of boxes within the image, to 2 by 3 cells. */
static void roi_align(const Case *test, const Array *inputs, Array *outputs) {
    outputs[0] = array_new(GE_DT_FLOAT, GE_SHAPE((int64_t)inputs[2].count, inputs[0].shape.dims[1], 2, 3));
    for (size_t flat = 0; flat < outputs[0].count; flat++) {
        int64_t at[4];
        unravel(&outputs[0].shape, flat, at);
        const Real *box = inputs[1].values + 4 * at[0];
        Real height = (box[3] - box[1]) / 2, width = (box[2] - box[0]) / 3;
        int rows = (int)ceill(height), columns = (int)ceill(width);
        for (int i = 0; i < rows; i++) {
            for (int j = 0; j < columns; j++) {
                Real point[] = {box[1] + (at[2] + (i + 0.5) / rows) * height,
                                box[0] + (at[3] + (j + 0.5) / columns) * width};
                outputs[0].values[flat] +=
                    interpolate(&inputs[0], (int64_t)inputs[2].values[at[0]], at[1], point, 2) / (rows * columns);
            }
        }
    }
}

static void sampling_between_pixels(void **state) {
    const CaseInput images = FED(GE_DT_FLOAT, 2, 19, 8, 9),
                    boxes = {GE_DESC(GE_DT_FLOAT, 2, 4), .values = REALS(0, 0, 8, 7, 1.5, 2.25, 3, 6)};
    CHECK_CASES({"OnnxGridSample",
                 {FED(GE_DT_DOUBLE, 1, 3, 2, 4, 5), {GE_DESC(GE_DT_DOUBLE, 1, 1, 1, 50, 3), .low = -1.3, .high = 1.3}},
                 .reference = grid_sample},
                {"OnnxGridSample", {images, FED(GE_DT_FLOAT, 2, 1, 1, 3)}, .error = "the grid must be"},
                {"OnnxDeformConv",
                 {FED(GE_DT_FLOAT, 2, 2, 10), WEIGHT(GE_DT_FLOAT, 4, 2, 3), FED(GE_DT_FLOAT, 2, 6, 5),
                  WEIGHT(GE_DT_FLOAT, 4), FED(GE_DT_FLOAT, 2, 6, 5)},
                 GE_ATTRS(GE_INT("offset_group", 2), GE_INTS("strides", 2), GE_INTS("pads", 1, 0)),
                 .reference = deform_conv},
                {"OnnxRoiAlign",
                 {images, boxes, CONST_LIST(GE_DT_INT64, 1, 0)},
                 GE_ATTRS(GE_INT("output_height", 2), GE_INT("output_width", 3)),
                 .reference = roi_align},
                {"OnnxRoiAlign", {images, boxes, CONST_LIST(GE_DT_INT64, 0, 2)}, .error = "batch index 2"},
                {"OnnxRoiAlign",
                 {images, boxes, CONST_LIST(GE_DT_INT64, 0, 0)},
                 GE_ATTRS(GE_FLOAT("spatial_scale", 1e9f)),
                 .error = "the limit is 4096"});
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
        cmocka_unit_test(transforms_of_any_length), cmocka_unit_test(affine_grids),
        cmocka_unit_test(sampling_between_pixels),  cmocka_unit_test(quantisation_saturates_and_sums_exactly),
        cmocka_unit_test(elementwise_forms),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
