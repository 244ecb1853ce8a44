#include <ge/op.h>

extern const GEOpDef layout_ops[], shape_ops[], generate_ops[], reorder_ops[], concat_ops[], slice_ops[], pad_ops[],
    positions_ops[], gather_ops[], scatter_ops[], compress_ops[], unique_ops[];

const GEOpDef *const movement_families[] = {layout_ops,   shape_ops,  generate_ops,  reorder_ops, concat_ops,
                                            slice_ops,    pad_ops,    positions_ops, gather_ops,  scatter_ops,
                                            compress_ops, unique_ops, NULL};
