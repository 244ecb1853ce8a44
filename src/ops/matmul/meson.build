sources += files(
  'attention.c', 'bytes.c', 'compose.c', 'determinant.c', 'einsum.c', 'families.c', 'matmul.c', 'operand.c',
  'packing.c', 'product.c', 'product_run.c', 'product_tiling.c', 'recurrent.c', 'transformer.c',
)
