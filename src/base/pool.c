/* Each thread of a job starts on its own share of the indices, so that from step to step the same data meets the same
 * cache, and then takes from the far end of the others' shares. The caller waits only for workers that have joined:
 * one that is asleep or has no CPU delays nobody. */
#include "base/pool.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/log.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Yielding lets a thread that shares our CPU finish, but can cost a whole time slice, so short waits only spin. */
enum { SPIN_NANOSECONDS = 1000 * 1000, SPINS_BEFORE_YIELDING = 4096, SPINS_PER_YIELD = 256 };

typedef struct {
    _Alignas(CACHE_LINE) _Atomic int64_t remaining;
    atomic_size_t front, back;
} Share;

/* Pool.state packs the job's number, whether it is open, and how many workers are in it. */
enum { STATE_WORKERS = 0xFFFF, STATE_OPEN = 0x10000, STATE_NEXT_JOB = 0x20000 };

static struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t state;
    PoolTask task;
    void *argument;
    atomic_size_t threads;
    _Atomic GEStatus status;
    atomic_bool is_stopping;
    atomic_int sleepers;

    _Alignas(CACHE_LINE) atomic_bool is_busy;
    size_t worker_count;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t workers[MAX_THREADS];
    char message[ERROR_CAPACITY];
    Share shares[MAX_THREADS];
} pool;

static void relax(unsigned spins) {
    if (spins >= SPINS_BEFORE_YIELDING && spins % SPINS_PER_YIELD == 0) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

static void work_on_job(size_t thread) {
    size_t threads = pool.threads;
    for (size_t step = 0; step < threads; step++) {
        Share *share = &pool.shares[(thread + step) % threads];
        while (share->remaining > 0 && --share->remaining >= 0 && pool.status == GE_SUCCESS) {
            GEStatus status = pool.task(pool.argument, step ? --share->back : share->front++, thread);
            if (status && atomic_compare_exchange_strong(&pool.status, &(GEStatus){GE_SUCCESS}, status))
                snprintf(pool.message, sizeof pool.message, "%s", GEGetErrorMsg());
        }
    }
}

static bool has_news(uint64_t seen_job) { return pool.state / STATE_NEXT_JOB != seen_job || pool.is_stopping; }

static void wait_for_news(uint64_t seen_job, int64_t spin_until) {
    for (unsigned spins = 1; !has_news(seen_job); spins++) {
        relax(spins);
        if (spins % SPINS_PER_YIELD || nanoseconds_now() < spin_until) continue;
        pthread_mutex_lock(&pool.lock);
        pool.sleepers++;
        while (!has_news(seen_job)) pthread_cond_wait(&pool.wake, &pool.lock);
        pool.sleepers--;
        pthread_mutex_unlock(&pool.lock);
    }
}

static void *worker_main(void *share) {
    size_t thread = (size_t)((Share *)share - pool.shares);
    float_mode_enter();
    for (int64_t spin_until = 0; !pool.is_stopping;) {
        uint64_t state = pool.state;
        if (state & STATE_OPEN && thread < pool.threads) {
            if (!atomic_compare_exchange_weak(&pool.state, &state, state + 1)) continue;
            work_on_job(thread);
            pool.state--;
        }
        if (thread < pool.threads) spin_until = nanoseconds_now() + SPIN_NANOSECONDS;
        wait_for_news(state / STATE_NEXT_JOB, spin_until);
    }
    return NULL;
}

static void wake_sleepers(void) {
    pthread_mutex_lock(&pool.lock);
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.lock);
}

static void forget_workers(void) {
    pool.worker_count = 0;
    pool.sleepers = 0;
    pool.state = 0;
    pool.is_busy = pool.is_stopping = false;
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

static void prepare_pool(void) {
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
    pthread_atfork(NULL, NULL, forget_workers);
}

static void start_workers(size_t count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_pool);
    /* The host's signals should reach the host's threads. */
    sigset_t blocked, saved;
    sigfillset(&blocked);
    for (const int *fault = (const int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, 0}; *fault; fault++)
        sigdelset(&blocked, *fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    int error = 0;
    while (pool.worker_count < count && !error) {
        pthread_t *worker = &pool.workers[pool.worker_count];
        error = pthread_create(worker, NULL, worker_main, &pool.shares[pool.worker_count + 1]);
        pool.worker_count += !error;
    }
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error) LOG(GE_LOG_INFO, "cannot start a worker, so fewer threads do the work: %s", strerror(error));
}

GEStatus pool_run(PoolTask task, void *argument, size_t count, size_t threads) {
    threads = MIN(threads, count);
    if (threads <= 1 || atomic_exchange(&pool.is_busy, true)) {
        for (size_t index = 0; index < count; index++) TRY(task(argument, index, 0));
        return GE_SUCCESS;
    }
    if (pool.worker_count < threads - 1) start_workers(threads - 1);

    pool.task = task;
    pool.argument = argument;
    atomic_store_explicit(&pool.threads, threads, memory_order_relaxed);
    atomic_store_explicit(&pool.status, GE_SUCCESS, memory_order_relaxed);
    for (size_t thread = 0; thread < threads; thread++) {
        size_t front = divide_up(count * thread, threads), back = divide_up(count * (thread + 1), threads);
        atomic_store_explicit(&pool.shares[thread].front, front, memory_order_relaxed);
        atomic_store_explicit(&pool.shares[thread].back, back, memory_order_relaxed);
        atomic_store_explicit(&pool.shares[thread].remaining, (int64_t)(back - front), memory_order_relaxed);
    }
    pool.state += STATE_NEXT_JOB | STATE_OPEN;
    if (pool.sleepers) wake_sleepers();

    work_on_job(0);
    pool.state -= STATE_OPEN;
    for (unsigned spins = 1; pool.state & STATE_WORKERS; spins++) relax(spins);

    GEStatus status = pool.status;
    if (status) error_set("%s", pool.message);
    atomic_store_explicit(&pool.is_busy, false, memory_order_release);
    return status;
}

void pool_stop(void) {
    if (!pool.worker_count) return;
    pool.is_stopping = true;
    wake_sleepers();
    while (pool.worker_count) pthread_join(pool.workers[--pool.worker_count], NULL);
    pool.is_stopping = false;
}
