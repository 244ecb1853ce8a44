/* Single elementwise operators in each dtype class, beside a copy of as many bytes. */
#include "timing.h"

#include <stdio.h>

static double time_op(const char *type, size_t input_count, GEDataType dtype, int64_t count, const GEAttr *attrs) {
    GEGraph *graph = GEGraphCreate(type);
    GEOperator *data[2];
    GETensor *inputs[2];
    for (size_t i = 0; i < input_count; i++) {
        data[i] = GEGraphAddData(graph, NULL, NULL);
        inputs[i] = random_tensor(&GE_DESC(dtype, count), 1, 9);
    }
    GEGraphAddOutput(graph, GEGraphAddNode(graph, type, NULL, data, input_count, attrs), 0, NULL);
    double seconds = time_graph(graph, NULL, inputs, input_count, 0.03);
    for (size_t i = 0; i < input_count; i++) GETensorDestroy(inputs[i]);
    GEGraphDestroy(graph);
    return seconds * 1e6;
}

int main(void) {
    static const GEDataType dtypes[] = {GE_DT_FLOAT, GE_DT_FLOAT16, GE_DT_DOUBLE, GE_DT_INT32,
                                        GE_DT_INT64, GE_DT_UINT8,   GE_DT_BOOL};
    static const struct {
        const char *type;
        size_t inputs;
    } ops[] = {{"Identity", 1}, {"Add", 2},  {"RealDiv", 2}, {"Less", 2},  {"LogicalAnd", 2}, {"Relu", 1},
               {"Exp", 1},      {"Tanh", 1}, {"Sin", 1},     {"Floor", 1}, {"Pow", 2},        {"Cast", 1}};
    must(GEInitialize(NULL));
    for (int64_t count = 1 << 12; count <= 1 << 20; count <<= 8) {
        printf("\nMicroseconds for %lld elements\n%-11s", (long long)count, "");
        for (size_t d = 0; d < sizeof dtypes / sizeof *dtypes; d++) printf("%9s", GEDataTypeName(dtypes[d]));
        for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
            const GEOpInfo *info = GEGetOpInfo(ops[i].type);
            const GEAttr *attrs =
                info->attr_count && info->attrs->is_required ? GE_ATTRS(GE_INT("dst_type", GE_DT_FLOAT)) : NULL;
            printf("\n%-11s", ops[i].type);
            for (size_t d = 0; d < sizeof dtypes / sizeof *dtypes; d++) {
                if (!info->def->dtypes || info->def->dtypes >> dtypes[d] & 1)
                    printf("%9.2f", time_op(ops[i].type, ops[i].inputs, dtypes[d], count, attrs));
                else
                    printf("%9s", "");
            }
        }
        printf("\n");
    }
    return GEFinalize() != GE_SUCCESS;
}
