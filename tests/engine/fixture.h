/* A fresh session and graph for each test, and short ways to build and run. */
#pragma once

#include "build.h"
#include "harness.h"

extern GESession *session;
extern GEGraph *graph;

int set_up(void **state);
int tear_down(void **state);
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

void start_new_graph(void);

#define DATA(name) GEGraphAddData(graph, name, NULL)
#define INTEGER(value) GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_INT32), &(int32_t){value})
#define OUTPUTS(...) GEGraphSetOutputs(graph, GE_OPERATORS(__VA_ARGS__))

/* These tensors live until the test ends. */
GETensor *kept(GETensor *tensor);
#define TENSOR_OF(Type, dtype, ...)                                                                                    \
    kept(GETensorCreate(&GE_DESC(dtype, GE_COUNT_OF(Type, __VA_ARGS__)), (Type[]){__VA_ARGS__},                        \
                        sizeof((Type[]){__VA_ARGS__})))
#define FLOATS(...) TENSOR_OF(float, GE_DT_FLOAT, __VA_ARGS__)
#define INTS(...) TENSOR_OF(int32_t, GE_DT_INT32, __VA_ARGS__)
#define SCALAR(value) kept(GETensorCreate(&GE_DESC(GE_DT_INT32), &(int32_t){value}, sizeof(int32_t)))

/* Runs graph `id` into `results`; the inputs end with NULL. */
extern GETensor *results[8];
GEStatus run(uint32_t id, GETensor *const *inputs);
#define RUN(id, ...) run(id, (GETensor *const[]){__VA_ARGS__, NULL})

/* Adds the current graph, and starts a new one. */
GEStatus add_graph(uint32_t id);

GECompiledGraphSummary summary_of(uint32_t id);

void assert_values_at(const GETensor *tensor, const Real *values, size_t count, const char *file, int line);
#define assert_values(tensor, ...)                                                                                     \
    assert_values_at(tensor, REALS(__VA_ARGS__), GE_COUNT_OF(Real, __VA_ARGS__), __FILE__, __LINE__)
