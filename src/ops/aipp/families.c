#include <ge/op.h>

extern const GEOpDef aipp_ops[], aipp_rows_ops[];

const GEOpDef *const aipp_families[] = {aipp_ops, aipp_rows_ops, NULL};
