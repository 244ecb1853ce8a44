kernel_sources += files(
  '../gemm/pack.c', '../gemm/tile.c', 'depthwise.c', 'direct.c', 'dots.c', 'gradient.c', 'pixels.c', 'planes.c',
  'winograd.c',
)
sources += files('regions.c')
