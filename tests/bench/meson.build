timing = declare_dependency(
  link_with: static_library('timing', 'timing.c', dependencies: minige),
  include_directories: ['.', '../support'],
  dependencies: [minige, libm, threads],
)

# peers/compare builds this once for each engine. Building minige's here keeps it compiling.
executable('timer', 'peers/timer.c', c_args: '-DENGINE_MINIGE', dependencies: minige)

# This needs a model, so it is not one of Meson's benchmarks.
executable('new_lengths', 'new_lengths.c', dependencies: timing)
