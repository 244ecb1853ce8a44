#include <ge/op.h>

extern const GEOpDef aipp_ops[];

const GEOpDef *const aipp_families[] = {aipp_ops, NULL};
