sources += files('arguments.c', 'shapes.c', 'split.c', 'values.c')
