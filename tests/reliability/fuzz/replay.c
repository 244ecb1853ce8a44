/* Runs every fuzz target on its seeds and on its past findings, without libFuzzer.
 * Usage: test_replay FINDINGS [CORPUS]. With CORPUS, an absolute path, it writes the seeds there instead. */
#include "target.h"

#include <glob.h>
#include <sys/stat.h>

enum { LONGEST_INPUT = 1 << 16 };

static const char *findings, *corpus;
static const Target *const *target;
static size_t count;

static void run_seed(Bytes seed) {
    run_target(*target, seed);
    count++;
}

static void seeds_keep_the_promises(void **state) {
    for (target = targets; *target; target++) {
        count = 0;
        (*target)->make_seeds(run_seed);
        print_message("%s: %zu seeds\n", (*target)->name, count);
        assert_true(count > 0);
    }
}

static void replay_file(const char *path) {
    static uint8_t data[LONGEST_INPUT];
    print_message("%s\n", path);
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    size_t size = fread(data, 1, sizeof data, file);
    fclose(file);
    run_target(*target, (Bytes){data, size});
}

static void findings_stay_fixed(void **state) {
    for (target = targets; *target; target++) {
        glob_t files = {0};
        glob(formatted("%s/%s/*", findings, (*target)->name), 0, NULL, &files);
        for (size_t i = 0; i < files.gl_pathc; i++) replay_file(files.gl_pathv[i]);
        globfree(&files);
    }
}

static void write_seed(Bytes seed) { write_file(formatted("%s/%s/seed%zu", corpus, (*target)->name, count++), seed); }

static void write_seeds(void **state) {
    for (target = targets; *target; target++) {
        mkdir(formatted("%s/%s", corpus, (*target)->name), ACCESSPERMS);
        (*target)->make_seeds(write_seed);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    findings = argv[1];
    corpus = argv[2];
    const struct CMUnitTest writing[] = {cmocka_unit_test(write_seeds)};
    const struct CMUnitTest tests[] = {cmocka_unit_test(seeds_keep_the_promises),
                                       cmocka_unit_test(findings_stay_fixed)};
    return corpus ? cmocka_run_group_tests(writing, start_fuzzing, stop_onnx_tests)
                  : cmocka_run_group_tests(tests, start_fuzzing, stop_onnx_tests);
}
