es_generated = custom_target('es_ops',
  output: ['es_ops.h', 'es_ops.c'],
  command: [es_generator, '@OUTPUT@'],
  install: true,
  install_dir: [get_option('includedir') / 'ge', false],
  install_tag: ['devel', false],
)
