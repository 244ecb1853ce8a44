#include "scratch.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const GEDataType dtypes[] = {GE_DT_FLOAT,  GE_DT_FLOAT16, GE_DT_BF16,  GE_DT_DOUBLE, GE_DT_BOOL,
                                    GE_DT_INT8,   GE_DT_INT16,   GE_DT_INT32, GE_DT_INT64,  GE_DT_UINT8,
                                    GE_DT_UINT16, GE_DT_UINT32,  GE_DT_UINT64};

static GETensor *random_tensor(GEDataType dtype, GEShape shape) {
    Array array = array_new(dtype, shape);
    for (size_t i = 0; i < array.count; i++) array.values[i] = round_to_dtype(dtype, random_real(-100, 100));
    GETensor *tensor = array_to_tensor(&array, GE_FORMAT_ND);
    array_free(&array);
    return tensor;
}

static void write_npy(int version, const char *dict, const void *data, size_t bytes) {
    FILE *file = fopen("a.npy", "we");
    uint32_t length = (uint32_t)strlen(dict);
    fprintf(file, "\x93NUMPY%c%c", version, 0);
    fwrite(&length, version == 1 ? 2 : 4, 1, file);
    fputs(dict, file);
    fwrite(data, 1, bytes, file);
    assert_int_equal(fclose(file), 0);
}

static void every_dtype_and_shape_survives(void **state) {
    const GEShape shapes[] = {{0}, GE_SHAPE(5), GE_SHAPE(2, 0, 3), GE_SHAPE(3, 1, 40, 11)};
    const char *const paths[] = {"a.npy", "a.t", "a.BIN"};
    for (size_t i = 0; i < COUNT_OF(dtypes) * COUNT_OF(shapes) * COUNT_OF(paths); i++) {
        size_t path = i % COUNT_OF(paths), rest = i / COUNT_OF(paths);
        GETensor *tensor = random_tensor(dtypes[rest / COUNT_OF(shapes)], shapes[rest % COUNT_OF(shapes)]);
        assert_ok(GETensorSaveToFile(tensor, paths[path]));
        assert_same_and_destroy(GETensorLoadFromFile(paths[path], path ? GETensorGetTensorDesc(tensor) : NULL), tensor);
    }
}

static void files_have_the_documented_bytes(void **state) {
    char bytes[256];
    GETensor *tensor = FLOATS(1, 2);
    assert_ok(GETensorSaveToFile(tensor, "a.t"));
    assert_int_equal(read_bytes("a.t", bytes, sizeof bytes), 16);
    assert_memory_equal(bytes, "\1\0\0\0\2\0\0\0\0\0\x80\x3f\0\0\0\x40", 16);
    assert_ok(GETensorSaveToFile(tensor, "a.npy"));
    assert_int_equal(read_bytes("a.npy", bytes, sizeof bytes), 128 + 8);
    const char header[] = "\x93NUMPY\1\0\x76\0{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }  ";
    assert_memory_equal(bytes, header, sizeof header - 1);
    assert_int_equal(bytes[127], '\n');
    assert_same_and_destroy(GETensorLoadFromFile("a.t", NULL), tensor);
}

static void npy_in_any_version_order_and_byte_order(void **state) {
    static const struct {
        GEDataType dtype;
        const char *code;
    } types[] = {{GE_DT_UINT8, "u1"}, {GE_DT_INT16, "i2"}, {GE_DT_FLOAT, "f4"}, {GE_DT_DOUBLE, "f8"}};
    for (int round = 0; round < 60; round++) {
        GEShape shape = {(int)random_integer(0, 4)}, reversed = shape;
        char dims[64] = "", dict[160];
        for (int axis = 0; axis < shape.rank; axis++) {
            reversed.dims[shape.rank - 1 - axis] = shape.dims[axis] = random_integer(1, shape.rank < 3 ? 70 : 6);
            snprintf(dims + strlen(dims), sizeof dims - strlen(dims), "%d, ", (int)shape.dims[axis]);
        }
        GETensor *want = random_tensor(types[round % 4].dtype, shape), *stored = GETensorClone(want);
        size_t size = (size_t)GEGetSizeByDataType(types[round % 4].dtype);
        bool is_big = random_integer(0, 1);
        char *to = GETensorGetData(stored), *from = GETensorGetData(want);
        for (size_t i = 0; i < GETensorGetSize(want); i++) {
            int64_t index[GE_MAX_RANK], backwards[GE_MAX_RANK];
            unravel(&shape, i / size, index);
            for (int axis = 0; axis < shape.rank; axis++) backwards[axis] = index[shape.rank - 1 - axis];
            to[ravel(&reversed, backwards) * size + (is_big ? size - 1 - i % size : i % size)] = from[i];
        }
        snprintf(dict, sizeof dict, "{\"shape\":(%s), 'fortran_order' : True,'descr':'%c%s'}\n", dims, "<>"[is_big],
                 types[round % 4].code);
        write_npy(1 + round % 3, dict, to, GETensorGetSize(stored));
        assert_same_and_destroy(GETensorLoadFromFile("a.npy", NULL), want);
        GETensorDestroy(stored);
    }
}

static void bad_npy_headers_are_refused(void **state) {
    static const char *const rows[][2] = {
        {"{'descr': '<c8', 'fortran_order': False, 'shape': (1,)}", "'<c8'"},
        {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (2,)}", "records"},
        {"{'descr': '<f4', 'shape': (2,)}", "no 'fortran_order'"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (3,)}", "takes 12 bytes, but the file holds 8"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (1,)}", "takes 4 bytes, but the file holds 8"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (-2,)}", "a dim"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (1 2)}", "',' or ')'"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (4611686018427387906, 4)}", "a.npy"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,2)}", "more than 16"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        write_npy(1, rows[i][0], (float[]){1, 2}, 8);
        assert_refused(GETensorLoadFromFile("a.npy", NULL), rows[i][1]);
    }
}

static void short_or_unexpected_files_are_refused(void **state) {
    GETensor *tensor = FLOATS(1, 2, 3);
    const char *const paths[] = {"a.npy", "a.t", "a.bin"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        char bytes[256];
        assert_ok(GETensorSaveToFile(tensor, paths[i]));
        assert_refused(GETensorLoadFromFile(paths[i], &GE_DESC(GE_DT_FLOAT, 4)), "float32 [4]");
        for (size_t size = read_bytes(paths[i], bytes, sizeof bytes); size-- > 0;) {
            write_bytes(paths[i], bytes, size);
            assert_refused(GETensorLoadFromFile(paths[i], GETensorGetTensorDesc(tensor)), paths[i]);
        }
    }
    assert_refused(GETensorLoadFromFile("a.bin", NULL), "needs a desc");
    assert_refused(GETensorLoadFromFile("missing.npy", NULL), "missing.npy");
    assert_refused(GETensorLoadFromFile("a.txt", NULL), ".npy, .t or .bin");
    assert_fails(GETensorSaveToFile(tensor, "a.npz"), ".npy, .t, .bin or .data");
    assert_fails(GETensorSaveToFile(tensor, "missing/a.npy"), "missing/a.npy");
    GETensorDestroy(tensor);
}

static void a_raw_file_supplies_one_dim_and_clean_bools(void **state) {
    write_bytes("flags.raw", "\0\1\2\xff\0\7", 6);
    assert_same_and_destroy(GETensorLoadFromRawFile("flags.raw", &GE_DESC(GE_DT_BOOL, -1, 3)),
                            GETensorCreate(&GE_DESC(GE_DT_BOOL, 2, 3), "\0\1\1\1\0\1", 6));
    assert_refused(GETensorLoadFromRawFile("flags.raw", &GE_DESC(GE_DT_BOOL, -1, 4)), "one shape");
    assert_refused(GETensorLoadFromRawFile("flags.raw", &GE_DESC(GE_DT_BOOL, -1, -1)), "one shape");
}

static void saving_keeps_links_and_permissions(void **state) {
    write_text("private.npy", "old");
    assert_int_equal(chmod("private.npy", 0600) | symlink("private.npy", "link.npy"), 0);
    GETensor *tensor = FLOATS(4);
    assert_ok(GETensorSaveToFile(tensor, "link.npy"));
    struct stat info;
    assert_int_equal(stat("private.npy", &info), 0);
    assert_int_equal(info.st_mode & 0777, 0600);
    assert_same_and_destroy(GETensorLoadFromFile("private.npy", NULL), tensor);
}

static void assert_prints(GETensorDesc desc, const void *data, const char *want) {
    char text[256];
    GETensor *tensor = GETensorWrap(&desc, (void *)data, sizeof text, NULL, NULL);
    assert_ok(GETensorSaveToFile(tensor, "a.data"));
    read_bytes("a.data", text, sizeof text);
    assert_string_equal(text, want);
    GETensorDestroy(tensor);
}

static void printing(void **state) {
    assert_prints(GE_DESC(GE_DT_FLOAT, 2, 3), (float[]){1, 0.1f, -0.0f, -NAN, -INFINITY, 16777216},
                  "tensor shape: 2,3\ntensor data: 1, 0.1, -0, nan, -inf, 16777216\n");
    assert_prints(GE_DESC(GE_DT_DOUBLE), (double[]){0.1 + 0.2},
                  "tensor shape: scalar\ntensor data: 0.30000000000000004\n");
    assert_prints(GE_DESC(GE_DT_UINT64, 1), (uint64_t[]){UINT64_MAX},
                  "tensor shape: 1\ntensor data: 18446744073709551615\n");
    assert_prints(GE_DESC(GE_DT_INT8, 2), (int8_t[]){-128, 65}, "tensor shape: 2\ntensor data: -128, 65\n");
    assert_prints(GE_DESC(GE_DT_FLOAT16, 1), (uint16_t[]){0x3E00}, "tensor shape: 1\ntensor data: 1.5\n");
    assert_prints(GE_DESC(GE_DT_BOOL, 0), "", "tensor shape: 0\ntensor data: \n");

    GETensor *tensor = FLOATS(1);
    FILE *read_only = fopen("a.data", "re");
    assert_fails(GETensorPrint(tensor, read_only), "cannot print");
    fclose(read_only);
    GETensorDestroy(tensor);
}

/* `failure` is NULL if the two must be close. */
static GETensorDifference compare(GETensor *actual, GETensor *expected, double rtol, double atol, const char *failure) {
    GETensorDifference difference;
    GEStatus status = GETensorAllClose(actual, expected, rtol, atol, &difference);
    failure ? assert_fails(status, failure) : assert_ok(status);
    GETensorDestroy(actual);
    GETensorDestroy(expected);
    return difference;
}

static void comparing(void **state) {
    compare(FLOATS(NAN, INFINITY, 101, -0.0f), FLOATS(NAN, INFINITY, 100, 0), 0.011, 0, NULL);
    compare(FLOATS(1, NAN), FLOATS(9, 1), 1, INFINITY, "at [1]: expected 1, got nan");
    compare(FLOATS(1), FLOATS(NAN), 1, 1, "expected nan, got 1");
    compare(FLOATS(1), FLOATS(INFINITY), 1, 1, "expected inf, got 1");
    compare(FLOATS(1), FLOATS(1, 1), 1, 1, "expected shape [2], got [1]");
    compare(FLOATS(1), FLOATS(2), NAN, 0, "rtol");
    compare(GETensorCreate(&GE_DESC(GE_DT_INT64), &(int64_t){INT64_MAX}, 8),
            GETensorCreate(&GE_DESC(GE_DT_UINT64), &(uint64_t){INT64_MAX - 1}, 8), 0, 0, "got 9223372036854775807");

    /* The largest error is within its tolerance, so it is not the worst. */
    GETensorDifference difference = compare(FLOATS(1050, 2, 4), FLOATS(1000, 1, 1), 0.1, 0, "2 of 3 elements");
    assert_int_equal(difference.worst_index, 2);
    assert_true(difference.actual == 4 && difference.expected == 1 && difference.max_abs_error == 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dtype_and_shape_survives),
        cmocka_unit_test(files_have_the_documented_bytes),
        cmocka_unit_test(npy_in_any_version_order_and_byte_order),
        cmocka_unit_test(bad_npy_headers_are_refused),
        cmocka_unit_test(short_or_unexpected_files_are_refused),
        cmocka_unit_test(a_raw_file_supplies_one_dim_and_clean_bools),
        cmocka_unit_test(saving_keeps_links_and_permissions),
        cmocka_unit_test(printing),
        cmocka_unit_test(comparing),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
