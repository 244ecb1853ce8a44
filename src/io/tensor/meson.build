dependencies += dependency('libcjson')
sources += files('checkpoint.c', 'inspect.c', 'npy.c', 'replace.c', 'stored.c', 'tensor_file.c')
