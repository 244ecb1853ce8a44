includes = [public_includes, include_directories('.')]
dependencies = [libm, threads, dependency('dl')]
arguments = ['-DMINIGE_VERSION="@0@"'.format(meson.project_version())]

# Both are used as headers only.
cc.has_header('uthash.h', required: true)
cc.has_header('xxhash.h', required: true)

# Each folder adds its files to `sources`, or to `kernel_sources` if they are built once per instruction level.
sources = []
kernel_sources = []
foreach layer : ['base', 'graph', 'ir', 'kernels', 'ops', 'compiler', 'session', 'io', 'acl', 'train', 'debug']
  subdir(layer)
endforeach

objects = []
foreach level, flags : kernel_levels
  objects += static_library('kernels_' + level, kernel_sources,
    c_args: [arguments, flags, '-DKERNEL_LEVEL=' + level],
    include_directories: includes,
    gnu_symbol_visibility: 'hidden',
    override_options: get_option('optimization') == '2' ? ['optimization=3'] : [],
  ).extract_all_objects(recursive: false)
endforeach

core = static_library('core', sources,
  c_args: arguments,
  objects: objects,
  include_directories: includes,
  dependencies: dependencies,
  gnu_symbol_visibility: 'hidden',
)

# The ES functions are generated from the operator definitions in `core`.
subdir('es')

libminige = library('minige', es_sources,
  c_args: arguments,
  objects: core.extract_all_objects(recursive: true),
  include_directories: [includes, es_includes],
  dependencies: dependencies,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
)

minige = declare_dependency(link_with: libminige, include_directories: [public_includes, es_includes],
  sources: es_header)
meson.override_dependency('minige', minige)
import('pkgconfig').generate(libminige, description: 'GE graphs and ONNX models on ordinary CPUs')
