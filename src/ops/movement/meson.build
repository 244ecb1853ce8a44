sources += files('copy.c', 'families.c', 'layout.c')
