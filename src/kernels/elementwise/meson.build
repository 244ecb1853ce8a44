kernel_sources += files('broadcast.c', 'casts.c', 'interpreter.c', 'loops.c', 'narrow.c')
