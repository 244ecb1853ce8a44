/* Every built-in operator passes GECheckOp. Usage: test_check_builtins PART PARTS AIPP_CONFIG */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

enum { CASES = 24 };

static size_t part, parts;
static char aipp_example[4096];

static void built_in_operators_pass(void **state) {
    static const char *types[2048];
    size_t count = GEGetOpsTypeList(types, COUNT_OF(types)), passed = 0, failed = 0;
    assert_true(count <= COUNT_OF(types));
    for (size_t i = part; i < count; i += parts) {
        GEOpCheck check = GE_OP_CHECK(types[i], .cases = CASES, .seed = i, .seconds = 300);
        if (!strcmp(types[i], "Aipp")) check.examples = aipp_example;
        GEStatus status = GECheckOp(&check, NULL);
        if (status == GE_UNSUPPORTED) continue; /* Data, If and their like */
        if (status) print_error("%s\n", GEGetErrorMsg());
        passed += status == GE_SUCCESS;
        failed += status != GE_SUCCESS;
    }
    assert_int_equal(failed, 0);
    assert_true(passed > count / parts * 9 / 10);
}

int main(int argc, char **argv) {
    if (argc != 4) return 1;
    part = strtoul(argv[1], NULL, 10);
    parts = strtoul(argv[2], NULL, 10);
    snprintf(aipp_example, sizeof aipp_example, "uint8[n,6,8,3] in 0..256; aipp_config_path=\"%s\"", argv[3]);
    const struct CMUnitTest tests[] = {cmocka_unit_test(built_in_operators_pass)};
    return cmocka_run_group_tests(tests, start_engine, stop_engine);
}
