kernel_sources += files('../gemm/pack.c', '../gemm/tile.c')
