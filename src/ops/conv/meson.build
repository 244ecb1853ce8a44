sources += files(
  'conv2d.c', 'families.c', 'filter.c', 'finish.c', 'gradient.c', 'grid.c', 'layer.c', 'lowering.c', 'onnx.c',
)
