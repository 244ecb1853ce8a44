/* The list of all built-in operators. */
#include "graph/registry.h"

typedef const GEOpDef *const Group[];

extern const GEOpDef graph_ops[];
extern Group elementwise_families, movement_families, reduce_families, image_families, matmul_families, conv_families,
    onnx_families, aipp_families, train_families;

static Group graph_families = {graph_ops, NULL};

const GEOpDef *const *const builtin_op_groups[] = {
    graph_families, elementwise_families, movement_families, reduce_families, image_families, matmul_families,
    conv_families,  onnx_families,        aipp_families,     train_families,  NULL,
};
