/* Comparing tensors. */
#include "base/error.h"
#include "graph/dtype.h"
#include "graph/tensor.h"
#include "io/tensor/print.h"

#include <ge/tensor_file.h>
#include <math.h>

static double real_element(const GETensor *tensor, size_t index) {
    GEDataType dtype = tensor->desc.dtype;
    return dtype == GE_DT_FLOAT ? ((const float *)tensor->data)[index] : element_get_real(dtype, tensor->data, index);
}

static __int128 integer_element(const GETensor *tensor, size_t index) {
    int64_t value = element_get_integer(tensor->desc.dtype, tensor->data, index);
    return tensor->desc.dtype == GE_DT_UINT64 ? (__int128)(uint64_t)value : value;
}

static GETensorDifference measure(const GETensor *actual, const GETensor *expected, double rtol, double atol) {
    GETensorDifference difference = {0};
    double worst_excess = -INFINITY;
    bool are_integers =
        dtype_in(actual->desc.dtype, GE_DTYPES_INTEGER) && dtype_in(expected->desc.dtype, GE_DTYPES_INTEGER);
    for (size_t i = 0, count = tensor_elements(actual); i < count; i++) {
        double got = real_element(actual, i), want = real_element(expected, i), error, excess;
        if (isfinite(got) && isfinite(want)) {
            error = fabs(got - want);
            if (are_integers && fabs(want) + error >= 0x1p53) /* the doubles were rounded */
                error = fabs((double)(integer_element(actual, i) - integer_element(expected, i)));
            excess = error - (atol + rtol * fabs(want));
        } else {
            bool is_same = got == want || (isnan(got) && isnan(want));
            error = is_same ? 0 : INFINITY;
            excess = is_same ? -INFINITY : INFINITY;
        }
        difference.mismatch_count += excess > 0;
        difference.max_abs_error = MAX(difference.max_abs_error, error);
        if (excess > worst_excess || i == 0) {
            worst_excess = excess;
            difference.worst_index = i;
            difference.actual = got;
            difference.expected = want;
        }
    }
    return difference;
}

GEStatus GETensorAllClose(const GETensor *actual, const GETensor *expected, double rtol, double atol,
                          GETensorDifference *out_difference) {
    if (out_difference) *out_difference = (GETensorDifference){0};
    if (!actual || !expected) return INVALID("GETensorAllClose needs two tensors, got NULL");
    if (!(rtol >= 0 && atol >= 0 && isfinite(rtol)))
        return INVALID("expected a finite rtol and an atol of 0 or more, got %g and %g", rtol, atol);
    const GEShape *shape = &expected->desc.shape;
    if (!GEShapeEqual(&actual->desc.shape, shape))
        return INVALID("expected shape %s, got %s", GEShapeToString(shape).text,
                       GEShapeToString(&actual->desc.shape).text);

    GETensorDifference difference = measure(actual, expected, rtol, atol);
    if (out_difference) *out_difference = difference;
    if (!difference.mismatch_count) return GE_SUCCESS;
    size_t worst = difference.worst_index;
    return FAIL(GE_FAILED, "%zu of %zu elements differ (rtol %g, atol %g); the worst is at %s: expected %s, got %s",
                difference.mismatch_count, tensor_elements(actual), rtol, atol, position_text(shape, worst).text,
                element_to_string(expected, worst).text, element_to_string(actual, worst).text);
}
