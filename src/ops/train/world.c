#include "ops/train/world.h"

#include "base/error.h"
#include "ops/train/rank_table.h"

#include <dlfcn.h>
#include <ge/train.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DIGEST_END_OF_RUN, DIGEST_LEAVING };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static World world;                /* its size is 0 until it is known */
static const Transport *transport; /* NULL without a launcher */
static pid_t owner;
static int departed = -1; /* a rank that has left, after which nothing more can be exchanged */

/* This thread's run has met a disagreement, which ended it on every rank. */
static _Thread_local bool is_run_over;

/* ---- Keeping in step. These hold the lock. ---- */

static GEStatus check_transport(const char *error) {
    return error ? FAIL(GE_FAILED, "MPI failed on rank %d: %s", world.rank, error) : GE_SUCCESS;
}

static GEStatus find_maxima(int64_t *values, int count) {
    return check_transport(transport->all_reduce(&(Message){values, values, count, GE_DT_INT64, 8, REDUCE_MAX}));
}

static GEStatus hear_from(int rank, Statement *statement) {
    return check_transport(transport->broadcast(
        &(Message){.to = statement, .count = sizeof *statement, .element_bytes = 1, .root = rank}));
}

static GEStatus report_disagreement(const Statement *own) {
    Statement first = *own, other = *own;
    TRY(hear_from(0, &first));
    int64_t dissenter = own->digest == first.digest ? 0 : world.rank;
    TRY(find_maxima(&dissenter, 1));
    TRY(hear_from((int)dissenter, &other));
    return INVALID("the ranks disagree: rank 0 %s, but rank %d %s", first.text, (int)dissenter, other.text);
}

static GEStatus agree(const Statement *own) {
    if (departed >= 0) return FAIL(GE_FAILED, "rank %d has left the job", departed);
    if (getpid() != owner) return FAIL(GE_FAILED, "a forked child cannot use its parent's rank");
    int64_t maxima[] = {(int64_t)own->digest, (int64_t)~own->digest, own->digest == DIGEST_LEAVING ? world.rank : -1};
    TRY(find_maxima(maxima, COUNT_OF(maxima)));
    departed = (int)maxima[2];
    return maxima[0] == ~maxima[1] ? GE_SUCCESS : report_disagreement(own);
}

/* A process that exits in the middle of an exchange cannot say so; the launcher then ends the job. */
static bool leave(void) {
    if (getpid() != owner || pthread_mutex_trylock(&lock)) return false;
    if (departed < 0) agree(&(Statement){DIGEST_LEAVING, "has left the job"});
    departed = world.rank;
    pthread_mutex_unlock(&lock);
    return true;
}

GEStatus world_exchange(const Statement *statement, const char *(*exchange)(const Transport *, void *),
                        void *argument) {
    pthread_mutex_lock(&lock);
    GEStatus status = agree(statement);
    if (!status) status = check_transport(exchange(transport, argument));
    pthread_mutex_unlock(&lock);
    is_run_over = status != GE_SUCCESS;
    return status;
}

/* ---- Joining ---- */

static bool is_launched(void) {
    int (*is_initialised)(int *) = (int (*)(int *))dlsym(RTLD_DEFAULT, "MPI_Initialized"), flag = 0;
    if (is_initialised) is_initialised(&flag);
    return flag || getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

/* The module lies near the library, whether installed or in the build tree. A static build looks where it was to be
 * installed. */
static GEStatus find_module(char *path) {
    Dl_info self = {.dli_fname = ""};
    dladdr(&world, &self);
    const char *slash = strrchr(self.dli_fname, '/');
    int length = slash ? (int)(slash + 1 - self.dli_fname) : 0;
    static const char *const folders[] = {"minige/", "mpi/", MINIGE_MODULE_DIR "/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        bool is_relative = *folders[i] != '/';
        snprintf(path, PATH_MAX, "%.*s%s" MINIGE_MPI_MODULE, is_relative ? length : 0, self.dli_fname, folders[i]);
        if ((slash || !is_relative) && !access(path, F_OK)) return GE_SUCCESS;
    }
    return FAIL(GE_UNSUPPORTED,
                "this is an MPI job, but %.*sminige/" MINIGE_MPI_MODULE " is missing: build minige with MPI", length,
                self.dli_fname);
}

static GEStatus start(void) {
    if (!is_launched()) return world = (World){0, 1}, GE_SUCCESS;
    char path[PATH_MAX];
    TRY(find_module(path));
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL); /* MPI's own plugins need its symbols */
    const Transport *found = module ? dlsym(module, "minige_transport") : NULL;
    if (!found) return FAIL(GE_FAILED, "cannot load the MPI module: %s", dlerror());
    Dl_info self; /* the module calls `leave` at exit, so this library must stay loaded */
    if (dladdr(&world, &self)) dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    World joined;
    owner = getpid();
    const char *error = found->start(leave, &joined.rank, &joined.size);
    if (error) return FAIL(GE_FAILED, "cannot start MPI: %s", error);
    transport = found;
    world = joined;
    return GE_SUCCESS;
}

GEStatus world_join(const Options *options, World *out_world) {
    pthread_mutex_lock(&lock);
    GEStatus status = world.size ? GE_SUCCESS : start();
    *out_world = world;
    pthread_mutex_unlock(&lock);
    return status || !options ? status : check_rank_options(options, *out_world);
}

GEStatus world_end_run(GEStatus status) {
    bool is_over = is_run_over;
    is_run_over = false;
    if (is_over && status) return status;
    Statement statement = {DIGEST_END_OF_RUN, "has finished its run"};
    if (status) snprintf(statement.text, sizeof statement.text, "has failed: %s", GEGetErrorMsg());
    World joined;
    TRY(world_join(NULL, &joined));
    if (joined.size == 1) return status;
    pthread_mutex_lock(&lock);
    GEStatus agreement = agree(&statement);
    pthread_mutex_unlock(&lock);
    if (status && agreement) error_set("rank %d %s", joined.rank, statement.text);
    return status ? status : agreement;
}

GEStatus GEGetRank(int *out_rank, int *out_rank_size) {
    World joined;
    TRY(world_join(NULL, &joined));
    if (out_rank) *out_rank = joined.rank;
    if (out_rank_size) *out_rank_size = joined.size;
    return GE_SUCCESS;
}
