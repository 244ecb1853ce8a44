/* Work that happens in order on a thread of its own: a stream, or a session's asynchronous runs. */
#pragma once

#include "base/base.h"

/* The first member of a block from memory_allocate, which the queue frees after running it. */
typedef struct Task {
    GEStatus (*run)(struct Task *task);
    struct Task *next;
    uint64_t ticket;
} Task;

typedef struct Queue Queue;

/* The queue in `slot`, which gets a new one if it is NULL. Threads may share a slot. */
Queue *queue_in(void **slot);

/* The queue of an aclrtStream, or the default one for NULL. Anything else is an error. */
Queue *queue_of_stream(void *stream);

/* Starts the queue's thread unless it has one. Call it before every push, which then cannot fail. */
GEStatus queue_start(Queue *queue);
void queue_push(Queue *queue, Task *task);

typedef enum { WAIT_DONE, WAIT_TASK_FAILED, WAIT_TIMED_OUT, WAIT_FOR_ITSELF } WaitResult;
enum { NO_TIMEOUT = -1 };

/* Waits for the tasks pushed so far, on every queue for NULL. Sets the message unless it gives WAIT_DONE. The first
 * task that failed since the last wait is reported. */
WaitResult queue_wait(Queue *queue, int milliseconds);

/* Runs what is left first. */
void queue_destroy(Queue *queue);

/* Ends the default stream's thread; the next use starts another. */
void queue_close_default_stream(void);
