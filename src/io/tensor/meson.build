sources += files('inspect.c', 'npy.c', 'replace.c', 'stored.c', 'tensor_file.c')
