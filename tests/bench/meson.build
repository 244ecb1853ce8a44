timing = declare_dependency(
  link_with: static_library('timing', 'timing.c', dependencies: minige),
  include_directories: '.',
  dependencies: [minige, libm, threads],
)
