/* A process that is killed while it saves a checkpoint leaves the last one whole. */
#include "scratch.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATH "net.safetensors"

enum { VARIABLES = 2, ELEMENTS = 100000 };
static const char *const names[VARIABLES] = {"weights", "moments"};

static GETensor *filled(float value) {
    GETensor *tensor = GETensorCreate(&GE_DESC(GE_DT_FLOAT, ELEMENTS), NULL, 0);
    for (size_t i = 0; i < ELEMENTS; i++) ((float *)GETensorGetData(tensor))[i] = value;
    return tensor;
}

static GEStatus save(float value) {
    GESession *session = GESessionCreate(NULL);
    GETensor *tensor = filled(value);
    GEStatus status = GESessionSetVariables(session, names, (GETensor *[]){tensor, tensor}, VARIABLES);
    if (!status) status = GESessionSaveVariables(session, PATH);
    GETensorDestroy(tensor), GESessionDestroy(session);
    return status;
}

static void assert_restores(float value) {
    GESession *session = GESessionCreate(NULL);
    GETensor *values[VARIABLES] = {0};
    assert_ok(GESessionRestoreVariables(session, PATH));
    assert_ok(GESessionGetVariables(session, names, values, VARIABLES));
    for (size_t i = 0; i < VARIABLES; i++) assert_same_and_destroy(values[i], filled(value));
    GESessionDestroy(session);
}

static void die(int number) { raise(SIGKILL); }

/* The limit on a file's size sends a signal at exactly that byte. */
static void be_killed_while_saving(rlim_t bytes) {
    pid_t child = fork();
    if (!child) {
        signal(SIGXFSZ, die);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes});
        _exit(save(-1) != GE_SUCCESS);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void the_last_whole_checkpoint_stays(void **state) {
    be_killed_while_saving(1000);
    assert_int_equal(access(PATH, F_OK), -1);

    struct stat whole;
    assert_ok(save(1));
    assert_int_equal(stat(PATH, &whole), 0);
    const rlim_t moments[] = {0, 20, (rlim_t)whole.st_size / 2, (rlim_t)whole.st_size - 1};
    for (size_t i = 0; i < COUNT_OF(moments); i++) {
        be_killed_while_saving(moments[i]);
        assert_restores(1);
    }
    assert_ok(save(2));
    assert_restores(2);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_last_whole_checkpoint_stays)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
