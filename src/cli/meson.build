command = executable('minige',
  'arguments.c', 'bench.c', 'check_op.c', 'inspect.c', 'main.c', 'model.c', 'ops.c', 'report.c', 'run.c',
  dependencies: [minige, libm],
  install: true,
  # Finds the library wherever the installed tree is moved.
  install_rpath: '$ORIGIN' / '..' / get_option('libdir'),
)
install_man('minige.1')
