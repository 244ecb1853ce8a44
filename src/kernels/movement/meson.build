kernel_sources += files('index.c', 'plane.c')
