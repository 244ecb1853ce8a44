/* Times convolutions and their gradients against the machine's multiply-add peak.
 *
 *     bench_conv [THREADS [TEXT [ISA]]]      only the rows whose name holds TEXT */
#include "peak.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { FORWARD, PLAIN_FORWARD, FED_FILTER, FILTER_GRADIENT, INPUT_GRADIENT } Kind;

typedef struct {
    const char *name;
    Kind kind;
    int64_t batch, size, inputs, outputs, taps, stride, groups;
} Row;

static const Row rows[] = {
    {"large 1x1", FORWARD, 4, 56, 256, 256, 1, 1, 1},
    {"large 3x3 without Winograd", PLAIN_FORWARD, 2, 56, 128, 128, 3, 1, 1},
    {"large 3x3", FORWARD, 2, 56, 128, 128, 3, 1, 1},
    {"large 1x1 filter gradient", FILTER_GRADIENT, 4, 56, 256, 256, 1, 1, 1},
    {"large 3x3 filter gradient", FILTER_GRADIENT, 2, 56, 128, 128, 3, 1, 1},
    {"large 3x3 input gradient", INPUT_GRADIENT, 2, 56, 128, 128, 3, 1, 1},
    {"strided 3x3", FORWARD, 1, 56, 128, 128, 3, 2, 1},
    {"strided 4x4 input gradient", INPUT_GRADIENT, 1, 56, 64, 128, 4, 2, 1},
    {"narrow 3x3", FORWARD, 1, 160, 16, 16, 3, 1, 1},
    {"deep 3x3", FORWARD, 1, 14, 256, 256, 3, 1, 1},
    {"shallow 1x1", FORWARD, 1, 112, 16, 96, 1, 1, 1},
    {"first layer 7x7", FORWARD, 1, 224, 3, 64, 7, 2, 1},
    {"first layer 3x3", FORWARD, 1, 224, 3, 32, 3, 2, 1},
    {"groups of 4", FORWARD, 1, 56, 128, 128, 3, 1, 32},
    {"groups of 8", FORWARD, 1, 28, 256, 256, 3, 1, 32},
    {"groups of 16", FORWARD, 1, 14, 512, 512, 3, 1, 32},
    {"depthwise 3x3", FORWARD, 1, 56, 144, 144, 3, 1, 144},
    {"depthwise 3x3, small", FORWARD, 1, 14, 384, 384, 3, 1, 384},
    {"depthwise 5x5, strided", FORWARD, 1, 56, 144, 144, 5, 2, 144},
    {"depthwise filter gradient", FILTER_GRADIENT, 1, 56, 144, 144, 3, 1, 144},
    {"training 3x3", FED_FILTER, 8, 16, 8, 16, 3, 1, 1},
    {"training filter gradient", FILTER_GRADIENT, 8, 16, 8, 16, 3, 1, 1},
};

static void add_operand(GEGraph *graph, GEOperator *op, const char *port, const GETensor *constant) {
    GEOperator *source = GEGraphAddOp(graph, constant ? "Const" : "Data", NULL);
    if (constant) GEOperatorSetAttrTensor(source, "value", constant);
    GEOperatorSetInput(op, port, source, NULL);
}

/* Returns the operations a second, counted by the plain formula with its padding. */
static double time_row(const Row *row, const char *threads, const char *isa) {
    int64_t before = (row->taps - 1) / 2, after = row->taps / 2, size = (row->size - 1) / row->stride + 1;
    GETensorDesc x_desc = GE_DESC(GE_DT_FLOAT, row->batch, row->size, row->size, row->inputs);
    GETensorDesc filter_desc = GE_DESC(GE_DT_FLOAT, row->taps, row->taps, row->inputs / row->groups, row->outputs);
    GETensor *x = random_tensor(&x_desc, -1, 1), *filter = random_tensor(&filter_desc, -1, 1);
    GETensor *y = random_tensor(&GE_DESC(GE_DT_FLOAT, row->batch, size, size, row->outputs), -1, 1);

    bool to_filter = row->kind == FILTER_GRADIENT, to_input = row->kind == INPUT_GRADIENT;
    GEGraph *graph = GEGraphCreate(row->name);
    GEOperator *op = GEGraphAddOp(graph,
                                  to_filter  ? "Conv2DBackpropFilterD"
                                  : to_input ? "Conv2DBackpropInputD"
                                             : "Conv2D",
                                  NULL);
    add_operand(graph, op, to_input ? "out_backprop" : "x", NULL);
    add_operand(graph, op, to_filter ? "out_backprop" : "filter", to_filter || row->kind == FED_FILTER ? NULL : filter);
    if (to_filter) GEOperatorSetAttrListInt(op, "filter_size", filter_desc.shape.dims, 4);
    if (to_input) GEOperatorSetAttrListInt(op, "input_size", x_desc.shape.dims, 4);
    GEOperatorSetAttr(op, GE_INTS("strides", 1, row->stride, row->stride, 1));
    GEOperatorSetAttr(op, GE_INTS("pads", before, after, before, after));
    GEOperatorSetAttrInt(op, "groups", row->groups);
    GEGraphSetOutputs(graph, &op, 1);

    const GEOption options[] = {{"minige.threads", threads},
                                {"ge.optimizationSwitch", row->kind == PLAIN_FORWARD ? "Winograd:off" : "Winograd:on"},
                                {isa ? "minige.isa" : NULL, isa},
                                {0}};
    GETensor *inputs[] = {to_input ? y : x, to_filter ? y : filter};
    double seconds = time_graph(graph, options, inputs, to_filter || row->kind == FED_FILTER ? 2 : 1, 0.1);
    GEGraphDestroy(graph);
    GETensorDestroy(x), GETensorDestroy(filter), GETensorDestroy(y);
    printf("%-30s %9.1f us", row->name, seconds * 1e6);
    return 2.0 * (double)(GEShapeGetShapeSize(&filter_desc.shape) * row->batch * size * size) / seconds;
}

int main(int argc, char **argv) {
    const char *threads = argc > 1 ? argv[1] : "2", *text = argc > 2 ? argv[2] : "";
    double peak = measure_peak(strtoul(threads, NULL, 10));
    printf("peak on %s threads: %.0f GFLOP/s\n", threads, peak * 1e-9);
    must(GEInitialize(NULL));
    for (const Row *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        if (!strstr(row->name, text)) continue;
        double rate = time_row(row, threads, argc > 3 ? argv[3] : NULL);
        printf(" %7.0f GFLOP/s %5.0f%% of peak\n", rate * 1e-9, 100 * rate / peak);
    }
    must(GEFinalize());
    return 0;
}
