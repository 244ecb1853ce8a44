#include <ge/op.h>

const GEOpDef *const image_families[] = {NULL};
