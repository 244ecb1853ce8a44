sources += files('aipp.c', 'config.c', 'families.c', 'inputs.c')
kernel_sources += files('pixels.c')
