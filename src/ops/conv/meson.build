sources += files(
  'chain.c', 'conv2d.c', 'families.c', 'filter.c', 'finish.c', 'gradient.c', 'grid.c', 'layer.c', 'lowering.c',
  'onnx.c', 'single.c',
)
