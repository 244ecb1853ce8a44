cold_sources += files('gradients.c')
