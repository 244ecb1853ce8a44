cold_sources += files('attention.c', 'rules.c')
