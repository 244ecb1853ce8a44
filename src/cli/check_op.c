/* minige check-op */
#include "command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void print_fault(void) {
    char *message = checked(strdup(GEGetErrorMsg())), *rest = NULL;
    const char *prefix = "FAIL  ";
    for (char *line = strtok_r(message, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest), prefix = "      ") {
        fputs(prefix, stdout);
        print_text(line, stdout);
        putchar('\n');
    }
    free(message);
}

static void print_pass(const char *type, const GEOpCheckResult *result) {
    printf("PASS  %s: %zu cases, %s", type, result->case_count,
           result->has_reference ? "equal to the reference" : "no reference");
    for (size_t i = 0; i < result->tiling_key_count; i++)
        printf("%s%" PRIu64, i ? ", " : "; tiling keys ", result->tiling_keys[i]);
    printf("; up to %zu block%s", result->most_blocks, result->most_blocks == 1 ? "" : "s");
    if (result->refused_count) printf("; it refused %zu more with an error", result->refused_count);
    putchar('\n');
}

static int check_op(const Arguments *arguments) {
    GEOpCheck request = GE_OP_CHECK(arguments->operand, .examples = flag_text(arguments, FLAG_EXAMPLES),
                                    .cases = flag_whole_number(arguments, FLAG_CASES, 1),
                                    .seed = flag_whole_number(arguments, FLAG_SEED, 0));
    GEOpCheckResult result;
    check(GEInitialize(arguments->options));
    GEStatus status = GECheckOp(&request, &result);
    if (result.fault) {
        print_fault();
    } else {
        check(status);
        print_pass(request.type, &result);
    }
    check(GEFinalize());
    return result.fault ? EXIT_MISMATCH : EXIT_SUCCESS;
}

const Command check_op_command = {"check-op",
                                  "Try an operator on many shapes, dtypes and platforms, and explain its faults.",
                                  "TYPE", TAKES(EXAMPLES) | TAKES(CASES) | TAKES(SEED), check_op};
