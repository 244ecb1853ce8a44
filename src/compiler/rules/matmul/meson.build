sources += files('attention.c', 'rules.c')
