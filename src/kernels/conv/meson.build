kernel_sources += files('../gemm/pack.c', '../gemm/tile.c', 'depthwise.c', 'direct.c', 'dots.c', 'pixels.c', 'winograd.c')
sources += files('regions.c')
