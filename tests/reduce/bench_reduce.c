/* Reductions, row kernels, scans and top-k, with long and short axes. */
#include "../movement/bench.h"

#define WITH(...) .list = GE_SHAPE(__VA_ARGS__)

int main(int argc, char **argv) {
    const GEAttr *last_axis = GE_ATTRS(GE_INT("begin_norm_axis", -1));
    const Row rows[] = {
        {"sum small", "ReduceSum", {X(8, 16)}, WITH(1)},
        {"sum of all", "ReduceSum", {X(1024, 1024)}, WITH(0, 1)},
        {"sum of columns", "ReduceSum", {X(1024, 1024)}, WITH(0)},
        {"sum of rows", "ReduceSum", {X(1024, 1024)}, WITH(1)},
        {"sum of 3 columns", "ReduceSum", {X(300000, 3)}, WITH(0)},
        {"sum of rows of 3", "ReduceSum", {X(300000, 3)}, WITH(1)},
        {"sum of float16 columns", "ReduceSum", {OF(GE_DT_FLOAT16, 2048, 2048)}, WITH(0)},
        {"sum of float16 rows", "ReduceSum", {OF(GE_DT_FLOAT16, 2048, 2048)}, WITH(1)},
        {"mean of channels", "ReduceMean", {X(8, 64, 32, 32)}, WITH(0, 2, 3)},
        {"mean of uint8 rows", "ReduceMean", {OF(GE_DT_UINT8, 2048, 2048)}, WITH(1)},
        {"max of rows", "ReduceMax", {X(1024, 1024)}, WITH(1)},
        {"max of double rows", "ReduceMax", {OF(GE_DT_DOUBLE, 1024, 1024)}, WITH(1)},
        {"max of int8 rows", "ReduceMax", {OF(GE_DT_INT8, 1024, 1024)}, WITH(1)},
        {"argmax of rows", "ArgMaxV2", {X(1024, 1024)}, WITH(1)},
        {"argmax of float16 rows", "ArgMaxV2", {OF(GE_DT_FLOAT16, 1024, 1024)}, WITH(1)},
        {"argmax of 21 planes", "ArgMaxV2", {X(21, 65536)}, WITH(0)},
        {"cumsum down columns", "Cumsum", {X(1024, 1024)}, WITH(0)},
        {"cumsum along rows", "Cumsum", {X(1024, 1024)}, WITH(1)},
        {"top 50 of 50257", "TopKV2", {X(1, 50257)}, WITH(50)},
        {"top 8 of 64", "TopKV2", {X(4096, 64)}, WITH(8)},
        {"top 4096 of 4096", "TopKV2", {X(16, 4096)}, WITH(4096)},
        {"softmax small", "SoftmaxV2", {X(1, 10)}},
        {"softmax of 256", "SoftmaxV2", {X(4096, 256)}},
        {"softmax of 19", "SoftmaxV2", {X(50000, 19)}},
        {"softmax of 3", "SoftmaxV2", {X(300000, 3)}},
        {"softmax of 21 planes", "SoftmaxV2", {X(21, 16384)}, GE_ATTRS(GE_INTS("axes", 0))},
        {"log softmax of 1000", "LogSoftmaxV2", {X(1024, 1000)}},
        {"layer norm of 768", "LayerNorm", {X(1024, 768), X(768), X(768)}, last_axis},
        {"layer norm of 17", "LayerNorm", {X(50000, 17), X(17), X(17)}, last_axis},
        {"rms norm of 4096", "RmsNorm", {X(256, 4096), X(4096)}},
        {"instance norm", "InstanceNorm", {X(1, 64, 128, 128), X(64), X(64)}},
        {"batch norm", "BatchNorm", {X(8, 32, 32, 128), X(128), X(128)}},
    };
    time_rows(rows, sizeof rows / sizeof *rows, COPY_LARGER_OF_INPUT_AND_RESULT, argc, argv);
    return 0;
}
