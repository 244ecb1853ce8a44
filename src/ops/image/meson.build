sources += files(
  'maximum_position.c',
  'suppression.c',
  'taps.c',
  'window.c',
)
cold_sources += files(
  'families.c',
  'onnx_pool.c',
  'plane.c',
  'pool.c',
  'resize.c',
)
