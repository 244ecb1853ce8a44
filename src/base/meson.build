sources += files('memory.c', 'pool.c')
cold_sources += files('error.c', 'file.c', 'log.c', 'options.c', 'platform.c')
