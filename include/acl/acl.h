/* ACL's set-up, memory and stream calls. There is one device, number 0, and its memory is host memory. A stream is a
 * background thread. None of the calls needs aclInit or aclrtSetDevice first. */
#ifndef ACL_ACL_H
#define ACL_ACL_H

#include <ge/status.h>

GE_BEGIN_DECLS

typedef int aclError;
enum {
    ACL_SUCCESS = 0,
    ACL_ERROR_NONE = 0,
    ACL_ERROR_INVALID_PARAM = 100000,
    ACL_ERROR_UNINITIALIZE = 100001,
    ACL_ERROR_REPEAT_INITIALIZE = 100002,
    ACL_ERROR_INVALID_FILE = 100003,
    ACL_ERROR_REPEAT_FINALIZE = 100037,
    ACL_ERROR_RT_PARAM_INVALID = 107000,
    ACL_ERROR_RT_INVALID_DEVICEID = 107001,
    ACL_ERROR_RT_CONTEXT_NULL = 107002,
    ACL_ERROR_BAD_ALLOC = 200000,
    ACL_ERROR_API_NOT_SUPPORT = 200001,
    ACL_ERROR_INVALID_DEVICE = 200002,
    ACL_ERROR_RT_MEMORY_ALLOCATION = 207001,
    ACL_ERROR_INTERNAL_ERROR = 500000,
    ACL_ERROR_FAILURE = 500001,
    ACL_ERROR_GE_FAILURE = 500002,
    ACL_ERROR_RT_STREAM_SYNC_TIMEOUT = 507046
};

typedef void *aclrtContext;
typedef void *aclrtStream; /* NULL is the default stream */

typedef enum aclrtRunMode { ACL_DEVICE, ACL_HOST } aclrtRunMode;

typedef enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT
} aclrtMemcpyKind;

typedef enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST,
    ACL_MEM_MALLOC_HUGE_ONLY,
    ACL_MEM_MALLOC_NORMAL_ONLY,
    ACL_MEM_MALLOC_HUGE_FIRST_P2P,
    ACL_MEM_MALLOC_HUGE_ONLY_P2P,
    ACL_MEM_MALLOC_NORMAL_ONLY_P2P
} aclrtMemMallocPolicy;

/* The config file is not read. aclFinalize waits for all background work; aclInit works again after it. */
GE_API aclError aclInit(const char *config_path);
GE_API aclError aclFinalize(void);
GE_API const char *aclGetRecentErrMsg(void); /* GEGetErrorMsg */

GE_API aclError aclrtSetDevice(int32_t device_id);
GE_API aclError aclrtResetDevice(int32_t device_id); /* waits like aclrtSynchronizeDevice, and frees nothing */
GE_API aclError aclrtGetDevice(int32_t *out_device_id);
GE_API aclError aclrtGetDeviceCount(uint32_t *out_count);
GE_API aclError aclrtGetRunMode(aclrtRunMode *out_mode); /* ACL_HOST */

/* A context is only a handle. Creating one makes it this thread's current one. */
GE_API aclError aclrtCreateContext(aclrtContext *out_context, int32_t device_id);
GE_API aclError aclrtDestroyContext(aclrtContext context);
GE_API aclError aclrtSetCurrentContext(aclrtContext context);
GE_API aclError aclrtGetCurrentContext(aclrtContext *out_context);

/* The memory is dirty and 64-byte aligned. Freeing anything else, or freeing twice, is an error. */
GE_API aclError aclrtMalloc(void **out_memory, size_t size, aclrtMemMallocPolicy policy);
GE_API aclError aclrtFree(void *memory);
GE_API aclError aclrtMallocHost(void **out_memory, size_t size);
GE_API aclError aclrtFreeHost(void *memory);

/* `count` must not exceed `capacity`. The plain calls do not wait for streams. */
GE_API aclError aclrtMemcpy(void *to, size_t capacity, const void *from, size_t count, aclrtMemcpyKind kind);
GE_API aclError aclrtMemcpyAsync(void *to, size_t capacity, const void *from, size_t count, aclrtMemcpyKind kind,
                                 aclrtStream stream);
GE_API aclError aclrtMemset(void *to, size_t capacity, int32_t value, size_t count);
GE_API aclError aclrtMemsetAsync(void *to, size_t capacity, int32_t value, size_t count, aclrtStream stream);

GE_API aclError aclrtCreateStream(aclrtStream *out_stream);
GE_API aclError aclrtDestroyStream(aclrtStream stream); /* synchronises it first; it is gone even if a run failed */

/* These wait for the work queued so far. If a run failed they give ACL_ERROR_GE_FAILURE and its message, once. */
GE_API aclError aclrtSynchronizeStream(aclrtStream stream);
GE_API aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds); /* -1: no limit */
GE_API aclError aclrtSynchronizeDevice(void);

GE_END_DECLS

#endif
