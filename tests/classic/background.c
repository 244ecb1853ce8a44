/* ACL's calls, and runs in the background. */
#include "scratch.h"

#include <acl/acl.h>
#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUNS = 50 };

/* Gate doubles its element, but only once the test lets it, and fails for a negative one. */
static sem_t gate;

static GEStatus pass_gate(GEContext *context, size_t block) {
    sem_wait(&gate);
    float x = *(const float *)GEContextGetInputData(context, 0);
    *(float *)GEContextGetOutputData(context, 0) = 2 * x;
    return x < 0 ? GEContextFail(context, "got %g", x) : GE_SUCCESS;
}

static void open_gate(int times) {
    while (times--) sem_post(&gate);
}

static GESession *gated_session(void) {
    static const GEOpDef def =
        GE_OP_DEF("Gate", .inputs = "x", .outputs = "y", .infer_shape = GEInferShapeSameAsInput, .kernel = pass_gate);
    assert_ok(GERegisterOp(&def));
    GEGraph *graph = GEGraphCreate("gated");
    GEOperator *x = GEGraphAddData(graph, "x", NULL), *y = GEGraphAddNode(graph, "Gate", NULL, &x, 1, NULL);
    GEGraphSetOutputs(graph, &y, 1);
    GESession *session = GESessionCreate(NULL);
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    GEGraphDestroy(graph);
    return session;
}

typedef struct {
    GESession *session;
    float values[RUNS];
    int count;
    char failure[200];
    GEStatus own_wait;
} Results;

static void collect(GEStatus status, GETensor **outputs, size_t count, void *user) {
    Results *results = user;
    if (status != GE_SUCCESS) snprintf(results->failure, sizeof results->failure, "%s", GEGetErrorMsg());
    results->values[results->count++] = count ? *(float *)GETensorGetData(outputs[0]) : 0;
    if (count) GETensorDestroy(outputs[0]);
    results->own_wait = GESessionSynchronize(results->session);
}

static GEStatus start_run(Results *results, float value) {
    GETensor *x = FLOATS(value);
    GEStatus status = GESessionRunGraphAsync(results->session, 0, &x, 1, collect, results);
    GETensorDestroy(x);
    return status;
}

static void callbacks_come_later_and_in_order(void **state) {
    Results results = {gated_session()};
    for (int i = 0; i < RUNS; i++) assert_ok(start_run(&results, i == 7 ? -1.0f : (float)i));
    assert_int_equal(results.count, 0);
    open_gate(RUNS);
    assert_ok(GESessionRemoveGraph(results.session, 0));
    assert_int_equal(results.count, RUNS);
    for (int i = 0; i < RUNS; i++) assert_true(results.values[i] == (i == 7 ? 0 : 2.0f * (float)i));
    assert_non_null(strstr(results.failure, "got -1"));
    assert_int_not_equal(results.own_wait, GE_SUCCESS);
    assert_int_equal(start_run(&results, 1), GE_GRAPH_GRAPH_NOT_EXIST);
    GESessionDestroy(results.session);
}

static void destroying_and_finalizing_wait(void **state) {
    for (int finalizes = 0; finalizes < 2; finalizes++) {
        Results results = {gated_session()};
        for (int i = 0; i < RUNS; i++) assert_ok(start_run(&results, 1));
        open_gate(RUNS);
        if (finalizes) assert_ok(GEFinalize());
        if (finalizes) assert_int_equal(results.count, RUNS);
        GESessionDestroy(results.session);
        assert_int_equal(results.count, RUNS);
        for (int i = 0; i < RUNS; i++) assert_true(results.values[i] == 2);
    }
    assert_ok(GEInitialize(NULL));
}

static void a_stream_keeps_order_and_reports_a_failure_once(void **state) {
    GESession *session = gated_session();
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream));
    GETensor *x = FLOATS(0), *y = NULL, *z = FLOATS(0);
    float three = 3, result = 0;
    assert_ok(aclrtMemcpyAsync(GETensorGetData(x), 4, &three, 4, ACL_MEMCPY_HOST_TO_DEVICE, stream));
    assert_ok(GESessionRunGraphWithStreamAsync(session, 0, stream, &x, 1, &y, 1));
    assert_ok(GESessionRunGraphWithStreamAsync(session, 0, stream, &y, 1, &z, 1));
    assert_ok(aclrtMemcpyAsync(&result, 4, GETensorGetData(z), 4, ACL_MEMCPY_DEVICE_TO_HOST, stream));
    assert_ok(aclrtMemsetAsync(GETensorGetData(x), 4, 0xC0, 4, stream)); /* a negative number */
    assert_int_equal(aclrtSynchronizeStreamWithTimeout(stream, 1), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    assert_ok(aclrtSynchronizeStream(NULL));
    open_gate(3);
    assert_ok(aclrtSynchronizeDevice());
    assert_true(result == 12);
    assert_int_equal(GETensorGetTensorDesc(y)->placement, GE_PLACEMENT_DEVICE);
    assert_same_and_destroy(y, FLOATS(6));

    assert_ok(GESessionRunGraphWithStreamAsync(session, 0, stream, &x, 1, &z, 1));
    assert_fails(aclrtSynchronizeStream(stream), "got -6");
    assert_ok(aclrtSynchronizeStream(stream));
    assert_fails(GESessionRunGraphWithStreamAsync(session, 0, stream, &x, 1, NULL, 0), "1 outputs");
    assert_ok(aclrtDestroyStream(stream));
    assert_fails(GESessionRunGraphWithStreamAsync(session, 0, stream, &x, 1, &z, 1), "not a stream");
    GETensorDestroy(x);
    GETensorDestroy(z);
    GESessionDestroy(session);
}

static bool runs_on_both_queues(Results *results) {
    char byte = 0;
    int before = results->count;
    open_gate(1);
    return !start_run(results, 4) && !aclrtMemsetAsync(&byte, 1, 7, 1, NULL) && !aclrtSynchronizeDevice() &&
           byte == 7 && results->values[before] == 8;
}

static void a_forked_child_keeps_working(void **state) {
    needs_threads_after_fork();
    Results results = {gated_session()};
    assert_true(runs_on_both_queues(&results));
    open_gate(1);
    assert_ok(start_run(&results, 1));
    pid_t child = fork();
    bool works = runs_on_both_queues(&results);
    GESessionDestroy(results.session);
    if (child == 0) _exit(!works);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(works && status == 0);
}

static void set_up_and_memory_refuse_misuse(void **state) {
    assert_ok(aclInit(NULL));
    assert_int_equal(aclInit(NULL), ACL_ERROR_REPEAT_INITIALIZE);
    assert_int_equal(aclrtSetDevice(1), ACL_ERROR_RT_INVALID_DEVICEID);
    aclrtContext context, current;
    assert_ok(aclrtCreateContext(&context, 0));
    assert_ok(aclrtGetCurrentContext(&current));
    assert_ptr_equal(current, context);
    assert_ok(aclrtDestroyContext(context));
    assert_fails(aclrtSetCurrentContext(context), "aclrtCreateContext");

    void *memory;
    assert_fails(aclrtMalloc(&memory, 0, ACL_MEM_MALLOC_HUGE_FIRST), "above 0");
    assert_int_equal(aclrtMalloc(&memory, SIZE_MAX, ACL_MEM_MALLOC_HUGE_FIRST), ACL_ERROR_RT_MEMORY_ALLOCATION);
    assert_ok(aclrtMalloc(&memory, 4, ACL_MEM_MALLOC_NORMAL_ONLY));
    assert_int_equal((uintptr_t)memory % 64, 0);
    assert_ok(aclrtMemset(memory, 4, 'x', 4));
    assert_ok(aclrtMemcpy(memory, 4, "ab", 2, ACL_MEMCPY_HOST_TO_DEVICE));
    assert_fails(aclrtMemcpy(memory, 4, "hello", 5, ACL_MEMCPY_HOST_TO_DEVICE), "do not fit");
    assert_fails(aclrtMemcpy(memory, 4, NULL, 4, ACL_MEMCPY_HOST_TO_DEVICE), "source is NULL");
    assert_memory_equal(memory, "abxx", 4);
    assert_fails(aclrtFreeHost(memory), "aclrtMallocHost");
    assert_ok(aclrtFree(memory));
    assert_fails(aclrtFree(memory), "already released");
    assert_ok(aclFinalize());
    assert_int_equal(aclFinalize(), ACL_ERROR_REPEAT_FINALIZE);
}

int main(void) {
    sem_init(&gate, 0, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callbacks_come_later_and_in_order),
        cmocka_unit_test(destroying_and_finalizing_wait),
        cmocka_unit_test(a_stream_keeps_order_and_reports_a_failure_once),
        cmocka_unit_test(a_forked_child_keeps_working),
        cmocka_unit_test(set_up_and_memory_refuse_misuse),
    };
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
