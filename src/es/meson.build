es_generator = executable('generate', 'generate.c',
  include_directories: includes,
  link_with: core,
  dependencies: dependencies,
)

# The folder's name makes the header <ge/es_ops.h> in the build tree too.
subdir('ge')

es_sources = [files('builder.c', 'call.c'), es_generated]
es_includes = include_directories('.')
es_header = es_generated[0]
