/* Times the ES builder, tensor files, checkpoints and AIPP. Its files go in the current folder. */
#include "timing.h"

#include <ge/es.h>
#include <stdlib.h>

enum { NODES = 100000, SIDE = 4096 };
static const double budget = 0.3;

static void build_chain(void *unused) {
    EsCGraphBuilder *builder = EsCreateGraphBuilder(NULL);
    EsCTensorHolder *x = EsCreateGraphInput(builder, 0), *y = x;
    for (int i = 0; i < NODES; i++) y = EsAdd(y, x);
    must(EsSetGraphOutput(y, 0));
    GEGraphDestroy(EsBuildGraphAndReset(builder));
    EsDestroyGraphBuilder(builder);
}

static void load(void *path) {
    GETensor *tensor = GETensorLoadFromFile(path, NULL);
    must(tensor ? GE_SUCCESS : GE_FAILED);
    GETensorDestroy(tensor);
}

static void compare(void *tensor) { must(GETensorAllClose(tensor, tensor, 1e-5, 1e-8, NULL)); }
static void restore(void *session) { must(GESessionRestoreVariables(session, "bench.safetensors")); }

static void report(const char *what, double seconds) { printf("%-44s %8.3f ms\n", what, seconds * 1e3); }

/* Rewrites the start of the header, which leaves the same bytes to be read another way. */
static void time_npy(const char *what, const char *header) {
    FILE *file = fopen("bench.npy", "r+e");
    must(file && fseek(file, 10, SEEK_SET) == 0 && fputs(header, file) >= 0 && fclose(file) == 0 ? GE_SUCCESS
                                                                                                 : GE_FAILED);
    report(what, time_calls(load, "bench.npy", budget));
}

static void time_files(void) {
    GETensor *tensor = random_tensor(&GE_DESC(GE_DT_FLOAT, SIDE, SIDE), -1, 1);
    must(GETensorSaveToFile(tensor, "bench.npy"));
    time_npy("read a 64 MB .npy", "{'descr': '<f4', 'fortran_order': False");
    time_npy("  big-endian", "{'descr': '>f4', 'fortran_order': False");
    time_npy("  Fortran order", "{'descr': '<f4', 'fortran_order':  True");
    report("allclose of 64 MB", time_calls(compare, tensor, budget));

    GESession *session = GESessionCreate(NULL);
    must(GESessionSetVariables(session, (const char *[]){"weights"}, &tensor, 1));
    must(GESessionSaveVariables(session, "bench.safetensors"));
    report("restore a 64 MB checkpoint", time_calls(restore, session, budget));
    GESessionDestroy(session);
    GETensorDestroy(tensor);
    remove("bench.npy");
    remove("bench.safetensors");
}

static void time_aipp(const char *what, const char *keys, GETensorDesc model, GETensorDesc fed) {
    FILE *file = fopen("bench.cfg", "we");
    must(file && fprintf(file, "aipp_op { aipp_mode: static %s }", keys) > 0 && fclose(file) == 0 ? GE_SUCCESS
                                                                                                  : GE_FAILED);
    GEGraph *graph = GEGraphCreate("aipp");
    GEOperator *data = GEGraphAddData(graph, "image", &model),
               *y = GEGraphAddNode(graph, "Identity", NULL, &data, 1, NULL);
    GEGraphSetOutputs(graph, &y, 1);
    GETensor *image = random_tensor(&fed, 0, 255);
    report(what, time_graph(graph, (GEOption[]){{"ge.insertOpFile", "bench.cfg"}, {0}}, &image, 1, budget));
    GETensorDestroy(image);
    GEGraphDestroy(graph);
    remove("bench.cfg");
}

int main(int argc, char **argv) {
    must(GEInitialize((GEOption[]){{"minige.isa", argc > 1 ? argv[1] : "avx512"}, {0}}));
    report("ES: build and destroy 100,000 nodes", time_calls(build_chain, NULL, budget));
    time_files();
    const char *rgb = "input_format: RGB888_U8", *nv12 = "input_format: YUV420SP_U8 csc_switch: true";
    GETensorDesc small = GE_DESC(GE_DT_UINT8, 1, 224, 224, 3);
    time_aipp("AIPP: 224 x 224 RGB to NCHW", rgb, GE_DESC(GE_DT_FLOAT, 1, 3, 224, 224), small);
    time_aipp("AIPP: 224 x 224 RGB to NHWC", rgb, GE_DESC(GE_DT_FLOAT, 1, 224, 224, 3), small);
    time_aipp("AIPP: 224 x 224 NV12 to NCHW", nv12, GE_DESC(GE_DT_FLOAT, 1, 3, 224, 224),
              GE_DESC(GE_DT_UINT8, 336, 224));
    time_aipp("AIPP: 1080 x 1920 NV12 to NCHW", nv12, GE_DESC(GE_DT_FLOAT, 1, 3, 1080, 1920),
              GE_DESC(GE_DT_UINT8, 1620, 1920));
    must(GEFinalize());
    return EXIT_SUCCESS;
}
