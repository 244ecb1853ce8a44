sources += files('gradients.c')
