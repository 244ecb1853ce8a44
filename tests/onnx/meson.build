onnx_writer = declare_dependency(
  link_with: static_library('onnx_writer', 'writer.c', dependencies: harness),
  dependencies: [harness, cc.find_library('protobuf-nanopb')],
)

foreach name, arguments : {
  'import': [],
  'control': [],
  'files': [],
  'limits': [],
  'operators': [],
  'random': [],
  'command': [command],
  'conformance': ['/usr/share/libonnx-testdata/data'],
}
  program = executable('test_onnx_' + name, name + '.c', dependencies: onnx_writer)
  test('onnx_' + name, program, args: arguments, suite: 'onnx', timeout: 300)
endforeach

test('operator_docs', find_program('operator-docs'), args: command, suite: 'onnx')
