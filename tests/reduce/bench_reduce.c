/* Reductions, row kernels, scans and top-k, with long and short axes. Neg shows what the memory allows. */
#include "bench.h"

#define FLOATS(...) GE_DESC(GE_DT_FLOAT, __VA_ARGS__)

int main(int argc, char **argv) {
    const GEAttr *last_axis = GE_ATTRS(GE_INT("begin_norm_axis", -1));
    const Timing rows[] = {
        {"Neg", FLOATS(1024, 1024)},
        {"ReduceSum", FLOATS(8, 16), GE_SHAPE(1)},
        {"ReduceSum", FLOATS(1024, 1024), GE_SHAPE(0, 1)},
        {"ReduceSum", FLOATS(1024, 1024), GE_SHAPE(0)},
        {"ReduceSum", FLOATS(1024, 1024), GE_SHAPE(1)},
        {"ReduceSum", FLOATS(300000, 3), GE_SHAPE(0)},
        {"ReduceSum", FLOATS(300000, 3), GE_SHAPE(1)},
        {"ReduceMean", FLOATS(8, 64, 32, 32), GE_SHAPE(0, 2, 3)},
        {"ReduceMax", FLOATS(1024, 1024), GE_SHAPE(1)},
        {"ReduceMax", GE_DESC(GE_DT_DOUBLE, 1024, 1024), GE_SHAPE(1)},
        {"ReduceMax", GE_DESC(GE_DT_INT8, 1024, 1024), GE_SHAPE(1)},
        {"ReduceMean", GE_DESC(GE_DT_UINT8, 2048, 2048), GE_SHAPE(1)},
        {"ReduceSum", GE_DESC(GE_DT_FLOAT16, 4096, 4096), GE_SHAPE(0)},
        {"ReduceSum", GE_DESC(GE_DT_FLOAT16, 4096, 4096), GE_SHAPE(1)},
        {"ArgMaxV2", FLOATS(1024, 1024), GE_SHAPE(1)},
        {"ArgMaxV2", FLOATS(21, 65536), GE_SHAPE(0)},
        {"Cumsum", FLOATS(1024, 1024), GE_SHAPE(0)},
        {"Cumsum", FLOATS(1024, 1024), GE_SHAPE(1)},
        {"TopKV2", FLOATS(1, 50257), GE_SHAPE(50)},
        {"TopKV2", FLOATS(4096, 64), GE_SHAPE(8)},
        {"TopKV2", FLOATS(16, 4096), GE_SHAPE(4096)},
        {"SoftmaxV2", FLOATS(1, 10)},
        {"SoftmaxV2", FLOATS(4096, 256)},
        {"SoftmaxV2", FLOATS(50000, 19)},
        {"SoftmaxV2", FLOATS(300000, 3)},
        {"SoftmaxV2", FLOATS(21, 16384), .attrs = GE_ATTRS(GE_INTS("axes", 0))},
        {"LogSoftmaxV2", FLOATS(1024, 1000)},
        {"LayerNorm", FLOATS(1024, 768), .attrs = last_axis, {GE_SHAPE(768), GE_SHAPE(768)}},
        {"LayerNorm", FLOATS(50000, 17), .attrs = last_axis, {GE_SHAPE(17), GE_SHAPE(17)}},
        {"RmsNorm", FLOATS(256, 4096), .others = {GE_SHAPE(4096)}},
        {"InstanceNorm", FLOATS(1, 64, 128, 128), .others = {GE_SHAPE(64), GE_SHAPE(64)}},
        {"BatchNorm", FLOATS(8, 32, 32, 128), .others = {GE_SHAPE(128), GE_SHAPE(128)}},
    };
    print_timings(rows, sizeof rows / sizeof *rows, argc, argv);
    return 0;
}
