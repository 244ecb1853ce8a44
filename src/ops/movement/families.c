#include <ge/op.h>

extern const GEOpDef layout_ops[], shape_ops[], generate_ops[], reorder_ops[], concat_ops[], slice_ops[], pad_ops[],
    positions_ops[], gather_ops[], scatter_ops[], compress_ops[], unique_ops[], sequence_ops[], trans_data_ops[],
    split_ops[], col2im_ops[];

const GEOpDef *const movement_families[] = {layout_ops,   shape_ops,  generate_ops,  reorder_ops,    concat_ops,
                                            slice_ops,    pad_ops,    positions_ops, gather_ops,     scatter_ops,
                                            compress_ops, unique_ops, sequence_ops,  trans_data_ops, split_ops,
                                            col2im_ops,   NULL};
