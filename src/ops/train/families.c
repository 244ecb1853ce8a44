#include <ge/op.h>

const GEOpDef *const train_families[] = {NULL};
