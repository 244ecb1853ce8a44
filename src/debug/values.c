/* What a tensor's values are like, and the search for the first NaN. */
#include "base/error.h"
#include "base/log.h"
#include "debug/observer.h"
#include "ir/node.h"

#include <math.h>

typedef enum { ALL_FINITE, HAS_INFINITY, HAS_NAN } Health;

Statistics measure_values(const GETensor *tensor) {
    GEDataType dtype = tensor->desc.dtype;
    Statistics values = {.low = INFINITY, .high = -INFINITY};
    size_t count = tensor->size / dtype_size(dtype);
    for (size_t i = 0; i < count; i++) {
        double x = dtype == GE_DT_FLOAT ? ((const float *)tensor->data)[i] : element_get_real(dtype, tensor->data, i);
        if (isnan(x) && !values.nans++) values.first_nan = i;
        if (isinf(x) && !values.infinities++) values.first_infinity = i;
        if (!isfinite(x)) continue;
        values.low = MIN(values.low, x);
        values.high = MAX(values.high, x);
        values.mean += x;
    }
    count -= values.nans + values.infinities;
    values.mean = count ? values.mean / (double)count : NAN;
    if (!count) values.low = values.high = NAN;
    return values;
}

static Health health_of_real(double x) { return isnan(x) ? HAS_NAN : isinf(x) ? HAS_INFINITY : ALL_FINITE; }

static bool are_finite(const float *values, size_t count) {
    enum { RUN = 64 }; /* a fixed length vectorises */
    int are_all = true;
    size_t i = 0;
    for (; i + RUN <= count; i += RUN)
        for (size_t j = 0; j < RUN; j++) are_all &= fabsf(values[i + j]) < INFINITY;
    for (; i < count; i++) are_all &= isfinite(values[i]) != 0;
    return are_all;
}

static Health health_of(const GETensor *tensor) {
    if (!dtype_in(tensor->desc.dtype, GE_DTYPES_FLOAT)) return ALL_FINITE;
    if (tensor->desc.dtype == GE_DT_FLOAT && are_finite(tensor->data, tensor->size / sizeof(float))) return ALL_FINITE;
    Statistics values = measure_values(tensor);
    return values.nans ? HAS_NAN : values.infinities ? HAS_INFINITY : ALL_FINITE;
}

/* A node that is told to fill with an infinity, as for a mask, is not to blame for it. */
static Health worst_given(const Node *node, const GETensor *inputs) {
    Health worst = ALL_FINITE;
    for (size_t i = 0; i < node->input_count + node->attr_count; i++) {
        const GEAttr *attr = i < node->input_count ? NULL : &node->attrs[i - node->input_count];
        Health health = !attr                          ? health_of(&inputs[i])
                        : attr->type == GE_ATTR_TENSOR ? health_of(attr->tensor)
                        : attr->type == GE_ATTR_FLOAT  ? health_of_real(attr->real)
                                                       : ALL_FINITE;
        worst = MAX(worst, health);
    }
    return worst;
}

static void describe_inputs(const Node *node, const GETensor *inputs) {
    for (size_t i = 0; i < MIN(node->input_count, 8); i++) {
        if (inputs[i].desc.dtype == GE_DT_UNDEFINED) continue;
        Statistics values = measure_values(&inputs[i]);
        error_set("%s; input %s is %s from %g to %g%s", GEGetErrorMsg(), node_input_name(node, i),
                  desc_to_string(&inputs[i].desc).text, values.low, values.high,
                  values.infinities ? ", with infinities" : "");
    }
}

GEStatus check_finite(const Node *node, const GETensor *tensors) {
    for (size_t i = 0; i < node->output_count; i++) {
        const GETensor *output = &tensors[node->input_count + i];
        Health health = health_of(output), given = health ? worst_given(node, tensors) : ALL_FINITE;
        if (health <= given) continue;
        Statistics values = measure_values(output);
        error_set(
            "it turns %s into %s: %zu in output %zu (%s), the first at %s",
            given ? "inputs without NaN" : "finite inputs", health == HAS_NAN ? "NaN" : "infinity",
            health == HAS_NAN ? values.nans : values.infinities, i, desc_to_string(&output->desc).text,
            position_text(&output->desc.shape, health == HAS_NAN ? values.first_nan : values.first_infinity).text);
        describe_inputs(node, tensors);
        return node_blame(node, GE_FAILED);
    }
    return GE_SUCCESS;
}

void warn_unless_finite(const char *name, const GETensor *input) {
    Health health = health_of(input);
    if (health)
        LOG(GE_LOG_WARNING, "Data %s: the input already holds %s", name, health == HAS_NAN ? "NaN" : "infinity");
}
