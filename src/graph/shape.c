/* Shapes and descs. */
#include "base/error.h"
#include "graph/dtype.h"
#include "graph/tensor.h"

#include <inttypes.h>
#include <stdio.h>

/* Leaves room for the sums and byte counts that kernels form from a size. */
static const int64_t most_elements = INT64_C(1) << 56;

int64_t GEShapeGetShapeSize(const GEShape *shape) {
    if (!shape || shape->rank < 0 || shape->rank > GE_MAX_RANK) return -1;
    /* An empty shape's other dims count against the limit too, since strides are made from them. */
    int64_t size = 1;
    bool is_empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        is_empty |= dim == 0;
        if (dim < 0 || __builtin_mul_overflow(size, MAX(dim, 1), &size) || size > most_elements) return -1;
    }
    return is_empty ? 0 : size;
}

bool GEShapeEqual(const GEShape *a, const GEShape *b) {
    if (!a || !b || a->rank != b->rank) return false;
    for (int axis = 0; axis < MIN(a->rank, GE_MAX_RANK); axis++)
        if (a->dims[axis] != b->dims[axis]) return false;
    return true;
}

GEShapeString GEShapeToString(const GEShape *shape) {
    if (!shape || shape->rank < 0) return (GEShapeString){"[unknown rank]"};
    GEShapeString string = {"["};
    size_t length = 1;
    for (int axis = 0; axis < MIN(shape->rank, GE_MAX_RANK); axis++)
        length += (size_t)snprintf(string.text + length, sizeof string.text - length, "%s%" PRId64, axis ? "," : "",
                                   shape->dims[axis]);
    string.text[length] = ']';
    return string;
}

const char *GEFormatName(GEFormat format) {
#define NAME(name) [GE_FORMAT_##name] = #name
    static const char *const names[] = {
        NAME(NCHW),
        NAME(NHWC),
        NAME(ND),
        NAME(NC1HWC0),
        NAME(FRACTAL_Z),
        NAME(CHWN),
        NAME(HWCN),
        NAME(CN),
        NAME(NDHWC),
        NAME(FRACTAL_NZ),
        NAME(NCDHW),
        NAME(DHWCN),
        NAME(NDC1HWC0),
        NAME(NC),
        NAME(NCL),
        NAME(DHWNC),
        NAME(RESERVED),
        NAME(ALL),
        [GE_FORMAT_NULL] = "NULL",
    };
    size_t primary = (size_t)format & 0xFF;
    return primary < COUNT_OF(names) && names[primary] ? names[primary] : "unknown";
}

GEShapeString position_text(const GEShape *shape, size_t index) {
    GEShape position = *shape;
    for (int axis = shape->rank; axis--; index /= (size_t)shape->dims[axis])
        position.dims[axis] = (int64_t)index % shape->dims[axis];
    return GEShapeToString(&position);
}

DescString desc_to_string(const GETensorDesc *desc) {
    DescString string;
    snprintf(string.text, sizeof string.text, "%s %s", GEDataTypeName(desc->dtype), GEShapeToString(&desc->shape).text);
    return string;
}

GEStatus shape_get_elements(const GEShape *shape, size_t *out_elements) {
    int64_t elements = GEShapeGetShapeSize(shape);
    if (elements >= 0) {
        *out_elements = (size_t)elements;
        return GE_SUCCESS;
    }
    if (shape->rank < 0 || shape->rank > GE_MAX_RANK)
        return INVALID("expected a rank from 0 to %d, got %d", GE_MAX_RANK, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            return INVALID("shape %s has a negative or unknown dim", GEShapeToString(shape).text);
    return INVALID("the size of shape %s overflows", GEShapeToString(shape).text);
}

GEStatus desc_get_bytes(const GETensorDesc *desc, size_t *out_bytes) {
    if (!desc) return INVALID("the tensor's desc is NULL");
    if (!dtype_in(desc->dtype, GE_DTYPES_ALL))
        return FAIL(GE_UNSUPPORTED, "a tensor cannot have dtype %s (%d)", GEDataTypeName(desc->dtype), desc->dtype);
    TRY(shape_get_elements(&desc->shape, out_bytes));
    *out_bytes *= dtype_size(desc->dtype);
    return GE_SUCCESS;
}

bool desc_accepts(const GETensorDesc *declared, const GETensorDesc *actual) {
    if (declared->dtype != GE_DT_UNDEFINED && declared->dtype != actual->dtype) return false;
    if (declared->shape.rank == GE_UNKNOWN_RANK) return true;
    if (declared->shape.rank != actual->shape.rank) return false;
    for (int axis = 0; axis < declared->shape.rank; axis++)
        if (declared->shape.dims[axis] >= 0 && declared->shape.dims[axis] != actual->shape.dims[axis]) return false;
    return true;
}
