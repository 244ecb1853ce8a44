kernel_sources += files('pixels.c')
