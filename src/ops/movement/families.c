#include <ge/op.h>

const GEOpDef *const movement_families[] = {NULL};
