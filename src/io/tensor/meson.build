dependencies += dependency('libcjson')
cold_sources += files('checkpoint.c', 'inspect.c', 'npy.c', 'replace.c', 'stored.c', 'tensor_file.c')
