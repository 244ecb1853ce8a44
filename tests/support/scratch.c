#include "scratch.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[] = P_tmpdir "/minige-test-XXXXXX";

int enter_scratch(void **state) { return mkdtemp(folder) && chdir(folder) == 0 ? start_engine(state) : -1; }

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) { return remove(path); }

int leave_scratch(void **state) {
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0 ? stop_engine(state) : -1;
}

void write_bytes(const char *path, const void *data, size_t bytes) {
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, bytes, file), bytes);
    assert_int_equal(fclose(file), 0);
}

void write_text(const char *path, const char *text) { write_bytes(path, text, strlen(text)); }

size_t read_bytes(const char *path, char *out_data, size_t capacity) {
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    size_t bytes = fread(out_data, 1, capacity - 1, file);
    out_data[bytes] = '\0';
    assert_int_equal(fclose(file), 0);
    return bytes;
}

GETensor *float_vector(const float *values, size_t count) {
    return GETensorCreate(&GE_DESC(GE_DT_FLOAT, (int64_t)count), values, count * sizeof *values);
}

void assert_same_and_destroy(GETensor *got, GETensor *want) {
    assert_ok(got && want ? GETensorAllClose(got, want, 0, 0, NULL) : GE_FAILED);
    assert_int_equal(GETensorGetTensorDesc(got)->dtype, GETensorGetTensorDesc(want)->dtype);
    assert_memory_equal(GETensorGetData(got), GETensorGetData(want), GETensorGetSize(want));
    GETensorDestroy(got);
    GETensorDestroy(want);
}
