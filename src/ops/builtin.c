/* The list of all built-in operators. */
#include "graph/registry.h"

extern const GEOpDef graph_ops[];
extern const GEOpDef *const elementwise_families[],
    *const movement_families[],
        *const reduce_families[], *const image_families[], *const matmul_families[],
                                                               *const conv_families[], *const onnx_families[],
                                                                                           *const aipp_families[],
                                                                                               *const train_families[];

static const GEOpDef *const graph_families[] = {graph_ops, NULL};

const GEOpDef *const *const builtin_op_groups[] = {
    graph_families, elementwise_families, movement_families, reduce_families, image_families, matmul_families,
    conv_families,  onnx_families,        aipp_families,     train_families,  NULL,
};
