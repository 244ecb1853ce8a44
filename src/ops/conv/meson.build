sources += files('chain.c', 'filter.c', 'gradient.c', 'grid.c', 'layer.c', 'planes.c', 'single.c')
cold_sources += files('conv2d.c', 'doubles.c', 'families.c', 'finish.c', 'lowering.c', 'onnx.c')
