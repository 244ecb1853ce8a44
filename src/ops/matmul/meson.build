sources += files(
  'attention.c', 'bytes.c', 'compose.c', 'families.c', 'matmul.c', 'operand.c', 'packing.c', 'product.c',
  'product_run.c', 'product_tiling.c',
)
cold_sources += files('determinant.c', 'einsum.c', 'recurrent.c', 'transformer.c')
