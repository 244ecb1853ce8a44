harness = declare_dependency(
  link_with: static_library('harness', 'support/array.c', 'support/harness.c', 'support/scratch.c',
    dependencies: [minige, cmocka]),
  include_directories: 'support',
  dependencies: [minige, cmocka, libm, threads],
)

subdir('bench')

# Each folder lists its cmocka programs in `test_programs`, and its timings in `benchmark_programs`.
foreach suite : [
  'engine', 'elementwise', 'movement', 'reduce', 'image', 'matmul', 'conv', 'onnx', 'classic', 'train', 'debug',
  'reliability',
]
  test_programs = {}
  benchmark_programs = {}
  subdir(suite)
  foreach name, program_sources : test_programs
    test(name, executable('test_' + name, program_sources, dependencies: harness), suite: suite, timeout: 300)
  endforeach
  foreach name, program_sources : benchmark_programs
    program = executable('bench_' + name, program_sources, dependencies: timing, override_options: 'optimization=3')
    benchmark(name, program, timeout: 600, verbose: true)
  endforeach
endforeach
