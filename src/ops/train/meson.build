sources += files('families.c')
