sources += files('aipp.c', 'config.c', 'families.c', 'inputs.c')
