#include <ge/op.h>

extern const GEOpDef layout_ops[];

const GEOpDef *const movement_families[] = {layout_ops, NULL};
