/* Printing tensors. */
#include "io/tensor/print.h"

#include "base/error.h"
#include "graph/dtype.h"
#include "graph/tensor.h"

#include <float.h>
#include <ge/tensor_file.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

/* The fewest digits that read back as the same value. */
static void format_real(ElementString *string, double value, bool is_double) {
    for (int digits = is_double ? DBL_DIG : FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(string->text, sizeof string->text, "%.*g", digits, value);
        if ((is_double ? strtod(string->text, NULL) : strtof(string->text, NULL)) == value) return;
    }
}

ElementString element_to_string(const GETensor *tensor, size_t index) {
    GEDataType dtype = tensor->desc.dtype;
    ElementString string = {"nan"};
    if (dtype_in(dtype, GE_DTYPES_FLOAT)) {
        double value = element_get_real(dtype, tensor->data, index);
        if (!isnan(value)) format_real(&string, value, dtype == GE_DT_DOUBLE);
    } else {
        snprintf(string.text, sizeof string.text, dtype == GE_DT_UINT64 ? "%" PRIu64 : "%" PRId64,
                 element_get_integer(dtype, tensor->data, index));
    }
    return string;
}

static void print_lines(const GETensor *tensor, FILE *stream) {
    const GEShape *shape = &tensor->desc.shape;
    fputs(shape->rank ? "tensor shape: " : "tensor shape: scalar", stream);
    for (int axis = 0; axis < shape->rank; axis++) fprintf(stream, "%s%" PRId64, axis ? "," : "", shape->dims[axis]);
    fputs("\ntensor data: ", stream);
    for (size_t i = 0, count = tensor_elements(tensor); i < count && !ferror(stream); i++) {
        if (i) fputs(", ", stream);
        fputs(element_to_string(tensor, i).text, stream);
    }
    fputc('\n', stream);
}

GEStatus GETensorPrint(const GETensor *tensor, FILE *stream) {
    if (!tensor || !stream) return INVALID("GETensorPrint needs a tensor and a stream, got NULL");
    /* A decimal comma would read as a separator. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) return FAIL(GE_MEMALLOC_FAILED, "cannot print a tensor: %m");
    locale_t callers = uselocale(plain);
    flockfile(stream);
    print_lines(tensor, stream);
    GEStatus status = fflush(stream) != 0 || ferror(stream) ? FAIL(GE_FAILED, "cannot print a tensor: %m") : GE_SUCCESS;
    funlockfile(stream);
    uselocale(callers);
    freelocale(plain);
    return status;
}
