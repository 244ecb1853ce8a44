subdir('onnx')
subdir('tensor')
