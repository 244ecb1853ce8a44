#include <ge/op.h>

extern const GEOpDef engine_ops[], arithmetic_ops[], math_ops[], logic_ops[], activation_ops[];

const GEOpDef *const elementwise_families[] = {engine_ops, arithmetic_ops, math_ops, logic_ops, activation_ops, NULL};
