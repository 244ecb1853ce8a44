sample = declare_dependency(include_directories: '.', dependencies: [minige, libm])

foreach name : ['xlog1py', 'relu_eltwise', 'custom_op']
  test(name, executable(name, name + '.c', dependencies: sample), suite: 'samples')
endforeach

subdir('classic')
subdir('onnx')
subdir('train')
subdir('guides')
