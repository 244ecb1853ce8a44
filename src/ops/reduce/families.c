#include <ge/op.h>

const GEOpDef *const reduce_families[] = {NULL};
