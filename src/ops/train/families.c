/* What the registry takes from this folder: its operators, and gradient hooks for those of the other folders. */
#include "ops/train/gradient.h"

extern const GEOpDef gradient_ops[], backward_ops[], loss_ops[], optimiser_ops[], collective_ops[];

const GEOpDef *const train_families[] = {gradient_ops, backward_ops, loss_ops, optimiser_ops, collective_ops, NULL};

GEHook builtin_gradient(const char *type) {
    static const GradientRule *const tables[] = {elementwise_gradient_rules, movement_gradient_rules,
                                                 reduce_gradient_rules, product_gradient_rules, image_gradient_rules};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const GradientRule *rule = tables[i]; rule->types; rule++)
            if (find_listed_name(rule->types, type)) return rule->hook;
    return NULL;
}
