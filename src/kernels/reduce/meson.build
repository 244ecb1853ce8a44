kernel_sources += files('fold.c', 'rank.c', 'rows.c')
