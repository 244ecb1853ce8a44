includes = [public_includes, include_directories('.')]
dependencies = [libm, threads, dependency('dl')]
arguments = ['-DMINIGE_VERSION="@0@"'.format(meson.project_version())]

# Both are used as headers only.
cc.has_header('uthash.h', required: true)
cc.has_header('xxhash.h', required: true)

# A release stays under 2.5 MB, so each kind of source is optimised only as far as pays.
is_release = get_option('optimization') == '2' or meson.is_subproject()
for_size = is_release ? ['-Os', cc.get_supported_arguments('-mstringop-strategy=libcall')] : []
for_speed = is_release ? ['-O3'] : []
for_vectors = is_release ? cc.get_supported_arguments('-fvect-cost-model=cheap') : []

# Each folder adds its files to one of these lists:
#   sources         ordinary code
#   cold_sources    code with no hot loop, optimised for size
#   kernel_sources  vector code, built once per instruction level
#   loop_sources    plain loops for the compiler to vectorise, also built once per level
sources = []
cold_sources = []
kernel_sources = []
loop_sources = []
foreach layer : ['base', 'graph', 'ir', 'kernels', 'ops', 'compiler', 'session', 'io', 'acl', 'train', 'debug']
  subdir(layer)
endforeach

parts = {'cold': [cold_sources, for_size]}
foreach level, flags : kernel_levels
  flags += '-DKERNEL_LEVEL=' + level
  parts += {
    'kernels_' + level: [kernel_sources, [flags, level == small_level ? for_size : for_speed]],
    'loops_' + level: [loop_sources, [flags, for_vectors]],
  }
endforeach

objects = []
foreach name, part : parts
  objects += static_library(name, part[0],
    c_args: [arguments, part[1]],
    include_directories: includes,
    dependencies: name == 'cold' ? dependencies : [],
    gnu_symbol_visibility: 'hidden',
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

es = static_library('es', es_sources,
  c_args: [arguments, for_size],
  include_directories: [includes, es_includes],
  gnu_symbol_visibility: 'hidden',
)

library_parts = [core, es]

# Both libraries are made from one object in which only the API is global, so no other name can collide with a host's.
prelinked = custom_target('prelinked',
  input: library_parts,
  output: 'prelinked.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT@'],
)
library_object = custom_target('library_object',
  input: prelinked,
  output: 'minige.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)

libminige = library('minige', library_object,
  dependencies: dependencies,
  # Workers and registered operators outlive a dlclose, so the code must stay.
  link_args: [
    '-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions', cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'),
  ],
  link_language: 'c',
  version: meson.project_version(),
  install: true,
)

minige = declare_dependency(link_with: libminige, include_directories: [public_includes, es_includes],
  sources: es_header)
meson.override_dependency('minige', minige)
