kernel_sources += files('attention.c', 'bytes.c', 'float.c', 'other.c', 'paired.c')
