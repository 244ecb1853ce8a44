#include <ge/op.h>

extern const GEOpDef gradient_ops[], backward_ops[], loss_ops[], optimiser_ops[], collective_ops[];
extern const GEOpDef elementwise_gradient_rules[], movement_gradient_rules[], reduce_gradient_rules[],
    layer_gradient_rules[];

const GEOpDef *const train_families[] = {
    gradient_ops,
    backward_ops,
    loss_ops,
    optimiser_ops,
    collective_ops,

    elementwise_gradient_rules,
    movement_gradient_rules,
    reduce_gradient_rules,
    layer_gradient_rules,
    NULL,
};
