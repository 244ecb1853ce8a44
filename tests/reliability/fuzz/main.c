/* libFuzzer's entry points. The environment variable FUZZ_TARGET names the target. */
#include "target.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const Target *const *chosen = targets;

static void clean_up(void) { stop_onnx_tests(NULL); }

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    const char *name = getenv("FUZZ_TARGET");
    while (*chosen && !(name && !strcmp(name, (*chosen)->name))) chosen++;
    PROMISE(*chosen && !start_fuzzing(NULL));
    return atexit(clean_up);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run_target(*chosen, (Bytes){data, size});
    return 0;
}
