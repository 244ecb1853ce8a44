/* The `minige` command, whose path is this program's argument. */
#include "writer.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *command;

/* Runs the command, and looks for `text` in its stdout if it is to succeed, else in its stderr. */
static void check_command(int status, const char *text, const char *const *arguments) {
    static char output[1 << 18];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "stdout", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "stderr", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child;
    int result;
    assert_int_equal(posix_spawn(&child, command, &actions, NULL, (char *const *)arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(child, &result, 0), child);
    assert_true(WIFEXITED(result));

    read_bytes(WEXITSTATUS(result) ? "stderr" : "stdout", output, sizeof output);
    if (WEXITSTATUS(result) != status || !strstr(output, text))
        fail_msg("expected status %d and \"%s\", got %d and \"%s\"", status, text, WEXITSTATUS(result), output);
}
#define MINIGE(status, text, ...) check_command(status, text, (const char *const[]){"minige", __VA_ARGS__, NULL})

static void save(const char *path, float first, float second) {
    GETensor *tensor = FLOATS(first, second);
    assert_ok(GETensorSaveToFile(tensor, path));
    GETensorDestroy(tensor);
}

static int write_files(void **state) {
    if (enter_scratch(state)) return -1;
    write_file("sub.onnx",
               MODEL(INPUT("a", ONNX_FLOAT, GE_SHAPE(-1)), INPUT("b", ONNX_FLOAT, GE_SHAPE(-1)),
                     NODE("Sub", "a,b", "d"), NODE("Less", "a,b", "less\033"), outputs_named("d,less\033")));
    write_file("gather.onnx",
               MODEL(inputs_named("x"), INT_WEIGHT("i", 2), NODE("Gather", "x,i", "y"), outputs_named("y")));
    write_file("cut.onnx", (Bytes){MODEL(inputs_named("x")).data, 4});
    write_file("a.pb", float_tensor("", GE_SHAPE(2), FLOAT_DATA(5, 1)));
    write_file("cut.pb", tensor_head("", ONNX_FLOAT, GE_SHAPE(2)));
    save("b.npy", 2, 3);
    save("b.t", 2, 3);
    save("k=b.bin", 2, 3);
    save("d.npy", 3, -2);
    save("near.npy", 3.1f, -2);
    return 0;
}

static void inputs_go_by_position_or_name(void **state) {
    const char *summary = "output 0 'd': float32 [2]\n  3, -2\noutput 1 'less\\x1b': bool [2]\n  0, 1\n";
    MINIGE(0, summary, "run", "sub.onnx", "--input", "a.pb", "--input", "b.npy");
    MINIGE(0, summary, "run", "--input", "b=b.t", "--input", "a=a.pb", "sub.onnx", "--threads", "2");
    MINIGE(0, summary, "run", "sub.onnx", "--input", "k=b.bin", "--input", "a=a.pb", "--option", "minige.isa=baseline");
}

static void outputs_are_saved_and_compared(void **state) {
#define RUN "run", "sub.onnx", "--input", "a.pb", "--input", "b.npy"
    MINIGE(0, "", RUN, "--output-dir", "out/put", "--expect", "d.npy");
    MINIGE(0, "", RUN, "--expect", "less\033=out/put/output_1.npy", "--expect", "out/put/output_0.npy");
    MINIGE(1, "output 0 'd' does not match", RUN, "--expect", "near.npy");
    MINIGE(0, "", RUN, "--expect", "near.npy", "--atol", "0.2");
    MINIGE(2, "missing.npy", RUN, "--expect", "missing.npy");
    MINIGE(2, "a.pb/", RUN, "--output-dir", "a.pb/out");
}

static void what_it_cannot_take_gives_status_2(void **state) {
    MINIGE(2, "cut short", "run", "cut.onnx");
    MINIGE(2, "missing.onnx", "run", "missing.onnx");
    MINIGE(2, "input 1 'b' (float32 [-1]) is missing", "run", "sub.onnx", "--input", "a.pb");
    MINIGE(2, "has 2 inputs, but 3", RUN, "--input", "b.npy");
    MINIGE(2, "no input 'c'; it has: a, b", RUN, "--input", "c=b.npy");
    MINIGE(2, "twice", "run", "sub.onnx", "--input", "a=a.pb", "--input", "a=a.pb");
    MINIGE(2, "takes 8 bytes", "run", "gather.onnx", "--input", "cut.pb");
    MINIGE(2, "index", "run", "gather.onnx", "--input", "a.pb");
    MINIGE(2, "[3]", RUN, "--option", "ge.inputShape=a:3");
    MINIGE(2, "minige.threads", RUN, "--threads", "many");
    MINIGE(2, "KEY=VALUE", RUN, "--option", "fast");
    MINIGE(2, "--rtol", RUN, "--rtol", "-1");
    MINIGE(2, "does not take --seconds", RUN, "--seconds", "1");
    MINIGE(2, "--frobnicate", RUN, "--frobnicate");
    MINIGE(2, ".npy, .pb, .t or .bin", "run", "sub.onnx", "--input", "a.csv");
    MINIGE(2, "whole number from 1", "check-op", "Relu", "--cases", "2.5");
    MINIGE(2, "whole number from 1", "check-op", "Relu", "--cases", "0");
    MINIGE(2, "needs a MODEL", "run");
    MINIGE(2, "not a command", "walk");
}

static void options_apply_to_the_model_alone(void **state) {
    write_file("image.onnx",
               MODEL(INPUT("x", ONNX_FLOAT, GE_SHAPE(1, 1, 1, 2)), NODE("Neg", "x", "y"), outputs_named("y")));
    write_file("grey.PB", JOIN(tensor_head("", ONNX_UINT8, GE_SHAPE(2)), bytes_field(9, "\5\7", 2)));
    write_text("a.cfg", "aipp_op { aipp_mode: static input_format: YUV400_U8 mean_chn_0: 1 }");
    MINIGE(0, "-4, -6", "run", "image.onnx", "--input", "grey.PB", "--option", "ge.insertOpFile=a.cfg");
}

static void bench_makes_up_inputs(void **state) {
    MINIGE(0, "input 1 'b': float32 [1] (made up)\nfirst result:", "bench", "sub.onnx", "--input", "a.pb", "--seconds",
           "0");
    MINIGE(0, "median", "bench", "sub.onnx", "--option", "ge.inputShape=a:8;b:8", "--seconds", "0.05");
    MINIGE(2, "declares no shape", "bench", "gather.onnx");
}

static void help_version_and_operators(void **state) {
    MINIGE(0, "bench MODEL", "--help");
    MINIGE(0, "--output-dir DIR", "run", "--help");
    MINIGE(0, GEGetVersion(), "--version");
    MINIGE(0, "\nXlog1py ", "ops");
    MINIGE(0, "negative_slope: Float", "ops", "LeakyRelu");
    MINIGE(2, "LeakyRelu", "ops", "LeakyRelo");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_go_by_position_or_name),      cmocka_unit_test(outputs_are_saved_and_compared),
        cmocka_unit_test(what_it_cannot_take_gives_status_2), cmocka_unit_test(bench_makes_up_inputs),
        cmocka_unit_test(options_apply_to_the_model_alone),   cmocka_unit_test(help_version_and_operators),
    };
    command = argc == 2 ? realpath(argv[1], NULL) : NULL;
    int failures = command ? cmocka_run_group_tests(tests, write_files, stop_onnx_tests) : 1;
    free(command);
    return failures;
}
