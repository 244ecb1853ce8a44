/* Checks automatic gradients against central differences of the forward graph. */
#pragma once

#include "harness.h"

/* The loss is a weighted sum of the result of the case's operator, or of what its `build` makes. Every floating-point
 * input that is fed is differentiated.
 *
 * A difference divides the rounding of the forward graph by the step, so a small step needs double: the differences
 * are taken in that, whatever the inputs' dtype. An operator that computes only in float32 must be linear in each
 * input instead, which allows a large step. */
void check_gradients(const Case *test, bool is_linear);

#define CHECK_GRADIENTS(...) CHECK_ALL_GRADIENTS(false, __VA_ARGS__)
#define CHECK_LINEAR_GRADIENTS(...) CHECK_ALL_GRADIENTS(true, __VA_ARGS__)
#define CHECK_ALL_GRADIENTS(is_linear, ...)                                                                            \
    do {                                                                                                               \
        const Case cases[] = {__VA_ARGS__};                                                                            \
        for (size_t row = 0; row < COUNT_OF(cases); row++) check_gradients(&cases[row], is_linear);                    \
    } while (0)

#define F(...) FED(GE_DT_FLOAT, ##__VA_ARGS__)
#define X(...) FED(GE_DT_DOUBLE, ##__VA_ARGS__)
#define WITHIN(from, to, ...) ((CaseInput){GE_DESC(GE_DT_DOUBLE, ##__VA_ARGS__), .low = (from), .high = (to)})
#define POSITIVE(...) WITHIN(0.5, 2, __VA_ARGS__)
#define INTS(...) CONST_LIST(GE_DT_INT64, __VA_ARGS__)
#define INT(value) CONST_SCALAR(GE_DT_INT64, value)
#define INDICES(from, to, ...) ((CaseInput){GE_DESC(GE_DT_INT32, __VA_ARGS__), .low = (from), .high = (to)})

/* A case whose `build` ends with this has `result` differentiated. */
void set_result(GEGraph *graph, GEOperator *result);
