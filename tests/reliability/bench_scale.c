/* Sizes that take too long, or too much memory (11 GB), for every test run. */
#include "graphs.h"

#include <string.h>
#include <time.h>

static double cpu_milliseconds(GEGraph *(*build)(size_t nodes), size_t nodes, size_t expected) {
    clock_t start = clock();
    assert_int_equal(run_on_small_stack(build, nodes), expected);
    return 1e3 * (double)(clock() - start) / CLOCKS_PER_SEC;
}

static void time_grows_with_the_nodes(void **state) {
    for (size_t nodes = 20000; nodes <= 200000; nodes *= 10)
        print_message("%6zu nodes: chain %.0f ms, fan %.0f ms\n", nodes,
                      cpu_milliseconds(chain_graph, nodes, nodes + 1),
                      cpu_milliseconds(fan_graph, nodes, nodes * (nodes + 1) / 2));
}

enum { ROWS = 32771, COLUMNS = 65539 }; /* more than 2^31 elements */

static GETensor *apply(GESession *session, const char *type, GETensor *x, const GETensorDesc *desc, const void *value) {
    GEGraph *graph = GEGraphCreate(type);
    GEOperator *inputs[] = {GEGraphAddData(graph, "x", NULL), GEGraphAddConst(graph, NULL, desc, value)};
    GEOperator *op = GEGraphAddNode(graph, type, NULL, inputs, 2, NULL);
    GEGraphSetOutputs(graph, &op, 1);
    GETensor *y = NULL;
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_ok(GESessionRunGraph(session, 0, &x, 1, &y, 1));
    assert_ok(GESessionRemoveGraph(session, 0));
    GEGraphDestroy(graph);
    return y;
}

static void indices_have_64_bits(void **state) {
    GESession *session = GESessionCreate(NULL);
    GETensor *x = GETensorCreate(&GE_DESC(GE_DT_UINT8, ROWS, COLUMNS), NULL, 0);
    assert_non_null(x);
    uint8_t(*rows)[COLUMNS] = GETensorGetData(x);
    for (size_t row = 0; row < ROWS; row++) memset(rows[row], (int)(row % 97), COLUMNS);
    rows[ROWS - 1][COLUMNS - 2] = 200;

    GETensor *y = apply(session, "Add", x, &GE_DESC(GE_DT_UINT8), &(uint8_t){3});
    const uint8_t *before = GETensorGetData(x), *after = GETensorGetData(y);
    size_t wrong = 0;
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++) wrong += after[i] != before[i] + 3;
    assert_int_equal(wrong, 0);
    GETensorDestroy(y);

    y = apply(session, "Transpose", x, &GE_DESC(GE_DT_INT64, 2), (int64_t[]){1, 0});
    uint8_t(*columns)[ROWS] = GETensorGetData(y);
    for (size_t row = 0; row < ROWS; row++)
        for (size_t column = COLUMNS - 70; column < COLUMNS; column++)
            wrong += columns[column][row] != rows[row][column];
    assert_int_equal(wrong, 0);
    GETensorDestroy(y);

    y = apply(session, "ReduceMax", x, &GE_DESC(GE_DT_INT64, 2), (int64_t[]){0, 1});
    assert_int_equal(*(uint8_t *)GETensorGetData(y), 200);
    GETensorDestroy(y);

    y = apply(session, "GatherNd", x, &GE_DESC(GE_DT_INT64, 1), &(int64_t){ROWS - 1});
    assert_memory_equal(GETensorGetData(y), rows[ROWS - 1], COLUMNS);
    GETensorDestroy(y);
    GETensorDestroy(x);
    GESessionDestroy(session);
}

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {cmocka_unit_test(time_grows_with_the_nodes),
                                       cmocka_unit_test(indices_have_64_bits)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
