sources += files('rules.c')
