/* Graph runs as tasks on a queue. */
#include "acl/queue.h"
#include "base/error.h"
#include "graph/tensor.h"
#include "session/session.h"

#include <ge/async.h>

typedef struct {
    Task task;
    GESession *session;
    uint32_t graph_id;
    GERunAsyncCallback callback; /* NULL on a stream */
    void *user;
    size_t input_count, output_count;
    GETensor *tensors[]; /* a reference to each input, then to each output */
} BackgroundRun;

static void end_run(BackgroundRun *run) {
    for (size_t i = 0; i < run->input_count + run->output_count; i++) GETensorDestroy(run->tensors[i]);
    session_end_background(run->session, run->graph_id);
}

static GEStatus run_task(Task *task) {
    BackgroundRun *run = (BackgroundRun *)task;
    GETensor **outputs = run->tensors + run->input_count;
    GEStatus status =
        GESessionRunGraph(run->session, run->graph_id, run->tensors, run->input_count, outputs, run->output_count);
    if (run->callback) {
        run->callback(status, outputs, status == GE_SUCCESS ? run->output_count : 0, run->user);
        run->output_count = 0; /* the callback has taken the outputs, or the failure */
        status = GE_SUCCESS;
    }
    end_run(run);
    return status;
}

static GEStatus begin_run(GESession *session, uint32_t graph_id, GETensor *const *inputs, size_t input_count,
                          BackgroundRun **out_run) {
    for (size_t i = 0; i < input_count; i++)
        if (!inputs || !inputs[i]) return INVALID("input %zu is NULL", i);
    TRY(session_begin_background(session, graph_id));
    size_t output_count = GESessionGetGraphOutputsSize(session, graph_id);
    BackgroundRun *run = memory_allocate(1, sizeof *run + (input_count + output_count) * sizeof(GETensor *));
    if (!run) {
        session_end_background(session, graph_id);
        return GE_MEMALLOC_FAILED;
    }
    *run = (BackgroundRun){{run_task}, session, graph_id, .input_count = input_count, .output_count = output_count};
    for (size_t i = 0; i < input_count; i++) run->tensors[i] = tensor_retain(inputs[i]);
    *out_run = run;
    return GE_SUCCESS;
}

static GEStatus abandon(BackgroundRun *run, GEStatus status) {
    end_run(run);
    memory_free(run);
    return status;
}

static void destroy_session_queue(void *queue) { queue_destroy(queue); }
static Queue *session_queue(GESession *session) { return queue_in(session_attachment(session, destroy_session_queue)); }

GEStatus GESessionRunGraphAsync(GESession *session, uint32_t graph_id, GETensor *const *inputs, size_t input_count,
                                GERunAsyncCallback callback, void *user) {
    if (!callback) return INVALID("the callback is NULL");
    BackgroundRun *run = NULL;
    TRY(begin_run(session, graph_id, inputs, input_count, &run));
    run->callback = callback;
    run->user = user;
    Queue *queue = session_queue(session);
    GEStatus status = queue ? queue_start(queue) : GE_MEMALLOC_FAILED;
    if (status != GE_SUCCESS) return abandon(run, status);
    queue_push(queue, &run->task);
    return GE_SUCCESS;
}

GEStatus GESessionSynchronize(GESession *session) {
    TRY(session_enter(session));
    Queue *queue = session_queue(session);
    bool is_done = queue && queue_wait(queue, NO_TIMEOUT) == WAIT_DONE;
    session_leave(session);
    return is_done ? GE_SUCCESS : GE_FAILED;
}

/* A NULL slot gets an empty tensor, which the run grows. */
static GEStatus hold_outputs(BackgroundRun *run, GETensor *const *outputs, size_t count) {
    if (count != run->output_count || (count && !outputs))
        return INVALID("graph %u has %zu outputs, got %zu slots", run->graph_id, run->output_count,
                       outputs ? count : 0);
    GETensorDesc empty = GE_DESC(GE_DT_FLOAT, 0);
    empty.placement = GE_PLACEMENT_DEVICE;
    GETensor **held = run->tensors + run->input_count;
    for (size_t i = 0; i < count; i++) {
        held[i] = outputs[i] ? tensor_retain(outputs[i]) : tensor_allocate(&empty);
        if (!held[i]) return GE_MEMALLOC_FAILED;
    }
    return GE_SUCCESS;
}

GEStatus GESessionRunGraphWithStreamAsync(GESession *session, uint32_t graph_id, void *stream, GETensor *const *inputs,
                                          size_t input_count, GETensor **outputs, size_t output_count) {
    Queue *queue = queue_of_stream(stream);
    if (!queue) return GE_PARAM_INVALID;
    BackgroundRun *run = NULL;
    TRY(begin_run(session, graph_id, inputs, input_count, &run));
    GEStatus status = hold_outputs(run, outputs, output_count);
    if (status == GE_SUCCESS) status = queue_start(queue);
    if (status != GE_SUCCESS) return abandon(run, status);
    for (size_t i = 0; i < output_count; i++)
        if (!outputs[i]) outputs[i] = tensor_retain(run->tensors[input_count + i]);
    queue_push(queue, &run->task);
    return GE_SUCCESS;
}
