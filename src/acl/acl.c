/* ACL's runtime calls, on host memory and queues. */
#include "acl/queue.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"

#include <acl/acl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define ACL_FAIL(error, ...) (error_set(__VA_ARGS__), (aclError)(error))
#define ACL_REQUIRE(condition, ...)                                                                                    \
    do {                                                                                                               \
        if (!(condition)) return ACL_FAIL(ACL_ERROR_INVALID_PARAM, __VA_ARGS__);                                       \
    } while (0)
#define REQUIRE_PLACE(pointer) ACL_REQUIRE(pointer, "%s: the place for the result is NULL", __func__)

/* ---- What has been handed out, so that a wrong or stale pointer is an error and not a crash ---- */

typedef enum { DEVICE_MEMORY, HOST_MEMORY, CONTEXT } Kind;
static const char *const makers[] = {"aclrtMalloc", "aclrtMallocHost", "aclrtCreateContext"};

typedef struct {
    void *address;
    Kind kind;
    UT_hash_handle hh;
} Grant;

static pthread_mutex_t grants_lock = PTHREAD_MUTEX_INITIALIZER;
static Grant *grants;

static aclError grant(Kind kind, size_t size, void **out_address) {
    ACL_REQUIRE(out_address, "%s: the place for the result is NULL", makers[kind]);
    *out_address = NULL;
    ACL_REQUIRE(size, "%s: expected a size above 0", makers[kind]);
    Grant *entry = NEW(Grant, 1);
    void *address = entry ? memory_allocate_buffer(size) : NULL;
    GEStatus status = GE_MEMALLOC_FAILED;
    if (address) {
        *entry = (Grant){address, kind};
        pthread_mutex_lock(&grants_lock);
        HASH_ADD_PTR(grants, address, entry);
        status = HASH_STATUS(entry);
        pthread_mutex_unlock(&grants_lock);
    }
    if (status == GE_SUCCESS) {
        *out_address = address;
        return ACL_SUCCESS;
    }
    memory_free(address);
    memory_free(entry);
    return ACL_ERROR_RT_MEMORY_ALLOCATION;
}

typedef enum { KEEP, FREE } Action;

static aclError check_grant(Kind kind, void *address, Action action) {
    Grant *entry;
    pthread_mutex_lock(&grants_lock);
    HASH_FIND_PTR(grants, &address, entry);
    bool is_known = entry && entry->kind == kind;
    if (is_known && action == FREE) HASH_DEL(grants, entry);
    pthread_mutex_unlock(&grants_lock);
    ACL_REQUIRE(is_known, "%p did not come from %s, or was already released", address, makers[kind]);
    if (action == FREE) {
        memory_free(address);
        memory_free(entry);
    }
    return ACL_SUCCESS;
}

/* ---- Streams ---- */

static aclError wait_for(Queue *queue, int milliseconds) {
    static const aclError errors[] = {[WAIT_DONE] = ACL_SUCCESS,
                                      [WAIT_TASK_FAILED] = ACL_ERROR_GE_FAILURE,
                                      [WAIT_TIMED_OUT] = ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
                                      [WAIT_FOR_ITSELF] = ACL_ERROR_API_NOT_SUPPORT};
    return errors[queue_wait(queue, milliseconds)];
}

aclError aclrtCreateStream(aclrtStream *out_stream) {
    REQUIRE_PLACE(out_stream);
    *out_stream = NULL;
    return queue_in(out_stream) ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds) {
    ACL_REQUIRE(milliseconds >= NO_TIMEOUT, "expected a timeout of 0 ms or more, or -1, got %d", milliseconds);
    Queue *queue = queue_of_stream(stream);
    return queue ? wait_for(queue, milliseconds) : ACL_ERROR_INVALID_PARAM;
}

aclError aclrtSynchronizeStream(aclrtStream stream) { return aclrtSynchronizeStreamWithTimeout(stream, NO_TIMEOUT); }
aclError aclrtSynchronizeDevice(void) { return wait_for(NULL, NO_TIMEOUT); }

static bool has_waited(aclError error) { return error == ACL_SUCCESS || error == ACL_ERROR_GE_FAILURE; }

aclError aclrtDestroyStream(aclrtStream stream) {
    ACL_REQUIRE(stream, "the default stream cannot be destroyed");
    aclError error = aclrtSynchronizeStream(stream);
    if (has_waited(error)) queue_destroy(stream);
    return error;
}

/* ---- Set-up ---- */

typedef enum { FRESH, INITIALIZED, FINALIZED } Phase;
static _Atomic Phase phase;
static _Thread_local aclrtContext current_context;

aclError aclInit(const char *config_path) {
    if (atomic_exchange(&phase, INITIALIZED) == INITIALIZED)
        return ACL_FAIL(ACL_ERROR_REPEAT_INITIALIZE, "aclInit was already called");
    if (config_path && *config_path) LOG(GE_LOG_INFO, "aclInit: '%s' is not read", config_path);
    return ACL_SUCCESS;
}

aclError aclFinalize(void) {
    aclError error = aclrtSynchronizeDevice();
    if (!has_waited(error)) return error;
    queue_close_default_stream();
    if (atomic_exchange(&phase, FINALIZED) == FINALIZED && error == ACL_SUCCESS)
        return ACL_FAIL(ACL_ERROR_REPEAT_FINALIZE, "aclFinalize was already called");
    return error;
}

const char *aclGetRecentErrMsg(void) { return GEGetErrorMsg(); }

aclError aclrtSetDevice(int32_t device_id) {
    return device_id ? ACL_FAIL(ACL_ERROR_RT_INVALID_DEVICEID, "the only device is 0, got %d", device_id) : ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t device_id) {
    aclError error = aclrtSetDevice(device_id);
    return error ? error : aclrtSynchronizeDevice();
}

aclError aclrtGetDevice(int32_t *out_device_id) {
    REQUIRE_PLACE(out_device_id);
    *out_device_id = 0;
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceCount(uint32_t *out_count) {
    REQUIRE_PLACE(out_count);
    *out_count = 1;
    return ACL_SUCCESS;
}

aclError aclrtGetRunMode(aclrtRunMode *out_mode) {
    REQUIRE_PLACE(out_mode);
    *out_mode = ACL_HOST;
    return ACL_SUCCESS;
}

/* The default context is this variable's address. */
static char default_context;

aclError aclrtCreateContext(aclrtContext *out_context, int32_t device_id) {
    aclError error = aclrtSetDevice(device_id);
    if (!error) error = grant(CONTEXT, 1, out_context);
    if (!error) current_context = *out_context;
    return error;
}

aclError aclrtDestroyContext(aclrtContext context) {
    if (context == current_context) current_context = NULL;
    return check_grant(CONTEXT, context, FREE);
}

aclError aclrtSetCurrentContext(aclrtContext context) {
    aclError error = context == &default_context ? ACL_SUCCESS : check_grant(CONTEXT, context, KEEP);
    if (!error) current_context = context;
    return error;
}

aclError aclrtGetCurrentContext(aclrtContext *out_context) {
    REQUIRE_PLACE(out_context);
    *out_context = current_context ? current_context : &default_context;
    return ACL_SUCCESS;
}

/* ---- Memory ---- */

aclError aclrtMalloc(void **out_memory, size_t size, aclrtMemMallocPolicy policy) {
    return grant(DEVICE_MEMORY, size, out_memory);
}

aclError aclrtMallocHost(void **out_memory, size_t size) { return grant(HOST_MEMORY, size, out_memory); }
aclError aclrtFree(void *memory) { return check_grant(DEVICE_MEMORY, memory, FREE); }
aclError aclrtFreeHost(void *memory) { return check_grant(HOST_MEMORY, memory, FREE); }

/* A copy, or with no source a fill. */
typedef struct {
    Task task;
    void *to;
    const void *from;
    int value;
    size_t count;
} Transfer;

static GEStatus run_transfer(Task *task) {
    const Transfer *transfer = (Transfer *)task;
    if (transfer->count && transfer->from) memmove(transfer->to, transfer->from, transfer->count);
    if (transfer->count && !transfer->from) memset(transfer->to, transfer->value, transfer->count);
    return GE_SUCCESS;
}

/* On `*stream`, or at once if that is NULL. */
static aclError start_transfer(Transfer transfer, size_t capacity, const aclrtStream *stream) {
    ACL_REQUIRE(transfer.to || !transfer.count, "the destination is NULL");
    ACL_REQUIRE(transfer.count <= capacity, "%zu bytes do not fit a destination of %zu", transfer.count, capacity);
    if (!stream) return (aclError)run_transfer(&transfer.task);
    Queue *queue = queue_of_stream(*stream);
    if (!queue) return ACL_ERROR_INVALID_PARAM;
    Transfer *queued = queue_start(queue) == GE_SUCCESS ? NEW(Transfer, 1) : NULL;
    if (!queued) return ACL_ERROR_BAD_ALLOC;
    *queued = transfer;
    queued->task.run = run_transfer;
    queue_push(queue, &queued->task);
    return ACL_SUCCESS;
}

static aclError start_copy(void *to, size_t capacity, const void *from, size_t count, aclrtMemcpyKind kind,
                           const aclrtStream *stream) {
    ACL_REQUIRE((unsigned)kind <= ACL_MEMCPY_DEFAULT, "expected an aclrtMemcpyKind, got %d", (int)kind);
    ACL_REQUIRE(from || !count, "the source is NULL");
    return start_transfer((Transfer){.to = to, .from = from, .count = count}, capacity, stream);
}

aclError aclrtMemcpy(void *to, size_t capacity, const void *from, size_t count, aclrtMemcpyKind kind) {
    return start_copy(to, capacity, from, count, kind, NULL);
}

aclError aclrtMemcpyAsync(void *to, size_t capacity, const void *from, size_t count, aclrtMemcpyKind kind,
                          aclrtStream stream) {
    return start_copy(to, capacity, from, count, kind, &stream);
}

aclError aclrtMemset(void *to, size_t capacity, int32_t value, size_t count) {
    return start_transfer((Transfer){.to = to, .value = value, .count = count}, capacity, NULL);
}

aclError aclrtMemsetAsync(void *to, size_t capacity, int32_t value, size_t count, aclrtStream stream) {
    return start_transfer((Transfer){.to = to, .value = value, .count = count}, capacity, &stream);
}
