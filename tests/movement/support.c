#include "support.h"

void expect_given(const Case *test, const Array *inputs, Array *outputs) {
    for (const CaseInput *given = test->user; given->values; given++, outputs++) {
        *outputs = array_new(given->desc.dtype, given->desc.shape);
        for (size_t i = 0; i < outputs->count; i++) outputs->values[i] = given->values[i];
    }
}

void expect_reshaped(const Case *test, const Array *inputs, Array *outputs) {
    *outputs = array_new(inputs->dtype, *(const GEShape *)test->user);
    assert_int_equal(outputs->count, inputs->count);
    for (size_t i = 0; i < outputs->count; i++) outputs->values[i] = inputs->values[i];
}

void build_negated(const Case *test, GEGraph *graph, GEOperator *const *inputs) {
    size_t count = 0;
    while (inputs[count]) count++;
    GEOperator *op = GEGraphAddNode(graph, test->type, NULL, inputs, count, test->attrs);
    assert_ok(GEGraphAddOutput(graph, GEGraphAddNode(graph, "Neg", NULL, &op, 1, NULL), 0, NULL));
}

GEDataType dtype_for(int round) {
    static const GEDataType dtypes[] = {GE_DT_FLOAT, GE_DT_INT8, GE_DT_INT16, GE_DT_INT64};
    return dtypes[round % 4];
}

GEShape random_shape(int least_rank, int most_rank, int64_t most_elements) {
    static const int64_t longest[] = {2, 4, 4, 9, 20, 70, 300};
    GEShape shape = {(int)random_integer(least_rank, most_rank)};
    do {
        for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = random_integer(1, PICK(longest));
    } while (GEShapeGetShapeSize(&shape) > most_elements);
    return shape;
}

void random_permutation(int count, Real *out_perm) {
    for (int i = 0; i < count; i++) {
        int64_t other = random_integer(0, i);
        out_perm[i] = other == i ? i : out_perm[other];
        out_perm[other] = i;
    }
}

CaseInput random_indices(GEDataType dtype, GEShape shape, int64_t low, int64_t high) {
    /* The range 0 to 0 would mean the default one. */
    return (CaseInput){
        {shape, GE_FORMAT_ND, dtype}, .low = (double)low, .high = (double)high + (low || high ? 0 : 0.25)};
}

CaseInput random_input(GEDataType dtype, GEShape shape) { return random_indices(dtype, shape, -120, 120); }

CaseInput fed(GEDataType dtype, GEShape shape) { return (CaseInput){.desc = {shape, GE_FORMAT_ND, dtype}}; }

CaseInput const_list(GEDataType dtype, const Real *values, size_t count) {
    return (CaseInput){.desc = GE_DESC(dtype, (int64_t)count), .is_const = true, .values = values};
}

int64_t int_attr(const Case *test, const char *name, int64_t otherwise) {
    const GEAttr *attr = case_attr(test, name);
    return attr ? attr->integer : otherwise;
}

Real real_attr(const Case *test, const char *name, Real otherwise) {
    const GEAttr *attr = case_attr(test, name);
    return attr ? attr->real : otherwise;
}

GEOperator *add_int_list(GEGraph *graph, const int64_t *values, size_t count) {
    return GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT64, (int64_t)count), values);
}

Real *element_at(const Array *array, const int64_t *index) { return &array->values[ravel(&array->shape, index)]; }

Array transposed(const Array *x, const Real *perm) {
    GEShape shape = x->shape;
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = x->shape.dims[(int)perm[i]];
    Array y = array_new(x->dtype, shape);
    int64_t index[GE_MAX_RANK], source[GE_MAX_RANK];
    EACH (flat, index, &y) {
        for (int i = 0; i < shape.rank; i++) source[(int)perm[i]] = index[i];
        y.values[flat] = *element_at(x, source);
    }
    return y;
}
