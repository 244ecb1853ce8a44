cold_sources += files('rules.c')
