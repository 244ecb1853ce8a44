kernel_sources += files('attention.c', 'float.c', 'other.c', 'paired.c')
