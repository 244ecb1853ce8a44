#include <ge/op.h>

const GEOpDef *const aipp_families[] = {NULL};
