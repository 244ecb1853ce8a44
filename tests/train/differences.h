/* Checks automatic gradients against central differences of the forward graph. */
#pragma once

#include "harness.h"

/* The loss is a weighted sum of the result of the case's operator, or of what its `build`
 * makes. Every floating-point input that is fed is differentiated; double gives the tightest check. A float32 input is
 * moved by a large step, so the operator should be piecewise linear in it. */
void check_gradients(const Case *test);

#define CHECK_GRADIENTS(...)                                                                                           \
    do {                                                                                                               \
        const Case cases[] = {__VA_ARGS__};                                                                            \
        for (size_t row = 0; row < COUNT_OF(cases); row++) check_gradients(&cases[row]);                               \
    } while (0)

#define X(...) FED(GE_DT_DOUBLE, ##__VA_ARGS__)
#define WITHIN(from, to, ...) ((CaseInput){GE_DESC(GE_DT_DOUBLE, ##__VA_ARGS__), .low = (from), .high = (to)})
#define POSITIVE(...) WITHIN(0.5, 2, __VA_ARGS__)
#define INTS(...) CONST_LIST(GE_DT_INT64, __VA_ARGS__)
#define INT(value) CONST_SCALAR(GE_DT_INT64, value)
#define INDICES(from, to, ...) ((CaseInput){GE_DESC(GE_DT_INT32, __VA_ARGS__), .low = (from), .high = (to)})

/* A case whose `build` ends with this has `result` differentiated. */
void set_result(GEGraph *graph, GEOperator *result);
