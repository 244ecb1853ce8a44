kernel_sources += files('broadcast.c', 'interpreter.c')
loop_sources += files('casts.c', 'loops.c', 'narrow.c')
