kernel_sources += files('../gemm/pack.c', '../gemm/tile.c', 'depthwise.c', 'direct.c', 'winograd.c')
sources += files('regions.c')
