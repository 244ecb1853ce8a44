# Only nanopb's varint decoder is used, so nothing is generated. Its symbols stay out of the shared library's.
dependencies += declare_dependency(
  dependencies: cc.find_library('protobuf-nanopb', has_headers: 'pb_decode.h'),
  link_args: '-Wl,--exclude-libs,libprotobuf-nanopb.a',
)

cold_sources += files(
  'build.c', 'control.c', 'external.c', 'input_shape.c', 'model.c', 'node.c', 'onnx.c', 'parse.c', 'survey.c',
  'tensor.c', 'wire.c',
)
