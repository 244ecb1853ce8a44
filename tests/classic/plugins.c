#include "scratch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char **libraries; /* they answer 1 and 2, and the third is broken */
static char warning[256];

static void keep_warning(GELogLevel level, const char *message, void *user) {
    snprintf(warning, sizeof warning, "%s", message);
}

static GEStatus restart(const char *key, const char *paths) {
    assert_ok(GEFinalize());
    return GEInitialize((GEOption[]){{key, paths}, {0}});
}

static void a_missing_path_only_warns(void **state) {
    GESetLogLevel(GE_LOG_WARNING);
    GESetLogCallback(keep_warning, NULL);
    assert_ok(restart("ge.soLoadPath", "::missing/libfoo.so:"));
    GESetLogCallback(NULL, NULL);
    assert_non_null(strstr(warning, "missing/libfoo.so"));
}

static void a_library_that_cannot_load_or_register_is_an_error(void **state) {
    write_text("text.so", "not a library");
    assert_fails(restart("ge.opsProtoLibPath", "text.so"), "cannot load the plugin './text.so'");
    for (int attempt = 0; attempt < 2; attempt++) assert_fails(restart("ge.soLoadPath", libraries[2]), "Complex");
    assert_null(GESessionCreate(NULL));
}

static void the_first_path_wins(void **state) {
    assert_ok(GERegisterOp(&(GEOpDef)GE_OP_DEF("Answer", .inputs = "x", .outputs = "y")));
    assert_int_equal(mkdir("one", 0700) | mkdir("two", 0700), 0);
    assert_int_equal(symlink(libraries[0], "one/a.so") | symlink(libraries[1], "two/a.so"), 0);
    write_text("one/notes.txt", "not a library");
    setenv("ASCEND_CUSTOM_OPP_PATH", "two:one", 1);
    assert_ok(restart("ge.soLoadPath", libraries[0]));
    unsetenv("ASCEND_CUSTOM_OPP_PATH");

    GEGraph *graph = GEGraphCreate("answer");
    GEOperator *data = GEGraphAddData(graph, "x", NULL),
               *answer = GEGraphAddNode(graph, "Answer", NULL, &data, 1, NULL);
    GEGraphSetOutputs(graph, &answer, 1);
    GESession *session = GESessionCreate(NULL);
    GETensor *x = FLOATS(0), *y = NULL;
    assert_ok(GESessionAddGraph(session, 0, graph, NULL));
    assert_ok(GESessionRunGraph(session, 0, &x, 1, &y, 1));
    assert_same_and_destroy(y, FLOATS(2));
    GETensorDestroy(x);
    GEGraphDestroy(graph);
    GESessionDestroy(session);
}

int main(int argc, char **argv) {
    libraries = argv + 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_path_only_warns),
        cmocka_unit_test(a_library_that_cannot_load_or_register_is_an_error),
        cmocka_unit_test(the_first_path_wins),
    };
    return argc == 4 ? cmocka_run_group_tests(tests, enter_scratch, leave_scratch) : EXIT_FAILURE;
}
