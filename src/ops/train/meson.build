cold_sources += files(
  'backward.c', 'batching.c', 'collective.c', 'families.c', 'gradient.c', 'loss.c', 'optimiser.c', 'rank_table.c',
  'rules_elementwise.c', 'rules_images.c', 'rules_movement.c', 'rules_products.c', 'rules_reduce.c', 'world.c',
)

# The version in the module's name ties it to this library.
mpi_module_name = 'mpi-' + meson.project_version()
module_dir = get_option('prefix') / get_option('libdir') / 'minige'
arguments += ['-DMINIGE_MPI_MODULE="@0@.so"'.format(mpi_module_name), '-DMINIGE_MODULE_DIR="@0@"'.format(module_dir)]
