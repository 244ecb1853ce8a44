sources += files('rows.c')
cold_sources += files('aipp.c', 'config.c', 'families.c', 'inputs.c')
