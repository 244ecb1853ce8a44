# These programs hold the library's own objects, so that the linker can put inject.c between them and the system.
wrapping = []
foreach function : [
  'malloc', 'calloc', 'posix_memalign', 'free', 'arena_allocate', 'arena_copy', 'arena_copy_string', 'list_reserve',
  'pthread_create', 'fchmod', 'fsync', 'rename',
]
  wrapping += '-Wl,--wrap=' + function
endforeach

fuzz_targets = files('fuzz/calls.c', 'fuzz/draw.c', 'fuzz/files.c', 'fuzz/onnx.c', 'fuzz/operators.c', 'fuzz/target.c')
injected_needs = declare_dependency(
  include_directories: [includes, '.', 'fuzz', '../onnx'],
  dependencies: [onnx_writer, dependencies],
)
injected = declare_dependency(
  link_whole: [
    library_parts,
    static_library('injected', 'graphs.c', 'inject.c', fuzz_targets, dependencies: injected_needs),
  ],
  link_args: wrapping,
  dependencies: injected_needs,
)

foreach name, source : {'replay': 'fuzz/replay.c', 'faults': 'faults.c', 'load': 'load.c'}
  test(name, executable('test_' + name, source, es_header, dependencies: injected),
    args: name == 'replay' ? meson.current_source_dir() / 'fuzz/findings' : [],
    suite: 'reliability',
    timeout: 300,
  )
endforeach
benchmark('scale', executable('bench_scale', 'bench_scale.c', dependencies: injected), timeout: 600, verbose: true)

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzzer', 'fuzz/main.c', dependencies: injected, link_args: '-fsanitize=fuzzer')
endif

if get_option('default_library') == 'both' and get_option('optimization') == '2' and not meson.is_cross_build()
  test('installed', find_program('packaging/installed'),
    args: meson.project_build_root(),
    depends: [libminige, libminige.get_static_lib(), command, mpi_module],
    suite: 'packaging',
    timeout: 300,
  )
endif
