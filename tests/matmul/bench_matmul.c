/* bench_matmul [THREADS [ISA [NAME]]] times products and attention of the usual sizes and some awkward ones. */
#include "timing.h"

#include <stdio.h>
#include <string.h>

enum { TRANSPOSE_A = 1, TRANSPOSE_B = 2, CONSTANT_B = 4, DOUBLE = 8, INTEGER = 16, ATTENTION = 32, CAUSAL = 64 };

/* For attention: heads, queries, head size and keys. */
static const struct Row {
    const char *name;
    int64_t batch, rows, depth, columns;
    int form;
} table[] = {
    {"square", 1, 1024, 1024, 1024},
    {"square", 1, 1024, 1024, 1024, TRANSPOSE_A},
    {"square", 1, 1024, 1024, 1024, TRANSPOSE_B},
    {"square", 1, 1024, 1024, 1024, CONSTANT_B},
    {"square", 1, 1021, 1031, 1009},
    {"square", 1, 257, 257, 257},
    {"square", 1, 64, 64, 64},
    {"dense", 1, 128, 384, 384, CONSTANT_B},
    {"dense", 1, 128, 384, 1536, CONSTANT_B},
    {"dense", 1, 128, 1536, 384, CONSTANT_B},
    {"dense", 1, 11, 384, 1536, CONSTANT_B},
    {"dense", 1, 197, 3072, 768, CONSTANT_B},
    {"dense", 1, 4096, 64, 10, CONSTANT_B},
    {"dense", 1, 100000, 3, 3, CONSTANT_B},
    {"vector", 1, 1, 128, 128, CONSTANT_B},
    {"vector", 1, 1, 2048, 1000, CONSTANT_B},
    {"vector", 1, 1, 2048, 1000},
    {"vector", 1, 1, 2048, 1000, TRANSPOSE_B},
    {"vector", 1, 1000, 2048, 1},
    {"training", 1, 8, 784, 256},
    {"training", 1, 8, 256, 784, TRANSPOSE_B},
    {"training", 1, 784, 8, 256, TRANSPOSE_A},
    {"training", 1, 256, 784, 256},
    {"training", 1, 256, 256, 784, TRANSPOSE_B},
    {"training", 1, 784, 256, 256, TRANSPOSE_A},
    {"training", 1, 512, 256, 512, TRANSPOSE_A},
    {"deep", 1, 16, 100000, 16},
    {"batched", 64, 49, 32, 49, TRANSPOSE_B},
    {"batched", 10000, 4, 4, 4},
    {"double", 1, 512, 512, 512, DOUBLE},
    {"double", 1, 1, 1000, 1000, DOUBLE},
    {"int32", 1, 512, 512, 512, INTEGER},
    {"attention", 12, 128, 32, 128, ATTENTION},
    {"attention", 12, 13, 32, 13, ATTENTION},
    {"attention", 12, 197, 64, 197, ATTENTION},
    {"attention", 12, 1024, 64, 1024, ATTENTION},
    {"causal", 12, 1024, 64, 1024, ATTENTION | CAUSAL},
    {"attention", 12, 1, 64, 512, ATTENTION},
};

static GETensor *random_matrices(const struct Row *row, int64_t rows, int64_t columns, bool is_transposed) {
    GEDataType dtype = row->form & DOUBLE ? GE_DT_DOUBLE : row->form & INTEGER ? GE_DT_INT32 : GE_DT_FLOAT;
    return random_tensor(&GE_DESC(dtype, 1, row->batch, is_transposed ? columns : rows, is_transposed ? rows : columns),
                         -1, 1);
}

static double time_row(const struct Row *row, const GEOption *options) {
    bool is_attention = row->form & ATTENTION, is_constant = row->form & CONSTANT_B;
    GETensor *inputs[] = {random_matrices(row, row->rows, row->depth, row->form & TRANSPOSE_A),
                          random_matrices(row, row->depth, row->columns, row->form & (TRANSPOSE_B | ATTENTION))};
    GEGraph *graph = GEGraphCreate(row->name);
    GEOperator *a = GEGraphAddData(graph, "a", NULL);
    GEOperator *b = is_constant
                        ? GEGraphAddConst(graph, "b", GETensorGetTensorDesc(inputs[1]), GETensorGetData(inputs[1]))
                        : GEGraphAddData(graph, "b", NULL);
    GEOperator *y = is_attention ? GEGraphAddNode(graph, "OnnxAttention", NULL, GE_OPERATORS(a, b, b),
                                                  GE_ATTRS(GE_INT("is_causal", !!(row->form & CAUSAL))))
                                 : GEGraphAddNode(graph, "BatchMatMul", NULL, GE_OPERATORS(a, b),
                                                  GE_ATTRS(GE_BOOL("adj_x1", row->form & TRANSPOSE_A),
                                                           GE_BOOL("adj_x2", row->form & TRANSPOSE_B)));
    must(GEGraphAddOutput(graph, y, 0, NULL));
    double seconds = time_graph(graph, options, inputs, is_constant ? 1 : 2, 0.06);
    GEGraphDestroy(graph);
    GETensorDestroy(inputs[0]);
    GETensorDestroy(inputs[1]);
    return seconds;
}

int main(int argc, char **argv) {
    const GEOption options[] = {{argc > 1 ? "minige.threads" : NULL, argc > 1 ? argv[1] : NULL},
                                {argc > 2 ? "minige.isa" : NULL, argc > 2 ? argv[2] : NULL},
                                {0}};
    must(GEInitialize(options));
    for (const struct Row *row = table; row < table + sizeof table / sizeof *table; row++) {
        if (argc > 3 && strcmp(argv[3], row->name) != 0) continue;
        double seconds = time_row(row, NULL);
        double operations =
            (double)(row->batch * row->rows * row->depth * row->columns) * (row->form & ATTENTION ? 4 : 2);
        printf("%-9s %5lld x %6lld x %6lld x %4lld %-3s %-7s %10.2f us %6.1f GFLOP/s\n", row->name,
               (long long)row->batch, (long long)row->rows, (long long)row->depth, (long long)row->columns,
               row->form & TRANSPOSE_A ? "A^T" : "",
               row->form & TRANSPOSE_B  ? "B^T"
               : row->form & CONSTANT_B ? "const B"
                                        : "",
               seconds * 1e6, operations / seconds * 1e-9);
    }
    must(GEFinalize());
    return 0;
}
