sources += files('aipp.c', 'families.c')
cold_sources += files('config.c', 'inputs.c')
