#include <ge/op.h>

const GEOpDef *const conv_families[] = {NULL};
