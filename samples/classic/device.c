/* Device tensors and background runs, as a program for an NPU would use them. */
#include "sample.h"

#include <acl/acl.h>

enum { COUNT = 1000, BYTES = COUNT * sizeof(float) };

static void free_on_device(void *data, void *user) { CHECK(aclrtFree(data)); }

static GETensor *device_tensor(void) {
    void *memory;
    CHECK(aclrtMalloc(&memory, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    GETensorDesc desc = GE_DESC(GE_DT_FLOAT, COUNT);
    desc.placement = GE_PLACEMENT_DEVICE;
    return GETensorWrap(&desc, memory, BYTES, free_on_device, NULL);
}

/* Runs on the session's background thread, and owns the outputs. */
static void keep_output(GEStatus status, GETensor **outputs, size_t count, void *slot) {
    CHECK(status);
    *(GETensor **)slot = outputs[0];
}

int main(void) {
    CHECK(aclInit(NULL));
    CHECK(aclrtSetDevice(0));
    CHECK(GEInitialize(NULL));
    GESession *session = GESessionCreate(NULL);
    GEGraph *graph = GEGraphCreate("square");
    GEOperator *data = GEGraphAddData(graph, "x", NULL);
    GEOperator *square = GEGraphAddNode(graph, "Mul", NULL, GE_OPERATORS(data, data), NULL);
    GEGraphSetOutputs(graph, &square, 1);
    CHECK(GESessionAddGraph(session, 0, graph, NULL));

    GETensor *host = GETensorCreate(&GE_DESC(GE_DT_FLOAT, COUNT), NULL, 0), *expected = GETensorClone(host);
    float *values = GETensorGetData(host), *fourth_powers = GETensorGetData(expected);
    for (int i = 0; i < COUNT; i++) {
        values[i] = (float)i / 100;
        fourth_powers[i] = values[i] * values[i] * (values[i] * values[i]);
    }

    /* A stream does its work in order: copy in, square twice, copy back. */
    aclrtStream stream;
    GETensor *x = device_tensor(), *y = device_tensor(), *z = device_tensor();
    CHECK(aclrtCreateStream(&stream));
    CHECK(aclrtMemcpy(GETensorGetData(x), BYTES, values, BYTES, ACL_MEMCPY_HOST_TO_DEVICE));
    CHECK(GESessionRunGraphWithStreamAsync(session, 0, stream, &x, 1, &y, 1));
    CHECK(GESessionRunGraphWithStreamAsync(session, 0, stream, &y, 1, &z, 1));
    CHECK(aclrtMemcpyAsync(values, BYTES, GETensorGetData(z), BYTES, ACL_MEMCPY_DEVICE_TO_HOST, stream));
    CHECK(aclrtSynchronizeStream(stream));
    CHECK(GETensorAllClose(host, expected, 1e-6, 0, NULL));

    /* The second run again, with a callback. */
    GETensor *result = NULL;
    CHECK(GESessionRunGraphAsync(session, 0, &y, 1, keep_output, (void *)&result));
    CHECK(GESessionSynchronize(session));
    CHECK(GETensorAllClose(result, expected, 1e-6, 0, NULL));
    puts("the stream and the callback both gave the fourth powers");

    GETensor *tensors[] = {host, expected, x, y, z, result};
    for (size_t i = 0; i < sizeof tensors / sizeof(GETensor *); i++) GETensorDestroy(tensors[i]);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
    CHECK(aclrtDestroyStream(stream));
    CHECK(GEFinalize());
    CHECK(aclrtResetDevice(0));
    CHECK(aclFinalize());
    return 0;
}
