sources += files('builtin.c', 'graph.c', 'support.c')

foreach group : ['elementwise', 'movement', 'reduce', 'image', 'matmul', 'conv', 'onnx', 'aipp']
  subdir(group)
endforeach
