project('minige', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu11', 'buildtype=release', 'optimization=2', 'warning_level=2', 'default_library=both',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  # Results must not depend on which products the compiler chooses to fuse.
  '-ffp-contract=off',
  '-fno-math-errno',
  '-fno-trapping-math',
  cc.get_supported_arguments(
    '-Wshadow', '-Wvla', '-Wmissing-prototypes', '-Wstrict-prototypes',
    '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wno-psabi',
  ),
  language: 'c',
)

# A subproject inherits its parent's language and optimisation, and a host's debug build should not slow the engine.
if meson.is_subproject()
  add_project_arguments('-std=gnu11', '-O2', language: 'c')
endif

public_includes = include_directories('include')
libm = cc.find_library('m')
threads = dependency('threads')

subdir('src')
install_subdir('include', install_dir: get_option('includedir'), strip_directory: true)

subdir('packaging')
subdir('src/cli')
subdir('src/mpi')
cmocka = dependency('cmocka', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if cmocka.found()
  subdir('tests')
  subdir('samples')
endif
