# Both descriptions find the library from their own place, so an installed tree may be moved.
import('pkgconfig').generate(libminige, description: 'GE graphs and ONNX models on ordinary CPUs')

include_from_lib = run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to', get_option('prefix') / get_option('libdir'),
  get_option('prefix') / get_option('includedir'),
  check: true,
).stdout().strip()

foreach name : ['minigeConfig.cmake', 'minigeConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'VERSION': meson.project_version(),
      'MAJOR': meson.project_version().split('.')[0],
      'INCLUDE_FROM_LIB': include_from_lib,
      # libm's linker script brings libmvec where there is one.
      'STATIC_NEEDS': 'cjson;protobuf-nanopb;m;dl;pthread',
    },
    install_dir: get_option('libdir') / 'cmake' / 'minige',
  )
endforeach
