/* Runs in the background. They keep their tensors alive, so the caller may destroy its handles at once, but must leave
 * the data alone until the run has ended. GESessionRemoveGraph, GESessionDestroy and GEFinalize wait for them. */
#ifndef GE_ASYNC_H
#define GE_ASYNC_H

#include <ge/session.h>

GE_BEGIN_DECLS

/* Called on the session's background thread. It owns the tensors, but not the array. After a failure there are none,
 * and GEGetErrorMsg says why. It may start more runs, but must not call anything that waits for its own. */
typedef void (*GERunAsyncCallback)(GEStatus status, GETensor **outputs, size_t output_count, void *user);

/* Queues a run. A session's runs happen in order. Unless this call fails, `callback` is called exactly once. */
GE_API GEStatus GESessionRunGraphAsync(GESession *session, uint32_t graph_id, GETensor *const *inputs,
                                       size_t input_count, GERunAsyncCallback callback, void *user);

/* Waits until the callbacks of the runs queued so far have returned. */
GE_API GEStatus GESessionSynchronize(GESession *session);

/* Queues a run on an aclrtStream, or on the default one for NULL. A NULL slot of `outputs` gets a device tensor at
 * once. Outputs have their shapes and data after aclrtSynchronizeStream, which also reports a failed run. */
GE_API GEStatus GESessionRunGraphWithStreamAsync(GESession *session, uint32_t graph_id, void *stream,
                                                 GETensor *const *inputs, size_t input_count, GETensor **outputs,
                                                 size_t output_count);

GE_END_DECLS

#endif
