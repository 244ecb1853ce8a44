dependencies += dependency('libcjson')
sources += files('compare.c')
cold_sources += files('checkpoint.c', 'npy.c', 'print.c', 'replace.c', 'stored.c', 'tensor_file.c')
