#include "scratch.h"

#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void set_variable(GESession *session, const char *name, GETensor *value) {
    assert_ok(GESessionSetVariables(session, &name, &value, 1));
    GETensorDestroy(value);
}

static GETensor *get_variable(GESession *session, const char *name) {
    GETensor *value = NULL;
    assert_ok(GESessionGetVariables(session, &name, &value, 1));
    return value;
}

static void write_checkpoint(const char *header, const void *data, size_t bytes) {
    FILE *file = fopen("a.safetensors", "we");
    fwrite(&(uint64_t){strlen(header)}, sizeof(uint64_t), 1, file);
    fputs(header, file);
    fwrite(data, 1, bytes, file);
    assert_int_equal(fclose(file), 0);
}

static void variables_and_formats_survive(void **state) {
    const char *const names[] = {"a \"quoted\"\n\\ name", "b/\xc3\xa9", "empty", "scalar"};
    GETensorDesc descs[] = {GE_DESC(GE_DT_UINT8, 3), GE_DESC(GE_DT_BF16, 1, 2, 1, 3), GE_DESC(GE_DT_FLOAT, 0, 4),
                            GE_DESC(GE_DT_INT64)};
    descs[1].format = GE_FORMAT_HWCN;
    GESession *saved = GESessionCreate(NULL), *restored = GESessionCreate(NULL);
    assert_ok(GESessionSaveVariables(saved, "a.safetensors"));
    assert_ok(GESessionRestoreVariables(restored, "a.safetensors"));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        GETensor *value = GETensorCreate(&descs[i], NULL, 0);
        for (size_t byte = 0; byte < GETensorGetSize(value); byte++)
            ((char *)GETensorGetData(value))[byte] = (char)(i + byte);
        set_variable(saved, names[i], value);
    }
    assert_ok(GESessionSaveVariables(saved, "a.safetensors"));
    assert_ok(GESessionRestoreVariables(restored, "a.safetensors"));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        GETensor *value = get_variable(restored, names[i]);
        assert_int_equal(GETensorGetTensorDesc(value)->format, descs[i].format);
        assert_same_and_destroy(value, get_variable(saved, names[i]));
    }
    GESessionDestroy(saved);
    GESessionDestroy(restored);
}

#define ENTRY(name, dtype, shape, offsets)                                                                             \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"
#define AFTER_A(entry) "{" ENTRY("a", "F32", "[1]", "[0,4]") "," entry "}"

static void a_bad_file_changes_no_variable(void **state) {
    static const char *const rows[][2] = {
        {AFTER_A(ENTRY("b", "F32", "[2]", "[4,12]")), "header describes"},
        {AFTER_A(ENTRY("b", "F32", "[1]", "[0,4]")), "expected tensor"},
        {AFTER_A(ENTRY("c", "F32", "[2]", "[4,8]")), "takes 8 bytes"},
        {AFTER_A(ENTRY("b", "I32", "[1]", "[4,8]")), "variable 'b' is float32 [1], but the file has int32 [1]"},
        {AFTER_A(ENTRY("b", "F8_E5M2", "[4]", "[4,8]")), "F8_E5M2"},
        {AFTER_A(ENTRY("b", "F32", "[1.5]", "[4,8]")), "whole numbers"},
        {AFTER_A(ENTRY("b", "F32", "[1]", "[8,4]")), "a start and an end"},
        {AFTER_A(ENTRY("a", "F32", "[1]", "[4,8]")), "two tensors"},
        {AFTER_A("\"b\":3"), "no dtype"},
        {"[]", "not a JSON object"},
    };
    GESession *session = GESessionCreate(NULL);
    set_variable(session, "a", FLOATS(1));
    set_variable(session, "b", FLOATS(2));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        write_checkpoint(rows[i][0], (float[]){8, 9}, 8);
        assert_fails(GESessionRestoreVariables(session, "a.safetensors"), rows[i][1]);
    }
    char bytes[256];
    write_checkpoint(AFTER_A(ENTRY("b", "F32", "[1]", "[4,8]")), (float[]){8, 9}, 8);
    for (size_t size = read_bytes("a.safetensors", bytes, sizeof bytes); size-- > 0;) {
        write_bytes("short.safetensors", bytes, size);
        assert_fails(GESessionRestoreVariables(session, "short.safetensors"), "short.safetensors");
    }
    assert_same_and_destroy(get_variable(session, "a"), FLOATS(1));
    assert_ok(GESessionRestoreVariables(session, "a.safetensors"));
    assert_same_and_destroy(get_variable(session, "b"), FLOATS(9));
    GESessionDestroy(session);
}

static void die(int signal_number) { _exit(2); }

/* Saves in a child whose files cannot grow past 1000 bytes. Gives 1 if the save failed, 2 if the child died in it. */
static int save_with_little_room(GESession *session, void (*when_full)(int)) {
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, when_full);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000});
        _exit(GESessionSaveVariables(session, "a.safetensors") != GE_SUCCESS);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

static void a_full_disk_or_a_crash_leaves_the_old_file(void **state) {
    GESession *session = GESessionCreate(NULL);
    set_variable(session, "a", FLOATS(1));
    assert_ok(GESessionSaveVariables(session, "a.safetensors"));
    set_variable(session, "a", FLOATS(2));
    set_variable(session, "large", GETensorCreate(&GE_DESC(GE_DT_FLOAT, 10000), NULL, 0));

    assert_int_equal(save_with_little_room(session, SIG_IGN), 1);
    assert_int_equal(glob(".*.tmp", 0, NULL, &(glob_t){0}), GLOB_NOMATCH);
    assert_int_equal(save_with_little_room(session, die), 2);
    assert_ok(GESessionRestoreVariables(session, "a.safetensors"));
    assert_same_and_destroy(get_variable(session, "a"), FLOATS(1));
    GESessionDestroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_and_formats_survive),
        cmocka_unit_test(a_bad_file_changes_no_variable),
        cmocka_unit_test(a_full_disk_or_a_crash_leaves_the_old_file),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
