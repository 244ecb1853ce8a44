/* The only code that links MPI. The library loads it when a graph first needs other ranks, and calls it under a lock.
 */
#include "ops/train/transport.h"

#include <mpi.h>
#include <stdlib.h>

static MPI_Comm ranks = MPI_COMM_NULL; /* ours alone, so that the program's own messages cannot mix with these */
static MPI_Op maximum, minimum;
static bool (*leave)(void);

static const char *error_of(int code) {
    static char text[MPI_MAX_ERROR_STRING];
    if (code == MPI_SUCCESS) return NULL;
    MPI_Error_string(code, text, &(int){0});
    return text;
}

/* ---- Maxima and minima. MPI's own lose NaN. ---- */

#define KEEP_EXTREMES(type)                                                                                            \
    for (int i = 0; i < count; i++) {                                                                                  \
        type a = ((const type *)from)[i], *b = (type *)to + i;                                                         \
        if (a != a || (is_maximum ? a > *b : a < *b)) *b = a;                                                          \
    }

static void keep_extremes(const void *from, void *to, int count, MPI_Datatype type, bool is_maximum) {
    if (type == MPI_FLOAT) KEEP_EXTREMES(float)
    if (type == MPI_DOUBLE) KEEP_EXTREMES(double)
    if (type == MPI_INT32_T) KEEP_EXTREMES(int32_t)
    if (type == MPI_INT64_T) KEEP_EXTREMES(int64_t)
    if (type == MPI_UINT64_T) KEEP_EXTREMES(uint64_t)
}

static void keep_maxima(void *from, void *to, int *count, MPI_Datatype *type) {
    keep_extremes(from, to, *count, *type, true);
}
static void keep_minima(void *from, void *to, int *count, MPI_Datatype *type) {
    keep_extremes(from, to, *count, *type, false);
}

/* ---- Starting and ending ---- */

static void end_own_mpi(void) {
    int has_ended;
    MPI_Finalized(&has_ended);
    if (!has_ended && leave()) MPI_Finalize();
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first. A program that started MPI may have asked for its rank
 * on some ranks only, so they take their leave only if they have met. */
static int before_finalize(MPI_Comm self, int key, void *value, void *state) {
    if (ranks != MPI_COMM_NULL) leave();
    return MPI_SUCCESS;
}

static const char *start(bool (*on_leave)(void), int *out_rank, int *out_size) {
    int has_started, has_ended, key;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    if (has_ended) return "the program has called MPI_Finalize";
    leave = on_leave;
    if (!has_started) {
        int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0});
        if (code != MPI_SUCCESS) return error_of(code);
        atexit(end_own_mpi);
    }
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Op_create(keep_maxima, true, &maximum);
    MPI_Op_create(keep_minima, true, &minimum);
    MPI_Comm_rank(MPI_COMM_WORLD, out_rank);
    return error_of(MPI_Comm_size(MPI_COMM_WORLD, out_size));
}

static MPI_Comm meet(void) {
    if (ranks != MPI_COMM_NULL) return ranks;
    MPI_Comm_dup(MPI_COMM_WORLD, &ranks);
    MPI_Comm_set_errhandler(ranks, MPI_ERRORS_RETURN);
    return ranks;
}

/* ---- Collectives ---- */

static MPI_Datatype bits_of(const Message *message) {
    switch (message->element_bytes) {
    case 1: return MPI_UINT8_T;
    case 2: return MPI_UINT16_T;
    case 4: return MPI_UINT32_T;
    default: return MPI_UINT64_T;
    }
}

static MPI_Datatype numbers_of(const Message *message) {
    switch (message->dtype) {
    case GE_DT_FLOAT: return MPI_FLOAT;
    case GE_DT_DOUBLE: return MPI_DOUBLE;
    case GE_DT_INT32: return MPI_INT32_T;
    case GE_DT_INT64: return MPI_INT64_T;
    default: return MPI_UINT64_T;
    }
}

static MPI_Op operation_of(const Message *message) {
    return (MPI_Op[]){MPI_SUM, MPI_PROD, maximum, minimum}[message->reduction];
}

static const char *all_reduce(const Message *m) {
    const void *from = m->from == m->to ? MPI_IN_PLACE : m->from;
    return error_of(MPI_Allreduce(from, m->to, m->count, numbers_of(m), operation_of(m), meet()));
}

static const char *all_gather(const Message *m) {
    return error_of(MPI_Allgather(m->from, m->count, bits_of(m), m->to, m->count, bits_of(m), meet()));
}

static const char *reduce_scatter(const Message *m) {
    return error_of(MPI_Reduce_scatter_block(m->from, m->to, m->count, numbers_of(m), operation_of(m), meet()));
}

static const char *broadcast(const Message *m) {
    return error_of(MPI_Bcast(m->to, m->count, bits_of(m), m->root, meet()));
}

const Transport minige_transport = {start, all_reduce, all_gather, reduce_scatter, broadcast};
