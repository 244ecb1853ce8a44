/* The readers of tensor files, checkpoints, AIPP configs and options. */
#include "target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Deleting first spares the flush with which file systems protect a file that is rewritten. */
static const char *fresh_file(const char *path, Bytes content) {
    unlink(path);
    return write_file(path, content);
}

static void emit_file(const char *path, SeedSink sink) {
    uint8_t data[4096];
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    size_t size = fread(data, 1, sizeof data, file);
    fclose(file);
    sink((Bytes){data, size});
}

/* ---- Tensor files: what is read must survive being written and read again ---- */

enum { SAMPLES = 4 };

static GETensor *sample_tensor(size_t index) {
    const GETensorDesc descs[SAMPLES] = {GE_DESC(GE_DT_FLOAT), GE_DESC(GE_DT_FLOAT, 2, 3, 2), GE_DESC(GE_DT_BOOL, 0, 4),
                                         GE_DESC(GE_DT_INT16, 5)};
    return GETensorCreate(&descs[index], NULL, 0);
}

static void read_tensor_file(const char *path, Bytes input) {
    GETensor *tensor = GETensorLoadFromFile(fresh_file(path, input), NULL);
    if (!tensor) return;
    unlink(path);
    PROMISE(GETensorGetSize(tensor) <= input.size && !GETensorSaveToFile(tensor, path));
    GETensor *again = GETensorLoadFromFile(path, NULL);
    PROMISE(again && !GETensorAllClose(again, tensor, 0, 0, NULL));
    GETensorDestroy(again);
    GETensorDestroy(tensor);
}

static void make_tensor_files(const char *path, SeedSink sink) {
    for (size_t i = 0; i < SAMPLES; i++) {
        GETensor *tensor = sample_tensor(i);
        assert_ok(GETensorSaveToFile(tensor, path));
        GETensorDestroy(tensor);
        emit_file(path, sink);
    }
}

static void read_npy(Bytes input) { read_tensor_file("x.npy", input); }
static void read_t(Bytes input) { read_tensor_file("x.t", input); }
static void make_t(SeedSink sink) { make_tensor_files("x.t", sink); }

static void make_npy(SeedSink sink) {
    make_tensor_files("x.npy", sink);
    sink(TEXT("\x93NUMPY\1\0\x39\0{'descr': '>i2', 'fortran_order': True, 'shape': (2,2,2)}0123456789abcdef"));
}

const Target npy_target = {"npy", read_npy, make_npy}, t_target = {"t", read_t, make_t};

/* ---- Checkpoints: a failure changes no variable ---- */

static void read_checkpoint(Bytes input) {
    GESession *session = GESessionCreate(NULL);
    const char *name = "a";
    GETensor *before = GETensorCreate(&GE_DESC(GE_DT_FLOAT), &(float){7}, sizeof(float)), *after = NULL;
    PROMISE(!GESessionSetVariables(session, &name, &before, 1));
    GEStatus status = GESessionRestoreVariables(session, fresh_file("x.safetensors", input));
    PROMISE(!GESessionGetVariables(session, &name, &after, 1));
    PROMISE(!status || !GETensorAllClose(after, before, 0, 0, NULL));
    GETensorDestroy(before);
    GETensorDestroy(after);
    GESessionDestroy(session);
}

static void make_checkpoints(SeedSink sink) {
    GESession *session = GESessionCreate(NULL);
    for (size_t i = 0; i < SAMPLES; i++) {
        GETensor *tensor = sample_tensor(i);
        assert_ok(GESessionSetVariables(session, &(const char *[]){"a", "b", "c", "d"}[i], &tensor, 1));
        GETensorDestroy(tensor);
        assert_ok(GESessionSaveVariables(session, "seed.safetensors"));
        emit_file("seed.safetensors", sink);
    }
    GESessionDestroy(session);
}

const Target safetensors_target = {"safetensors", read_checkpoint, make_checkpoints};

/* ---- AIPP ---- */

static GEGraph *image_graph(void) {
    GEGraph *graph = GEGraphCreate("image");
    GEOperator *image = GEGraphAddData(graph, "image", &GE_DESC(GE_DT_FLOAT, 1, 3, 4, 6));
    GEOperator *relu = GEGraphAddNode(graph, "Relu", NULL, &image, 1, NULL);
    GEGraphSetOutputs(graph, &relu, 1);
    return graph;
}

static void read_aipp_config(Bytes input) {
    GEOption options[] = {{"ge.insertOpFile", fresh_file("x.cfg", input)}, {0}};
    GESession *session = GESessionCreate(NULL);
    GEGraph *graph = image_graph();
    GEStatus status = GESessionAddGraph(session, 0, graph, options);
    /* Flat bytes for a source of 4 x 6 or 8 x 12 pixels, in each format. */
    static const int64_t sizes[] = {24, 36, 72, 96, 144, 288, 384};
    for (size_t i = 0; !status && i < COUNT_OF(sizes); i++) {
        GETensor *image = GETensorCreate(&GE_DESC(GE_DT_UINT8, sizes[i]), NULL, 0), *result = NULL;
        GESessionRunGraph(session, 0, &image, 1, &result, 1);
        GETensorDestroy(image);
        GETensorDestroy(result);
    }
    GEGraphDestroy(graph);
    GESessionDestroy(session);
}

static void make_aipp_configs(SeedSink sink) {
    sink(TEXT("aipp_op { aipp_mode: static input_format: RGB888_U8 mean_chn_0: 124 min_chn_1: 0.5 # note\n"
              "var_reci_chn_2: 0.25 rbuv_swap_switch: true related_input_rank: 0 }"));
    sink(TEXT("aipp_op { aipp_mode: static input_format: YUV420SP_U8 csc_switch: true matrix_r0c1: -88 "
              "input_bias_0: 16 output_bias_1: 128 src_image_size_h: 8 src_image_size_w: 12 crop: true "
              "load_start_pos_h: 2 load_start_pos_w: 4 crop_size_h: 2 crop_size_w: 4 padding: true padding_value: 1 "
              "top_padding_size: 1 bottom_padding_size: 1 left_padding_size: 2 right_padding_size: 0 }"));
    sink(TEXT("aipp_op { aipp_mode: static input_format: XRGB8888_U8 ax_swap_switch: 1 related_input_name: \"image\" }"
              "aipp_op { aipp_mode: static input_format: YUV400_U8 }"));
}

const Target aipp_target = {"aipp", read_aipp_config, make_aipp_configs};

/* ---- Options: lines of KEY=VALUE, given to the importer and to a graph ---- */

static void read_options(Bytes input) {
    GEOption options[16] = {0};
    char text[1024], *rest = text;
    snprintf(text, sizeof text, "%.*s", (int)input.size, (const char *)input.data);
    for (size_t count = 0; rest && count + 1 < COUNT_OF(options);) {
        char *value = strsep(&rest, "\n"), *key = strsep(&value, "=");
        /* Paths stay inside the scratch folder. */
        if (!value || (!strchr(value, '/') && !strstr(value, ".."))) options[count++] = (GEOption){key, value};
    }
    exercise_graph(GEGraphParseOnnxFromMem(sum_model.data, sum_model.size, options), NULL, false);
    exercise_graph(parse(sum_model), options, false);
}

static void make_options(SeedSink sink) {
    sink(TEXT("minige.threads=2\nminige.isa=avx2\nminige.planCacheSize=4\nge.oo.level=O1"));
    sink(TEXT("ge.oo.constantFolding=false\nge.exec.disableReuseMemory=1\nge.graphRunMode=1\ndevice_id=0,2"));
    sink(TEXT("ge.optimizationSwitch=a:on;b:off\nge.exec.rankId=0"));
    sink(TEXT("ge.inputShape=x:2,-1;y:3"));
}

const Target options_target = {"options", read_options, make_options};
