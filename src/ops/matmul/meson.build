sources += files('attention.c', 'operand.c', 'product_run.c', 'product_tiling.c')
cold_sources += files(
  'bytes.c', 'compose.c', 'determinant.c', 'einsum.c', 'families.c', 'matmul.c', 'packing.c', 'product.c',
  'quantised.c', 'recurrent.c', 'rotary.c', 'transformer.c',
)
