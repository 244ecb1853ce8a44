sources += files('builtin.c', 'graph.c', 'support.c')

foreach group : ['elementwise', 'movement', 'reduce', 'image', 'matmul', 'conv', 'onnx', 'aipp', 'train']
  subdir(group)
endforeach
