sources += files(
  'families.c',
  'maximum_position.c',
  'onnx_pool.c',
  'plane.c',
  'pool.c',
  'resize.c',
  'suppression.c',
  'taps.c',
  'window.c',
)
