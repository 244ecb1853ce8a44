kernel_sources += files('plane.c')
