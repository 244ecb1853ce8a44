sources += files('builtin.c', 'graph.c')

foreach group : ['support', 'elementwise', 'movement', 'reduce', 'image', 'matmul', 'conv', 'onnx', 'aipp', 'train']
  subdir(group)
endforeach
