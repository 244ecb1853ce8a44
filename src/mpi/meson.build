mpi = dependency('mpi', language: 'c', required: false)
mpi_module = []
if mpi.found()
  mpi_module = shared_module(mpi_module_name, 'module.c',
    name_prefix: '',
    include_directories: includes,
    dependencies: mpi,
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: get_option('libdir') / 'minige',
  )
endif
