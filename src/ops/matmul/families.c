#include <ge/op.h>

const GEOpDef *const matmul_families[] = {NULL};
