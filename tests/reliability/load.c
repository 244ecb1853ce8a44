/* What a long-running host does: many threads, forks, idling, ever new shapes and very large graphs. */
#include "graphs.h"
#include "inject.h"
#include "target.h"

#include <ge/async.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DENSE, TRAINING, CHURNED, WIDTH = 256, THREADS = 8, ROUNDS = 150 };

static GESession *session;
static atomic_long delivered;

/* Relu(x * ones) for x [n, WIDTH]: each element is the sum of its row. */
static GEGraph *dense_graph(void) {
    static float ones[WIDTH * WIDTH];
    for (size_t i = 0; i < COUNT_OF(ones); i++) ones[i] = 1;
    GEGraph *graph = GEGraphCreate("dense");
    GEOperator *x = GEGraphAddData(graph, "x", NULL);
    GEOperator *weight = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_FLOAT, WIDTH, WIDTH), ones);
    GEOperator *product = GEGraphAddNode(graph, "MatMul", NULL, GE_OPERATORS(x, weight), NULL);
    GEOperator *y = GEGraphAddNode(graph, "Relu", NULL, &product, 1, NULL);
    GEGraphSetOutputs(graph, &y, 1);
    return graph;
}

static int open_session(void **state) {
    session = GESessionCreate((GEOption[]){{"minige.threads", "3"}, {"minige.planCacheSize", "4"}, {0}});
    GEGraph *dense = *state = dense_graph(), *training = training_graph();
    assert_ok(GESessionAddGraph(session, DENSE, dense, NULL));
    assert_ok(GESessionAddGraph(session, TRAINING, training, NULL));
    GEGraphDestroy(training);
    return 0;
}

static int close_session(void **state) {
    GESessionDestroy(session);
    GEGraphDestroy(*state);
    return 0;
}

/* cmocka's assertions are for one thread, so these abort. */
static GEStatus run_dense(uint32_t id, int64_t rows) {
    GETensor *x = GETensorCreate(&GE_DESC(GE_DT_FLOAT, rows, WIDTH), NULL, 0), *y = NULL;
    for (int64_t row = 0; row < rows; row++) ((float *)GETensorGetData(x))[row * WIDTH + row] = (float)(rows + row);
    GEStatus status = GESessionRunGraph(session, id, &x, 1, &y, 1);
    const float *sums = GETensorGetData(y);
    for (int64_t row = 0; !status && row < rows; row++)
        PROMISE(sums[row * WIDTH] == rows + row && sums[row * WIDTH + WIDTH - 1] == rows + row);
    GETensorDestroy(x);
    GETensorDestroy(y);
    return status;
}

static void take_loss(GEStatus status, GETensor **outputs, size_t count, void *user) {
    PROMISE(!status && count == 1);
    GETensorDestroy(outputs[0]);
    delivered++;
}

static void train(int64_t rows, bool is_async) {
    GETensor *x = GETensorCreate(&GE_DESC(GE_DT_FLOAT, rows, FEATURES), NULL, 0), *loss = NULL;
    PROMISE(is_async ? !GESessionRunGraphAsync(session, TRAINING, &x, 1, take_loss, NULL)
                     : !GESessionRunGraph(session, TRAINING, &x, 1, &loss, 1));
    GETensorDestroy(x);
    GETensorDestroy(loss);
}

static int64_t count_steps(void) {
    GETensor *steps = NULL;
    PROMISE(!GESessionGetVariables(session, (const char *[]){"steps"}, &steps, 1));
    int64_t count = *(int64_t *)GETensorGetData(steps);
    GETensorDestroy(steps);
    return count;
}

static void *use_session(void *dense) {
    static atomic_int started;
    int64_t thread = started++, steps = 0;
    for (int64_t round = 0; round < ROUNDS; round++) {
        int64_t rows = 1 + (round + thread) % 7 * 6;
        PROMISE(!run_dense(DENSE, rows));
        train(rows, round % 4 == 0);
        int64_t now = count_steps();
        PROMISE(now >= steps);
        steps = now;

        GEStatus status = GESessionAddGraph(session, CHURNED, dense, NULL);
        PROMISE(!status || status == GE_GRAPH_GRAPH_ALREADY_EXIST);
        status = run_dense(CHURNED, rows);
        PROMISE(!status || status == GE_GRAPH_GRAPH_NOT_EXIST);
        GESessionGetCompiledGraphSummary(session, CHURNED, &(GECompiledGraphSummary){0});
        status = thread % 2 ? GESessionRemoveGraph(session, CHURNED) : GE_SUCCESS;
        PROMISE(!status || status == GE_GRAPH_GRAPH_NOT_EXIST);
    }
    return NULL;
}

static void threads_share_a_session(void **state) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, use_session, *state), 0);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    assert_ok(GESessionSynchronize(session));
    assert_int_equal(count_steps(), THREADS * ROUNDS);
    assert_int_equal(delivered, THREADS * ((ROUNDS + 3) / 4));
}

static void a_forked_child_runs(void **state) {
    needs_threads_after_fork();
    assert_ok(run_dense(DENSE, 200));
    train(2, true);
    assert_ok(GESessionSynchronize(session));
    pid_t child = fork();
    if (!child) {
        alarm(60);
        train(2, true);
        _exit(run_dense(DENSE, 200) || run_dense(DENSE, 100) || GESessionSynchronize(session) || count_steps() != 2 ||
              GEFinalize());
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(count_steps(), 1);
}

/* A spinning thread would use about as much CPU as time passes. */
static void an_idle_process_sleeps(void **state) {
    enum { PAUSE_MICROSECONDS = 100000, ATTEMPTS = 20 };
    assert_ok(run_dense(DENSE, 200));
    train(2, true);
    assert_ok(GESessionSynchronize(session));
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        clock_t start = clock();
        usleep(PAUSE_MICROSECONDS);
        if (clock() - start < PAUSE_MICROSECONDS / 200) return;
    }
    fail_msg("the process keeps using the CPU");
}

static void memory_levels_off_over_new_shapes(void **state) {
    enum { SHAPES = 20000, EARLY = 1000 };
    GEGraph *graph = GEGraphCreate("shapes");
    GEOperator *x = GEGraphAddData(graph, "x", NULL), *shape = GEGraphAddNode(graph, "Shape", NULL, &x, 1, NULL);
    GEOperator *two = GEGraphAddConst(graph, NULL, &GE_DESC(GE_DT_FLOAT), &(float){2});
    GEOperator *twos = GEGraphAddNode(graph, "Fill", NULL, GE_OPERATORS(shape, two), NULL); /* folds, for each shape */
    GEOperator *y =
        GEGraphAddNode(graph, "MatMul", NULL, GE_OPERATORS(x, twos), GE_ATTRS(GE_BOOL("transpose_x2", true)));
    GEGraphSetOutputs(graph, &y, 1);
    assert_ok(GESessionAddGraph(session, CHURNED, graph, NULL));
    GEGraphDestroy(graph);

    long early_peak = 0, peak = 0;
    for (int64_t i = 0; i < SHAPES; i++) {
        int64_t mixed = i * 7919 % SHAPES; /* every shape once, large and small in turn */
        GETensor *input = GETensorCreate(&GE_DESC(GE_DT_FLOAT, 1 + mixed % 20, 1 + mixed / 20), NULL, 0),
                 *output = NULL;
        assert_ok(GESessionRunGraph(session, CHURNED, &input, 1, &output, 1));
        GETensorDestroy(input);
        GETensorDestroy(output);
        if (live_bytes() > peak) peak = live_bytes();
        if (i < EARLY) early_peak = peak;
    }
    print_message("peak after %d shapes: %ld KB; after %d: %ld KB\n", EARLY, early_peak >> 10, SHAPES, peak >> 10);
    assert_true(peak < early_peak * 11 / 10);
}

static void large_graphs_need_little_stack(void **state) {
    enum { NODES = 20000 };
    assert_int_equal(run_on_small_stack(chain_graph, NODES), NODES + 1);
    assert_int_equal(run_on_small_stack(fan_graph, NODES), NODES * (NODES + 1) / 2);
}

#define WITH_SESSION(test) cmocka_unit_test_setup_teardown(test, open_session, close_session)

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        WITH_SESSION(threads_share_a_session),
        WITH_SESSION(a_forked_child_runs),
        WITH_SESSION(an_idle_process_sleeps),
        WITH_SESSION(memory_levels_off_over_new_shapes),
        cmocka_unit_test(large_graphs_need_little_stack),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
