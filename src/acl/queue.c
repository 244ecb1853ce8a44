#include "acl/queue.h"

#include "base/error.h"
#include "base/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <utlist.h>

struct Queue {
    Task *first, *last; /* a task stays first while it runs */
    pthread_t thread;
    pthread_cond_t has_work;
    bool has_thread, is_closing, has_failed;
    char failure[ERROR_CAPACITY];
    Queue *prev, *next;
};

/* One lock for all queues: it is never held while a task runs. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static Queue *queues;
static void *default_stream;
static uint64_t last_ticket;
static _Thread_local const Queue *own_queue;

static void *work(void *argument) {
    Queue *queue = argument;
    own_queue = queue;
    pthread_mutex_lock(&lock);
    while (queue->first || !queue->is_closing) {
        Task *task = queue->first;
        if (!task) {
            pthread_cond_wait(&queue->has_work, &lock);
            continue;
        }
        pthread_mutex_unlock(&lock);
        GEStatus status = task->run(task);
        pthread_mutex_lock(&lock);
        if (status != GE_SUCCESS && !queue->has_failed) {
            queue->has_failed = true;
            snprintf(queue->failure, sizeof queue->failure, "%s", GEGetErrorMsg());
        }
        queue->first = task->next;
        memory_free(task);
        pthread_cond_broadcast(&progress);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* The thread takes no signals: they are the program's business. */
static GEStatus start_thread(Queue *queue) {
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int error = pthread_create(&queue->thread, NULL, work, queue);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    queue->has_thread = !error;
    return error ? FAIL(GE_FAILED, "cannot start a background thread: %s", strerror(error)) : GE_SUCCESS;
}

GEStatus queue_start(Queue *queue) {
    pthread_mutex_lock(&lock);
    GEStatus status = queue->has_thread ? GE_SUCCESS : start_thread(queue);
    pthread_mutex_unlock(&lock);
    return status;
}

void queue_push(Queue *queue, Task *task) {
    pthread_mutex_lock(&lock);
    task->ticket = ++last_ticket;
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&lock);
}

static bool is_busy(const Queue *only, uint64_t ticket) {
    for (const Queue *queue = queues; queue; queue = queue->next)
        if ((!only || queue == only) && queue->first && queue->first->ticket <= ticket) return true;
    return false;
}

/* False if time runs out. */
static bool wait_locked(const Queue *only, int milliseconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + MAX(milliseconds, 0) * INT64_C(1000000);
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    for (uint64_t ticket = last_ticket; is_busy(only, ticket);) {
        if (milliseconds == NO_TIMEOUT)
            pthread_cond_wait(&progress, &lock);
        else if (pthread_cond_clockwait(&progress, &lock, CLOCK_MONOTONIC, &deadline) != 0)
            return !is_busy(only, ticket);
    }
    return true;
}

static WaitResult take_failure(const Queue *only) {
    for (Queue *queue = queues; queue; queue = queue->next) {
        if ((only && queue != only) || !queue->has_failed) continue;
        queue->has_failed = false;
        error_set("%s", queue->failure);
        return WAIT_TASK_FAILED;
    }
    return WAIT_DONE;
}

WaitResult queue_wait(Queue *queue, int milliseconds) {
    if (own_queue && (!queue || queue == own_queue)) {
        error_set("a callback cannot wait for the queue that it runs on");
        return WAIT_FOR_ITSELF;
    }
    pthread_mutex_lock(&lock);
    WaitResult result = wait_locked(queue, milliseconds) ? take_failure(queue) : WAIT_TIMED_OUT;
    pthread_mutex_unlock(&lock);
    if (result == WAIT_TIMED_OUT) error_set("the stream is still busy after %d ms", milliseconds);
    return result;
}

/* A program may fork as soon as its callback has signalled, while the task is still ending. The wait is bounded since
 * a callback may in turn be waiting for the thread that forks. */
static void before_fork(void) {
    enum { GRACE_MILLISECONDS = 1000 };
    pthread_mutex_lock(&lock);
    if (!own_queue) wait_locked(NULL, GRACE_MILLISECONDS);
}

static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

/* The threads stayed with the parent, and so does their work. */
static void after_fork_in_child(void) {
    pthread_cond_init(&progress, NULL);
    for (Queue *queue = queues; queue; queue = queue->next) {
        pthread_cond_init(&queue->has_work, NULL);
        if (queue == own_queue) continue;
        queue->has_thread = false;
        queue->first = NULL;
    }
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void) { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

Queue *queue_in(void **slot) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    Queue *queue = *slot;
    if (!queue) {
        *slot = queue = NEW(Queue, 1);
        if (queue) pthread_cond_init(&queue->has_work, NULL);
        if (queue) DL_APPEND(queues, queue);
    }
    pthread_mutex_unlock(&lock);
    return queue;
}

Queue *queue_of_stream(void *stream) {
    if (!stream) return queue_in(&default_stream);
    pthread_mutex_lock(&lock);
    Queue *queue = queues;
    while (queue && queue != stream) queue = queue->next;
    pthread_mutex_unlock(&lock);
    return queue ? queue : FAIL_NULL("%p is not a stream from aclrtCreateStream, or was destroyed", stream);
}

void queue_destroy(Queue *queue) {
    if (!queue) return;
    pthread_mutex_lock(&lock);
    queue->is_closing = true;
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&lock);
    if (queue->has_thread) pthread_join(queue->thread, NULL);

    pthread_mutex_lock(&lock);
    DL_DELETE(queues, queue);
    pthread_mutex_unlock(&lock);
    pthread_cond_destroy(&queue->has_work);
    memory_free(queue);
}

void queue_close_default_stream(void) {
    pthread_mutex_lock(&lock);
    Queue *queue = default_stream;
    default_stream = NULL;
    pthread_mutex_unlock(&lock);
    queue_destroy(queue);
}
